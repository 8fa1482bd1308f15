//! Markdown tables of speeds.

/// Prints one row.
pub fn row(cells: impl IntoIterator<Item = String>) {
    println!("| {} |", Vec::from_iter(cells).join(" | "));
}

/// Prints the headings: `labels` over columns of text, then `figures` over columns of numbers.
pub fn head(labels: &[&str], figures: &[String]) {
    row(labels.iter().map(ToString::to_string).chain(figures.iter().cloned()));
    println!("|{}{}", " --- |".repeat(labels.len()), " ---: |".repeat(figures.len()));
}

/// A number of threads, as a heading.
pub fn threads(count: usize) -> String {
    if count == 1 { "1 thread".into() } else { format!("{count} threads") }
}

/// A speed to the nearest step per second, with commas between the thousands.
pub fn speed(steps_per_second: f64) -> String {
    let mut text = format!("{steps_per_second:.0}");
    for position in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(position, ',');
    }
    text
}

/// How many times `speed` is `baseline`.
pub fn ratio(speed: f64, baseline: f64) -> String {
    format!("{:.2}×", speed / baseline)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn speeds_are_grouped_in_thousands() {
        let speeds = [94.2, 999.6, 213_000.0, 1_690_000.0];
        assert_eq!(speeds.map(speed), ["94", "1,000", "213,000", "1,690,000"]);
    }
}
