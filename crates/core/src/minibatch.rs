use rand::seq::SliceRandom;

use crate::{Rng, Stream, state};

/// Deals the rows of a rollout into random minibatches.
#[derive(Clone, Debug)]
pub struct Shuffler {
    rng: Rng,
    order: Vec<u32>,
}

state!(Shuffler: rng);

impl Shuffler {
    /// A shuffler that draws from `stream`.
    pub fn new(stream: Stream) -> Self {
        Self { rng: stream.rng(), order: Vec::new() }
    }

    /// Deals the same batches as `other` from now on.
    pub fn follow(&mut self, other: &Self) {
        self.rng.clone_from(&other.rng);
    }

    /// One pass over `rows` rows, in batches of at most `size`. They differ by at most one row, so
    /// that no step is taken on a leftover row or two.
    pub fn batches(&mut self, rows: usize, size: usize) -> impl Iterator<Item = &[u32]> {
        self.order.clear();
        self.order.extend(0..rows as u32);
        self.order.shuffle(self.rng.raw());
        let (count, order) = (rows.div_ceil(size.max(1)), &self.order);
        (0..count).map(move |index| &order[index * rows / count..(index + 1) * rows / count])
    }
}

/// Replaces `batch` by the given `rows` of a table that has `width` numbers in each.
pub fn gather(table: &[f32], width: usize, rows: &[u32], batch: &mut Vec<f32>) {
    batch.resize(rows.len() * width, 0.0);
    copy_rows(batch, width, table, width, rows.iter().map(|&row| row as usize * width));
}

/// Copies the first `width` numbers of `rows` rows between two tables, each given with its stride.
pub fn copy_columns(
    (to, to_stride): (&mut [f32], usize),
    (from, from_stride): (&[f32], usize),
    rows: usize,
    width: usize,
) {
    if [to_stride, from_stride] == [width; 2] {
        to[..rows * width].copy_from_slice(&from[..rows * width]);
    } else {
        copy_rows(to, to_stride, from, width, (0..rows).map(|row| row * from_stride));
    }
}

/// Copies `width` numbers from each of `starts` to the next row of `to`.
#[inline(always)]
fn copy_rows(
    to: &mut [f32],
    stride: usize,
    from: &[f32],
    width: usize,
    starts: impl Iterator<Item = usize>,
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
            for (row, start) in starts.enumerate() {
                to[row * stride..row * stride + $width].copy_from_slice(&from[start..start + $width]);
            }
        };
    }
    by_width!(1 2 3 4 5 6 7 8);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leftover_row_joins_even_batches() {
        let mut shuffler = Shuffler::new(Stream::new(1));
        let batches: Vec<Vec<u32>> = shuffler.batches(65, 64).map(Vec::from).collect();
        assert_eq!((batches[0].len(), batches[1].len()), (32, 33));
        let mut rows = batches.concat();
        assert!(!rows.is_sorted());
        rows.sort_unstable();
        assert!(rows.into_iter().eq(0..65));
    }
}
