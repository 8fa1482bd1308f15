//! Chooses how many threads to use, by timing them.
//!
//! More threads lose when the work is small, when cores are far apart, or when other programs
//! want them. None of that can be known beforehand, and all of it changes during a run.

use std::time::{Duration, Instant};

/// The shortest stretch of training that is timed.
const WINDOW: Duration = Duration::from_millis(4);
/// The time that a system may take to move a thread which has just woken to an idle core.
const WAKING: Duration = Duration::from_millis(20);
/// The windows between trials, after a change and after many trials that changed nothing.
const PATIENCE: (u32, u32) = (4, 64);

/// The threads for sampling, and for learning.
pub(crate) type Plan = [usize; 2];

pub(crate) struct Governor {
    most: Plan,
    settled: Plan,
    /// Steps per second under the settled plan.
    rate: f64,
    trial: Option<Plan>,
    /// Counts trials, which try each way of changing the plan in turn.
    trials: usize,
    /// Whether the trial has won a window already. One alone may be luck.
    leads: bool,
    /// The time to skip before the next window, while threads wake and caches refill.
    settling: Option<Duration>,
    patience: u32,
    windows_left: u32,
    window: (Instant, u64),
}

impl Governor {
    pub(crate) fn new(most: Plan, cores: usize, steps: u64) -> Self {
        Self {
            most,
            settled: most.map(|most| most.min(cores)),
            rate: 0.0,
            trial: None,
            trials: 0,
            leads: false,
            settling: Some(WAKING),
            patience: 2 * PATIENCE.0,
            windows_left: 2 * PATIENCE.0,
            window: (Instant::now(), steps),
        }
    }

    pub(crate) fn plan(&self) -> Plan {
        self.trial.unwrap_or(self.settled)
    }

    /// The threads to keep awake: a trial of fewer sends none to sleep.
    pub(crate) fn awake(&self) -> usize {
        self.plan().into_iter().chain(self.settled).fold(1, usize::max)
    }

    /// Call after each update, with the run's steps so far.
    pub(crate) fn tick(&mut self, now: Instant, steps: u64) {
        let elapsed = now.saturating_duration_since(self.window.0);
        if self.most == [1, 1] || elapsed < self.settling.unwrap_or(WINDOW) {
            return;
        }
        let rate = (steps - self.window.1) as f64 / elapsed.as_secs_f64();
        self.window = (now, steps);
        // Against a long window the cost of a change is nothing.
        if self.settling.take().is_none_or(|settling| elapsed >= 4 * settling) {
            self.judge(rate);
        }
    }

    /// Leaves time that was not spent training out of the window.
    pub(crate) fn excuse(&mut self, time: Duration) {
        self.window.0 += time;
    }

    fn judge(&mut self, rate: f64) {
        if let Some(trial) = self.trial {
            // Another thread must earn its core, and a plan without it need only keep up.
            let margin = if trial.iter().max() > self.settled.iter().max() { 1.08 } else { 1.0 };
            let wins = rate > self.rate * margin;
            self.leads = wins && !self.leads;
            if self.leads {
                return;
            }
            self.patience = if wins { PATIENCE.0 } else { (2 * self.patience).min(PATIENCE.1) };
            (self.trial, self.windows_left, self.settling) =
                (None, self.patience, Some(WINDOW / 8));
            if wins {
                // What has helped once is tried again next.
                (self.settled, self.rate, self.trials) = (trial, rate, self.trials - 1);
            }
            return;
        }
        self.rate = if self.rate == 0.0 { rate } else { 0.7 * self.rate + 0.3 * rate };
        self.windows_left -= 1;
        if self.windows_left == 0 {
            let awake = self.awake();
            self.trial = Some(self.next_trial());
            self.settling = Some(if self.awake() > awake { WAKING } else { WINDOW / 8 });
        }
    }

    /// Halves or doubles the threads for sampling, for learning, or for both.
    fn next_trial(&mut self) -> Plan {
        const CHANGES: [[i8; 2]; 6] = [[-1, 0], [-1, -1], [1, 1], [0, -1], [1, 0], [0, 1]];
        loop {
            let change = CHANGES[self.trials % CHANGES.len()];
            self.trials += 1;
            let trial = [0, 1].map(|phase| match change[phase] {
                -1 => self.settled[phase].div_ceil(2),
                1 => (2 * self.settled[phase]).min(self.most[phase]),
                _ => self.settled[phase],
            });
            if trial != self.settled {
                return trial;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of four simulated seconds that is spent on the `best` plan.
    fn share_at(best: Plan, most: Plan, cores: usize) -> f64 {
        let mut governor = Governor::new(most, cores, 0);
        let (mut now, mut steps, mut ticks) = (governor.window.0, 0, 0);
        for _ in 0..40_000 {
            let plan = governor.plan();
            let distance =
                |phase: usize| u64::from(plan[phase].ilog2().abs_diff(best[phase].ilog2()));
            ticks += u32::from(plan == best);
            steps += 100 - 10 * (distance(0) + distance(1));
            now += Duration::from_micros(100);
            governor.tick(now, steps);
        }
        f64::from(ticks) / 40_000.0
    }

    #[test]
    fn it_settles_on_the_fastest_plan() {
        let cases =
            [([1, 1], 2, 2), ([1, 2], 2, 2), ([2, 2], 8, 2), ([8, 2], 8, 2), ([16, 2], 16, 16)];
        for (best, most, cores) in cases {
            assert!(share_at(best, [most; 2], cores) > 0.7, "{best:?} of {most} on {cores} cores");
        }
    }
}
