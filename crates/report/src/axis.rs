use std::ops::Range;

use crate::text;

/// The range of a plot in one direction, in units of a power of ten.
///
/// The plotting library searches for ticks in a loop that may never end if a range is huge, or
/// narrow beside its distance from 0, so it only ever sees a fair range near 1.
pub(crate) struct Axis {
    unit: f64,
    pub range: Range<f64>,
}

impl Axis {
    /// An axis that holds the finite `values`, with a `margin` as a share of their span.
    pub fn around(values: impl Iterator<Item = f64>, margin: f64) -> Self {
        let (low, high) = values.map(|x| (x, x)).reduce(widen).unwrap_or_default();
        let size = low.abs().max(high.abs());
        let unit = if size < 1e-300 { 1.0 } else { 10_f64.powi(size.log10().floor() as i32) };
        let (low, high) = (low / unit, high / unit);
        let margin = if high - low < 1e-3 { 0.5 } else { margin * (high - low) };
        Self { unit, range: low - margin..high + margin }
    }

    /// Where `value` lies in [`range`](Self::range).
    pub fn place(&self, value: f64) -> f64 {
        value / self.unit
    }

    /// The text of the tick at `place`.
    pub fn label(&self, place: f64) -> String {
        // Ticks carry rounding errors, which would show where a tick should be 0.
        let value = (place * 1e6).round() / 1e6 * self.unit;
        if value.is_finite() { text::short(value) } else { String::new() }
    }
}

fn widen(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0.min(b.0), a.1.max(b.1))
}
