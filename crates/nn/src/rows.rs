//! A batch of one layer's numbers, and the products that it takes part in.

use std::ops::Range;

use swingup_core::{Executor, copy_columns};
use swingup_kernels::{Bf16, Buffer, Dots, Finish, Product, Start, padded, row_stride};

use crate::Activation;
use crate::layers::multiply;

/// A row for each sample. Any padding is zero. The buffer grows to the largest batch.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    pub values: Buffer,
    /// The number of rows.
    pub len: usize,
    pub width: usize,
    pub stride: usize,
    /// The function that these are the outputs of.
    pub activation: Option<Activation>,
    /// Whether about half of the numbers are zero, and so worth skipping.
    pub is_sparse: bool,
}

impl Rows {
    pub fn unpadded(width: usize) -> Self {
        let values = Buffer::default();
        Self { values, len: 0, width, stride: width, activation: None, is_sparse: false }
    }

    /// Rows of whole vectors.
    pub fn padded(width: usize) -> Self {
        Self { stride: row_stride(width), ..Self::unpadded(width) }
    }

    /// Sets the number of rows, and gives them to be written.
    #[inline]
    pub fn resize(&mut self, len: usize) -> &mut [f32] {
        self.len = len;
        self.values.first(len * self.stride)
    }

    /// All rows, with their padding.
    #[inline]
    pub fn as_slice(&self) -> &[f32] {
        &self.values[..self.len * self.stride]
    }

    /// The same, and their stride.
    #[inline]
    pub fn strided(&self) -> (&[f32], usize) {
        (self.as_slice(), self.stride)
    }

    /// Each row, without its padding.
    pub fn iter(&self) -> impl Iterator<Item = &[f32]> {
        self.as_slice().chunks_exact(self.stride).map(|row| &row[..self.width])
    }

    /// Becomes a copy of rows of the same shape.
    pub fn copy_from(&mut self, other: &Self) {
        self.resize(other.len).copy_from_slice(other.as_slice());
    }

    /// Copies `len` rows of `width` numbers into the columns from `first` on.
    #[inline]
    pub fn set_columns(&mut self, len: usize, first: usize, from: &[f32], width: usize) {
        self.copy_columns(len, first..first + width, (from, width));
    }

    /// Copies `len` rows, which come with their stride, into some `columns`.
    #[inline]
    pub fn copy_columns(&mut self, len: usize, columns: Range<usize>, from: (&[f32], usize)) {
        let stride = self.stride;
        copy_columns((&mut self.resize(len)[columns.start..], stride), from, len, columns.len());
    }

    /// These rows times a matrix of `columns`, whose padded rows lie `stride` apart.
    #[inline]
    pub fn times<'a>(
        &'a self,
        (matrix, stride): (&'a [f32], usize),
        columns: usize,
        start: Start<'a>,
    ) -> Product<'a> {
        Product {
            a: &self.values,
            a_strides: (self.stride, 1),
            b: matrix,
            b_stride: stride,
            rows: self.len,
            depth: self.width,
            columns: padded(columns),
            start,
            finish: Finish::Nothing,
            is_sparse: self.is_sparse,
        }
    }

    /// The dot products of these padded rows with the first `count` rows of such a matrix.
    #[inline]
    pub fn dots<'a>(&'a self, (matrix, stride): (&'a [f32], usize), count: usize) -> Dots<'a> {
        Dots {
            a: &self.values,
            a_stride: self.stride,
            b: matrix,
            b_stride: stride,
            rows: self.len,
            columns: count,
            depth: padded(self.width),
            bias: None,
            gates: None,
        }
    }

    /// `count` sums of these padded rows, each weighted by one column of `factors`.
    #[inline]
    pub fn weighted_sums<'a>(
        &'a self,
        factors: &'a [f32],
        stride: usize,
        count: usize,
    ) -> Product<'a> {
        Product {
            a: factors,
            a_strides: (1, stride),
            b: &self.values,
            b_stride: self.stride,
            rows: count,
            depth: self.len,
            columns: padded(self.width),
            start: Start::Zero,
            finish: Finish::Nothing,
            is_sparse: false,
        }
    }

    /// Multiplies `slopes`, which are laid out like these rows, by their activation's derivative.
    #[inline]
    pub fn times_derivative(&self, slopes: &mut [f32]) {
        if let Some(activation) = self.activation {
            activation.times_derivative(&self.values, slopes);
        }
    }

    /// The same for slopes that a `product` gives, in one pass where the kernel can.
    #[inline]
    pub fn product_times_derivative(
        &self,
        product: Product,
        slopes: &mut [f32],
        executor: Executor,
    ) {
        self.paired_product_times_derivative((product, None), slopes, executor);
    }

    /// The same for a product whose right matrix is paired, if there are `bf16` kernels.
    #[inline]
    pub fn paired_product_times_derivative(
        &self,
        (product, bf16): (Product, Option<Bf16>),
        slopes: &mut [f32],
        executor: Executor,
    ) {
        if self.activation == Some(Activation::Relu) {
            let gated = Product { finish: Finish::Gate(&self.values), ..product };
            return multiply(bf16, gated, (slopes, self.stride), executor);
        }
        multiply(bf16, product, (slopes, self.stride), executor);
        self.times_derivative(slopes);
    }
}
