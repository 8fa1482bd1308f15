//! Scores and runs in words.

use std::fmt;

use indicatif::HumanCount;
use swingup_runner::{RunFolder, Score, Summary, WhichPolicy};

use crate::Run;
use crate::page::REPORT;

/// A score as text, with more decimals if it is small.
pub(crate) fn figure(value: f64) -> String {
    format!("{value:.*}", if value.abs() < 10.0 { 2 } else { 1 })
}

/// What must follow a score whose episodes were cut, or else nothing.
pub(crate) fn horizon_note(score: &Score) -> String {
    let Score { horizon, cut_episodes, episodes, .. } = *score;
    horizon.map_or(String::new(), |horizon| {
        let horizon = HumanCount(horizon.into());
        format!(
            " over a horizon of {horizon} steps ({cut_episodes} of {episodes} episodes cut there)"
        )
    })
}

/// A run's score, length and speed, in one line.
pub(crate) fn summary_line(summary: &Summary) -> String {
    let Summary { steps, train_seconds, steps_per_second, .. } = *summary;
    let horizon = summary.last.as_ref().map_or(String::new(), horizon_note);
    let score = summary.score.map(|score| format!("score {}{horizon} after ", figure(score)));
    format!(
        "{}{} steps in {train_seconds:.2} s ({} steps/s)",
        score.unwrap_or_default(),
        HumanCount(steps),
        HumanCount(steps_per_second as u64)
    )
}

fn score_line(score: &Score) -> String {
    let precision = match score.standard_error {
        Some(error) => {
            format!("± {} (standard error of {} fresh episodes)", figure(error), score.episodes)
        }
        None => "(1 fresh episode, so no standard error; `eval.final_episodes` sets more)".into(),
    };
    format!("{} {precision}{}", figure(score.mean), horizon_note(score))
}

/// How a `seat` did in a game that takes turns. `suffix` ends the names of one opponent's measures.
fn record(summary: &Summary, seat: &str, suffix: &str) -> String {
    let [wins, losses] = ["wins", "losses"].map(|result| {
        100.0 * summary.measures.get(&format!("{seat}_{result}{suffix}")).unwrap_or(&f64::NAN)
    });
    format!("wins {wins:.0}% and loses {losses:.0}%")
}

/// What the command prints at the end of a run.
impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let summary = self.summary();
        write!(f, "{}", summary_line(summary))?;
        let file =
            |name| self.folder.as_ref().map(|folder| folder.join(name).display().to_string());
        let (better, better_file) = match summary.better {
            Some(WhichPolicy::Best) => ("best", file(RunFolder::BEST)),
            _ => ("last", file(RunFolder::POLICY)),
        };
        if let Some((last, best)) = summary.last.zip(summary.best) {
            let step = HumanCount(best.policy_steps);
            write!(f, "\nLast policy: {}", score_line(&last))?;
            write!(f, "\nBest policy, of step {step}: {}", score_line(&best))?;
            let verdict = if best.mean == last.mean { "is as good" } else { "is the better" };
            write!(f, "\nThe {better} policy {verdict}")?;
            if let Some(file) = better_file {
                write!(f, ": {file}")?;
            }
        }
        let spec = self.policy().spec();
        if !summary.measures.is_empty() && !spec.takes_turns() {
            let measure = |(name, &mean): (&String, &f64)| format!("{name} {}", figure(mean));
            let measures = Vec::from_iter(summary.measures.iter().map(measure));
            write!(f, "\nMeasures of the last policy: {}", measures.join(", "))?;
        }
        for seat in spec.players().filter(|_| spec.takes_turns() && summary.last.is_some()) {
            let [own, pool] =
                ["", "_against_pool"].map(|opponent| record(summary, &seat.name, opponent));
            write!(f, "\nAs {}, the last policy {own}; against its pool it {pool}", seat.name)?;
        }
        if summary.eval_steps > 0 {
            let Summary { steps, eval_steps, eval_seconds, .. } = *summary;
            let percent = 100.0 * eval_steps as f64 / (steps + eval_steps) as f64;
            let eval_steps = HumanCount(eval_steps);
            write!(
                f,
                "\nEvaluation: {eval_steps} steps ({percent:.0}% of all) in {eval_seconds:.2} s"
            )?;
        }
        match file(RunFolder::POLICY).zip(file(REPORT)).filter(|_| self.is_finished()) {
            Some((policy, report)) => write!(f, "\nPolicy: {policy}\nReport: {report}"),
            None => Ok(()),
        }
    }
}
