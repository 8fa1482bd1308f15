use swingup_core::settings;
use swingup_core::settings::Allowed;

use super::MOST;
use super::game::{ParticleGame, Rules};
use super::observation::ObservationWriter;
use super::scripts;
use super::world::{Body, Skill, World};

/// The reward for each touch.
const PRIZE: f64 = 10.0;

settings! {
    /// The settings of [`Tag`].
    pub struct TagSettings {
        /// The number of predators.
        adversaries: usize = 3 => Allowed::count(MOST),
        /// The number of prey. mpe2 calls it `num_good`.
        agents: usize = 1 => Allowed::count(MOST),
        /// The number of obstacles. mpe2 calls it `num_obstacles`.
        landmarks: usize = 2 => Allowed::between(0.0, MOST as f64),
        /// Continuous actions: a weight from 0 to 1 for each discrete action, instead of one of
        /// them.
        continuous: bool = false,
        /// The agents or teams that a script plays, whatever actions they are given; or ["all"].
        scripted: Vec<String> = Vec::new(),
    }
}

/// Slow predators chase faster prey around obstacles (predator-prey; `simple_tag_v4`).
///
/// - Agents: the predators, from `adversary_0`, and then the prey, from `agent_0`. All move.
/// - Observation: its velocity and position, the obstacles, the other agents, and the velocities
///   of the prey among those.
/// - Reward: whenever a predator touches prey, all predators get 10 and that prey -10. Prey are
///   also penalised for straying more than 0.9 from the middle along either axis.
/// - Measure: `touches`, summed over the steps.
pub type Tag = ParticleGame<TagSettings>;

impl Rules for TagSettings {
    const NAME: &str = "tag";
    const HAS_GOAL: bool = false;
    const LANDMARK_REACH: f64 = 0.9;

    fn continuous(&self) -> bool {
        self.continuous
    }

    fn scripted(&self) -> &[String] {
        &self.scripted
    }

    fn script(&self, world: &World, agent: usize) -> usize {
        scripts::tag(world, agent, self.adversaries)
    }

    fn world(&self) -> World {
        let predator = Body::new(Skill::Moves { thrust: 3.0, top_speed: 1.0 }, 0.075);
        let prey = Body::new(Skill::Moves { thrust: 4.0, top_speed: 1.3 }, 0.05);
        World::with_landmarks(self.landmarks, Body::new(Skill::Nothing, 0.2).solid())
            .team("adversary", self.adversaries, predator.solid())
            .team("agent", self.agents, prey.solid())
    }

    fn observe(&self, world: &World, agent: usize, writer: &mut ObservationWriter) {
        let viewer = &world.agents[agent];
        writer.vector(viewer.velocity);
        writer.vector(viewer.position);
        writer.places(viewer, &world.landmarks);
        writer.places(viewer, world.others(agent));
        for prey in (self.adversaries..world.agents.len()).filter(|&prey| prey != agent) {
            writer.vector(world.agents[prey].velocity);
        }
    }

    fn write_rewards(&self, world: &mut World, rewards: &mut [f32]) {
        let (predators, prey) = world.agents.split_at(self.adversaries);
        let mut all_touches = 0.0;
        for (prey, reward) in prey.iter().zip(&mut rewards[self.adversaries..]) {
            let touches = predators.iter().filter(|predator| predator.touches(prey)).count() as f64;
            *reward = -(PRIZE * touches + fine(prey.position.x) + fine(prey.position.y)) as f32;
            all_touches += touches;
        }
        rewards[..self.adversaries].fill((PRIZE * all_touches) as f32);
        world.tally += all_touches;
    }

    fn measures(&self, world: &World) -> impl IntoIterator<Item = (&'static str, f64)> {
        [("touches", world.tally)]
    }
}

/// The penalty for straying along one axis. It rises from 0 at 0.9 to 1 at 1, and then
/// exponentially to 10.
fn fine(coordinate: f64) -> f64 {
    match coordinate.abs() - 1.0 {
        beyond if beyond < 0.0 => (1.0 + 10.0 * beyond).max(0.0),
        beyond => (2.0 * beyond).exp().min(10.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::particles::recording::{arranged, check, rest};

    #[test]
    fn matches_mpe2() {
        check::<TagSettings>();
    }

    #[test]
    fn only_predators_on_prey_are_touches() {
        let agents = [[0.0, 0.0], [0.5, 0.5], [0.5, 0.5], [0.0, 0.0]];
        let (returns, measures) = rest(&mut arranged(Tag::default(), &agents, &[[-0.7; 2]; 2]), 3);
        assert_eq!(returns, [30.0, 30.0, 30.0, -30.0]);
        assert_eq!(measures, [("touches", 3.0)]);
    }
}
