//! The Q-network of DQN, PQN and the asynchronous methods: a critic that is also the policy.

use swingup_agent::{Actor, Critic, ModelBuilder, Readout, TargetSettings};
use swingup_core::{Encoder, EnvSpec, Experience, Observed, Result, Scaler, Schedule};
use swingup_nn::{Decision, Policy, PolicyParts, Valuation, ValueDistribution};

use crate::epsilon_greedy;

/// A Q-network for this number of `actions`, with its target network.
pub(crate) fn build(
    models: ModelBuilder,
    (actions, dueling): (usize, bool),
    distribution: Option<ValueDistribution>,
    learning_rate: Schedule,
    target: &TargetSettings,
) -> Result<Critic> {
    // A distribution's atoms are combined inside the network, whose outputs are then plain values.
    let models = models.distribution(distribution.map(|own| ValueDistribution { dueling, ..own }));
    let dueling = dueling && distribution.is_none();
    // Values that start near zero do not drown the first rewards, which are scaled to be small.
    let first = usize::from(dueling);
    let models = models.outputs(first + actions, 0).masked(first).undecided();
    let mut q = Critic::new(models.build("q", learning_rate)?, target);
    q.readout = if dueling { Readout::Dueling } else { Readout::PerAction };
    Ok(q)
}

/// Writes an ε-greedy action for each worker, with the ε that `epsilon` gives for it.
pub(crate) fn act(
    q: &Critic,
    actor: &mut Actor,
    (encoder, observed): (&Encoder, Observed),
    epsilon: impl Fn(usize) -> f32,
    actions: &mut [f32],
) -> Result<()> {
    let workers = actor.workers.clone();
    let (outputs, rngs) = actor.run(&q.model, encoder, observed, &[])?;
    let rows = outputs.chunks_exact(q.model.weights.architecture().outputs).zip(rngs);
    for ((action, worker), (outputs, rng)) in actions.iter_mut().zip(workers).zip(rows) {
        *action = epsilon_greedy::draw(q.readout.scores(outputs), epsilon(worker), rng) as f32;
    }
    Ok(())
}

/// Adds a rollout to the scaling, and keeps the values that `q` has learned in its units.
pub(crate) fn rescale(q: &mut Critic, scaler: &mut Scaler, rollout: &Experience) {
    if let Some(factor) = scaler.observe(rollout) {
        q.rescale_values(factor);
    }
    scaler.refresh();
}

/// The greedy policy.
pub(crate) fn policy(q: &Critic, spec: &EnvSpec, scaler: &Scaler) -> Result<Policy> {
    let valuation =
        if q.readout == Readout::Dueling { Valuation::Dueling } else { Valuation::Outputs };
    Policy::new(
        PolicyParts::new(spec, scaler, q.model.mean_weights(), Decision::Best)
            .valued(valuation, []),
    )
}
