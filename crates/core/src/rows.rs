//! Copying between flat arrays of rows.

use std::ops::Range;

/// Replaces `batch` by the first `width` numbers of each of `rows`.
#[inline]
pub fn gather<'a>(
    batch: &mut Vec<f32>,
    width: usize,
    rows: impl ExactSizeIterator<Item = &'a [f32]>,
) {
    batch.resize(rows.len() * width, 0.0);
    copy_rows(batch, width, width, rows);
}

/// Copies the first `width` numbers of `rows` rows between two arrays, each given with its stride.
pub fn copy_columns(
    (to, to_stride): (&mut [f32], usize),
    (from, from_stride): (&[f32], usize),
    rows: usize,
    width: usize,
) {
    if [to_stride, from_stride] == [width; 2] {
        to[..rows * width].copy_from_slice(&from[..rows * width]);
    } else {
        copy_rows(to, to_stride, width, (0..rows).map(|row| &from[row * from_stride..]));
    }
}

/// Copies two ranges of columns so that they lie side by side. Each array comes with its stride.
pub(crate) fn copy_pieces(
    (to, to_stride): (&mut [f32], usize),
    (from, from_stride): (&[f32], usize),
    rows: usize,
    [first, second]: [Range<usize>; 2],
) {
    for (at, piece) in [(0, first.clone()), (first.len(), second)] {
        let from = (&from[piece.start..], from_stride);
        copy_columns((&mut to[at..], to_stride), from, rows, piece.len());
    }
}

#[inline(always)]
fn copy_rows<'a>(
    to: &mut [f32],
    stride: usize,
    width: usize,
    rows: impl Iterator<Item = &'a [f32]>,
) {
    // With its length known, a short copy is a move or two instead of a call of `memcpy`.
    macro_rules! by_width {
        ($($known:literal)*) => {
            match width {
                0 => {}
                $($known => by_width!(@copy $known),)*
                _ => by_width!(@copy width),
            }
        };
        (@copy $width:expr) => {
            for (index, row) in rows.enumerate() {
                to[index * stride..index * stride + $width].copy_from_slice(&row[..$width]);
            }
        };
    }
    by_width!(1 2 3 4 5 6 7 8);
}
