//! Asynchronous one-step and n-step Q-learning and Sarsa (Mnih et al. 2016, algorithms 1 and S2).
//!
//! Workers that explore in different ways take the place of a replay buffer. Each finds the mean
//! gradient of a short rollout and applies it to the global network; all share one target network.

use std::ops::Range;

use swingup_agent::{
    Actor, Bootstrap, BootstrapAt, Context, Critic, ModelBuilder, Regression, TargetSettings,
    algorithm_settings, lambda_returns, scaler,
};
use swingup_core::settings::Allowed;
use swingup_core::{Experience, Learner, Observed, Result, Scaler, Schedule, Task, Update, state};
use swingup_nn::{Algorithm, Input, NetworkSettings, Policy, argmax};

use crate::{epsilon_greedy, q_network};

/// Asynchronous one-step Q-learning.
pub type AsyncQ = Asynchronous<false, false>;
/// Asynchronous one-step Sarsa.
pub type AsyncSarsa = Asynchronous<true, false>;
/// Asynchronous n-step Q-learning.
pub type AsyncNstepQ = Asynchronous<false, true>;
/// Asynchronous n-step Sarsa.
pub type AsyncNstepSarsa = Asynchronous<true, true>;

algorithm_settings! {
    /// The settings of the four asynchronous value methods. An n-step return lasts to the end of
    /// the `rollout`.
    pub struct Asynchronous<const SARSA: bool, const N_STEP: bool> {
        use {
            gamma, learning_rate = 3e-4.into(), reward_scale, rollout = 5,
            epsilon = Schedule::Linear { from: 1.0, to: 0.0, steps: 50_000 },
            target = TargetSettings { tau: 1.0, every: 1_000 }, optimizer,
        }
        /// Lower bounds on ε, one for each worker and repeated as needed, so that workers explore
        /// differently. If this is empty, all follow `epsilon` alone.
        epsilon_floors: Vec<f32> = vec![0.1, 0.01, 0.5] => Allowed::FRACTION,
    }
}

impl<const SARSA: bool, const N_STEP: bool> Algorithm for Asynchronous<SARSA, N_STEP> {
    const NAME: &'static str = match (SARSA, N_STEP) {
        (false, false) => "async-q",
        (true, false) => "async-sarsa",
        (false, true) => "async-nstep-q",
        (true, true) => "async-nstep-sarsa",
    };
    const SUMMARY: &'static str = match (SARSA, N_STEP) {
        (false, false) => "Asynchronous one-step Q-learning",
        (true, false) => "Asynchronous one-step Sarsa",
        (false, true) => "Asynchronous n-step Q-learning",
        (true, true) => "Asynchronous n-step Sarsa",
    };
    const WORKERS: usize = 8;
    type Learner = AsyncLearner;

    fn build(&self, task: &Task, network: &NetworkSettings) -> Result<AsyncLearner> {
        let head = (task.discrete_actions(Self::NAME)?, false);
        let models = ModelBuilder::new(task, network, &self.optimizer).asynchronous(true);
        Ok(AsyncLearner {
            task: task.clone(),
            is_sarsa: SARSA,
            is_n_step: N_STEP,
            rollout: self.rollout,
            exploration: Exploration { epsilon: self.epsilon, floors: self.epsilon_floors.clone() },
            q: q_network::build(models, head, None, self.learning_rate, &self.target)?,
            scaler: scaler(task, network, self.reward_scale, self.gamma),
            bootstrap: Bootstrap::default(),
            inputs: Vec::new(),
            returns: Vec::new(),
        })
    }
}

/// Each worker's probability of a random action.
#[derive(Clone)]
struct Exploration {
    epsilon: Schedule,
    floors: Vec<f32>,
}

impl Exploration {
    fn epsilon(&self, worker: usize, steps: u64) -> f32 {
        let floor = worker.checked_rem(self.floors.len()).map_or(0.0, |turn| self.floors[turn]);
        self.epsilon.at(steps).max(floor)
    }
}

