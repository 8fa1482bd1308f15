//! The terms that the methods' losses share.

use swingup_nn::{Distribution, Distributions};

/// The mean entropy of the first `rows` policies.
pub fn mean_entropy(policies: &Distributions, rows: usize) -> f32 {
    (0..rows).map(|row| policies.row(row).entropy()).sum::<f32>() / rows as f32
}

/// The policy gradient (Williams 1992; Sutton et al. 2000) with an entropy bonus (Mnih et al.
/// 2016, section 4), as a loss. Adds its slopes to `slopes`.
#[inline]
pub fn policy_gradient(
    policy: Distribution,
    action: &[f32],
    advantage: f32,
    entropy_weight: f32,
    slopes: &mut [f32],
) -> f32 {
    policy.add_log_prob_slope(action, -advantage, slopes);
    -advantage * policy.log_prob(action) + entropy_bonus(policy, entropy_weight, slopes)
}

/// The entropy bonus, as a loss. Adds its slopes to `slopes`.
#[inline]
pub fn entropy_bonus(policy: Distribution, weight: f32, slopes: &mut [f32]) -> f32 {
    if weight == 0.0 {
        return 0.0;
    }
    policy.add_entropy_slope(-weight, slopes);
    -weight * policy.entropy()
}
