//! What a run counts as it goes.

use swingup_core::{Episode, Metrics, PlayedSteps, limits, state};

use crate::Progress;

/// The episodes that a recent return is the mean of.
const RECENT: usize = 10;

/// The counters of a run.
#[derive(Default)]
pub(crate) struct Counters {
    pub steps: u64,
    pub episodes: u64,
    pub updates: u64,
    pub metrics: Metrics,
    /// Room for the steps of a rollout that count for learning.
    pub played: PlayedSteps,
    /// The highest return of the episodes that the supervisor has not seen yet.
    pub unseen_best: Option<f64>,
    longest_episode: u64,
    /// The returns of the last episodes, as a ring.
    recent: [f64; RECENT],
    /// The sum of the episodes since the last line, and their number.
    unlogged: Episode,
    unlogged_count: u64,
}

state!(Counters: steps, episodes, updates, longest_episode, recent, unlogged, unlogged_count;
    valid if |this| this.steps.max(this.episodes).max(this.updates).max(this.unlogged_count) <= limits::COUNTER);

impl Counters {
    pub(crate) fn add_episode(&mut self, episode: Episode) {
        self.recent[self.episodes as usize % RECENT] = episode.total_reward;
        self.episodes += 1;
        self.longest_episode = self.longest_episode.max(episode.steps);
        self.unlogged.total_reward += episode.total_reward;
        self.unlogged.steps += episode.steps;
        self.unlogged_count += 1;
        self.unseen_best = Some(
            self.unseen_best.map_or(episode.total_reward, |best| best.max(episode.total_reward)),
        );
    }

    /// The length of the longest episode that has ended.
    pub(crate) fn longest_episode(&self) -> Option<u64> {
        // A checkpoint of version 1 did not keep it, but gives about the mean.
        let mean = self.steps.checked_div(self.episodes)?;
        Some(if self.longest_episode == 0 { mean } else { self.longest_episode })
    }

    pub(crate) fn progress<'a>(
        &self,
        seconds: f64,
        metrics: &'a [(&'static str, f64)],
    ) -> Progress<'a> {
        let recent = &self.recent[..RECENT.min(self.episodes as usize)];
        let recent_return =
            (self.episodes > 0).then(|| recent.iter().sum::<f64>() / recent.len() as f64);
        Progress {
            steps: self.steps,
            episodes: self.episodes,
            updates: self.updates,
            seconds,
            recent_return,
            metrics,
            policy: None,
        }
    }

    /// Moves the means since the last line into `line`.
    pub(crate) fn take_line(&mut self, line: &mut Vec<(&'static str, f64)>) {
        let (sum, count) =
            (std::mem::take(&mut self.unlogged), std::mem::take(&mut self.unlogged_count) as f64);
        if count > 0.0 {
            line.extend([
                ("return", sum.total_reward / count),
                ("length", sum.steps as f64 / count),
            ]);
        }
        line.extend(self.metrics.take_means());
    }
}
