use swingup_core::settings::{Allowed, Setting};
use swingup_core::{
    Archive, EnvSpec, Error, Executor, Experience, Result, Rng, Scaler, Space, State, limits,
};

use crate::frames::Frames;
use crate::priorities::Priorities;
use crate::ring::{Ring, kept_size};
use crate::room::{NOT_GRANTED, Room, refusal};
use crate::sum_tree::SumTree;
use crate::{Batch, ReplaySettings, Transition};

/// The latest steps of some workers (Lin 1992), to be drawn uniformly or by priority.
///
/// It keeps raw data, each observation once, and each frame of a stack once. A game's joint step is
/// one step. Its room is reserved at the start, but touched only as it fills.
#[derive(Debug)]
pub struct Memory {
    spec: EnvSpec,
    ring: Ring,
    frames: Option<Frames>,
    /// The places of the frames of the step that is being stored.
    handles: [Vec<f32>; 2],
    priorities: Option<Priorities>,
    n_steps: usize,
    room: Room,
}

impl Memory {
    /// An empty memory for `workers`. One that would not fit in this machine is refused.
    pub fn new(spec: &EnvSpec, workers: usize, settings: &ReplaySettings) -> Result<Self> {
        spec.check()?;
        workers.check("workers", Allowed::count(limits::WORKERS))?;
        settings.check("agent.replay", Allowed::ANY)?;
        let ReplaySettings { capacity, prioritized, n_steps, .. } = *settings;
        if capacity < workers {
            let problem = format!("is {capacity}, but must hold a step of all {workers} workers");
            return Err(Error::setting("agent.replay.capacity", problem));
        }
        let tree_bytes = if prioritized { SumTree::bytes(capacity + workers) } else { 0 };
        let image = if let Space::Image(image) = &spec.observations { Some(image) } else { None };
        let frame_bytes =
            image.map_or(0, |image| Frames::bytes(image, workers, capacity + workers));
        let bytes = Ring::bytes(spec, workers, capacity) + tree_bytes + frame_bytes;
        let mut room = Room::default();
        room.claim(bytes).map_err(|reason| refusal(bytes, &reason))?;
        let refusal = || refusal(bytes, NOT_GRANTED);
        let ring = Ring::new(spec, workers, capacity).ok_or_else(refusal)?;
        let priorities =
            prioritized.then(|| Priorities::new(ring.slots(), settings).ok_or_else(refusal));
        let frames =
            image.map(|image| Frames::new(image, workers, ring.slots()).ok_or_else(refusal));
        Ok(Self {
            spec: spec.clone(),
            frames: frames.transpose()?,
            handles: [(); 2].map(|()| vec![0.0; kept_size(spec)]),
            priorities: priorities.transpose()?,
            ring,
            n_steps,
            room,
        })
    }

    /// The steps that it holds.
    pub fn len(&self) -> usize {
        self.ring.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The steps that it has ever been given.
    pub fn stored(&self) -> u64 {
        self.ring.stored()
    }

    /// The bytes that it takes when full. Each episode that is cut off before the time limit adds
    /// an observation to that. For images it starts at one new frame a step, and rises if the
    /// steps bring more.
    pub fn bytes(&self) -> u64 {
        self.room.bytes()
    }

    /// Adds a step, in place of the oldest if it is full. Several workers must take turns, always
    /// in the same order.
    ///
    /// Images that bring more than one new frame a step are refused once they show that the full
    /// memory would not fit in this machine, usually after 1,000 steps.
    pub fn push(&mut self, step: Transition) -> Result<()> {
        self.check(&step)?;
        let (count, [seen, next]) = (self.ring.stored(), &mut self.handles);
        let (slot, emptied) = match &mut self.frames {
            None => self.ring.push(step),
            Some(frames) => {
                frames.make_room(count, &mut self.room)?;
                let worker = (count % self.ring.stride() as u64) as usize;
                frames.keep(step.observation, worker, count, seen);
                // Nothing looks at what follows a true ending, so it needs no frame.
                let following =
                    if step.terminated { step.observation } else { step.next_observation };
                frames.keep(following, worker, count, next);
                self.ring.push(Transition { observation: seen, next_observation: next, ..step })
            }
        };
        if let Some(priorities) = &mut self.priorities {
            priorities.admit(slot);
            emptied.into_iter().for_each(|slot| priorities.forget(slot));
        }
        Ok(())
    }

    /// Adds a full rollout of all the workers.
    pub fn store(&mut self, experience: &Experience) -> Result<()> {
        let (workers, horizon) = (self.ring.stride(), experience.horizon());
        if experience.workers().len() != workers {
            return Err(Error::Invalid(format!("the memory takes rollouts of {workers} workers")));
        }
        let mut rows = (0..horizon).flat_map(|t| (0..workers).map(move |i| i * horizon + t));
        rows.try_for_each(|row| {
            self.push(Transition {
                observation: experience.observation(row),
                action: experience.action(row),
                rewards: experience.player_rewards(row),
                next_observation: experience.next_observation(row),
                starts: experience.starts[row],
                terminated: !experience.bootstraps[row],
            })
        })
    }

    /// Draws `rows` windows into `batch`, with replacement. `scaler` encodes their observations,
    /// and scales and discounts their rewards.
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
            return Err(Error::Invalid("the memory is empty: store a step first".into()));
        }
        batch.clear(scaler);
        if let Some(priorities) = &self.priorities {
            priorities.draw(rows, self.stored(), rng, batch);
        } else {
            let len = self.len();
            batch.slots.extend((0..rows).map(|_| self.ring.back(rng.below(len))));
            batch.weights.resize(rows, 1.0);
        }
        batch.read(&self.ring, self.frames.as_ref(), self.n_steps, scaler, executor);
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

    fn check(&self, step: &Transition) -> Result<()> {
        let EnvSpec { observations, actions, .. } = &self.spec;
        let (seen, players) = (observations.size(), self.ring.players());
        let lens =
            [step.observation, step.next_observation, step.action, step.rewards].map(<[_]>::len);
        if lens == [seen, seen, actions.size(), players] && actions.holds_actions(step.action) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "a step needs observations of {seen} numbers, {players} rewards, and {actions} as its action"
        )))
    }
}

impl State for Memory {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        self.ring.visit(archive)?;
        if let Some(frames) = &mut self.frames {
            let (stored, room) = (self.ring.stored(), &mut self.room);
            archive.within("frames", |archive| frames.visit(archive, stored, room))?;
            if archive.is_loading() && stored > 0 {
                archive.require(self.ring.observations().iter().all(|all| frames.holds(all)))?;
            }
        }
        archive.field("priorities", &mut self.priorities)?;
        let Some(priorities) = self.priorities.as_ref().filter(|_| archive.is_loading()) else {
            return Ok(());
        };
        archive.require(priorities.fit(self.ring.slots_used(), |slot| self.ring.holds(slot)))
    }
}
