//! A search for better settings: trials, and then a sweep of the best on fresh seeds.

mod default_space;
mod finals;
mod journal;
mod pruning;
mod sampler;
mod space;
mod trials;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use journal::{Journal, Trial};
use sampler::Sampler;
use space::Space;
use swingup_core::settings::{Allowed, Setting};
use swingup_core::{Auto, Error, Result, limits, settings};
use swingup_report::Page;
use toml::Table;

use crate::config::dotted;
use crate::config::overlay::{no_hint, overlay, take_section};
use crate::experiment::job::Job;
use crate::experiment::lanes::Lanes;
use crate::experiment::request::choose_folder;
use crate::experiment::sweep::Sweep;
use crate::experiment::{Experiment, Variant};
use crate::paths::pair_name;
use crate::{Config, Registry, StartWorker, SweepWatcher};

const USUAL_TRIALS: usize = 50;
const MOST_TRIALS: usize = 10_000;
/// The most finalists, and the most seeds of each.
const MOST_IN_FINALS: usize = 100;
/// A search has this many seeds to itself: first those of its finals, and then those of its trials.
const SEEDS_OF_A_SEARCH: u64 = 100_000;
const FIRST_TRIAL_SEED: u64 = 1_000;

settings! {
    /// How a search is carried out.
    struct Plan {
        /// The settings to try.
        trials: Auto<usize> = Auto::Auto => Allowed::count(MOST_TRIALS),
        /// The time for the whole search, in place of a number of trials.
        minutes: Auto<f64> = Auto::Auto => Allowed::POSITIVE,
        /// How many of the best trials are scored again.
        finalists: usize = 3 => Allowed::count(MOST_IN_FINALS),
        /// The fresh seeds of each.
        seeds: usize = 5 => Allowed::count(MOST_IN_FINALS),
        /// What proposes trials.
        sampler: Sampler = Sampler::Tpe,
        /// Stop trials that lag behind.
        prune: bool = true,
    }
}

impl Plan {
    fn trials(&self) -> usize {
        self.trials.given().unwrap_or(USUAL_TRIALS)
    }
}

/// A search for better settings.
#[derive(Clone, Debug, Default)]
pub struct TuneRequest {
    /// The settings to start from, the most general first. Any may have a `[space]` section.
    pub settings: Vec<Table>,
    /// More of that section. Where it is empty, the default search space is searched.
    pub space: Vec<Table>,
    /// Any of `trials` or `minutes`, `finalists`, `seeds`, `sampler` and `prune`.
    pub plan: Vec<Table>,
    /// The search's folder, if not one in `runs/`.
    pub out: Option<PathBuf>,
    /// The most threads that all runs together use, if not one for each core.
    pub threads: Option<usize>,
}

/// A search that has come to its end.
#[derive(Debug)]
pub struct TuneResult {
    /// The complete settings that have won.
    pub file: PathBuf,
    /// The finalists' table and the winner, as the command prints them.
    pub text: String,
    /// The same for programs, with every trial.
    pub json: serde_json::Value,
    /// The finalists' report.
    pub page: Page,
}

impl TuneRequest {
    /// Carries out whatever is left of the search. Gives nothing if `stop` is set first. With
    /// `workers`, runs that are bound to a thread each get a process.
    pub fn run(
        &self,
        registry: &Registry,
        workers: Option<StartWorker>,
        watcher: &dyn SweepWatcher,
        stop: &Arc<AtomicBool>,
    ) -> Result<Option<TuneResult>> {
        let search = Search::new(registry, self)?;
        // Trial 0 marks the folder, so that only the same settings, environment and build go on in it.
        let defaults = Sweep::new(registry, &search.trial(0, &[]), &[], search.threads)?;
        let conflict = |root: &Path| match defaults.conflict(root)? {
            None => search.conflict(root),
            found => Ok(found),
        };
        let root = &choose_folder(conflict, &search.name, self.out.as_deref(), watcher)?;
        defaults.prepare(root)?;
        let mut journal = Journal::read(root)?.unwrap_or_else(|| Journal {
            space: search.space.describe(),
            sampler: search.plan.sampler,
            seconds: 0.0,
            trials: vec![Trial::new(Vec::new(), String::new())],
        });
        journal.write(root)?;
        watcher.say(&format!("Searching in {}:\n  {}", root.display(), journal.space.join("\n  ")));

        let lanes = Lanes { registry, root, watcher, stop };
        search.run_trials(&defaults.jobs[0], &mut journal, lanes, workers)?;
        if stop.load(Relaxed) { Ok(None) } else { search.run_finals(&journal, lanes, workers) }
    }
}

/// A request that has passed every check.
struct Search<'a> {
    registry: &'a Registry,
    name: String,
    /// The user's settings.
    layers: Vec<Table>,
    space: Space,
    plan: Plan,
    seed: u64,
    threads: usize,
}

