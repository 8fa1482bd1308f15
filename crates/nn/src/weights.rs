use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use swingup_core::{Archive, Error, Executor, Result, State};
use swingup_kernels::{Buffer, kernels};

use crate::layers::GradientPiece;
use crate::layout::{Layout, Parameter};
use crate::network::check_fit;
use crate::{Architecture, ValueDistribution};

/// A number for each parameter of an architecture, in one flat buffer with zeros as padding: the
/// weights themselves, a gradient, or a direction.
#[derive(Clone, Debug)]
pub struct Weights {
    values: Buffer,
    pub(crate) layout: Arc<Layout>,
    /// Whether this is a sparse gradient as a backward pass has left it. Of the layout's table,
    /// all but the `used` spans are then zeros.
    is_sparse: bool,
    used: Vec<Range<usize>>,
    writes: Writes,
}

/// Equal only for the same weights with no write in between, so that a copy of them in another
/// form, or on another device, is renewed only when it is stale.
pub(crate) type Version = (u64, u64);

/// Counts the writes to one buffer. A clone counts those to another.
#[derive(Debug)]
struct Writes {
    buffer: u64,
    count: u64,
}

impl Writes {
    fn new() -> Self {
        static BUFFERS: AtomicU64 = AtomicU64::new(0);
        Self { buffer: BUFFERS.fetch_add(1, Relaxed), count: 0 }
    }
}

impl Clone for Writes {
    fn clone(&self) -> Self {
        Self::new()
    }
}

impl Weights {
    /// All zeros.
    pub fn zeros(architecture: &Architecture) -> Result<Self> {
        architecture.layout().map(Self::with_layout)
    }

    fn with_layout(layout: Arc<Layout>) -> Self {
        Self::of(Buffer::zeros(layout.len), layout)
    }

    fn of(values: Buffer, layout: Arc<Layout>) -> Self {
        Self { values, layout, is_sparse: false, used: Vec::new(), writes: Writes::new() }
    }

    /// Whether these differ from the version that was `last_seen`, which then becomes theirs.
    #[inline]
    pub(crate) fn changed_since(&self, last_seen: &mut Option<Version>) -> bool {
        let version = (self.writes.buffer, self.writes.count);
        last_seen.replace(version) != Some(version)
    }

    /// Zeros for the same architecture.
    pub fn zeros_like(&self) -> Self {
        Self::with_layout(self.layout.clone())
    }

    /// The same numbers, for an `architecture` that has the same tensors.
    pub(crate) fn reread(&self, architecture: &Architecture) -> Result<Self> {
        let layout = architecture.layout()?;
        check_fit(layout.len == self.len())?;
        Ok(Self::of(self.values.clone(), layout))
    }

    /// What these are the weights of.
    pub fn architecture(&self) -> &Architecture {
        &self.layout.architecture
    }

    /// The inputs of the last layer.
    pub fn last_hidden_width(&self) -> usize {
        self.layout.output.columns.len
    }

    /// Where the biases of the first `outputs` lie in the buffer.
    pub fn output_biases(&self, outputs: usize) -> Range<usize> {
        self.layout.output.biases_of(outputs)
    }

    /// Where the weights that lead to the first `outputs` lie in the buffer.
    pub fn output_weights(&self, outputs: usize) -> Range<usize> {
        self.layout.output.weights_of(outputs)
    }

    /// Where the running statistics of any batch normalisation lie in the buffer.
    pub fn statistics(&self) -> &[Range<usize>] {
        &self.layout.statistics
    }

    /// Multiplies the network's first `outputs` by `factor`, through the last layer's weights and
    /// biases, as PopArt does (van Hasselt et al. 2016). Quantiles are all multiplied. A categorical
    /// distribution stays as it is, since its support is fixed.
    pub fn rescale_outputs(&mut self, outputs: usize, factor: f32) {
        let outputs = match self.architecture().distribution {
            Some(ValueDistribution { support: Some(_), .. }) => return,
            Some(_) => self.architecture().logits(),
            None => outputs,
        };
        for span in [self.output_weights(outputs), self.output_biases(outputs)] {
            self[span].iter_mut().for_each(|weight| *weight *= factor);
        }
    }

