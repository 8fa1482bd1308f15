//! From an actor's outputs to the greedy action, as [`Space::map_action`] gives it.

use swingup_core::Space;

use super::port::Port;
use super::proto::{Element, Graph};
use crate::PolicyParts;

impl Graph {
    /// Adds an output for each leaf of an action, from `outputs` that score all discrete options
    /// and then give the real entries.
    pub(super) fn action(
        &mut self,
        parts: &PolicyParts,
        outputs: &str,
        mask: Option<&str>,
        agent: &str,
    ) {
        let space = &parts.spec.actions;
        let mut spans = space.option_spans().into_iter();
        let mut real = space.total_options();
        let scores = match mask {
            Some(mask) => self.masked(outputs, real, mask),
            None => outputs.into(),
        };
        for (leaf, port) in space.leaves().into_iter().zip(Port::all(space, "action", agent)) {
            let row = match leaf.space {
                Space::Discrete { starts, .. } => {
                    let best = spans.by_ref().take(starts.len()).map(|span| {
                        let scores = self.columns(&scores, span);
                        self.argmax(&scores)
                    });
                    let best = Vec::from_iter(best);
                    let indices = self.concat(&best);
                    let starts = Vec::from_iter(starts.iter().map(|&start| start.into()));
                    self.with_integers("Add", &indices, &starts)
                }
                Space::Box { low, high } => {
                    let mut own = self.columns(outputs, real..real + low.len());
                    real += low.len();
                    if parts.decision.bounds_with_tanh() {
                        own = self.apply("Tanh", &[&own]);
                    }
                    self.stretched(&own, low, high)
                }
                _ => continue,
            };
            let shaped = self.reshape(&row, &port.shape);
            let typed = self.cast(&shaped, port.element);
            self.output(port.name, &typed, port.element, &port.shape);
        }
    }

    /// The first `len` outputs, of which those of illegal options are minus infinity.
    fn masked(&mut self, outputs: &str, len: usize, mask: &str) -> String {
        let (scores, legal) = (self.columns(outputs, 0..len), self.cast(mask, Element::Bool));
        let lowest = self.floats(&[1], [f32::NEG_INFINITY]);
        self.apply("Where", &[&legal, &scores, &lowest])
    }

    /// From `[-1, 1]` to the bounds of a box.
    fn stretched(&mut self, values: &str, low: &[f32], high: &[f32]) -> String {
        let stretch = |(low, high): (&f32, &f32)| match 0.5 * high - 0.5 * low {
            half_range if half_range.is_finite() => (half_range, 0.5 * high + 0.5 * low),
            _ => (1.0, 0.0),
        };
        let (half_range, middle): (Vec<_>, Vec<_>) = low.iter().zip(high).map(stretch).unzip();
        let stretched = self.with_floats("Mul", values, &half_range);
        let moved = self.with_floats("Add", &stretched, &middle);
        self.clip(&moved, low, high)
    }
}