impl<'a> Search<'a> {
    fn new(registry: &'a Registry, request: &TuneRequest) -> Result<Self> {
        let plan = overlay(&Plan::default(), &request.plan, "", &no_hint)?;
        if plan.trials.given().is_some() && plan.minutes.given().is_some() {
            return Err(Error::Invalid("give `trials` or `minutes`, not both".into()));
        }
        let threads = request.threads.unwrap_or_else(swingup_runner::available_threads);
        threads.check("threads", Allowed::count(limits::THREADS))?;
        let mut layers = request.settings.clone();
        let sections = layers.iter_mut().map(|layer| take_section(layer, "space"));
        let sections = sections.collect::<Result<Vec<_>>>()?;

        let mut config = Config::resolve(registry, layers.clone())?;
        let (session, seed) = (registry.session(&config)?, config.run.seed);
        seed.check("seed", Allowed::between(0.0, u32::MAX.into()))?;
        if config.run.eval.final_episodes == 0 {
            return Err(Error::setting(
                "eval.final_episodes",
                "cannot be 0, since trials need a score",
            ));
        }
        if config.run.steps == 0 && config.run.episodes == 0 {
            return Err(Error::setting("steps", "cannot be 0, since trials need an end"));
        }
        config.pin_auto(&session, None)?;
        drop(session);

        let (mut space, settings) = (Space::default(), config.to_table()?);
        for section in sections.iter().chain(&request.space) {
            space.extend("", section, &settings)?;
        }
        let is_default = space.0.is_empty();
        let space = if is_default { Space::default_for(registry, &config)? } else { space };
        let name = format!("tune-{}", pair_name(&config));
        let search = Self { registry, name, layers, space, plan, seed, threads };
        search.check(&if is_default { Vec::new() } else { search.space.extremes() })?;
        Ok(search)
    }

    /// Refuses a setting that is out of range at any of `points`, or has an effect at none of them.
    fn check(&self, points: &[Vec<f64>]) -> Result<()> {
        let mut variants = vec![self.variant(0, &[])];
        variants.extend(
            points.iter().map(|point| Variant { name: "space".into(), ..self.variant(1, point) }),
        );
        let seed = self.fresh_seeds().start;
        Job::all_of(self.registry, &Experiment::of(variants, seed..seed + 1), &[], self.threads)
            .map(drop)
    }

    /// Says why the trials in `root` cannot count as this search's, if they cannot.
    fn conflict(&self, root: &Path) -> Result<Option<String>> {
        let Some(Journal { space, sampler, .. }) = Journal::read(root)? else { return Ok(None) };
        let first = root.join(name(0)).join(format!("seed-{}", self.trial_seed(0)));
        let differences = [
            (space != self.space.describe(), "space"),
            (sampler != self.plan.sampler, "sampler"),
            (!first.exists(), "seed"),
        ];
        let difference = differences.into_iter().find(|(differs, _)| *differs);
        Ok(difference.map(|(_, what)| format!("it holds a search with another {what}")))
    }

    fn fresh_seeds(&self) -> Range<u64> {
        let first = self.seed * SEEDS_OF_A_SEARCH + 1;
        first..first + self.plan.seeds as u64
    }

    fn trial_seed(&self, number: usize) -> u64 {
        self.seed * SEEDS_OF_A_SEARCH + FIRST_TRIAL_SEED + number as u64
    }

    /// What a trial changes, under dotted keys.
    fn changes(&self, number: usize, point: &[f64]) -> Table {
        if number == 0 { Table::new() } else { self.space.at(point) }
    }

    fn variant(&self, number: usize, point: &[f64]) -> Variant {
        // The experiment sets each run's seed.
        let changes = self.changes(number, point).into_iter().chain([("seed".into(), 0.into())]);
        let changes = changes.map(|(key, value)| dotted::assignment(&key, value));
        Variant::new(name(number), self.layers.iter().cloned().chain(changes).collect())
    }

    /// The trials of these numbers and points, on `seeds`.
    fn experiment<'p>(
        &self,
        trials: impl Iterator<Item = (usize, &'p [f64])>,
        seeds: Range<u64>,
    ) -> Experiment {
        let variants = trials.map(|(number, point)| self.variant(number, point)).collect();
        // One searched setting may switch off another, which other trials use.
        Experiment { is_partial: true, ..Experiment::of(variants, seeds) }
    }

    /// One trial on its own seed.
    fn trial(&self, number: usize, point: &[f64]) -> Experiment {
        let seed = self.trial_seed(number);
        self.experiment([(number, point)].into_iter(), seed..seed + 1)
    }
}

/// What a trial and its folder are called.
fn name(number: usize) -> String {
    if number == 0 { "defaults".into() } else { format!("trial-{number}") }
}
