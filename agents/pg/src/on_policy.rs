//! What every policy-gradient method shares: a stochastic policy, a critic, and acting.

use std::ops::Range;

use swingup_core::{
    Archive, Auto, Executor, Experience, Learner, Observed, Result, Scaler, Schedule, State, Task,
    Update, state,
};
use swingup_nn::{
    Decision, Distribution, Distributions, GaussianSettings, Head, Model, ModelBuilder,
    NetworkSettings, OptimizerSettings, Policy, PolicyParts, SamplingActor, Valuation,
};

use crate::side::{Lesson, Losses, Side};

/// The highest discount at which a critic is centred. Past it, a rollout that is too short to show
/// that episodes end would imply a value far beyond any real one.
const FARTHEST_CENTERED: f32 = 0.995;

/// How one algorithm learns from a rollout.
pub trait Method: State + Clone + Send + Sync {
    /// The steps of each worker in a rollout.
    fn horizon(&self) -> usize;

    /// Learns, and says how many updates that made.
    fn learn(
        &mut self,
        nets: &mut Nets,
        experience: &Experience,
        update: &mut Update,
    ) -> Result<u64>;

    /// Whether its critic is [centred](Nets::center_critic) before the first update.
    fn centers_critic(&self) -> bool {
        false
    }

    /// Called when the weights have been set by other means than learning.
    fn restart(&mut self, _nets: &Nets) {}
}

/// The kind of value function that a method learns.
#[derive(Clone, Copy, PartialEq)]
pub enum Values {
    None,
    /// Of states, as the first output of the policy's own network.
    Shared,
    /// Of states.
    States,
    /// Of actions.
    Actions,
}

/// The settings that every method has.
pub struct Blueprint<'a> {
    pub gamma: f32,
    pub reward_scale: Auto<f32>,
    pub learning_rate: Schedule,
    pub critic_learning_rate: Auto<Schedule>,
    pub gaussian: &'a GaussianSettings,
    pub optimizer: &'a OptimizerSettings,
    pub values: Values,
    pub asynchronous: bool,
}

/// The [`Blueprint`] of an algorithm whose settings have the same names.
macro_rules! blueprint {
    ($settings:ident, $values:expr, asynchronous: $asynchronous:expr) => {
        $crate::on_policy::Blueprint {
            gamma: $settings.gamma,
            reward_scale: $settings.reward_scale,
            learning_rate: $settings.learning_rate,
            critic_learning_rate: $settings.critic_learning_rate,
            gaussian: &$settings.gaussian,
            optimizer: &$settings.optimizer,
            values: $values,
            asynchronous: $asynchronous,
        }
    };
}
pub(crate) use blueprint;

/// The networks of a method, and the encoded observations that they are learning from.
#[derive(Clone)]
pub struct Nets {
    pub actor: Side,
    pub critic: Option<Side>,
    pub scaler: Scaler,
    pub inputs: Vec<f32>,
    /// The policy in the rows of the actor's last pass.
    pub policies: Distributions,
}

state!(Nets: actor, critic, scaler);

impl Nets {
    /// The model whose first output is a state's value.
    pub fn value_model(&self) -> &Model {
        &self.critic.as_ref().unwrap_or(&self.actor).model
    }

    /// Starts a fresh critic at the [`steady_value`] of its first rollout, and says whether it was
    /// fresh. On standardised observations, a ReLU network that has to learn that level reaches it
    /// first in unusual states, and their advantages then steer the policy whatever the rewards say.
    pub fn center_critic(&mut self, experience: &Experience) -> bool {
        let scaler = &self.scaler;
        if scaler.encoder().normalizer.is_none() || scaler.gamma() > FARTHEST_CENTERED {
            return false;
        }
        let (model, values) = match &mut self.critic {
            Some(Side { model, .. }) => {
                let values = model.weights.architecture().outputs;
                (model, values)
            }
            None => (&mut self.actor.model, 1),
        };
        model.start_at(values, || scaler.reward_scale() * steady_value(experience, scaler.gamma()))
    }

