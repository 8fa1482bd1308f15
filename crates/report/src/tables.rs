use std::collections::BTreeSet;

use maud::{Markup, html};

use crate::group::compare_settings;
use crate::improvement::TRUSTED_SEEDS;
use crate::plot::key;
use crate::statistics::{bootstrap_interval, interquartile_mean};
use crate::text::{MISSING, number, short};
use crate::{Group, Improvement, Run, median};

/// The most groups that are compared pair by pair.
const CONTENDERS: usize = 12;

/// A row of final scores for each group.
pub(crate) fn scores(groups: &[&Group]) -> Markup {
    html! { section {
        h3 { "Final scores" }
        p.hint {
            "The greedy score of each run's last policy, on fresh episodes. The interquartile mean (IQM) leaves out the \
             best and the worst quarter. Its bootstrap interval is too narrow when seeds are few. \
             A seed that diverged counts as −∞. The rest are medians: the score of the best \
             policies on the same episodes, the steps and seconds of training, and the steps of \
             evaluation."
        }
        @for group in groups {
            @if let Some(horizon) = group.runs.iter().filter_map(Run::horizon).reduce(f64::max) {
                p { b { (group.name) ": scores are over episodes cut at a horizon of " (horizon) " steps." } }
            }
        }
        div.card { table {
            tr {
                th { "Group" }
                @for title in ["Median", "IQM", "95% interval", "Steps", "Seconds"] {
                    th.number { (title) }
                }
                th { "Each seed" }
                th.number { "Best policies" }
                th.number { "Evaluation steps" }
            }
            @for (index, group) in groups.iter().enumerate() { (score_row(index, group)) }
        } }
    } }
}

fn score_row(index: usize, group: &Group) -> Markup {
    let scores = group.scores();
    let interval = bootstrap_interval([&scores], |[scores]| interquartile_mean(scores))
        .map(|(low, high)| format!("{} to {}", number(Some(low)), number(Some(high))));
    let typical = |measure: fn(&Run) -> Option<f64>| {
        median(&group.runs.iter().filter_map(measure).collect::<Vec<_>>())
    };
    html! { tr {
        td { (key(index, &group.name)) }
        td.number { b { (number(median(&scores))) } }
        td.number { (number(interquartile_mean(&scores))) }
        td.number { (interval.as_deref().unwrap_or(MISSING)) }
        td.number { (typical(Run::steps).map_or(MISSING.into(), short)) }
        td.number { (number(typical(Run::seconds))) }
        td.seeds { @for run in &group.runs { span.seed {
            @if let Some(seed) = run.seed() { small { (seed) } " " }
            @if run.has_diverged { "diverged" }
            @else if run.is_finished() { (number(run.score())) }
            @else { "unfinished" }
            @if run.repeats > 0 { " " small { "(one of " (run.repeats + 1) " runs of this seed)" } }
        } " " } }
        td.number { (number(typical(Run::best_score))) }
        td.number { (typical(Run::eval_steps).map_or(MISSING.into(), short)) }
    } }
}

/// The environment's own measures and each agent's return, where runs have them.
pub(crate) fn measures(groups: &[&Group]) -> Markup {
    let runs = groups.iter().flat_map(|group| &group.runs);
    let names: BTreeSet<_> = runs.filter_map(Run::measures).flat_map(|all| all.keys()).collect();
    let typical = |group: &Group, name: &String| {
        let values = group.runs.iter().filter_map(|run| *run.measures()?.get(name)?);
        median(&values.collect::<Vec<_>>())
    };
    html! { @if !names.is_empty() { section {
        h3 { "Final measures" }
        p.hint { "The median over the seeds of each final policy's mean." }
        div.card { table {
            tr { th { "Group" } @for name in &names { th.number { (name) } } }
            @for (index, group) in groups.iter().enumerate() { tr {
                td { (key(index, &group.name)) }
                @for name in &names { td.number { (number(typical(group, name))) } }
            } }
        } }
    } } }
}

/// For each pair of groups, the probability that one beats the other.
pub(crate) fn improvements(groups: &[&Group]) -> Markup {
    let entries = groups.iter().enumerate().filter_map(|(index, group)| {
        let scores = group.scores();
        Some((median(&scores)?, key(index, &group.name), scores))
    });
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by(|a, b| b.0.total_cmp(&a.0));
    let is_cut = entries.len() > CONTENDERS;
    entries.truncate(CONTENDERS);
    let mut cells = vec![vec![html! { td { (MISSING) } }; entries.len()]; entries.len()];
    for (row, (.., ours)) in entries.iter().enumerate() {
        for (column, (.., theirs)) in entries[..row].iter().enumerate() {
            [cells[row][column], cells[column][row]] =
                Improvement::both_ways(ours, theirs).map(improvement_cell);
        }
    }

    html! { @if entries.len() > 1 { section {
        h3 { "Probability of improvement" }
        p.hint {
            "How often a seed of the row's group beats a seed of the column's, with ties counted \
             half (Agarwal et al. 2021), and its 95% bootstrap interval. Green marks an interval \
             that lies above 50%, from at least " (TRUSTED_SEEDS) " seeds a side."
            @if is_cut { " Only the " (CONTENDERS) " best medians are compared." }
        }
        div.card { table {
            tr { th {} @for (_, key, _) in &entries { th { (key) } } }
            @for ((_, key, _), row) in entries.iter().zip(&cells) {
                tr { td { (key) } @for cell in row { (cell) } }
            }
        } }
    } } }
}

fn improvement_cell(Improvement { percent, interval, is_clear }: Improvement) -> Markup {
    html! { td.likely[is_clear] {
        (percent) "%"
        @if let Some((low, high)) = interval { " " small { (low) " to " (high) } }
    } }
}

/// The settings that differ between groups, and the rest folded away.
pub(crate) fn settings(groups: &[&Group]) -> Markup {
    let (differing, shared) = compare_settings(groups);
    html! { section {
        h3 { "Settings" }
        @if !differing.is_empty() { div.card { table.settings {
            tr {
                th { "What differs" }
                @for (index, group) in groups.iter().enumerate() {
                    th { (key(index, &group.name)) }
                }
            }
            @for name in &differing { tr {
                td { (name) }
                @for group in groups { td { (group.setting(name).unwrap_or(MISSING)) } }
            } }
        } } }
        details open[differing.is_empty()] {
            summary { "What all runs share" }
            div.card { table.settings { @for name in shared { tr {
                td { (name) }
                td { (groups.iter().find_map(|group| group.setting(name)).unwrap_or(MISSING)) }
            } } } }
        }
    } }
}
