//! Everything that happens between updates: lines of metrics, evaluation, checkpoints, stopping.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use swingup_core::{Archive, Error, Result, State, Stream, limits, state};
use swingup_nn::{Origin, Policy};

use crate::tally::{Tally, logged_name};
use crate::{Best, Evaluation, Evaluator, Outcome, RunOptions, RunSettings, Summary};

/// How often the hook hears of a run that has no new line of metrics.
const HEARTBEAT: Duration = Duration::from_millis(100);
/// The least time between automatic checkpoints, and how many times their cost it is at least.
const CHECKPOINT_PAUSE: (Duration, u32) = (Duration::from_secs(10), 50);

/// The steps at which each duty was last done, and what must be remembered of it.
struct Marks {
    logged: u64,
    evaluated: u64,
    snapshot: u64,
    last_score: f64,
    best_score: f64,
    seconds: f64,
    metrics_bytes: u64,
}

state!(Marks: logged, evaluated, snapshot, last_score, best_score, seconds, metrics_bytes;
    valid if |marks| marks.metrics_bytes <= limits::COUNTER);

/// The first multiple of `every` after `last`, where 0 means never.
fn next(last: u64, every: u64) -> u64 {
    last.checked_div(every).map_or(u64::MAX, |periods| (periods + 1).saturating_mul(every))
}

pub(crate) struct Supervisor<'a> {
    pub tally: Tally,
    settings: &'a RunSettings,
    options: RunOptions<'a>,
    origin: &'a Origin,
    evaluator: Evaluator,
    marks: Marks,
    saved_at: u64,
    next_mark: u64,
    /// Since when `marks.seconds` has not been added to.
    clock: Instant,
    /// The share of training that stands still during an evaluation.
    stalled_share: f64,
    next_heartbeat: Instant,
    next_checkpoint: Instant,
    hook_says_stop: bool,
    /// The policy that reached `eval.stop_at`. Asynchronous workers train on while it is scored.
    passed: Option<Policy>,
    /// Whether a stop has cut an evaluation short, which leaves it to the resumed run.
    owes_evaluation: bool,
    line: Vec<(&'static str, f64)>,
}

impl<'a> Supervisor<'a> {
    /// Restores `crew` from the folder's checkpoint, or else writes the first one.
    pub(crate) fn begin(
        settings: &'a RunSettings,
        options: RunOptions<'a>,
        origin: &'a Origin,
        evaluator: Evaluator,
        crew: &mut dyn State,
    ) -> Result<Self> {
        let (now, worst) = (Instant::now(), f64::NEG_INFINITY);
        let mut this = Self {
            tally: Tally::default(),
            settings,
            options,
            origin,
            evaluator,
            marks: Marks {
                logged: 0,
                evaluated: 0,
                snapshot: 0,
                last_score: worst,
                best_score: worst,
                seconds: 0.0,
                metrics_bytes: 0,
            },
            saved_at: 0,
            next_mark: 0,
            clock: now,
            stalled_share: 1.0,
            next_heartbeat: now,
            next_checkpoint: now,
            hook_says_stop: false,
            passed: None,
            owes_evaluation: false,
            line: Vec::with_capacity(64),
        };
        if let Some(folder) = &mut this.options.folder {
            let restored = folder.load(&mut Whole(&mut this.tally, &mut this.marks, crew))?;
            folder.reopen(this.marks.metrics_bytes)?;
            if restored {
                if this.marks.last_score >= settings.eval.stop_at {
                    tracing::warn!(
                        "the run has reached `eval.stop_at`; raise that in its config.toml to go on"
                    );
                }
                this.saved_at = this.tally.steps;
                if settings.checkpoint.every.given().is_none() {
                    this.postpone_checkpoint(CHECKPOINT_PAUSE.0);
                }
            } else {
                this.checkpoint(crew)?;
                this.marks.seconds = 0.0;
            }
        }
        this.plan();
        this.clock = Instant::now();
        Ok(this)
    }

    /// An evaluation holds up only one of these threads, so the others train on meanwhile.
    pub(crate) fn share_time_among(&mut self, independent_threads: usize) {
        self.stalled_share = 1.0 / independent_threads as f64;
    }

    pub(crate) fn goal(&self) -> u64 {
        if self.settings.steps == 0 { u64::MAX } else { self.settings.steps }
    }

    fn is_finished(&self) -> bool {
        let RunSettings { episodes, eval, .. } = self.settings;
        self.tally.steps >= self.goal()
            || (1..=self.tally.episodes).contains(episodes)
            || self.marks.last_score >= eval.stop_at
    }

    pub(crate) fn is_over(&self) -> bool {
        self.is_finished() || self.hook_says_stop || self.options.stop.load(Relaxed)
    }

