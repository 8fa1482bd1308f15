//! Starting or continuing one run in its folder, without ever losing an earlier one.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use swingup_core::{Error, Result};
use swingup_nn::Policy;
use swingup_runner::{Outcome, RunFolder, RunOptions, Saved, Session, read_json, write_json};
use toml::{Table, Value};

use crate::config::{dotted, text};
use crate::identity::{Identity, Intent};
use crate::page::{REPORT, write_run_page};
use crate::{Config, Run, animation, tags};

const IN_PROGRESS: &str = "This page is not current: the run was about to go on when it was written. \
    `swingup resume` finishes the run, and `swingup report` shows how far it has come.";

/// What a folder held when it was claimed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Found {
    Nothing,
    Unfinished,
    Finished,
}

/// The content of `swingup.json`: what a run keeps beside its settings.
#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    #[serde(flatten)]
    pub identity: Identity,
    /// The thread count that it was last given, if any.
    pub threads: Option<usize>,
}

impl Record {
    pub(crate) fn read(folder: &Path) -> Result<Option<Self>> {
        read_json(&folder.join(RunFolder::IDENTITY))
    }
}

/// A locked folder that is empty, or holds the same run.
pub(crate) struct ClaimedFolder {
    folder: RunFolder,
    intent: Intent,
    /// Its `config.toml` and its checkpoint, as they were found.
    stored: Option<Table>,
    saved: Option<Saved>,
    pub config: Config,
    pub record: Record,
    pub found: Found,
    /// Whether the finished run gets a GIF.
    pub animates: bool,
}

