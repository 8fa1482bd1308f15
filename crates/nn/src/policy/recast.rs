//! Giving a lone actor the form of the algorithm that starts from it.

use swingup_core::{Error, Result};

use super::{Decision, Policy, PolicyParts, Valuation};
use crate::Architecture;

/// With this gain, tanh(gain x) is within 0.12 of x clipped to ±1, and no other gain is much closer.
const TANH_GAIN: f32 = 1.4;

impl Policy {
    /// For a policy that has seen no rewards, and so has a reward scale of 0, as a cloned or a
    /// converted one: the same actor in the form of `successor`, so that any algorithm can start
    /// from it.
    ///
    /// Standard deviations and values stay the successor's. The greedy actions are the same, unless
    /// just one of the two bounds them with tanh: then they are within 6% of their range.
    pub fn recast_as(&self, successor: &Self) -> Result<Option<Self>> {
        let (Ok(ours), Ok(theirs)) = (self.parts(), successor.parts()) else { return Ok(None) };
        let is_plain = |parts: &PolicyParts| {
            !parts.decision.is_baseline() && parts.decision != Decision::Sampler
        };
        let is_actor_alone = ours.reward_scale == 0.0 && ours.valuation == Valuation::None;
        if !(is_actor_alone && is_plain(ours) && is_plain(theirs)) {
            return Ok(None);
        }
        self.check_fits(&theirs.spec)?;
        let (from, to) = (ours.actor.architecture(), theirs.actor.architecture());
        let (outputs, free_outputs, mask) = (from.outputs, from.free_outputs, from.mask);
        if *from != (Architecture { outputs, free_outputs, mask, ..to.clone() }) {
            return Err(Error::Invalid(format!(
                "the policy's network has {from}, but this run's has {to}; use the `network` \
                 settings that it was trained with"
            )));
        }
        let gain = match (ours.decision.bounds_with_tanh(), theirs.decision.bounds_with_tanh()) {
            (false, true) => TANH_GAIN,
            (true, false) => TANH_GAIN.recip(),
            _ => 1.0,
        };

        // Every kind of actor gives its logits and then its means, after any value.
        let (actions, mut actor) = (&ours.spec.actions, theirs.actor.clone());
        let logits = actions.total_options();
        let skipped = theirs.valuation.outputs_taken();
        let last_layer = format!("layers.{}.", to.hidden.len());
        for (name, shape, mut values) in ours.actor.tensors() {
            if name.starts_with(&last_layer) {
                let width = shape.get(1).copied().unwrap_or(1);
                values.truncate(actions.one_hot_size() * width);
                values[logits * width..].iter_mut().for_each(|weight| *weight *= gain);
                let mut whole = actor.tensor(&name)?;
                whole[skipped * width..][..values.len()].copy_from_slice(&values);
                values = whole;
            }
            actor.set_tensor(&name, &values)?;
        }
        let valuation = if theirs.critics.is_empty() { theirs.valuation } else { Valuation::None };
        let decision = theirs.decision.clone();
        Self::new(PolicyParts { actor, decision, valuation, ..ours.clone() }).map(Some)
    }
}
