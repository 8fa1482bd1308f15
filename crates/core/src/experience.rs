mod extras;
mod recording;
mod seat;
mod team;

use std::ops::Range;

pub use self::extras::Extras;
pub use self::seat::SeatSteps;
use crate::{
    Archive, Column, EnvSpec, Goals, Learner, MaskCheck, Result, State, Status, Table, limits,
    state,
};

/// The current observations of a batch of workers.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    /// A raw observation for each worker.
    pub observations: &'a [f32],
    /// For each worker, whether this is the first observation of an episode.
    pub starts: &'a [bool],
}

/// The return and the length of an episode.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Episode {
    /// The sum of its raw rewards.
    pub total_reward: f64,
    /// Its length.
    pub steps: u64,
}

state!(Episode: total_reward, steps; valid if |this| this.steps <= limits::COUNTER);

impl Episode {
    pub(crate) fn add(&mut self, reward: f32) {
        self.total_reward += f64::from(reward);
        self.steps += 1;
    }
}

/// The columns of every rollout. A game's [`GAME_COLUMNS`] follow them, and then the actor's
/// extras.
const COLUMNS: [Column; 7] = [
    Column::OBSERVATIONS,
    Column::ACTIONS,
    Column::REWARDS,
    Column::NEXT_OBSERVATIONS,
    Column::BOOTSTRAPS,
    Column::CONTINUES,
    Column::STARTS,
];
const GAME_COLUMNS: [Column; 2] = [Column::STATUSES, Column::JOINS];

// Their indices in the table.
const OBSERVATIONS: usize = 0;
const ACTIONS: usize = 1;
const REWARDS: usize = 2;
const NEXT_OBSERVATIONS: usize = 3;
const BOOTSTRAPS: usize = 4;
const CONTINUES: usize = 5;
const STARTS: usize = 6;
const STATUSES: usize = 7;
const JOINS: usize = 8;

/// What [`Column::STARTS`] holds for a step that only reset its copy.
const RESETTING: f32 = 2.0;

/// A rollout: `horizon` consecutive steps of each of several workers, in a [`Table`].
///
/// The step `t` of the `i`th worker is row `i * horizon + t`. Everything is raw, as the
/// environment gave it, but actions are as the agent chose them, before bounds were applied.
#[derive(Clone, Debug)]
pub struct Experience {
    table: Table,
    /// Whether it has the [`GAME_COLUMNS`]: it is of a game, or of one agent in a game.
    has_statuses: bool,
    workers: Range<usize>,
    horizon: usize,
    /// The steps that each worker has taken so far.
    filled: usize,
    spec: EnvSpec,
    /// Episodes that have ended and not been taken yet, with their step and worker.
    ended: Vec<(usize, usize, Episode)>,
    /// The worker of each row, where the steps of several have been put one after another.
    row_workers: Vec<usize>,
    pub(crate) goals: Option<Goals>,
    masks: MaskCheck,
}

impl State for Experience {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        // A game that was saved without statuses has the agents' mean rewards before their own.
        if self.spec.is_game() && archive.lacks("statuses") {
            archive.field("rewards", &mut vec![0f32; self.rows()])?;
        }
        self.table.visit(archive)?;
        archive.field("filled", &mut self.filled)?;
        let taken = (0..self.rows()).filter(|row| row % self.horizon < self.filled);
        archive.require(self.filled < self.horizon.max(1) && self.fits_its_spaces(taken))
    }
}

impl Experience {
    /// An empty rollout for `horizon` steps of each of `workers`.
    pub fn new(spec: &EnvSpec, workers: Range<usize>, horizon: usize) -> Self {
        Self::with_columns(spec, workers, horizon, spec.is_game(), Vec::new())
    }

    /// An empty rollout for `learner`, with the columns that its actors add.
    pub fn for_learner(learner: &impl Learner, spec: &EnvSpec, workers: Range<usize>) -> Self {
        let extras = learner.extra_columns();
        Self::with_columns(spec, workers, learner.horizon(), spec.is_game(), extras)
    }

