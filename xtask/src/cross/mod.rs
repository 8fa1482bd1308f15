//! `cargo xtask cross`: other platforms, from x86-64 Linux.

mod platform;
mod runs;

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use platform::Platform;

use crate::{cargo, process};

/// Where to test, and what.
#[derive(clap::Args)]
pub struct Args {
    /// [default: all]
    platforms: Vec<Platform>,
    /// Only these steps. [default: all that the platform can run]
    #[arg(long, value_delimiter = ',', value_name = "STEP")]
    only: Vec<Step>,
    /// Build without candle, which leaves out the oracle and Python's module.
    #[arg(long)]
    no_candle: bool,
    /// The `swingup` of this machine, to exchange runs with. [default: builds it]
    #[arg(long, value_name = "BINARY")]
    native: Option<PathBuf>,
    /// Passed on to the tests, such as part of a name.
    #[arg(last = true)]
    filters: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Step {
    /// `cargo check` of the whole workspace.
    Check,
    /// The tests of the vector kernels.
    Kernels,
    /// The fused networks against candle's autograd.
    Oracle,
    /// The contract suite, which the variable CASE narrows.
    Contract,
    /// The tests of the command: kills, damaged files and stored runs.
    Command,
    /// A short A3C run, and runs that change platform halfway.
    Runs,
}

/// Takes every step, and fails at the end if any has.
pub fn run(args: &Args) -> Result<ExitCode> {
    ensure!(cfg!(target_os = "linux"), "other platforms are tested from Linux");
    let (mut report, mut code) = (String::new(), ExitCode::SUCCESS);
    for platform in all_if_none(&args.platforms) {
        for step in all_if_none(&args.only).filter(|&step| args.can_take(step, platform)) {
            let outcome = platform.check_tools(step != Step::Check);
            let verdict = match outcome.and_then(|()| args.take(step, platform)) {
                Ok(()) => "passed".into(),
                Err(error) => {
                    code = ExitCode::FAILURE;
                    format!("FAILED: {error:#}")
                }
            };
            report += &format!("{:<28}{:<10}{verdict}\n", platform.target(), format!("{step:?}"));
        }
    }
    ensure!(!report.is_empty(), "none of these steps can run on these platforms");
    print!("\n{report}");
    Ok(code)
}

fn all_if_none<T: ValueEnum + Copy>(chosen: &[T]) -> impl Iterator<Item = T> {
    if chosen.is_empty() { T::value_variants() } else { chosen }.iter().copied()
}

impl Args {
    fn can_take(&self, step: Step, platform: Platform) -> bool {
        match step {
            Step::Check => true,
            _ if platform.emulator().is_none() => false,
            Step::Oracle => !self.no_candle,
            // These tests start the command, and QEMU follows no program into another.
            Step::Command => platform == Platform::Windows,
            _ => true,
        }
    }

    fn take(&self, step: Step, platform: Platform) -> Result<()> {
        let test = |mut cargo: Command| {
            cargo.arg("--").args(&self.filters);
            if platform == Platform::Aarch64 {
                // This test starts itself again, which QEMU cannot follow.
                cargo.arg("--skip=candle_leaves_the_environment_alone");
            }
            process::show(&mut cargo)
        };
        match step {
            Step::Check if self.no_candle => {
                process::show(self.cargo(platform, "check").arg("--all-targets"))
            }
            Step::Check => {
                process::show(platform.cargo("check").args(["--workspace", "--all-targets"]))
            }
            Step::Kernels => {
                let mut cargo = platform.cargo("test");
                cargo.args(["--package=swingup-kernels", "--lib"]);
                test(cargo)
            }
            Step::Oracle | Step::Contract | Step::Command => {
                let mut cargo = self.cargo(platform, "test");
                cargo.args(["--test", &format!("{step:?}").to_lowercase()]);
                test(cargo)
            }
            Step::Runs => {
                // With a test among its targets, the build has the features of the other steps.
                let targets = ["--bin=swingup", "--test=contract"];
                let foreign = cargo::swingup_from(self.cargo(platform, "build").args(targets))?;
                let native = match &self.native {
                    Some(binary) => std::path::absolute(binary)?,
                    None => cargo::swingup_from(cargo::cargo().args(["build", "-p", "swingup"]))?,
                };
                runs::check(platform, &foreign, &native)
            }
        }
    }

    /// Always names the same packages, so that Cargo builds their dependencies once.
    fn cargo(&self, platform: Platform, verb: &str) -> Command {
        let mut cargo = platform.cargo(verb);
        cargo.args(["--package=swingup", "--package=swingup-contract"]);
        cargo.arg(if self.no_candle { "--no-default-features" } else { "--package=swingup-nn" });
        cargo
    }
}
