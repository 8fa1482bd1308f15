//! Soft Q-learning (Haarnoja et al. 2017), whose policy is proportional to `exp(Q / temperature)`
//! and so can have many modes. For discrete actions that is exact. For continuous ones, a network
//! learns to turn noise into samples of it.

use std::ops::Range;

use swingup_agent::{
    Actor, Context, Critic, Critics, Model, ModelBuilder, Regression, algorithm_settings, scaler,
    td_targets,
};
use swingup_core::settings::Allowed;
use swingup_core::{
    Archive, Column, EnvSpec, Error, Extras, Observed, Result, Rng, Scaler, State, Task, Update,
    limits, state,
};
use swingup_nn::{
    Algorithm, Decision, Input, NetworkSettings, Policy, PolicyParts, Valuation, tanh,
};
use swingup_replay::{Batch, OffPolicy, Replay};

use crate::boltzmann::Boltzmann;
use crate::entropy::{self, WithLogProbs, add_entropy_rewards, scaled_temperature};
use crate::integrator::Integrator;
use crate::sampler::{Sampler, repeat_rows};

algorithm_settings! {
    /// Soft Q-learning, for discrete or continuous actions. With discrete ones there is only the
    /// Q-network, which learns at `learning_rate`.
    pub struct SoftQ {
        use {
            gamma, learning_rate = 5e-4.into(), critic_learning_rate, reward_scale, rollout,
            batch_size, temperature, replay, target, optimizer,
        }
        /// The continuous actions drawn in each state, to value it and to train the sampler.
        particles: usize = 16 => Allowed::between(2.0, 1024.0),
        /// The first updates, over which the sampler is annealed from uniform actions to the
        /// policy, so that it spreads over every mode before it settles.
        annealing_updates: u64 = 1_000 => Allowed::STEPS,
    }
}

impl Algorithm for SoftQ {
    const NAME: &'static str = "soft-q";
    const SUMMARY: &'static str = "Soft Q-learning, whose policy can keep several good actions";
    type Learner = Replay<SoftQLearner>;

    fn build(&self, task: &Task, network: &NetworkSettings) -> Result<Self::Learner> {
        let (models, size) =
            (ModelBuilder::new(task, network, &self.optimizer), task.spec.actions.size());
        let critic = models.clone().undecided();
        let (actions, critic, rate) = match task.spec.actions.options() {
            Some(count) => {
                let critic = critic.outputs(count, 0).masked(0);
                (Actions::Discrete(Box::new(Boltzmann::new(count))), critic, self.learning_rate)
            }
            None if !task.spec.actions.is_bounded_box() => {
                let needs = "one discrete action, or continuous actions with finite bounds";
                return Err(task.unsuitable(Self::NAME, needs));
            }
            None if self.particles * self.batch_size > limits::BATCH => {
                let problem = format!("times `batch_size` must be at most {}", limits::BATCH);
                return Err(Error::setting("agent.particles", problem));
            }
            None => {
                let model =
                    models.actions(size).outputs(size, 0).build("sampler", self.learning_rate)?;
                let noise = task.stream("particles").rng();
                let continuous = Continuous {
                    sampler: Sampler::new(model, self.particles, self.annealing_updates, noise),
                    integrator: Integrator::new(size, self.particles),
                    rng: task.stream("value").rng(),
                    next_inputs: Vec::new(),
                };
                (
                    Actions::Continuous(Box::new(continuous)),
                    critic.actions(size),
                    self.critic_learning_rate,
                )
            }
        };
        let critics = Critics::new(&critic, 1, rate, &self.target)?;
        let learner =
            SoftQLearner { settings: self.clone(), critics, actions, targets: Vec::new() };
        let scaler = scaler(task, network, self.reward_scale, self.gamma);
        Replay::new(learner, task, scaler, self.rollout).with_memory(&self.replay, self.batch_size)
    }
}

/// How actions are drawn and states are valued.
enum Actions {
    Discrete(Box<Boltzmann>),
    Continuous(Box<Continuous>),
}

