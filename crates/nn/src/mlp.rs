//! The fused multilayer perceptron, which runs the layers after the trunk one by one.

use std::ops::Range;
use std::sync::Arc;

use swingup_core::{Error, Executor, Result};
use swingup_kernels::{Bf16, Buffer, kernels};

use crate::layers::{
    Fused, FusedLayer, GradientPiece, InputSlopes, LayerBuffers, Paired, Tangents,
};
use crate::layout::Layout;
use crate::meter::Meter;
use crate::network::check_fit;
use crate::rows::Rows;
use crate::weights::Version;
use crate::{Architecture, Input, Mode, Network, OutputMask, Weights};

/// What the clones of a network have in common.
#[derive(Debug, Default)]
struct Plan {
    layers: Vec<Box<dyn FusedLayer>>,
    empty_buffers: Vec<LayerBuffers>,
    /// The layers of each residual block.
    blocks: Vec<Range<usize>>,
    /// The multiply-adds for one sample, in all layers and in all but the first.
    work: usize,
    work_after_first: usize,
    bf16: Option<Bf16>,
}

impl Plan {
    fn push(&mut self, layer: Fused, has_trunk: bool) -> Option<()> {
        match layer {
            Fused::Layer(layer) => {
                let mut own = layer.buffers();
                // Observations keep their precision through the first layer.
                let is_deep = has_trunk || !self.layers.is_empty();
                let bf16 = self.bf16.filter(|_| is_deep && layer.has_bf16());
                own.paired = bf16.map(|bf16| Paired::new(bf16, own.outputs.width));
                self.empty_buffers.push(own);
                self.layers.push(layer);
            }
            Fused::Activation(activation) => self.empty_buffers.last_mut()?.fuse(activation),
            Fused::Residual(layers) => {
                let first = self.layers.len();
                layers.into_iter().try_for_each(|layer| self.push(layer, has_trunk))?;
                self.blocks.push(first..self.layers.len());
            }
        }
        Some(())
    }

    /// The buffers at the input and at the output of the first residual block that `is_wanted`.
    #[inline]
    fn block_ends<'a>(
        &self,
        buffers: &'a mut [LayerBuffers],
        is_wanted: impl Fn(&&Range<usize>) -> bool,
    ) -> Option<[&'a mut LayerBuffers; 2]> {
        let block = self.blocks.iter().find(is_wanted)?;
        buffers.get_disjoint_mut([block.start, block.end]).ok()
    }
}

/// The fused multilayer perceptron. Its buffers grow to the largest batch, and are then reused.
#[derive(Clone, Debug)]
pub struct Mlp {
    pub(crate) layout: Arc<Layout>,
    plan: Arc<Plan>,
    /// The input, as the outputs of the first entry, and then an entry for each layer.
    buffers: Vec<LayerBuffers>,
    /// Which outputs are masked. It is empty without a mask.
    illegal: Vec<bool>,
    scratch: Buffer,
    meter: Meter,
    /// That of the weights of the last pass.
    version: Option<Version>,
}

impl Mlp {
    /// A network for `architecture`, which must have no trunk, memory or value distribution.
    pub fn new(architecture: &Architecture) -> Result<Self> {
        Self::after_trunk(architecture.layout()?, None)
            .filter(|_| architecture.trunk.is_none() && architecture.memory == 0)
            .filter(|_| architecture.distribution.is_none())
            .ok_or_else(|| Error::Invalid(format!("a plain perceptron cannot have {architecture}")))
    }

    /// The layers after the trunk, if each has a fused form.
    pub(crate) fn after_trunk(layout: Arc<Layout>, bf16: Option<Bf16>) -> Option<Self> {
        let shape = &layout.architecture;
        // A hidden layer reads its input a number at a time, so that needs no padding.
        let needs_padding = shape.hidden.is_empty() || !shape.trunk.is_none() || shape.memory > 0;
        let width = shape.inputs();
        let input = if needs_padding { Rows::padded(width) } else { Rows::unpadded(width) };
        let mut plan =
            Plan { empty_buffers: vec![LayerBuffers::new(input)], bf16, ..Plan::default() };
        layout
            .after_trunk()
            .try_for_each(|layer| plan.push(layer.fused()?, layout.trunk_len > 0))?;
        plan.work = plan.layers.iter().map(|layer| layer.multiply_adds()).sum();
        plan.work_after_first = plan.work - plan.layers.first()?.multiply_adds();
        Some(Self::with_plan(layout, Arc::new(plan)))
    }

    fn with_plan(layout: Arc<Layout>, plan: Arc<Plan>) -> Self {
        let buffers = plan.empty_buffers.clone();
        Self {
            layout,
            plan,
            buffers,
            illegal: Vec::new(),
            scratch: Buffer::default(),
            meter: Meter::default(),
            version: None,
        }
    }

    /// The same network, with empty buffers.
    pub(crate) fn emptied(&self) -> Self {
        Self::with_plan(self.layout.clone(), self.plan.clone())
    }

