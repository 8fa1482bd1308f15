//! The result of a run, however it was started.

use std::path::PathBuf;

use swingup_core::Result;
use swingup_nn::Policy;
use swingup_runner::{Outcome, RunOptions, Session, Summary};

/// A run that has ended or was stopped. It displays as the command reports it.
#[derive(Clone, Debug)]
pub struct Run {
    pub(crate) outcome: Outcome,
    pub(crate) folder: Option<PathBuf>,
}

impl Run {
    /// The last policy.
    pub fn policy(&self) -> &Policy {
        &self.outcome.policy
    }

    /// The policy that did best during training, by `eval.best`. The [summary](Self::summary) says
    /// whether it or the last is the better on fresh episodes.
    pub fn best_policy(&self) -> &Policy {
        &self.outcome.best_policy
    }

    /// Its steps, its speed and its scores.
    pub fn summary(&self) -> &Summary {
        &self.outcome.summary
    }

    /// Whether it reached its end, and was not stopped early.
    pub fn is_finished(&self) -> bool {
        self.outcome.finished
    }

    pub(crate) fn in_memory(session: Session, options: RunOptions) -> Result<Self> {
        Ok(Self { outcome: session.run(RunOptions { folder: None, ..options })?, folder: None })
    }
}
