use swingup_core::settings;
use swingup_core::settings::Allowed;

use super::MOST;
use super::game::{ParticleGame, Rules};
use super::observation::ObservationWriter;
use super::scripts;
use super::world::{Body, Skill, World};

const ADVERSARY: usize = 0;

settings! {
    /// The settings of [`Adversary`].
    pub struct AdversarySettings {
        /// The number of agents beside the adversary, and of landmarks. mpe2 calls it `N`.
        agents: usize = 2 => Allowed::count(MOST),
        /// Continuous actions: a weight from 0 to 1 for each discrete action, instead of one of
        /// them.
        continuous: bool = false,
        /// The agents or teams that a script plays, whatever actions they are given; or ["all"].
        scripted: Vec<String> = Vec::new(),
    }
}

/// Reach the goal without showing an adversary which landmark it is (physical deception;
/// `simple_adversary_v3`).
///
/// - Agents: `adversary_0`, then `agent_0`, `agent_1` and so on. All move, and none collides.
/// - Observation: the goal, except for the adversary; the landmarks; and the other agents.
/// - Reward: the adversary gets minus its distance from the goal. The others get that distance,
///   less that of the nearest among them.
/// - Measures: `agent_success` and `adversary_success`, 1 if that side touches the goal at the
///   end, and `agent_distance` and `adversary_distance` from it then.
pub type Adversary = ParticleGame<AdversarySettings>;

impl Rules for AdversarySettings {
    const NAME: &str = "adversary";

    fn continuous(&self) -> bool {
        self.continuous
    }

    fn scripted(&self) -> &[String] {
        &self.scripted
    }

    fn script(&self, world: &World, agent: usize) -> usize {
        match agent {
            ADVERSARY => scripts::follow(world),
            _ => scripts::cover(world, agent, ADVERSARY + 1),
        }
    }

    fn world(&self) -> World {
        let body = Body::new(Skill::WALKS, 0.15);
        World::with_landmarks(self.agents, Body::new(Skill::Nothing, 0.08))
            .team("adversary", 1, body.clone())
            .team("agent", self.agents, body)
    }

    fn observe(&self, world: &World, agent: usize, writer: &mut ObservationWriter) {
        let viewer = &world.agents[agent];
        if agent != ADVERSARY {
            writer.places(viewer, [world.goal()]);
        }
        writer.places(viewer, &world.landmarks);
        writer.places(viewer, world.others(agent));
    }

    fn write_rewards(&self, world: &mut World, rewards: &mut [f32]) {
        let [adversary, agents] = sides(world).map(|side| world.goal().distance_to_any(side));
        rewards.fill((adversary - agents) as f32);
        rewards[ADVERSARY] = -adversary as f32;
    }

    fn measures(&self, world: &World) -> impl IntoIterator<Item = (&'static str, f64)> {
        race(world)
    }
}

/// The adversary, and the rest.
fn sides(world: &World) -> [&[Body]; 2] {
    world.agents.split_at(ADVERSARY + 1).into()
}

/// How near each side is to the goal.
pub(super) fn race(world: &World) -> [(&'static str, f64); 4] {
    let ([adversary, agents], goal) = (sides(world), world.goal());
    let success = |side: &[Body]| side.iter().any(|body| body.touches(goal)).into();
    [
        ("agent_success", success(agents)),
        ("adversary_success", success(adversary)),
        ("agent_distance", goal.distance_to_any(agents)),
        ("adversary_distance", goal.distance_to_any(adversary)),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::particles::recording::{arranged, check, rest};

    #[test]
    fn matches_mpe2() {
        check::<AdversarySettings>();
    }

    #[test]
    fn one_agent_at_the_goal_is_a_success() {
        let (goal, decoy) = ([0.0, 0.0], [0.0, 0.5]);
        let mut game = arranged(Adversary::default(), &[decoy, decoy, [0.2, 0.0]], &[goal, decoy]);
        let successes = [("agent_success", 1.0), ("adversary_success", 0.0)];
        let distances = [("agent_distance", 0.2), ("adversary_distance", 0.5)];
        assert_eq!(rest(&mut game, 1).1, [successes, distances].concat());
    }
}
