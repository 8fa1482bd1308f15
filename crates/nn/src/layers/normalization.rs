//! The fused form of a normalisation layer: `gain * standardized + bias`. Batch and layer
//! normalisation differ only in how they standardise.

use std::fmt::Debug;

use swingup_core::Executor;
use swingup_kernels::{kernels, padded};

use super::{FusedLayer, GradientPiece, InputSlopes, LayerBuffers, Tangents};
use crate::Mode;
use crate::layout::Parameter;
use crate::rows::Rows;

/// A layer that brings its inputs to a mean of 0 and a variance of 1, before a gain and a bias.
pub(super) trait Normalization: Debug + Send + Sync {
    fn gain_and_bias(&self) -> [&Parameter; 2];

    /// Its running statistics, which have no gradient.
    fn statistics(&self) -> Option<[&Parameter; 2]> {
        None
    }

    /// An empty buffer for what it measures of a batch.
    fn empty_moments(&self) -> Rows;

    fn standardize(&self, weights: &[f32], inputs: &Rows, mode: Mode, into: [&mut Rows; 2]);

    /// Carries slopes back, or tangents on, through the standardisation.
    fn times_jacobian(&self, standardized_and_moments: [&Rows; 2], mode: Mode, vectors: &mut [f32]);

    /// Adds the `moments` of a training pass of so many `rows` to its running statistics.
    fn keep(&self, _moments: &Rows, _rows: usize, _weights: &mut [f32]) {}
}

/// What a pass saves.
const STANDARDIZED: usize = 0;
const MOMENTS: usize = 1;

#[derive(Debug)]
pub(super) struct Normalized<N>(pub N);

impl<N: Normalization> Normalized<N> {
    /// The gains and the biases among `weights`, with their padding.
    fn units<'a>(&self, weights: &'a [f32]) -> [&'a [f32]; 2] {
        self.0.gain_and_bias().map(|own| &weights[own.offset..][..padded(own.len())])
    }
}

impl<N: Normalization> FusedLayer for Normalized<N> {
    fn buffers(&self) -> LayerBuffers {
        let rows = Rows::padded(self.0.gain_and_bias()[0].len());
        LayerBuffers {
            saved: vec![rows.clone(), self.0.empty_moments()],
            ..LayerBuffers::new(rows)
        }
    }

    fn forward(&self, weights: &[f32], inputs: &Rows, own: &mut LayerBuffers, _: Executor) {
        let [standardized, moments] = &mut own.saved[..] else { return };
        self.0.standardize(weights, inputs, own.mode, [standardized, moments]);
        let ([gains, biases], activation) = (self.units(weights), own.outputs.activation);
        let outputs = own.outputs.resize(inputs.len);
        kernels().scale_columns(standardized.strided(), gains, Some(biases), outputs);
        if let Some(activation) = activation {
            activation.apply(outputs);
        }
    }

    fn backward(&self, weights: &[f32], own: &LayerBuffers, into: InputSlopes, _: Executor) {
        kernels().scale_columns(own.slopes.strided(), self.units(weights)[0], None, into.values);
        let saved = [&own.saved[STANDARDIZED], &own.saved[MOMENTS]];
        self.0.times_jacobian(saved, own.mode, into.values);
        into.inputs.times_derivative(into.values);
    }

    fn write_gradient(&self, _: &Rows, own: &LayerBuffers, piece: &mut GradientPiece) {
        let ([gain, bias], (slopes, stride)) = (self.0.gain_and_bias(), own.slopes.strided());
        let width = padded(gain.len());
        if let Some(gains) = piece.of(gain) {
            let standardized = own.saved[STANDARDIZED].as_slice();
            kernels().column_dots(slopes, standardized, stride, &mut gains[..width]);
        }
        if let Some(biases) = piece.of(bias) {
            kernels().product(own.slopes.weighted_sums(&[1.0], 0, 1), biases, 0, Executor::SERIAL);
        }
        for statistic in self.0.statistics().into_iter().flatten() {
            if let Some(gradient) = piece.of(statistic) {
                gradient[..width].fill(0.0);
            }
        }
    }

    fn tangents(&self, moving: Tangents, own: &mut LayerBuffers, _: Executor) {
        let Tangents { weights, direction, inputs, input_tangents, .. } = moving;
        let tangents = own.slopes.resize(inputs.len);
        match input_tangents {
            Some(input_tangents) => tangents.copy_from_slice(input_tangents.as_slice()),
            None => tangents.fill(0.0),
        }
        self.0.times_jacobian([&own.saved[STANDARDIZED], &own.saved[MOMENTS]], own.mode, tangents);
        let ([gains, _], [gain_tangents, bias_tangents]) =
            (self.units(weights), self.units(direction));
        let rows = tangents.chunks_exact_mut(inputs.stride).zip(own.saved[STANDARDIZED].iter());
        for (tangents, row) in rows {
            for (unit, (tangent, x)) in tangents.iter_mut().zip(row).enumerate() {
                *tangent = gains[unit] * *tangent + gain_tangents[unit] * x + bias_tangents[unit];
            }
        }
        own.outputs.times_derivative(tangents);
    }

    fn keep_statistics(&self, own: &LayerBuffers, weights: &mut [f32]) {
        self.0.keep(&own.saved[MOMENTS], own.outputs.len, weights);
    }
}
