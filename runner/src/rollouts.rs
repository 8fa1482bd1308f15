//! What the schedules do with their groups' rollouts: count the episodes, join them, and learn.

use swingup_core::{Episode, Executor, Experience, Learner, Result, Update};

use crate::counters::Counters;
use crate::group::Group;

/// Learns from the `rollout` that has ended at the step of `counters`.
pub(crate) fn learn(
    learner: &mut impl Learner,
    rollout: &Experience,
    executor: Executor,
    counters: &mut Counters,
) -> Result<()> {
    let Some(rollout) = counters.played.of(learner, rollout) else { return Ok(()) };
    let mut update = Update { steps: counters.steps, executor, metrics: &mut counters.metrics };
    counters.updates += update.run(learner, rollout)?;
    Ok(())
}

/// Room for sorting the episodes of all groups by their step and their worker.
pub(crate) struct Episodes(Vec<(usize, usize, Episode)>);

impl Episodes {
    pub(crate) fn with_capacity(rows: usize) -> Self {
        Self(Vec::with_capacity(rows))
    }

    /// Counts the episodes that have ended in `groups`, and their measures.
    pub(crate) fn count<L: Learner>(&mut self, groups: &mut [Group<L>], counters: &mut Counters) {
        for group in groups {
            self.0.extend(group.experience.take_episodes());
            counters.metrics.absorb(&mut group.measures);
        }
        self.0.sort_unstable_by_key(|&(step, worker, _)| (step, worker));
        self.0.drain(..).for_each(|(.., episode)| counters.add_episode(episode));
    }
}

/// The rollouts of all groups as one.
pub(crate) fn join<'a, L: Learner>(
    groups: &[Group<L>],
    joined: &'a mut Experience,
) -> &'a Experience {
    for Group { experience: part, .. } in groups {
        joined.copy_rows(part.workers().start * part.horizon(), part, 0..part.rows());
    }
    joined
}
