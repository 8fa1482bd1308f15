//! The schema of a step: named columns, which rollouts, replay buffers and batches all hold.

use std::ops::Range;

use crate::rows::copy_pieces;
use crate::{Archive, EnvSpec, Result, State, Team, gather};

/// One named part of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column {
    content: Content,
    name: &'static str,
}

/// What a column holds in each row, which fixes its width and each agent's part of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Content {
    Observation,
    Action,
    /// 0 or 1, for all agents together.
    Flag,
    /// This many numbers for each agent.
    PerAgent(usize),
}

impl Column {
    /// The observation that the step began with.
    pub const OBSERVATIONS: Self = Self { name: "observations", content: Content::Observation };
    /// The action, as the agent gave it.
    pub const ACTIONS: Self = Self { name: "actions", content: Content::Action };
    /// Each agent's reward.
    pub const REWARDS: Self = Self::per_agent("rewards", 1);
    /// The observation that followed. At the end of an episode it is the true last one.
    pub const NEXT_OBSERVATIONS: Self =
        Self { name: "next_observations", content: Content::Observation };
    /// Whether the next observation's value counts: 0 only at a termination.
    pub const BOOTSTRAPS: Self = Self { name: "bootstraps", content: Content::Flag };
    /// Whether the episode goes on: 0 at a termination or a truncation.
    pub const CONTINUES: Self = Self { name: "continues", content: Content::Flag };
    /// Whether the step is the first of its episode.
    pub const STARTS: Self = Self { name: "starts", content: Content::Flag };
    /// In a game, each agent's [`Status`](crate::Status) in the step.
    pub const STATUSES: Self = Self::per_agent("statuses", 1);
    /// In a game, whether the step is the first of an agent that has joined late.
    pub const JOINS: Self = Self::per_agent("joins", 1);
    /// The log-probability of the action under the policy that took it, if the actor records it.
    pub const LOG_PROBS: Self = Self::per_agent("log_probs", 1);

    /// A column of an actor's own, with `width` numbers for each agent.
    pub const fn per_agent(name: &'static str, width: usize) -> Self {
        Self { name, content: Content::PerAgent(width) }
    }

    /// The numbers in one row.
    pub fn width(self, spec: &EnvSpec) -> usize {
        match self.content {
            Content::Observation => spec.observations.size(),
            Content::Action => spec.actions.size(),
            Content::Flag => 1,
            Content::PerAgent(width) => width * spec.agents(),
        }
    }

    /// The entries of a game's row that make up the row of one `member` of a `team`.
    fn entries_of(self, team: &Team, member: usize) -> [Range<usize>; 2] {
        let (index, player) = (team.agents[member], &team.players[member]);
        let own = match self.content {
            Content::Observation => return [player.observations.clone(), team.state.clone()],
            Content::Action => player.actions.clone(),
            Content::Flag => 0..1,
            Content::PerAgent(width) => index * width..(index + 1) * width,
        };
        [own, 0..0]
    }
}

/// The numbers of one column, row after row.
#[derive(Clone, Debug)]
struct Array {
    column: Column,
    width: usize,
    values: Vec<f32>,
}

/// Steps in rows, with one flat array for each [`Column`].
///
/// A column's *index* is its place in the list that the table was made with. Copies between two
/// tables take the columns that both have.
#[derive(Clone, Debug, Default)]
pub struct Table {
    arrays: Vec<Array>,
    rows: usize,
}

impl Table {
    /// A table with no rows.
    pub fn new(spec: &EnvSpec, columns: impl IntoIterator<Item = Column>) -> Self {
        let empty = |column: Column| Array { column, width: column.width(spec), values: vec![] };
        Self { arrays: columns.into_iter().map(empty).collect(), rows: 0 }
    }

    /// A table with no rows, and the columns of this one but for the first `skipped`.
    pub fn empty_like(&self, skipped: usize) -> Self {
        let empty = |array: &Array| Array { values: Vec::new(), ..*array };
        Self { arrays: self.arrays[skipped..].iter().map(empty).collect(), rows: 0 }
    }

    /// Its columns, in order.
    pub fn columns(&self) -> impl Iterator<Item = Column> {
        self.arrays.iter().map(|array| array.column)
    }

