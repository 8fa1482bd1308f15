//! The TensorBoard tags of losses that Stable-Baselines3 names differently in each algorithm.

use swingup_runner::Tags;

pub(crate) fn of(algorithm: &str) -> Tags {
    match algorithm {
        "ppo" | "mappo" => &[("policy_loss", "train/policy_gradient_loss")],
        "dqn" => &[("value_loss", "train/loss")],
        "dpg" | "ddpg" | "td3" | "d4pg" | "maddpg" | "sac" | "tqc" | "crossq" | "soft-q" => {
            &[("policy_loss", "train/actor_loss"), ("value_loss", "train/critic_loss")]
        }
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use swingup_nn::Algorithm;

    use super::*;
    use crate::prelude::{CrossQ, D4pg, Sac, Tqc};

    #[test]
    fn the_ddpg_and_sac_families_share_their_tags() {
        for name in [D4pg::NAME, Tqc::NAME, CrossQ::NAME] {
            assert_eq!(of(name), of(Sac::NAME), "{name}");
        }
    }
}