impl ClaimedFolder {
    pub(crate) fn new(
        path: &Path,
        mut config: Config,
        identity: Identity,
        intent: Intent,
    ) -> Result<Self> {
        let folder = RunFolder::lock(path)?.with_tags(tags::of(&config.header.algorithm));
        let (stored, saved) = (stored_settings(path)?, folder.saved()?);
        if let Some(stored) = &stored {
            config.keep_budgets_of(stored);
            config.keep_choices_of(stored)?;
            config.keep_schedules_of(stored)?;
            if let Intent::Resume { gives_name: false } = intent {
                config.run.name = stored.get("name").and_then(Value::as_str).unwrap_or("").into();
            }
        }
        let mut this = Self {
            folder,
            intent,
            stored,
            saved,
            // A run that is never scored may have an environment that is only for training.
            animates: config.run.eval.final_episodes > 0,
            config,
            record: Record { identity, threads: None },
            found: Found::Nothing,
        };
        this.found = this.compare_settings()?;
        if this.stored.is_some() {
            let earlier = Record::read(path)?;
            let was = earlier.as_ref().map(|earlier| &earlier.identity);
            let identity = this
                .record
                .identity
                .continuing(was, &this.config, intent, this.saved.is_some())
                .map_err(|problem| this.refusal(format!("{problem}; choose another folder")))?;
            this.record = Record { identity, threads: earlier.and_then(|earlier| earlier.threads) };
        }
        Ok(this)
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Completes the settings with what `session` has made of each "auto".
    pub(crate) fn pin_auto(&mut self, session: &Session) -> Result<()> {
        self.config.pin_auto(session, self.stored.as_ref())?;
        self.compare_settings().map(drop)
    }

    /// Refuses settings that are not those of the folder's run, and says how far that has come.
    fn compare_settings(&self) -> Result<Found> {
        let Self { config, .. } = self;
        if let Some(stored) = &self.stored {
            if !stored.contains_key("algorithm") {
                return Err(
                    self.refusal("its `config.toml` is not a run's; choose an empty folder")
                );
            }
            let may_extend = matches!(self.intent, Intent::Resume { .. });
            if let Some(change) = config.difference(stored, may_extend)? {
                return Err(self.refusal(format!(
                    "it holds another run, whose {change}; choose another folder, or lengthen that \
                     run with `resume`"
                )));
            }
        }
        let Some(saved) = &self.saved else { return Ok(Found::Nothing) };
        let (saved_settings, wanted) =
            (text::parse(saved.settings.as_bytes())?, config.to_table()?);
        if let Some(change) = config.difference(&saved_settings, true)? {
            return Err(self.refusal(format!(
                "its checkpoint is of a run whose {change}; to change settings, start a new run \
                 with `--init`, which is `init` in Python and Rust"
            )));
        }
        let changes = |key| dotted::get(&saved_settings, key) != dotted::get(&wanted, key);
        let lengths = [
            ("steps", saved.steps, config.run.steps),
            ("episodes", saved.episodes, config.run.episodes),
        ];
        for (key, done, total) in lengths.into_iter().filter(|(key, ..)| changes(key)) {
            if (1..done).contains(&total) {
                return Err(self.refusal(format!(
                    "it has run {done} {key} already, and {total} would be the new total"
                )));
            }
            let length = |settings| dotted::get(settings, key).and_then(Value::as_integer);
            if length(&wanted) > length(&saved_settings) {
                config.check_extension(saved.steps)?;
            }
        }
        let has_same_end = !["steps", "episodes", "eval.stop_at"].into_iter().any(changes);
        let is_finished = RunFolder::summary(self.path())?.is_some() && has_same_end;
        Ok(if is_finished { Found::Finished } else { Found::Unfinished })
    }

    fn refusal(&self, problem: impl Into<String>) -> Error {
        Error::in_file(self.path())(Error::Invalid(problem.into()))
    }

    /// Writes the run's settings, and marks it as unfinished.
    pub(crate) fn start(&mut self) -> Result<()> {
        let path = &self.path().to_owned();
        // Whenever the run is killed, what shows its earlier end must not pass for current.
        let had_page = fs::remove_file(path.join(REPORT)).is_ok();
        animation::remove(path);
        write_json(&path.join(RunFolder::IDENTITY), &self.record)?;
        self.folder.start(&self.config.to_toml()?)?;
        if had_page {
            // The metrics may be damaged, which the run is about to repair.
            _ = write_run_page(path, Some(IN_PROGRESS));
        }
        Ok(())
    }

    /// Trains whatever is left to train, and writes the run's page.
    pub(crate) fn run(mut self, session: Session, options: RunOptions) -> Result<Run> {
        let (path, _lock) = (self.path().to_owned(), self.folder.keep_locked());
        // A picture is not worth the steps of a costly simulator.
        let evaluator = (self.animates && !session.is_bound()).then(|| session.evaluator());
        let outcome = match RunFolder::summary(&path)?.filter(|_| self.found == Found::Finished) {
            Some(summary) => {
                let policy = Policy::load(path.join(RunFolder::POLICY))?;
                let best = path.join(RunFolder::BEST);
                let best_policy = if best.exists() { Policy::load(best)? } else { policy.clone() };
                Outcome { policy, best_policy, summary, finished: true }
            }
            None => {
                self.start()?;
                let outcome = session.run(RunOptions { folder: Some(self.folder), ..options });
                if let Err(error) = &outcome {
                    if let Error::Diverged { .. } = error {
                        RunFolder::mark_diverged(&path, error)?;
                    }
                    _ = write_run_page(&path, Some(&format!("The run has failed: {error}")));
                }
                outcome?
            }
        };
        // A finished run may have been killed just before these.
        if let Some(evaluator) = evaluator.filter(|_| outcome.finished) {
            animation::add_if_missing(&path, &outcome.policy, evaluator);
        }
        write_run_page(&path, None)?;
        Ok(Run { outcome, folder: Some(path) })
    }
}

/// The settings of the run at `path`, if there is one.
pub(crate) fn stored_settings(path: &Path) -> Result<Option<Table>> {
    let path = path.join(RunFolder::CONFIG);
    path.exists().then(|| text::read(&path)).transpose()
}
