//! Environments with several agents.

use std::ops::Range;

use crate::{EnvSpec, Error, Result, Space, limits};

/// Stands for every agent in a list of agents and teams.
const ALL: &str = "all";

/// One agent of a game, and its part of the joint observation and action.
#[derive(Clone, Debug, PartialEq)]
pub struct Player {
    /// Its name, such as `adversary_0`.
    pub name: String,
    /// Its own observation and action spaces.
    pub spec: EnvSpec,
    /// Its entries of the joint observation.
    pub observations: Range<usize>,
    /// Its entries of the joint action.
    pub actions: Range<usize>,
}

impl Player {
    /// Its name up to the last `_`, which it shares with its team.
    pub fn team(&self) -> &str {
        self.name.rsplit_once('_').map_or(&self.name, |(team, _)| team)
    }

    /// Whether `name` is that of this agent or of its team.
    pub fn answers_to(&self, name: &str) -> bool {
        name == self.name || name == self.team()
    }

    /// Whether a setting's list of agents and teams has this agent. "all" stands for every one.
    pub fn is_listed(&self, list: &[String]) -> bool {
        list.iter().any(|name| name == ALL || self.answers_to(name))
    }
}

impl Space {
    /// The name of the last part of a joint observation in a game that
    /// [takes turns](EnvSpec::taking_turns). It is the index of the agent that moves next.
    pub const TURN: &str = "<turn>";
    /// The name of a last part that only a central critic sees: a game's global state.
    pub const STATE: &str = "<state>";
}

impl EnvSpec {
    /// The spaces of a game, from each agent's name, observations and actions.
    ///
    /// A game is an [`Env`](crate::Env) whose observations and actions are those of all its agents
    /// in this order, and which has [`rewards`](crate::Env::rewards). Its agents end together,
    /// unless it has [`statuses`](crate::Env::statuses).
    pub fn game(
        players: impl IntoIterator<Item = (impl Into<String>, Space, Space)>,
        max_steps: Option<u32>,
    ) -> Self {
        let named = players.into_iter().map(|(name, observations, actions)| {
            let name = name.into();
            ((name.clone(), observations), (name, actions))
        });
        let (observations, actions) = named.unzip();
        Self { observations: Space::Game(observations), actions: Space::Game(actions), max_steps }
    }

    /// Whether its spaces are those of a [game](Self::game).
    pub fn is_game(&self) -> bool {
        matches!(self.actions, Space::Game(_))
    }

    /// The same game, in which just one agent moves in each step.
    ///
    /// The joint observation gains a last entry: the index of the agent whose turn it is. Only that
    /// agent's part of the joint action counts. Any agent may be rewarded for any move.
    pub fn taking_turns(self) -> Self {
        let turn = Space::discrete(self.agents());
        self.ending_with(Space::TURN, turn)
    }

    /// Whether it is a game that [takes turns](Self::taking_turns).
    #[inline]
    pub fn takes_turns(&self) -> bool {
        self.last_part(Space::TURN).is_some()
    }

    /// In such a game, the index of the agent that moves at `observation`.
    #[inline]
    pub fn mover(&self, observation: &[f32]) -> Option<usize> {
        observation.last().filter(|_| self.takes_turns()).map(|&turn| turn as usize)
    }

    /// The same game, with a global state of `size` numbers after the agents' observations. See
    /// [`BatchEnv::show_state`](crate::BatchEnv::show_state).
    pub fn with_state(self, size: usize) -> Self {
        match size == 0 || self.takes_turns() {
            true => self,
            false => self.ending_with(Space::STATE, Space::unbounded(size)),
        }
    }

    /// The numbers of that state, or 0.
    pub fn state_size(&self) -> usize {
        self.last_part(Space::STATE).map_or(0, Space::size)
    }

    /// The same game without that state, as its policies see it.
    pub fn without_state(mut self) -> Self {
        if let Space::Game(parts) = &mut self.observations {
            parts.pop_if(|(name, _)| name == Space::STATE);
        }
        self
    }

    fn ending_with(mut self, name: &str, part: Space) -> Self {
        if self.last_part(name).is_none()
            && let Space::Game(parts) = &mut self.observations
        {
            parts.push((name.into(), part));
        }
        self
    }

