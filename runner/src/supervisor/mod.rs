//! Everything that happens between updates, and when: metrics, evaluation, checkpoints, stopping.

mod ending;
mod evaluating;
mod saving;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use swingup_core::{Result, limits, state};
use swingup_nn::{Origin, Policy};

use crate::best::BestPolicy;
use crate::counters::Counters;
use crate::progress::PolicySource;
use crate::scorer::Scorer;
use crate::timing::{CheckpointSchedule, Stopwatch, next_multiple};
use crate::{Progress, RunOptions, RunSettings};

/// How often the hook hears of a run that has no new line of metrics.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// The step at which each periodic task was last done, and what it left.
struct LastDone {
    logged: u64,
    evaluated: u64,
    snapshot: u64,
    score: f64,
    /// The length of `metrics.jsonl`.
    metrics_bytes: u64,
}

state!(LastDone: logged, evaluated, snapshot, score as "last_score", metrics_bytes;
    valid if |last| last.metrics_bytes <= limits::COUNTER);

pub(crate) struct Supervisor<'a> {
    pub counters: Counters,
    pub checkpoints: CheckpointSchedule,
    settings: &'a RunSettings,
    options: RunOptions<'a>,
    origin: &'a Origin,
    scorer: Scorer<'a>,
    best: BestPolicy,
    last: LastDone,
    stopwatch: Stopwatch,
    /// The step at which the next periodic task is due.
    next_due: u64,
    next_heartbeat: Instant,
    /// The threads that train without waiting for each other. An evaluation holds up only one.
    pub independent_threads: usize,
    hook_says_stop: bool,
    /// The policy that reached `eval.stop_at`. Asynchronous workers train on while it is scored.
    passing_policy: Option<Policy>,
    /// Whether a stop has interrupted an evaluation, which leaves it to the resumed run.
    owes_evaluation: bool,
    /// False once the simulator has refused to open a copy beside those of the workers.
    can_evaluate: bool,
    /// The next line of metrics.
    line: Vec<(&'static str, f64)>,
}

impl<'a> Supervisor<'a> {
    pub(crate) fn new(
        settings: &'a RunSettings,
        options: RunOptions<'a>,
        origin: &'a Origin,
        scorer: Scorer<'a>,
    ) -> Self {
        let has_folder = options.folder.is_some();
        let checkpoint_every = if has_folder { settings.checkpoint.every.given() } else { Some(0) };
        let score = f64::NEG_INFINITY;
        Self {
            counters: Counters::default(),
            checkpoints: CheckpointSchedule::new(checkpoint_every),
            settings,
            options,
            origin,
            scorer,
            best: BestPolicy::none(),
            last: LastDone { logged: 0, evaluated: 0, snapshot: 0, score, metrics_bytes: 0 },
            stopwatch: Stopwatch::new(),
            next_due: 0,
            next_heartbeat: Instant::now(),
            independent_threads: 1,
            hook_says_stop: false,
            passing_policy: None,
            owes_evaluation: false,
            can_evaluate: true,
            line: Vec::with_capacity(64),
        }
    }

    /// The step at which the run ends, if nothing ends it sooner.
    pub(crate) fn total_steps(&self) -> u64 {
        if self.settings.steps == 0 { u64::MAX } else { self.settings.steps }
    }

    fn is_finished(&self) -> bool {
        let RunSettings { episodes, eval, .. } = self.settings;
        self.counters.steps >= self.total_steps()
            || (1..=self.counters.episodes).contains(episodes)
            || self.last.score >= eval.stop_at
    }

    /// Whether the run has finished, or has been told to stop.
    pub(crate) fn is_over(&self) -> bool {
        self.is_finished() || self.hook_says_stop || self.options.stop.load(Relaxed)
    }

    /// How many steps workers may take before a task can be due.
    pub(crate) fn steps_until_due(&self) -> u64 {
        // The end of an episode cannot be foreseen.
        let watches_episodes = self.settings.episodes > 0 || self.chooses_best_by_episode();
        if watches_episodes { 1 } else { self.next_due.saturating_sub(self.counters.steps).max(1) }
    }

