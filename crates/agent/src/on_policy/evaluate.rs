//! The first half of an on-policy update: the policies and the values of a rollout's rows.
//!
//! Every pass here uses the saved statistics of any batch normalisation, as the actors did.

use swingup_core::{Experience, Result, gather};
use swingup_nn::Input;

use super::networks::{CentralView, Estimates, PolicyAndCritic, PolicyModel, Values};
use super::sequences::{cut_into_sequences, states_in};
use crate::{BootstrapAt, Context, Model, StateValues};

impl PolicyAndCritic {
    /// Runs the policy and the critic on a rollout, ready for [`fit_once`](Self::fit_once).
    pub fn evaluate(&mut self, rollout: &Experience, cx: Context) -> Result<StateValues<'_>> {
        self.evaluate_with(rollout, false, cx)
    }

    /// The same, ready for [`fit_epochs`](Self::fit_epochs).
    pub fn evaluate_for_epochs(
        &mut self,
        rollout: &Experience,
        cx: Context,
    ) -> Result<StateValues<'_>> {
        self.evaluate_with(rollout, true, cx)
    }

    fn evaluate_with(
        &mut self,
        rollout: &Experience,
        for_epochs: bool,
        cx: Context,
    ) -> Result<StateValues<'_>> {
        let Self { actor, critic, scaler, inputs, central, parents, estimates, values, .. } = self;
        scaler.encoder().encode_prefixes(rollout.observations(), rollout.rows(), inputs);
        let (critic_encoder, critic_inputs) = match central {
            Some(CentralView { scaler, inputs }) => {
                scaler.encoder().encode(rollout.observations(), inputs);
                (scaler.encoder(), &*inputs)
            }
            None => (scaler.encoder(), &*inputs),
        };
        if let Some(length) = self.sequence_length {
            cut_into_sequences(rollout, length, parents);
        }
        let columns = self.state_columns;
        let input =
            |inputs, states| Input::new(inputs).in_sequences(parents, states_in(rollout, states));
        let find_policies = |actor: &mut PolicyModel, cx| {
            let input = input(inputs, columns.policy);
            run(&mut actor.model, input, for_epochs, &mut actor.outputs, cx)?;
            actor.read_policies();
            actor.old_log_probs.clear();
            if for_epochs {
                let log_prob = |row| actor.policies.row(row).log_prob(rollout.action(row));
                actor.old_log_probs.extend((0..rollout.rows()).map(log_prob));
            }
            Ok(())
        };
        let bootstrap = |estimates: &mut Estimates, model: &mut Model, cx| {
            let Estimates { bootstrap, target, next_states, .. } = estimates;
            let (states, size) =
                (states_in(rollout, columns.next), model.weights.architecture().state_size());
            let has_values = *values != Values::None;
            bootstrap.estimate(rollout, critic_encoder, BootstrapAt::Ends, |rows, inputs, next| {
                gather(next_states, size, rows.iter().map(|row| &states[row * size..]));
                let input = Input::new(inputs).in_sequences(&[], next_states);
                let outputs = match target {
                    _ if !has_values => return Ok(()),
                    Some(target) => target.predict(input, cx)?,
                    None => model.predict(input, cx)?,
                };
                let values = outputs.iter().step_by(outputs.len() / rows.len());
                rows.iter().zip(values).for_each(|(&row, &value)| next[row] = value);
                Ok(())
            })
        };
        if let Some(critic) = critic {
            let find_values = |cx| {
                bootstrap(estimates, &mut critic.model, cx)?;
                let input = input(critic_inputs, columns.critic);
                run(&mut critic.model, input, for_epochs, &mut estimates.now, cx)
            };
            cx.join(|cx| find_policies(actor, cx), find_values)?;
        } else {
            bootstrap(estimates, &mut actor.model, cx)?;
            find_policies(actor, cx)?;
            let firsts = actor.outputs.iter().step_by(actor.outputs.len() / rollout.rows());
            estimates.now.clear();
            let is_shared = *values == Values::Shared;
            estimates.now.extend(firsts.map(|&first| if is_shared { first } else { 0.0 }));
        }
        // In all other rows, the next observation is the observation of the following row.
        let Estimates { now, bootstrap, .. } = estimates;
        for (row, _) in rollout.links().enumerate().filter(|&(_, is_linked)| is_linked) {
            bootstrap.next_values[row] = now[row + 1];
        }
        Ok(StateValues { now, next: &bootstrap.next_values, scaler })
    }
}

impl PolicyModel {
    /// Finds the [`policies`](Self::policies) of encoded observations.
    pub fn evaluate(&mut self, inputs: &[f32], cx: Context) -> Result<()> {
        run(&mut self.model, Input::new(inputs), false, &mut self.outputs, cx)?;
        self.read_policies();
        Ok(())
    }

    /// The outputs of the model before those of the policy: a shared trunk's value.
    pub(super) fn shared_outputs(&self) -> usize {
        self.model.weights.architecture().outputs - self.policies.head().outputs()
    }

    fn read_policies(&mut self) {
        self.policies.set(&self.outputs, self.shared_outputs());
        let rows = self.outputs.len() / self.model.weights.architecture().outputs;
        let entropies = (0..rows).map(|row| self.policies.row(row).entropy());
        self.mean_entropy = entropies.sum::<f32>() / rows as f32;
    }
}

/// Replaces `outputs` by those of a whole `input`. A single forward pass can be backpropagated
/// afterwards. Where that is not needed, as before minibatch epochs, running independent rows
/// `in_pieces` that fit the cache is faster.
fn run(
    model: &mut Model,
    input: Input,
    in_pieces: bool,
    outputs: &mut Vec<f32>,
    cx: Context,
) -> Result<()> {
    match in_pieces && input.parents.is_empty() {
        true => model.predict_all(input.observations, outputs, cx),
        false => model.predict(input, cx).map(|found| found.clone_into(outputs)),
    }
}