    fn with_columns(
        spec: &EnvSpec,
        workers: Range<usize>,
        horizon: usize,
        has_statuses: bool,
        extras: Vec<Column>,
    ) -> Self {
        let of_games = GAME_COLUMNS.into_iter().filter(|_| has_statuses);
        let mut table = Table::new(spec, COLUMNS.into_iter().chain(of_games).chain(extras));
        table.resize(workers.len() * horizon);
        Self {
            ended: Vec::with_capacity(table.rows()),
            table,
            has_statuses,
            workers,
            horizon,
            filled: 0,
            spec: spec.clone(),
            row_workers: Vec::new(),
            goals: None,
            masks: MaskCheck::new(spec),
        }
    }

    /// Every column, the actor's extras among them.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Every column, mutably.
    pub fn table_mut(&mut self) -> &mut Table {
        &mut self.table
    }

    /// The [goals](crate::Env::goals) of the environment that these steps come from.
    pub fn goals(&self) -> Option<&Goals> {
        self.goals.as_ref()
    }

    /// Takes the environment's goals, unless it has them already.
    #[inline]
    pub(crate) fn adopt_goals(&mut self, goals: &Option<Goals>) {
        if self.goals.is_none() {
            self.goals.clone_from(goals);
        }
    }

    /// The workers whose steps these are.
    pub fn workers(&self) -> Range<usize> {
        self.workers.clone()
    }

    /// The worker that took the step in a row.
    #[inline]
    pub fn worker(&self, row: usize) -> usize {
        self.row_workers.get(row).map_or(self.workers.start + row / self.horizon, |&own| own)
    }

    /// The steps of each worker.
    pub fn horizon(&self) -> usize {
        self.horizon
    }

    /// The steps of all workers.
    #[inline]
    pub fn rows(&self) -> usize {
        self.table.rows()
    }

    /// The steps that each worker has still to take.
    pub fn steps_missing(&self) -> usize {
        self.horizon - self.filled
    }

    /// The observations of all rows.
    pub fn observations(&self) -> &[f32] {
        self.table.column(OBSERVATIONS)
    }

    /// The next observations of all rows.
    pub fn next_observations(&self) -> &[f32] {
        self.table.column(NEXT_OBSERVATIONS)
    }

    /// The actions of all rows.
    pub fn actions(&self) -> &[f32] {
        self.table.column(ACTIONS)
    }

    /// The rewards of all rows: one in each, or in a game one for each agent.
    #[inline]
    pub fn rewards(&self) -> &[f32] {
        self.table.column(REWARDS)
    }

    /// The observation of one row.
    #[inline]
    pub fn observation(&self, row: usize) -> &[f32] {
        self.table.row(OBSERVATIONS, row)
    }

    /// The next observation of one row. At the end of an episode it is the true last one.
    #[inline]
    pub fn next_observation(&self, row: usize) -> &[f32] {
        self.table.row(NEXT_OBSERVATIONS, row)
    }

    /// The action of one row.
    #[inline]
    pub fn action(&self, row: usize) -> &[f32] {
        self.table.row(ACTIONS, row)
    }

    /// The reward of one row. In a game it is the mean over the agents.
    #[inline]
    pub fn reward(&self, row: usize) -> f32 {
        mean(self.player_rewards(row))
    }

    /// Each agent's reward in one row. Outside a game there is just one.
    #[inline]
    pub fn player_rewards(&self, row: usize) -> &[f32] {
        self.table.row(REWARDS, row)
    }

    /// Whether the value of a row's next observation counts: false only at a termination.
    #[inline]
    pub fn bootstraps(&self, row: usize) -> bool {
        self.table.column(BOOTSTRAPS)[row] != 0.0
    }

    /// Whether a row's episode goes on: false at a termination or a truncation.
    #[inline]
    pub fn continues(&self, row: usize) -> bool {
        self.table.column(CONTINUES)[row] != 0.0
    }