struct Continuous {
    sampler: Sampler,
    integrator: Integrator,
    rng: Rng,
    /// Each next observation, once for each of its particles.
    next_inputs: Vec<f32>,
}

state!(Continuous: sampler, rng as "integrator.rng");

impl State for Actions {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        match self {
            Self::Discrete(_) => Ok(()),
            Self::Continuous(continuous) => continuous.visit(archive),
        }
    }
}

/// The learner of [`SoftQ`].
pub struct SoftQLearner {
    settings: SoftQ,
    /// There is just one.
    critics: Critics,
    actions: Actions,
    targets: Vec<f32>,
}

state!(SoftQLearner: critics, actions as "form");

/// What a batch of workers needs to act for a [`SoftQLearner`].
pub struct SoftQActor {
    actor: Actor,
    boltzmann: Option<Boltzmann>,
    /// For n-step returns with continuous actions: what finds the soft value of a state.
    critic: Option<(Actor, Integrator)>,
    /// Each observation once for each particle, and as many unused episode-start flags.
    observations: Vec<f32>,
    starts: Vec<bool>,
    noise: Vec<f32>,
    soft_values: Vec<f32>,
}

state!(SoftQActor: actor);

impl SoftQLearner {
    /// The network that acts.
    fn acting(&self) -> &Model {
        match &self.actions {
            Actions::Discrete(_) => &self.critics.members[0].model,
            Actions::Continuous(continuous) => &continuous.sampler.model,
        }
    }
}

impl OffPolicy for SoftQLearner {
    type Actor = WithLogProbs<SoftQActor>;
    type Policy = Policy;

    fn actor(&self, task: &Task, workers: Range<usize>) -> Self::Actor {
        let running = |model| Actor::new(model, task.stream("actor"), workers.clone());
        let boltzmann = task.spec.actions.options().map(Boltzmann::new);
        let critic = (boltzmann.is_none() && self.settings.replay.n_steps > 1).then(|| {
            let integrator = Integrator::new(task.spec.actions.size(), self.settings.particles);
            (running(&self.critics.members[0].model), integrator)
        });
        let [observations, noise, soft_values] = Default::default();
        let actor = SoftQActor {
            actor: running(self.acting()),
            boltzmann,
            critic,
            observations,
            starts: Vec::new(),
            noise,
            soft_values,
        };
        WithLogProbs { actor, log_probs: vec![0.0; workers.len()] }
    }