    /// Takes one step on the policy and one on the values, side by side, from all rows of the
    /// networks' last passes. See [`Side::fit_policy`].
    pub fn step(
        &mut self,
        returns: &[f32],
        update: &Update,
        policy_loss: impl FnMut(usize, Distribution, &mut [f32]) -> f32 + Send,
    ) -> Result<Losses> {
        let Self { actor, critic, inputs, policies, .. } = self;
        let lesson = Lesson { inputs, returns, steps: update.steps };
        let fit_policy =
            |executor: Executor| actor.fit_policy(lesson, None, policies, executor, policy_loss);
        let Some(critic) = critic else { return fit_policy(update.executor) };
        let (losses, value) = update
            .executor
            .try_both(fit_policy, |executor| critic.fit_values(lesson, None, executor))?;
        Ok(Losses { value, ..losses })
    }
}

/// The one value for all states at which a rollout's temporal-difference errors sum to zero.
fn steady_value(experience: &Experience, gamma: f32) -> f32 {
    let leaks = experience.bootstraps.iter().map(|&on| 1.0 - gamma * f32::from(on));
    experience.rewards.iter().sum::<f32>() / leaks.sum::<f32>()
}

/// The mean entropy of the first `rows` policies.
pub fn mean_entropy(policies: &Distributions, rows: usize) -> f32 {
    (0..rows).map(|row| policies.row(row).entropy()).sum::<f32>() / rows as f32
}

/// The policy gradient (Williams 1992; Sutton et al. 2000) with an entropy bonus (Mnih et al.
/// 2016, section 4), as a loss. Adds its slopes to `slopes`.
#[inline]
pub fn policy_gradient(
    policy: Distribution,
    action: &[f32],
    advantage: f32,
    entropy_weight: f32,
    slopes: &mut [f32],
) -> f32 {
    policy.add_log_prob_slope(action, -advantage, slopes);
    -advantage * policy.log_prob(action) + entropy_bonus(policy, entropy_weight, slopes)
}

/// The entropy bonus, as a loss. Adds its slopes to `slopes`.
#[inline]
pub fn entropy_bonus(policy: Distribution, weight: f32, slopes: &mut [f32]) -> f32 {
    if weight == 0.0 {
        return 0.0;
    }
    policy.add_entropy_slope(-weight, slopes);
    -weight * policy.entropy()
}

/// The learner of a policy-gradient method.
#[derive(Clone)]
pub struct OnPolicy<M> {
    task: Task,
    nets: Nets,
    method: M,
    values: Values,
    sde_steps: u64,
    asynchronous: bool,
}

impl<M: Method> OnPolicy<M> {
    pub(crate) fn new(
        task: &Task,
        network: &NetworkSettings,
        blueprint: &Blueprint,
        method: impl FnOnce(&Nets) -> M,
    ) -> Result<Self> {
        let Blueprint {
            gamma, reward_scale, learning_rate, gaussian, values, asynchronous, ..
        } = *blueprint;
        let head = Head::new(&task.spec.actions, gaussian);
        let skip = usize::from(values == Values::Shared);
        let builder =
            ModelBuilder::new(task, network, blueprint.optimizer).asynchronous(asynchronous);
        let actor = builder.clone().outputs(skip + head.outputs(), head.free_outputs()).undecided();
        let critic = match (values, task.spec.actions.options()) {
            (Values::None | Values::Shared, _) => None,
            (Values::States, _) => Some(builder),
            (Values::Actions, Some(options)) => Some(builder.outputs(options, 0)),
            (Values::Actions, None) => Some(builder.actions(task.spec.actions.size())),
        };
        let side = |builder: ModelBuilder, name, rate| {
            builder.build(name, rate).map(|model| Side { model, scratch: Vec::new() })
        };
        let critic_rate = blueprint.critic_learning_rate.given().unwrap_or(learning_rate);
        let nets = Nets {
            actor: side(actor, "actor", learning_rate)?,
            critic: critic.map(|critic| side(critic, "critic", critic_rate)).transpose()?,
            scaler: Scaler::new(
                &task.spec.observations,
                network.normalize_observations,
                reward_scale,
                gamma,
            ),
            inputs: Vec::new(),
            policies: Distributions::new(&head),
        };
        Ok(Self {
            task: task.clone(),
            method: method(&nets),
            nets,
            values,
            sde_steps: gaussian.sde_steps,
            asynchronous,
        })
    }
}

