//! Proximal policy optimisation (Schulman et al. 2017).

use swingup_agent::{
    Advantages, Context, Loss, Minibatches, ModelBuilder, OnPolicy, PolicyAndCritic, PolicyRow,
    Rollouts, USUAL_STEPS, Values, algorithm_settings, clipped_surrogate, falling_rate,
    fitted_rate, gae, scaler, standardize,
};
use swingup_core::settings::Allowed;
use swingup_core::{Auto, Experience, Result, Schedule, Task, Update, choices, state};
use swingup_nn::{Algorithm, GaussianSettings, NetworkSettings, OptimizerSettings};

choices! {
    /// What keeps the new policy near the old one.
    pub enum Objective {
        /// The clipped surrogate (eq. 7).
        Clipped,
        /// A KL penalty of fixed weight (eq. 8).
        FixedKl,
        /// A KL penalty whose weight follows a target (section 4).
        AdaptiveKl,
    }
}

/// The first learning rates of a run of a million steps.
const POLICY_RATE: f32 = 2e-4;
const CRITIC_RATE: f32 = 1e-3;

/// A rate that falls to a twentieth over the run. It starts in inverse proportion to the square root
/// of the run's length, since a short run must hurry, and a long one gains from small steps.
fn default_rate(at_a_million: f32, steps: u64) -> Schedule {
    let factor = (1e6 / steps as f32).sqrt().clamp(0.5, 5.0);
    falling_rate(at_a_million * factor, 0.05)
}

algorithm_settings! {
    /// PPO: several epochs of minibatch steps over each rollout, kept near the policy that made it.
    pub struct Ppo {
        use {
            gamma, rollout = 120, epochs, batch_size = 120,
            learning_rate = default_rate(POLICY_RATE, USUAL_STEPS),
            auto critic_learning_rate = Auto::Given(default_rate(CRITIC_RATE, USUAL_STEPS)),
            gae_lambda, entropy_weight,
            normalize_advantages = true, reward_scale, shared_trunk, value_weight,
            gaussian = GaussianSettings { initial_deviation: 0.5, ..GaussianSettings::default() },
            // Once a policy is nearly deterministic, its standardised advantages are mere noise. With a
            // smaller ε, Adam would follow that at full speed.
            optimizer = OptimizerSettings { epsilon: 1e-5, ..OptimizerSettings::clipped(0.5) },
        }
        /// "clipped", "fixed-kl" or "adaptive-kl".
        objective: Objective = Objective::Clipped,
        /// The clip range ε of the probability ratio.
        clip: Schedule = Schedule::Constant(0.2) => Allowed::POSITIVE,
        /// The coefficient β of the KL penalty, or its first value if it adapts.
        kl_weight: f32 = 1.0 => Allowed::POSITIVE,
        /// Stop the policy's epochs early once a minibatch's KL divergence exceeds 1.5 times this;
        /// 0 turns that off. With "adaptive-kl" it is the penalty's target instead, and 0 means
        /// 0.01.
        target_kl: f32 = 0.0 => Allowed::NOT_NEGATIVE,
    }
}

impl Algorithm for Ppo {
    const NAME: &'static str = "ppo";
    const SUMMARY: &'static str = "Proximal policy optimisation";
    const WORKERS: usize = 8;
    const RECURRENT: bool = true;
    type Learner = Rollouts<PpoUpdate>;

    fn for_length(&self, steps: u64) -> Self {
        let fitted = |rate, first| fitted_rate(rate, |steps| default_rate(first, steps), steps);
        let critic_learning_rate = match self.critic_learning_rate {
            Auto::Given(rate) => Auto::Given(fitted(rate, CRITIC_RATE)),
            Auto::Auto => Auto::Auto,
        };
        Self {
            learning_rate: fitted(self.learning_rate, POLICY_RATE),
            critic_learning_rate,
            ..self.clone()
        }
    }

