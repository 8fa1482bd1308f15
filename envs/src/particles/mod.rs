//! The six particle games of Lowe et al. 2017, "Multi-agent actor-critic for mixed
//! cooperative-competitive environments".
//!
//! They step as version 1.2 of the `mpe2` package does, to within 1e-5, with its agents' names,
//! order and spaces. None terminates, and each is truncated after 25 steps.
//!
//! An agent either moves or speaks. One that moves chooses among resting, left, right, down and up;
//! one that speaks chooses a word. With `continuous`, it gives each of those discrete actions a
//! weight from 0 to 1 instead. Whatever an agent sees of another body's place is relative to its
//! own.
//!
//! ```
//! use swingup_core::{Env, Stream};
//! use swingup_envs::SpeakerListener;
//!
//! let (mut game, mut rng) = (SpeakerListener::default(), Stream::new(1).rng());
//! let mut observations = [0.0; 3 + 11];
//! game.reset(&mut rng, &mut observations)?;
//! // The speaker says its third word, and the listener goes left.
//! game.step(&[2.0, 1.0], &mut rng, &mut observations)?;
//! assert_eq!(observations[11..], [0.0, 0.0, 1.0]);
//! assert_eq!(game.rewards().len(), 2);
//! # swingup_core::EnvResult::Ok(())
//! ```

mod adversary;
mod crypto;
mod game;
mod observation;
mod picture;
mod push;
#[cfg(test)]
mod recording;
mod scripts;
mod speaker_listener;
mod spread;
mod tag;
mod vector;
mod world;

pub use adversary::{Adversary, AdversarySettings};
pub use crypto::{Crypto, CryptoSettings};
pub use game::ParticleGame;
pub use push::{Push, PushSettings};
pub use speaker_listener::{SpeakerListener, SpeakerListenerSettings};
pub use spread::{Spread, SpreadSettings};
pub use tag::{Tag, TagSettings};

/// Agents in one team, or landmarks. Observations grow with the square of this.
const MOST: usize = 64;
