//! The matrix product, with bias and ReLU fused in. It packs nothing: rows are already aligned.

use fearless_simd::{dispatch, prelude::*};
use swingup_core::Executor;

use super::{Kernels, LANES, WORTH_A_THREAD, extent, has_many_registers, load, store};

/// What the sums start from.
#[derive(Clone, Copy)]
pub(crate) enum Start<'a> {
    Zero,
    /// The same row for every row.
    Bias(&'a [f32]),
    /// What the output holds already.
    Output,
}

/// What happens to the sums before they are stored.
#[derive(Clone, Copy)]
pub(crate) enum Finish<'a> {
    Nothing,
    Relu,
    /// Zeroes a sum where this matrix, laid out like the output, is not positive.
    Gate(&'a [f32]),
}

/// `output[i][j] = finish(start + Σₖ a[i][k] · b[k][j])`, summed in the order of `k`.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a> {
    pub a: &'a [f32],
    /// The distances between rows and between columns of `a`, so it may be transposed.
    pub a_strides: (usize, usize),
    pub b: &'a [f32],
    pub b_stride: usize,
    pub rows: usize,
    pub depth: usize,
    /// A multiple of [`LANES`].
    pub columns: usize,
    pub start: Start<'a>,
    pub finish: Finish<'a>,
}

/// The rows of a tile, whose sums stay in registers.
const TILE_ROWS: usize = 6;
/// The depth of a pass, so that its strip of `b` stays in cache while the rows go by.
const PASS_DEPTH: usize = 512;

impl Kernels {
    pub(crate) fn product(
        self,
        job: Product,
        output: &mut [f32],
        stride: usize,
        executor: Executor,
    ) {
        // Storing a row costs about as much as 16 more steps of depth.
        let work = job.rows * (job.depth + 16) * job.columns;
        if executor.threads() > 1 && work >= 2 * WORTH_A_THREAD && job.rows >= 2 * TILE_ROWS {
            let middle = job.rows * executor.threads().div_ceil(2) / executor.threads();
            let (upper, lower) = output.split_at_mut(middle * stride);
            let finish = match job.finish {
                Finish::Gate(gates) => Finish::Gate(&gates[middle * stride..]),
                other => other,
            };
            let a = &job.a[middle * job.a_strides.0..];
            let rest = Product { a, rows: job.rows - middle, finish, ..job };
            executor.both(
                |half| self.product(Product { rows: middle, ..job }, upper, stride, half),
                |half| self.product(rest, lower, stride, half),
            );
            return;
        }
        for done in (0..job.depth).step_by(PASS_DEPTH) {
            let depth = PASS_DEPTH.min(job.depth - done);
            let pass = Product {
                a: &job.a[done * job.a_strides.1..],
                b: &job.b[done * job.b_stride..],
                depth,
                start: if done == 0 { job.start } else { Start::Output },
                finish: if done + depth == job.depth { job.finish } else { Finish::Nothing },
                ..job
            };
            dispatch!(self.0, simd => strips(simd, &pass, output, stride));
        }
    }
}

/// Covers the output with tiles, a strip of columns at a time.
#[inline(always)]
fn strips<S: Simd>(simd: S, job: &Product, output: &mut [f32], stride: usize) {
    let Product { rows, depth, columns, .. } = *job;
    let output_extent = extent(rows, stride, columns);
    assert!(columns % LANES == 0 && output.len() >= output_extent);
    assert!(job.a.len() >= extent(rows, job.a_strides.0, extent(depth, job.a_strides.1, 1)));
    assert!(job.b.len() >= extent(depth, job.b_stride, columns));
    assert!(!matches!(job.start, Start::Bias(bias) if bias.len() < columns));
    assert!(!matches!(job.finish, Finish::Gate(gates) if gates.len() < output_extent));

    let lanes = S::f32s::LEN;
    let mut column = 0;
    while column < columns {
        let left = (columns - column) / lanes;
        let at = Place { output: output.as_mut_ptr(), stride, row: 0, column };
        // SAFETY: the assertions cover `rows × columns`, and no strip is wider than what is left.
        column += lanes
            * unsafe {
                match left {
                    // A lone row needs more sums in flight to hide the latency of each.
                    8.. if rows == 1 => tiles::<S, 1, 8>(simd, job, at, 1),
                    4.. if rows <= 2 || has_many_registers::<S>() => strip::<S, 4>(simd, job, at),
                    3 if has_many_registers::<S>() => strip::<S, 3>(simd, job, at),
                    2.. => strip::<S, 2>(simd, job, at),
                    _ => strip::<S, 1>(simd, job, at),
                }
            };
    }
}

/// The corner of a tile in the output.
#[derive(Clone, Copy)]
struct Place {
    output: *mut f32,
    stride: usize,
    row: usize,
    column: usize,
}

