//! The second half of an on-policy update: fitting the networks to a rollout that they have
//! evaluated. Its passes too use the saved statistics of any batch normalisation.

use swingup_core::{Experience, Metrics, Result};
use swingup_nn::Input;

use super::networks::{PolicyAndCritic, PolicyModel, ValueModel};
use super::sequences::states_in;
use crate::{Context, Loss, Minibatches, PolicyRow, Readout, Term};

/// The statistics of an update.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fit {
    /// The mean of minus the policy's objective.
    pub policy_loss: f32,
    /// The mean value loss in units of scaled rewards, if there is a critic.
    pub value_loss: Option<f32>,
    /// The mean KL divergence from the old policy in the last epoch, or in the minibatch that
    /// stopped the update early.
    pub kl: f32,
    /// The optimiser steps of the policy.
    pub updates: u64,
}

impl PolicyAndCritic {
    /// Takes one gradient step on the whole rollout, to maximise the mean of the policy's
    /// `objective` and minimise the mean `value_loss`. That is given a row and its predicted value.
    pub fn fit_once(
        &mut self,
        rollout: &Experience,
        cx: Context,
        objective: impl Fn(PolicyRow) -> Term + Sync,
        value_loss: impl Fn(usize, f32) -> Loss + Sync,
    ) -> Result<Fit> {
        let mut fit_policy = |cx| {
            let fit = self.actor.set_loss(rollout, None, &objective, &value_loss);
            self.actor.model.step(cx).map(|()| fit)
        };
        let Some(critic) = &mut self.critic else { return fit_policy(cx) };
        let (fit, loss) = cx.join(fit_policy, |cx| critic.step(&value_loss, cx))?;
        Ok(Fit { value_loss: Some(loss), ..fit })
    }

    /// Takes such a step on each minibatch of each epoch. The policy stops early after a minibatch
    /// whose mean KL divergence from the old policy is past `max_kl`, if that is given.
    pub fn fit_epochs(
        &mut self,
        rollout: &Experience,
        (minibatches, max_kl): (&mut Minibatches, Option<f32>),
        cx: Context,
        objective: impl Fn(PolicyRow) -> Term + Sync,
        value_loss: impl Fn(usize, f32) -> Loss + Sync,
    ) -> Result<Fit> {
        let Self { actor, critic, inputs, central, parents, state_columns: columns, .. } = self;
        let critic_inputs = central.as_ref().map_or(&*inputs, |central| &central.inputs);
        let input =
            |inputs, states| Input::new(inputs).in_sequences(parents, states_in(rollout, states));
        // Both networks go through the same minibatches, but neither waits for the other.
        if let Some(critic) = critic.as_mut() {
            minibatches.copy_to(&mut critic.minibatches);
        }
        let mut fit_policy = |cx| {
            actor.fit_epochs(
                (rollout, input(inputs, columns.policy)),
                (minibatches, max_kl),
                cx,
                &objective,
                &value_loss,
            )
        };
        let Some(critic) = critic else { return fit_policy(cx) };
        let fit_critic = |cx| {
            let mut minibatches = critic.minibatches.take().expect("they have just been set");
            let loss = critic.fit_epochs(
                input(critic_inputs, columns.critic),
                &mut minibatches,
                cx,
                &value_loss,
            );
            critic.minibatches = Some(minibatches);
            loss
        };
        let (fit, loss) = cx.join(fit_policy, fit_critic)?;
        Ok(Fit { value_loss: Some(loss), ..fit })
    }

    /// Records the losses of a `fit` whose value loss had this weight, in the environment's units.
    pub fn report(&self, fit: &Fit, value_weight: f32, metrics: &mut Metrics) {
        metrics.record("policy_loss", fit.policy_loss);
        if let Some(loss) = fit.value_loss {
            self.report_value_loss(loss / value_weight, metrics);
        }
    }

    /// Records a squared error of scaled values in the environment's units.
    pub fn report_value_loss(&self, loss: f32, metrics: &mut Metrics) {
        let scale = self.scaler.reward_scale();
        metrics.record("value_loss", loss / scale / scale);
    }
}

impl PolicyModel {
    /// Sets the model's loss to minus the mean `objective` over the rollout that it has just
    /// evaluated, and gives that loss.
    pub fn set_objective(
        &mut self,
        rollout: &Experience,
        objective: impl Fn(PolicyRow) -> Term,
    ) -> f32 {
        self.set_loss(rollout, None, objective, |_, _| Loss::squared(0.0, 0.0)).policy_loss
    }

