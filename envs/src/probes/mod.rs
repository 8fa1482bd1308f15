//! Tiny environments with exact answers, which show faults that a learning curve hides.
//!
//! A probe with a single state shows it as a discrete observation, so tables and networks can both
//! learn it. Where the action does not matter, the probe takes any action space.

mod bandit;
mod chain;
mod constant;
mod faulty;
mod matching;
mod rescaled;
mod two_goals;

pub use bandit::Bandit;
pub use chain::Chain;
pub use constant::Constant;
pub use faulty::{Fault, Faulty};
pub use matching::Matching;
pub use rescaled::Rescaled;
pub use two_goals::TwoGoals;
