//! Deterministic policy gradients for continuous actions: [`Dpg`], [`Ddpg`] and [`Td3`].
//!
//! All three are settings of one learner. The `own_loop` example trains one from a simulator's
//! own loop, with no runner.

mod ddpg;
mod dpg;
mod learner;
mod noise;
#[cfg(test)]
mod tests;

pub use ddpg::{Ddpg, Td3};
pub use dpg::Dpg;
pub use learner::DpgLearner;
pub use noise::{NoiseKind, NoiseSettings, NoisyActor};
