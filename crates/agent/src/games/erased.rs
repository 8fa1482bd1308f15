//! Learners and actors whose types are hidden, so that a runner is compiled once for all games.

use std::any::Any;
use std::ops::Range;

use swingup_core::{
    Archive, Column, Error, Experience, Extras, Learner, Observed, Result, State, Update,
};
use swingup_nn::Policy;

pub(super) trait AnyActor: State + Send + Any {}

impl<T: State + Send + Any> AnyActor for T {}

impl State for Box<dyn AnyLearner> {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        (**self).visit(archive)
    }
}

/// A [`Learner`]. Its methods have a prefix only so that calls are not ambiguous.
pub(super) trait AnyLearner: State + Send + Sync {
    fn dyn_actor(&self, workers: Range<usize>) -> Box<dyn AnyActor>;
    fn dyn_act(
        &self,
        actor: &mut dyn Any,
        observed: Observed,
        steps: u64,
        actions: &mut [f32],
    ) -> Result<()>;
    fn dyn_extra_columns(&self) -> Vec<Column>;
    fn dyn_record(&self, actor: &dyn Any, extras: &mut Extras);
    fn dyn_skips_absent_steps(&self) -> bool;
    fn dyn_horizon(&self) -> usize;
    fn dyn_warm_up(&self) -> u64;
    fn dyn_learn(&mut self, experience: &Experience, update: &mut Update) -> Result<u64>;
    fn dyn_policy(&self) -> Result<Policy>;
    fn dyn_start_from(&mut self, policy: &Policy) -> Result<()>;
    fn dyn_replica(&self) -> Option<Box<dyn AnyLearner>>;
    fn dyn_refresh(&mut self);
}

impl<L: Learner<Policy = Policy> + 'static> AnyLearner for L {
    fn dyn_actor(&self, workers: Range<usize>) -> Box<dyn AnyActor> {
        Box::new(self.actor(workers))
    }

    fn dyn_act(
        &self,
        actor: &mut dyn Any,
        observed: Observed,
        steps: u64,
        actions: &mut [f32],
    ) -> Result<()> {
        let foreign = || Error::Invalid("the actor is another algorithm's".into());
        self.act(actor.downcast_mut().ok_or_else(foreign)?, observed, steps, actions)
    }

    fn dyn_extra_columns(&self) -> Vec<Column> {
        self.extra_columns()
    }

    fn dyn_record(&self, actor: &dyn Any, extras: &mut Extras) {
        if let Some(actor) = actor.downcast_ref() {
            self.record(actor, extras);
        }
    }

    fn dyn_skips_absent_steps(&self) -> bool {
        self.skips_absent_steps()
    }

    fn dyn_horizon(&self) -> usize {
        self.horizon()
    }

    fn dyn_warm_up(&self) -> u64 {
        self.warm_up()
    }

    fn dyn_learn(&mut self, experience: &Experience, update: &mut Update) -> Result<u64> {
        self.learn(experience, update)
    }

    fn dyn_policy(&self) -> Result<Policy> {
        self.policy()
    }

    fn dyn_start_from(&mut self, policy: &Policy) -> Result<()> {
        self.start_from(policy)
    }

    fn dyn_replica(&self) -> Option<Box<dyn AnyLearner>> {
        Some(Box::new(self.replica()?))
    }

    fn dyn_refresh(&mut self) {
        self.refresh();
    }
}
