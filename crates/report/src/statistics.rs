//! Summaries of a few scores, after Agarwal et al. 2021, "Deep reinforcement learning at the edge
//! of the statistical precipice".

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const RESAMPLES: usize = 2_000;

/// The middle value, or the mean of the middle two. An empty list has none, and nor has one
/// with a NaN.
///
/// ```
/// use swingup_report::median;
///
/// assert_eq!(median(&[7.0, -900.0, 3.0]), Some(3.0));
/// assert_eq!(median(&[4.0, 1.0, 2.0, 9.0]), Some(3.0));
/// assert_eq!(median(&[]), None);
/// assert_eq!(median(&[1.0, 2.0, f64::NAN]), None);
/// ```
pub fn median(values: &[f64]) -> Option<f64> {
    if values.is_empty() || values.iter().any(|value| value.is_nan()) {
        return None;
    }
    let sorted = sorted(values.to_vec());
    Some(sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]))
}

pub(crate) fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// Divides before it adds, so that huge values do not overflow.
pub(crate) fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.map(|value| value / count).sum::<f64>().clamp(f64::MIN, f64::MAX)
}

/// The mean without the lowest and the highest quarter, each rounded down.
pub(crate) fn interquartile_mean(scores: &[f64]) -> Option<f64> {
    let (sorted, cut) = (sorted(scores.to_vec()), scores.len() / 4);
    let kept = &sorted[cut..scores.len() - cut];
    let lowest = *kept.first()?;
    Some(if lowest.is_finite() { mean(kept.iter().copied()) } else { lowest })
}

/// The probability that a score from `ours` is above one from `theirs`. A tie counts half.
pub(crate) fn probability_of_improvement(ours: &[f64], theirs: &[f64]) -> f64 {
    let sorted = sorted(theirs.to_vec());
    let half_wins =
        |our| sorted.partition_point(|x| x < our) + sorted.partition_point(|x| x <= our);
    ours.iter().map(half_wins).sum::<usize>() as f64 / (2 * ours.len() * theirs.len()) as f64
}

/// The 95% percentile bootstrap interval of `estimate`, with each group of scores resampled by
/// itself. There is none if a group has only one.
pub(crate) fn bootstrap_interval<const N: usize>(
    groups: [&[f64]; N],
    estimate: impl Fn(&[Vec<f64>; N]) -> Option<f64>,
) -> Option<(f64, f64)> {
    if groups.iter().any(|scores| scores.len() < 2) {
        return None;
    }
    // A fixed seed and order give the same scores the same interval on every page.
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let groups = groups.map(|scores| sorted(scores.to_vec()));
    let mut resamples = groups.clone();
    let estimates = (0..RESAMPLES).map(|_| {
        for (resample, scores) in resamples.iter_mut().zip(&groups) {
            resample.fill_with(|| scores[rng.random_range(0..scores.len())]);
        }
        estimate(&resamples)
    });
    let (estimates, tail) = (sorted(estimates.collect::<Option<_>>()?), RESAMPLES / 40);
    Some((estimates[tail], estimates[RESAMPLES - 1 - tail]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: [f64; 11] =
        [-142.0, -150.0, -163.0, -131.0, -900.0, -155.0, -148.0, -171.0, -139.0, -210.0, -150.0];
    const B: [f64; 7] = [-150.0, -180.0, -135.0, -400.0, -163.0, -190.0, -175.0];

    /// The expected values are from the `rliable` package, with 20,000 resamples.
    #[test]
    fn agrees_with_rliable() {
        assert!((interquartile_mean(&A).unwrap() + 154.14286).abs() < 1e-4);
        assert!((interquartile_mean(&B).unwrap() + 171.6).abs() < 1e-4);
        assert!((probability_of_improvement(&A, &B) - 0.65584).abs() < 1e-4);
        let (low, high) = bootstrap_interval([&B], |[b]| interquartile_mean(b)).unwrap();
        assert!((low + 267.0).abs() < 3.0 && (high + 152.0).abs() < 2.0, "{low} to {high}");
        let odds = |[a, b]: &[Vec<f64>; 2]| Some(probability_of_improvement(a, b));
        let (low, high) = bootstrap_interval([&A, &B], odds).unwrap();
        assert!((low - 0.3766).abs() < 0.02 && (high - 0.9091).abs() < 0.02, "{low} to {high}");
    }

    #[test]
    fn huge_scores_do_not_overflow() {
        assert_eq!(median(&[f64::MAX; 2]), Some(f64::MAX));
        assert_eq!(interquartile_mean(&[f64::MAX; 2]), Some(f64::MAX));
    }
}
