//! From an actor's outputs to the greedy action, as [`Space::map_action`] gives it.

use swingup_core::Space;

use super::observation::{ARE_FINITE, argument};
use super::{Code, Function, Row, literal};
use crate::PolicyParts;

const ARGMAX: Function = Function(
    "static inline float $_argmax(const float *scores, const float *mask, int n) {
    int best = -1;
    for (int i = 0; i < n; i++) {
        if ((!mask || mask[i] != 0.0f) && (best < 0 || scores[i] > scores[best])) best = i;
    }
    return (float)best;
}",
);

const RESCALE: Function = Function(
    "static inline void $_rescale(const float *x, const float *low, const float *high, float *y, int n) {
    for (int i = 0; i < n; i++) {
        const float middle = 0.5f * high[i] + 0.5f * low[i], reach = 0.5f * high[i] - 0.5f * low[i];
        const float unclipped = isfinite(reach) ? middle + reach * x[i] : x[i];
        y[i] = unclipped < low[i] ? low[i] : unclipped > high[i] ? high[i] : unclipped;
    }
}",
);

impl Code {
    /// Writes the action, from `outputs` that score all discrete options and then give the real
    /// entries.
    pub(super) fn action(&mut self, parts: &PolicyParts, outputs: &Row) {
        let (observations, space) = (&parts.spec.observations, &parts.spec.actions);
        let mask = observations.mask_entries().map(|own| argument(observations).part(own));
        let (action, mut spans) =
            (Row::new("action", space.size()), space.option_spans().into_iter());
        let mut real = space.total_options();
        let reals = outputs.part(real..space.one_hot_size());
        if reals.len > 0 {
            if parts.decision.bounds_with_tanh() {
                self.tanh(&reals);
            }
            let are_finite = self.expression(ARE_FINITE, &[&reals, &reals.len]);
            self.require(&are_finite, "BAD_OBSERVATION");
        }
        for leaf in space.leaves() {
            match leaf.space {
                Space::Discrete { starts, .. } => {
                    for ((entry, &start), span) in leaf.entries.zip(starts).zip(&mut spans) {
                        let flags = mask.as_ref().map(|mask| mask.part(span.clone()).to_string());
                        let (flags, scores) = (flags.unwrap_or("0".into()), outputs.part(span));
                        let best = self.expression(ARGMAX, &[&scores, &flags, &scores.len]);
                        self.line(format!("action[{entry}] = {best} + {};", literal(start as f32)));
                    }
                }
                Space::Box { low, high } => {
                    let own = outputs.part(real..real + low.len());
                    real += own.len;
                    let low = self.constant("low", low.iter().copied());
                    let high = self.constant("high", high.iter().copied());
                    self.call(RESCALE, &[&own, &low, &high, &action.part(leaf.entries), &own.len]);
                }
                _ => {}
            }
        }
    }
}
