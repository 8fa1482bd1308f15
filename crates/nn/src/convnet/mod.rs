//! The fused passes of one branch of a trunk: the convolutions over an image or a board.

mod passes;
mod shard;
mod source;

use std::sync::Arc;

use passes::Passes;
use shard::Shard;
pub(crate) use source::SourceMaps;
use swingup_core::{Executor, Result};
use swingup_kernels::{Bf16, kernels};

use crate::layers::Conv;
use crate::layout::Layout;
use crate::meter::Meter;
use crate::rows::Rows;
use crate::weights::{Version, Weights};

/// The most threads that one pass can use.
const MAX_SHARDS: usize = 16;
/// The multiply-adds that make a shard worth its own copy of the convolutions' gradient.
const WORTH_A_SHARD: usize = 60_000_000;

/// The batch is cut into shards by its size alone, and their gradients are added in order, so
/// results do not depend on the number of threads.
pub(crate) struct ConvNet {
    layout: Arc<Layout>,
    /// Which of the layout's branches it runs.
    branch: usize,
    /// The samples of the last pass.
    rows: usize,
    /// The last pass used the first `used` of these.
    shards: Vec<Shard>,
    used: usize,
    passes: Vec<Passes>,
    /// That of the weights of the last pass.
    version: Option<Version>,
    meter: Meter,
}

impl ConvNet {
    pub fn new(layout: Arc<Layout>, branch: usize, bf16: Option<Bf16>) -> Self {
        let layers = &layout.branches[branch].convolutions;
        let passes = layers
            .iter()
            .map(|layer| Passes::new(layer, shard::block_samples(layers), bf16))
            .collect();
        let (shards, meter) = Default::default();
        Self { layout, branch, rows: 0, shards, used: 0, passes, version: None, meter }
    }

    fn layers(&self) -> &[Conv] {
        &self.layout.branches[self.branch].convolutions
    }

    fn cut_into_shards(&mut self) {
        let rows = self.rows;
        let per_sample = |layer: &Conv| layer.output_len() * layer.patches.patch_len();
        let work = rows.saturating_mul(self.layers().iter().map(per_sample).sum());
        // A power of two divides evenly among the usual numbers of threads.
        self.used = 1 << (work / WORTH_A_SHARD).min(rows).clamp(1, MAX_SHARDS).ilog2();
        if self.shards.len() < self.used {
            self.shards.resize_with(self.used, || Shard::new(self.layout.clone(), self.branch));
        }
        for (index, shard) in self.shards[..self.used].iter_mut().enumerate() {
            shard.samples = index * rows / self.used..(index + 1) * rows / self.used;
        }
    }

    /// Counts a product with each convolution from the one at `first` on.
    fn count_products(&mut self, first: usize) {
        let layers = self.layers().iter().skip(first);
        self.meter.add(self.rows * layers.map(Conv::multiply_adds).sum::<usize>());
    }

    /// Counts a pass of derivatives, which has two products with each convolution but the first.
    fn count_derivatives(&mut self) {
        self.count_products(0);
        self.count_products(1);
    }

    /// Writes its columns of the `features` of a batch of whole `observations`.
    pub fn forward(
        &mut self,
        weights: &Weights,
        observations: &[f32],
        features: &mut Rows,
        executor: Executor,
    ) -> Result<()> {
        self.rows = observations.len() / self.layout.architecture.observations;
        self.cut_into_shards();
        self.count_products(0);
        if weights.changed_since(&mut self.version) {
            self.passes.iter_mut().for_each(|passes| passes.prepare_forward(weights));
        }
        let shards = &mut self.shards[..self.used];
        executor.each(shards, &|shard, _| {
            shard.forward(&self.passes, weights, observations);
            Ok(())
        })?;
        shards.iter().for_each(|shard| shard.write_features(features));
        Ok(())
    }

    /// Writes its span of the whole `gradient`, from the `slopes` at all features.
    pub fn write_gradient(
        &mut self,
        weights: &[f32],
        slopes: &Rows,
        gradient: &mut [f32],
        executor: Executor,
    ) -> Result<()> {
        let branch = &self.layout.branches[self.branch];
        let [_, upper @ ..] = &mut self.passes[..] else { return Ok(()) };
        upper.iter_mut().for_each(|passes| passes.prepare_backward(weights));
        let shards = &mut self.shards[..self.used];
        executor.each(shards, &|shard, _| {
            shard.backward(&self.passes, slopes);
            Ok(())
        })?;
        let (first, gradient) = (branch.span.start, &mut gradient[branch.span.clone()]);
        gradient.copy_from_slice(&shards[0].gradient[branch.span.clone()]);
        for shard in &shards[1..] {
            kernels().blend(gradient, 1.0, 1.0, &shard.gradient[first..]);
        }
        self.count_derivatives();
        Ok(())
    }

    /// Writes how fast its columns of the features change as the weights move along `direction`.
    pub fn write_tangents(
        &mut self,
        (weights, direction): (&[f32], &[f32]),
        tangents: &mut Rows,
        executor: Executor,
    ) -> Result<()> {
        if self.layers().is_empty() {
            return Ok(());
        }
        self.count_derivatives();
        let shards = &mut self.shards[..self.used];
        executor.each(shards, &|shard, _| {
            shard.find_tangents(&self.passes, weights, direction);
            Ok(())
        })?;
        shards.iter().for_each(|shard| shard.write_tangents(tangents));
        Ok(())
    }
}
