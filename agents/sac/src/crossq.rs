//! CrossQ (Bhatt et al. 2024). It is SAC with batch normalisation and no target networks. The
//! batch's steps and their successors pass through each critic together, so that both are
//! normalised by the same statistics (section 3.2).

use swingup_agent::{Context, Critic, Critics, Regression, Returns, algorithm_settings};
use swingup_core::{EnvSpec, Result, Task};
use swingup_nn::{Algorithm, Input, NetworkSettings, NormPlace, OptimizerSettings};
use swingup_replay::{Batch, Replay};

use crate::estimator::Estimator;
use crate::sac::{SacLearner, Variant, gaussian};
use crate::soft_policy::{ActionValues, SoftPolicy};
use crate::{Sac, entropy};

algorithm_settings! {
    /// CrossQ, for continuous actions.
    pub struct CrossQ {
        use {
            gamma, learning_rate, critic_learning_rate, reward_scale, rollout, batch_size = 128,
            temperature, learn_temperature, temperature_learning_rate, target_entropy,
            gaussian = gaussian(), critic_hidden = vec![256, 256].into(), policy_delay = 3,
            distribution, atoms, value_range, replay,
            optimizer = OptimizerSettings { beta1: 0.5, ..OptimizerSettings::default() },
        } for Sac;
    }
}

impl Algorithm for CrossQ {
    const NAME: &'static str = "crossq";
    const SUMMARY: &'static str = "CrossQ: SAC with batch normalisation and no target networks";
    type Learner = Replay<SacLearner>;

    fn resolved(&self, spec: &EnvSpec) -> Self {
        Self { target_entropy: entropy::resolved(&self.into(), spec), ..self.clone() }
    }

    fn build(&self, task: &Task, network: &NetworkSettings) -> Result<Self::Learner> {
        task.bounded_actions(Self::NAME)?;
        // Centred features keep a step at some values from moving all of their targets too.
        let batch_norm = Some(NormPlace::AfterActivation);
        let estimator = Box::new(JointPass::default());
        let variant = Variant { name: Self::NAME, critics: 2, batch_norm, estimator };
        Sac::from(self).build_as(variant, task, network)
    }
}

/// The batch's rows, and then the rows that follow them.
#[derive(Default)]
struct JointPass {
    observations: Vec<f32>,
    actions: Vec<f32>,
    rows: usize,
}

impl Estimator for JointPass {
    fn value_next_actions(
        &mut self,
        (policy, batch): (&SoftPolicy, &Batch),
        critics: &mut Critics,
        values: &mut ActionValues,
        cx: Context,
    ) -> Result<()> {
        self.observations.clone_from(&batch.observations);
        self.observations.extend_from_slice(&batch.next_observations);
        self.actions.clone_from(&batch.actions);
        self.actions.extend_from_slice(policy.actions());
        self.rows = batch.rows();
        let both = Input::with_actions(&self.observations, &self.actions);
        cx.each(&mut critics.members, |critic, cx| critic.model.forward(both, cx).map(drop))?;
        values.values.clear();
        values.values.extend((0..self.rows).map(|row| self.next_returns(critics, row).mean));
        Ok(())
    }

    fn next_returns<'a>(&'a self, critics: &'a Critics, row: usize) -> Returns<'a> {
        let returns =
            |twin: usize| Returns::of(&*critics.members[twin].model.network, self.rows + row);
        returns(0).lower(returns(1))
    }

    /// The first half of the same pass is fitted. No gradient flows through the targets.
    fn fit(&self, critic: &mut Critic, regression: Regression, cx: Context) -> Result<()> {
        critic.fit_last_pass(regression, cx)
    }
}
