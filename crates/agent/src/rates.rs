//! Default learning rates, which follow the run's length.

use swingup_core::Schedule;

/// The length that default rates are for, until a run's own is known.
pub const USUAL_STEPS: u64 = 100_000;
/// An off-policy run of up to this many steps is still learning at its end.
const SHORT_RUN: f32 = 10_000.0;

/// A learning rate that starts at `first`, and falls over a run of `steps` so that its last policy
/// is settled. It is constant in a short run, and ends at a hundredth from [`USUAL_STEPS`] on.
pub fn settling_rate(first: f32, steps: u64) -> Schedule {
    falling_rate(first, (SHORT_RUN / steps as f32).powi(2).clamp(0.01, 1.0))
}

/// A learning rate that falls over the run from `first` to its `last_share`. Both ends are rounded,
/// so that they read well in a settings file.
pub fn falling_rate(first: f32, last_share: f32) -> Schedule {
    let rounded = |rate: f32| (1e7 * rate).round() / 1e7;
    Schedule::over_the_run(rounded(first), rounded(first * last_share))
}

/// For [`for_length`](swingup_nn::Algorithm::for_length): the `default` rate for a run of `steps`,
/// unless `rate` has been changed from the default.
pub fn fitted_rate(rate: Schedule, default: impl Fn(u64) -> Schedule, steps: u64) -> Schedule {
    if rate == default(USUAL_STEPS) { default(steps) } else { rate }
}
