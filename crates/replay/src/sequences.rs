//! Drawing stretches of episodes for a recurrent network, with burn-in (Kapturowski et al. 2019).
//!
//! The rows of a sequence are its *lead-in*, its burn-in, and the steps that are learned from.
//! Next observations lie a window ahead of the steps, so a network that reads them would miss the
//! sequence's first observations. The lead-in rows supply those as their next observations.

use swingup_core::{Error, Result, Rng, limits};

use crate::hindsight::{Hindsight, NewGoal};
use crate::ring::Ring;
use crate::{Batch, ReplaySettings, sampling};

#[derive(Debug)]
pub(crate) struct Sequences {
    length: usize,
    burn_in: usize,
    n_steps: usize,
    recency: f32,
    /// The rows of a batch, which never change, so that no buffer grows.
    rows: usize,
}

impl Sequences {
    pub fn new(length: usize, settings: &ReplaySettings) -> Result<Self> {
        let ReplaySettings { sequences, burn_in, n_steps, recency, prioritized, .. } = *settings;
        let rows = sequences.saturating_mul(length.saturating_add(burn_in + n_steps));
        if prioritized {
            let problem =
                "must be false with `network.recurrent`, whose sequences have no priorities";
            return Err(Error::setting("agent.replay.prioritized", problem));
        }
        if length == 0 || rows > limits::BATCH {
            let problem =
                format!("gives batches of {rows} steps, and the limit is {}", limits::BATCH);
            return Err(Error::setting("agent.replay.sequences", problem));
        }
        Ok(Self { length, burn_in, n_steps, recency, rows })
    }

    /// Fills a batch's rows. Each sequence lies at a random place around a random step, so that
    /// an episode's first and last steps are drawn about as often as the others.
    pub fn draw(
        &self,
        ring: &Ring,
        hindsight: Option<&Hindsight>,
        rng: &mut Rng,
        batch: &mut Batch,
    ) {
        while batch.slots.len() < self.rows {
            let anchor = sampling::random_slot(ring, self.recency, rng);
            let offset = rng.below(self.length);
            let before = (offset + self.burn_in).min(ring.steps_before(anchor));
            let after = (self.length - 1 - offset).min(ring.steps_after(anchor));
            let (first, steps) = (ring.earlier(anchor, before), before + 1 + after);
            let goal = hindsight
                .and_then(|hindsight| hindsight.draw(ring, ring.later(anchor, after), rng));
            let room = self.rows - batch.slots.len();
            let mut push = |step: usize, is_lead_in: bool| {
                batch.slots.push(ring.later(first, step));
                batch.is_lead_in.push(is_lead_in);
                batch.parents.push(u32::from(step > 0));
                batch.weights.push(f32::from(!is_lead_in && step + offset >= before));
                if hindsight.is_some() {
                    batch.new_goals.push(goal.map(|NewGoal { slot, steps_ahead }| NewGoal {
                        slot,
                        steps_ahead: steps_ahead + steps - 1 - step,
                    }));
                }
            };
            let (mut first_window, goal_step) = (0, goal.map(|goal| goal.steps_ahead + steps));
            ring.walk(first, self.n_steps.min(goal_step.unwrap_or(usize::MAX)), |_| {
                first_window += 1
            });
            let rows = (0..first_window).map(|step| (step, true));
            let rows = rows.chain((0..steps).map(|step| (step, false)));
            rows.take(room).for_each(|(step, is_lead_in)| push(step, is_lead_in));
        }
        // A loss is then a mean over the steps that are learned from.
        let scale = self.rows as f32 / batch.weights.iter().sum::<f32>().max(1.0);
        batch.weights.iter_mut().for_each(|weight| *weight *= scale);
    }

    /// Links the next observations, once each row's window is known. Near an episode's end several
    /// windows stop at the same step, and their rows then share a parent.
    pub fn link_next_observations(batch: &mut Batch) {
        for row in 0..batch.rows() {
            let parent = match batch.is_lead_in[row] {
                true => batch.parents[row],
                false
                    if batch.is_lead_in[row - 1]
                        || batch.last_slots[row - 1] != batch.last_slots[row] =>
                {
                    1
                }
                false => batch.next_parents[row - 1] + 1,
            };
            batch.next_parents.push(parent);
        }
    }
}