    /// Whether a row is the first of its episode.
    #[inline]
    pub fn starts(&self, row: usize) -> bool {
        self.table.column(STARTS)[row] != 0.0
    }

    /// An agent's status in the step of one row. Outside a game it is always playing.
    #[inline]
    pub fn status(&self, row: usize, agent: usize) -> Status {
        match self.has_statuses {
            true => Status::decode(self.table.row(STATUSES, row)[agent]),
            false => Status::Playing,
        }
    }

    /// Whether any agent took part in the step of one row.
    #[inline]
    pub fn is_played(&self, row: usize) -> bool {
        let plays = |&code: &f32| Status::decode(code) != Status::Absent;
        match self.has_statuses {
            true => self.table.row(STATUSES, row).iter().any(plays),
            false => self.table.column(STARTS)[row] != RESETTING,
        }
    }

    /// Whether it has steps that [only reset a copy](crate::BatchEnv::unplayed). In a game every
    /// agent is absent from those instead.
    pub(crate) fn has_resetting_steps(&self) -> bool {
        !self.has_statuses && self.table.column(STARTS).contains(&RESETTING)
    }

    /// For each row, whether the following row is the next step of the same episode.
    #[inline]
    pub fn links(&self) -> impl DoubleEndedIterator<Item = bool> {
        let last = self.horizon - 1;
        self.table.column(CONTINUES).chunks_exact(self.horizon).flat_map(move |steps| {
            steps.iter().enumerate().map(move |(t, &continues)| continues != 0.0 && t < last)
        })
    }

    /// Empties it for the next rollout.
    pub fn clear(&mut self) {
        self.filled = 0;
        self.ended.clear();
    }

    /// Removes and gives the episodes that have ended since the last call, each with the step of
    /// the rollout and the worker at which it did, in that order.
    pub fn take_episodes(&mut self) -> impl Iterator<Item = (usize, usize, Episode)> {
        self.ended.drain(..)
    }

    /// Makes this a rollout of one worker with `rows` steps, keeping the first of those it has.
    pub fn resize(&mut self, rows: usize) {
        (self.workers.end, self.horizon) = (self.workers.start + 1, rows);
        self.table.resize(rows);
    }

    /// Copies `rows` of `other` over this one's rows from `first` on.
    pub fn copy_rows(&mut self, first: usize, other: &Self, rows: Range<usize>) {
        self.table.copy_rows(first, &other.table, rows);
        self.adopt_goals(&other.goals);
    }

    /// Copies only the [played](Self::is_played) rows of `other`, one after another as if one
    /// worker had taken them. An episode is truncated where its worker's steps end.
    pub fn copy_played(&mut self, other: &Self) {
        self.workers = other.workers();
        self.resize(other.rows());
        self.row_workers.clear();
        self.row_workers.reserve(other.rows());
        for (row, is_linked) in other.links().enumerate().filter(|&(row, _)| other.is_played(row)) {
            let at = self.row_workers.len();
            self.copy_rows(at, other, row..row + 1);
            self.set_flag(CONTINUES, at, is_linked);
            self.row_workers.push(other.worker(row));
        }
        self.resize(self.row_workers.len());
    }

    /// Learners use discrete observations and actions as indices, so restored ones are checked:
    /// every action, and the observations of the rows that have been `taken`.
    fn fits_its_spaces(&self, mut taken: impl Iterator<Item = usize>) -> bool {
        let is_valid = |observation| self.spec.observations.check_observation(observation).is_ok();
        self.spec.actions.holds_actions(self.actions())
            && taken
                .all(|row| is_valid(self.observation(row)) && is_valid(self.next_observation(row)))
    }

    #[inline]
    fn set_flag(&mut self, index: usize, row: usize, flag: bool) {
        self.table.column_mut(index)[row] = flag.into();
    }
}

#[inline]
fn mean(rewards: &[f32]) -> f32 {
    rewards.iter().sum::<f32>() / rewards.len() as f32
}
