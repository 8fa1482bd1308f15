use swingup_core::{Result, Rng, choices};

use crate::kernels::{Buffer, padded};
use crate::layout::MODULE;
use crate::{Architecture, Weights, kernels};

choices! {
    /// How weights start.
    pub enum Init {
        /// Orthogonal matrices (Saxe et al. 2014) of gain √2, and zero biases.
        Orthogonal,
        /// Weights and biases uniform within ±1/√inputs.
        FanIn,
    }
}

impl Init {
    /// Fresh weights. The last layer has `output_gain` as its only gain, and biases of zero.
    /// A user's own module starts as its constructor asks.
    pub fn weights(
        self,
        architecture: &Architecture,
        output_gain: f32,
        rng: &mut Rng,
    ) -> Result<Weights> {
        let mut weights = Weights::zeros(architecture)?;
        let last_layer = format!("layers.{}.", architecture.hidden.len());
        // Set by a layer's weights, for its biases, which come next.
        let mut bound = 0.0;
        #[cfg(feature = "candle")]
        for (name, entries) in crate::candle::draw_module(architecture, rng)? {
            weights.set_tensor(&name, &entries)?;
        }
        for block in weights.layout.blocks() {
            let is_last = block.name.starts_with(&last_layer);
            let len: usize = block.shape.iter().product();
            let mut uniform =
                |bound: f64| (0..len).map(|_| rng.uniform(-bound, bound) as f32).collect();
            let (entries, gain): (Vec<f32>, _) = match (self, &block.shape[..]) {
                _ if block.name.starts_with(MODULE) => continue,
                (Self::Orthogonal, &[outputs, _, ..]) => {
                    (orthogonal(outputs, len / outputs, rng), 2f32.sqrt())
                }
                (Self::FanIn, &[outputs, _, ..]) => {
                    bound = ((len / outputs) as f64).sqrt().recip();
                    (uniform(bound), 1.0)
                }
                _ if block.name.ends_with("norm.weight") || block.name.ends_with("var") => {
                    (vec![1.0; len], 1.0)
                }
                (Self::FanIn, _) if !is_last && !block.name.contains("norm") => {
                    (uniform(bound), 1.0)
                }
                _ => continue,
            };
            let gain = if is_last { output_gain } else { gain };
            weights.scatter(&block, &entries.iter().map(|x| gain * x).collect::<Vec<_>>());
        }
        Ok(weights)
    }
}

/// A random matrix whose rows, or columns if it has fewer of those, are orthonormal.
fn orthogonal(rows: usize, columns: usize, rng: &mut Rng) -> Vec<f32> {
    let (count, len) = (rows.min(columns), rows.max(columns));
    let stride = padded(len);
    let mut basis = Buffer::zeros(count * stride);
    for index in 0..count {
        let (earlier, rest) = basis.split_at_mut(index * stride);
        let vector = &mut rest[..stride];
        vector[..len].fill_with(|| rng.normal());
        for other in earlier.chunks_exact(stride) {
            let overlap = kernels().dot(vector, other);
            kernels().blend(vector, 1.0, -overlap, other);
        }
        let length = kernels().dot(vector, vector).sqrt().max(f32::MIN_POSITIVE);
        vector.iter_mut().for_each(|x| *x /= length);
    }
    let entry = |i: usize, j: usize| {
        if rows <= columns { basis[i * stride + j] } else { basis[j * stride + i] }
    };
    (0..rows * columns).map(|at| entry(at / columns, at % columns)).collect()
}

#[cfg(test)]
mod tests {
    use swingup_core::Stream;

    use super::*;

    #[test]
    fn tall_matrices_have_orthonormal_columns() {
        let matrix = orthogonal(30, 7, &mut Stream::new(1).rng());
        for (a, b) in (0..7).flat_map(|a| (0..7).map(move |b| (a, b))) {
            let dot: f32 = matrix.chunks(7).map(|row| row[a] * row[b]).sum();
            assert!((dot - f32::from(a == b)).abs() < 1e-5);
        }
    }
}
