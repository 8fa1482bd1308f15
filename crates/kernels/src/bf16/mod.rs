//! Matrix products of bfloat16 numbers, summed in `f32`.
//!
//! The instruction multiplies two pairs of numbers and adds both products to a sum. So operands are
//! first *paired*: two numbers that are neighbours along the depth are rounded into one 32-bit word.
//! Words are kept in slices of `f32`, and go through the same tiles as floats do.

mod model;
#[cfg(target_arch = "x86_64")]
mod native;
#[cfg(not(target_arch = "x86_64"))]
use model as native;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::sync::LazyLock;

use swingup_core::Executor;

use super::buffer::Line;
use super::product::{PASS_DEPTH, in_passes};
use super::{Indirect, LANES, Product, kernels, padded, row_stride};

/// A matrix, and the distance between its rows.
type Strided<'a> = (&'a [f32], usize);
type StridedMut<'a> = (&'a mut [f32], usize);

/// The most rows of a left matrix that are paired at once.
const BLOCK_ROWS: usize = 48;
/// The numbers from which pairing them is worth a second thread.
const WORTH_TWO_THREADS: usize = 1 << 18;

thread_local! {
    /// Room for one block of paired numbers.
    static BLOCK: RefCell<[Line; BLOCK_ROWS * (PASS_DEPTH / 2 / LANES + 1)]> =
        const { RefCell::new([Line::ZEROS; _]) };
}

/// What one implementation provides. Sizes count the rows and columns of the floats.
#[derive(Debug)]
struct Primitives {
    pair_rows: fn(Strided, (usize, usize), StridedMut),
    pair_columns: fn(Strided, (usize, usize), StridedMut),
    /// These two take words, and a depth in words.
    product: fn(&Product, StridedMut),
    indirect: fn(&Indirect, &mut [f32]),
}

/// The bfloat16 kernels: AVX-512's instructions, or else a scalar model of them.
#[derive(Clone, Copy, Debug)]
pub struct Bf16(&'static Primitives);

impl Bf16 {
    /// The scalar model, which is far slower than `f32`, and is there for tests.
    pub const MODEL: Self = Self(&model::PRIMITIVES);

    /// This processor's instructions, if it has them.
    pub fn native() -> Option<Self> {
        native::is_available().then_some(Self(&native::PRIMITIVES))
    }

    /// The same, if they are faster than those for `f32`.
    pub fn fast() -> Option<Self> {
        static IS_FAST: LazyLock<bool> = LazyLock::new(native::is_fast);
        Self::native().filter(|_| *IS_FAST)
    }

    /// Pairs each two rows of `from` into one, as the right matrix of a product. An odd row is
    /// paired with zeros. Rows are written in whole vectors, whose padding is zero.
    pub fn pair_rows(
        self,
        (from, from_stride): Strided,
        (rows, columns): (usize, usize),
        (to, to_stride): StridedMut,
        executor: Executor,
    ) {
        if executor.threads() > 1 && rows * columns >= WORTH_TWO_THREADS && rows >= 4 {
            let (middle, (upper, lower)) = (rows / 4 * 2, to.split_at_mut(rows / 4 * to_stride));
            let rest = (&from[middle * from_stride..], from_stride);
            executor.both(
                |half| {
                    self.pair_rows((from, from_stride), (middle, columns), (upper, to_stride), half)
                },
                |half| self.pair_rows(rest, (rows - middle, columns), (lower, to_stride), half),
            );
            return;
        }
        (self.0.pair_rows)((from, from_stride), (rows, columns), (to, to_stride));
    }

    /// Pairs each two columns of `from` into one, as the left matrix of a product. Rows are written
    /// in whole vectors, whose padding is zero.
    pub fn pair_columns(self, from: Strided, shape: (usize, usize), to: StridedMut) {
        (self.0.pair_columns)(from, shape, to);
    }

    /// Does [`pair_rows`](Self::pair_rows) on the transpose of `from`, whose `shape` is given. It
    /// writes whole squares of [`LANES`] words, whose padding is zero.
    pub fn pair_transposed(
        self,
        (from, from_stride): Strided,
        (rows, columns): (usize, usize),
        (to, to_stride): StridedMut,
        executor: Executor,
    ) {
        let middle = columns / (4 * LANES) * 2 * LANES;
        if executor.threads() > 1 && rows * columns >= WORTH_TWO_THREADS && middle > 0 {
            let (upper, lower) = to.split_at_mut(middle / 2 * to_stride);
            let part = |first: usize, len, to: &mut [f32], half: Executor| {
                self.pair_transposed(
                    (&from[first..], from_stride),
                    (rows, len),
                    (to, to_stride),
                    half,
                )
            };
            executor.both(
                |half| part(0, middle, upper, half),
                |half| part(middle, columns - middle, lower, half),
            );
            return;
        }
        with_block(|block| {
            for row in (0..rows).step_by(LANES) {
                for column in (0..columns).step_by(PASS_DEPTH) {
                    let shape = (LANES.min(rows - row), PASS_DEPTH.min(columns - column));
                    let words = padded(shape.1.div_ceil(2));
                    let part = (&from[row * from_stride + column..], from_stride);
                    self.pair_columns(part, shape, (block, words));
                    block[shape.0 * words..LANES * words].fill(0.0);
                    let to = (&mut to[column / 2 * to_stride + row..], to_stride);
                    kernels().transpose((block, words), to, (LANES, words));
                }
            }
        });
    }

    /// [`Kernels::product`](crate::Kernels::product), where the rows of `b` have been paired. `a`
    /// holds floats, by rows or by columns, and the depth counts those.
    pub fn product(self, job: Product, output: &mut [f32], stride: usize, executor: Executor) {
        assert!(job.a_strides.0 == 1 || job.a_strides.1 == 1);
        in_passes::<2>(job, (output, stride), executor, &|pass, output| {
            with_block(|block| {
                let count = pass.rows.div_ceil(BLOCK_ROWS);
                for index in 0..count {
                    let rows = index * pass.rows / count..(index + 1) * pass.rows / count;
                    let output = (&mut output[rows.start * stride..], stride);
                    (self.0.product)(&self.pair_left(pass.part(rows, stride), block), output);
                }
            });
        });
    }

    /// The same `job`, with its left matrix paired into `block`.
    fn pair_left<'a>(self, job: Product<'a>, block: &'a mut [f32]) -> Product<'a> {
        let depth = job.depth.div_ceil(2);
        if let (from_stride, 1) = job.a_strides {
            let stride = row_stride(depth);
            self.pair_columns((job.a, from_stride), (job.rows, job.depth), (block, stride));
            return Product { a: block, a_strides: (stride, 1), depth, ..job };
        }
        let stride = padded(job.rows);
        (self.0.pair_rows)((job.a, job.a_strides.1), (job.depth, job.rows), (block, stride));
        Product { a: block, a_strides: (1, stride), depth, is_sparse: false, ..job }
    }

    /// [`Kernels::indirect`](crate::Kernels::indirect), where both matrices have been paired, and
    /// places count words.
    pub fn indirect(self, job: &Indirect, output: &mut [f32]) {
        (self.0.indirect)(job, output);
    }
}

fn with_block(work: impl FnOnce(&mut [f32])) {
    BLOCK.with_borrow_mut(|block| work(bytemuck::cast_slice_mut(block)));
}
