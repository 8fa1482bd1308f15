//! The order of a sweep's runs, and picking up where an earlier sweep stopped.

use swingup_core::Result;
use swingup_runner::RunFolder;

use super::job::{Job, JobResult};
use super::lanes::{self, Lanes, Order, Outcome, Queue, StartWorker, SweepWatcher};
use super::sweep::Sweep;
use crate::describe::summary_line;
use crate::folder::Found;

impl Sweep {
    /// The result of each job, or nothing if it was stopped first.
    pub(super) fn run(
        &self,
        lanes: Lanes,
        workers: Option<StartWorker>,
    ) -> Result<Option<Vec<JobResult>>> {
        self.mark(lanes.root)?;
        let mut queue = SweepQueue {
            sweep: self,
            watcher: lanes.watcher,
            waiting: Vec::new(),
            lanes: 0,
            results: vec![None; self.jobs.len()],
        };
        let needs_process = |job: &Job| {
            let is_unfinished =
                matches!(RunFolder::summary(&lanes.root.join(&job.folder)), Ok(None));
            job.is_bound && !job.config.env.has_own_processes() && is_unfinished
        };
        // Whole cores go to whole runs, which wastes nothing on sharing an update.
        for belongs in [&|job: &Job| !job.is_bound, &needs_process as &dyn Fn(&Job) -> bool] {
            queue.line_up(|job| job.alone_on.is_none() && belongs(job));
            let Some(&first) = queue.waiting.last() else { continue };
            let most = self.threads.min(queue.waiting.len());
            let open = lanes::open(&self.jobs[first], most, workers)?;
            queue.lanes = open.len();
            if !open.is_empty() {
                lanes.work(open, &mut queue)?;
            }
        }
        queue.line_up(|_| true);
        queue.lanes = 1;
        lanes.work(Vec::new(), &mut queue)?;
        Ok(queue.results.into_iter().collect())
    }
}

struct SweepQueue<'a> {
    sweep: &'a Sweep,
    watcher: &'a dyn SweepWatcher,
    /// The indices of the jobs to hand out, from the last to the next.
    waiting: Vec<usize>,
    /// The lanes that share the threads.
    lanes: usize,
    results: Vec<Option<JobResult>>,
}

impl SweepQueue<'_> {
    fn line_up(&mut self, is_wanted: impl Fn(&Job) -> bool) {
        let jobs = &self.sweep.jobs;
        let waits = |&index: &usize| self.results[index].is_none() && is_wanted(&jobs[index]);
        self.waiting = (0..jobs.len()).rev().filter(waits).collect();
    }
}

impl Queue for SweepQueue<'_> {
    fn next(&mut self) -> Result<Option<Order>> {
        let Some(number) = self.waiting.pop() else { return Ok(None) };
        let job = self.sweep.jobs[number].clone();
        // The last run may grow into the cores that the others leave.
        let sharers = if self.waiting.is_empty() { 1 } else { self.lanes };
        let threads = job.alone_on.unwrap_or(self.sweep.threads / sharers);
        let is_animated = self.sweep.is_animated(&job);
        Ok(Some(Order { number, job, threads, is_animated, hook: None }))
    }

    fn ended(&mut self, number: usize, outcome: Result<Outcome>) -> Result<()> {
        let (found, Some(result)) = outcome? else { return Ok(()) };
        let earlier =
            if found == Found::Finished { "skipped, as it finished earlier with " } else { "" };
        let end = result.as_ref().map_or_else(String::clone, summary_line);
        self.watcher.say(&format!("{}: {earlier}{end}", self.sweep.jobs[number].label));
        self.results[number] = Some(result);
        Ok(())
    }
}
