use swingup_core::settings::{Allowed, Setting};
use swingup_core::{
    Archive, Column, EnvSpec, Error, Executor, Experience, GoalEntries, Goals, Result, Rng, Scaler,
    State, Status, Table, limits,
};

use crate::hindsight::Hindsight;
use crate::images::{Images, kept_space};
use crate::priorities::Priorities;
use crate::ring::{ACTIONS, EPISODE_STEPS, Entry, REWARDS, Ring};
use crate::room::{NOT_GRANTED, Room, refusal};
use crate::sequences::Sequences;
use crate::successes::Successes;
use crate::sum_tree::SumTree;
use crate::{Batch, ReplaySettings, sampling};

/// One step of one worker. Everything is raw, and the action is as the agent chose it.
#[derive(Clone, Copy, Debug)]
pub struct Transition<'a> {
    /// The observation that it began with.
    pub observation: &'a [f32],
    /// The action that was taken.
    pub action: &'a [f32],
    /// Each agent's reward. Outside a game there is just one.
    pub rewards: &'a [f32],
    /// The observation that followed. At the end of an episode it is the true last one.
    pub next_observation: &'a [f32],
    /// Whether this is the first step of an episode.
    pub starts: bool,
    /// Whether the episode terminated here. A truncation, as at a time limit, does not count.
    pub terminated: bool,
}

/// A replay buffer (Lin 1992): the latest steps of some workers, drawn at random or by priority.
///
/// It keeps raw data, each observation once, and each frame of a stack once. A game's joint step is
/// one step. Its memory is reserved at the start, but becomes resident only as it fills.
#[derive(Debug)]
pub struct Memory {
    spec: EnvSpec,
    ring: Ring,
    images: Option<Images>,
    priorities: Option<Priorities>,
    /// If it is ready for hindsight replay: where the ring has the goals, and the share to relabel.
    goal_entries: Option<(GoalEntries, f32)>,
    hindsight: Option<Hindsight>,
    successes: Option<Successes>,
    sequences: Option<Sequences>,
    n_steps: usize,
    recency: f32,
    room: Room,
}

impl Memory {
    /// An empty buffer for `workers`. One that would not fit in this machine is refused.
    pub fn new(spec: &EnvSpec, workers: usize, settings: &ReplaySettings) -> Result<Self> {
        Self::with_extras(spec, workers, settings, &[], None)
    }

    /// The same, and it also keeps the columns that an actor adds to its steps. With a
    /// `sequence_length`, its batches are stretches of episodes, for a recurrent network.
    pub fn with_extras(
        spec: &EnvSpec,
        workers: usize,
        settings: &ReplaySettings,
        extras: &[Column],
        sequence_length: Option<usize>,
    ) -> Result<Self> {
        spec.check()?;
        workers.check("workers", Allowed::count(limits::WORKERS))?;
        settings.check("agent.replay", Allowed::ANY)?;
        let ReplaySettings { capacity, prioritized, n_steps, recency, .. } = *settings;
        if capacity < workers {
            let problem = format!("is {capacity}, but must hold a step of all {workers} workers");
            return Err(Error::setting("agent.replay.capacity", problem));
        }
        let tree_bytes = if prioritized { SumTree::bytes(capacity + workers) } else { 0 };
        let frame_bytes = Images::bytes(&spec.observations, workers, capacity + workers);
        let kept = EnvSpec { observations: kept_space(&spec.observations), ..spec.clone() };
        let successes =
            spec.observations.goal_entries().filter(|_| settings.hindsight).map(Successes::new);
        let has_goals = successes.is_some();
        let goal_entries = kept.observations.goal_entries().filter(|_| has_goals);
        let sequences = sequence_length.map(|len| Sequences::new(len, settings)).transpose()?;
        let mut extras = extras.to_vec();
        extras.extend((has_goals || sequences.is_some()).then_some(EPISODE_STEPS));
        // The goal that an episode's last step achieved is in its next observation.
        extras.extend(has_goals.then_some(Column::BOOTSTRAPS));
        let steps = Ring::schema(spec, &extras);
        let bytes = Ring::bytes(&kept, &steps, workers, capacity) + tree_bytes + frame_bytes;
        let mut room = Room::default();
        room.claim(bytes).map_err(|reason| refusal(bytes, &reason))?;
        let refusal = || refusal(bytes, NOT_GRANTED);
        let ring = Ring::new(&kept, steps, workers, capacity).ok_or_else(refusal)?;
        let priorities =
            prioritized.then(|| Priorities::new(ring.slots(), settings).ok_or_else(refusal));
        let images = (frame_bytes > 0)
            .then(|| Images::new(&spec.observations, workers, ring.slots()).ok_or_else(refusal));
        Ok(Self {
            spec: spec.clone(),
            images: images.transpose()?,
            goal_entries: goal_entries.map(|entries| (entries, settings.hindsight_share)),
            hindsight: None,
            successes,
            sequences,
            priorities: priorities.transpose()?,
            ring,
            n_steps,
            recency,
            room,
        })
    }

