//! The three stages from a replay buffer to a batch: draw, relabel and encode.

use swingup_core::{Column, Executor, Rng, Scaler, Step, Window, gather};

use crate::Batch;
use crate::hindsight::Hindsight;
use crate::images::Images;
use crate::priorities::Priorities;
use crate::ring::{ACTIONS, EXTRAS, REWARDS, Ring};

/// In batches of at least this many numbers, a second thread encodes the next observations.
const NUMBERS_WORTH_A_THREAD: usize = 1 << 13;

/// Any step that can be drawn. Its age, as a share of the buffer, is a uniform number to the power
/// of 1 + `recency`. That emphasises recent experience, as Wang and Ross 2019 do in another way.
#[inline]
pub(crate) fn random_slot(ring: &Ring, recency: f32, rng: &mut Rng) -> usize {
    loop {
        let age = if recency == 0.0 {
            rng.below(ring.len())
        } else {
            (rng.uniform(0.0, 1.0).powf(1.0 + f64::from(recency)) * ring.len() as f64) as usize
        };
        let slot = ring.back(age);
        if ring.is_played(slot) {
            return slot;
        }
    }
}

/// Chooses the step that each row begins with, its importance weight, and any new goal.
pub(crate) fn draw(
    ring: &Ring,
    (priorities, hindsight): (Option<&Priorities>, Option<&Hindsight>),
    recency: f32,
    rows: usize,
    rng: &mut Rng,
    batch: &mut Batch,
) {
    if let Some(priorities) = priorities {
        priorities.draw(rows, ring.stored(), rng, batch);
    } else {
        batch.slots.extend((0..rows).map(|_| random_slot(ring, recency, rng)));
        batch.weights.resize(rows, 1.0);
    }
    if let Some(hindsight) = hindsight {
        batch.new_goals.extend(batch.slots.iter().map(|&slot| hindsight.draw(ring, slot, rng)));
    }
}

/// Works out what each row's target is made of: the rewards of up to `n_steps` steps, the discount
/// after them, and the step whose next observation follows. A row with a new goal takes the
/// outcomes that hindsight has found for it.
pub(crate) fn relabel(ring: &Ring, n_steps: usize, scaler: &Scaler, batch: &mut Batch) {
    let (steps, gamma) = (ring.steps(), scaler.gamma());
    let (rewards, agents) = (steps.column(REWARDS), steps.width(REWARDS));
    let serial = |&slot: &usize| ring.stored() - 1 - ring.back(slot) as u64;
    batch.serials.extend(batch.slots.iter().map(serial));
    let log_probs = steps.find(Column::LOG_PROBS);
    if n_steps == 1 && agents == 1 && batch.new_goals.is_empty() && log_probs.is_none() {
        // The usual case, in which a small network would notice the cost of the general one.
        batch.last_slots.extend_from_slice(&batch.slots);
        batch.windows.extend(batch.slots.iter().map(|&slot| {
            Window::EMPTY.then(scaler.scale_reward(rewards[slot]), gamma, ring.bootstraps(slot, 0))
        }));
        return;
    }
    let mut outcomes = batch.relabelled.outcomes.iter().copied();
    for agent in 0..agents {
        for (row, &first) in batch.slots.iter().enumerate() {
            let has_new_goal = batch.has_new_goal(row);
            let (mut window, mut last) = (Window::EMPTY, first);
            ring.walk(first, batch.window_limit(row, n_steps), |slot| {
                let outcome = has_new_goal.then(|| outcomes.next()).flatten();
                let Step { reward, terminated, .. } =
                    outcome.unwrap_or(Step::new(rewards[slot * agents + agent], false));
                // A window stops at the step that achieved its goal. If the episode terminated
                // there, it failed or reached that goal too, so the termination stands.
                let bootstraps = !terminated && ring.bootstraps(slot, agent);
                (window, last) =
                    (window.then(scaler.scale_reward(reward), gamma, bootstraps), slot);
            });
            batch.windows.push(window);
            if agent == 0 {
                batch.last_slots.push(last);
            }
        }
        let Some(log_probs) = log_probs else { continue };
        for (row, &first) in batch.slots.iter().enumerate() {
            let mut entropies = Window::EMPTY;
            // The policy that acted had another goal, so its entropy says nothing under a new one.
            let has_new_goal = batch.has_new_goal(row);
            ring.walk(first, if has_new_goal { 1 } else { n_steps }, |slot| {
                // An action's value leaves out the entropy of that action itself.
                let entropy = if slot == first { 0.0 } else { -steps.row(log_probs, slot)[agent] };
                entropies = entropies.then(entropy, gamma, true);
            });
            batch.window_entropies.push(entropies.reward);
        }
    }
}

/// Gathers the columns of each row, and turns its observations into a network's inputs.
pub(crate) fn encode(
    ring: &Ring,
    (images, hindsight): (Option<&Images>, Option<&Hindsight>),
    scaler: &Scaler,
    executor: Executor,
    batch: &mut Batch,
) {
    let Batch { slots, last_slots, is_lead_in, new_goals, observations, next_observations, .. } =
        batch;
    let (steps, size, [raw, next_raw]) = (ring.steps(), ring.observation_size(), &mut batch.raw);
    let (actions, width) = (steps.column(ACTIONS), steps.width(ACTIONS));
    gather(&mut batch.actions, width, slots.iter().map(|slot| &actions[slot * width..]));
    if !batch.extras.columns().eq(steps.columns().skip(EXTRAS)) {
        batch.extras = steps.empty_like(EXTRAS);
    }
    batch.extras.gather(steps, slots);

    let encode = |[kept, whole]: &mut [Vec<f32>; 2], inputs: &mut Vec<f32>| {
        hindsight.iter().for_each(|hindsight| hindsight.substitute(ring, new_goals, kept));
        match images {
            Some(images) => images.encode(kept, scaler.encoder(), whole, inputs),
            None => scaler.encoder().encode(kept, inputs),
        }
    };
    let next_observation = |(row, &last): (usize, &usize)| match is_lead_in.get(row) {
        Some(true) => ring.observation(slots[row]),
        _ => ring.next_observation(last),
    };
    let is_large = observations.len() >= NUMBERS_WORTH_A_THREAD;
    executor.at_most(1 + usize::from(is_large)).both(
        |_| {
            gather(&mut raw[0], size, slots.iter().map(|&slot| ring.observation(slot)));
            encode(raw, observations);
        },
        |_| {
            gather(&mut next_raw[0], size, last_slots.iter().enumerate().map(next_observation));
            encode(next_raw, next_observations);
        },
    );
}