    #[inline]
    fn last_part(&self, name: &str) -> Option<&Space> {
        let Space::Game(parts) = &self.observations else { return None };
        parts.last().filter(|(own, _)| own == name).map(|(_, part)| part)
    }

    /// The number of agents, which is 1 outside a game.
    pub fn agents(&self) -> usize {
        self.actions.parts().count()
    }

    /// The agents of a game. Any other environment has one, called `agent`.
    pub fn players(&self) -> impl Iterator<Item = Player> {
        self.observations.parts().zip(self.actions.parts()).map(|(observed, action)| Player {
            name: action.name.to_owned(),
            spec: Self {
                observations: observed.space.clone(),
                actions: action.space.clone(),
                max_steps: self.max_steps,
            },
            observations: observed.entries,
            actions: action.entries,
        })
    }

    /// Refuses a `name` that no agent or team has. `setting` is where it was given.
    pub fn check_player(&self, setting: &str, name: &str) -> Result<()> {
        if self.players().any(|player| player.answers_to(name)) {
            return Ok(());
        }
        let names: Vec<_> = self.players().map(|player| player.name).collect();
        let problem = format!("names `{name}`, which is no agent or team of {}", names.join(", "));
        Err(Error::setting(setting, problem))
    }

    /// The same for each name of a [list](Player::is_listed).
    pub fn check_listed(&self, setting: &str, list: &[String]) -> Result<()> {
        let mut names = list.iter().filter(|name| *name != ALL);
        names.try_for_each(|name| self.check_player(setting, name))
    }

    /// Refuses a game whose agents cannot be told apart, or differ between its two spaces.
    pub(crate) fn check_players(&self) -> Result<()> {
        let is_joint = |space: &Space| matches!(space, Space::Game(_));
        let names = |space| Space::parts(space).map(|part| part.name).collect::<Vec<_>>();
        let (mut seeing, mut acting) = (names(&self.observations), names(&self.actions));
        let turn = Space::discrete(acting.len());
        if self.last_part(Space::TURN) == Some(&turn) || self.state_size() > 0 {
            seeing.pop();
        }
        let agree = seeing == acting && is_joint(&self.observations) == self.is_game();
        acting.sort_unstable();
        acting.dedup();
        let problem = if !agree {
            "must name the same agents in its observation and action spaces".into()
        } else if let Some(name) = [Space::TURN, Space::STATE].iter().find(|x| acting.contains(x)) {
            format!("has an agent called `{name}`, which is a reserved name")
        } else if acting.len() < seeing.len() {
            "has two agents of one name".into()
        } else if acting.len() > limits::PLAYERS {
            format!("has {} agents, and the limit is {}", acting.len(), limits::PLAYERS)
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!("the game {problem}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn game(names: [&str; 2]) -> EnvSpec {
        let first = (names[0], Space::unbounded(3), Space::discrete(4));
        EnvSpec::game([first, (names[1], Space::discrete(2), Space::symmetric([2.0; 2]))], None)
    }

    #[test]
    fn each_agent_has_its_part() {
        let spec = game(["red_team_0", "blue"]);
        let [red, blue] = &spec.players().collect::<Vec<_>>()[..] else { panic!("two agents") };
        assert_eq!((red.team(), blue.team()), ("red_team", "blue"));
        assert_eq!((&blue.observations, &blue.actions), (&(3..4), &(1..3)));
        let mut mapped = [0.0; 3];
        spec.actions.map_action(&[3.0, 0.5, -4.0], &mut mapped);
        assert_eq!(mapped, [3.0, 1.0, -2.0]);
        let error = spec.observations.check_observation(&[0.0, 0.0, 0.0, 2.0]).unwrap_err();
        assert!(error.starts_with("for blue, observation entry 0 is 2"), "{error}");
    }

    #[test]
    fn agents_need_names_of_their_own() {
        assert!(game(["a", "b"]).check().is_ok());
        assert!(game(["a", "a"]).check().is_err());
        assert!(EnvSpec { actions: Space::discrete(2), ..game(["a", "b"]) }.check().is_err());
    }
}
