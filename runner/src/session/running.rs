//! Carrying out a session: restoring it, training on its schedule, and ending it.

use swingup_core::{DemonstrationUse, Error, Learner, Result, State};
use swingup_nn::Policy;

use super::Setup;
use crate::group::Group;
use crate::scorer::Scorer;
use crate::snapshot::Snapshot;
use crate::supervisor::Supervisor;
use crate::training_state::TrainingState;
use crate::{Outcome, RunOptions, asynchronous, offline, overlapped, synchronous};

impl Setup {
    pub(super) fn run<L: Learner<Policy = Policy>>(
        &self,
        mut learner: L,
        mut snapshot: Option<Snapshot<L>>,
        mut groups: Vec<Group<L>>,
        is_asynchronous: bool,
        options: RunOptions,
    ) -> Result<Outcome> {
        let Self { ref settings, ref task, is_bound, eval_traits, .. } = *self;
        let (threads, batches) = (options.threads, groups.len());
        let scorer =
            Scorer::new(settings, self.eval_envs.clone(), eval_traits, options.stop.clone());
        let mut supervisor = Supervisor::new(settings, options, &self.origin, scorer);
        let mut training =
            TrainingState::new(&mut learner, &mut groups).with_snapshot(snapshot.as_mut());
        supervisor.begin(&mut training)?;
        if training.lacks_workers {
            // They must not play the run's first episodes again.
            let stream = task.stream("env after a failure").part(supervisor.counters.steps);
            groups.iter_mut().try_for_each(|group| group.restart(stream))?;
        }

        let mut train = || {
            let (learner, groups, supervisor) = (&mut learner, &mut groups, &mut supervisor);
            supervisor.catch_up(&|| learner.policy())?;
            if learner.demonstration_use() == DemonstrationUse::Imitation {
                offline::train(learner, task, threads, supervisor)?;
            } else if is_asynchronous {
                asynchronous::train(learner, groups, threads, is_bound, supervisor)?;
            } else if let Some(snapshot) = &mut snapshot {
                overlapped::train(
                    (learner, snapshot),
                    groups,
                    task,
                    threads,
                    is_bound,
                    supervisor,
                )?;
            } else {
                synchronous::train(learner, groups, task, threads, is_bound, supervisor)?;
            }
            let (policy, training) = (learner.policy(), TrainingState::new(learner, groups));
            supervisor.end_training(policy, &mut training.with_snapshot(snapshot.as_mut()))
        };
        let policy = match train() {
            Err(error @ (Error::Env { .. } | Error::Evaluation { .. })) => {
                // A worker's failure leaves the others mid-step, so none of them is saved.
                if matches!(error, Error::Env { .. }) || groups.len() < batches {
                    groups.clear();
                }
                let (policy, saves) =
                    (learner.policy(), !groups.is_empty() || !self.replays_exactly());
                let snapshot = snapshot.as_mut().filter(|_| !groups.is_empty());
                let training: &mut dyn State =
                    &mut TrainingState::new(&mut learner, &mut groups).with_snapshot(snapshot);
                supervisor.save_after_failure(policy, saves.then_some(training));
                return Err(error);
            }
            result => result?,
        };
        // Some simulators allow only one open instance, and the final scores need it.
        drop(groups);
        supervisor.finish(policy, learner.earlier_policies()?, is_asynchronous)
    }

    /// Whether the user has chosen how many steps a failure may cost, and the last checkpoint
    /// leads to the same bits as if there had been none. One without workers would not.
    fn replays_exactly(&self) -> bool {
        self.env_has_state && self.settings.checkpoint.every.given().is_some_and(|every| every > 0)
    }
}
