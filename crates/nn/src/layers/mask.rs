//! Invalid action masking (Huang and Ontañón 2022), which follows the output layer.

use serde::{Deserialize, Serialize};
use swingup_core::Space;

use crate::Architecture;

/// Sets the outputs of illegal options to `f32::NEG_INFINITY`, and passes no gradient back from
/// them. An option is illegal where the observation has a 0, but a mask of only zeros, as a
/// terminal observation may have, masks nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputMask {
    /// Where the mask starts in an encoded observation.
    pub input: usize,
    /// The first output that it covers.
    pub output: usize,
    /// The number of options.
    pub len: usize,
}

impl OutputMask {
    /// The action mask in `observations`, if they have one, over the outputs from `output` on.
    pub fn of(observations: &Space, output: usize) -> Option<Self> {
        let entries = observations.encoded_mask_entries()?;
        Some(Self { input: entries.start, output, len: entries.len() })
    }

    pub(crate) fn fits(&self, shape: &Architecture) -> bool {
        let ends_by = |first: usize, end| first.saturating_add(self.len) <= end;
        self.len > 0
            && ends_by(self.input, shape.observations)
            && ends_by(self.output, shape.outputs)
    }

    /// Masks the `outputs` of a batch, and replaces `illegal` by a flag for each of them.
    pub(crate) fn apply(
        &self,
        shape: &Architecture,
        observations: &[f32],
        illegal: &mut Vec<bool>,
        outputs: &mut [f32],
    ) {
        let rows = observations.chunks_exact(shape.observations);
        illegal.clear();
        illegal.resize(rows.len() * shape.outputs, false);
        for (observation, illegal) in rows.zip(illegal.chunks_exact_mut(shape.outputs)) {
            let mask = &observation[self.input..][..self.len];
            if mask.iter().any(|&legal| legal != 0.0) {
                let flags = illegal[self.output..].iter_mut().zip(mask);
                flags.for_each(|(illegal, &legal)| *illegal = legal == 0.0);
            }
        }
        Self::fill(illegal, outputs, f32::NEG_INFINITY);
    }

    /// Sets the outputs that are flagged as `illegal`, or their derivatives, to `value`.
    #[inline]
    pub(crate) fn fill(illegal: &[bool], outputs: &mut [f32], value: f32) {
        for (output, &illegal) in outputs.iter_mut().zip(illegal) {
            *output = if illegal { value } else { *output };
        }
    }
}
