use std::sync::Arc;

use swingup_core::{Error, Executor, Result};

use crate::architecture::{Layer, Layout};
use crate::kernels::{Buffer, Dots, Finish, LANES, Product, Start, padded};
use crate::network::check_fit;
use crate::{Activation, Architecture, Input, Mode, Network, Weights, kernels};

/// From this many rows on, transposing the weights for the backward pass pays for itself.
const ROWS_WORTH_TRANSPOSING: usize = 16;

/// A row for each sample, padded with zeros.
#[derive(Clone, Debug)]
struct Rows {
    values: Buffer,
    width: usize,
    stride: usize,
}

impl Rows {
    fn new(width: usize) -> Self {
        // Rows that lie a multiple of 512 bytes apart would compete for a few sets of the cache.
        let stride = padded(width) + if padded(width).is_multiple_of(128) { LANES } else { 0 };
        Self { values: Buffer::default(), width, stride }
    }

    /// These rows times the weights of a hidden layer.
    fn times<'a>(
        &'a self,
        rows: usize,
        layer: &Layer,
        weights: &'a [f32],
        start: Start<'a>,
    ) -> Product<'a> {
        Product {
            a: &self.values,
            a_strides: (self.stride, 1),
            b: &weights[layer.weight..],
            b_stride: layer.stride,
            rows,
            depth: layer.inputs,
            columns: padded(layer.outputs),
            start,
            finish: Finish::Nothing,
        }
    }

    /// The dot products of these rows with `columns` rows of a layer's weights, from `first` on.
    fn dots<'a>(
        &'a self,
        rows: usize,
        layer: &Layer,
        weights: &'a [f32],
        first: usize,
        columns: usize,
    ) -> Dots<'a> {
        let b = &weights[layer.weight + first * layer.stride..];
        let depth = padded(self.width);
        Dots {
            a: &self.values,
            a_stride: self.stride,
            b,
            b_stride: layer.stride,
            rows,
            columns,
            depth,
            bias: None,
        }
    }

    /// Sums these rows into `sums` rows of `output`, weighting each by a column of `factors`.
    fn weighted_sums<'a>(
        &'a self,
        rows: usize,
        factors: &'a [f32],
        stride: usize,
        sums: usize,
    ) -> Product<'a> {
        Product {
            a: factors,
            a_strides: (1, stride),
            b: &self.values,
            b_stride: self.stride,
            rows: sums,
            depth: rows,
            columns: padded(self.width),
            start: Start::Zero,
            finish: Finish::Nothing,
        }
    }

    /// Stores a product, and multiplies it by the activation's derivative at `outputs`.
    fn set_slopes(
        &mut self,
        product: Product,
        activation: Activation,
        outputs: &Self,
        executor: Executor,
    ) {
        let slopes = self.values.first(product.rows * self.stride);
        if activation == Activation::Relu {
            let gated = Product { finish: Finish::Gate(&outputs.values), ..product };
            kernels().product(gated, slopes, self.stride, executor);
        } else {
            kernels().product(product, slopes, self.stride, executor);
            kernels().through(activation, &outputs.values, slopes);
        }
    }

    /// Copies rows of `width` numbers into the columns from `first` on.
    #[inline]
    fn place(&mut self, rows: usize, first: usize, from: &[f32], width: usize) {
        let to = &mut self.values.first(rows * self.stride)[first..];
        if width == self.stride {
            to.copy_from_slice(from);
        } else if width <= 8 {
            // A call of `memcpy` for each short row would cost more than the copying.
            for column in 0..width {
                let pairs = to[column..].chunks_mut(self.stride).zip(from[column..].chunks(width));
                pairs.for_each(|(to, from)| to[0] = from[0]);
            }
        } else {
            let pairs = to.chunks_mut(self.stride).zip(from.chunks_exact(width));
            pairs.for_each(|(to, from)| to[..width].copy_from_slice(from));
        }
    }
}

/// The fused multilayer perceptron. Its buffers grow to the largest batch, and are then reused.
#[derive(Clone, Debug)]
pub struct Mlp {
    layout: Arc<Layout>,
    rows: usize,
    /// The input, and then the output of each hidden layer.
    activations: Vec<Rows>,
    /// For each hidden layer, the slopes of the loss before its activation.
    slopes: Vec<Rows>,
    outputs: Vec<f32>,
    scratch: Buffer,
}

