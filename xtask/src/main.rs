//! Development commands, run as `cargo xtask`.
//!
//! This crate depends on none of Swingup's, so it builds in seconds. It builds and launches the
//! release binary, as a user would.

mod bench;
mod cargo;
mod peers;
mod process;
mod python;
mod reproduce;
mod table;
mod timing;

use std::process::ExitCode;

use clap::Parser;

/// Swingup's development commands.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build Swingup and run an experiment; fails if its target is missed.
    Reproduce(reproduce::Args),
    /// Time Swingup on one thread and on all.
    Bench(timing::Options),
    /// Time Swingup beside rejax and Stable-Baselines3, installing them on first use.
    Peers(peers::Args),
}

fn main() -> anyhow::Result<ExitCode> {
    match Task::parse() {
        Task::Reproduce(args) => reproduce::run(&args),
        Task::Bench(options) => bench::run(&options),
        Task::Peers(args) => peers::run(&args),
    }
}
