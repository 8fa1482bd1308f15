//! Carrying out runs side by side, on threads or in a host's processes.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::channel;
use std::time::Duration;

use swingup_core::{Error, Result};
use swingup_runner::{Hook, RunFolder, RunOptions};

use super::job::{Job, JobResult};
use crate::folder::{ClaimedFolder, Found};
use crate::{Config, Registry};

/// How often [`SweepWatcher::wait`] is called.
const POLL: Duration = Duration::from_millis(20);

/// Shows a sweep's progress.
pub trait SweepWatcher: Sync {
    /// Shows a line, such as the score of a run that has ended.
    fn say(&self, line: &str);

    /// Shows one run, until the hook is dropped.
    fn follow<'a>(&'a self, label: &'a str, config: &Config) -> Hook<'a>;

    /// Called again and again on the thread that has started the sweep, while others train.
    fn wait(&self) {}
}

/// Another process of a host such as Python, whose environments cannot run side by side in one.
pub trait Worker: Send {
    /// Carries out the run in `folder`, as [`Launch::prepared`](crate::Launch::prepared), until it
    /// ends or `hook` stops it. A run that diverges is no error.
    fn run(&mut self, folder: &Path, threads: usize, hook: Hook) -> Result<()>;
}

/// Starts a [`Worker`].
pub type StartWorker<'a> = &'a dyn Fn() -> Result<Box<dyn Worker>>;

/// What carries out one run after another: a worker, or else a thread of this process.
pub(crate) type Lane = Option<Box<dyn Worker>>;

/// A job, and how to carry it out.
pub(crate) struct Order {
    /// What its queue knows it by.
    pub number: usize,
    pub job: Job,
    pub threads: usize,
    pub is_animated: bool,
    /// Hears of its progress beside the watcher, and may stop it.
    pub hook: Option<Hook<'static>>,
}

/// What the folder of an order held at first, and its result, or nothing if it was stopped.
pub(crate) type Outcome = (Found, Option<JobResult>);

/// Hands out orders and hears of their ends, always on the thread that has started the lanes.
pub(crate) trait Queue {
    /// The order for a free lane. After `None`, it is asked again whenever an order ends.
    fn next(&mut self) -> Result<Option<Order>>;

    /// An error stops all lanes.
    fn ended(&mut self, number: usize, outcome: Result<Outcome>) -> Result<()>;
}

/// Where runs are carried out and kept, and who watches them.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<'a> {
    pub registry: &'a Registry,
    pub root: &'a Path,
    pub watcher: &'a dyn SweepWatcher,
    pub stop: &'a Arc<AtomicBool>,
}

/// Up to `most` lanes for jobs like `job`, or none if they must run in turn on the calling thread.
///
/// Workers may be forked, so call this before any thread starts, or any folder is locked.
pub(crate) fn open(job: &Job, most: usize, workers: Option<StartWorker>) -> Result<Vec<Lane>> {
    let start = workers.filter(|_| most > 1 && !job.config.env.has_own_processes());
    match (job.alone_on, job.is_bound, start) {
        (None, false, _) => Ok((0..most).map(|_| None).collect()),
        (None, true, Some(start)) => (0..most).map(|_| start().map(Some)).collect(),
        _ => Ok(Vec::new()),
    }
}

impl Lanes<'_> {
    /// Carries out the orders of `queue` on `lanes`, or on this thread if there are none.
    pub(crate) fn work(&self, mut lanes: Vec<Lane>, queue: &mut dyn Queue) -> Result<()> {
        let next = |queue: &mut dyn Queue| match self.stop.load(Relaxed) {
            true => Ok(None),
            false => queue.next(),
        };
        if lanes.is_empty() {
            while let Some(order) = next(queue)? {
                queue.ended(order.number, self.run(order, &mut None))?;
            }
            return Ok(());
        }
        let (count, (sender, ended)) = (lanes.len(), channel());
        let mut first_error = None;
        let mut fail = |error| {
            self.stop.store(true, Relaxed);
            first_error.get_or_insert(error);
        };
        std::thread::scope(|scope| {
            loop {
                while !lanes.is_empty()
                    && let Ok(Some(order)) = next(queue).map_err(&mut fail)
                {
                    let (mut lane, sender) = (lanes.pop().flatten(), sender.clone());
                    scope.spawn(move || {
                        let number = order.number;
                        let outcome = catch_unwind(AssertUnwindSafe(|| self.run(order, &mut lane)));
                        _ = sender.send((number, outcome, lane));
                    });
                }
                if lanes.len() == count {
                    return;
                }
                let (number, outcome, lane) = loop {
                    self.watcher.wait();
                    if let Ok(message) = ended.recv_timeout(POLL) {
                        break message;
                    }
                };
                lanes.push(lane);
                let outcome = outcome.unwrap_or_else(|panic| resume_unwind(panic));
                queue.ended(number, outcome).unwrap_or_else(&mut fail);
            }
        });
        first_error.map_or(Ok(()), Err)
    }

    fn run(&self, order: Order, lane: &mut Lane) -> Result<Outcome> {
        let Order { job, threads, is_animated, hook: mut own_hook, .. } = order;
        let mut folder = job.claim(self.root, threads)?;
        folder.animates &= is_animated;
        let (found, label) = (folder.found, &job.label);
        if found == Found::Unfinished {
            self.watcher.say(&format!("{label}: resuming"));
        }
        let mut show = self.watcher.follow(label, &job.config);
        let hook: Hook = Box::new(move |progress| {
            show(progress)?;
            own_hook.as_mut().map_or(ControlFlow::Continue(()), |hook| hook(progress))
        });
        let result = match lane {
            Some(worker) => self.run_on(&mut **worker, folder, threads, hook),
            None => self.run_here(&job, folder, threads, hook),
        };
        Ok((found, result.map_err(|error| Error::Invalid(format!("{label}: {error}")))?))
    }

    fn run_here(
        &self,
        job: &Job,
        folder: ClaimedFolder,
        threads: usize,
        hook: Hook,
    ) -> Result<Option<JobResult>> {
        let options =
            RunOptions { threads, folder: None, hook: Some(hook), stop: self.stop.clone() };
        match folder.run(self.registry.session(&job.config)?, options) {
            Ok(run) => Ok(run.is_finished().then(|| Ok(run.summary().clone()))),
            Err(error @ Error::Diverged { .. }) => Ok(Some(Err(error.to_string()))),
            Err(error) => Err(error),
        }
    }

    fn run_on(
        &self,
        worker: &mut dyn Worker,
        mut folder: ClaimedFolder,
        threads: usize,
        mut hook: Hook,
    ) -> Result<Option<JobResult>> {
        let path = &folder.path().to_owned();
        folder.start()?;
        // The worker needs its lock.
        drop(folder);
        worker.run(
            path,
            threads,
            Box::new(move |progress| match self.stop.load(Relaxed) {
                true => ControlFlow::Break(()),
                false => hook(progress),
            }),
        )?;
        Ok(RunFolder::summary(path)?.map(Ok).or_else(|| RunFolder::divergence(path).map(Err)))
    }
}
