//! Numbers as people read them.

/// What stands in for a number that does not exist.
pub(crate) const MISSING: &str = "–";

/// For a table: four significant digits, but no whole number is rounded.
pub(crate) fn number(value: Option<f64>) -> String {
    value.map_or(MISSING.into(), |value| rounded(value, 4))
}

/// For a tick or a count: `250k`, `1.5M`. Six digits tell any two ticks of an axis apart.
pub(crate) fn short(value: f64) -> String {
    match value.abs() {
        1e4..1e6 => rounded(value / 1e3, 6) + "k",
        1e6..1e9 => rounded(value / 1e6, 6) + "M",
        _ => rounded(value, 6),
    }
}

fn rounded(value: f64, digits: usize) -> String {
    let near: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    let size = match near.abs() {
        0.0 => "0".into(),
        size @ 1e-4..1e3 => size.to_string(),
        size @ 1e3..1e9 if digits > 4 => size.to_string(),
        1e3..1e9 => format!("{:.0}", value.abs()),
        _ if value.is_infinite() => "∞".into(),
        // Rounding up can overflow.
        f64::INFINITY => format!("{:.*e}", digits - 1, value.abs()),
        size => format!("{size:e}"),
    };
    if value < 0.0 { format!("−{size}") } else { size }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_brief_at_every_size() {
        let values = [-0.0, -142.349, 0.1 + 0.2, 12_345.6, 2.5e-7, f64::MAX];
        let expected = ["0", "−142.3", "0.3", "12346", "2.5e-7", "1.798e308"];
        assert_eq!(values.map(|value| number(Some(value))), expected);
        assert_eq!([1_000.5, 250e3, -1.5e6].map(short), ["1000.5", "250k", "−1.5M"]);
    }
}
