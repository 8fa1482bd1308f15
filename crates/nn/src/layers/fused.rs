//! What the fused backend asks of a layer, and the buffers that it lends one.

use std::fmt::Debug;
use std::ops::Range;

use swingup_core::Executor;
use swingup_kernels::Buffer;

use super::{Activation, Paired};
use crate::Mode;
use crate::layout::Parameter;
use crate::rows::Rows;

/// A layer as the fused backend sees it.
pub(crate) enum Fused {
    Layer(Box<dyn FusedLayer>),
    /// It is applied as the layer before it stores its outputs.
    Activation(Activation),
    /// Layers whose input is added to their output.
    Residual(Vec<Fused>),
}

/// A layer with hand-written derivatives. Methods after `forward` refer to the last forward pass.
pub(crate) trait FusedLayer: Debug + Send + Sync {
    /// Empty buffers for its passes.
    fn buffers(&self) -> LayerBuffers;

    /// The multiply-adds in its matrix products, for one sample.
    fn multiply_adds(&self) -> usize {
        0
    }

    /// Whether it has products in bfloat16, which it uses if its buffers have [`Paired`] operands.
    fn has_bf16(&self) -> bool {
        false
    }

    /// Writes its outputs, with their activation.
    fn forward(&self, weights: &[f32], inputs: &Rows, own: &mut LayerBuffers, executor: Executor);

    /// Turns its own slopes into those at its inputs, before their activation.
    fn backward(&self, weights: &[f32], own: &LayerBuffers, into: InputSlopes, executor: Executor);

    /// Writes the gradient of those of its parameters that lie in `piece`, padding included.
    fn write_gradient(&self, inputs: &Rows, own: &LayerBuffers, piece: &mut GradientPiece);

    /// Forward-mode differentiation: replaces its slopes by the tangents of its activated outputs.
    fn tangents(&self, moving: Tangents, own: &mut LayerBuffers, executor: Executor);

    /// Adds what a training pass has measured to any running statistics among `weights`.
    fn keep_statistics(&self, _own: &LayerBuffers, _weights: &mut [f32]) {}
}

/// What a pass keeps of one layer.
#[derive(Clone, Debug)]
pub(crate) struct LayerBuffers {
    pub outputs: Rows,
    /// The slopes of the loss at the outputs, before their activation.
    pub slopes: Rows,
    /// Whatever else its derivatives need from the forward pass.
    pub saved: Vec<Rows>,
    pub paired: Option<Paired>,
    /// What the pass is for.
    pub mode: Mode,
}

impl LayerBuffers {
    pub fn new(outputs: Rows) -> Self {
        Self {
            slopes: outputs.clone(),
            outputs,
            saved: Vec::new(),
            paired: None,
            mode: Mode::Predict,
        }
    }

    /// Makes `activation` follow the layer.
    pub fn fuse(&mut self, activation: Activation) {
        self.outputs.activation = Some(activation);
        let is_sparse = activation == Activation::Relu;
        (self.outputs.is_sparse, self.slopes.is_sparse) = (is_sparse, is_sparse);
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.mode = other.mode;
        self.outputs.copy_from(&other.outputs);
        self.slopes.copy_from(&other.slopes);
        self.saved.iter_mut().zip(&other.saved).for_each(|(ours, theirs)| ours.copy_from(theirs));
        if let Some((ours, theirs)) = self.paired.as_mut().zip(other.paired.as_ref()) {
            ours.slopes.copy_from(&theirs.slopes);
        }
    }
}

/// Where a backward pass writes the slopes at a layer's `inputs`.
pub(crate) struct InputSlopes<'a> {
    pub inputs: &'a Rows,
    /// The inputs whose slopes are wanted: all of them, except at the first layer.
    pub columns: Range<usize>,
    pub values: &'a mut [f32],
    /// The distance between rows of `values`: that of `inputs`, except at the first layer.
    pub stride: usize,
    pub scratch: &'a mut Buffer,
}

/// The gradient of a `span` of the flat buffer, which starts and ends at [cuts](super::Layer::cuts).
pub(crate) struct GradientPiece<'a> {
    pub span: Range<usize>,
    pub values: &'a mut [f32],
    /// For a sparse gradient, whose [table](super::Layer::table) starts as zeros: the spans of that which
    /// have been written.
    pub used: Option<&'a mut Vec<Range<usize>>>,
    pub executor: Executor<'a>,
}

impl GradientPiece<'_> {
    /// Zeroes what lies in this piece of the weights that a layer looks up.
    pub(super) fn clear_table(&mut self, table: &Range<usize>) {
        let (start, end) = (table.start.max(self.span.start), table.end.min(self.span.end));
        if self.used.is_none() && start < end {
            self.values[start - self.span.start..end - self.span.start].fill(0.0);
        }
    }

    /// The gradient of a `span` of those, if it lies in this piece.
    #[inline]
    pub(super) fn add_to(&mut self, span: Range<usize>) -> Option<&mut [f32]> {
        if let Some(used) = self.used.as_mut().filter(|used| used.last() != Some(&span)) {
            used.push(span.clone());
        }
        self.values.get_mut(span.start.checked_sub(self.span.start)?..span.end - self.span.start)
    }

    /// Leaves each used span once, in order.
    pub fn finish(&mut self) {
        if let Some(used) = &mut self.used {
            used.sort_unstable_by_key(|span| span.start);
            used.dedup();
        }
    }

    /// The gradient from the start of `parameter` on, if that lies in this piece.
    pub(super) fn of(&mut self, parameter: &Parameter) -> Option<&mut [f32]> {
        let is_here = self.span.contains(&parameter.offset);
        is_here.then(|| &mut self.values[parameter.offset - self.span.start..])
    }
}

/// A layer's weights and inputs, and how fast they change.
pub(crate) struct Tangents<'a> {
    pub weights: &'a [f32],
    /// The tangents of the weights.
    pub direction: &'a [f32],
    pub inputs: &'a Rows,
    /// None where the inputs stand still, as observations do.
    pub input_tangents: Option<&'a Rows>,
    pub scratch: &'a mut Buffer,
}
