//! The synchronous schedule: workers only sample, and one learner learns from all of them.

use std::time::{Duration, Instant};

use swingup_core::{Error, Executor, Experience, Learner, Result, Task, catch_panic};
use swingup_nn::Policy;

use crate::available_threads;
use crate::group::Group;
use crate::rollouts::{Episodes, join, learn};
use crate::supervisor::Supervisor;
use crate::thread_pool::{SpinningPool, pool};
use crate::thread_tuner::ThreadTuner;
use crate::training_state::TrainingState;

/// About the longest that workers sample before the supervisor gets a turn.
const BURST: Duration = Duration::from_millis(50);

pub(crate) fn train<L: Learner<Policy = Policy>>(
    learner: &mut L,
    groups: &mut [Group<L>],
    task: &Task,
    threads: usize,
    is_bound: bool,
    supervisor: &mut Supervisor,
) -> Result<()> {
    let workers = task.workers as u64;
    let mut joined =
        (groups.len() > 1).then(|| Experience::for_learner(&*learner, &task.spec, 0..task.workers));
    let mut episodes = Episodes::with_capacity(task.workers * learner.horizon());
    let pool = pool(threads)?;
    // Bound environments keep the loop on the calling thread, so it has helpers only for updates.
    let mut train_loop = |helpers: Option<&SpinningPool>| {
        let most = [if is_bound { 1 } else { threads.min(groups.len()) }, threads];
        let mut tuner = ThreadTuner::new(most, available_threads(), supervisor.counters.steps);
        let (mut burst, mut before) = (8, Instant::now());
        while !supervisor.is_over() {
            let ([sampling, learning], steps) = (tuner.plan(), supervisor.counters.steps);
            let executor =
                helpers.map_or(Executor::SERIAL, |helpers| helpers.executor(tuner.awake()));
            // Where sampling pauses changes nothing: a partial rollout just waits for the rest.
            let missing = groups[0].experience.steps_missing() as u64;
            let stride = missing.min(burst).min(supervisor.steps_until_due().div_ceil(workers));
            let clock = || (0..stride).map(|t| steps + t * workers);
            let shared = &*learner;
            executor.at_most(sampling).each(groups, &|group, _| group.roll(shared, clock()))?;

            let steps = steps + stride * workers;
            supervisor.counters.steps = steps;
            episodes.count(groups, &mut supervisor.counters);

            if stride == missing {
                let experience =
                    joined.as_mut().map_or(&groups[0].experience, |all| join(groups, all));
                let counters = &mut supervisor.counters;
                let mut update =
                    |executor: Executor| learn(learner, experience, executor, counters);
                match is_bound && learning > 1 {
                    true => SpinningPool::run(&pool, |helpers| update(helpers.executor(learning))),
                    false => update(executor.at_most(learning)),
                }?;
                groups.iter_mut().for_each(Group::end_turn);
            }

            let now = Instant::now();
            if stride == missing {
                tuner.tick(now, steps);
            } else if stride == burst {
                burst = if now - before < BURST { 4 * burst } else { burst.div_ceil(2) };
            }
            before = now;
            if supervisor.is_due(now) {
                supervisor.run_due_tasks(&|| learner.policy())?;
                if supervisor.wants_checkpoint(now) {
                    supervisor.checkpoint(&mut TrainingState::new(learner, groups))?;
                }
                tuner.exclude(now.elapsed());
            }
        }
        Ok(())
    };
    match is_bound {
        true => catch_panic(|| train_loop(None)).map_err(Error::Panic)?,
        false => SpinningPool::run(&pool, |helpers| train_loop(Some(helpers))),
    }
}
