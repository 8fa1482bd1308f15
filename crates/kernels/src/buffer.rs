use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

/// The floats in a cache line and in the widest vector. Rows are padded to it with zeros on every
/// processor, so no kernel has to handle a partial vector.
pub const LANES: usize = 16;

/// `len`, rounded up to a multiple of [`LANES`].
#[inline]
pub fn padded(len: usize) -> usize {
    len.next_multiple_of(LANES)
}

/// The stride for rows of `len` floats: [`padded`], and one cache line more if they would lie a
/// multiple of 512 bytes apart, and so compete for a few sets of the cache.
#[inline]
pub fn row_stride(len: usize) -> usize {
    padded(len) + if padded(len).is_multiple_of(128) { LANES } else { 0 }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line([f32; LANES]);

impl Line {
    pub(crate) const ZEROS: Self = Self([0.0; LANES]);
}

/// Floats in whole cache lines.
#[derive(Clone, Debug, Default)]
pub struct Buffer(Vec<Line>);

impl Buffer {
    /// At least `len` zeros.
    pub fn zeros(len: usize) -> Self {
        Self(vec![Line::ZEROS; len.div_ceil(LANES)])
    }

    /// The first `len` floats, growing if there are fewer.
    #[inline]
    pub fn first(&mut self, len: usize) -> &mut [f32] {
        if self.len() < len {
            self.0.resize(len.div_ceil(LANES), Line::ZEROS);
        }
        &mut self[..len]
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
