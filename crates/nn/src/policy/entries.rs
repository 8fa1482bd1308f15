//! Which of a network's outputs belong to which entry of an action.

use std::ops::Range;

use swingup_core::Space;

use crate::{GaussianSettings, Head, argmax, tanh};

/// The outputs score the options of each discrete entry in turn, and then give the real entries.
#[derive(Clone, Debug)]
pub(super) struct ActionEntries {
    /// The place of each discrete entry, and the outputs of its options.
    discrete: Vec<(usize, Range<usize>)>,
    /// The number of all those options.
    pub logits: usize,
    /// The place of each real entry.
    pub real: Vec<usize>,
}

impl ActionEntries {
    pub fn new(actions: &Space) -> Self {
        let head = Head::new(actions, &GaussianSettings::default());
        Self {
            discrete: actions.discrete_entries(),
            logits: head.logits(),
            real: head.real_entries(),
        }
    }

    /// Takes the best option of each discrete entry, and the real entries as they are.
    #[inline]
    pub fn greedy(&self, outputs: &[f32], action: &mut [f32]) {
        for (entry, options) in &self.discrete {
            action[*entry] = argmax(&outputs[options.clone()]) as f32;
        }
        self.real
            .iter()
            .zip(&outputs[self.logits..])
            .for_each(|(&entry, &real)| action[entry] = real);
    }

    /// Passes the real entries of any number of `actions` through tanh.
    #[inline]
    pub fn squash(&self, actions: &mut [f32]) {
        if self.discrete.is_empty() {
            return tanh(actions);
        }
        for action in actions.chunks_exact_mut(self.discrete.len() + self.real.len()) {
            self.real.iter().for_each(|&entry| tanh(&mut action[entry..=entry]));
        }
    }

    /// The sum of the `values` of the options that `action` has chosen.
    pub fn sum_chosen(&self, values: &[f32], action: &[f32]) -> f32 {
        self.discrete.iter().map(|(entry, span)| values[span.start + action[*entry] as usize]).sum()
    }
}
