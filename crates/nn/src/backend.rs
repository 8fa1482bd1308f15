use std::sync::Arc;

use swingup_core::{Error, Result, choices};
use swingup_kernels::Bf16;

use crate::layout::Layout;
use crate::staged::Staged;
use crate::values::Distributional;
use crate::{Architecture, Mlp, Network, Trunk};

choices! {
    /// What computes a network.
    pub enum Backend {
        /// Swingup's own kernels: by far the faster.
        Fused,
        /// candle, with its automatic differentiation.
        Candle,
    }
}

impl Backend {
    /// A network of this kind on the CPU. A user's own module always runs on candle.
    pub fn network(self, architecture: &Architecture) -> Result<Box<dyn Network>> {
        self.network_with(CPU, None, architecture)
    }

    /// The same on the `device` that [`NetworkSettings`](crate::NetworkSettings) names, and with
    /// these `bf16` kernels, which only the fused backend uses.
    pub fn network_with(
        self,
        device: &str,
        bf16: Option<Bf16>,
        architecture: &Architecture,
    ) -> Result<Box<dyn Network>> {
        let layout = architecture.layout()?;
        if let Some(distribution) = architecture.distribution {
            let inner = self.network_with(device, bf16, &architecture.of_logits())?;
            return Ok(Box::new(Distributional::new(inner, architecture, distribution)));
        }
        let Some(fused) =
            (self == Self::Fused).then(|| Self::fused(layout.clone(), bf16)).flatten()
        else {
            #[cfg(feature = "candle")]
            return Ok(Box::new(crate::candle::CandleNetwork::new(layout, device)?));
            #[cfg(not(feature = "candle"))]
            return Err(needs_candle("this network"));
        };
        if device != CPU {
            let problem = format!(
                "is {device:?}, but the fused backend runs only on \"cpu\"; set `network.backend` \
                 to \"candle\""
            );
            return Err(Error::setting("network.device", problem));
        }
        Ok(fused)
    }

    /// The fused network, if every layer has a fused form.
    pub(crate) fn fused(layout: Arc<Layout>, bf16: Option<Bf16>) -> Option<Box<dyn Network>> {
        let mlp = Mlp::after_trunk(layout.clone(), bf16)?;
        match &layout.architecture.trunk {
            Trunk::None if layout.architecture.memory == 0 => Some(Box::new(mlp)),
            Trunk::Module { .. } => None,
            _ => Some(Box::new(Staged::new(mlp))),
        }
    }
}

/// The name of the device that needs no GPU.
pub(crate) const CPU: &str = "cpu";

#[cfg(not(feature = "candle"))]
pub(crate) fn needs_candle(what: &str) -> Error {
    Error::Invalid(format!("{what} needs candle, and this build has no `candle` feature"))
}
