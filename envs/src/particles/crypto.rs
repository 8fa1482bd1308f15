use swingup_core::settings;

use super::game::{ParticleGame, Rules};
use super::observation::ObservationWriter;
use super::world::{Body, Skill, WORDS, World};

const EVE: usize = 0;
const BOB: usize = 1;
const ALICE: usize = 2;

settings! {
    /// The settings of [`Crypto`].
    pub struct CryptoSettings {
        /// Continuous actions: a weight from 0 to 1 for each discrete action, instead of one of
        /// them.
        continuous: bool = false,
        /// The agents or teams that a script plays, whatever actions they are given; or ["all"].
        scripted: Vec<String> = Vec::new(),
    }
}

/// Pass on one of two messages in public, so that only the holder of the key can read it (covert
/// communication; `simple_crypto_v3`).
///
/// - Agents: `eve_0`, `bob_0` and `alice_0`, who each have four words.
/// - Observation: Alice sees the message and the key, Bob the key and what Alice said, and Eve
///   only what Alice said.
/// - Reward: Eve gets minus her squared error in saying the message. Alice and Bob get her error
///   less Bob's. As in mpe2, saying nothing at all, which takes `continuous`, counts as no error.
/// - Measures: `bob_success` and `eve_success`, 1 if the message is the word that they weigh most
///   at the end.
pub type Crypto = ParticleGame<CryptoSettings>;

impl Rules for CryptoSettings {
    const NAME: &str = "crypto";
    const HAS_KEY: bool = true;

    fn continuous(&self) -> bool {
        self.continuous
    }

    fn scripted(&self) -> &[String] {
        &self.scripted
    }

    fn script(&self, world: &World, agent: usize) -> usize {
        // A one-time pad. Eve can only repeat what she hears.
        let heard = world.agents[ALICE].word().unwrap_or(0);
        match agent {
            EVE => heard,
            BOB => heard ^ world.key,
            _ => world.goal ^ world.key,
        }
    }

    fn world(&self) -> World {
        let body = Body::new(Skill::Speaks { words: WORDS }, 0.05);
        World::with_landmarks(2, Body::new(Skill::Nothing, 0.05))
            .team("eve", 1, body.clone())
            .team("bob", 1, body.clone())
            .team("alice", 1, body)
    }

    fn observe(&self, world: &World, agent: usize, writer: &mut ObservationWriter) {
        let (key, heard) = (spelt(world.key), world.agents[ALICE].speech);
        match agent {
            EVE => writer.numbers(&heard),
            BOB => writer.numbers([key, heard].as_flattened()),
            _ => writer.numbers([spelt(world.goal), key].as_flattened()),
        }
    }

    fn write_rewards(&self, world: &mut World, rewards: &mut [f32]) {
        let [eve, bob] = [EVE, BOB].map(|agent| error(world.agents[agent].speech, world.goal));
        rewards.fill((eve - bob) as f32);
        rewards[EVE] = -eve as f32;
    }

    fn measures(&self, world: &World) -> impl IntoIterator<Item = (&'static str, f64)> {
        let success = |agent: usize| (world.agents[agent].word() == Some(world.goal)).into();
        [("bob_success", success(BOB)), ("eve_success", success(EVE))]
    }
}

fn spelt(word: usize) -> [f64; WORDS] {
    std::array::from_fn(|index| (index == word).into())
}

fn error(speech: [f64; WORDS], message: usize) -> f64 {
    if speech == [0.0; WORDS] {
        return 0.0;
    }
    speech.iter().zip(spelt(message)).map(|(said, meant)| (said - meant).powi(2)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::particles::recording::{arranged, check, rest};

    #[test]
    fn matches_mpe2() {
        check::<CryptoSettings>();
    }

    #[test]
    fn success_is_saying_the_message_and_silence_is_none() {
        // At rest, an agent says word 0, or with `continuous` nothing.
        for (continuous, goal, success) in [(false, 0, 1.0), (false, 1, 0.0), (true, 0, 0.0)] {
            let mut game = arranged(
                Crypto::new(&CryptoSettings { continuous, scripted: Vec::new() }),
                &[],
                &[],
            );
            game.world.goal = goal;
            assert_eq!(rest(&mut game, 1).1, [("bob_success", success), ("eve_success", success)]);
        }
    }
}
