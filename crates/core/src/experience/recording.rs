//! Writing the step under way into a rollout.

use super::{
    ACTIONS, BOOTSTRAPS, CONTINUES, Episode, Experience, JOINS, NEXT_OBSERVATIONS, OBSERVATIONS,
    Observed, RESETTING, REWARDS, STARTS, STATUSES, mean,
};
use crate::{Error, Result, Status, Step, copy_columns};

impl Experience {
    /// The row of one copy's step under way.
    #[inline]
    pub(super) fn current_row(&self, copy: usize) -> usize {
        copy * self.horizon + self.filled
    }

    /// Writes a column of each worker in the step under way.
    #[inline]
    fn set_current(&mut self, index: usize, values: &[f32]) {
        let width = self.table.width(index);
        let to = &mut self.table.column_mut(index)[self.filled * width..];
        copy_columns((to, self.horizon * width), (values, width), self.workers.len(), width);
    }

    /// Keeps what each worker saw and did. Refuses actions that are not finite, or are illegal.
    pub(crate) fn begin_step(&mut self, observed: Observed, actions: &[f32]) -> Result<()> {
        let (action_size, copies) = (self.table.width(ACTIONS), self.workers.len());
        if self.filled == self.horizon {
            return Err(Error::Invalid("the rollout is full: learn from it first".into()));
        }
        if actions.len() != copies * action_size || observed.starts.len() != copies {
            let message = format!("a step needs {copies} actions of {action_size} numbers each");
            return Err(Error::Invalid(message));
        }
        if let Some(action) = actions.iter().find(|action| !action.is_finite()) {
            return Err(Error::diverged(format!("an action is {action}")));
        }
        self.masks.check_actions(observed.observations, actions, copies)?;
        self.set_current(OBSERVATIONS, observed.observations);
        self.set_current(ACTIONS, actions);
        for (copy, &starts) in observed.starts.iter().enumerate() {
            let row = self.current_row(copy);
            self.set_flag(STARTS, row, starts);
            // A resumed run may have abandoned the episode of the row before.
            if starts && self.filled > 0 {
                self.set_flag(CONTINUES, row - 1, false);
            }
        }
        Ok(())
    }

    /// Keeps each agent's reward for the step under way in a game, and gives their mean.
    pub(crate) fn set_rewards(&mut self, copy: usize, rewards: &[f32]) -> Result<f32, String> {
        let (agents, row) = (self.table.width(REWARDS), self.current_row(copy));
        if rewards.len() != agents {
            return Err(format!("it gave {} rewards for its {agents} agents", rewards.len()));
        }
        self.table.row_mut(REWARDS, row).copy_from_slice(rewards);
        Ok(mean(rewards))
    }

    /// Keeps an agent's status in the step under way, and whether that is its first after it `joins`.
    pub(crate) fn set_status(&mut self, copy: usize, agent: usize, status: Status, joins: bool) {
        let row = self.current_row(copy);
        self.table.row_mut(STATUSES, row)[agent] = f32::from(status as u8);
        self.table.row_mut(JOINS, row)[agent] = joins.into();
    }

    /// Marks the step that has just finished as not played by one copy, whose episode it cuts.
    pub(crate) fn discard_last_step(&mut self, copy: usize) {
        let row = self.current_row(copy) - 1;
        self.table.column_mut(STARTS)[row] = RESETTING;
        self.set_flag(BOOTSTRAPS, row, false);
        self.set_flag(CONTINUES, row, false);
        if self.filled > 1 {
            self.set_flag(CONTINUES, row - 1, false);
        }
        if self.has_statuses {
            self.table.row_mut(STATUSES, row).fill(f32::from(Status::Absent as u8));
        }
    }

    /// Keeps what the step under way led to, and those of the `episodes` that it ended.
    pub(crate) fn finish_step(&mut self, outcomes: &[Step], next: &[f32], episodes: &[Episode]) {
        self.set_current(NEXT_OBSERVATIONS, next);
        for (copy, outcome) in outcomes.iter().enumerate() {
            let (row, is_over) = (self.current_row(copy), outcome.ends_episode());
            if !self.has_statuses {
                self.table.column_mut(REWARDS)[row] = outcome.reward;
            }
            self.set_flag(BOOTSTRAPS, row, !outcome.terminated);
            self.set_flag(CONTINUES, row, !is_over);
            if is_over {
                self.ended.push((self.filled, self.workers.start + copy, episodes[copy]));
            }
        }
        self.filled += 1;
    }
}
