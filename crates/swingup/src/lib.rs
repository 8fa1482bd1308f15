#![doc = include_str!("../README.md")]
//!
//! [`Trainer`] runs an algorithm on an environment from Rust. [`Registry`] maps names to both,
//! for settings files and for [`cli`], the `swingup` command.

mod animation;
mod auto;
mod baselines;
mod bundled;
mod check;
pub mod cli;
mod config;
mod demonstrations;
mod describe;
mod experiment;
mod folder;
mod foreign;
mod identity;
mod launch;
mod mujoco;
mod npz;
mod page;
mod paths;
mod policy_file;
mod program_env;
mod recorded_env;
mod registry;
mod resolve;
mod run;
mod tags;
mod trainer;
mod tune;

pub use animation::Animation;
pub use auto::AutoAlgorithm;
pub use baselines::{Idle, Random};
pub use check::Checked;
pub use config::Config;
pub use config::dotted::assignment;
pub use experiment::lanes::{StartWorker, SweepWatcher, Worker};
pub use experiment::request::{SweepRequest, SweepResult};
pub use launch::{Launch, Out};
pub use npz::load_demonstrations;
pub use page::write_report;
pub use policy_file::load_policy;
pub use registry::Registry;
pub use run::Run;
pub use swingup_core::{self as core, Error, Result};
pub use trainer::Trainer;
pub use tune::{TuneRequest, TuneResult};
pub use {
    swingup_dpg as dpg, swingup_envs as envs, swingup_pg as pg, swingup_replay as replay,
    swingup_report as report, swingup_runner as runner, swingup_sac as sac, swingup_value as value,
};

/// Networks and policies, with the models, critics and equations that train them.
pub mod nn {
    pub use swingup_agent::*;
    pub use swingup_nn::*;
}

/// What most programs need.
pub mod prelude {
    pub use swingup_core::{
        Auto, Demonstrations, Env, EnvResult, EnvSpec, Rng, Schedule, Space, State, Step,
    };
    pub use swingup_dpg::{D4pg, Ddpg, Dpg, Maddpg, Td3};
    pub use swingup_envs::{
        Acrobot, Adversary, BitFlip, CartPole, Catch, CliffWalking, ConnectFour, Crypto,
        FrozenLake, Knapsack, MountainCar, MountainCarContinuous, NoVelocity, Pendulum, PointGoal,
        Push, SpeakerListener, Spread, Tag, Taxi, TicTacToe,
    };
    pub use swingup_nn::{Activation, Algorithm, Backend, NetworkSettings, Policy};
    pub use swingup_pg::{A2c, A3c, ActorCritic, Bc, Mappo, Ppo, Reinforce, Trpo};
    pub use swingup_sac::{CrossQ, Sac, SoftQ, Tqc};
    pub use swingup_value::{
        AsyncNstepQ, AsyncNstepSarsa, AsyncQ, AsyncSarsa, Dqn, Pqn, QLearning, Sarsa,
    };

    pub use crate::{Idle, Random, Run, Trainer};
}
