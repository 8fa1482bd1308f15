//! `train`, `resume` and `bench`.

use std::path::{Path, PathBuf};

use indicatif::HumanCount;
use serde_json::json;
use swingup_core::{Auto, Result};
use swingup_runner::{RunFolder, RunOptions, Summary};
use toml::Table;

use super::progress::Display;
use super::{Answer, INTERRUPTED, quoted, stop_flag};
use crate::experiment::verdict::figure;
use crate::folder::Found;
use crate::page::REPORT;
use crate::{Config, Launch, Out, Registry, Run};

pub(super) fn train(
    registry: &Registry,
    config: Config,
    out: Option<PathBuf>,
    threads: usize,
) -> Result<Answer> {
    carry_out(Launch::train(registry, config, None, out.map_or(Out::New, Out::Folder))?, threads)
}

pub(super) fn resume(
    registry: &Registry,
    folder: &Path,
    length: Table,
    threads: usize,
) -> Result<Answer> {
    carry_out(Launch::resume(registry, folder, vec![length])?, threads)
}

pub(super) fn bench(registry: &Registry, mut config: Config, threads: usize) -> Result<Answer> {
    config.run.eval.every = Auto::Given(0);
    config.run.eval.final_episodes = config.run.eval.episodes;
    let session = registry.session(&config)?;
    let warm_up = session.warm_up();
    let mut summary =
        Run::in_memory(session, RunOptions { threads, ..RunOptions::default() })?.summary().clone();
    // Steps that only fill the replay are nearly free, and would flatter the figure.
    summary.steps_per_second = summary.steps.saturating_sub(warm_up) as f64 / summary.train_seconds;
    Ok(Answer::new(describe(&summary), json!(summary)))
}

fn carry_out(launch: Launch, threads: usize) -> Result<Answer> {
    let (config, folder) = (launch.config(), &launch.folder().unwrap_or(Path::new("")).to_owned());
    let display = Display::default();
    let label = format!("{} on {}", config.header.algorithm, config.env.header.name);
    let options = RunOptions {
        threads,
        folder: None,
        hook: Some(display.follow(&label, config)),
        stop: stop_flag()?,
    };
    display.say(&match launch.found() {
        Found::Nothing => format!("Training {label} in {}", folder.display()),
        Found::Unfinished => format!("Resuming {label} in {}", folder.display()),
        Found::Finished => format!(
            "This run has finished already. To lengthen it: swingup resume {} --steps N",
            quoted(folder)
        ),
    });
    let run = launch.run(options)?;

    let mut json = json!(run.summary());
    (json["folder"], json["finished"]) =
        (json!(folder.to_string_lossy()), json!(run.is_finished()));
    if !run.is_finished() {
        display.say(&format!("Stopped and saved. To go on: swingup resume {}", quoted(folder)));
        return Ok(Answer { text: describe(run.summary()), json, code: INTERRUPTED });
    }
    let (policy, report) = (folder.join(RunFolder::POLICY), folder.join(REPORT));
    Ok(Answer::new(
        format!(
            "{}\nPolicy: {}\nReport: {}",
            describe(run.summary()),
            policy.display(),
            report.display()
        ),
        json,
    ))
}

pub(super) fn describe(summary: &Summary) -> String {
    let Summary { steps, train_seconds, steps_per_second, .. } = *summary;
    let score =
        summary.score.map_or(String::new(), |score| format!("score {} after ", figure(score)));
    format!(
        "{score}{} steps in {train_seconds:.2} s ({} steps/s)",
        HumanCount(steps),
        HumanCount(steps_per_second as u64)
    )
}
