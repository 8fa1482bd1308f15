//! From the moves of a game that takes turns to the steps of one seat.

use super::{CONTINUES, Experience, NEXT_OBSERVATIONS, REWARDS, STARTS, STATUSES};
use crate::{Archive, Column, Result, State, Status, Team};

/// The steps of one seat in one copy of a game that [takes turns](crate::EnvSpec::taking_turns),
/// until they are learned from.
///
/// A step runs from the seat's move to its next turn, or to its end, and has all the rewards in
/// between. So it may well begin in one rollout and be completed in another.
pub struct SeatSteps {
    steps: Experience,
    capacity: usize,
    /// Whether the last row still waits for its next observation.
    is_open: bool,
    /// Whether the seat has moved in its current episode.
    has_moved: bool,
}

impl SeatSteps {
    /// Room for `capacity` steps of a member of `team`, with the columns that its actor adds.
    pub fn new(team: &Team, capacity: usize, extras: Vec<Column>) -> Self {
        let mut steps = Experience::with_columns(&team.spec, 0..1, 0, true, extras);
        // Without it the table grows as it fills, and a rollout that is too large is refused.
        _ = steps.table.try_reserve(capacity);
        Self { steps, capacity, is_open: false, has_moved: false }
    }

    /// The steps that are complete.
    pub fn complete(&self) -> usize {
        self.steps.rows() - usize::from(self.is_open)
    }

    /// Follows the move in one `row` of `game`, as this `member` of `team`. A move of its own begins
    /// a step if the seat `is_learning`.
    pub fn follow(
        &mut self,
        (game, row): (&Experience, usize),
        (team, member): (&Team, usize),
        is_learning: bool,
    ) {
        let (seat, steps) = (team.agents[member], &mut self.steps);
        let status = game.status(row, seat);
        let moves_at = |seen| game.spec.mover(seen) == Some(seat);
        if game.starts(row) {
            self.has_moved = false;
            // A resumed run, or a lost copy, has abandoned the episode.
            if std::mem::take(&mut self.is_open) {
                steps.resize(steps.rows() - 1);
                if let Some(continues) = steps.table.column_mut(CONTINUES).last_mut() {
                    *continues = 0.0;
                }
            }
        }
        if is_learning && status != Status::Absent && moves_at(game.observation(row)) {
            let new = self.complete();
            let steps = &mut self.steps;
            steps.resize(new + 1);
            steps.table.copy_member(new, (&game.table, row..row + 1), (team, member));
            steps.table.column_mut(REWARDS)[new] = 0.0;
            steps.set_flag(STARTS, new, !self.has_moved);
            self.is_open = true;
        }
        if !self.is_open {
            return;
        }
        let (open, next) = (self.complete(), game.next_observation(row));
        let steps = &mut self.steps;
        steps.table.column_mut(REWARDS)[open] += game.player_rewards(row)[seat];
        steps.table.column_mut(STATUSES)[open] = f32::from(status as u8);
        steps.end_as(open, status, (game.bootstraps(row), game.continues(row)));
        self.has_moved = steps.continues(open);
        if !self.has_moved || moves_at(next) {
            let own = &next[team.players[member].observations.clone()];
            steps.table.row_mut(NEXT_OBSERVATIONS, open).copy_from_slice(own);
            self.is_open = false;
        }
    }

    /// Moves as many of its complete steps as fit to one `worker` of a team's `rollout`. The rest
    /// of that worker's rows are not [played](Experience::is_played).
    pub fn move_to(&mut self, rollout: &mut Experience, worker: usize) {
        let (first, count) = (worker * rollout.horizon, self.complete().min(rollout.horizon));
        rollout.copy_rows(first, &self.steps, 0..count);
        self.steps.table.remove_first(count);
        self.steps.resize(self.steps.rows());
        for row in first + count..first + rollout.horizon {
            rollout.table.column_mut(STATUSES)[row] = f32::from(Status::Absent as u8);
            // What an earlier rollout left here would reach a replay buffer, but not a checkpoint.
            let others = (0..rollout.table.columns().count()).filter(|&column| column != STATUSES);
            others.for_each(|column| rollout.table.row_mut(column, row).fill(0.0));
        }
        if (1..rollout.horizon).contains(&count) {
            rollout.set_flag(CONTINUES, first + count - 1, false);
        }
    }
}

impl State for SeatSteps {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        let mut rows = self.steps.rows();
        archive.field("rows", &mut rows)?;
        archive.field("is_open", &mut self.is_open)?;
        archive.field("has_moved", &mut self.has_moved)?;
        archive.require((self.is_open.into()..=self.capacity).contains(&rows))?;
        let steps = &mut self.steps;
        steps.resize(rows);
        archive.field("steps", &mut steps.table)?;
        archive.require(steps.fits_its_spaces(0..rows))
    }
}
