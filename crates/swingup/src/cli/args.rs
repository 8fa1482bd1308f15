//! The grammar of the command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, value_parser};
use swingup_core::{Error, Result, limits};
use swingup_runner::available_threads;
use toml::Table;

use crate::config::overlay::take_section;
use crate::config::{dotted, text};
use crate::paths::has_suffix;

/// The end of a `--help`.
macro_rules! examples {
    ($($arguments:literal),*) => { concat!("Examples:" $(, "\n  swingup ", $arguments)*) };
}

/// Deep reinforcement learning for the cores that you already have.
#[derive(Parser)]
#[command(name = "swingup", version)]
#[command(after_help = examples!(
    "train ppo cartpole",
    "train sac pendulum --steps 2e4 --set agent.gamma=0.98 --out runs/sac",
    "eval runs/sac --episodes 1000",
    "sweep a3c-pendulum"
))]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print the result as one JSON object.
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Train an algorithm on an environment, or as a settings file says.
    #[command(after_help = examples!(
        "train ppo cartpole",
        "train sac pendulum --steps 2e4 --set agent.gamma=0.98 --out runs/sac",
        "train td3 pendulum --seed 3 --threads 1",
        "train sac.toml --init runs/sac"
    ))]
    Train {
        #[command(flatten)]
        subject: Subject,
        #[command(flatten)]
        changes: Changes,
        /// The run's folder. If it holds this very run, that is continued. [default: a new one in runs/]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Continue a run from its checkpoint, or lengthen a finished one.
    #[command(after_help = examples!("resume runs/sac", "resume runs/sac --steps 4e4"))]
    Resume {
        /// The run's folder.
        dir: PathBuf,
        #[command(flatten)]
        length: Length,
        #[command(flatten)]
        name: Name,
        #[command(flatten)]
        threads: Threads,
    },
    /// Score a policy on fresh episodes.
    #[command(after_help = examples!(
        "eval runs/sac --episodes 1000",
        "eval runs/sac/best.safetensors --set env.max_steps=500 --json"
    ))]
    Eval(EvalArgs),
    /// Show a policy's greedy action for one observation, with probabilities and values if it has them.
    #[command(after_help = examples!("act runs/sac --obs=1,0,0"))]
    Act {
        /// A policy file or a run folder.
        policy: PathBuf,
        /// The observation, as in --obs=1,0,0.
        #[arg(long, required = true, value_delimiter = ',', allow_hyphen_values = true, value_parser = |text: &str| text.trim_matches([' ', '[', ']']).parse::<f32>())]
        obs: Vec<f32>,
        /// In a game, the one agent that sees it. [default: all, on their joint observation]
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
    },
    /// Write a GIF of a policy at play, or play against it.
    #[command(after_help = examples!("play runs/sac --out sac.gif --seconds 5"))]
    Play(PlayArgs),
    /// Look for the usual mistakes in an environment.
    #[command(after_help = examples!("check pendulum", "check cartpole --set env.max_steps=1000"))]
    Check(CheckArgs),
    /// Write a policy as an ONNX model or a C header, from the raw observation to the environment's action.
    #[command(after_help = examples!("export runs/sac --out sac.onnx", "export runs/sac --out sac.h"))]
    Export(ExportArgs),
    /// Run every seed of every variant of an experiment, and give a verdict.
    #[command(after_help = examples!(
        "sweep a3c-pendulum",
        "sweep cliff-walking --seeds 10 --out runs/cliff"
    ))]
    Sweep(SweepArgs),
    /// Search for better settings, and score the best on fresh seeds beside the defaults.
    #[command(after_help = examples!(
        "tune ppo mountain-car --set preset=false --minutes 3",
        "tune dqn cartpole --trials 20 --space agent.replay.n_steps=[1,3,5] --space agent.double=[true,false]",
        "tune search.toml --out runs/search"
    ))]
    Tune(super::tune::TuneArgs),
    /// Write one page of scores and curves for runs and sweeps.
    #[command(after_help = examples!("report runs", "report runs/sac runs/cliff --out both.html"))]
    Report {
        /// Folders with runs in or below them.
        #[arg(required = true)]
        dirs: Vec<PathBuf>,
        /// The page to write. The curves go beside it as SVG and CSV, in FILE-curves/.
        #[arg(long, value_name = "FILE.html", default_value = "report.html", value_parser = ending_in("html"))]
        out: PathBuf,
    },
    /// Time a standard workload, through the same code as `train`.
    #[command(after_help = examples!("bench ppo-small --threads 1"))]
    Bench {
        /// A workload's name, or a settings file.
        workload: String,
        #[command(flatten)]
        changes: Changes,
    },
    /// Print the full settings of a run, as commented TOML that `train` reads.
    #[command(after_help = examples!(
        "config sac pendulum > sac.toml",
        "config dqn cartpole --set agent.dueling=true"
    ))]
    Config {
        #[command(flatten)]
        subject: Subject,
        #[command(flatten)]
        changes: Changes,
    },
    /// List the algorithms, environments, presets, experiments and workloads.
    #[command(after_help = examples!("list", "list --json"))]
    List,
    /// Print a script that completes commands and options in a shell.
    #[command(after_help = examples!(
        "completions bash > ~/.local/share/bash-completion/completions/swingup",
        "completions fish > ~/.config/fish/completions/swingup.fish",
        "completions zsh > ~/.zfunc/_swingup",
        "completions powershell >> $PROFILE"
    ))]
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub(super) struct EvalArgs {
    /// A policy file or a run folder.
    pub policy: PathBuf,
    /// The episodes to run.
    #[arg(long, value_name = "N", default_value = "100", value_parser = count::<{ limits::BATCH as u64 }>)]
    pub episodes: u64,
    /// Fixes the episodes.
    #[arg(long, value_name = "N", default_value = "0", value_parser = whole)]
    pub seed: u64,
    /// Sample actions instead of taking the greedy ones.
    #[arg(long)]
    pub sample: bool,
    #[command(flatten)]
    pub changes: EnvChanges,
    /// In a game, let this other policy play everyone but --team. If the game takes turns, the
    /// two meet in every seat.
    #[arg(long, value_name = "POLICY")]
    pub against: Option<PathBuf>,
    /// The agent or team that the first policy plays. [default: the first agent's team]
    #[arg(long, value_name = "NAME", requires = "against")]
    pub team: Option<String>,
}

