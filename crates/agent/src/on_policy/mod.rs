//! The loop of on-policy learning, and the networks that it trains.

mod evaluate;
mod fit;
mod networks;
mod sequences;

use std::ops::Range;

pub use fit::Fit;
pub use networks::{PolicyAndCritic, PolicyModel, ValueModel, Values};
use swingup_core::{
    Archive, Column, Experience, Extras, Learner, Observed, Result, State, Task, Update,
};
use swingup_nn::Policy;

use self::sequences::StateColumns;
use crate::{Actor, Context, SamplingActor};

/// An algorithm that learns from the rollouts of its own stochastic policy. [`Rollouts`] makes a
/// [`Learner`] of it.
pub trait OnPolicy: State + Clone + Send + Sync {
    /// See [`Learner::skips_absent_steps`].
    const SKIPS_ABSENT_STEPS: bool = false;

    /// Learns from a rollout, and says how many updates that made.
    fn learn(
        &mut self,
        rollout: &Experience,
        networks: &mut PolicyAndCritic,
        update: &mut Update,
    ) -> Result<u64>;
}

/// The loop of on-policy learning: sample from the policy, scale, update, and forget the rollout.
#[derive(Clone)]
pub struct Rollouts<A> {
    algorithm: A,
    task: Task,
    networks: PolicyAndCritic,
    rollout: usize,
    is_asynchronous: bool,
}

impl<A: OnPolicy> Rollouts<A> {
    /// A learner that updates `networks` after each `rollout` steps of every worker. For recurrent
    /// networks that is at least one sequence, since no gradient reaches past a rollout.
    pub fn new(algorithm: A, task: &Task, networks: PolicyAndCritic, rollout: usize) -> Self {
        let rollout = rollout.max(networks.sequence_length.unwrap_or(0));
        let task = task.without_state().unwrap_or_else(|| task.clone());
        Self { algorithm, task, networks, rollout, is_asynchronous: false }
    }

    /// Lets each worker update by itself, without waiting for the others. The networks' models
    /// must have been built [`asynchronous`](crate::ModelBuilder::asynchronous).
    pub fn asynchronous(self, is_asynchronous: bool) -> Self {
        Self { is_asynchronous, ..self }
    }
}

/// What a batch of workers needs to act for [`Rollouts`].
pub struct RolloutActor {
    policy: SamplingActor,
    /// Carries the state of a separate recurrent critic along each episode.
    critic: Option<Actor>,
}

impl State for RolloutActor {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        self.policy.visit(archive)?;
        archive.field("critic", &mut self.critic)
    }
}

impl<A: OnPolicy> Learner for Rollouts<A> {
    type Actor = RolloutActor;
    type Policy = Policy;

    fn actor(&self, workers: Range<usize>) -> RolloutActor {
        let PolicyAndCritic { actor, critic, sequence_length, .. } = &self.networks;
        let (PolicyModel { model, policies, sde_steps, .. }, stream) =
            (actor, self.task.stream("actor"));
        let critic = critic.as_ref().filter(|_| sequence_length.is_some());
        RolloutActor {
            critic: critic.map(|critic| Actor::new(&critic.model, stream, workers.clone())),
            policy: SamplingActor::new(model, policies.head(), *sde_steps, stream, workers),
        }
    }

    fn act(
        &self,
        actor: &mut RolloutActor,
        observed: Observed,
        _: u64,
        actions: &mut [f32],
    ) -> Result<()> {
        let PolicyAndCritic { actor: policy, critic, scaler, central, .. } = &self.networks;
        if let Some((actor, critic)) = actor.critic.as_mut().zip(critic.as_ref()) {
            let scaler = central.as_ref().map_or(scaler, |central| &central.scaler);
            actor.run(&critic.model, scaler.encoder(), observed, &[])?;
        }
        actor.policy.sample(&policy.model, scaler.encoder(), observed, actions)
    }

    fn extra_columns(&self) -> Vec<Column> {
        let StateColumns { policy, critic, next } = self.networks.state_columns;
        match (self.networks.sequence_length, &self.networks.critic) {
            (None, _) => Vec::new(),
            (_, None) => vec![policy, next],
            _ => vec![policy, critic, next],
        }
    }

    fn record(&self, actor: &RolloutActor, extras: &mut Extras) {
        if self.networks.sequence_length.is_some() {
            let (columns, policy) = (self.networks.state_columns, &actor.policy.actor);
            let [before, after] = actor.critic.as_ref().unwrap_or(policy).states();
            extras.set(columns.policy, policy.states()[0]);
            extras.set(columns.critic, before);
            extras.set(columns.next, after);
        }
    }

    fn skips_absent_steps(&self) -> bool {
        A::SKIPS_ABSENT_STEPS
    }

    fn horizon(&self) -> usize {
        self.rollout
    }

    fn learn(&mut self, rollout: &Experience, update: &mut Update) -> Result<u64> {
        self.networks.begin_update(rollout);
        let updates = self.algorithm.learn(rollout, &mut self.networks, update)?;
        if updates > 0 {
            self.networks.finish_update(Context::of(update))?;
            update.metrics.record("entropy", self.networks.actor.mean_entropy);
        }
        if self.is_asynchronous {
            update.metrics.record("staleness", self.networks.actor.model.staleness());
        }
        Ok(updates)
    }

    fn policy(&self) -> Result<Policy> {
        self.networks.policy(&self.task.spec)
    }

    fn start_from(&mut self, policy: &Policy) -> Result<()> {
        self.networks.start_from(policy, &self.task.spec)
    }

    fn replica(&self) -> Option<Self> {
        self.is_asynchronous.then(|| Self {
            algorithm: self.algorithm.clone(),
            task: self.task.clone(),
            networks: self.networks.replica(),
            ..*self
        })
    }

    fn refresh(&mut self) {
        self.networks.refresh();
    }
}

impl<A: State> State for Rollouts<A> {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        self.networks.visit(archive)?;
        self.algorithm.visit(archive)
    }
}
