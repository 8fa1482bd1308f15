//! Soft actor-critic: without a value network and with a learned temperature (Haarnoja et al.
//! 2018b, whose equations these are unless another paper is named), with a value network (Haarnoja
//! et al. 2018a), for discrete actions (Christodoulou 2019), and for mixed ones (Delalleau et al.
//! 2019).

use std::ops::Range;

use swingup_agent::{
    BatchInputs, Context, Critic, Critics, Model, ModelBuilder, Parameter, Regression,
    SamplingActor, TargetDistributions, USUAL_STEPS, algorithm_settings, fitted_rate, scaler,
    sequence_length, settling_rate, tanh_correction, td_targets,
};
use swingup_core::settings::Allowed;
use swingup_core::{
    Column, EnvSpec, Error, Extras, Observed, Result, Scaler, Schedule, Space, Task, Update, state,
};
use swingup_nn::{
    Algorithm, Decision, Deviation, GaussianSettings, Head, NetworkSettings, NormPlace, Policy,
    PolicyParts, Valuation, tanh,
};
use swingup_replay::{Batch, OffPolicy, Replay};

use crate::entropy::{self, EntropyTarget, WithLogProbs, add_entropy_rewards, scaled_temperature};
use crate::estimator::{ClippedDouble, Estimator, WithValueNetwork};
use crate::factored::{FactoredActions, is_factored};
use crate::soft_policy::{ActionValues, SoftPolicy};

/// A learned temperature has its logarithm kept within this distance of its start, so that a target
/// entropy that is never reached cannot drive it to zero or infinity.
const LOG_TEMPERATURE_BOUND: f32 = 20.0;

/// The Gaussian of this family, whose standard deviation depends on the state.
pub(crate) fn gaussian() -> GaussianSettings {
    GaussianSettings { deviation: Deviation::State, ..GaussianSettings::default() }
}

fn default_rate(steps: u64) -> Schedule {
    settling_rate(1e-3, steps)
}

algorithm_settings! {
    /// Soft actor-critic, for continuous, discrete or mixed actions.
    pub struct Sac {
        use {
            gamma, learning_rate = default_rate(USUAL_STEPS),
            critic_learning_rate = default_rate(USUAL_STEPS), reward_scale, rollout,
            batch_size = 128, temperature, twin_critics, optimistic_init, critic_hidden,
            policy_delay, distribution, atoms, value_range, learn_temperature,
            temperature_learning_rate, target_entropy, gaussian = gaussian(), replay,
            target, optimizer,
        }
        /// Where `target_entropy` is "auto", a discrete entry's part of it, as a share of the entropy
        /// of uniform actions. It falls, so that the states of the greedy policy are learned too.
        discrete_entropy_share: Schedule = Schedule::Linear { from: 0.5, to: 0.3, steps: 50_000 }
            => Allowed::between(0.0, 0.99),
        /// Bootstrap from a separate network of state values, as the first form of SAC did.
        value_network: bool = false,
    }
}

impl Algorithm for Sac {
    const NAME: &'static str = "sac";
    const SUMMARY: &'static str = "Soft actor-critic, for continuous, discrete or mixed actions";
    const RECURRENT: bool = true;
    type Learner = Replay<SacLearner>;

    fn resolved(&self, spec: &EnvSpec) -> Self {
        Self { target_entropy: entropy::resolved(self, spec), ..self.clone() }
    }

    fn for_length(&self, steps: u64) -> Self {
        let [learning_rate, critic_learning_rate] = [self.learning_rate, self.critic_learning_rate]
            .map(|rate| fitted_rate(rate, default_rate, steps));
        Self { learning_rate, critic_learning_rate, ..self.clone() }
    }

    fn build(&self, task: &Task, network: &NetworkSettings) -> Result<Self::Learner> {
        let estimator: Box<dyn Estimator> =
            if self.value_network { Box::new(WithValueNetwork) } else { Box::new(ClippedDouble) };
        let critics = 1 + usize::from(self.twin_critics);
        self.build_as(
            Variant { name: Self::NAME, critics, batch_norm: None, estimator },
            task,
            network,
        )
    }
}

