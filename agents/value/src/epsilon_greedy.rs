//! The policy that takes a uniform action with probability ε, and otherwise the best.

use swingup_core::Rng;
use swingup_nn::argmax;

/// Draws an action. Ties are broken at random, or a fresh table would only ever try the first.
pub(crate) fn draw(scores: &[f32], epsilon: f32, rng: &mut Rng) -> usize {
    if rng.chance(epsilon) {
        return rng.below(scores.len());
    }
    let best = argmax(scores);
    let mut ties = (best..scores.len()).filter(|&action| scores[action] == scores[best]);
    let pick = rng.below(ties.clone().count());
    ties.nth(pick).unwrap_or(best)
}

/// The expected value of the action that is drawn, when `greedy` is the one held to be best.
pub(crate) fn expected_value(values: &[f32], greedy: usize, epsilon: f32) -> f32 {
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    (1.0 - epsilon) * values[greedy] + epsilon * mean
}