    /// All of it, for a backward pass to write a gradient into.
    pub(crate) fn as_gradient<'a>(&'a mut self, executor: Executor<'a>) -> GradientPiece<'a> {
        let Self { values, layout, is_sparse, used, writes } = self;
        writes.count += 1;
        if let Some(table) = &layout.table {
            let stale = if *is_sparse { &used[..] } else { std::slice::from_ref(table) };
            stale.iter().for_each(|span| values[span.clone()].fill(0.0));
            used.clear();
            *is_sparse = true;
        }
        GradientPiece { span: 0..layout.len, values, used: is_sparse.then_some(used), executor }
    }

    /// For a sparse gradient, the spans outside of which it is zero.
    pub(crate) fn sparse_spans(&self) -> Option<impl Iterator<Item = Range<usize>>> {
        let table = self.layout.table.as_ref().filter(|_| self.is_sparse)?;
        Some([0..table.start, table.end..self.len()].into_iter().chain(self.used.iter().cloned()))
    }

    /// The dot product with others of the same architecture.
    pub fn dot(&self, other: &Self) -> f32 {
        match self.sparse_spans() {
            Some(spans) => spans.map(|span| kernels().dot(&self[span.clone()], &other[span])).sum(),
            None => kernels().dot(self, other),
        }
    }

    /// `self = keep * self + add * other`, for others of the same architecture.
    pub fn blend(&mut self, keep: f32, add: f32, other: &Self) {
        kernels().blend(self, keep, add, other);
    }

    /// Each tensor's name, shape and row-major entries. Layer `i` has `layers.i.weight`, of shape
    /// `[outputs, inputs]`, and `layers.i.bias`. A convolution has `convolutions.i.weight`, of
    /// shape `[filters, channels, size, size]`, and a bias, after `parts.j.` if it reads leaf `j`
    /// of an observation with parts. Memory has `memory.input` and `memory.gates`, each with a
    /// weight and a bias. A module's names start with `module.`.
    pub fn tensors(&self) -> Vec<(String, Vec<usize>, Vec<f32>)> {
        let tensor = |parameter: &Parameter| {
            (parameter.name.clone(), parameter.shape.clone(), self.gather(parameter))
        };
        self.layout.parameters().map(tensor).collect()
    }

    /// The row-major entries of the tensor called `name`.
    pub fn tensor(&self, name: &str) -> Result<Vec<f32>> {
        Ok(self.gather(self.parameter(name)?))
    }

    /// Replaces the entries of the tensor called `name`.
    pub fn set_tensor(&mut self, name: &str, entries: &[f32]) -> Result<()> {
        let parameter = self.parameter(name)?.clone();
        if parameter.len() != entries.len() {
            let (needed, given) = (parameter.len(), entries.len());
            return Err(Error::Invalid(format!("`{name}` has {needed} numbers, not {given}")));
        }
        self.scatter(&parameter, entries);
        Ok(())
    }

    /// Reports divergence unless every weight is finite and of a size that training could mean.
    pub fn check_sane(&self) -> Result<()> {
        match self.iter().find(|weight| weight.is_nan() || weight.abs() > 1e15) {
            Some(weight) => Err(Error::diverged(format!("a weight is {weight:e}"))),
            None => Ok(()),
        }
    }

    fn parameter(&self, name: &str) -> Result<&Parameter> {
        let found = self.layout.parameters().find(|parameter| parameter.name == name);
        found.ok_or_else(|| Error::Invalid(format!("the network has no tensor `{name}`")))
    }

    /// A tensor's entries in row-major order.
    pub(crate) fn gather(&self, parameter: &Parameter) -> Vec<f32> {
        let mut entries = Vec::with_capacity(parameter.len());
        parameter.places().for_each(|place| entries.push(self[place]));
        entries
    }

    /// Writes such entries to their places.
    pub(crate) fn scatter(&mut self, parameter: &Parameter, entries: &[f32]) {
        parameter.places().enumerate().for_each(|(index, place)| self[place] = entries[index]);
    }
}

impl Deref for Weights {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.values
    }
}

impl DerefMut for Weights {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        self.is_sparse = false;
        self.writes.count += 1;
        &mut self.values
    }
}

/// Saved tensor by tensor, so that checkpoints do not depend on the padding.
impl State for Weights {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        for parameter in self.layout.clone().parameters() {
            let mut entries = self.gather(parameter);
            archive.field(&parameter.name, &mut entries)?;
            if archive.is_loading() {
                self.scatter(parameter, &entries);
            }
        }
        Ok(())
    }
}
