//! Runs one actor and its critics.

use swingup_core::{Executor, Result, Rng, Stream};

use super::{ActionEntries, Decision, PolicyParts, Valuation, dueling};
use crate::layers::batch_norm;
use crate::{Backend, Distributions, Input, Mode, Network, Weights, argmax, tanh};

/// Whose memory a batch of observations continues.
#[derive(Clone, Copy)]
pub(super) struct MemoryUse {
    /// The row of the policy's memory for the first of them.
    pub row: usize,
    /// Whether they are added to it.
    pub remembers: bool,
}

/// The parts of a policy, and the buffers that run them. It does not check observations.
#[derive(Clone, Debug)]
pub(super) struct SubPolicy {
    pub parts: PolicyParts,
    actor: Box<dyn Network>,
    critics: Vec<Box<dyn Network>>,
    distributions: Option<Distributions>,
    entries: ActionEntries,
    /// The recurrent state of each row that has been seen.
    states: Vec<f32>,
    inputs: Vec<f32>,
    noise: Vec<f32>,
    values: Vec<f32>,
    /// The greedy action that is being valued, as an agent gives it.
    action: Vec<f32>,
    /// For the random baseline.
    rng: Rng,
}

impl SubPolicy {
    /// A policy from its parts, if they fit each other and every weight is finite. `name` is
    /// its agent's.
    pub fn new(mut parts: PolicyParts, name: &str) -> Result<Self> {
        for weights in parts.critics.iter_mut().chain([&mut parts.actor]) {
            *weights = batch_norm::fold(weights)?;
            weights.check_sane()?;
        }
        parts.add_lookups()?;
        parts.check()?;
        let network = |weights: &Weights| Backend::Fused.network(weights.architecture());
        let action = vec![0.0; parts.spec.actions.size()];
        Ok(Self {
            actor: Backend::Fused.network(&parts.masked_actor())?,
            critics: parts.critics.iter().map(network).collect::<Result<_>>()?,
            distributions: parts
                .decision
                .head(&parts.spec.actions)
                .as_ref()
                .map(Distributions::new),
            entries: ActionEntries::new(&parts.spec.actions),
            states: Vec::new(),
            inputs: Vec::new(),
            noise: Vec::new(),
            values: Vec::new(),
            action,
            rng: Stream::new(0).named(name).rng(),
            parts,
        })
    }

    pub fn reset(&mut self) {
        self.states.fill(0.0);
    }

    /// Clears the memory of the rows that are marked.
    pub fn forget(&mut self, rows: &[bool]) {
        let states = self.states.chunks_exact_mut(self.parts.actor.architecture().memory.max(1));
        states.zip(rows).filter(|(_, marked)| **marked).for_each(|(state, _)| state.fill(0.0));
    }

    /// The probability of each discrete action, for a policy that has them.
    pub fn probabilities(&mut self, observation: &[f32]) -> Result<Option<&[f32]>> {
        self.act(observation)?;
        let Some(distributions) = &mut self.distributions else { return Ok(None) };
        read_distributions(&self.parts, self.actor.outputs(), &mut self.values, distributions);
        let is_discrete = distributions.head().categorical().is_some();
        Ok(is_discrete.then(|| distributions.row(0).probabilities()))
    }

    /// The value of each action, in the environment's units, for a policy that has them.
    pub fn action_values(&mut self, observation: &[f32]) -> Result<Option<&[f32]>> {
        let has_values = !matches!(
            self.parts.valuation,
            Valuation::None | Valuation::FirstOutput | Valuation::StateCritics
        );
        self.value(observation)?;
        let has_each = self.parts.spec.actions.options() == Some(self.values.len());
        Ok((has_each && has_values).then_some(&self.values))
    }

    /// The critic's value of acting greedily, in the environment's units, if there is a critic.
    pub fn value(&mut self, observation: &[f32]) -> Result<Option<f32>> {
        self.act(observation)?;
        let outputs = self.actor.outputs();
        self.values.clear();
        match self.parts.valuation {
            Valuation::None => return Ok(None),
            Valuation::FirstOutput => self.values.push(outputs[0]),
            Valuation::Outputs => self.values.extend(outputs),
            Valuation::Dueling => self.values.extend(dueling(outputs)),
            Valuation::StateCritics | Valuation::ActionCritics => return self.ask_critics(),
        }
        self.values.iter_mut().for_each(|value| *value /= self.parts.reward_scale);
        Ok(Some(self.values[if self.values.len() > 1 { self.action[0] as usize } else { 0 }]))
    }

    /// [`value`](Self::value) by the critics, after the greedy action has been found.
    fn ask_critics(&mut self) -> Result<Option<f32>> {
        let Self { parts, critics, entries, action, noise: input, values, .. } = self;
        let shape = parts.critics[0].architecture();
        if parts.critics.iter().any(|critic| critic.architecture().memory > 0) {
            return Ok(None);
        }
        let by_option = parts.valuation == Valuation::ActionCritics
            && (shape.actions, shape.outputs) == (entries.real.len(), entries.logits);
        if by_option {
            input.clear();
            input.extend(entries.real.iter().map(|&entry| action[entry]));
        } else {
            parts.spec.actions.encode_actions(action, input);
        }
        lowest_values(critics, &parts.critics, &self.inputs[..shape.observations], input, values)?;
        values.iter_mut().for_each(|value| *value /= parts.reward_scale);
        let value = |outputs: &[f32]| {
            if by_option { entries.sum_chosen(outputs, action) } else { outputs[0] }
        };
        let each = critics.iter().map(|critic| value(critic.outputs()));
        Ok(Some(each.fold(f32::INFINITY, f32::min) / parts.reward_scale))
    }