impl<M: Method> Learner for OnPolicy<M> {
    type Actor = SamplingActor;
    type Policy = Policy;

    fn actor(&self, workers: Range<usize>) -> SamplingActor {
        let Nets { actor, policies, .. } = &self.nets;
        SamplingActor::new(
            &actor.model,
            policies.head(),
            self.sde_steps,
            self.task.stream("actor"),
            workers,
        )
    }

    fn act(
        &self,
        actor: &mut SamplingActor,
        observed: Observed,
        _: u64,
        actions: &mut [f32],
    ) -> Result<()> {
        actor.sample(&self.nets.actor.model, self.nets.scaler.encoder(), observed, actions)
    }

    fn horizon(&self) -> usize {
        self.method.horizon()
    }

    fn learn(&mut self, experience: &Experience, update: &mut Update) -> Result<u64> {
        self.nets.scaler.observe(experience);
        if self.method.centers_critic() && self.nets.center_critic(experience) {
            self.method.restart(&self.nets);
        }
        let updates = self.method.learn(&mut self.nets, experience, update)?;
        // The encoding is part of the policy, so it changes only when the weights do.
        if updates > 0 {
            self.nets.scaler.refresh();
        }
        if self.asynchronous {
            update.metrics.record("staleness", self.nets.actor.model.staleness());
        }
        Ok(updates)
    }

    fn policy(&self) -> Result<Policy> {
        let Nets { actor, critic, scaler, policies, .. } = &self.nets;
        let valuation = match self.values {
            Values::None => Valuation::None,
            Values::Shared => Valuation::FirstOutput,
            Values::States => Valuation::StateCritics,
            Values::Actions => Valuation::ActionCritics,
        };
        let decision = Decision::Stochastic(policies.head().clone());
        let parts = PolicyParts::new(&self.task.spec, scaler, &actor.model.weights, decision);
        Policy::new(parts.valued(valuation, critic.iter().map(|critic| &critic.model.weights)))
    }

    fn start_from(&mut self, policy: &Policy) -> Result<()> {
        let valuation = self.policy()?.parts()?.valuation;
        let theirs = policy.hand_over(&self.task.spec, &mut self.nets.scaler)?;
        self.nets.actor.model.start_from(&theirs.actor)?;
        let trained = theirs.critics.first().filter(|_| theirs.valuation == valuation);
        if let Some((critic, weights)) = self.nets.critic.as_mut().zip(trained) {
            critic.model.start_from(weights)?;
        }
        self.method.restart(&self.nets);
        Ok(())
    }

    fn replica(&self) -> Option<Self> {
        self.asynchronous.then(|| self.clone())
    }

    fn refresh(&mut self) {
        let Nets { actor, critic, scaler, .. } = &mut self.nets;
        critic.iter_mut().chain([actor]).for_each(|side| side.model.refresh());
        scaler.refresh();
    }
}

impl<M: Method> State for OnPolicy<M> {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        self.nets.visit(archive)?;
        self.method.visit(archive)
    }
}

#[cfg(test)]
mod tests {
    use swingup_envs::Acrobot;
    use swingup_testing::{assert_near, train};

    use crate::{A2c, A3c};

    /// Acrobot pays -1 for each step, which is worth -50 at the default discount.
    #[test]
    fn a_centred_critic_starts_at_what_the_first_rewards_imply() {
        let hanging = [1.0, 0.0, 1.0, 0.0, 0.0, 0.0];
        let value = |mut policy: swingup_nn::Policy| policy.value(&hanging).unwrap().unwrap();
        let shared = A2c { shared_trunk: true, target_critic: true, ..A2c::default() };
        assert_near(value(train(&shared, Acrobot::default(), 20)), -50.0, 15.0);
        assert_near(value(train(&A3c::default(), Acrobot::default(), 20)), -50.0, 15.0);
        let plain = A2c { center_critic: false, ..A2c::default() };
        assert_near(value(train(&plain, Acrobot::default(), 20)), 0.0, 15.0);
    }
}