/// What sets an algorithm of this family apart, beside its settings.
pub(crate) struct Variant {
    pub name: &'static str,
    pub critics: usize,
    pub batch_norm: Option<NormPlace>,
    pub estimator: Box<dyn Estimator>,
}

impl Sac {
    pub(crate) fn build_as(
        &self,
        Variant { name, critics, batch_norm, estimator }: Variant,
        task: &Task,
        network: &NetworkSettings,
    ) -> Result<Replay<SacLearner>> {
        let models =
            ModelBuilder::new(task, network, &self.optimizer).batch_norm_at(batch_norm).undecided();
        let is_unbounded =
            |leaf: &Space| matches!(leaf, Space::Box { .. }) && !leaf.is_bounded_box();
        if task.spec.actions.has_leaf(is_unbounded) {
            return Err(
                task.unsuitable(name, "discrete actions, or continuous ones with finite bounds")
            );
        }
        if self.gaussian.bounded_mean {
            let problem =
                format!("must be false for {name}, which bounds the whole action with tanh");
            return Err(Error::setting("agent.gaussian.bounded_mean", problem));
        }
        let (head, rate) =
            (Head::new(&task.spec.actions, &self.gaussian), self.critic_learning_rate);
        let distribution =
            self.distribution.with(self.atoms, &self.value_range, self.reward_scale, self.gamma)?;
        if distribution.is_some() && is_factored(&head) {
            let needs = "continuous actions or one discrete action, with `agent.distribution`";
            return Err(task.unsuitable(name, needs));
        }
        if distribution.is_some() && self.value_network {
            let problem = "must be \"none\" with `agent.value_network`";
            return Err(Error::setting("agent.distribution", problem));
        }
        let actor = models.clone().outputs(head.outputs(), head.free_outputs()).masked(0);
        let models = models.hidden(&self.critic_hidden).distribution(distribution);
        let value = || models.build("value", rate).map(|model| Critic::new(model, &self.target));
        let log_factor = || Parameter::new(&self.optimizer, LOG_TEMPERATURE_BOUND);
        let critic =
            models.clone().actions(head.real_entries().len()).outputs(head.logits().max(1), 0);
        let learner = SacLearner {
            settings: self.clone(),
            is_optimistic: self.optimistic_init
                && !is_factored(&head)
                && task.spec.observations.goal_entries().is_none(),
            target_entropy: EntropyTarget::new(self, &task.spec)?,
            actor: actor.build("actor", self.learning_rate)?,
            critics: Critics::new(&critic, critics, rate, &self.target)?,
            estimator,
            updates: (self.policy_delay > 1).then_some(0),
            value: self.value_network.then(value).transpose()?,
            log_factor: self.learn_temperature.then(log_factor).transpose()?,
            policy: SoftPolicy::new(&head, task.stream("actions").rng()),
            next_policy: SoftPolicy::new(&head, task.stream("next actions").rng()),
            factored: FactoredActions::new(&head),
            real_entries: head.real_entries(),
            head,
            values: ActionValues::default(),
            targets: Vec::new(),
            distributions: TargetDistributions::new(distribution),
        };
        let scaler = scaler(task, network, self.reward_scale, self.gamma);
        Replay::new(learner, task, scaler, self.rollout)
            .in_sequences(sequence_length(network))
            .with_memory(&self.replay, self.batch_size)
    }
}

/// The learner of [`Sac`], [`Tqc`](crate::Tqc) and [`CrossQ`](crate::CrossQ).
pub struct SacLearner {
    settings: Sac,
    is_optimistic: bool,
    target_entropy: EntropyTarget,
    head: Head,
    real_entries: Vec<usize>,
    actor: Model,
    critics: Critics,
    estimator: Box<dyn Estimator>,
    value: Option<Critic>,
    /// The updates so far, which only a policy delay counts.
    updates: Option<u64>,
    /// The logarithm of a learned factor on the starting temperature.
    log_factor: Option<Parameter>,
    /// The policy in the batch's states, and in those that follow.
    policy: SoftPolicy,
    next_policy: SoftPolicy,
    factored: Option<FactoredActions>,
    values: ActionValues,
    targets: Vec<f32>,
    distributions: TargetDistributions,
}