    /// See [`Policy::decide`](super::Policy::decide).
    pub fn decide(
        &mut self,
        observations: &[f32],
        mut rng: Option<&mut Rng>,
        actions: &mut [f32],
        MemoryUse { row: first_row, remembers }: MemoryUse,
    ) -> Result<()> {
        let PolicyParts { spec, encoder, decision, .. } = &self.parts;
        let size = spec.actions.size();
        if *decision == Decision::Sampler {
            let mut rows = observations
                .chunks_exact(spec.observations.size())
                .zip(actions.chunks_exact_mut(size));
            return rows.try_for_each(|(observation, action)| {
                self.run_sampler(observation, rng.as_deref_mut(), action)
            });
        }
        encoder.encode(observations, &mut self.inputs);
        let memory = self.parts.actor.architecture().memory;
        let own = first_row * memory..(first_row + actions.len() / size) * memory;
        self.states.resize(self.states.len().max(own.end), 0.0);
        let input = Input::new(&self.inputs).in_sequences(&[], &self.states[own.clone()]);
        self.actor.forward(&self.parts.actor, input, Mode::Predict, Executor::SERIAL)?;
        if remembers && memory > 0 {
            self.states[own].copy_from_slice(self.actor.states());
        }
        let outputs = self.actor.outputs();
        let rows = actions.chunks_exact_mut(size).enumerate();
        if let Some((rng, distributions)) = rng.as_deref_mut().zip(self.distributions.as_mut()) {
            read_distributions(&self.parts, outputs, &mut self.values, distributions);
            rows.for_each(|(row, action)| distributions.row(row).sample(rng, action));
            if matches!(decision, Decision::Squashed(_)) {
                self.entries.squash(actions);
            }
        } else if *decision == Decision::Idle {
            actions.fill(0.0);
        } else if *decision == Decision::Random {
            // Even its greedy action is random, so that it scores as the baseline that it is.
            let rng = rng.unwrap_or(&mut self.rng);
            for ((_, action), observation) in
                rows.zip(observations.chunks_exact(spec.observations.size()))
            {
                spec.sample_action(observation, rng, action);
            }
        } else {
            let (width, skip) =
                (self.parts.actor.architecture().outputs, self.parts.valuation.outputs_taken());
            rows.for_each(|(row, action)| {
                self.entries.greedy(&outputs[row * width + skip..], action)
            });
            if decision.bounds_with_tanh() {
                self.entries.squash(actions);
            }
        }
        Ok(())
    }

    /// Finds the greedy `action`, and leaves the memory as it is.
    fn act(&mut self, observation: &[f32]) -> Result<()> {
        let mut action = std::mem::take(&mut self.action);
        let decided =
            self.decide(observation, None, &mut action, MemoryUse { row: 0, remembers: false });
        self.action = action;
        decided
    }

    /// A sampler has no mean, and its action at zero noise may lie between two modes, so its greedy action is
    /// the best of a fixed set of samples.
    fn run_sampler(
        &mut self,
        observation: &[f32],
        rng: Option<&mut Rng>,
        action: &mut [f32],
    ) -> Result<()> {
        let count = if rng.is_some() { 1 } else { Decision::CANDIDATES };
        let mut fixed = Decision::candidate_noise();
        let rng = rng.unwrap_or(&mut fixed);
        self.inputs.clear();
        (0..count).for_each(|_| self.parts.encoder.append(observation, &mut self.inputs));
        self.noise.clear();
        self.noise.resize_with(count * action.len(), || rng.normal());
        let input = Input::with_actions(&self.inputs, &self.noise);
        let outputs =
            self.actor.forward(&self.parts.actor, input, Mode::Predict, Executor::SERIAL)?;
        let candidates = &mut self.noise;
        candidates.copy_from_slice(outputs);
        tanh(candidates);
        lowest_values(
            &mut self.critics,
            &self.parts.critics,
            &self.inputs,
            candidates,
            &mut self.values,
        )?;
        action.copy_from_slice(&candidates[argmax(&self.values) * action.len()..][..action.len()]);
        Ok(())
    }
}

/// Reads the distributions that the actor's `outputs` describe.
fn read_distributions(
    parts: &PolicyParts,
    outputs: &[f32],
    scratch: &mut Vec<f32>,
    into: &mut Distributions,
) {
    let temperature =
        if let Decision::Boltzmann { temperature } = parts.decision { temperature } else { 1.0 };
    scratch.clear();
    scratch.extend(outputs.iter().map(|output| output / temperature));
    into.set(scratch, parts.valuation.outputs_taken());
}

/// Each output's lowest value over the critics, which get the actions if they take any.
fn lowest_values(
    networks: &mut [Box<dyn Network>],
    critics: &[Weights],
    observations: &[f32],
    actions: &[f32],
    values: &mut Vec<f32>,
) -> Result<()> {
    values.clear();
    for (network, weights) in networks.iter_mut().zip(critics) {
        let actions = if weights.architecture().actions > 0 { actions } else { &[] };
        let outputs = network.forward(
            weights,
            Input::with_actions(observations, actions),
            Mode::Predict,
            Executor::SERIAL,
        )?;
        values.resize(outputs.len(), f32::INFINITY);
        values.iter_mut().zip(outputs).for_each(|(value, output)| *value = value.min(*output));
    }
    Ok(())
}
