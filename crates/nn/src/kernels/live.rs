//! Finding the columns that are not zero in every one of a few rows.
//!
//! About half of a ReLU layer's outputs are zero, and in a worker's consecutive steps they are
//! mostly the same half. Skipping a product with zero changes no sum.

use std::mem::MaybeUninit;

use fearless_simd::prelude::*;

/// The most columns that are looked through at once.
pub(super) const LIVE_MOST: usize = 512;

/// Room for a list of columns. Clearing it for every tile would cost as much as filling it.
pub(super) struct Live([MaybeUninit<u16>; LIVE_MOST]);

impl Live {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self([MaybeUninit::uninit(); LIVE_MOST])
    }

    /// The live ones among the first `columns` of `rows` padded rows, in order.
    #[inline(always)]
    pub(super) fn find<S: Simd>(
        &mut self,
        simd: S,
        values: &[f32],
        stride: usize,
        rows: usize,
        columns: usize,
    ) -> &[u16] {
        let (lanes, mut len) = (S::f32s::LEN, 0);
        for first in (0..columns).step_by(64) {
            let (width, mut word) = (64.min(columns - first), 0);
            for offset in (0..width).step_by(lanes) {
                let mut bits = S::u32s::splat(simd, 0);
                for row in 0..rows {
                    bits |= S::f32s::from_slice(
                        simd,
                        &values[row * stride + first + offset..][..lanes],
                    )
                    .to_bits();
                }
                word |= bits.simd_ne(0).to_bitmask() << offset;
            }
            word &= u64::MAX >> (64 - width);
            while word != 0 {
                self.0[len].write(first as u16 + word.trailing_zeros() as u16);
                (word, len) = (word & (word - 1), len + 1);
            }
        }
        // SAFETY: the first `len` entries have just been written.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), len) }
    }
}