state!(SacLearner: actor, critics, value, updates, log_factor as "factor", policy as "now", next_policy as "next");

impl SacLearner {
    /// The critics' targets r + γV(s′), from eq. 5. V is the soft value of eq. 3 under the target
    /// critics, or the target value network's (2018a, eq. 8).
    fn find_targets(&mut self, batch: &Batch, alpha: f32, cx: Context) -> Result<()> {
        let next = batch.next_input();
        self.targets.clear();
        if let Some(value) = &mut self.value {
            self.targets.extend(value.target.predict(next, cx)?);
        } else {
            self.next_policy.set(self.actor.predict(next, cx)?);
            let (next, values) = ((&self.next_policy, batch), &mut self.values);
            self.estimator.value_next_actions(next, &mut self.critics, values, cx)?;
            let soft_value = |row| self.next_policy.soft_value(row, &self.values, alpha);
            self.targets.extend((0..batch.rows()).map(soft_value));
        }
        td_targets(&batch.windows, &mut self.targets);
        self.distributions.set(&batch.windows, &self.targets, |row| {
            self.estimator.next_returns(&self.critics, self.next_policy.output_of(row))
        });
        Ok(())
    }

    /// Eqs. 5 and 6: each critic minimises its squared error, and its target network is
    /// Polyak-averaged. If the actor is to learn, each then evaluates its new actions.
    fn fit_critics(&mut self, batch: &Batch, actor_learns: bool, cx: Context) -> Result<()> {
        let regression = Regression::of(batch, &self.targets).with(&self.distributions);
        let regression = self.factored.as_mut().map_or(regression, |parts| parts.apply(regression));
        cx.each(&mut self.critics.members, |critic, cx| {
            self.estimator.fit(critic, regression, cx)?;
            if actor_learns { self.policy.evaluate(critic, batch.input(), cx) } else { Ok(()) }
        })
    }

    /// Eq. 7, reparameterised as eqs. 9 and 10: the actor minimises α log π(a | s) − Q(s, a), which
    /// is minus the soft value. A value network learns that soft value (2018a, eq. 5). Gives the
    /// loss, the mean entropy and its target.
    fn fit_actor(&mut self, batch: &Batch, alpha: f32, cx: Context) -> Result<[f32; 3]> {
        self.estimator.value_actions(&self.policy, &self.critics, &mut self.values);
        let (soft_values, mut entropy, mut lost, mut rows) = (&mut self.targets, 0.0, 0.0, 0f32);
        let loss = self.actor.loss(|row, outputs, slopes| {
            if !batch.is_learned(row) {
                return 0.0;
            }
            self.policy.add_loss_slopes(row, &self.values, alpha, slopes);
            soft_values[row] = self.policy.soft_value(row, &self.values, alpha);
            entropy += self.policy.entropy(row);
            lost += self.target_entropy.lost_to_masks(outputs);
            rows += 1.0;
            -soft_values[row]
        });
        if let Some(value) = &mut self.value {
            let fit_value = |cx| {
                value.fit(Regression::of(batch, soft_values), cx).map(|()| value.update_target(cx))
            };
            cx.join(|cx| self.actor.step(cx), fit_value)?;
        } else {
            self.actor.step(cx)?;
        }
        Ok([loss, entropy / rows.max(1.0), self.target_entropy.at(cx.steps, lost / rows.max(1.0))])
    }
}

impl OffPolicy for SacLearner {
    type Actor = WithLogProbs<SamplingActor>;
    type Policy = Policy;

    fn actor(&self, task: &Task, workers: Range<usize>) -> Self::Actor {
        let (log_probs, sde_steps) = (vec![0.0; workers.len()], self.settings.gaussian.sde_steps);
        let actor =
            SamplingActor::new(&self.actor, &self.head, sde_steps, task.stream("actor"), workers);
        WithLogProbs { actor, log_probs }
    }

