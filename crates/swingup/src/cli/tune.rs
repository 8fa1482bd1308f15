//! `tune`.

use std::path::PathBuf;

use clap::Args;
use swingup_core::Result;

use super::answer::{Answer, quoted};
use super::args::{Changes, Subject, numbers, whole};
use super::progress::Display;
use super::signals::stop_flag;
use super::sweep::interrupted;
use crate::config::text;
use crate::{Registry, StartWorker, TuneRequest};

#[derive(Args)]
pub(super) struct TuneArgs {
    #[command(flatten)]
    subject: Subject,
    /// The runs to search with. [default: 50]
    #[arg(long, value_name = "N", value_parser = whole, conflicts_with = "minutes")]
    trials: Option<u64>,
    /// The time for the whole search, its finalists included.
    #[arg(long, value_name = "M")]
    minutes: Option<f64>,
    /// Search this setting, in place of the default search space: 'network.activation=[relu,tanh]' or
    /// 'agent.learning_rate={low=1e-4,high=1e-2,scale="log"}'.
    #[arg(long, value_name = "KEY=VALUES")]
    space: Vec<String>,
    /// How many of the best trials are scored again. [default: 3]
    #[arg(long, value_name = "N", value_parser = whole)]
    finalists: Option<u64>,
    /// The fresh seeds of each finalist, and of the defaults. [default: 5]
    #[arg(long, value_name = "N", value_parser = whole)]
    seeds: Option<u64>,
    /// What proposes trials.
    #[arg(long, default_value = "tpe", value_parser = ["tpe", "random"])]
    sampler: String,
    /// Run every trial to its end.
    #[arg(long)]
    no_prune: bool,
    #[command(flatten)]
    changes: Changes,
    /// The search's folder. If it holds this very search, that goes on. [default: in runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(super) fn tune(
    registry: &Registry,
    workers: Option<StartWorker>,
    args: &TuneArgs,
) -> Result<Answer> {
    let mut plan =
        numbers([("trials", args.trials), ("finalists", args.finalists), ("seeds", args.seeds)]);
    plan.extend(args.minutes.map(|minutes| ("minutes".to_owned(), minutes.into())));
    plan.insert("sampler".into(), args.sampler.as_str().into());
    plan.insert("prune".into(), (!args.no_prune).into());
    let request = TuneRequest {
        settings: [vec![args.subject.layer()?], args.changes.layers()?].concat(),
        space: args.space.iter().map(|text| text::parse_assignment(text)).collect::<Result<_>>()?,
        plan: vec![plan],
        out: args.out.clone(),
        threads: args.changes.threads.given(),
    };
    let display = Display::default();
    let Some(result) = request.run(registry, workers, &display, &stop_flag()?)? else {
        return Ok(interrupted(&display));
    };
    let text = format!("\n{}\nTo use it: swingup train {}", result.text, quoted(&result.file));
    Ok(Answer::new(text, result.json))
}
