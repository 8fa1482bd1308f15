//! A sweep from start to end, as the command and other front ends carry it out.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::json;
use swingup_core::settings::{Allowed, Setting};
use swingup_core::{Error, Result, limits};
use swingup_report::{Group, Page};
use toml::{Table, Value};

use super::lanes::{Lanes, StartWorker, SweepWatcher};
use super::sweep::{Prepared, Sweep};
use super::verdict::{Results, Verdict};
use super::{Experiment, tables};
use crate::Registry;
use crate::bundled::EXPERIMENTS;
use crate::config::overlay::{merge_tables, unflatten};
use crate::config::{dotted, names};
use crate::page::{open_run, publish};
use crate::paths::default_folders;

/// An experiment, and what a user has changed of it.
#[derive(Clone, Debug)]
pub struct SweepRequest {
    name: String,
    experiment: Table,
    /// Changes to its `[experiment]` section, such as `seeds`.
    pub plan: Vec<Table>,
    /// Settings that every variant gets.
    pub changes: Vec<Table>,
    /// The variants to run, or none for all.
    pub only: Vec<String>,
    /// The sweep's folder, if not one in `runs/`.
    pub out: Option<PathBuf>,
    /// The most threads that all runs together use.
    pub threads: usize,
}

/// A sweep that has come to its end.
#[derive(Debug)]
pub struct SweepResult {
    /// Whether every target was met and every required claim holds.
    pub passed: bool,
    /// Its tables and findings, as the command prints them.
    pub text: String,
    /// The same for programs.
    pub json: serde_json::Value,
    /// Its report.
    pub page: Page,
}

impl SweepRequest {
    /// The experiment that comes with Swingup under this name, or else the one in this file.
    pub fn read(name: &str) -> Result<Self> {
        EXPERIMENTS.get_or_read(name).map(|(name, table)| Self::new(name, table))
    }

    /// The sweep of the algorithm of this name, if `registry` has one, or else as [`read`](Self::read).
    pub fn named(registry: &Registry, name: &str) -> Result<Self> {
        match (registry.find_algorithm(name), Self::read(name)) {
            (Ok(algorithm), _) => Ok(Self::of_algorithms(&[algorithm.name.into()])),
            _ if crate::auto::is_named(name) => Ok(Self::of_algorithms(&[name.into()])),
            // Only an error that names a file comes from reading one.
            (Err(first), Err(Error::Invalid(second))) => {
                Err(Error::Invalid(format!("{first}.\nAnd {second}")))
            }
            (Err(_), experiment) => experiment,
        }
    }

    /// An experiment of what its file would hold.
    pub fn new(name: String, experiment: Table) -> Self {
        let threads = swingup_runner::available_threads();
        let (plan, changes, only) = Default::default();
        Self { name, experiment, plan, changes, only, out: None, threads }
    }

    /// An experiment with a variant for each of `algorithms`.
    pub fn of_algorithms(algorithms: &[String]) -> Self {
        let choose = |name: &String| dotted::assignment("algorithm", name.as_str().into());
        let variant = |name: &String| (name.clone(), Value::from(choose(name)));
        let experiment = match algorithms {
            [one] => choose(one),
            _ => dotted::assignment(
                "variants",
                Table::from_iter(algorithms.iter().map(variant)).into(),
            ),
        };
        Self::new(algorithms.join("-"), experiment)
    }

    /// Lays `layer` over the experiment's file, so it may have sections such as `[grid]`.
    /// Dotted keys stand for sections, as in a file, but a variant's name is taken as it is.
    pub fn extend(&mut self, mut layer: Table) {
        let variants = layer.get_mut("variants").and_then(Value::as_table_mut);
        for (_, settings) in variants.into_iter().flatten() {
            if let Value::Table(table) = settings {
                *table = unflatten(dotted::flatten("", table));
            }
        }
        self.experiment = merge_tables(std::mem::take(&mut self.experiment), layer);
    }

    /// Only writes the settings of each run, for a cluster to resume. Gives the folder and the runs.
    pub(crate) fn prepare(
        &self,
        registry: &Registry,
        watcher: &dyn SweepWatcher,
    ) -> Result<(PathBuf, Vec<Prepared>)> {
        let (_, sweep, root) = self.lay_out(registry, watcher)?;
        sweep.prepare(&root).map(|runs| (root, runs))
    }

