//! Truncated quantile critics (Kuznetsov et al. 2020). It is SAC with quantile critics, which curbs
//! overestimation by dropping the highest quantiles of their mixture, and not by their minimum.

use swingup_agent::{BatchInputs, Context, Critics, DistributionKind, Returns, algorithm_settings};
use swingup_core::settings::Allowed;
use swingup_core::{EnvSpec, Error, Result, Task};
use swingup_nn::{Algorithm, Input, NetworkSettings};
use swingup_replay::{Batch, Replay};

use crate::estimator::Estimator;
use crate::sac::{SacLearner, Variant, gaussian};
use crate::soft_policy::{ActionValues, SoftPolicy};
use crate::{Sac, entropy};

algorithm_settings! {
    /// Truncated quantile critics, for continuous actions.
    pub struct Tqc {
        use {
            gamma, learning_rate, critic_learning_rate, reward_scale, rollout, batch_size = 128,
            temperature, learn_temperature, temperature_learning_rate, target_entropy,
            gaussian = gaussian(), critic_hidden, policy_delay, atoms = 25, replay, target, optimizer,
        } for Sac;
        /// The number of critics.
        critics: usize = 2 => Allowed::count(64),
        /// The highest quantiles that are dropped from each target, for each critic.
        dropped_atoms: usize = 2,
    }
}

impl Algorithm for Tqc {
    const NAME: &'static str = "tqc";
    const SUMMARY: &'static str = "Truncated quantile critics: SAC with distributional critics";
    const RECURRENT: bool = true;
    type Learner = Replay<SacLearner>;

    fn resolved(&self, spec: &EnvSpec) -> Self {
        Self { target_entropy: entropy::resolved(&self.into(), spec), ..self.clone() }
    }

    fn build(&self, task: &Task, network: &NetworkSettings) -> Result<Self::Learner> {
        task.bounded_actions(Self::NAME)?;
        if self.dropped_atoms >= self.atoms {
            return Err(Error::setting("agent.dropped_atoms", "must be fewer than `agent.atoms`"));
        }
        let kept = self.critics.saturating_mul(self.atoms - self.dropped_atoms);
        let estimator = Box::new(TruncatedMixture { kept, quantiles: Vec::new() });
        let variant =
            Variant { name: Self::NAME, critics: self.critics, batch_norm: None, estimator };
        let settings = Sac { distribution: DistributionKind::Quantile, ..Sac::from(self) };
        settings.build_as(variant, task, network)
    }
}

struct TruncatedMixture {
    kept: usize,
    /// Those that are kept, for each row.
    quantiles: Vec<f32>,
}

impl TruncatedMixture {
    /// Adds a row: the lowest of all the critics' `quantiles` (eqs. 10 to 12).
    fn push<'a>(&mut self, quantiles: impl Iterator<Item = &'a [f32]>) {
        let start = self.quantiles.len();
        quantiles.for_each(|own| self.quantiles.extend_from_slice(own));
        self.quantiles[start..].select_nth_unstable_by(self.kept - 1, f32::total_cmp);
        self.quantiles.truncate(start + self.kept);
    }

    fn returns(&self, row: usize) -> Returns<'_> {
        let atoms = &self.quantiles[row * self.kept..][..self.kept];
        Returns { mean: atoms.iter().sum::<f32>() / self.kept as f32, atoms }
    }
}

impl Estimator for TruncatedMixture {
    fn value_next_actions(
        &mut self,
        (policy, batch): (&SoftPolicy, &Batch),
        critics: &mut Critics,
        values: &mut ActionValues,
        cx: Context,
    ) -> Result<()> {
        let next = Input { actions: policy.actions(), ..batch.next_input() };
        cx.each(&mut critics.members, |critic, cx| critic.target.predict(next, cx).map(drop))?;
        self.quantiles.clear();
        values.values.clear();
        for row in 0..batch.rows() {
            self.push(critics.members.iter().map(|critic| critic.target.returns(row).atoms));
            values.values.push(self.returns(row).mean);
        }
        Ok(())
    }

    fn next_returns<'a>(&'a self, _: &'a Critics, row: usize) -> Returns<'a> {
        self.returns(row)
    }

    /// Eq. 15: the actor climbs the mean of all quantiles, with none dropped.
    fn value_actions(&self, _: &SoftPolicy, critics: &Critics, values: &mut ActionValues) {
        critics.mean_values(&mut values.values, &mut values.action_slopes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_of_the_mixture_are_dropped_and_not_the_highest_of_each_critic() {
        let mut mixture = TruncatedMixture { kept: 4, quantiles: Vec::new() };
        mixture.push([&[7.0, 8.0, 9.0][..], &[0.0, 2.0, 3.0]].into_iter());
        assert_eq!(mixture.returns(0).mean, 3.0);
    }
}
