use crate::statistics::{bootstrap_interval, probability_of_improvement};

/// With three seeds a side, one of two equal methods wins every pairing once in ten times.
pub(crate) const TRUSTED_SEEDS: usize = 5;

/// How often a seed of one method beats a seed of another (Agarwal et al. 2021).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Improvement {
    /// In whole percent, with ties counted half.
    pub percent: f64,
    /// Its 95% bootstrap interval, if each method has several seeds.
    pub interval: Option<(f64, f64)>,
    /// Whether the interval lies above 50%, from at least five seeds a side.
    pub is_clear: bool,
}

impl Improvement {
    /// Of `ours` over `theirs`, and its mirror image. Each needs at least one score.
    pub fn both_ways(ours: &[f64], theirs: &[f64]) -> [Self; 2] {
        // A pair is resampled in one order, whichever is named first.
        if ours > theirs {
            let [theirs, ours] = Self::both_ways(theirs, ours);
            return [ours, theirs];
        }
        let whole = |chance: f64| (100.0 * chance).round();
        let percent = whole(probability_of_improvement(ours, theirs));
        let bounds =
            bootstrap_interval([ours, theirs], |[a, b]| Some(probability_of_improvement(a, b)));
        let interval = bounds.map(|(low, high)| (whole(low), whole(high)));
        let trusted = bounds.filter(|_| ours.len().min(theirs.len()) >= TRUSTED_SEEDS);
        [
            Self { percent, interval, is_clear: trusted.is_some_and(|(low, _)| low > 0.5) },
            Self {
                percent: 100.0 - percent,
                interval: interval.map(|(low, high)| (100.0 - high, 100.0 - low)),
                is_clear: trusted.is_some_and(|(_, high)| high < 0.5),
            },
        ]
    }
}