    /// Carries out whatever is left of its runs, and writes its report. Gives nothing if `stop` is
    /// set first. With `workers`, runs that are bound to a thread each get a process.
    pub fn run(
        &self,
        registry: &Registry,
        workers: Option<StartWorker>,
        watcher: &dyn SweepWatcher,
        stop: &Arc<AtomicBool>,
    ) -> Result<Option<SweepResult>> {
        let (experiment, sweep, root) = self.lay_out(registry, watcher)?;
        let lanes = Lanes { registry, root: &root, watcher, stop };
        let end = carry_out(&self.name, &experiment, &sweep, lanes, workers)?;
        Ok(end.map(|(result, _)| result))
    }

    fn lay_out(
        &self,
        registry: &Registry,
        watcher: &dyn SweepWatcher,
    ) -> Result<(Experiment, Sweep, PathBuf)> {
        self.threads.check("threads", Allowed::count(limits::THREADS))?;
        let mut experiment =
            Experiment::new(&self.name, self.experiment.clone(), &self.plan, self.threads)?;
        if !self.only.is_empty() {
            let all: Vec<&str> = experiment.variants.iter().map(|variant| &*variant.name).collect();
            let find = |name: &String| {
                let index = names::find("variant", name, all.iter().map(std::slice::from_ref))?;
                Ok(experiment.variants[index].clone())
            };
            experiment.variants = self.only.iter().map(find).collect::<Result<_>>()?;
            experiment.is_partial = true;
        }
        let sweep = Sweep::new(registry, &experiment, &self.changes, self.threads)?;
        let root =
            choose_folder(|root| sweep.conflict(root), &self.name, self.out.as_deref(), watcher)?;
        watcher.say(&format!("{}: {} runs in {}", self.name, sweep.jobs.len(), root.display()));
        Ok((experiment, sweep, root))
    }
}

/// Runs what is left of `sweep`, judges it and writes its report, unless it is stopped first.
pub(crate) fn carry_out(
    title: &str,
    experiment: &Experiment,
    sweep: &Sweep,
    lanes: Lanes,
    workers: Option<StartWorker>,
) -> Result<Option<(SweepResult, Verdict)>> {
    let (Lanes { registry, root, .. }, jobs) = (lanes, &sweep.jobs);
    let Some(results) = sweep.run(lanes, workers)? else { return Ok(None) };
    let verdict = Results { registry, experiment, root, jobs, results: &results }.judge()?;

    let mut groups: Vec<_> = experiment
        .variants
        .iter()
        .map(|variant| Group { name: variant.name.clone(), runs: Vec::new() })
        .collect();
    for job in jobs {
        groups[job.variant].runs.push(open_run(&root.join(&job.folder))?);
    }
    let notes = [&experiment.plan.about].into_iter().chain(&verdict.findings);
    let notes = notes.filter(|note| !note.is_empty()).cloned().collect();
    let (page, report) = (Page { title: title.into(), notes, groups }, sweep.page_path(root));
    publish(&page, &report)?;

    let mut json = json!(verdict);
    (json["report"], json["finished"]) = (json!(report.to_string_lossy()), json!(true));
    let text = format!(
        "{}{}\n{}Report: {}",
        tables::measures(&verdict),
        tables::scores(&verdict),
        String::from_iter(verdict.findings.iter().map(|finding| format!("{finding}\n"))),
        report.display()
    );
    Ok(Some((SweepResult { passed: verdict.passed, text, json, page }, verdict)))
}

/// The folder that was asked for, or the first default one that holds nothing foreign.
pub(crate) fn choose_folder(
    conflict: impl Fn(&Path) -> Result<Option<String>>,
    name: &str,
    out: Option<&Path>,
    watcher: &dyn SweepWatcher,
) -> Result<PathBuf> {
    if let Some(out) = out {
        let refuse = |conflict| {
            Err(Error::in_file(out)(Error::Invalid(format!("{conflict}; choose another folder"))))
        };
        return conflict(out)?.map_or(Ok(out.to_owned()), refuse);
    }
    let mut attempts = default_folders(name).filter_map(|folder| match conflict(&folder) {
        Ok(Some(conflict)) => {
            watcher.say(&format!("Leaving {} alone: {conflict}", folder.display()));
            None
        }
        free => Some(free.map(|_| folder)),
    });
    attempts.next().expect("the names never run out")
}
