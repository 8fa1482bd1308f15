//! The kinds of layer, one in each file, and the list of them that an [`Architecture`] stands for.
//!
//! A new kind implements [`Layer`], and [`FusedLayer`] if it is to run without candle, and takes
//! its place in a [`Branch`] or [`hidden`].

mod activation;
pub(crate) mod batch_norm;
mod branch;
mod convolution;
mod dense;
mod fused;
mod layer_norm;
mod lookup;
mod mask;
mod matrix;
mod memory;
mod module;
mod normalization;
mod output;
mod paired;
mod residual;

use std::fmt::Debug;
use std::ops::Range;

pub use activation::Activation;
use batch_norm::BatchNorm;
pub use batch_norm::NormPlace;
pub(crate) use branch::Branch;
pub(crate) use convolution::{Conv, Maps};
use dense::Dense;
pub(crate) use fused::{Fused, FusedLayer, GradientPiece, InputSlopes, LayerBuffers, Tangents};
use layer_norm::LayerNorm;
pub(crate) use lookup::Columns;
pub use lookup::Lookup;
pub use mask::OutputMask;
pub(crate) use memory::{Memory, MemoryBuffers};
use module::Module;
pub(crate) use output::Output;
pub(crate) use paired::{Paired, multiply};
use residual::Residual;
use swingup_core::Result;

#[cfg(feature = "candle")]
use crate::candle::{Recorder, Tensor, TensorResult};
use crate::init::Initializer;
use crate::layout::{Allocator, Parameter};
#[cfg(feature = "onnx")]
use crate::onnx;
use crate::{Architecture, c};

/// Added to a variance before a normalisation divides by its root.
const NORM_EPSILON: f32 = 1e-5;

pub(crate) type LayerList = Vec<Box<dyn Layer>>;

/// The layers from these `inputs` to the [`Output`], and what they give it.
pub(crate) fn hidden(
    shape: &Architecture,
    mut inputs: Columns,
    allocator: &mut Allocator,
) -> (LayerList, Columns) {
    let (mut layers, mut block_start) = (LayerList::new(), 0);
    for (index, &width) in shape.hidden.iter().enumerate() {
        let (name, is_first) = (format!("layers.{index}"), index == 0 && shape.memory == 0);
        if index % 2 == 1 {
            block_start = layers.len();
        }
        layers.push(Box::new(Dense::new(&name, inputs, width, is_first, allocator)));
        if shape.batch_norm == Some(NormPlace::BeforeActivation) {
            layers.push(Box::new(BatchNorm::new(index, width, allocator)));
        }
        if shape.layer_norm {
            layers.push(Box::new(LayerNorm::new(index, width, allocator)));
        }
        if shape.residual && index > 0 && index % 2 == 0 {
            let block = layers.split_off(block_start);
            layers.push(Box::new(Residual(block)));
        } else {
            layers.push(Box::new(shape.activation));
        }
        if shape.batch_norm == Some(NormPlace::AfterActivation) {
            layers.push(Box::new(BatchNorm::new(index, width, allocator)));
        }
        inputs = Columns::plain(width);
    }
    (layers, inputs)
}

/// The name of a tensor of hidden layer `index`, or of the output layer, which is counted next.
fn tensor_name(index: usize, name: &str) -> String {
    format!("layers.{index}.{name}")
}

/// One layer of a network. It knows where its parameters lie, and holds none of their values.
pub(crate) trait Layer: Debug + Send + Sync {
    /// Its tensors, in the order in which they are stored.
    fn parameters(&self) -> Vec<&Parameter> {
        Vec::new()
    }

    /// The offsets at which its gradient may be cut into pieces that are computed one by one.
    fn cuts(&self) -> Vec<usize> {
        Vec::new()
    }

    /// Where its weights lie, if it looks up so many that their gradient is sparse.
    fn table(&self) -> Option<Range<usize>> {
        None
    }

    /// Sets the parameters that do not start at zero.
    fn initialize(&self, _initializer: &mut Initializer) -> Result<()> {
        Ok(())
    }

    /// How an [`Mlp`](crate::Mlp) runs it, if one can.
    fn fused(&self) -> Option<Fused> {
        None
    }

    /// Its outputs, in candle's operations.
    #[cfg(feature = "candle")]
    fn candle(&self, inputs: &Tensor, recorder: &mut Recorder) -> TensorResult;

    /// Adds it to an ONNX graph, and gives the name of its outputs.
    #[cfg(feature = "onnx")]
    fn onnx(&self, inputs: onnx::Inputs, graph: &mut onnx::Graph) -> Result<String>;

    /// Adds it to a C header, and gives its outputs. Only an activation may overwrite its inputs.
    fn c(&self, _inputs: c::Inputs, _code: &mut c::Code) -> Result<c::Row> {
        let kind = std::any::type_name::<Self>().rsplit("::").next().unwrap_or_default();
        Err(c::refusal(&format!("its {kind} layer has no form in C; export it as ONNX")))
    }
}
