use swingup_core::{Executor, Experience, Scaler, Window};

use crate::frames::Frames;
use crate::ring::Ring;

/// From batches of this many numbers on, a second thread reads the next observations.
const NUMBERS_WORTH_A_THREAD: usize = 1 << 13;

/// Steps that are ready to learn from: observations are encoded and rewards scaled. Its buffers
/// are reused from one batch to the next.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// What was seen.
    pub observations: Vec<f32>,
    /// What was done.
    pub actions: Vec<f32>,
    /// The rewards that followed, and the discount of whatever follows them. In a game, these are
    /// the first agent's for every row, then the second's, and so on.
    pub windows: Vec<Window>,
    /// What was seen after each window. It means nothing where the discount is 0.
    pub next_observations: Vec<f32>,
    /// What each row's loss should be multiplied by: 1 unless draws are prioritised.
    pub weights: Vec<f32>,
    /// For the learner to fill with each row's error. It is empty unless draws are prioritised.
    pub errors: Vec<f32>,
    /// What the rewards were multiplied by.
    pub reward_scale: f32,
    /// For each row that came from a memory, the number of steps that were stored before it.
    pub serials: Vec<u64>,
    /// The slots of each window's first and last step.
    pub(crate) slots: Vec<usize>,
    last_slots: Vec<usize>,
    raw: [Vec<f32>; 2],
}

impl Batch {
    /// The number of steps.
    pub fn rows(&self) -> usize {
        self.weights.len()
    }

    /// Becomes the steps of a rollout, one row each.
    pub(crate) fn set_rollout(&mut self, experience: &Experience, scaler: &Scaler) {
        self.clear(scaler);
        scaler.encoder().encode(&experience.observations, &mut self.observations);
        scaler.encoder().encode(&experience.next_observations, &mut self.next_observations);
        self.actions.clone_from(&experience.actions);
        for player in 0..experience.player_rewards(0).len() {
            self.windows.extend(experience.bootstraps.iter().enumerate().map(
                |(row, &bootstraps)| {
                    let reward = scaler.reward_scale() * experience.player_rewards(row)[player];
                    Window::EMPTY.then(reward, scaler.gamma(), bootstraps)
                },
            ));
        }
        self.weights.resize(experience.rows(), 1.0);
    }

    pub(crate) fn clear(&mut self, scaler: &Scaler) {
        self.windows.clear();
        self.weights.clear();
        self.errors.clear();
        self.serials.clear();
        self.slots.clear();
        self.last_slots.clear();
        self.reward_scale = scaler.reward_scale();
    }

    /// Reads the windows that begin at the slots that have been drawn.
    pub(crate) fn read(
        &mut self,
        ring: &Ring,
        frames: Option<&Frames>,
        n_steps: usize,
        scaler: &Scaler,
        executor: Executor,
    ) {
        let window =
            |slot, player| ring.window((slot, player), n_steps, self.reward_scale, scaler.gamma());
        for &slot in &self.slots {
            let (window, last) = window(slot, 0);
            self.windows.push(window);
            self.last_slots.push(last);
            self.serials.push(ring.stored() - 1 - ring.back(slot) as u64);
        }
        for player in 1..ring.players() {
            self.windows.extend(self.slots.iter().map(|&slot| window(slot, player).0));
        }
        let encode = |raw: &[f32], into: &mut Vec<f32>| match frames {
            Some(frames) => frames.read(raw, into),
            None => scaler.encoder().encode(raw, into),
        };
        let (seen, done) = ring.sizes();
        gather(&mut self.actions, done, &self.slots, |slot| ring.action(slot));
        let [raw, next_raw] = &mut self.raw;
        let is_large = self.observations.len() >= NUMBERS_WORTH_A_THREAD;
        executor.at_most(1 + usize::from(is_large)).both(
            |_| {
                gather(raw, seen, &self.slots, |slot| ring.observation(slot));
                encode(raw, &mut self.observations);
            },
            |_| {
                gather(next_raw, seen, &self.last_slots, |slot| ring.next_observation(slot));
                encode(next_raw, &mut self.next_observations);
            },
        );
    }
}

/// Replaces `into` by the row of each slot.
#[inline]
fn gather<'a>(
    into: &mut Vec<f32>,
    width: usize,
    slots: &[usize],
    row: impl Fn(usize) -> &'a [f32],
) {
    into.resize(slots.len() * width, 0.0);
    // With a width that the compiler knows, a short row is a move or two, not a call of `memcpy`.
    macro_rules! copy_rows {
        ($($known:literal)*) => {
            match width {
                $($known => copy_rows(into, $known, slots, row),)*
                _ => copy_rows(into, width, slots, row),
            }
        };
    }
    copy_rows!(1 2 3 4 5 6 7 8);
}

#[inline(always)]
fn copy_rows<'a>(
    into: &mut [f32],
    width: usize,
    slots: &[usize],
    row: impl Fn(usize) -> &'a [f32],
) {
    for (into, &slot) in into.chunks_exact_mut(width).zip(slots) {
        into.copy_from_slice(&row(slot)[..width]);
    }
}