    /// The index of a column, if the table has it.
    #[inline]
    pub fn find(&self, column: Column) -> Option<usize> {
        self.arrays.iter().position(|array| array.column == column)
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The numbers in one row of a column.
    #[inline]
    pub fn width(&self, index: usize) -> usize {
        self.arrays[index].width
    }

    /// The numbers in one row of all columns together.
    pub fn row_width(&self) -> usize {
        self.arrays.iter().map(|array| array.width).sum()
    }

    /// All rows of a column.
    #[inline]
    pub fn column(&self, index: usize) -> &[f32] {
        &self.arrays[index].values
    }

    /// All rows of a column, mutably.
    #[inline]
    pub fn column_mut(&mut self, index: usize) -> &mut [f32] {
        &mut self.arrays[index].values
    }

    /// One row of a column.
    #[inline]
    pub fn row(&self, index: usize, row: usize) -> &[f32] {
        let Array { width, values, .. } = &self.arrays[index];
        &values[row * width..][..*width]
    }

    /// One row of a column, mutably.
    #[inline]
    pub fn row_mut(&mut self, index: usize, row: usize) -> &mut [f32] {
        let Array { width, values, .. } = &mut self.arrays[index];
        &mut values[row * *width..][..*width]
    }

    /// Drops the rows past `rows`, or adds rows of zeros.
    pub fn resize(&mut self, rows: usize) {
        self.arrays.iter_mut().for_each(|array| array.values.resize(rows * array.width, 0.0));
        self.rows = rows;
    }

    /// Reserves capacity for `rows` more rows, or gives `None` if the allocation fails.
    pub fn try_reserve(&mut self, rows: usize) -> Option<()> {
        let mut arrays = self.arrays.iter_mut();
        arrays.try_for_each(|array| {
            array.values.try_reserve_exact(rows.checked_mul(array.width)?).ok()
        })
    }

    /// Copies `rows` of `other` over this table's rows from `first` on.
    #[inline]
    pub fn copy_rows(&mut self, first: usize, other: &Self, rows: Range<usize>) {
        for (to, from) in self.shared_with(other) {
            let from = &from.values[rows.start * to.width..rows.end * to.width];
            to.values[first * to.width..][..from.len()].copy_from_slice(from);
        }
    }

    /// Replaces its rows by the given `rows` of `other`, which must have all of this table's
    /// columns.
    pub fn gather(&mut self, other: &Self, rows: &[usize]) {
        self.rows = rows.len();
        for (to, from) in self.shared_with(other) {
            let rows = rows.iter().map(|row| &from.values[row * from.width..]);
            gather(&mut to.values, to.width, rows);
        }
    }

    /// Copies one `member` of a `team`'s part of some `rows` of a game's table over this table's rows
    /// from `first` on.
    pub(crate) fn copy_member(
        &mut self,
        first: usize,
        (game, rows): (&Self, Range<usize>),
        (team, member): (&Team, usize),
    ) {
        for (to, from) in self.shared_with(game) {
            copy_pieces(
                (&mut to.values[first * to.width..], to.width),
                (&from.values[rows.start * from.width..], from.width),
                rows.len(),
                to.column.entries_of(team, member),
            );
        }
    }

    /// Drops its first `rows` rows.
    pub(crate) fn remove_first(&mut self, rows: usize) {
        self.arrays.iter_mut().for_each(|array| drop(array.values.drain(..rows * array.width)));
        self.rows -= rows;
    }

    /// Saves or restores a growing table that now has `rows` rows, and can have up to `most`. A
    /// column that was saved empty is filled with zeros.
    pub fn visit_growing(&mut self, archive: &mut Archive, rows: usize, most: usize) -> Result<()> {
        let mut is_backed = rows == 0;
        for Array { column, width, values } in &mut self.arrays {
            archive.growing(column.name, values, most * *width)?;
            archive.require(values.is_empty() || values.len() == rows * *width)?;
            is_backed |= !values.is_empty();
        }
        archive.require(is_backed)?;
        self.resize(rows);
        Ok(())
    }

    #[inline]
    fn shared_with<'a>(
        &'a mut self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a mut Array, &'a Array)> {
        self.arrays.iter_mut().filter_map(|array| {
            let theirs = &other.arrays[other.find(array.column)?];
            Some((array, theirs))
        })
    }
}

/// Each column is stored under its name, and flags as bytes.
impl State for Table {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        for Array { column, values, .. } in &mut self.arrays {
            if column.content == Content::Flag {
                let mut flags: Vec<bool> = values.iter().map(|&flag| flag != 0.0).collect();
                archive.field(column.name, &mut flags)?;
                values.iter_mut().zip(flags).for_each(|(value, flag)| *value = flag.into());
            } else {
                archive.field(column.name, values)?;
            }
        }
        Ok(())
    }
}
