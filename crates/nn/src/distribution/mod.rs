//! Action distributions, with the slopes that carry a loss back to the network's outputs.

mod categorical;
mod gaussian;
mod squashed;

use categorical::{Categorical, Categoricals};
pub(crate) use gaussian::deviation_offset;
use gaussian::{Gaussian, Gaussians};
pub use squashed::Squashed;
use swingup_core::Rng;

use crate::Head;

/// The index of the largest value, and of the first among equals.
#[inline]
pub fn argmax(values: &[f32]) -> usize {
    (1..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}

/// The distribution of each row of a batch. Exponentials are taken once, for all rows together.
///
/// A logit of `f32::NEG_INFINITY` marks an illegal option, whose probability is exactly 0. A
/// discrete action with no legal option is uniform.
#[derive(Clone, Debug)]
pub struct Distributions {
    head: Head,
    categoricals: Option<Categoricals>,
    gaussians: Option<Gaussians>,
    /// The head's outputs, and those before the Gaussian's.
    outputs: usize,
    logits: usize,
}

impl Distributions {
    /// An empty batch.
    pub fn new(head: &Head) -> Self {
        Self {
            head: head.clone(),
            categoricals: head
                .categorical()
                .map(|_| Categoricals::new(head.counts(), head.discrete_entries())),
            gaussians: head.gaussian().map(|_| Gaussians::new(head)),
            outputs: head.outputs(),
            logits: head.logits(),
        }
    }

    /// The head that these come from.
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// Reads a batch of network outputs, whose rows hold `skip` other numbers first.
    #[inline]
    pub fn set(&mut self, outputs: &[f32], skip: usize) {
        self.set_columns(outputs, skip, skip + self.outputs);
    }

    /// Reads rows of `stride` outputs, of which the head's start at `first`.
    pub fn set_columns(&mut self, outputs: &[f32], first: usize, stride: usize) {
        let rows = outputs.len() / stride;
        if let Some(categoricals) = &mut self.categoricals {
            categoricals.set(&outputs[first..], rows, stride);
        }
        if let Some(gaussians) = &mut self.gaussians {
            gaussians.set(&outputs[first + self.logits..], rows, stride);
        }
    }

    /// The distribution of one row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> Distribution<'_> {
        Distribution { batch: self, row }
    }
}

/// A distribution over actions, whose discrete and real entries are independent. Each
/// `add_…_slope` adds `weight` times the gradient of that quantity to `slopes`, which has an entry
/// for each of the head's outputs.
#[derive(Clone, Copy)]
pub struct Distribution<'a> {
    batch: &'a Distributions,
    row: usize,
}

impl<'a> Distribution<'a> {
    /// The probability of each option of each discrete entry in turn.
    #[inline(always)]
    pub fn probabilities(self) -> &'a [f32] {
        self.discrete().map_or(&[], |part| part.probabilities)
    }

    /// Their logarithms, which are finite even for illegal options.
    #[inline(always)]
    pub fn log_probabilities(self) -> &'a [f32] {
        self.discrete().map_or(&[], |part| part.logs)
    }

    /// Draws an action.
    #[inline(always)]
    pub fn sample(self, rng: &mut Rng, action: &mut [f32]) {
        if let Some(part) = self.discrete() {
            part.sample(rng, action);
        }
        if let Some(part) = self.real() {
            part.shift_noise(action, |_| rng.normal());
        }
    }

    /// Turns standard normal noise in the real entries of an action into their values.
    #[inline(always)]
    pub fn shift_noise(self, action: &mut [f32]) {
        if let Some(part) = self.real() {
            part.shift_noise(action, |noise| noise);
        }
    }

    /// The logarithm of the probability, or density, of `action`.
    #[inline(always)]
    pub fn log_prob(self, action: &[f32]) -> f32 {
        self.discrete().map_or(-0.0, |part| part.log_prob(action))
            + self.real().map_or(-0.0, |part| part.log_prob(action))
    }

    /// For [`log_prob`](Self::log_prob).
    #[inline(always)]
    pub fn add_log_prob_slope(self, action: &[f32], weight: f32, slopes: &mut [f32]) {
        if let Some(part) = self.discrete() {
            part.add_log_prob_slope(action, weight, slopes);
        }
        if let Some(part) = self.real() {
            part.add_log_prob_slope(action, weight, &mut slopes[self.batch.logits..]);
        }
    }

    /// The entropy, in nats.
    #[inline(always)]
    pub fn entropy(self) -> f32 {
        self.discrete().map_or(-0.0, Categorical::entropy)
            + self.real().map_or(-0.0, Gaussian::entropy)
    }

    /// For [`entropy`](Self::entropy).
    #[inline(always)]
    pub fn add_entropy_slope(self, weight: f32, slopes: &mut [f32]) {
        if let Some(part) = self.discrete() {
            part.add_expectation_slope(|i| -part.logs[i], weight, slopes);
        }
        if let Some(part) = self.real() {
            part.add_slopes(weight, &mut slopes[self.batch.logits..], |_| (0.0, 1.0));
        }
    }

    /// For the expectation, in each discrete action, of a fixed `score` of its legal options.
    #[inline(always)]
    pub fn add_expectation_slope(
        self,
        score: impl Fn(usize) -> f32,
        weight: f32,
        slopes: &mut [f32],
    ) {
        if let Some(part) = self.discrete() {
            part.add_expectation_slope(score, weight, slopes);
        }
    }

    /// The Kullback-Leibler divergence KL(`old` ‖ this).
    #[inline(always)]
    pub fn kl_from(self, old: Self) -> f32 {
        self.discrete().zip(old.discrete()).map_or(-0.0, |(new, old)| new.kl_from(old))
            + self.real().zip(old.real()).map_or(-0.0, |(new, old)| new.kl_from(old))
    }

    /// For [`kl_from`](Self::kl_from).
    #[inline(always)]
    pub fn add_kl_slope(self, old: Self, weight: f32, slopes: &mut [f32]) {
        if let Some((new, old)) = self.discrete().zip(old.discrete()) {
            new.add_kl_slope(old, weight, slopes);
        }
        if let Some((new, old)) = self.real().zip(old.real()) {
            new.add_kl_slope(old, weight, &mut slopes[self.batch.logits..]);
        }
    }

    /// Adds the Fisher information of the outputs, times `tangents`, to `slopes`.
    #[inline(always)]
    pub fn add_fisher_product(self, tangents: &[f32], slopes: &mut [f32]) {
        self.add_expectation_slope(|i| tangents[i], 1.0, slopes);
        if let Some(part) = self.real() {
            let first = self.batch.logits;
            part.add_fisher_product(&tangents[first..], &mut slopes[first..]);
        }
    }

    #[inline(always)]
    fn discrete(self) -> Option<Categorical<'a>> {
        self.batch.categoricals.as_ref().map(|all| all.row(self.row))
    }

    #[inline(always)]
    fn real(self) -> Option<Gaussian<'a>> {
        self.batch.gaussians.as_ref().map(|all| all.row(self.row))
    }
}
