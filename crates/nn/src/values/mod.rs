//! Distributional value networks. Each output is the mean of a distribution of returns, so whatever
//! reads values or actions from a network needs no case for these.

mod c_form;
mod network;
#[cfg(feature = "onnx")]
mod onnx_form;

pub(crate) use network::Distributional;
use serde::{Deserialize, Serialize};
use swingup_core::{Error, Result};
use swingup_kernels::kernels;

/// The distribution of returns behind each output of a network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ValueDistribution {
    /// The atoms of each: its possible returns, or its quantiles.
    pub atoms: usize,
    /// Where the returns of a categorical distribution lie (Bellemare et al. 2017). Without this,
    /// the atoms are evenly spaced quantiles (Dabney et al. 2018).
    pub support: Option<Support>,
    /// Whether the last layer gives the state's atoms and then each action's advantages, which are
    /// combined atom by atom (Hessel et al. 2018).
    pub dueling: bool,
}

/// The returns that a categorical distribution can take.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Support {
    /// The lowest.
    pub low: f32,
    /// The highest.
    pub high: f32,
    /// Whether they are evenly spaced in `sign(x) ln(1 + |x|)` (Hafner et al. 2023), and not in `x`.
    pub symlog: bool,
}

impl ValueDistribution {
    /// The most atoms that it may have.
    pub const MOST_ATOMS: usize = 1_024;

    /// The return of each atom, in rising order. It is empty for quantiles.
    pub fn returns(&self) -> Vec<f32> {
        let Some(Support { low, high, symlog }) = self.support else { return Vec::new() };
        let squeeze = |x: f64| if symlog { x.abs().ln_1p().copysign(x) } else { x };
        let stretch = |x: f64| if symlog { x.abs().exp_m1().copysign(x) } else { x };
        let (low, high) = (squeeze(low.into()), squeeze(high.into()));
        let share = |atom: usize| atom as f64 / (self.atoms - 1) as f64;
        (0..self.atoms).map(|atom| stretch(low + (high - low) * share(atom)) as f32).collect()
    }

    /// The numbers that the last layer gives for this many `outputs`.
    pub(crate) fn logits(&self, outputs: usize) -> usize {
        outputs.saturating_add(self.dueling.into()).saturating_mul(self.atoms)
    }

    /// Sets the last layer's `biases`. A support in symlog steps is far wider than most returns, so
    /// its distribution starts close to 0, from where it spreads much sooner than it would shrink.
    pub(crate) fn initialize(&self, biases: &mut [f32]) {
        if self.support.is_some_and(|support| support.symlog) {
            let atoms = biases.iter_mut().zip(self.returns().into_iter().cycle());
            atoms.for_each(|(bias, value)| *bias = -2.0 * value.abs().ln_1p());
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        if !(2..=Self::MOST_ATOMS).contains(&self.atoms) {
            let problem = format!("must be from 2 to {}", Self::MOST_ATOMS);
            return Err(Error::setting("agent.atoms", problem));
        }
        let returns = self.returns();
        if !(returns.iter().all(|x| x.abs() < 1e15) && returns.is_sorted_by(|a, b| a < b)) {
            let problem = "must be a lowest return and a higher one, both within ±1e15";
            return Err(Error::setting("agent.value_range", problem));
        }
        Ok(())
    }
}

/// Writes the gradient, times `weight`, of the quantile Huber loss (Dabney et al. 2018, eq. 10) at
/// some `quantiles`, given `samples` of their target. Errors below `kappa` are squared.
#[inline]
pub fn quantile_huber_slopes(
    quantiles: &[f32],
    samples: &[f32],
    (kappa, weight): (f32, f32),
    slopes: &mut [f32],
) {
    kernels().quantile_slopes(quantiles, samples, (kappa, weight), slopes);
}
