#![doc = include_str!("../README.md")]
//!
//! Observations and actions are always slices of `f32`; a discrete value is its index, and an
//! [`Image`] is packed bytes.

mod agent;
mod batch_env;
mod check;
mod demonstrations;
mod encoder;
mod env;
mod error;
mod executor;
mod experience;
pub mod files;
mod game;
mod goals;
mod image;
mod learner;
pub mod limits;
mod mask;
mod metrics;
mod played;
mod rows;
mod scaler;
mod scene;
mod schedule;
mod schema;
mod seed;
pub mod settings;
mod space;
mod state;
mod status;
mod team;
mod vec_env;
mod window;

pub use agent::Agent;
pub use batch_env::{BatchEnv, Copies, CopyError, Remote};
pub use check::{Advice, Findings, check_env, check_with_advice};
pub use demonstrations::{DemonstrationUse, Demonstrations};
pub use encoder::{Encoder, Normalizer};
pub use env::{Env, EnvError, EnvResult, EnvSpec, Step};
pub use error::{Error, Result, catch_panic};
pub use executor::{Executor, Pool};
pub use experience::{Episode, Experience, Extras, Observed, SeatSteps};
pub use game::Player;
pub use goals::{GoalEntries, Goals};
pub use image::Image;
pub use learner::{Learner, Task, Update};
pub use mask::MaskCheck;
pub use metrics::Metrics;
pub use played::PlayedSteps;
pub use rows::{copy_columns, gather};
pub use scaler::Scaler;
pub use scene::{Frame, Scene, Shape};
pub use schedule::Schedule;
pub use schema::{Column, Table};
pub use seed::{Rng, Stream};
pub use settings::Auto;
pub use space::{Key, Leaf, Part, Space};
pub use state::{Archive, BlockChange, SnapshotBuffer, State};
pub use status::Status;
pub use team::Team;
pub use vec_env::VecEnv;
pub use window::Window;
