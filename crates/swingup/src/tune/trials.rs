//! The first stage of a search: proposing trials as lanes fall free, until its budget is spent.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use swingup_core::{Error, Result, Stream};
use swingup_runner::RunFolder;
use toml::Value;

use super::journal::{Journal, State, Trial};
use super::pruning::{Pruning, RUNGS};
use super::sampler::STARTUP_TRIALS;
use super::{MOST_TRIALS, Search};
use crate::describe::figure;
use crate::experiment::job::Job;
use crate::experiment::lanes::{self, Lanes, Order, Outcome, Queue, StartWorker};

/// One trial in so many repeats a leader, until each has had this many.
const REPEAT_EVERY: usize = 4;
const MOST_REPEATS: usize = 4;
/// How much longer than their trials the finalists' runs are expected to take, with their report.
const FINALS_MARGIN: f64 = 1.25;

impl Search<'_> {
    /// Carries out the trials that `journal` leaves unfinished, and then new ones. `first` is the job
    /// of trial 0.
    pub(super) fn run_trials(
        &self,
        first: &Job,
        journal: &mut Journal,
        lanes: Lanes,
        workers: Option<StartWorker>,
    ) -> Result<()> {
        let open = lanes::open(first, self.threads, workers)?;
        let mut queue = Trials {
            search: self,
            lanes,
            lane_count: open.len().max(1),
            pruning: Pruning::of(&first.config),
            journal,
            running: HashMap::new(),
            last_entry: Instant::now(),
        };
        lanes.work(open, &mut queue)
    }
}

struct Running {
    folder: PathBuf,
    since: Instant,
    pruned_at: Arc<OnceLock<usize>>,
}

struct Trials<'a> {
    search: &'a Search<'a>,
    lanes: Lanes<'a>,
    lane_count: usize,
    pruning: Pruning,
    journal: &'a mut Journal,
    running: HashMap<usize, Running>,
    /// When the journal's time was last brought up to date.
    last_entry: Instant,
}

impl Trials<'_> {
    fn has_budget(&self) -> bool {
        let (plan, Journal { trials, seconds, .. }) = (&self.search.plan, &*self.journal);
        let Some(minutes) = plan.minutes.given() else { return trials.len() <= plan.trials() };
        let finalists = self.journal.candidates().into_iter().take(plan.finalists);
        let finalists = finalists.map(|finalist| finalist.number).chain([0]);
        let slowest = finalists.map(|number| trials[number].seconds).fold(0.0, f64::max);
        // One more trial, and then the finals.
        let rounds = 1 + ((plan.finalists + 1) * plan.seeds).div_ceil(self.lane_count);
        let (budget, reserve) = (60.0 * minutes, FINALS_MARGIN * rounds as f64 * slowest);
        trials.len() <= MOST_TRIALS && *seconds < budget - reserve.min(budget / 2.0)
    }

    /// The number of a trial that an earlier search left unfinished, or else of a new one.
    fn choose(&mut self) -> Result<Option<usize>> {
        let trials = &self.journal.trials;
        let is_left =
            |n: &usize| trials[*n].state == State::Running && !self.running.contains_key(n);
        let left = (0..trials.len()).find(is_left);
        if left.is_some() || !self.has_budget() {
            return Ok(left);
        }
        let (number, Search { plan, space, seed, .. }) = (trials.len(), self.search);
        let tried = trials[1..].iter().filter_map(|trial| Some((&trial.point[..], trial.merit()?)));
        let stream = Stream::new(*seed).named("trials").part(number as u64);
        let point = match self.to_repeat(number) {
            Some(earlier) => trials[earlier].point.clone(),
            None => plan.sampler.propose(space.0.len(), tried.collect(), stream)?,
        };
        let changes = Value::from(space.at(&point)).to_string();
        self.journal.trials.push(Trial::new(point, changes));
        self.save().map(|()| Some(number))
    }

    /// The trial whose settings trial `number` should try on another seed, if any. Otherwise luck
    /// would choose the finalists.
    fn to_repeat(&self, number: usize) -> Option<usize> {
        let leaders = self.journal.candidates().into_iter().take(self.search.plan.finalists);
        let least_tried = leaders.min_by_key(|leader| leader.trials)?;
        let is_due = number > STARTUP_TRIALS && number.is_multiple_of(REPEAT_EVERY);
        (is_due && least_tried.trials < MOST_REPEATS).then_some(least_tried.number)
    }

    fn order(&mut self, number: usize, job: Job) -> Order {
        let (folder, pruned_at) = (self.lanes.root.join(&job.folder), Arc::new(OnceLock::new()));
        // A repeat is there to show a poor score too.
        let trials = &self.journal.trials;
        let is_repeat = trials[..number]
            .iter()
            .any(|earlier| earlier.score().is_some() && earlier.changes == trials[number].changes);
        let hook = (self.search.plan.prune && number > 0 && !is_repeat).then(|| {
            let earlier: Vec<_> = trials.iter().map(|trial| trial.intermediate_values).collect();
            let pruned_at = pruned_at.clone();
            self.pruning.pruner(folder.clone(), &earlier, move |rung| _ = pruned_at.set(rung))
        });
        self.running.insert(number, Running { folder, since: Instant::now(), pruned_at });
        let threads = self.search.threads / self.lane_count;
        Order { number, job, threads, is_animated: false, hook }
    }

    fn conclude(&mut self, number: usize, state: State) -> Result<()> {
        let end = match &state {
            State::Running => return self.save(),
            State::Finished { score } => format!("score {}", figure(*score)),
            State::Pruned { rung } => format!("pruned at {:.0}%", 100.0 * RUNGS[*rung]),
            State::Failed { reason } => format!("failed: {reason}"),
        };
        self.journal.trials[number].state = state;
        let best = self.journal.candidates().first().map(|best| {
            let seeds = if best.finished == 1 { "seed" } else { "seeds" };
            let (name, mean) = (super::name(best.number), figure(best.mean));
            format!(" (leading: {name}, with {mean} on {} {seeds})", best.finished)
        });
        let name = super::name(number);
        self.lanes.watcher.say(&format!("{name}: {end}{}", best.unwrap_or_default()));
        self.save()
    }

    fn save(&mut self) -> Result<()> {
        let before = std::mem::replace(&mut self.last_entry, Instant::now());
        self.journal.seconds += (self.last_entry - before).as_secs_f64();
        self.journal.write(self.lanes.root)
    }
}

