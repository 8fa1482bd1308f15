//! The diagonal Gaussian distribution of an action's real entries.

use swingup_core::copy_columns;

use crate::{Deviation, Head, exp, tanh};

/// ½ ln 2π.
pub(super) const LOG_ROOT_TAU: f32 = 0.918_938_5;
/// A learned log standard deviation is `center + radius * tanh(output / radius + shift)`, so it
/// stays in (-6, 2) and, unlike a clipped one, never loses its gradient.
const LOG_STD_CENTER: f32 = -2.0;
const LOG_STD_RADIUS: f32 = 4.0;

fn shift(initial_deviation: f32) -> f32 {
    ((initial_deviation.ln() - LOG_STD_CENTER) / LOG_STD_RADIUS).atanh()
}

/// What to add to the output of a learned standard deviation, so that it stays the same when its
/// head's initial deviation changes `from` one `to` another.
pub(crate) fn deviation_offset(from: f32, to: f32) -> f32 {
    LOG_STD_RADIUS * (shift(from) - shift(to))
}

/// A row of means and of standard deviations for each sample.
#[derive(Clone, Debug, Default)]
pub(super) struct Gaussians {
    /// Where each real entry lies in a whole action.
    pub entries: Vec<usize>,
    /// The log standard deviation, if it has no outputs.
    fixed_log: Option<f32>,
    /// Otherwise, this gives the initial one.
    shift: f32,
    bounded_mean: bool,
    pub means: Vec<f32>,
    pub logs: Vec<f32>,
    pub deviations: Vec<f32>,
}

impl Gaussians {
    /// For the Gaussian part of `head`, or with no entries if it has none.
    pub fn new(head: &Head) -> Self {
        let Some(&Head::Gaussian { deviation, initial_deviation, bounded_mean, .. }) =
            head.gaussian()
        else {
            return Self::default();
        };
        Self {
            entries: head.real_entries(),
            fixed_log: (deviation == Deviation::Fixed).then(|| initial_deviation.ln()),
            shift: shift(initial_deviation),
            bounded_mean,
            ..Self::default()
        }
    }

    /// Reads `rows` rows of outputs that lie `stride` apart.
    #[inline]
    pub fn set(&mut self, outputs: &[f32], rows: usize, stride: usize) {
        let size = self.entries.len();
        let columns = |first: usize, into: &mut Vec<f32>| {
            into.resize(rows * size, 0.0);
            copy_columns((into, size), (&outputs[first..], stride), rows, size);
        };
        columns(0, &mut self.means);
        if self.bounded_mean {
            tanh(&mut self.means);
        }
        if let Some(log) = self.fixed_log {
            self.logs.resize(rows * size, log);
        } else {
            columns(size, &mut self.logs);
            self.logs.iter_mut().for_each(|output| *output = *output / LOG_STD_RADIUS + self.shift);
            tanh(&mut self.logs);
            self.logs.iter_mut().for_each(|log| *log = LOG_STD_CENTER + LOG_STD_RADIUS * *log);
        }
        self.deviations.clone_from(&self.logs);
        exp(&mut self.deviations);
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> Gaussian<'_> {
        let size = self.entries.len();
        let span = row * size..(row + 1) * size;
        let (means, logs) = (&self.means[span.clone()], &self.logs[span.clone()]);
        Gaussian { batch: self, means, logs, deviations: &self.deviations[span] }
    }
}

/// One row. Its methods are those of [`Distribution`](super::Distribution).
#[derive(Clone, Copy)]
pub(super) struct Gaussian<'a> {
    batch: &'a Gaussians,
    means: &'a [f32],
    logs: &'a [f32],
    pub deviations: &'a [f32],
}

impl Gaussian<'_> {
    /// Sets each real entry from the standard normal noise that `noise` makes of its old value.
    #[inline(always)]
    pub fn shift_noise(self, action: &mut [f32], mut noise: impl FnMut(f32) -> f32) {
        for (i, &entry) in self.batch.entries.iter().enumerate() {
            action[entry] = self.means[i] + self.deviations[i] * noise(action[entry]);
        }
    }

    #[inline(always)]
    pub fn log_prob(self, action: &[f32]) -> f32 {
        let each = self.batch.entries.iter().enumerate();
        each.map(|(i, &at)| {
            -0.5 * self.z_score(action[at], i).powi(2) - self.logs[i] - LOG_ROOT_TAU
        })
        .sum()
    }

    #[inline(always)]
    pub fn add_log_prob_slope(self, action: &[f32], weight: f32, slopes: &mut [f32]) {
        self.add_slopes(weight, slopes, |i| {
            let z_score = self.z_score(action[self.batch.entries[i]], i);
            (z_score / self.deviations[i], z_score * z_score - 1.0)
        });
    }

    #[inline(always)]
    pub fn entropy(self) -> f32 {
        self.logs.iter().map(|log| log + LOG_ROOT_TAU + 0.5).sum()
    }

    #[inline(always)]
    pub fn kl_from(self, old: Self) -> f32 {
        (0..self.means.len())
            .map(|i| self.logs[i] - old.logs[i] + 0.5 * (self.mean_square_z_score(old, i) - 1.0))
            .sum()
    }

    #[inline(always)]
    pub fn add_kl_slope(self, old: Self, weight: f32, slopes: &mut [f32]) {
        self.add_slopes(weight, slopes, |i| {
            let of_mean = -self.z_score(old.means[i], i) / self.deviations[i];
            (of_mean, 1.0 - self.mean_square_z_score(old, i))
        });
    }

    #[inline(always)]
    pub fn add_fisher_product(self, tangents: &[f32], slopes: &mut [f32]) {
        let size = self.means.len();
        self.add_slopes(1.0, slopes, |i| {
            let (of_mean, of_log) = self.output_slopes(i);
            let log_tangent = tangents.get(size + i).map_or(0.0, |tangent| tangent * of_log);
            (tangents[i] * of_mean / self.deviations[i].powi(2), 2.0 * log_tangent)
        });
    }

    /// How many standard deviations `value` lies above the mean of entry `i`.
    #[inline(always)]
    fn z_score(self, value: f32, i: usize) -> f32 {
        (value - self.means[i]) / self.deviations[i]
    }

    /// The mean squared distance of `other`'s samples, in this one's standard deviations.
    #[inline(always)]
    fn mean_square_z_score(self, other: Self, i: usize) -> f32 {
        (other.deviations[i] / self.deviations[i]).powi(2) + self.z_score(other.means[i], i).powi(2)
    }

    /// The derivatives of entry `i`'s mean and log standard deviation by the outputs that set them.
    #[inline(always)]
    fn output_slopes(self, i: usize) -> (f32, f32) {
        let of_mean = if self.batch.bounded_mean { 1.0 - self.means[i].powi(2) } else { 1.0 };
        (of_mean, 1.0 - ((self.logs[i] - LOG_STD_CENTER) / LOG_STD_RADIUS).powi(2))
    }

    /// Carries the derivatives by each entry's mean and log standard deviation back to the outputs.
    #[inline(always)]
    pub fn add_slopes(
        self,
        weight: f32,
        slopes: &mut [f32],
        of_entry: impl Fn(usize) -> (f32, f32),
    ) {
        let size = self.means.len();
        for i in 0..size {
            let ((mean, log), (of_mean, of_log)) = (of_entry(i), self.output_slopes(i));
            slopes[i] += weight * mean * of_mean;
            // A fixed standard deviation has no output.
            if let Some(slope) = slopes.get_mut(size + i) {
                *slope += weight * log * of_log;
            }
        }
    }
}