    /// Sets the loss of the last pass, which was on a `minibatch` or else on the whole rollout.
    #[inline]
    fn set_loss(
        &mut self,
        rollout: &Experience,
        minibatch: Option<&[u32]>,
        mut objective: impl FnMut(PolicyRow) -> Term,
        value_loss: impl Fn(usize, f32) -> Loss,
    ) -> Fit {
        let (shared, mut total_value_loss) = (self.shared_outputs(), 0.0);
        let (old, old_log_probs) = (&self.policies, &self.old_log_probs[..]);
        let current = if minibatch.is_some() { &self.minibatch_policies } else { old };
        let policy_loss = self.model.loss(|index, outputs, slopes| {
            let row = minibatch.map_or(index, |rows| rows[index] as usize);
            if shared > 0 {
                total_value_loss +=
                    Readout::Single.regress_row(outputs, 0, slopes, |value| value_loss(row, value));
            }
            let action = rollout.action(row);
            let policy = PolicyRow { row, policy: current.row(index), action, old, old_log_probs };
            policy.add_loss_slopes(objective(policy), &mut slopes[shared..])
        });
        let rows = minibatch.map_or(rollout.rows(), <[u32]>::len) as f32;
        let value_loss = (shared > 0).then_some(total_value_loss / rows);
        Fit { policy_loss, value_loss, kl: 0.0, updates: 1 }
    }

    fn fit_epochs(
        &mut self,
        (rollout, input): (&Experience, Input),
        (minibatches, max_kl): (&mut Minibatches, Option<f32>),
        cx: Context,
        objective: impl Fn(PolicyRow) -> Term,
        value_loss: impl Fn(usize, f32) -> Loss,
    ) -> Result<Fit> {
        let (mut sum, epochs, shared) = (Fit::default(), minibatches.epochs, self.shared_outputs());
        let width = self.model.weights.architecture().observations;
        'epochs: for epoch in 1..=epochs {
            for rows in minibatches.epoch(rollout.rows(), input.parents) {
                let outputs = self.model.predict(self.minibatch.of(input, width, rows), cx)?;
                self.minibatch_policies.set(outputs, shared);
                let (measures_kl, mut kl) = (epoch == epochs || max_kl.is_some(), 0.0);
                let measured = |policy: PolicyRow| {
                    kl += if measures_kl { policy.kl().value } else { 0.0 };
                    objective(policy)
                };
                let fit = self.set_loss(rollout, Some(rows), measured, &value_loss);
                self.model.step(cx)?;
                sum.policy_loss += fit.policy_loss;
                sum.value_loss = fit.value_loss.map(|loss| loss + sum.value_loss.unwrap_or(0.0));
                sum.updates += 1;
                if max_kl.is_some_and(|max_kl| kl > max_kl * rows.len() as f32) {
                    sum.kl = kl / rows.len() as f32;
                    break 'epochs;
                }
                sum.kl += if epoch == epochs { kl / rollout.rows() as f32 } else { 0.0 };
            }
        }
        let mean = |total: f32| total / sum.updates as f32;
        Ok(Fit { policy_loss: mean(sum.policy_loss), value_loss: sum.value_loss.map(mean), ..sum })
    }
}

impl ValueModel {
    /// Takes an optimiser step on each minibatch of `input`, and gives the mean `loss`.
    pub fn fit_epochs(
        &mut self,
        input: Input,
        minibatches: &mut Minibatches,
        cx: Context,
        loss: impl Fn(usize, f32) -> Loss,
    ) -> Result<f32> {
        let width = self.model.weights.architecture().observations;
        let (mut total, mut count) = (0.0, 0.0);
        for _ in 0..minibatches.epochs {
            for rows in minibatches.epoch(input.observations.len() / width, input.parents) {
                self.model.predict(self.minibatch.of(input, width, rows), cx)?;
                total += self.step(|index, value| loss(rows[index] as usize, value), cx)?;
                count += 1.0;
            }
        }
        Ok(total / count)
    }

    /// Takes one gradient step on the `loss` of the last forward pass, and gives its mean.
    fn step(&mut self, loss: impl Fn(usize, f32) -> Loss, cx: Context) -> Result<f32> {
        let mean = Readout::Single.regress(&mut self.model, &[], loss);
        self.model.step(cx).map(|()| mean)
    }
}