impl Queue for Trials<'_> {
    fn next(&mut self) -> Result<Option<Order>> {
        while !self.lanes.stop.load(Relaxed)
            && let Some(number) = self.choose()?
        {
            let Search { registry, threads, .. } = *self.search;
            let experiment = self.search.trial(number, &self.journal.trials[number].point);
            match Job::all_of(registry, &experiment, &[], threads) {
                Ok(mut jobs) => return Ok(jobs.pop().map(|job| self.order(number, job))),
                // Values that are each allowed may not go together.
                Err(error) => self.conclude(number, State::Failed { reason: error.to_string() })?,
            }
            self.lanes.watcher.wait();
        }
        Ok(None)
    }

    fn ended(&mut self, number: usize, outcome: Result<Outcome>) -> Result<()> {
        let Some(Running { folder, since, pruned_at }) = self.running.remove(&number) else {
            return Ok(());
        };
        let failed = |reason: &str| State::Failed { reason: reason.into() };
        let state = match (&outcome, pruned_at.get()) {
            (Ok((_, Some(Ok(summary)))), _) => (summary.score.filter(|score| score.is_finite()))
                .map_or(failed("it has no score"), |score| State::Finished { score }),
            (Ok((_, Some(Err(divergence)))), _) => failed(divergence),
            (Ok((_, None)), Some(&rung)) => State::Pruned { rung },
            // Its settings may be the cause, so a resumed search does not try them again.
            (Err(error), _) if number > 0 && !self.lanes.stop.load(Relaxed) => {
                failed(&error.to_string())
            }
            _ => State::Running,
        };
        let (trial, has_ended) = (&mut self.journal.trials[number], state != State::Running);
        trial.seconds += since.elapsed().as_secs_f64();
        let rungs = match state {
            State::Finished { .. } => RUNGS.len(),
            State::Pruned { rung } => rung + 1,
            _ => 0,
        };
        trial.intermediate_values[..rungs].copy_from_slice(&self.pruning.values(&folder)[..rungs]);
        self.conclude(number, state)?;
        if has_ended {
            RunFolder::discard_checkpoint(&folder);
        }
        outcome.map(drop).map_err(|error| match has_ended {
            true => Error::Invalid(format!("{error}\nThe same search goes on without that trial")),
            false => error,
        })
    }
}
