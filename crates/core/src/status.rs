//! Agents that leave a game, or join it, before its episode is over.

use crate::{EnvSpec, Experience, state};

/// The status of one agent of a game after a reset or a step. See
/// [`Env::statuses`](crate::Env::statuses).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    /// It is in the game, and acts in the next step unless the episode is over.
    #[default]
    Playing,
    /// Termination: it has just left for good, and can earn nothing more.
    Terminated,
    /// Truncation: it has just been taken out, as by a time limit of its own, but could have gone
    /// on. Its part of the observation is its true last one.
    Truncated,
    /// It left earlier, or has not joined yet. Its part of the observation may be any valid one,
    /// and nothing is learned from its action or its reward.
    Absent,
}

impl Status {
    /// The status that a number in [`Column::STATUSES`](crate::Column::STATUSES) stands for.
    #[inline]
    pub fn decode(code: f32) -> Self {
        match code as u8 {
            0 => Self::Playing,
            1 => Self::Terminated,
            2 => Self::Truncated,
            _ => Self::Absent,
        }
    }

    /// Whether the agent's return bootstraps from its next observation. `episode_bootstraps` is
    /// false if the whole episode has terminated.
    #[inline]
    pub fn bootstraps(self, episode_bootstraps: bool) -> bool {
        self == Self::Truncated || (self == Self::Playing && episode_bootstraps)
    }
}

/// Which agents take part in the next step of each copy of a game. It is empty for other tasks.
pub(crate) struct Attendance {
    agents: usize,
    is_absent: Vec<bool>,
    has_just_joined: Vec<bool>,
}

state!(Attendance: is_absent as "absent", has_just_joined as "joined");

impl Attendance {
    pub fn new(spec: &EnvSpec, copies: usize) -> Self {
        let agents = if spec.is_game() { spec.agents() } else { 0 };
        let nobody = vec![false; copies * agents];
        Self { agents, is_absent: nobody.clone(), has_just_joined: nobody }
    }

    /// Whether an agent takes part in a copy's next step.
    pub fn is_present(&self, copy: usize, agent: usize) -> bool {
        self.agents == 0 || !self.is_absent[copy * self.agents + agent]
    }

    /// Takes the `statuses` after a reset. With none, every agent plays.
    pub fn start_episode(&mut self, copy: usize, statuses: &[Status]) -> Result<(), String> {
        self.check(statuses)?;
        for (agent, at) in (copy * self.agents..(copy + 1) * self.agents).enumerate() {
            self.is_absent[at] = statuses.get(agent).is_some_and(|&now| now != Status::Playing);
            self.has_just_joined[at] = false;
        }
        Ok(())
    }

    /// Takes the `statuses` after the step under way, and writes each agent's status in that step
    /// to `experience`. With none, no agent has left or joined.
    pub fn record(
        &mut self,
        copy: usize,
        statuses: &[Status],
        experience: &mut Experience,
    ) -> Result<(), String> {
        self.check(statuses)?;
        for (agent, at) in (copy * self.agents..(copy + 1) * self.agents).enumerate() {
            let was_absent = self.is_absent[at];
            let before = if was_absent { Status::Absent } else { Status::Playing };
            let now = statuses.get(agent).copied().unwrap_or(before);
            if now == Status::Absent && !was_absent {
                return Err(format!(
                    "agent {agent} has become absent without being terminated or truncated"
                ));
            }
            let in_step = if was_absent { Status::Absent } else { now };
            experience.set_status(copy, agent, in_step, self.has_just_joined[at]);
            self.is_absent[at] = now != Status::Playing;
            self.has_just_joined[at] = was_absent && now == Status::Playing;
        }
        Ok(())
    }

    fn check(&self, statuses: &[Status]) -> Result<(), String> {
        match statuses.len() {
            count if count == 0 || count == self.agents => Ok(()),
            count => Err(format!("it gave {count} statuses for its {} agents", self.agents)),
        }
    }
}
