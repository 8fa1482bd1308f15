//! The asynchronous schedule for copies that step in other processes: one thread serves whichever
//! workers have replied, so none waits for a slow one.

use std::time::{Duration, Instant};

use swingup_core::{Executor, Learner, Result};
use swingup_nn::Policy;

use crate::counters::Counters;
use crate::group::Group;
use crate::rollouts::learn;
use crate::supervisor::Supervisor;
use crate::training_state::TrainingState;

/// The longest that the supervisor goes without a turn.
const WAIT: Duration = Duration::from_millis(50);
/// How long a checkpoint first waits for all workers to come to rest.
const FIRST_PATIENCE: Duration = Duration::from_millis(250);

struct Dispatcher<'a, L: Learner> {
    replica: L,
    workers: &'a mut [Group<L>],
    is_stepping: Vec<bool>,
    /// The steps that have been begun.
    begun: u64,
}

pub(super) fn train<L: Learner<Policy = Policy>>(
    learner: &mut L,
    workers: &mut Vec<Group<L>>,
    supervisor: &mut Supervisor,
) -> Result<()> {
    let Some(replica) = learner.replica() else { return Ok(()) };
    let (is_stepping, begun) = (vec![false; workers.len()], supervisor.counters.steps);
    let mut dispatcher = Dispatcher { replica, workers, is_stepping, begun };
    dispatcher.replica.refresh();
    let result = dispatcher.run(supervisor);
    dispatcher.replica.refresh();
    learner.refresh();
    // After a failure some are in the middle of a step, so none can be saved.
    result.inspect_err(|_| workers.clear())
}

impl<L: Learner<Policy = Policy>> Dispatcher<'_, L> {
    fn run(&mut self, supervisor: &mut Supervisor) -> Result<()> {
        let mut patience = FIRST_PATIENCE;
        // Since when a checkpoint has been holding back new steps.
        let mut resting_since: Option<Instant> = None;
        loop {
            let is_over = supervisor.is_over();
            let holds_back = is_over || resting_since.is_some();
            let most_steps = if holds_back { 0 } else { supervisor.total_steps() };
            self.serve(most_steps, &mut supervisor.counters)?;
            let is_at_rest = !self.is_stepping.contains(&true);
            if is_over && is_at_rest {
                return Ok(());
            }
            let now = Instant::now();
            if supervisor.is_due(now) {
                supervisor.run_due_tasks(&|| self.replica.policy())?;
                resting_since =
                    resting_since.or(supervisor.wants_checkpoint(now).then(Instant::now));
            }
            if resting_since.is_some() && is_at_rest {
                supervisor.checkpoint(&mut TrainingState::new(&mut self.replica, self.workers))?;
                resting_since = None;
            } else if resting_since.is_some_and(|since| since.elapsed() > patience) {
                supervisor.checkpoints.postpone(20 * patience);
                (resting_since, patience) = (None, 2 * patience);
            }
            if !is_at_rest {
                self.workers[0].env.wait(WAIT)?;
            }
        }
    }

    /// Takes the replies that have come, and begins new steps while fewer than `most_steps` have
    /// been begun.
    fn serve(&mut self, most_steps: u64, counters: &mut Counters) -> Result<()> {
        for (worker, is_stepping) in self.workers.iter_mut().zip(&mut self.is_stepping) {
            if *is_stepping && worker.poll(counters.steps)? {
                *is_stepping = false;
                counters.steps += 1;
                counters.metrics.absorb(&mut worker.measures);
                worker.experience.take_episodes().for_each(|(.., own)| counters.add_episode(own));
                if worker.experience.steps_missing() == 0 {
                    learn(&mut self.replica, &worker.experience, Executor::SERIAL, counters)?;
                    worker.end_turn();
                }
            }
            if !*is_stepping && self.begun < most_steps {
                worker.act(&self.replica, self.begun)?;
                worker.send()?;
                (*is_stepping, self.begun) = (true, self.begun + 1);
            }
        }
        Ok(())
    }
}