    /// Whether to call [`run_due_tasks`](Self::run_due_tasks).
    pub(crate) fn is_due(&self, now: Instant) -> bool {
        let has_episode = self.counters.unseen_best.is_some() && self.chooses_best_by_episode();
        self.counters.steps >= self.next_due || now >= self.next_heartbeat || has_episode
    }

    /// Whether a task that is due scores or saves the policy, which should then have learned from
    /// every full rollout.
    pub(crate) fn needs_latest_policy(&self) -> bool {
        let (steps, last, settings) = (self.counters.steps, &self.last, self.settings);
        self.is_finished()
            || steps >= next_multiple(last.evaluated, settings.eval_every())
            || steps >= next_multiple(last.snapshot, settings.checkpoint.snapshot_every)
    }

    /// Does every task that is due, but for checkpoints, which need the workers at rest.
    pub(crate) fn run_due_tasks(&mut self, policy: &dyn Fn() -> Result<Policy>) -> Result<()> {
        let (steps, settings, origin) = (self.counters.steps, self.settings, self.origin);
        let policy = || with_origin(policy(), origin, steps);
        // The last step of a run is logged and evaluated, whatever the periods.
        let is_last = self.is_finished();
        let is_due = |last, every| {
            steps >= next_multiple(last, every) || (is_last && every > 0 && steps > last)
        };
        self.line.clear();

        self.offer_best_episode(policy)?;
        if steps >= next_multiple(self.last.snapshot, settings.checkpoint.snapshot_every) {
            self.last.snapshot = steps;
            if let Some(folder) = &self.options.folder {
                folder.save_snapshot(&policy()?, steps)?;
            }
        }
        if is_due(self.last.evaluated, settings.eval_every())
            && self.last.score < settings.eval.stop_at
        {
            self.evaluate(policy)?;
            if self.owes_evaluation {
                return Ok(());
            }
        }
        if let Some(folder) = &self.options.folder {
            self.best.save_if_due(folder)?;
        }
        let has_line = !self.line.is_empty() || is_due(self.last.logged, settings.log_every());
        self.report(has_line, PolicySource(&policy))?;
        self.plan();
        Ok(())
    }

    /// Does the tasks that a stop has left undone, before training moves on.
    pub(crate) fn catch_up(&mut self, policy: &dyn Fn() -> Result<Policy>) -> Result<()> {
        if self.last.logged < self.counters.steps { self.run_due_tasks(policy) } else { Ok(()) }
    }

    /// Tells the hook where the run stands, with a new line of metrics if `has_line`.
    fn report(&mut self, has_line: bool, policy: PolicySource) -> Result<()> {
        if has_line {
            self.last.logged = self.counters.steps;
            self.counters.take_line(&mut self.line);
        }
        self.next_heartbeat = Instant::now() + HEARTBEAT;
        let progress = self.counters.progress(self.stopwatch.read(), &self.line);
        if let Some(folder) = self.options.folder.as_mut().filter(|_| has_line) {
            self.last.metrics_bytes += folder.log(&progress)?;
        }
        if let Some(hook) = &mut self.options.hook {
            self.hook_says_stop |= hook(&Progress { policy: Some(policy), ..progress }).is_break();
        }
        Ok(())
    }

    fn plan(&mut self) {
        let (last, settings) = (&self.last, self.settings);
        let due = [
            next_multiple(last.logged, settings.log_every()),
            next_multiple(last.evaluated, settings.eval_every()),
            next_multiple(last.snapshot, settings.checkpoint.snapshot_every),
            self.checkpoints.next_step(),
        ];
        self.next_due = due.into_iter().fold(self.total_steps(), u64::min);
    }
}

/// A run that fails still leaves its best policy.
impl Drop for Supervisor<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.save_best() {
            tracing::warn!("the best policy could not be saved: {error}");
        }
    }
}

/// Records in a policy where it comes from.
fn with_origin(policy: Result<Policy>, origin: &Origin, steps: u64) -> Result<Policy> {
    Ok(policy
        .map_err(|error| error.at_step(steps))?
        .with_origin(Origin { steps, ..origin.clone() }))
}
