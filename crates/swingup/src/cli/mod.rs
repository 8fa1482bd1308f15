//! The `swingup` command.

mod act;
mod answer;
mod args;
mod check;
mod completions;
mod eval;
mod export;
mod human;
mod list;
mod play;
mod progress;
mod report;
mod signals;
mod sweep;
mod train;
mod tune;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use answer::{Answer, FAILED, tell};
use args::{Cli, Command};
use clap::Parser;
use swingup_core::Result;

use crate::{Config, Registry, StartWorker};

/// Runs the command line on the algorithms and environments of `registry`.
///
/// It exits with 1 if a sweep misses its target or a check finds a fault, 2 on an error, and 130
/// if it was interrupted.
pub fn main(registry: &Registry) -> ExitCode {
    main_with_workers(registry, std::env::args_os(), None).into()
}

/// The same for these `arguments`, of which the first is the program's name. With `workers`, a host
/// starts processes for a sweep's runs on its own environments.
pub fn main_with_workers(
    registry: &Registry,
    arguments: impl IntoIterator<Item = OsString>,
    workers: Option<StartWorker>,
) -> u8 {
    let arguments: Vec<_> = arguments.into_iter().collect();
    let Cli { command, json } = Cli::parse_from(&arguments);
    let program = arguments.first().map_or(Path::new(""), Path::new);
    show_warnings();
    run(registry, workers, program, command).and_then(|answer| answer.print(json)).unwrap_or_else(
        |error| {
            tell(&format!("error: {error}"));
            FAILED
        },
    )
}

/// Prints the library's warnings on standard error, unless the program has a subscriber already.
pub fn show_warnings() {
    _ = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .without_time()
        .with_target(false)
        .try_init();
}

fn run(
    registry: &Registry,
    workers: Option<StartWorker>,
    program: &Path,
    command: Command,
) -> Result<Answer> {
    let resolve = |first, changes: &args::Changes| {
        Config::resolve(registry, [vec![first], changes.layers()?].concat())
    };
    match command {
        Command::Train { subject, changes, out } => train::train(
            registry,
            resolve(subject.layer()?, &changes)?,
            out,
            changes.threads.given(),
        ),
        Command::Resume { dir, length, name, threads } => {
            train::resume(registry, &dir, vec![length.layer(), name.layer()], threads.given())
        }
        Command::Bench { workload, changes } => {
            let (_, workload) = crate::bundled::WORKLOADS.get_or_read(&workload)?;
            train::bench(registry, resolve(workload, &changes)?, changes.threads.count())
        }
        Command::Config { subject, changes } => {
            let layers = [vec![subject.layer()?], changes.layers()?].concat();
            let config = Config::resolve_and_check(registry, layers)?;
            Ok(Answer::new(config.to_toml()?, serde_json::json!(config.to_table()?)))
        }
        Command::Eval(args) => eval::eval(registry, &args),
        Command::Act { policy, obs, agent } => act::act(&policy, agent.as_deref(), &obs),
        Command::Report { dirs, out } => report::report(&dirs, &out),
        Command::Play(args) => play::play(registry, &args),
        Command::Check(args) => check::check(registry, &args),
        Command::Export(args) => export::export(&args),
        Command::Sweep(args) => sweep::sweep(registry, workers, &args),
        Command::Tune(args) => tune::tune(registry, workers, &args),
        Command::List => list::list(registry),
        Command::Completions { shell } => Ok(completions::completions(shell, program)),
    }
}