    /// How far workers may go before the supervisor must be heard.
    pub(crate) fn steps_to_next_mark(&self) -> u64 {
        // The end of an episode cannot be foreseen.
        let watches_episodes =
            self.settings.episodes > 0 || self.settings.eval.best == Best::Episode;
        if watches_episodes { 1 } else { self.next_mark.saturating_sub(self.tally.steps).max(1) }
    }

    /// Whether to call [`attend`](Self::attend).
    pub(crate) fn is_due(&self, now: Instant) -> bool {
        let has_episode =
            self.settings.eval.best == Best::Episode && self.tally.unseen_best.is_some();
        self.tally.steps >= self.next_mark || now >= self.next_heartbeat || has_episode
    }

    /// Does every duty that is due, but for checkpoints.
    pub(crate) fn attend(&mut self, policy: &dyn Fn() -> Result<Policy>) -> Result<()> {
        let (steps, settings, origin) = (self.tally.steps, self.settings, self.origin);
        let policy = || Self::stamp(policy(), origin, steps);
        // The end of a run counts as a mark of every duty that it has.
        let is_last = self.is_finished();
        let is_due =
            |last, every| steps >= next(last, every) || (is_last && every > 0 && steps > last);
        self.line.clear();

        if let Some(score) =
            self.tally.unseen_best.take().filter(|_| settings.eval.best == Best::Episode)
        {
            self.keep_if_best(score, policy)?;
        }
        if steps >= next(self.marks.snapshot, settings.checkpoint.snapshot_every) {
            self.marks.snapshot = steps;
            self.options
                .folder
                .as_ref()
                .map_or(Ok(()), |folder| folder.save_snapshot(&policy()?, steps))?;
        }
        if is_due(self.marks.evaluated, settings.eval_every())
            && self.marks.last_score < settings.eval.stop_at
        {
            let started = Instant::now();
            let is_complete = self.evaluate_periodically(policy()?)?;
            self.clock += started.elapsed().mul_f64(self.stalled_share);
            if !is_complete {
                return Ok(());
            }
        }
        let has_line = !self.line.is_empty() || is_due(self.marks.logged, settings.log_every());
        if has_line {
            self.marks.logged = steps;
            self.tally.take_line(&mut self.line);
        }

        self.read_clock();
        let progress = self.tally.progress(self.marks.seconds, &self.line);
        if let Some(folder) = self.options.folder.as_mut().filter(|_| has_line) {
            self.marks.metrics_bytes += folder.log(&progress)?;
        }
        if let Some(hook) = &mut self.options.hook {
            self.hook_says_stop |= hook(&progress).is_break();
        }
        self.next_heartbeat = self.clock + HEARTBEAT;
        self.plan();
        Ok(())
    }

    /// Does the duties that a stop has left undone, before training moves on.
    pub(crate) fn catch_up(&mut self, policy: &dyn Fn() -> Result<Policy>) -> Result<()> {
        if self.marks.logged < self.tally.steps { self.attend(policy) } else { Ok(()) }
    }

    /// Scores `policy` for the line of metrics. Says whether it did, or a stop cut that short.
    fn evaluate_periodically(&mut self, policy: Policy) -> Result<bool> {
        let RunSettings { seed, eval, .. } = self.settings;
        let stream = Stream::new(*seed).named("evaluation");
        let Some(evaluation) = self.evaluate(&policy, eval.episodes, stream)? else {
            return Ok(false);
        };
        let score = evaluation.mean_return();
        (self.marks.evaluated, self.marks.last_score) = (self.tally.steps, score);
        self.line.extend([("eval_return", score), ("eval_length", evaluation.mean_length)]);
        if let Some(value) = evaluation.predicted_value {
            self.line.push(("eval_value", value));
            self.line.push(("eval_discounted_return", evaluation.discounted_return));
        }
        self.line.extend(evaluation.measures.iter().map(|&(name, mean)| (logged_name(name), mean)));
        self.passed = (score >= eval.stop_at).then(|| policy.clone());
        if eval.best == Best::Evaluation {
            self.keep_if_best(score, || Ok(policy))?;
        }
        Ok(true)
    }

    fn evaluate(
        &mut self,
        policy: &Policy,
        episodes: usize,
        stream: Stream,
    ) -> Result<Option<Evaluation>> {
        // Playing changes which sub-policy of an ensemble acts.
        let policy = &mut policy.clone();
        let evaluation =
            self.evaluator.evaluate_unless(&self.options.stop, policy, episodes, stream, false)?;
        self.owes_evaluation |= evaluation.is_none();
        Ok(evaluation)
    }

