//! The off-policy deterministic actor-critic (Silver et al. 2014, eqs. 16 to 18). It is DDPG's
//! update on each fresh rollout, with no replay buffer and no target networks: the TD error of eq.
//! 16 and the critic's step of eq. 17 are DDPG's eqs. 5 and 4, and the actor's step of eq. 18 is
//! its eq. 6.

use swingup_agent::{TargetSettings, algorithm_settings};
use swingup_core::{Result, Task};
use swingup_nn::{Algorithm, NetworkSettings};
use swingup_replay::Replay;

use crate::ddpg::DdpgLearner;
use crate::{Ddpg, NoiseSettings};

algorithm_settings! {
    /// Deterministic policy gradient, with no replay and no target networks.
    pub struct Dpg {
        use {
            gamma, learning_rate = 1e-4.into(), critic_learning_rate, reward_scale, rollout,
            optimizer,
        } for Ddpg;
        /// The exploration noise.
        noise: NoiseSettings = NoiseSettings { deviation: 0.3.into(), ..NoiseSettings::default() },
    }
}

impl Algorithm for Dpg {
    const NAME: &'static str = "dpg";
    const SUMMARY: &'static str = "Deterministic policy gradient, with no replay and no targets";
    /// With no replay, only the number of workers makes a batch varied.
    const WORKERS: usize = 16;

    type Learner = Replay<DdpgLearner>;

    fn build(&self, task: &Task, network: &NetworkSettings) -> Result<Self::Learner> {
        let settings = Ddpg {
            noise: self.noise.clone(),
            // A target that is copied after every update is the network itself.
            target: TargetSettings { tau: 1.0, every: 0 },
            ..Ddpg::from(self)
        };
        settings.without_replay(Self::NAME, task, network)
    }
}
