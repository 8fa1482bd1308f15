use swingup_core::settings;

use super::game::{ParticleGame, Rules};
use super::observation::ObservationWriter;
use super::world::{Body, Skill, World};

const SPEAKER: usize = 0;
const LISTENER: usize = 1;
/// The colour of each landmark.
const COLOURS: [[f64; 3]; 3] = [[0.65, 0.15, 0.15], [0.15, 0.65, 0.15], [0.15, 0.15, 0.65]];

settings! {
    /// The settings of [`SpeakerListener`].
    pub struct SpeakerListenerSettings {
        /// Continuous actions: a weight from 0 to 1 for each discrete action, instead of one of
        /// them.
        continuous: bool = false,
    }
}

/// One agent knows which of three landmarks is the goal, and only the other can go there
/// (cooperative communication; `simple_speaker_listener_v4`).
///
/// - Agents: `speaker_0`, who has three words, and `listener_0`, who moves.
/// - Observation: the speaker sees the goal's colour. The listener sees its velocity, the
///   landmarks, and what was said.
/// - Reward: for both, minus the square of the listener's distance from the goal.
/// - Measures: `reached`, 1 if the listener touches the goal at the end, and its `distance` then.
pub type SpeakerListener = ParticleGame<SpeakerListenerSettings>;

impl Rules for SpeakerListenerSettings {
    const NAME: &str = "speaker-listener";

    fn continuous(&self) -> bool {
        self.continuous
    }

    fn world(&self) -> World {
        World::with_landmarks(COLOURS.len(), Body::new(Skill::Nothing, 0.04))
            .team("speaker", 1, Body::new(Skill::Speaks { words: COLOURS.len() }, 0.075))
            .team("listener", 1, Body::new(Skill::WALKS, 0.075))
    }

    fn observe(&self, world: &World, agent: usize, writer: &mut ObservationWriter) {
        if agent == SPEAKER {
            return writer.numbers(&COLOURS[world.goal]);
        }
        writer.vector(world.agents[LISTENER].velocity);
        writer.places(&world.agents[LISTENER], &world.landmarks);
        writer.numbers(&world.agents[SPEAKER].speech[..COLOURS.len()]);
    }

    fn write_rewards(&self, world: &mut World, rewards: &mut [f32]) {
        rewards.fill(-(world.agents[LISTENER].position - world.goal().position).square() as f32);
    }

    fn measures(&self, world: &World) -> impl IntoIterator<Item = (&'static str, f64)> {
        let (listener, goal) = (&world.agents[LISTENER], world.goal());
        [("reached", listener.touches(goal).into()), ("distance", listener.distance(goal))]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::particles::recording::{arranged, check, rest};

    #[test]
    fn matches_mpe2() {
        check::<SpeakerListenerSettings>();
    }

    #[test]
    fn only_the_goal_counts_as_reached() {
        let landmarks = [[0.0, 0.0], [0.0, 0.5], [1.0, 1.0]];
        for (y, reached) in [(0.1, 1.0), (0.125, 0.0), (0.5, 0.0)] {
            let mut game = arranged(SpeakerListener::default(), &[[0.0; 2], [0.0, y]], &landmarks);
            assert_eq!(rest(&mut game, 1).1, [("reached", reached), ("distance", y as f32)]);
        }
    }
}