    pub(crate) fn wants_checkpoint(&self, now: Instant) -> bool {
        let is_due = match self.settings.checkpoint.every.given() {
            Some(every) => self.tally.steps >= next(self.saved_at, every),
            None => true,
        };
        self.options.folder.is_some() && is_due && now >= self.next_checkpoint && !self.is_over()
    }

    pub(crate) fn postpone_checkpoint(&mut self, time: Duration) {
        self.next_checkpoint = Instant::now() + time;
    }

    pub(crate) fn checkpoint(&mut self, crew: &mut dyn State) -> Result<()> {
        self.read_clock();
        if let Some(folder) = &mut self.options.folder {
            let steps = self.tally.steps;
            folder
                .save(&mut Whole(&mut self.tally, &mut self.marks, crew))
                .map_err(|error| error.at_step(steps))?;
        }
        if self.settings.checkpoint.every.given().is_none() {
            self.postpone_checkpoint(
                CHECKPOINT_PAUSE.0.max(CHECKPOINT_PAUSE.1 * self.clock.elapsed()),
            );
        }
        self.saved_at = self.tally.steps;
        self.plan();
        Ok(())
    }

    /// Saves everything, and scores the policy if the run is finished.
    pub(crate) fn end(mut self, policy: Result<Policy>, crew: &mut dyn State) -> Result<Outcome> {
        let last = || Self::stamp(policy, self.origin, self.tally.steps);
        let policy = self.passed.take().map_or_else(last, Ok)?;
        self.attend(&|| Ok(policy.clone()))?;
        self.checkpoint(crew)?;
        // The length of a run in episodes cannot be known beforehand.
        if self.is_finished() && self.tally.updates == 0 && !policy.is_baseline() {
            return Err(Error::Invalid(format!(
                "the run ended after {} steps, before its first update, so nothing was learned; \
                 lengthen it, or shorten the warm-up or the rollout",
                self.tally.steps
            )));
        }
        self.options.folder.as_ref().map_or(Ok(()), |folder| folder.save_policy(&policy))?;
        let (mut scored, episodes) = (None, self.settings.eval.final_episodes);
        if self.is_finished() && episodes > 0 {
            let stream = Stream::new(self.settings.seed).named("score");
            scored = self.evaluate(&policy, episodes, stream)?;
        }
        let (finished, folder) =
            (self.is_finished() && !self.owes_evaluation, self.options.folder.as_ref());
        let progress = self.tally.progress(self.marks.seconds, &[]);
        let summary = Summary {
            steps: progress.steps,
            episodes: progress.episodes,
            updates: progress.updates,
            train_seconds: progress.seconds,
            steps_per_second: progress.steps as f64 / progress.seconds.max(1e-9),
            recent_return: progress.recent_return,
            score: scored.as_ref().map(Evaluation::mean_return),
            measures: scored.as_ref().map(Evaluation::figures).unwrap_or_default(),
        };
        if let Some(folder) = folder.filter(|_| finished) {
            if self.marks.best_score == f64::NEG_INFINITY {
                folder.save_best(&policy)?;
            }
            folder.finish(&summary)?;
        }
        Ok(Outcome { policy, summary, finished })
    }

    fn stamp(policy: Result<Policy>, origin: &Origin, steps: u64) -> Result<Policy> {
        Ok(policy
            .map_err(|error| error.at_step(steps))?
            .with_origin(Origin { steps, ..origin.clone() }))
    }

    fn keep_if_best(&mut self, score: f64, policy: impl FnOnce() -> Result<Policy>) -> Result<()> {
        if score < self.marks.best_score {
            return Ok(());
        }
        self.marks.best_score = score;
        self.options.folder.as_ref().map_or(Ok(()), |folder| folder.save_best(&policy()?))
    }

    fn read_clock(&mut self) {
        let now = Instant::now();
        self.marks.seconds += now.saturating_duration_since(self.clock).as_secs_f64();
        self.clock = now;
    }

    fn plan(&mut self) {
        let (marks, settings) = (&self.marks, self.settings);
        let checkpoints =
            settings.checkpoint.every.given().filter(|_| self.options.folder.is_some());
        let duties = [
            next(marks.logged, settings.log_every()),
            next(marks.evaluated, settings.eval_every()),
            next(marks.snapshot, settings.checkpoint.snapshot_every),
            next(self.saved_at, checkpoints.unwrap_or(0)),
        ];
        self.next_mark = duties.into_iter().fold(self.goal(), u64::min);
    }
}

/// All that a checkpoint holds.
struct Whole<'a>(&'a mut Tally, &'a mut Marks, &'a mut dyn State);

impl State for Whole<'_> {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        archive.field("tally", self.0)?;
        archive.field("marks", self.1)?;
        self.2.visit(archive)
    }
}
