#![doc = include_str!("../README.md")]

mod a2c;
mod actor_critic;
mod advantages;
mod losses;
mod nets;
mod on_policy;
mod ppo;
mod reinforce;
mod side;
mod trpo;

pub use a2c::{A2c, A3c};
pub use actor_critic::{ActorCritic, Critic};
pub use ppo::{Objective, Ppo};
pub use reinforce::{Baseline, Reinforce, Returns};
pub use trpo::Trpo;
