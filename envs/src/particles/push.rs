use swingup_core::settings;

use super::adversary::race;
use super::game::{ParticleGame, Rules};
use super::observation::ObservationWriter;
use super::scripts;
use super::world::{Body, Skill, World};

const ADVERSARY: usize = 0;
const AGENT: usize = 1;
const LANDMARK_COLOURS: [[f64; 3]; 2] = [[0.1, 0.9, 0.1], [0.1, 0.1, 0.9]];
/// The agent's colour for each goal.
const AGENT_COLOURS: [[f64; 3]; 2] = [[0.25, 0.75, 0.25], [0.25, 0.25, 0.75]];

settings! {
    /// The settings of [`Push`].
    pub struct PushSettings {
        /// Continuous actions: a weight from 0 to 1 for each discrete action, instead of one of
        /// them.
        continuous: bool = false,
        /// The agents or teams that a script plays, whatever actions they are given; or ["all"].
        scripted: Vec<String> = Vec::new(),
    }
}

/// Reach the goal while an adversary, who has to guess which of two landmarks it is, shoves you
/// away (keep-away; `simple_push_v3`).
///
/// - Agents: `adversary_0` and `agent_0`, who both move.
/// - Observation: its velocity, the landmarks and the other agent. The agent also sees the goal,
///   its own colour, which tells the goal, and the landmarks' colours.
/// - Reward: the agent gets minus its distance from the goal. The adversary gets that distance,
///   less its own.
/// - Measures: those of [`Adversary`](super::Adversary), and `adversary_frames`, the steps for
///   which the adversary touches the goal.
pub type Push = ParticleGame<PushSettings>;

impl Rules for PushSettings {
    const NAME: &str = "push";

    fn continuous(&self) -> bool {
        self.continuous
    }

    fn scripted(&self) -> &[String] {
        &self.scripted
    }

    fn script(&self, world: &World, agent: usize) -> usize {
        match agent {
            ADVERSARY => scripts::follow(world),
            _ => scripts::reach(&world.agents[agent], world.goal()),
        }
    }

    fn world(&self) -> World {
        let body = Body::new(Skill::WALKS, 0.05).solid();
        World::with_landmarks(LANDMARK_COLOURS.len(), Body::new(Skill::Nothing, 0.05))
            .team("adversary", 1, body.clone())
            .team("agent", 1, body)
    }

    fn observe(&self, world: &World, agent: usize, writer: &mut ObservationWriter) {
        let viewer = &world.agents[agent];
        writer.vector(viewer.velocity);
        if agent == AGENT {
            writer.places(viewer, [world.goal()]);
            writer.numbers(&AGENT_COLOURS[world.goal]);
        }
        writer.places(viewer, &world.landmarks);
        if agent == AGENT {
            writer.numbers(LANDMARK_COLOURS.as_flattened());
        }
        writer.places(viewer, world.others(agent));
    }

    fn write_rewards(&self, world: &mut World, rewards: &mut [f32]) {
        let [adversary, agent] = [ADVERSARY, AGENT].map(|i| world.agents[i].distance(world.goal()));
        rewards[ADVERSARY] = (agent - adversary) as f32;
        rewards[AGENT] = -agent as f32;
        world.tally += f64::from(world.agents[ADVERSARY].touches(world.goal()));
    }

    fn measures(&self, world: &World) -> impl IntoIterator<Item = (&'static str, f64)> {
        race(world).into_iter().chain([("adversary_frames", world.tally)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::particles::recording::{arranged, check, rest};

    #[test]
    fn matches_mpe2() {
        check::<PushSettings>();
    }

    #[test]
    fn counts_the_adversarys_steps_on_the_goal() {
        let places = [[0.0, 0.0], [0.0, 0.5]];
        let (_, measures) = rest(&mut arranged(Push::default(), &places, &places), 7);
        assert_eq!(measures[..2], [("agent_success", 0.0), ("adversary_success", 1.0)]);
        assert_eq!(measures[4], ("adversary_frames", 7.0));
    }
}