impl Mlp {
    /// A network for `architecture`, which must have no batch normalisation.
    pub fn new(architecture: &Architecture) -> Result<Self> {
        architecture.check()?;
        if architecture.batch_norm {
            return Err(Error::Invalid("batch normalisation needs the candle backend".into()));
        }
        Ok(Self::with_layout(Arc::new(architecture.layout())))
    }

    pub(crate) fn with_layout(layout: Arc<Layout>) -> Self {
        let slopes: Vec<Rows> =
            layout.hidden.iter().map(|layer| Rows::new(layer.outputs)).collect();
        let mut input = Rows::new(layout.architecture.inputs());
        if !slopes.is_empty() {
            // Hidden layers read their input a number at a time, so it needs no padding.
            input.stride = input.width;
        }
        let activations = [input].into_iter().chain(slopes.iter().cloned()).collect();
        Self {
            layout,
            rows: 0,
            activations,
            slopes,
            outputs: Vec::new(),
            scratch: Buffer::default(),
        }
    }

    /// The last layer, applied to `features`.
    fn read_out(
        layout: &Layout,
        rows: usize,
        features: &Rows,
        weights: &[f32],
        outputs: &mut Vec<f32>,
        executor: Executor,
    ) {
        let (last, width) = (&layout.last, layout.architecture.outputs);
        let bias = &weights[last.bias..][..width];
        outputs.resize(rows * width, 0.0);
        let dots = Dots { bias: Some(bias), ..features.dots(rows, last, weights, 0, last.outputs) };
        kernels().dots(dots, outputs, width, executor);
        for (free, &value) in bias.iter().enumerate().skip(last.outputs) {
            outputs[free..].iter_mut().step_by(width).for_each(|output| *output = value);
        }
    }

    /// Carries the slopes at the outputs back to every hidden layer.
    fn carry_back(&mut self, weights: &[f32], slopes: &[f32], executor: Executor) {
        let Layout { architecture, hidden, last, .. } = &*self.layout;
        let (rows, activation) = (self.rows, architecture.activation);
        let Some(top) = self.slopes.last_mut() else { return };
        let product = Product {
            a: slopes,
            a_strides: (architecture.outputs, 1),
            b: &weights[last.weight..],
            b_stride: last.stride,
            rows,
            depth: last.outputs,
            columns: last.stride,
            start: Start::Zero,
            finish: Finish::Nothing,
        };
        top.set_slopes(product, activation, &self.activations[hidden.len()], executor);

        for (index, layer) in hidden.iter().enumerate().skip(1).rev() {
            let [.., below, above] = &mut self.slopes[..=index] else { continue };
            let inputs = &self.activations[index];
            if rows < ROWS_WORTH_TRANSPOSING {
                let slopes = below.values.first(rows * below.stride);
                kernels().dots(
                    above.dots(rows, layer, weights, 0, layer.inputs),
                    slopes,
                    below.stride,
                    executor,
                );
                kernels().through(activation, &inputs.values, slopes);
            } else {
                let (stride, shape) = (below.stride, (padded(layer.inputs), padded(layer.outputs)));
                let transposed = self.scratch.first(shape.1 * stride);
                kernels().transpose(
                    (&weights[layer.weight..], layer.stride),
                    (transposed, stride),
                    shape,
                );
                let back = Layer {
                    inputs: layer.outputs,
                    outputs: layer.inputs,
                    weight: 0,
                    stride,
                    ..*layer
                };
                below.set_slopes(
                    above.times(rows, &back, transposed, Start::Zero),
                    activation,
                    inputs,
                    executor,
                );
            }
        }
    }

    fn write_gradient(&self, slopes: &[f32], gradient: &mut [f32], executor: Executor) {
        let Layout { architecture, hidden, last, .. } = &*self.layout;
        let (rows, width) = (self.rows, architecture.outputs);
        let sums = self.activations[hidden.len()].weighted_sums(rows, slopes, width, last.outputs);
        kernels().product(sums, &mut gradient[last.weight..], last.stride, executor);
        for (output, bias) in gradient[last.bias..][..width].iter_mut().enumerate() {
            *bias = slopes[output..].iter().step_by(width).sum();
        }
        for ((layer, inputs), slopes) in hidden.iter().zip(&self.activations).zip(&self.slopes) {
            let sums = slopes.weighted_sums(rows, &inputs.values, inputs.stride, layer.inputs);
            kernels().product(sums, &mut gradient[layer.weight..], layer.stride, executor);
            let sum = slopes.weighted_sums(rows, &[1.0], 0, 1);
            kernels().product(sum, &mut gradient[layer.bias..], 0, Executor::SERIAL);
        }
    }

