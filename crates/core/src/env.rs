use serde::{Deserialize, Serialize};

use crate::{Error, Goals, Result, Rng, Scene, Space, State, Status};

/// Whatever an environment has to report: any error type, or a string.
pub type EnvError = Box<dyn std::error::Error + Send + Sync>;

/// The result of a call into an environment.
pub type EnvResult<T> = Result<T, EnvError>;

/// An environment's spaces and time limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EnvSpec {
    /// The observation space.
    pub observations: Space,
    /// The action space.
    pub actions: Space,
    /// The time limit of an episode. [`VecEnv`](crate::VecEnv) enforces it.
    pub max_steps: Option<u32>,
}

impl EnvSpec {
    /// Refuses invalid spaces.
    pub fn check(&self) -> Result<()> {
        self.observations.check("observation")?;
        self.actions.check("action")?;
        // Only a board's shape means anything to a network. Others would hide what a space is.
        let is_needless = |space: &Space, may_be_board| match space {
            Space::Array { entries, .. } => {
                !(may_be_board && matches!(**entries, Space::Box { .. }))
            }
            _ => false,
        };
        if self.observations.parts().any(|part| is_needless(part.space, true))
            || self.actions.parts().any(|part| is_needless(part.space, false))
        {
            let problem =
                "only an observation's box can be a whole `Space::Array`; give its `entries`";
            return Err(Error::Invalid(problem.into()));
        }
        self.check_players()?;
        self.check_masks()
    }
}

/// The outcome of one step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Step {
    /// The reward, in the environment's own units. For a game, [`VecEnv`](crate::VecEnv) replaces
    /// it by the mean of the agents' [`rewards`](Env::rewards).
    pub reward: f32,
    /// Termination: the task itself has ended, so nothing more can be earned.
    pub terminated: bool,
    /// Truncation: the episode stops, as at a time limit, although the task could go on.
    pub truncated: bool,
}

impl Step {
    /// A step with this `reward`, which may terminate the episode.
    pub fn new(reward: f32, terminated: bool) -> Self {
        Self { reward, terminated, truncated: false }
    }

    /// Whether it is a termination or a truncation.
    #[inline]
    pub fn ends_episode(self) -> bool {
        self.terminated || self.truncated
    }
}

/// One copy of an environment.
///
/// Time limits, resets and action bounds are handled for it, and it should draw all its randomness
/// from the `rng` argument, so that a seed fixes the run.
pub trait Env {
    /// The spaces and the time limit.
    fn spec(&self) -> EnvSpec;

    /// Starts an episode, and writes its first observation.
    fn reset(&mut self, rng: &mut Rng, observation: &mut [f32]) -> EnvResult<()>;

    /// Takes an action that lies inside the action space, and writes the next observation.
    fn step(&mut self, action: &[f32], rng: &mut Rng, observation: &mut [f32]) -> EnvResult<Step>;

    /// For a [game](EnvSpec::game): each agent's reward for the last step.
    fn rewards(&self) -> &[f32] {
        &[]
    }

    /// For a game whose agents leave or join by themselves: each agent's status after the last
    /// reset or step. If this is empty, all play until [`Step`] ends the episode.
    fn statuses(&self) -> &[Status] {
        &[]
    }

    /// For a game that has a global state, which only a central critic sees: how many numbers
    /// [`global_state`](Self::global_state) writes. With 0, such a critic sees the joint observation.
    fn global_state_size(&self) -> usize {
        0
    }

    /// Writes that state, as it stands after the last reset or step.
    fn global_state(&self, _state: &mut [f32]) {}

    /// For a game that [takes turns](EnvSpec::taking_turns): writes the move of its own scripted
    /// opponent for the agent whose turn it is, and says whether it has one. Without one, policies
    /// are scored against random moves. Options count from 0, and bounded numbers run from -1 to 1.
    fn opponent_action(&self, _rng: &mut Rng, _action: &mut [f32]) -> bool {
        false
    }

    /// For such a game: the position as text, for `swingup play --human`.
    fn text(&self) -> Option<String> {
        None
    }

    /// For a task whose observation [has goals](Space::with_goals): how a step would have turned
    /// out under another goal. Off-policy methods then use hindsight replay.
    fn goals(&self) -> Option<Goals> {
        None
    }

    /// Passes `record` the task's own metrics (*measures*) of the episode that has just ended, such
    /// as targets reached. Evaluations report the mean of each, without values that are not finite.
    fn measure(&self, _record: &mut dyn FnMut(&'static str, f32)) {}

    /// A picture of it as it stands, for `swingup play`.
    fn draw(&self) -> Option<Scene> {
        None
    }

    /// The `[env]` section of a settings file that makes this environment, as TOML. Policies
    /// record it, so that the command line can evaluate them.
    fn description(&self) -> Option<String> {
        None
    }

    /// What a checkpoint must keep, usually `Some(self)` after [`state!`](crate::state!).
    /// Without it, a resumed run restarts the episode.
    fn state(&mut self) -> Option<&mut dyn State> {
        None
    }
}
