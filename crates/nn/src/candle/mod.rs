//! Everything that runs on candle: networks, users' own modules, and losses in tensor code.

mod device;
mod graph;
mod loss;
mod module;
mod network;
mod product;
#[cfg(test)]
mod tests;
mod threads;

pub(crate) use candle_core::Tensor;
pub(crate) use graph::Recorder;
pub use loss::differentiate;
pub use module::register_module;
pub(crate) use module::{describe_module, draw_module};
pub(crate) use network::CandleNetwork;
pub(crate) use product::matmul;
use swingup_core::{Error, Result};

pub(crate) type TensorResult = candle_core::Result<Tensor>;

/// The usual reasons for a gradient that is missing.
const NO_BACKWARD: &str = "`detach` and the fused operations of candle, such as `LayerNorm` and \
    `softmax_last_dim`, pass none back (`ops::layer_norm_slow` and `ops::softmax` do)";

fn failed(error: candle_core::Error) -> Error {
    Error::Network(error.to_string())
}

fn numbers(tensor: &Tensor) -> Result<Vec<f32>> {
    tensor.flatten_all().and_then(|flat| flat.to_vec1()).map_err(failed)
}