#[derive(Args)]
pub(super) struct CheckArgs {
    /// The environment.
    pub env: String,
    #[command(flatten)]
    pub changes: EnvChanges,
}

#[derive(Args)]
pub(super) struct PlayArgs {
    /// A policy file or a run folder.
    pub policy: PathBuf,
    /// In a game that takes turns, play one game against it in the terminal, from the first seat or
    /// from this one.
    #[arg(long, value_name = "SEAT", conflicts_with_all = ["out", "seconds", "size"])]
    pub human: Option<Option<String>>,
    /// The animation to write.
    #[arg(long, value_name = "FILE.gif", default_value = "play.gif", value_parser = ending_in("gif"))]
    pub out: PathBuf,
    /// How long it lasts. One episode follows another.
    #[arg(long, value_name = "N", default_value = "10", value_parser = value_parser!(u16).range(1..=600))]
    pub seconds: u16,
    /// The pixels of its longer side.
    #[arg(long, value_name = "N", default_value = "480", value_parser = value_parser!(u16).range(16..=2_048))]
    pub size: u16,
    /// Fixes the episodes.
    #[arg(long, value_name = "N", default_value = "0", value_parser = whole)]
    pub seed: u64,
    /// Sample actions instead of taking the greedy ones.
    #[arg(long)]
    pub sample: bool,
    #[command(flatten)]
    pub changes: EnvChanges,
}

#[derive(Args)]
pub(super) struct ExportArgs {
    /// A policy file or a run folder.
    pub policy: PathBuf,
    /// The file to write: NAME.onnx for an ONNX model, or NAME.h for a C header.
    #[arg(long, value_name = "FILE", default_value = "policy.onnx")]
    pub out: PathBuf,
    /// In a game, the one agent to export. [default: all, which only ONNX can hold]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
}

#[derive(Args)]
pub(super) struct SweepArgs {
    /// An experiment's name, or its file.
    pub experiment: String,
    /// The runs of each variant.
    #[arg(long, value_name = "N", value_parser = whole)]
    pub seeds: Option<u64>,
    /// The seed of the first.
    #[arg(long, value_name = "N", value_parser = whole, conflicts_with = "seed")]
    pub first_seed: Option<u64>,
    /// Run only the variants of these names.
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Only write each run's settings and list the runs' folders, for a cluster to `resume`.
    #[arg(long)]
    pub prepare: bool,
    #[command(flatten)]
    pub changes: Changes,
    /// The sweep's folder. Finished runs in it are kept, and others resumed. [default: in runs/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Subject {
    /// An algorithm, or a settings file.
    #[arg(value_name = "ALGO | FILE.toml")]
    first: String,
    /// The environment, after an algorithm.
    env: Option<String>,
}

impl Subject {
    pub(super) fn layer(&self) -> Result<Table> {
        let path = std::path::Path::new(&self.first);
        if self.env.is_none() && (path.extension().is_some() || path.is_file()) {
            return text::read(path);
        }
        let mut layer = dotted::assignment("algorithm", self.first.as_str().into());
        layer.extend(self.env.iter().map(|env| ("env".to_owned(), env.as_str().into())));
        Ok(layer)
    }
}

#[derive(Args)]
pub(super) struct Length {
    /// The environment steps in all, of all workers together.
    #[arg(long, value_name = "N", value_parser = count::<{ limits::STEPS }>, conflicts_with = "episodes")]
    steps: Option<u64>,
    /// The episodes in all.
    #[arg(long, value_name = "N", value_parser = count::<{ limits::STEPS }>)]
    episodes: Option<u64>,
}

