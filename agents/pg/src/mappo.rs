//! Multi-agent PPO (Yu et al. 2022).

use swingup_agent::algorithm_settings;
use swingup_core::settings::Allowed;
use swingup_core::{Result, Schedule, Task};
use swingup_nn::{Algorithm, NetworkSettings, OptimizerSettings};

use crate::Ppo;

algorithm_settings! {
    /// MAPPO: [`Ppo`] for games, with one policy for each team and a central critic.
    ///
    /// The critic sees an agent's own observation and the game's global state, which is the paper's
    /// agent-specific state. Where a game has no state, the joint observation takes its place.
    pub struct Mappo {
        use {
            gamma, rollout = 128, epochs = 5, batch_size = 256, learning_rate = 1e-3.into(),
            critic_learning_rate, gae_lambda = 0.9, entropy_weight = 0.01,
            normalize_advantages = true, reward_scale, gaussian,
            optimizer = OptimizerSettings { epsilon: 1e-5, ..OptimizerSettings::clipped(0.5) },
        } for Ppo;
        /// The clip range ε of the probability ratio.
        clip: Schedule = Schedule::Constant(0.2) => Allowed::POSITIVE,
    }
}

impl Algorithm for Mappo {
    const NAME: &'static str = "mappo";
    const SUMMARY: &'static str = "Multi-agent PPO, with shared policies and a central critic";
    const WORKERS: usize = 8;
    const CENTRAL_CRITIC: bool = true;
    const RECURRENT: bool = true;
    type Learner = <Ppo as Algorithm>::Learner;

    fn build(&self, task: &Task, network: &NetworkSettings) -> Result<Self::Learner> {
        Ppo { clip: self.clip, ..Ppo::from(self) }.build(task, network)
    }
}
