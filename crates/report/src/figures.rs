//! Which metrics are plotted, and under which headings.

use std::collections::BTreeSet;

use maud::{Markup, html};

use crate::curve::summarize;
use crate::history::Clock;
use crate::plot::{Line, key, plot};
use crate::{Group, Result};

pub(crate) const RETURNS: [(&str, &str); 2] =
    [("return", "Training return"), ("eval_return", "Greedy return")];
const PREDICTED: &str = "eval_value";
const EARNED: &str = "eval_discounted_return";

/// The points that the curves of a plot share, which keeps a page of many groups small.
const POINTS: usize = 1_200;

/// Every plot for `groups`. Whatever has no data is left out.
pub(crate) fn figures(groups: &[&Group]) -> Result<Markup> {
    let mut curves = Vec::new();
    for (metric, title) in RETURNS {
        for clock in Clock::ALL {
            curves.extend(figure(title, &lines(groups, metric, clock), clock)?);
        }
    }

    let mut values = lines(groups, EARNED, Clock::Steps);
    let predictions = lines(groups, PREDICTED, Clock::Steps);
    values.extend(predictions.into_iter().map(|line| Line { dashed: true, ..line }));
    let values = figure("Predicted (dashed) and real (solid)", &values, Clock::Steps)?;

    let mut metrics = metrics(groups);
    for shown in [RETURNS[0].0, RETURNS[1].0, PREDICTED, EARNED] {
        metrics.remove(shown);
    }
    let mut others = Vec::new();
    for metric in metrics {
        others.extend(figure(metric, &lines(groups, metric, Clock::Steps), Clock::Steps)?);
    }

    let section = |title: &str, hint: &str, size: &str, figures: &[Markup]| {
        html! { @if !figures.is_empty() { section {
            h3 { (title) }
            p.hint { (hint) }
            p.legend {
                @for (index, group) in groups.iter().enumerate() { (key(index, &group.name)) }
            }
            div.plots.(size) { @for figure in figures { (figure) } }
        } } }
    };
    let bands = "A line is the median of the seeds, and its band spans them. A seed that diverged or \
                 stopped counts only as far as it got.";
    let critic = "What the critic expects at the start of an evaluation episode, against the \
                  discounted return that followed. Dashed above solid means an overestimate.";
    Ok(html! {
        (section("Learning curves", bands, "medium", &curves))
        (section("Predicted and real value", critic, "large", values.as_slice()))
        (section("Other metrics", bands, "small", &others))
    })
}

/// The names of the metrics that any of the runs has.
pub(crate) fn metrics<'a>(groups: &[&'a Group]) -> BTreeSet<&'a str> {
    groups.iter().flat_map(|group| &group.runs).flat_map(|run| run.history.metrics()).collect()
}

/// A curve for each group that has `metric`.
pub(crate) fn lines(groups: &[&Group], metric: &str, clock: Clock) -> Vec<Line> {
    let most = (POINTS / groups.len().max(1)).clamp(16, 100);
    let lines = groups.iter().enumerate().map(|(index, group)| {
        let runs = group.runs.iter().map(|run| run.history.points(metric, clock));
        Line { group: index, points: summarize(runs.collect(), most), dashed: false }
    });
    lines.filter(|line| !line.points.is_empty()).collect()
}

fn figure(title: &str, lines: &[Line], clock: Clock) -> Result<Option<Markup>> {
    if lines.is_empty() {
        return Ok(None);
    }
    Ok(Some(html! { figure { figcaption { (title) } (plot(lines, clock.name())?) } }))
}
