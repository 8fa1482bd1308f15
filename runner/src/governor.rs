//! Chooses how many threads to use, by timing them.
//!
//! More threads lose when the work is small, when cores are far apart, or when other programs
//! want them. None of that can be known beforehand, and all of it changes during a run.

use std::time::{Duration, Instant};

/// The shortest stretch of training that is timed.
const WINDOW: Duration = Duration::from_millis(4);
/// The windows between trials, after a change and after many trials that changed nothing.
const PATIENCE: (u32, u32) = (4, 64);

pub(crate) struct Governor {
    most: usize,
    settled: usize,
    /// Steps per second with the settled number.
    rate: f64,
    trial: Option<usize>,
    /// Whether the last trial was of more threads.
    upward: bool,
    /// Whether the next window is skipped, while threads wake and caches refill.
    is_changing: bool,
    patience: u32,
    windows_left: u32,
    window: (Instant, u64),
}

impl Governor {
    pub(crate) fn new(most: usize, cores: usize, steps: u64) -> Self {
        Self {
            most,
            settled: most.min(cores),
            rate: 0.0,
            trial: None,
            upward: true,
            is_changing: true,
            patience: 4 * PATIENCE.0,
            windows_left: PATIENCE.0,
            window: (Instant::now(), steps),
        }
    }

    pub(crate) fn threads(&self) -> usize {
        self.trial.unwrap_or(self.settled)
    }

    /// Call after each update, with the run's steps so far.
    pub(crate) fn tick(&mut self, now: Instant, steps: u64) {
        let elapsed = now.saturating_duration_since(self.window.0);
        if self.most == 1 || elapsed < if self.is_changing { WINDOW / 8 } else { WINDOW } {
            return;
        }
        let rate = (steps - self.window.1) as f64 / elapsed.as_secs_f64();
        self.window = (now, steps);
        // Against a long window the cost of a change is nothing.
        if !std::mem::take(&mut self.is_changing) || elapsed >= WINDOW / 2 {
            self.judge(rate);
        }
    }

    /// Leaves time that was not spent training out of the window.
    pub(crate) fn excuse(&mut self, time: Duration) {
        self.window.0 += time;
    }

    fn judge(&mut self, rate: f64) {
        if let Some(trial) = self.trial.take() {
            // More threads must earn their cores, and fewer need only keep up.
            let wins = rate > self.rate * if trial > self.settled { 1.05 } else { 1.0 };
            self.patience = if wins { PATIENCE.0 } else { (2 * self.patience).min(PATIENCE.1) };
            (self.windows_left, self.is_changing) = (self.patience, !wins);
            if wins {
                (self.settled, self.rate, self.upward) = (trial, rate, !self.upward);
            }
            return;
        }
        self.rate = if self.rate == 0.0 { rate } else { 0.5 * (self.rate + rate) };
        self.windows_left -= 1;
        if self.windows_left == 0 {
            self.upward = self.settled == 1 || (!self.upward && self.settled < self.most);
            let trial = if self.upward {
                (2 * self.settled).min(self.most)
            } else {
                self.settled.div_ceil(2)
            };
            (self.trial, self.is_changing) = (Some(trial), true);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of a simulated second that is spent on `best` threads.
    fn share_at(best: usize, most: usize, cores: usize) -> f64 {
        let mut governor = Governor::new(most, cores, 0);
        let (mut now, mut steps, mut ticks) = (governor.window.0, 0, 0);
        for _ in 0..10_000 {
            let threads = governor.threads();
            ticks += u32::from(threads == best);
            steps += 100 - 20 * u64::from(threads.ilog2().abs_diff(best.ilog2()));
            now += Duration::from_micros(100);
            governor.tick(now, steps);
        }
        f64::from(ticks) / 10_000.0
    }

    #[test]
    fn it_settles_on_the_fastest_number() {
        for (best, most, cores) in [(1, 2, 2), (2, 2, 2), (2, 8, 2), (8, 8, 2), (2, 16, 16)] {
            assert!(share_at(best, most, cores) > 0.8, "{best} of {most} on {cores} cores");
        }
    }
}