impl Length {
    pub(super) fn layer(&self) -> Table {
        numbers([("steps", self.steps), ("episodes", self.episodes)])
    }
}

#[derive(Args)]
pub(super) struct Name {
    /// What reports call the run. Runs of one name count as having the same environment, even if
    /// its code has changed.
    #[arg(long)]
    name: Option<String>,
}

impl Name {
    pub(super) fn layer(&self) -> Table {
        self.name.iter().map(|name| ("name".to_owned(), name.as_str().into())).collect()
    }
}

#[derive(Args)]
pub(super) struct Threads {
    /// The most threads to use. [default: what the run was last given, or one for each core]
    #[arg(long, value_name = "N", value_parser = count::<{ limits::THREADS as u64 }>)]
    threads: Option<u64>,
}

impl Threads {
    pub(super) fn given(&self) -> Option<usize> {
        self.threads.map(|threads| threads as usize)
    }

    pub(super) fn count(&self) -> usize {
        self.given().unwrap_or_else(available_threads)
    }
}

#[derive(Args)]
pub(super) struct Changes {
    /// Change any setting, as in agent.gamma=0.9 or 'network.hidden=[128,128]'.
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Fixes everything random.
    #[arg(long, value_name = "N", value_parser = whole)]
    pub seed: Option<u64>,
    #[command(flatten)]
    length: Length,
    #[command(flatten)]
    name: Name,
    #[command(flatten)]
    pub threads: Threads,
    /// Take the first weights from a policy file or a run folder.
    #[arg(long, value_name = "POLICY")]
    init: Option<String>,
    /// Recorded steps, which `bc` clones and a replay buffer starts with.
    #[arg(long, value_name = "FILE.npz")]
    demonstrations: Option<String>,
}

impl Changes {
    pub(super) fn layers(&self) -> Result<Vec<Table>> {
        let mut options = self.length.layer();
        options.extend(numbers([("seed", self.seed)]));
        options.extend(self.name.layer());
        for (key, file) in [("init", &self.init), ("demonstrations", &self.demonstrations)] {
            options.extend(file.iter().map(|file| (key.to_owned(), file.as_str().into())));
        }
        self.set.iter().map(|text| text::parse_assignment(text)).chain([Ok(options)]).collect()
    }
}

#[derive(Args)]
pub(super) struct EnvChanges {
    /// Change the environment, as in env.max_steps=1000.
    #[arg(long, value_name = "env.KEY=VALUE")]
    set: Vec<String>,
}

impl EnvChanges {
    /// An `[env]` section for each change.
    pub(super) fn layers(&self) -> Result<Vec<Table>> {
        let mut layers = Vec::new();
        for assignment in &self.set {
            let mut layer = text::parse_assignment(assignment)?;
            layers.push(take_section(&mut layer, "env")?);
            if !layer.is_empty() {
                return Err(Error::Invalid(format!(
                    "`{assignment}` means nothing here; only `env.` settings do"
                )));
            }
        }
        Ok(layers)
    }
}

/// The table of those numbers that are given.
pub(super) fn numbers<const N: usize>(entries: [(&str, Option<u64>); N]) -> Table {
    entries
        .into_iter()
        .filter_map(|(key, number)| Some((key.to_owned(), (number? as i64).into())))
        .collect()
}

/// A whole number, as in 1000000, 1_000_000 or 1e6.
pub(super) fn whole(text: &str) -> Result<u64, String> {
    let number = text.replace('_', "").parse::<f64>().ok();
    let number = number
        .filter(|number| number.fract() == 0.0 && (0.0..=limits::STEPS as f64).contains(number));
    number
        .map(|number| number as u64)
        .ok_or(format!("it takes a whole number from 0 to {}, such as 50000 or 5e4", limits::STEPS))
}

/// A file to write, whose name must show that it is not one of another kind.
fn ending_in(extension: &'static str) -> impl Fn(&str) -> Result<PathBuf, String> + Clone {
    move |text| {
        let path = PathBuf::from(text);
        let fits = has_suffix(&path, extension);
        fits.then_some(path).ok_or(format!("it takes a name that ends in .{extension}"))
    }
}

fn count<const MOST: u64>(text: &str) -> Result<u64, String> {
    whole(text)
        .ok()
        .filter(|count| (1..=MOST).contains(count))
        .ok_or(format!("it takes a whole number from 1 to {MOST}"))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_has_examples_that_parse() {
        let grammar = Cli::command();
        for command in grammar.get_subcommands().chain([&grammar]) {
            let (name, help) = (command.get_name(), command.get_after_help());
            let help = help.unwrap_or_else(|| panic!("`{name}` has no examples")).to_string();
            for line in help.lines().skip(1) {
                let words = line.split_whitespace().take_while(|word| !word.starts_with('>'));
                assert!(line.contains(name) && Cli::try_parse_from(words).is_ok(), "{line}");
            }
        }
    }
}