    fn build(&self, task: &Task, network: &NetworkSettings) -> Result<Self::Learner> {
        let critic_rate = self.critic_learning_rate.given().unwrap_or(self.learning_rate);
        let networks = PolicyAndCritic::new(
            task,
            &ModelBuilder::new(task, network, &self.optimizer),
            (&self.gaussian, self.learning_rate),
            if self.shared_trunk { Values::Shared } else { Values::OfStates(critic_rate) },
            scaler(task, network, self.reward_scale, self.gamma),
        )?;
        let update = PpoUpdate {
            settings: self.clone(),
            beta: self.kl_weight,
            minibatches: Minibatches::new(task, self.epochs, self.batch_size),
            estimates: Advantages::default(),
        };
        Ok(Rollouts::new(update, task, networks, self.rollout))
    }
}

/// The update of [`Ppo`].
#[derive(Clone)]
pub struct PpoUpdate {
    settings: Ppo,
    /// The coefficient of the KL penalty.
    beta: f32,
    minibatches: Minibatches,
    estimates: Advantages,
}

state!(PpoUpdate: beta as "kl_weight", minibatches as "shuffler");

impl OnPolicy for PpoUpdate {
    /// The body of algorithm 1's loop, after the actors have run.
    fn learn(
        &mut self,
        rollout: &Experience,
        networks: &mut PolicyAndCritic,
        update: &mut Update,
    ) -> Result<u64> {
        let Ppo { objective, target_kl, entropy_weight: c2, .. } = self.settings;
        let cx = Context::of(update);

        // Eqs. 11 and 12: generalised advantage estimation.
        let values = networks.evaluate_for_epochs(rollout, cx)?;
        gae(rollout, values, self.settings.gae_lambda, &mut self.estimates);
        update.metrics.record("explained_variance", self.estimates.explained_variance());
        let Advantages { advantages, returns } = &mut self.estimates;
        if self.settings.normalize_advantages {
            standardize(advantages);
        }

        let (epsilon, beta) = (self.settings.clip.at(cx.steps), self.beta);
        let surrogate = |policy: PolicyRow| match (objective, advantages[policy.row]) {
            // Eq. 7: min(r A, clip(r, 1 − ε, 1 + ε) A), where r is the probability ratio.
            (Objective::Clipped, advantage) => {
                clipped_surrogate(policy.ratio(), advantage, epsilon)
            }
            // Eq. 8: r A − β KL.
            (_, advantage) => advantage * policy.ratio() - beta * policy.kl(),
        };
        // c₁ matters only where the two networks share their parameters.
        let c1 = if self.settings.shared_trunk { self.settings.value_weight } else { 1.0 };
        let stops_early = target_kl > 0.0 && objective != Objective::AdaptiveKl;
        let fit = networks.fit_epochs(
            rollout,
            (&mut self.minibatches, stops_early.then_some(1.5 * target_kl)),
            cx,
            // Eq. 9: maximise the surrogate plus c₂ times the entropy,
            |policy| surrogate(policy) + c2 * policy.entropy(),
            // less c₁ times the value loss.
            |row, value| Loss::squared(value, returns[row]).times(c1),
        )?;

        if objective == Objective::AdaptiveKl {
            self.beta = adapted(beta, fit.kl, if target_kl > 0.0 { target_kl } else { 0.01 });
            update.metrics.record("kl_weight", self.beta);
        }
        networks.report(&fit, c1, update.metrics);
        update.metrics.record("kl", fit.kl);
        Ok(fit.updates)
    }
}

/// The next coefficient of the KL penalty (section 4), kept within bounds that it can come back
/// from.
fn adapted(beta: f32, kl: f32, target: f32) -> f32 {
    let factor = if kl < target / 1.5 {
        0.5
    } else if kl > target * 1.5 {
        2.0
    } else {
        1.0
    };
    (beta * factor).clamp(1e-4, 1e4)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_penalty_doubles_halves_or_stays() {
        assert_eq!([0.001, 0.01, 0.1].map(|kl| super::adapted(1.0, kl, 0.01)), [0.5, 1.0, 2.0]);
    }
}
