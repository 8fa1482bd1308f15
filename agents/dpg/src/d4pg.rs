//! Distributed distributional DDPG (Barth-Maron et al. 2018). Its algorithm 1 is DDPG's update with
//! a categorical critic (eq. 6), n-step returns (eq. 8) and several workers. The actor follows the
//! gradient of the distribution's mean (eq. 7).

use swingup_agent::{DistributionKind, algorithm_settings};
use swingup_core::{Result, Task};
use swingup_nn::{Algorithm, NetworkSettings};
use swingup_replay::{Replay, ReplaySettings};

use crate::ddpg::DdpgLearner;
use crate::{Ddpg, NoiseSettings};

algorithm_settings! {
    /// Distributed distributional DDPG.
    pub struct D4pg {
        use {
            gamma, learning_rate, critic_learning_rate, reward_scale, rollout, batch_size = 128,
            critic_hidden, distribution = DistributionKind::Categorical, atoms, value_range,
            replay = ReplaySettings { n_steps: 5, ..ReplaySettings::default() }, target, optimizer,
        } for Ddpg;
        /// The exploration noise.
        noise: NoiseSettings = NoiseSettings { deviation: 0.3.into(), ..NoiseSettings::default() },
    }
}

impl Algorithm for D4pg {
    const NAME: &'static str = "d4pg";
    const SUMMARY: &'static str = "Distributed distributional DDPG";
    const WORKERS: usize = 4;
    const RECURRENT: bool = true;
    type Learner = Replay<DdpgLearner>;

    fn build(&self, task: &Task, network: &NetworkSettings) -> Result<Self::Learner> {
        let settings = Ddpg { noise: self.noise.clone(), ..Ddpg::from(self) };
        settings.with_replay(Self::NAME, task, network)
    }
}