    /// The bfloat16 kernels, if it uses them.
    pub(crate) fn bf16(&self) -> Option<Bf16> {
        self.plan.bf16
    }

    /// The samples of the last pass.
    pub(crate) fn rows(&self) -> usize {
        self.buffers[0].outputs.len
    }

    /// The input, for a trunk to write its features into.
    pub(crate) fn input(&mut self) -> &mut Rows {
        &mut self.buffers[0].outputs
    }

    /// Computes the outputs of `rows` rows of the [`input`](Self::input) and the rest of their `input`.
    pub(crate) fn run(
        &mut self,
        weights: &Weights,
        rows: usize,
        (input, mode): (Input, Mode),
        executor: Executor,
    ) -> &[f32] {
        let (features, size) = (self.layout.features, self.layout.architecture.actions);
        self.input().set_columns(rows, features, input.actions, size);
        self.meter.add(rows * self.plan.work);
        if weights.changed_since(&mut self.version) {
            self.buffers
                .iter_mut()
                .flat_map(|own| &mut own.paired)
                .for_each(|own| own.is_stale = true);
        }
        for (index, layer) in self.plan.layers.iter().enumerate() {
            let [below, own, ..] = &mut self.buffers[index..] else { continue };
            own.mode = mode.for_rows(rows);
            layer.forward(weights, &below.outputs, own, executor);
            let ends_here = |block: &&Range<usize>| block.end == index + 1;
            if let Some([start, end]) = self.plan.block_ends(&mut self.buffers, ends_here) {
                kernels().blend(end.outputs.resize(rows), 1.0, 1.0, start.outputs.as_slice());
            }
        }
        if let Some(mask) = &self.layout.architecture.mask {
            let outputs = self.buffers[self.plan.layers.len()].outputs.resize(rows);
            mask.apply(&self.layout.architecture, input.observations, &mut self.illegal, outputs);
        }
        self.outputs()
    }

    /// Carries the `slopes` at the outputs back to the first layer's outputs.
    fn backpropagate(&mut self, weights: &[f32], slopes: &[f32], executor: Executor) {
        let rows = self.rows();
        let own = self.buffers[self.plan.layers.len()].slopes.resize(rows);
        own.copy_from_slice(slopes);
        OutputMask::fill(&self.illegal, own, 0.0);
        self.meter.add(rows * self.plan.work_after_first);
        for (index, layer) in self.plan.layers.iter().enumerate().skip(1).rev() {
            let [below, own, ..] = &mut self.buffers[index..] else { continue };
            let (inputs, values) = (&below.outputs, below.slopes.resize(rows));
            let (columns, stride, scratch) = (0..inputs.width, inputs.stride, &mut self.scratch);
            layer.backward(
                weights,
                own,
                InputSlopes { inputs, columns, values, stride, scratch },
                executor,
            );
            let starts_here = |block: &&Range<usize>| block.start == index;
            if let Some([start, end]) = self.plan.block_ends(&mut self.buffers, starts_here) {
                let skipped = self.scratch.first(rows * stride);
                skipped.copy_from_slice(end.slopes.as_slice());
                start.outputs.times_derivative(skipped);
                kernels().blend(start.slopes.resize(rows), 1.0, 1.0, skipped);
            }
        }
    }

    /// [`Network::backward`], except that the `gradient` is left to be written.
    pub(crate) fn find_slopes(
        &mut self,
        weights: &Weights,
        slopes: &[f32],
        gradient: Option<&Weights>,
        action_slopes: Option<&mut Vec<f32>>,
        executor: Executor,
    ) -> Result<()> {
        let (rows, len) = (self.rows(), self.layout.len);
        check_fit(rows > 0 && slopes.len() == self.outputs().len() && weights.len() == len)?;
        check_fit(
            gradient.is_none_or(|own| own.len() == len && own.layout.table == self.layout.table),
        )?;
        self.backpropagate(weights, slopes, executor);
        // A pass that wants no action slopes is for a gradient, here or piece by piece.
        let for_gradient = gradient.is_some() || action_slopes.is_none();
        if for_gradient {
            self.meter.add(rows * self.plan.work);
        }
        for LayerBuffers { paired, slopes, .. } in &mut self.buffers {
            paired.iter_mut().for_each(|own| own.keep_slopes(slopes, for_gradient, executor));
        }
        if let Some(action_slopes) = action_slopes {
            let (first, size) = (self.layout.features, self.layout.architecture.actions);
            action_slopes.resize(rows * size, 0.0);
            self.write_input_slopes(weights, first..first + size, (action_slopes, size), executor);
        }
        Ok(())
    }