    /// Appendix C: a continuous action is the tanh of a Gaussian sample. In an update, `Squashed`
    /// of `swingup-nn` does the same and finds the log-probability.
    fn act(
        &self,
        WithLogProbs { actor, log_probs }: &mut Self::Actor,
        scaler: &Scaler,
        observed: Observed,
        _steps: u64,
        actions: &mut [f32],
    ) -> Result<()> {
        actor.sample(&self.actor, scaler.encoder(), observed, actions)?;
        for (worker, action) in
            actions.chunks_exact_mut(actions.len() / log_probs.len()).enumerate()
        {
            if self.settings.replay.n_steps > 1 {
                let correction =
                    tanh_correction(self.real_entries.iter().map(|&entry| &action[entry]));
                log_probs[worker] = actor.distribution(worker).log_prob(action) - correction;
            }
            match self.real_entries.len() == action.len() {
                true => tanh(action),
                false => {
                    self.real_entries.iter().for_each(|&entry| tanh(&mut action[entry..=entry]))
                }
            }
        }
        Ok(())
    }

    fn extra_columns(&self) -> Vec<Column> {
        entropy::columns(&self.settings.replay)
    }

    fn record(&self, actor: &Self::Actor, extras: &mut Extras) {
        extras.set(Column::LOG_PROBS, &actor.log_probs);
    }

    /// One gradient step of algorithm 1.
    fn update(&mut self, batch: &mut Batch, update: &mut Update) -> Result<()> {
        let (cx, scale) = (Context::of(update), batch.reward_scale);
        let factor = self.log_factor.as_ref().map_or(1.0, |log_factor| log_factor.value().exp());
        let alpha = factor * scaled_temperature(self.settings.temperature, scale);

        add_entropy_rewards(batch, alpha);
        if self.is_optimistic {
            let critics = self.critics.members.iter_mut().chain(&mut self.value);
            critics.for_each(|critic| critic.start_optimistically(&batch.windows));
        }
        self.find_targets(batch, alpha, cx)?;
        self.updates = self.updates.map(|updates| updates.wrapping_add(1));
        let actor_learns = self.updates.unwrap_or(0).is_multiple_of(self.settings.policy_delay);
        if actor_learns {
            // Eq. 8: the actions that the actor would take now, by the reparameterisation trick.
            self.policy.set(self.actor.forward(batch.input(), cx)?);
        }
        self.fit_critics(batch, actor_learns, cx)?;
        self.critics.report(batch, update.metrics);
        if !actor_learns {
            return Ok(());
        }
        let [policy_loss, entropy, target_entropy] = self.fit_actor(batch, alpha, cx)?;
        // Eq. 18: the temperature falls while the entropy is above its target, and rises below it.
        if let Some(log_factor) = &mut self.log_factor {
            let rate = self.settings.temperature_learning_rate.at(cx.steps);
            log_factor.step(entropy - target_entropy, rate);
        }

        update.metrics.record("policy_loss", policy_loss / scale);
        update.metrics.record("entropy", entropy);
        update.metrics.record("temperature", alpha / scale);
        Ok(())
    }

    fn rescale_values(&mut self, factor: f32) {
        self.critics.rescale_values(factor);
        self.value.iter_mut().for_each(|value| value.rescale_values(factor));
    }

    fn policy(&self, spec: &EnvSpec, scaler: &Scaler) -> Result<Policy> {
        let decision = match self.head {
            Head::Categorical { .. } => Decision::Stochastic(self.head.clone()),
            _ => Decision::Squashed(self.head.clone()),
        };
        let parts = PolicyParts::new(spec, scaler, &self.actor.weights, decision);
        Policy::new(parts.valued(Valuation::ActionCritics, self.critics.weights()))
    }

    /// A policy holds no temperature and no value network, so those start afresh.
    fn start_from(&mut self, policy: &Policy, spec: &EnvSpec, scaler: &mut Scaler) -> Result<()> {
        if self.actor.weights.architecture().batch_norm.is_some() {
            let problem = "is not possible with batch normalisation, since a policy keeps no batch statistics";
            return Err(Error::setting("init", problem));
        }
        let parts = policy.hand_over(spec, scaler)?;
        self.actor.start_from(&parts.actor)?;
        self.critics.start_from(&parts.critics)
    }
}
