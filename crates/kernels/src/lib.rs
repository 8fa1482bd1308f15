#![doc = include_str!("../README.md")]
#![expect(unsafe_code, reason = "inner loops load and store vectors without bounds checks")]

mod atoms;
mod bf16;
mod buffer;
mod columns;
mod dots;
mod elementwise;
mod indirect;
mod nonzero;
mod patches;
mod peak;
mod pixels;
mod product;
mod scan;
mod standardize;
mod step;
#[cfg(test)]
mod tests;
mod transpose;

use std::sync::LazyLock;

pub use bf16::Bf16;
pub use buffer::{Buffer, LANES, padded, row_stride};
pub use dots::Dots;
use fearless_simd::{Level, prelude::*};
pub use indirect::{Indirect, Places};
pub use patches::Patches;
pub use pixels::PIXEL_SCALE;
pub use product::{Finish, Product, Start};
pub use scan::{Scan, parent};
pub use step::{Moments, Rule};

/// The kernels for one instruction set.
#[derive(Clone, Copy, Debug)]
pub struct Kernels(Level);

/// The kernels for the widest vectors that this processor has.
#[inline]
pub fn kernels() -> Kernels {
    static BEST: LazyLock<Kernels> = LazyLock::new(|| Kernels(Level::new()));
    *BEST
}

/// The multiply-adds below which a second thread costs more than it saves.
const WORTH_A_THREAD: usize = 400_000;

/// The multiply-add of a product's tiles.
trait Arithmetic<S: Simd> {
    fn multiply_add(a: S::f32s, b: S::f32s, sum: S::f32s) -> S::f32s;
}

/// Plain `f32`.
struct Floats;

impl<S: Simd> Arithmetic<S> for Floats {
    #[inline(always)]
    fn multiply_add(a: S::f32s, b: S::f32s, sum: S::f32s) -> S::f32s {
        a.mul_add(b, sum)
    }
}

/// Whether the instruction set has 32 vector registers, not 16.
#[inline(always)]
fn has_many_registers<S: Simd>() -> bool {
    S::f32s::LEN == 16 || cfg!(target_arch = "aarch64")
}

/// # Safety
/// `from` must point to a whole vector of readable floats.
#[inline(always)]
unsafe fn load<S: Simd>(simd: S, from: *const f32) -> S::f32s {
    // SAFETY: the caller vouches for the floats.
    S::f32s::from_slice(simd, unsafe { std::slice::from_raw_parts(from, S::f32s::LEN) })
}

/// # Safety
/// `to` must point to a whole vector of floats that nothing else borrows.
#[inline(always)]
unsafe fn store<S: Simd>(value: S::f32s, to: *mut f32) {
    // SAFETY: the caller vouches for the floats.
    value.store_slice(unsafe { std::slice::from_raw_parts_mut(to, S::f32s::LEN) });
}

/// The floats that `rows` rows of `columns` reach over, at the given stride.
fn extent(rows: usize, stride: usize, columns: usize) -> usize {
    if rows == 0 { 0 } else { (rows - 1) * stride + columns }
}
