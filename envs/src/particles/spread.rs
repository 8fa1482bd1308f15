use swingup_core::settings;
use swingup_core::settings::Allowed;

use super::MOST;
use super::game::{ParticleGame, Rules};
use super::observation::ObservationWriter;
use super::scripts;
use super::world::{Body, Skill, World};

settings! {
    /// The settings of [`Spread`].
    pub struct SpreadSettings {
        /// The number of agents, and of landmarks. mpe2 calls it `N`.
        agents: usize = 3 => Allowed::count(MOST),
        /// The weight of an agent's own collisions in its reward. The distances get the rest.
        local_ratio: f64 = 0.5 => Allowed::FRACTION,
        /// How many landmarks an agent sees, nearest first; 0 is all, in a fixed order. mpe2 calls
        /// it `num_landmark_neighbors`.
        landmark_neighbors: usize = 0 => Allowed::between(0.0, MOST as f64),
        /// The same for the other agents. mpe2 calls it `num_agent_neighbors`.
        agent_neighbors: usize = 0 => Allowed::between(0.0, MOST as f64),
        /// Continuous actions: a weight from 0 to 1 for each discrete action, instead of one of
        /// them.
        continuous: bool = false,
        /// The agents or teams that a script plays, whatever actions they are given; or ["all"].
        scripted: Vec<String> = Vec::new(),
    }
}

/// Cover every landmark without colliding (cooperative navigation; `simple_spread_v4`).
///
/// - Agents: `agent_0`, `agent_1` and so on, who move.
/// - Observation: its velocity and position, the landmarks, the other agents, and two zeros for
///   each of those, who never speak.
/// - Reward: minus the sum of each landmark's distance from its nearest agent, and -1 for each
///   other agent that it touches, weighed by `local_ratio`.
/// - Measures: `distance`, the mean of those distances at the end, and `collisions`, the pairs
///   that touch, summed over the steps.
pub type Spread = ParticleGame<SpreadSettings>;

impl Rules for SpreadSettings {
    const NAME: &str = "spread";
    const HAS_GOAL: bool = false;

    fn continuous(&self) -> bool {
        self.continuous
    }

    fn scripted(&self) -> &[String] {
        &self.scripted
    }

    fn script(&self, world: &World, agent: usize) -> usize {
        scripts::cover(world, agent, 0)
    }

    fn world(&self) -> World {
        let agent = Body::new(Skill::WALKS, 0.15).solid();
        let landmark = Body::new(Skill::Nothing, 0.05);
        World::with_landmarks(self.agents, landmark).team("agent", self.agents, agent)
    }

    fn observe(&self, world: &World, agent: usize, writer: &mut ObservationWriter) {
        let viewer = &world.agents[agent];
        writer.vector(viewer.velocity);
        writer.vector(viewer.position);
        writer.nearest(viewer, &world.landmarks, self.landmark_neighbors);
        let others = writer.nearest(viewer, world.others(agent), self.agent_neighbors);
        (0..others).for_each(|_| writer.numbers(&[0.0; 2]));
    }

    fn write_rewards(&self, world: &mut World, rewards: &mut [f32]) {
        let shared = (1.0 - self.local_ratio) * uncovered(world);
        for (agent, reward) in rewards.iter_mut().enumerate() {
            let body = &world.agents[agent];
            let bumps = world.others(agent).filter(|other| body.touches(other)).count() as f64;
            *reward = -(shared + self.local_ratio * bumps) as f32;
            // Both of a pair count their collision.
            world.tally += bumps / 2.0;
        }
    }

    fn measures(&self, world: &World) -> impl IntoIterator<Item = (&'static str, f64)> {
        [("distance", uncovered(world) / self.agents as f64), ("collisions", world.tally)]
    }
}

/// The sum of each landmark's distance from its nearest agent.
fn uncovered(world: &World) -> f64 {
    world.landmarks.iter().map(|landmark| landmark.distance_to_any(&world.agents)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::particles::recording::{arranged, check, rest};

    const APART: [[f64; 2]; 3] = [[-0.8, 0.0], [0.0, 0.8], [0.8, 0.0]];

    #[test]
    fn matches_mpe2() {
        check::<SpreadSettings>();
    }

    #[test]
    fn an_agent_does_not_collide_with_itself() {
        let (returns, measures) = rest(&mut arranged(Spread::default(), &APART, &APART), 25);
        assert_eq!(returns, [0.0; 3]);
        assert_eq!(measures, [("distance", 0.0), ("collisions", 0.0)]);
    }

    #[test]
    fn a_pair_on_one_spot_is_one_collision_a_step_and_stays_finite() {
        let agents = [APART[0], APART[0], APART[2]];
        let landmarks = [APART[0], [-0.8, 0.75], APART[2]];
        let (returns, measures) = rest(&mut arranged(Spread::default(), &agents, &landmarks), 4);
        assert_eq!(returns, [-3.5, -3.5, -1.5]);
        assert_eq!(measures, [("distance", 0.25), ("collisions", 4.0)]);
    }
}
