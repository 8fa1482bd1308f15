//! The offline schedule: the learner has all its data, so the environment only evaluates.

use std::time::Instant;

use swingup_core::{Error, Executor, Experience, Learner, Result, Task, Update};
use swingup_nn::Policy;

use crate::supervisor::Supervisor;
use crate::thread_pool::{SpinningPool, pool};
use crate::training_state::TrainingState;
use crate::{Best, RunSettings};

/// An update that takes less than this gains nothing from more threads.
const SHORT_UPDATE: std::time::Duration = std::time::Duration::from_micros(500);

/// Refuses the settings that are about training episodes.
pub(crate) fn check(settings: &RunSettings) -> Result<()> {
    let given = [
        ("episodes", settings.episodes > 0),
        ("workers", settings.workers > 1),
        ("overlap", settings.overlap.given() == Some(true)),
        ("eval.best", settings.eval.best == Best::Episode),
    ];
    given.into_iter().find(|&(_, is_given)| is_given).map_or(Ok(()), |(name, _)| {
        Err(Error::setting(name, "has no effect, since this algorithm plays no training episodes"))
    })
}

/// Each update counts as one step of the run.
pub(crate) fn train<L: Learner<Policy = Policy>>(
    learner: &mut L,
    task: &Task,
    threads: usize,
    supervisor: &mut Supervisor,
) -> Result<()> {
    let (nothing, pool) = (Experience::new(&task.spec, 0..0, 0), pool(threads)?);
    let mut is_long = false;
    while !supervisor.is_over() {
        let (counters, start) = (&mut supervisor.counters, Instant::now());
        counters.steps += 1;
        let (steps, metrics) = (counters.steps, &mut counters.metrics);
        let mut update =
            |executor: Executor| Update { steps, executor, metrics }.run(learner, &nothing);
        // The loop itself keeps to this thread, which a Python environment needs to evaluate.
        counters.updates += match is_long && threads > 1 {
            true => SpinningPool::run(&pool, |helpers| update(helpers.executor(threads))),
            false => update(Executor::SERIAL),
        }?;
        let now = Instant::now();
        is_long = now - start > SHORT_UPDATE;
        if supervisor.is_due(now) {
            supervisor.run_due_tasks(&|| learner.policy())?;
            if supervisor.wants_checkpoint(now) {
                supervisor.checkpoint(&mut TrainingState::new(learner, &mut []))?;
            }
        }
    }
    Ok(())
}