    /// Turns on hindsight replay with an environment's `goals`, if the settings allow it and the
    /// observations have goals. [`store`](Self::store) does this by itself.
    pub fn set_goals(&mut self, goals: &Goals) {
        if let Some((entries, share)) = self.goal_entries.take() {
            self.hindsight = Some(Hindsight { entries, share, goals: goals.clone() });
        }
    }

    /// With hindsight replay, notes what achieving a goal brings in a rollout, and gives its reward.
    pub(crate) fn observe_successes(&mut self, rollout: &Experience) -> Result<Option<f32>> {
        let known = self.successes.as_mut().zip(rollout.goals());
        known.map(|(successes, goals)| successes.observe(rollout, goals)).transpose()
    }

    /// The steps that it can draw from.
    pub fn len(&self) -> usize {
        self.ring.played()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The steps that were ever added, including those that have been overwritten.
    pub fn stored(&self) -> u64 {
        self.ring.stored()
    }

    /// The bytes that it takes when full. Each episode that is truncated before the time limit adds
    /// an observation to that. For images it starts at one new frame a step, and rises if the
    /// steps bring more.
    pub fn bytes(&self) -> u64 {
        self.room.bytes()
    }

    /// Adds a step, in place of the oldest if it is full. Several workers must take turns, always
    /// in the same order.
    ///
    /// Images that bring more than one new frame a step are refused once they show that the full
    /// buffer would not fit in this machine, usually after 1,000 steps.
    pub fn push(&mut self, step: Transition) -> Result<()> {
        let Transition { observation, action, rewards, next_observation, starts, terminated } =
            step;
        let entry = Entry { observation, next_observation, starts, terminated, is_played: true };
        self.check(&entry, action, rewards)?;
        self.add(entry, |steps, slot| {
            (0..steps.columns().count()).for_each(|column| steps.row_mut(column, slot).fill(0.0));
            steps.row_mut(ACTIONS, slot).copy_from_slice(action);
            steps.row_mut(REWARDS, slot).copy_from_slice(rewards);
        })
    }

    /// Adds a full rollout of all the workers.
    pub fn store(&mut self, experience: &Experience) -> Result<()> {
        let (workers, horizon) = (self.ring.stride(), experience.horizon());
        if experience.workers().len() != workers {
            return Err(Error::Invalid(format!("the buffer takes rollouts of {workers} workers")));
        }
        experience.goals().into_iter().for_each(|goals| self.set_goals(goals));
        for row in (0..horizon).flat_map(|t| (0..workers).map(move |i| i * horizon + t)) {
            let rewards = experience.player_rewards(row);
            let bootstraps =
                |agent| experience.status(row, agent).bootstraps(experience.bootstraps(row));
            let entry = Entry {
                observation: experience.observation(row),
                next_observation: experience.next_observation(row),
                starts: experience.starts(row),
                terminated: !(0..rewards.len()).any(bootstraps),
                is_played: experience.is_played(row),
            };
            self.check(&entry, experience.action(row), rewards)?;
            self.add(entry, |steps, slot| {
                steps.copy_rows(slot, experience.table(), row..row + 1);
                // When the episode terminates, so does every agent that is still playing. That goes
                // into their statuses, because the joint step is not stored as terminated if any
                // agent was truncated in it.
                if let (false, Some(at)) =
                    (experience.bootstraps(row), steps.find(Column::STATUSES))
                {
                    let playing = steps.row_mut(at, slot).iter_mut().filter(|code| **code == 0.0);
                    playing.for_each(|code| *code = f32::from(Status::Terminated as u8));
                }
            })?;
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, step: Entry, fill: impl FnOnce(&mut Table, usize)) -> Result<()> {
        let (slot, emptied) = match &mut self.images {
            None => self.ring.push(step, fill),
            Some(images) => {
                let stored = self.ring.stored();
                let worker = (stored % self.ring.stride() as u64) as usize;
                // If nothing looks at what follows a termination, it needs no frame.
                let is_unseen = step.terminated && !self.ring.keeps_last_observations();
                let next_observation =
                    if is_unseen { step.observation } else { step.next_observation };
                let step = Entry { next_observation, ..step };
                self.ring.push(images.keep(step, (worker, stored), &mut self.room)?, fill)
            }
        };
        if let Some(priorities) = &mut self.priorities {
            if step.is_played {
                priorities.admit(slot)
            } else {
                priorities.forget(slot)
            }
            emptied.into_iter().for_each(|slot| priorities.forget(slot));
        }
        Ok(())
    }

    /// Draws `rows` windows into `batch`, with replacement. `scaler` encodes their observations,
    /// and scales and discounts their rewards. A batch of sequences has the rows that the settings
    /// give it instead.
    pub fn sample(
        &self,
        rows: usize,
        scaler: &Scaler,
        rng: &mut Rng,
        batch: &mut Batch,
    ) -> Result<()> {
        self.sample_on(Executor::SERIAL, rows, scaler, rng, batch)
    }

    pub(crate) fn sample_on(
        &self,
        executor: Executor,
        rows: usize,
        scaler: &Scaler,
        rng: &mut Rng,
        batch: &mut Batch,
    ) -> Result<()> {
        if self.is_empty() {
            return Err(Error::Invalid("the replay buffer is empty: store a step first".into()));
        }
        batch.clear(scaler);
        let (ring, priorities, hindsight) =
            (&self.ring, self.priorities.as_ref(), self.hindsight.as_ref());
        match &self.sequences {
            Some(sequences) => sequences.draw(ring, hindsight, rng, batch),
            None => sampling::draw(ring, (priorities, hindsight), self.recency, rows, rng, batch),
        }
        if let Some((hindsight, successes)) = hindsight.zip(self.successes.as_ref()) {
            hindsight.find_outcomes(ring, self.n_steps, batch)?;
            for outcome in &mut batch.relabelled.outcomes {
                outcome.terminated |= successes.terminates(outcome.reward);
            }
        }
        sampling::relabel(ring, self.n_steps, scaler, batch);
        if self.sequences.is_some() {
            Sequences::link_next_observations(batch);
        }
        sampling::encode(ring, (self.images.as_ref(), hindsight), scaler, executor, batch);
        Ok(())
    }

    /// Sets the priorities of a batch's steps from its [`errors`](Batch::errors). Call it before
    /// storing more, which may replace those steps.
    pub fn reprioritize(&mut self, batch: &Batch) -> Result<()> {
        let Some(priorities) = &mut self.priorities else { return Ok(()) };
        let rows = batch.slots.iter().zip(&batch.errors);
        rows.filter(|&(&slot, _)| self.ring.holds(slot))
            .try_for_each(|(&slot, &error)| priorities.update(slot, error))
    }

    /// Keeps the priorities in step with TD errors that are `factor` times as large from now on.
    pub(crate) fn rescale_errors(&mut self, factor: f32) {
        self.priorities.iter_mut().for_each(|priorities| priorities.rescale_errors(factor));
    }

    fn check(&self, step: &Entry, action: &[f32], rewards: &[f32]) -> Result<()> {
        let EnvSpec { observations, actions, .. } = &self.spec;
        let (size, agents) = (observations.size(), self.ring.steps().width(REWARDS));
        let lens = [step.observation, step.next_observation, action, rewards].map(<[_]>::len);
        if lens == [size, size, actions.size(), agents] && actions.holds_actions(action) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "a step needs observations of {size} numbers, {agents} rewards, and {actions} as its action"
        )))
    }
}

impl State for Memory {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        if archive.is_snapshot() {
            return Ok(());
        }
        self.ring.visit(archive)?;
        if let Some(images) = &mut self.images {
            let (stored, room) = (self.ring.stored(), &mut self.room);
            archive.within("frames", |archive| images.visit(archive, stored, room))?;
            if archive.is_loading() && stored > 0 {
                archive.require(self.ring.observations().iter().all(|all| images.holds(all)))?;
            }
        }
        archive.field("successes", &mut self.successes)?;
        archive.field("priorities", &mut self.priorities)?;
        let Some(priorities) = self.priorities.as_ref().filter(|_| archive.is_loading()) else {
            return Ok(());
        };
        archive.require(priorities.is_valid(self.ring.steps().rows(), |slot| self.ring.holds(slot)))
    }
}