/// The learner of the asynchronous value methods.
#[derive(Clone)]
pub struct AsyncLearner {
    task: Task,
    is_sarsa: bool,
    is_n_step: bool,
    rollout: usize,
    exploration: Exploration,
    q: Critic,
    scaler: Scaler,
    bootstrap: Bootstrap,
    inputs: Vec<f32>,
    returns: Vec<f32>,
}

state!(AsyncLearner: q, scaler);

impl AsyncLearner {
    /// Finds the target of each row. The one-step methods bootstrap at once (algorithm 1), and the
    /// n-step ones where the rollout or the episode ends (algorithm S2).
    fn find_returns(&mut self, rollout: &Experience, cx: Context) -> Result<()> {
        let (Critic { model, target, .. }, encoder) = (&mut self.q, self.scaler.encoder());
        let (at, lambda) =
            if self.is_n_step { (BootstrapAt::Ends, 1.0) } else { (BootstrapAt::EveryStep, 0.0) };
        self.bootstrap.estimate(rollout, encoder, at, |rows, inputs, next_values| {
            let outputs = target.predict(Input::new(inputs), cx)?;
            let outputs = outputs.chunks_exact(outputs.len() / rows.len());
            let inputs = inputs.chunks_exact(inputs.len() / rows.len());
            for ((&row, values), input) in rows.iter().zip(outputs).zip(inputs) {
                next_values[row] = if !self.is_sarsa {
                    // Q-learning: the maximum of Q(s′, a′; θ⁻).
                    values[argmax(values)]
                } else if rollout.continues(row) && (row + 1) % rollout.horizon() != 0 {
                    // Sarsa: Q(s′, a′; θ⁻) for the action that was taken next.
                    values[rollout.action(row + 1)[0] as usize]
                } else {
                    // No next action has been taken, so average over what the worker would do.
                    let greedy = argmax(model.predict(Input::new(input), cx)?);
                    let epsilon = self.exploration.epsilon(rollout.worker(row), cx.steps);
                    epsilon_greedy::expected_value(values, greedy, epsilon)
                };
            }
            Ok(())
        })?;
        lambda_returns(
            rollout,
            &self.bootstrap.next_values,
            &self.scaler,
            lambda,
            &mut self.returns,
        );
        Ok(())
    }
}

impl Learner for AsyncLearner {
    type Actor = Actor;
    type Policy = Policy;

    fn actor(&self, workers: Range<usize>) -> Actor {
        Actor::new(&self.q.model, self.task.stream("actor"), workers)
    }

    fn act(
        &self,
        actor: &mut Actor,
        observed: Observed,
        steps: u64,
        actions: &mut [f32],
    ) -> Result<()> {
        let epsilon = |worker| self.exploration.epsilon(worker, steps);
        q_network::act(&self.q, actor, (self.scaler.encoder(), observed), epsilon, actions)
    }

    fn horizon(&self) -> usize {
        self.rollout
    }

    fn learn(&mut self, rollout: &Experience, update: &mut Update) -> Result<u64> {
        let cx = Context::of(update);
        q_network::rescale(&mut self.q, &mut self.scaler, rollout);

        // Apply the gradient of (y − Q(s, a; θ))² to the global network.
        self.find_returns(rollout, cx)?;
        self.scaler.encoder().encode(rollout.observations(), &mut self.inputs);
        self.q.fit(Regression::new(&self.inputs, rollout.actions(), &self.returns), cx)?;
        self.q.update_target(cx);

        self.q.report(self.scaler.reward_scale(), update.metrics);
        for worker in rollout.workers() {
            update.metrics.record("epsilon", self.exploration.epsilon(worker, cx.steps));
        }
        update.metrics.record("staleness", self.q.model.staleness());
        Ok(1)
    }

    fn policy(&self) -> Result<Policy> {
        q_network::policy(&self.q, &self.task.spec, &self.scaler)
    }

    fn start_from(&mut self, policy: &Policy) -> Result<()> {
        self.q.start_from(&policy.hand_over(&self.task.spec, &mut self.scaler)?.actor)
    }

    fn replica(&self) -> Option<Self> {
        Some(Self { q: self.q.replica(), scaler: self.scaler.replica(), ..self.clone() })
    }

    fn refresh(&mut self) {
        self.q.model.refresh();
        self.scaler.refresh();
    }
}