    fn write_action_slopes(
        &self,
        weights: &[f32],
        slopes: &[f32],
        output: &mut Vec<f32>,
        executor: Executor,
    ) {
        let Layout { architecture, hidden, last, .. } = &*self.layout;
        let Architecture { observations, actions, outputs, .. } = *architecture;
        output.resize(self.rows * actions, 0.0);
        if let Some(first) = hidden.first() {
            let dots = self.slopes[0].dots(self.rows, first, weights, observations, actions);
            return kernels().dots(dots, output, actions, executor);
        }
        for (at, slope) in output.iter_mut().enumerate() {
            let column =
                weights[last.weight + observations + at % actions..].iter().step_by(last.stride);
            *slope = slopes[at / actions * outputs..][..last.outputs]
                .iter()
                .zip(column)
                .map(|(s, w)| s * w)
                .sum();
        }
    }
}

impl Network for Mlp {
    fn forward(
        &mut self,
        weights: &Weights,
        input: Input,
        _: Mode,
        executor: Executor,
    ) -> Result<&[f32]> {
        let Layout { architecture, hidden, len, .. } = &*self.layout;
        check_fit(weights.len() == *len)?;
        let rows = input.rows(architecture)?;
        self.rows = rows;
        self.activations[0].place(rows, 0, input.observations, architecture.observations);
        self.activations[0].place(
            rows,
            architecture.observations,
            input.actions,
            architecture.actions,
        );
        for (index, layer) in hidden.iter().enumerate() {
            let [.., below, above] = &mut self.activations[..index + 2] else { continue };
            let product = below.times(rows, layer, weights, Start::Bias(&weights[layer.bias..]));
            let outputs = above.values.first(rows * above.stride);
            if architecture.activation == Activation::Relu {
                kernels().product(
                    Product { finish: Finish::Relu, ..product },
                    outputs,
                    above.stride,
                    executor,
                );
            } else {
                kernels().product(product, outputs, above.stride, executor);
                kernels().tanh(outputs);
            }
        }
        Self::read_out(
            &self.layout,
            rows,
            &self.activations[hidden.len()],
            weights,
            &mut self.outputs,
            executor,
        );
        Ok(&self.outputs)
    }

    fn outputs(&self) -> &[f32] {
        &self.outputs
    }

    fn features(&self, row: usize) -> &[f32] {
        let features = &self.activations[self.slopes.len()];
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
        check_fit(
            self.rows > 0 && slopes.len() == self.outputs.len() && weights.len() == self.layout.len,
        )?;
        self.carry_back(weights, slopes, executor);
        if let Some(gradient) = gradient {
            check_fit(gradient.len() == self.layout.len)?;
            self.write_gradient(slopes, gradient, executor);
        }
        if let Some(action_slopes) = action_slopes {
            self.write_action_slopes(weights, slopes, action_slopes, executor);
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
        let Layout { architecture, hidden, last, len } = &*self.layout;
        check_fit(self.rows > 0 && weights.len() == *len && direction.len() == *len)?;
        let rows = self.rows;
        // The product rule, layer by layer. The buffers of the slopes are free to hold the result.
        for (index, layer) in hidden.iter().enumerate() {
            let (lower, [this, ..]) = self.slopes.split_at_mut(index) else { continue };
            let bias = Start::Bias(&direction[layer.bias..]);
            let mut term = self.activations[index].times(rows, layer, direction, bias);
            if let Some(below) = lower.last() {
                kernels().product(
                    term,
                    this.values.first(rows * this.stride),
                    this.stride,
                    executor,
                );
                term = below.times(rows, layer, weights, Start::Output);
            }
            this.set_slopes(term, architecture.activation, &self.activations[index + 1], executor);
        }
        Self::read_out(
            &self.layout,
            rows,
            &self.activations[hidden.len()],
            direction,
            tangents,
            executor,
        );
        if let Some(top) = self.slopes.last() {
            let term = self.scratch.first(tangents.len());
            term.fill(0.0);
            kernels().dots(
                top.dots(rows, last, weights, 0, last.outputs),
                term,
                architecture.outputs,
                executor,
            );
            kernels().blend(tangents, 1.0, 1.0, term);
        }
        Ok(())
    }

    fn another(&self) -> Box<dyn Network> {
        Box::new(Self::with_layout(self.layout.clone()))
    }
}
