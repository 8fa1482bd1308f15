//! Dot products of rows with rows, for outputs too thin to fill a vector.

use fearless_simd::{dispatch, prelude::*};
use swingup_core::Executor;

use super::{Kernels, LANES, WORTH_A_THREAD, extent, has_many_registers, load};

/// `output[i][j] = bias[j] + a[i] · b[j]`.
#[derive(Clone, Copy)]
pub(crate) struct Dots<'a> {
    pub a: &'a [f32],
    pub a_stride: usize,
    pub b: &'a [f32],
    pub b_stride: usize,
    /// The rows of `a`.
    pub rows: usize,
    /// The rows of `b`.
    pub columns: usize,
    /// The length of every row, a multiple of [`LANES`].
    pub depth: usize,
    pub bias: Option<&'a [f32]>,
}

impl Kernels {
    pub(crate) fn dots(self, job: Dots, output: &mut [f32], stride: usize, executor: Executor) {
        // Loading a row costs about as much as 8 more columns.
        let work = job.rows * job.depth * (job.columns + 8);
        if executor.threads() > 1 && work >= 2 * WORTH_A_THREAD && job.rows >= 8 {
            let middle = job.rows * executor.threads().div_ceil(2) / executor.threads();
            let (upper, lower) = output.split_at_mut(middle * stride);
            let rest = Dots { a: &job.a[middle * job.a_stride..], rows: job.rows - middle, ..job };
            executor.both(
                |half| self.dots(Dots { rows: middle, ..job }, upper, stride, half),
                |half| self.dots(rest, lower, stride, half),
            );
        } else {
            dispatch!(self.0, simd => all(simd, &job, output, stride));
        }
    }
}

#[inline(always)]
fn all<S: Simd>(simd: S, job: &Dots, output: &mut [f32], stride: usize) {
    let mut column = 0;
    while column < job.columns {
        column += match job.columns - column {
            4.. if has_many_registers::<S>() => strip::<S, 4>(simd, job, column, output, stride),
            2.. => strip::<S, 2>(simd, job, column, output, stride),
            _ => strip::<S, 1>(simd, job, column, output, stride),
        };
    }
}

/// Computes all rows of `WIDTH` columns, and returns `WIDTH`.
#[inline(always)]
fn strip<S: Simd, const WIDTH: usize>(
    simd: S,
    job: &Dots,
    column: usize,
    output: &mut [f32],
    stride: usize,
) -> usize {
    let mut bias = [0.0; WIDTH];
    if let Some(all) = job.bias {
        bias.copy_from_slice(&all[column..][..WIDTH]);
    }
    let mut row = 0;
    while row < job.rows {
        let output = &mut output[row * stride + column..];
        row += match job.rows - row {
            4.. => tile::<S, 4, WIDTH>(simd, job, (row, column), bias, output, stride),
            _ => tile::<S, 1, WIDTH>(simd, job, (row, column), bias, output, stride),
        };
    }
    WIDTH
}

/// Computes `ROWS` by `WIDTH` dot products, and returns `ROWS`.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]
fn tile<S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    job: &Dots,
    (row, column): (usize, usize),
    bias: [f32; WIDTH],
    output: &mut [f32],
    stride: usize,
) -> usize {
    assert!(job.depth.is_multiple_of(LANES));
    let a = job.a[row * job.a_stride..][..extent(ROWS, job.a_stride, job.depth)].as_ptr();
    let b = job.b[column * job.b_stride..][..extent(WIDTH, job.b_stride, job.depth)].as_ptr();
    let mut sums = [[S::f32s::splat(simd, 0.0); WIDTH]; ROWS];
    for k in (0..job.depth).step_by(S::f32s::LEN) {
        for i in 0..ROWS {
            for j in 0..WIDTH {
                // SAFETY: both pointers come from slices that hold these rows to their full depth.
                let (x, y) = unsafe {
                    (
                        load(simd, a.add(i * job.a_stride + k)),
                        load(simd, b.add(j * job.b_stride + k)),
                    )
                };
                sums[i][j] = x.mul_add(y, sums[i][j]);
            }
        }
    }
    for i in 0..ROWS {
        let output = &mut output[i * stride..][..WIDTH];
        for j in 0..WIDTH {
            output[j] = sums[i][j].reduce_sum() + bias[j];
        }
    }
    ROWS
}