    /// Eq. 6: π(a | s) = exp((Q(s, a) − V(s)) / α).
    fn act(
        &self,
        WithLogProbs { actor, log_probs }: &mut Self::Actor,
        scaler: &Scaler,
        observed: Observed,
        _steps: u64,
        actions: &mut [f32],
    ) -> Result<()> {
        let SoftQActor { actor, boltzmann, critic, observations, starts, noise, soft_values } =
            actor;
        let (encoder, size) = (scaler.encoder(), actions.len() / log_probs.len());
        let alpha = scaled_temperature(self.settings.temperature, scaler.reward_scale());
        if let Some(boltzmann) = boltzmann {
            let (values, rngs) = actor.run(self.acting(), encoder, observed, &[])?;
            boltzmann.set(values, alpha);
            for (row, (action, rng)) in actions.chunks_exact_mut(1).zip(rngs).enumerate() {
                boltzmann.row(row).sample(rng, action);
                log_probs[row] = boltzmann.row(row).log_prob(action);
            }
            return Ok(());
        }
        // Each worker takes its first particle. More are drawn only to find V(s).
        let particles = if critic.is_some() { self.settings.particles } else { 1 };
        repeat_rows(observed.observations, encoder.space.size(), particles, observations);
        noise.clear();
        actor
            .rngs
            .iter_mut()
            .for_each(|rng| noise.extend((0..particles * size).map(|_| rng.normal())));
        starts.resize(particles * log_probs.len(), false);
        let repeated = Observed { observations, starts };
        let (outputs, rngs) = actor.run(self.acting(), encoder, repeated, noise)?;
        for (action, drawn) in
            actions.chunks_exact_mut(size).zip(outputs.chunks_exact(particles * size))
        {
            action.copy_from_slice(&drawn[..size]);
        }
        tanh(actions);
        if let Some((critic, integrator)) = critic {
            let model = &self.critics.members[0].model;
            let (proposed, _) =
                critic.run(model, encoder, repeated, integrator.propose(outputs, rngs))?;
            integrator.soft_values(proposed, alpha, soft_values);
            let (taken, _) = critic.run(model, encoder, observed, actions)?;
            for ((log_prob, q), v) in log_probs.iter_mut().zip(taken).zip(&*soft_values) {
                *log_prob = (q - v) / alpha;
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

    /// The two updates of algorithm 1.
    fn update(&mut self, batch: &mut Batch, update: &mut Update) -> Result<()> {
        let (cx, scale) = (Context::of(update), batch.reward_scale);
        let alpha = scaled_temperature(self.settings.temperature, scale);
        add_entropy_rewards(batch, alpha);
        let (critic, targets) = (&mut self.critics.members[0], &mut self.targets);

        // Eq. 5: the soft value of each next state, α ln ∫ exp(Q / α).
        match &mut self.actions {
            Actions::Discrete(boltzmann) => {
                let values = critic.target.predict(Input::new(&batch.next_observations), cx)?;
                boltzmann.soft_maxima(values, alpha, targets);
                let entropy: f32 = (0..targets.len()).map(|row| boltzmann.row(row).entropy()).sum();
                update.metrics.record("entropy", entropy / targets.len() as f32);
            }
            Actions::Continuous(continuous) => {
                let Continuous { sampler, integrator, rng, next_inputs } = &mut **continuous;
                let Critic { model, target, .. } = critic;
                let particles = sampler.draw(&batch.next_observations, next_inputs, rng, cx)?;
                let proposed = integrator.propose(particles, std::slice::from_mut(rng));
                let (loss, values) = cx.join(
                    // Eqs. 13 and 14: the sampler's step of Stein variational gradient descent.
                    |cx| sampler.learn(model, &batch.observations, alpha, cx),
                    |cx| target.predict(Input::with_actions(next_inputs, proposed), cx),
                )?;
                // Eq. 10: the integral by importance sampling.
                integrator.soft_values(values, alpha, targets);
                update.metrics.record("policy_loss", loss / scale);
            }
        }
        // Eq. 11: the critic minimises its squared error from r + γV(s′).
        td_targets(&batch.windows, targets);
        critic.fit(Regression::of(batch, targets), cx)?;
        critic.update_target(cx);

        self.critics.report(batch, update.metrics);
        update.metrics.record("temperature", alpha / scale);
        Ok(())
    }

    fn rescale_values(&mut self, factor: f32) {
        self.critics.rescale_values(factor);
    }

    fn policy(&self, spec: &EnvSpec, scaler: &Scaler) -> Result<Policy> {
        let parts = |decision| PolicyParts::new(spec, scaler, &self.acting().weights, decision);
        let temperature = scaled_temperature(self.settings.temperature, scaler.reward_scale());
        Policy::new(match self.actions {
            Actions::Discrete(_) => {
                parts(Decision::Boltzmann { temperature }).valued(Valuation::Outputs, [])
            }
            Actions::Continuous(_) => {
                parts(Decision::Sampler).valued(Valuation::ActionCritics, self.critics.weights())
            }
        })
    }

    fn start_from(&mut self, policy: &Policy, spec: &EnvSpec, scaler: &mut Scaler) -> Result<()> {
        let parts = policy.hand_over(spec, scaler)?;
        let Actions::Continuous(continuous) = &mut self.actions else {
            return self.critics.start_from(std::slice::from_ref(&parts.actor));
        };
        continuous.sampler.start_from(&parts.actor)?;
        self.critics.start_from(&parts.critics)
    }
}