/// Computes all rows of `WIDTH` vectors of columns, and returns `WIDTH`.
///
/// # Safety
/// As for [`tiles`], for all the job's rows.
#[inline(always)]
unsafe fn strip<S: Simd, const WIDTH: usize>(simd: S, job: &Product, at: Place) -> usize {
    // Seven or eight last rows go faster as two middling tiles than as a full and a tiny one.
    let balance = job.rows > TILE_ROWS && matches!(job.rows % TILE_ROWS, 1 | 2);
    let full = job.rows / TILE_ROWS - usize::from(balance);
    let rest = Place { row: full * TILE_ROWS, ..at };
    // SAFETY: the full tiles and the rest add up to the job's rows.
    unsafe {
        if full > 0 {
            tiles::<S, TILE_ROWS, WIDTH>(simd, job, at, full);
        }
        match job.rows - rest.row {
            0 => WIDTH,
            1 => tiles::<S, 1, WIDTH>(simd, job, rest, 1),
            2 => tiles::<S, 2, WIDTH>(simd, job, rest, 1),
            3 => tiles::<S, 3, WIDTH>(simd, job, rest, 1),
            4 => tiles::<S, 4, WIDTH>(simd, job, rest, 1),
            5 => tiles::<S, 5, WIDTH>(simd, job, rest, 1),
            7 => {
                tiles::<S, 4, WIDTH>(simd, job, rest, 1);
                tiles::<S, 3, WIDTH>(simd, job, Place { row: rest.row + 4, ..at }, 1)
            }
            _ => tiles::<S, 4, WIDTH>(simd, job, rest, 2),
        }
    }
}

/// Computes `count` tiles of `ROWS` rows by `WIDTH` vectors, one below another, and returns `WIDTH`.
///
/// # Safety
/// The tiles must lie inside the job's rows and columns, and [`strips`] must have checked the job.
#[inline(never)]
unsafe fn tiles<S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    job: &Product,
    at: Place,
    count: usize,
) -> usize {
    simd.vectorize(
        #[inline(always)]
        || {
            let (job, at) = (*job, at);
            for tile in 0..count {
                let at = Place { row: at.row + tile * ROWS, ..at };
                // SAFETY: the caller vouches for every tile.
                unsafe { one_tile::<S, ROWS, WIDTH>(simd, &job, at) };
            }
        },
    );
    WIDTH
}

/// # Safety
/// As for [`tiles`].
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]
unsafe fn one_tile<S: Simd, const ROWS: usize, const WIDTH: usize>(
    simd: S,
    job: &Product,
    at: Place,
) {
    let lanes = S::f32s::LEN;
    let zero = S::f32s::splat(simd, 0.0);
    let mut sums = [[zero; WIDTH]; ROWS];
    let corner = at.row * at.stride + at.column;
    // SAFETY: every pointer stays within the tile's rows and columns of its matrix.
    unsafe {
        let first = match job.start {
            Start::Zero => None,
            Start::Bias(bias) => Some((bias.as_ptr().add(at.column), 0)),
            Start::Output => Some((at.output.add(corner).cast_const(), at.stride)),
        };
        if let Some((first, stride)) = first {
            for i in 0..ROWS {
                for j in 0..WIDTH {
                    sums[i][j] = load(simd, first.add(i * stride + j * lanes));
                }
            }
        }

        let mut a = job.a.as_ptr().add(at.row * job.a_strides.0);
        let mut b = job.b.as_ptr().add(at.column);
        for _ in 0..job.depth {
            let mut strip = [zero; WIDTH];
            for j in 0..WIDTH {
                strip[j] = load(simd, b.add(j * lanes));
            }
            for i in 0..ROWS {
                let factor = S::f32s::splat(simd, *a.add(i * job.a_strides.0));
                for j in 0..WIDTH {
                    sums[i][j] = factor.mul_add(strip[j], sums[i][j]);
                }
            }
            (a, b) = (a.wrapping_add(job.a_strides.1), b.wrapping_add(job.b_stride));
        }

        // One loop for each way to finish keeps the choice out of the unrolled code.
        macro_rules! store_each {
            (|$sum:ident, $offset:ident| $value:expr) => {
                for i in 0..ROWS {
                    for j in 0..WIDTH {
                        let ($sum, $offset) = (sums[i][j], corner + i * at.stride + j * lanes);
                        store::<S>($value, at.output.add($offset));
                    }
                }
            };
        }
        match job.finish {
            Finish::Nothing => store_each!(|sum, offset| sum),
            // In this order a NaN comes through, and is noticed.
            Finish::Relu => store_each!(|sum, offset| zero.max(sum)),
            Finish::Gate(gates) => store_each!(|sum, offset| {
                load(simd, gates.as_ptr().add(offset)).simd_gt(zero).select(sum, zero)
            }),
        }
    }
}
