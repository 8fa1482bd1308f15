//! Parallelised Q-networks (Gallici et al. 2025, algorithm 1).
//!
//! Many workers take the place of a replay buffer, and layer normalisation that of a target network.

use std::ops::Range;

use swingup_agent::{
    Actor, Bootstrap, BootstrapAt, Context, Critic, Minibatches, ModelBuilder, Regression,
    algorithm_settings, lambda_returns, scaler,
};
use swingup_core::settings::Allowed;
use swingup_core::{
    Experience, Learner, Observed, Result, Scaler, Schedule, Task, Update, gather, state,
};
use swingup_nn::{Algorithm, NetworkSettings, OptimizerSettings, Policy, argmax};

use crate::q_network;

algorithm_settings! {
    /// Parallelised Q-networks: Q(λ) on the rollouts of many workers.
    pub struct Pqn {
        use {
            gamma, learning_rate = 5e-4.into(), reward_scale, rollout = 32, batch_size = 128,
            epochs = 4, epsilon = Schedule::Linear { from: 1.0, to: 0.05, steps: 50_000 },
            optimizer = OptimizerSettings::clipped(10.0),
        }
        /// The λ of Peng's Q(λ): 1 is the return to the end of the rollout, and 0 is one-step
        /// Q-learning.
        lambda: f32 = 0.65 => Allowed::FRACTION,
    }
}

impl Algorithm for Pqn {
    const NAME: &'static str = "pqn";
    const SUMMARY: &'static str = "Parallelised Q-networks, with no replay and no target network";
    const WORKERS: usize = 16;
    type Learner = PqnLearner;

    fn network() -> NetworkSettings {
        NetworkSettings { layer_norm: true, ..NetworkSettings::default() }
    }

    fn build(&self, task: &Task, network: &NetworkSettings) -> Result<PqnLearner> {
        let head = (task.discrete_actions(Self::NAME)?, false);
        let models = ModelBuilder::new(task, network, &self.optimizer);
        Ok(PqnLearner {
            settings: self.clone(),
            task: task.clone(),
            q: q_network::build(models, head, None, self.learning_rate, &Default::default())?,
            scaler: scaler(task, network, self.reward_scale, self.gamma),
            minibatches: Minibatches::new(task, self.epochs, self.batch_size),
            bootstrap: Bootstrap::default(),
            next_outputs: Vec::new(),
            inputs: Vec::new(),
            returns: Vec::new(),
            minibatch: Default::default(),
        })
    }
}

/// The learner of [`Pqn`].
pub struct PqnLearner {
    settings: Pqn,
    task: Task,
    q: Critic,
    scaler: Scaler,
    minibatches: Minibatches,
    bootstrap: Bootstrap,
    next_outputs: Vec<f32>,
    inputs: Vec<f32>,
    returns: Vec<f32>,
    /// Some rows' observations, actions and returns.
    minibatch: [Vec<f32>; 3],
}

state!(PqnLearner: q, scaler, minibatches);

impl PqnLearner {
    /// The λ-returns, which bootstrap from the online network's own maximum of Q(s′, a′).
    fn find_returns(&mut self, rollout: &Experience, cx: Context) -> Result<()> {
        let (encoder, at) = (self.scaler.encoder(), BootstrapAt::EveryStep);
        self.bootstrap.estimate(rollout, encoder, at, |rows, inputs, next_values| {
            self.q.model.predict_all(inputs, &mut self.next_outputs, cx)?;
            let outputs = self.next_outputs.chunks_exact(self.next_outputs.len() / rows.len());
            for (&row, values) in rows.iter().zip(outputs) {
                next_values[row] = values[argmax(values)];
            }
            Ok(())
        })?;
        let (next_values, lambda) = (&self.bootstrap.next_values, self.settings.lambda);
        lambda_returns(rollout, next_values, &self.scaler, lambda, &mut self.returns);
        Ok(())
    }

    /// Epochs of minibatch steps on the squared error from those returns. Gives the steps taken.
    fn fit(&mut self, rollout: &Experience, cx: Context) -> Result<u64> {
        self.scaler.encoder().encode(rollout.observations(), &mut self.inputs);
        let (columns, mut steps) = ([&self.inputs, rollout.actions(), &self.returns], 0);
        for _ in 0..self.minibatches.epochs {
            for rows in self.minibatches.epoch(rollout.rows(), &[]) {
                for (batch, column) in self.minibatch.iter_mut().zip(columns) {
                    let width = column.len() / rollout.rows();
                    gather(batch, width, rows.iter().map(|&row| &column[row as usize * width..]));
                }
                let [observations, actions, returns] = &self.minibatch;
                self.q.fit(Regression::new(observations, actions, returns), cx)?;
                steps += 1;
            }
        }
        Ok(steps)
    }
}

impl Learner for PqnLearner {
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
        let epsilon = self.settings.epsilon.at(steps);
        q_network::act(&self.q, actor, (self.scaler.encoder(), observed), |_| epsilon, actions)
    }

    fn horizon(&self) -> usize {
        self.settings.rollout
    }

    fn learn(&mut self, rollout: &Experience, update: &mut Update) -> Result<u64> {
        let cx = Context::of(update);
        q_network::rescale(&mut self.q, &mut self.scaler, rollout);

        self.find_returns(rollout, cx)?;
        let steps = self.fit(rollout, cx)?;

        self.q.report(self.scaler.reward_scale(), update.metrics);
        update.metrics.record("epsilon", self.settings.epsilon.at(cx.steps));
        Ok(steps)
    }

    fn policy(&self) -> Result<Policy> {
        q_network::policy(&self.q, &self.task.spec, &self.scaler)
    }

    fn start_from(&mut self, policy: &Policy) -> Result<()> {
        self.q.start_from(&policy.hand_over(&self.task.spec, &mut self.scaler)?.actor)
    }
}
