//! `train`, `resume` and `bench`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use indicatif::HumanCount;
use serde_json::json;
use swingup_core::{Auto, Error, Result};
use swingup_runner::{RunFolder, RunOptions, Session, Summary};
use toml::Table;

use super::progress::Display;
use super::{Answer, INTERRUPTED, default_folders, quoted, stop_flag};
use crate::config::text;
use crate::experiment::verdict::figure;
use crate::run::{Claim, Found, REPORT};
use crate::{Config, Registry, Run};

pub(super) fn train(
    registry: &Registry,
    config: &Config,
    out: Option<PathBuf>,
    threads: usize,
) -> Result<Answer> {
    if let Some(folder) = out.as_ref().filter(|folder| folder.join(RunFolder::CONFIG).exists()) {
        return take_up(registry, Claim::new(folder, config, false)?, config, folder, threads);
    }
    // Everything is checked before a folder is made.
    let session = registry.session(config)?;
    let folder = out.map_or_else(
        || new_folder(&format!("{}-{}", config.header.algorithm, config.env.header.name)),
        Ok,
    )?;
    carry_out(Claim::new(&folder, config, false)?, session, config, &folder, threads)
}

pub(super) fn resume(
    registry: &Registry,
    folder: &Path,
    length: Table,
    threads: usize,
) -> Result<Answer> {
    let config =
        Config::resolve(registry, vec![text::read(&folder.join(RunFolder::CONFIG))?, length])?;
    take_up(registry, Claim::new(folder, &config, true)?, &config, folder, threads)
}

fn take_up(
    registry: &Registry,
    claim: Claim,
    config: &Config,
    folder: &Path,
    threads: usize,
) -> Result<Answer> {
    // Once there is a checkpoint, the policy that the run started from need not exist any more.
    let session = if claim.found == Found::Nothing {
        registry.session(config)
    } else {
        registry.session_from(config, None)
    };
    carry_out(claim, session?, config, folder, threads)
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

fn carry_out(
    claim: Claim,
    session: Session,
    config: &Config,
    folder: &Path,
    threads: usize,
) -> Result<Answer> {
    let display = Display::default();
    let label = format!("{} on {}", config.header.algorithm, config.env.header.name);
    let options = RunOptions {
        threads,
        folder: None,
        hook: Some(display.follow(&label, config)),
        stop: stop_flag()?,
    };
    display.say(&match claim.found {
        Found::Nothing => format!("Training {label} in {}", folder.display()),
        Found::Unfinished => format!("Resuming {label} in {}", folder.display()),
        Found::Finished => format!(
            "This run has finished already. To lengthen it: swingup resume {} --steps N",
            quoted(folder)
        ),
    });
    let run = claim.run(session, options)?;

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

/// Makes a folder that did not exist, even if another run is looking for one at the same moment.
fn new_folder(name: &str) -> Result<PathBuf> {
    fs::create_dir_all("runs").map_err(Error::in_file("runs".as_ref()))?;
    let mut attempts = default_folders(name).filter_map(|folder| match fs::create_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => None,
        made => Some(made.map_err(Error::in_file(&folder)).map(|()| folder.clone())),
    });
    attempts.next().expect("the names never run out")
}
