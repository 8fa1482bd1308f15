//! The agents of a game that one learner plays, and their part of a joint step.

use std::ops::Range;

use crate::rows::copy_pieces;
use crate::{EnvSpec, Leaf, Player, Space, Task, copy_columns};

/// The key of an agent's own observation, where its learner sees the state too.
const OWN: &str = "<own>";

/// The agents that share one policy, or a lone agent.
///
/// To their learner, each of them is one more worker: agent `k` of `n` in copy `w` of the game is
/// worker `w * n + k`.
#[derive(Clone, Debug)]
pub struct Team {
    /// The index of each agent in the game.
    pub agents: Vec<usize>,
    /// Those agents.
    pub players: Vec<Player>,
    /// The spaces that their learner sees.
    pub spec: EnvSpec,
    /// The entries of the joint observation that follow an agent's own, for a central critic.
    pub(crate) state: Range<usize>,
}

impl EnvSpec {
    /// Its agents, in the order of each team's first.
    ///
    /// If they `share` parameters, a team is the agents that have equal spaces, and names that agree
    /// up to the last `_` or but for a final number. Where agents take turns, names do not matter.
    /// Otherwise each agent is alone.
    pub fn teams(&self, share: bool) -> Vec<Team> {
        fn stem(player: &Player) -> &str {
            match player.name.contains('_') {
                true => player.team(),
                false => player.name.trim_end_matches(|c: char| c.is_ascii_digit()),
            }
        }
        let mut teams: Vec<Team> = Vec::new();
        for (index, player) in self.players().enumerate() {
            let is_alike = |team: &&mut Team| {
                team.spec == player.spec
                    && (self.takes_turns() || stem(&team.players[0]) == stem(&player))
            };
            if let Some(team) = teams.iter_mut().find(is_alike).filter(|_| share) {
                team.agents.push(index);
                team.players.push(player);
            } else {
                let spec = player.spec.clone();
                teams.push(Team { agents: vec![index], players: vec![player], spec, state: 0..0 });
            }
        }
        teams
    }
}

impl Team {
    /// Lets their learner see more than an agent does. Its observation becomes a dict of the
    /// agent's own and a part named [`Space::STATE`]: the global state of `game` if it shows one,
    /// and otherwise the joint observation.
    pub fn seeing_state_of(self, game: &EnvSpec) -> Self {
        let size = game.observations.size();
        // The other agents' masks are mere numbers here.
        let unmasked = |leaf: Leaf| match leaf.space {
            Space::Mask(_) => leaf.space.to_box(),
            other => other.clone(),
        };
        let state = match game.state_size() {
            0 => Space::tuple(game.observations.leaves().into_iter().map(unmasked)),
            own => Space::unbounded(own),
        };
        let entries = size - state.size()..size;
        let observations = Space::dict([(OWN, self.spec.observations), (Space::STATE, state)]);
        Self { spec: EnvSpec { observations, ..self.spec }, state: entries, ..self }
    }

    /// The task of their learner in `game`.
    pub fn task(&self, game: &Task) -> Task {
        let first = game.of_player(self.agents[0], &self.players[0]);
        Task { spec: self.spec.clone(), workers: self.workers(0..game.workers).end, ..first }
    }

    /// Their learner's workers in these copies of the game.
    pub fn workers(&self, copies: Range<usize>) -> Range<usize> {
        copies.start * self.agents.len()..copies.end * self.agents.len()
    }

    /// Replaces `observations` by those of their learner's workers, from `rows` joint ones.
    pub fn observe(&self, joint: &[f32], rows: usize, observations: &mut Vec<f32>) {
        let width = self.players[0].observations.len() + self.state.len();
        let (stride, joint_width) = (self.agents.len() * width, joint.len() / rows);
        observations.resize(rows * stride, 0.0);
        for (member, player) in self.players.iter().enumerate() {
            let pieces = [player.observations.clone(), self.state.clone()];
            let to = (&mut observations[member * width..], stride);
            copy_pieces(to, (joint, joint_width), rows, pieces);
        }
    }

    /// Writes the `actions` of those workers into `rows` joint ones.
    pub fn place_actions(&self, actions: &[f32], rows: usize, joint: &mut [f32]) {
        let (stride, joint_width) = (actions.len() / rows, joint.len() / rows);
        for (member, Player { actions: own, .. }) in self.players.iter().enumerate() {
            let from = (&actions[member * own.len()..], stride);
            copy_columns((&mut joint[own.start..], joint_width), from, rows, own.len());
        }
    }
}

impl Task {
    /// For the task of a team that [sees the state](Team::seeing_state_of): that of its policy.
    pub fn without_state(&self) -> Option<Self> {
        let observations = self.spec.observations.part(OWN)?.0.clone();
        Some(Self { spec: EnvSpec { observations, ..self.spec.clone() }, ..*self })
    }
}
