#![doc = include_str!("../README.md")]

mod actor;
mod batches;
mod bootstrap;
mod context;
mod critic;
mod critics;
mod distributional;
mod equations;
mod games;
mod minibatch;
mod model;
mod objective;
mod on_policy;
mod parameter;
mod rates;
mod regression;
mod settings;
mod target;

pub use actor::{Actor, SamplingActor};
pub use batches::{BatchInputs, sequence_length};
pub use bootstrap::{Bootstrap, BootstrapAt};
pub use context::Context;
pub use critic::{Critic, Regression};
pub use critics::Critics;
pub use distributional::{
    DistributionKind, Returns, TargetDistributions, distribution_slopes, project,
};
pub use equations::{
    Advantages, Loss, StateValues, clipped_surrogate, deterministic_policy_gradient, gae,
    lambda_returns, policy_gradient, standardize, tanh_correction, td_targets,
};
pub use games::{Independent, IndependentActor, SelfPlay, SelfPlayActor, SelfPlaySettings};
pub use minibatch::Minibatches;
pub use model::{Model, ModelBuilder};
pub use objective::{PolicyRow, Term};
pub use on_policy::{
    Fit, OnPolicy, PolicyAndCritic, PolicyModel, RolloutActor, Rollouts, ValueModel, Values,
};
pub use parameter::Parameter;
pub use rates::{USUAL_STEPS, falling_rate, fitted_rate, settling_rate};
pub use regression::Readout;
pub use settings::{names, scaler};
pub use target::{Target, TargetSettings};
