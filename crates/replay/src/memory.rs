use swingup_core::settings::{Allowed, Setting};
use swingup_core::{Archive, EnvSpec, Error, Experience, Result, Rng, Scaler, State, limits};

use crate::priorities::Priorities;
use crate::ring::Ring;
use crate::sum_tree::SumTree;
use crate::{Batch, ReplaySettings, Transition, room};

/// The latest steps of some workers (Lin 1992), to be drawn uniformly or by priority.
///
/// It keeps raw data, and each observation once. Its room is reserved at the start, but touched
/// only as it fills.
#[derive(Debug)]
pub struct Memory {
    ring: Ring,
    priorities: Option<Priorities>,
    n_steps: usize,
    bytes: u64,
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
        let bytes = Ring::bytes(spec, workers, capacity) + tree_bytes;
        room::check_fits(bytes)?;
        let refusal = || room::refusal(bytes, "the system does not grant that much");
        let ring = Ring::new(spec, workers, capacity).ok_or_else(refusal)?;
        let priorities =
            prioritized.then(|| Priorities::new(ring.slots(), settings).ok_or_else(refusal));
        Ok(Self { priorities: priorities.transpose()?, ring, n_steps, bytes })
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
    /// an observation to that.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Adds a step, in place of the oldest if it is full. Several workers must take turns, always
    /// in the same order.
    pub fn push(&mut self, step: Transition) -> Result<()> {
        let (slot, emptied) = self.ring.push(step)?;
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
                reward: experience.rewards[row],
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
        batch.read(&self.ring, self.n_steps, scaler);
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
}

impl State for Memory {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        self.ring.visit(archive)?;
        archive.field("priorities", &mut self.priorities)?;
        let Some(priorities) = self.priorities.as_ref().filter(|_| archive.is_loading()) else {
            return Ok(());
        };
        archive.require(priorities.fit(self.ring.slots_used(), |slot| self.ring.holds(slot)))
    }
}