    /// After a backward pass, writes the slopes at some `columns` of the input, in rows that lie
    /// `stride` apart.
    pub(crate) fn write_input_slopes(
        &mut self,
        weights: &[f32],
        columns: Range<usize>,
        (values, stride): (&mut [f32], usize),
        executor: Executor,
    ) {
        let (inputs, scratch) = (&self.buffers[0].outputs, &mut self.scratch);
        let into = InputSlopes { inputs, columns, values, stride, scratch };
        self.plan.layers[0].backward(weights, &self.buffers[1], into, executor);
    }

    /// After a backward pass, writes the gradient of one of the layout's pieces, or of all.
    pub(crate) fn write_gradient(&self, piece: &mut GradientPiece) {
        for (layer, pair) in self.plan.layers.iter().zip(self.buffers.windows(2)) {
            layer.write_gradient(&pair[0].outputs, &pair[1], piece);
        }
    }

    /// [`Network::tangents`], for an input that may be moving too.
    pub(crate) fn write_tangents(
        &mut self,
        (weights, direction): (&Weights, &Weights),
        input_tangents: Option<&Rows>,
        tangents: &mut Vec<f32>,
        executor: Executor,
    ) -> Result<()> {
        let len = self.layout.len;
        check_fit(self.rows() > 0 && weights.len() == len && direction.len() == len)?;
        self.meter.add(2 * self.rows() * self.plan.work);
        for (index, layer) in self.plan.layers.iter().enumerate() {
            let [below, own, ..] = &mut self.buffers[index..] else { continue };
            let input_tangents = if index == 0 { input_tangents } else { Some(&below.slopes) };
            let (inputs, scratch) = (&below.outputs, &mut self.scratch);
            layer.tangents(
                Tangents { weights, direction, inputs, input_tangents, scratch },
                own,
                executor,
            );
            let ends_here = |block: &&Range<usize>| block.end == index + 1;
            if let Some([start, end]) = self.plan.block_ends(&mut self.buffers, ends_here) {
                let tangents = end.slopes.resize(start.slopes.len);
                kernels().blend(tangents, 1.0, 1.0, start.slopes.as_slice());
            }
        }
        self.buffers[self.plan.layers.len()].slopes.as_slice().clone_into(tangents);
        OutputMask::fill(&self.illegal, tangents, 0.0);
        Ok(())
    }

    /// Whether the last pass's gradient is best computed piece by piece: its rows stay in cache
    /// meanwhile, and it is not sparse.
    pub fn has_small_batch(&self) -> bool {
        self.layout.table.is_none()
            && self.layout.architecture.hidden.iter().all(|width| self.rows() * width <= 1 << 16)
    }

    /// Takes over the last backward pass of a clone, to compute its gradient later.
    pub fn copy_pass(&mut self, other: &Self) {
        self.buffers
            .iter_mut()
            .zip(&other.buffers)
            .for_each(|(ours, theirs)| ours.copy_from(theirs));
    }
}

impl Network for Mlp {
    fn forward(
        &mut self,
        weights: &Weights,
        input: Input,
        mode: Mode,
        executor: Executor,
    ) -> Result<&[f32]> {
        check_fit(weights.len() == self.layout.len)?;
        let (rows, width) = (input.rows(&self.layout.architecture)?, self.layout.features);
        self.input().set_columns(rows, 0, input.observations, width);
        Ok(self.run(weights, rows, (input, mode), executor))
    }

    #[inline]
    fn outputs(&self) -> &[f32] {
        self.buffers[self.buffers.len() - 1].outputs.as_slice()
    }

    fn features(&self, row: usize) -> &[f32] {
        let features = &self.buffers[self.buffers.len() - 2].outputs;
        &features.values[row * features.stride..][..features.width]
    }

    fn backward(
        &mut self,
        weights: &Weights,
        slopes: &[f32],
        gradient: Option<&mut Weights>,
        action_slopes: Option<&mut Vec<f32>>,
        executor: Executor,
    ) -> Result<()> {
        self.find_slopes(weights, slopes, gradient.as_deref(), action_slopes, executor)?;
        if let Some(gradient) = gradient {
            let piece = &mut gradient.as_gradient(executor);
            self.write_gradient(piece);
            piece.finish();
        }
        Ok(())
    }

    fn tangents(
        &mut self,
        weights: &Weights,
        direction: &Weights,
        tangents: &mut Vec<f32>,
        executor: Executor,
    ) -> Result<()> {
        self.write_tangents((weights, direction), None, tangents, executor)
    }

    #[inline]
    fn keep_statistics(&self, weights: &mut Weights) -> Result<bool> {
        let has_new = !self.layout.statistics.is_empty() && self.buffers[1].mode == Mode::Train;
        if has_new {
            check_fit(weights.len() == self.layout.len)?;
            let layers = self.plan.layers.iter().zip(&self.buffers[1..]);
            layers.for_each(|(layer, own)| layer.keep_statistics(own, weights));
        }
        Ok(has_new)
    }

    fn as_fused(&self) -> Option<&Mlp> {
        Some(self)
    }

    fn another(&self) -> Box<dyn Network> {
        Box::new(self.emptied())
    }
}
