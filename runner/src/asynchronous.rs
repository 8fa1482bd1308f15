//! The asynchronous schedule (Mnih et al. 2016): each thread takes the worker that has waited
//! longest, runs its turn on a snapshot, and applies the gradient without waiting for the others.

mod remote;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};
use swingup_core::{
    Episode, Error, Executor, Learner, Metrics, PlayedSteps, Result, Update, catch_panic,
};
use swingup_nn::Policy;

use crate::available_threads;
use crate::group::Group;
use crate::supervisor::Supervisor;
use crate::thread_pool::pool;
use crate::thread_tuner::ThreadTuner;
use crate::training_state::TrainingState;

/// How long no turn must begin before a spare thread takes one.
const STALL: Duration = Duration::from_millis(2);

/// What a thread tells the supervisor.
enum Report {
    Turn { steps: u64, updates: u64 },
    Episode(Episode),
}

/// A bounded queue that any thread can add to and take from.
struct Queue<T> {
    sender: Sender<T>,
    receiver: Receiver<T>,
}

impl<T> Queue<T> {
    fn new(capacity: usize) -> Self {
        let (sender, receiver) = bounded(capacity);
        Self { sender, receiver }
    }
}

/// What the threads share. There is no supervising thread: whichever thread finds the supervisor
/// free does its work, and the others go on.
struct Shared<'a, 'b, L: Learner> {
    idle: Queue<Group<L>>,
    workers: usize,
    reports: Queue<Report>,
    supervisor: Mutex<&'a mut Supervisor<'b>>,
    /// The steps that turns have been granted.
    claimed: AtomicU64,
    total_steps: u64,
    is_over: AtomicBool,
    tuner: Mutex<ThreadTuner>,
    /// The threads that the tuner wants at work. The others only stand in for stalled ones.
    active: AtomicUsize,
}

pub(crate) fn train<L: Learner<Policy = Policy>>(
    learner: &mut L,
    workers: &mut Vec<Group<L>>,
    threads: usize,
    is_bound: bool,
    supervisor: &mut Supervisor,
) -> Result<()> {
    if workers.iter_mut().all(|worker| worker.env.is_remote()) {
        return catch_panic(|| remote::train(learner, workers, supervisor))
            .map_err(Error::Panic)?;
    }
    let threads = if is_bound { 1 } else { threads.min(workers.len()) };
    let pool = (!is_bound).then(|| pool(threads)).transpose()?;
    let tuner = ThreadTuner::new([1, threads], available_threads(), supervisor.counters.steps);
    let shared = Shared {
        active: AtomicUsize::new(tuner.plan()[1]),
        tuner: Mutex::new(tuner),
        idle: Queue::new(workers.len()),
        workers: workers.len(),
        reports: Queue::new(4096),
        claimed: AtomicU64::new(supervisor.counters.steps),
        total_steps: supervisor.total_steps(),
        is_over: AtomicBool::new(supervisor.is_over()),
        supervisor: Mutex::new(supervisor),
    };
    shared.release(workers);
    let work = |thread| {
        let result = catch_panic(|| {
            learner.replica().map_or(Ok(()), |replica| shared.work(thread, replica))
        });
        shared.is_over.store(true, Relaxed);
        result.map_err(Error::Panic)?
    };
    let results =
        pool.map_or_else(|| vec![work(0)], |pool| pool.broadcast(|thread| work(thread.index())));
    workers.extend(shared.idle.receiver.try_iter());
    drop(shared.updated_supervisor());
    learner.refresh();
    results.into_iter().collect()
}

impl<'a, 'b, L: Learner<Policy = Policy>> Shared<'a, 'b, L> {
    /// One thread's loop.
    fn work(&self, thread: usize, mut replica: L) -> Result<()> {
        let (mut metrics, mut played) = (Metrics::default(), PlayedSteps::default());
        let mut timeout = Duration::from_millis(20);
        replica.refresh();
        while !self.is_over.load(Relaxed) {
            if thread >= self.active.load(Relaxed) {
                self.stand_by(thread, &mut replica);
            }
            // There is a worker for every thread, unless a checkpoint is holding them.
            let Ok(mut worker) = self.idle.receiver.recv_timeout(Duration::from_millis(10)) else {
                continue;
            };
            // A worker that has failed never goes back, so no checkpoint can save it.
            let has_stepped =
                self.take_turn(&mut worker, &mut replica, &mut metrics, &mut played)?;
            self.put_back(worker);
            if !has_stepped {
                break;
            }
            let Ok(mut supervisor) = self.supervisor.try_lock() else { continue };
            self.pass_on_reports(&mut supervisor);
            supervisor.counters.metrics.absorb(&mut metrics);
            let now = Instant::now();
            let mut tuner = self.tuner.lock().unwrap_or_else(PoisonError::into_inner);
            tuner.tick(now, supervisor.counters.steps);
            let [_, active] = tuner.plan();
            if self.active.load(Relaxed) != active {
                self.active.store(active, Relaxed);
            }
            if supervisor.is_due(now) {
                supervisor.independent_threads = active;
                supervisor.run_due_tasks(&|| replica.policy())?;
                if supervisor.wants_checkpoint(now)
                    && !self.checkpoint(&mut supervisor, &mut replica, timeout)?
                {
                    supervisor.checkpoints.postpone(20 * timeout);
                    timeout *= 2;
                }
                tuner.exclude(now.elapsed() / active as u32);
            }
            if supervisor.is_over() {
                break;
            }
        }
        replica.refresh();
        Ok(())
    }

    /// Sleeps until this thread is wanted, or until no turn has begun for a while.
    fn stand_by(&self, thread: usize, replica: &mut L) {
        replica.refresh();
        let mut claimed = None;
        while thread >= self.active.load(Relaxed) && claimed != Some(self.claimed.load(Relaxed)) {
            claimed = Some(self.claimed.load(Relaxed));
            std::thread::sleep(STALL);
        }
        replica.refresh();
    }

    /// Says whether there were any steps left to take.
    fn take_turn(
        &self,
        worker: &mut Group<L>,
        replica: &mut L,
        metrics: &mut Metrics,
        played: &mut PlayedSteps,
    ) -> Result<bool> {
        let missing = worker.experience.steps_missing() as u64;
        let first = self.claimed.fetch_add(missing, Relaxed);
        let steps = missing.min(self.total_steps.saturating_sub(first));
        worker.roll(replica, first..first + steps)?;
        metrics.absorb(&mut worker.measures);
        worker
            .experience
            .take_episodes()
            .for_each(|(.., episode)| self.report(Report::Episode(episode)));
        let mut updates = 0;
        if steps == missing {
            let mut update = Update { steps: first + steps, executor: Executor::SERIAL, metrics };
            if let Some(rollout) = played.of(replica, &worker.experience) {
                updates = update.run(replica, rollout)?;
            }
            worker.end_turn();
        }
        self.report(Report::Turn { steps, updates });
        Ok(steps > 0)
    }

    /// Saves if every worker comes to rest in time, so that a stalled one holds up no other.
    fn checkpoint(
        &self,
        supervisor: &mut Supervisor,
        replica: &mut L,
        timeout: Duration,
    ) -> Result<bool> {
        let deadline = Instant::now() + timeout;
        let resting = std::iter::from_fn(|| self.idle.receiver.recv_deadline(deadline).ok());
        let mut workers: Vec<_> = resting.take(self.workers).collect();
        let all = workers.len() == self.workers;
        self.pass_on_reports(supervisor);
        let saved = if all {
            supervisor.checkpoint(&mut TrainingState::new(replica, &mut workers))
        } else {
            Ok(())
        };
        self.release(&mut workers);
        saved.map(|()| all)
    }

    /// Queues workers in the order in which their turns are due.
    fn release(&self, workers: &mut Vec<Group<L>>) {
        workers.sort_unstable_by_key(|worker| (worker.turns, worker.experience.workers().start));
        workers.drain(..).for_each(|worker| self.put_back(worker));
    }

    fn put_back(&self, worker: Group<L>) {
        assert!(self.idle.sender.try_send(worker).is_ok(), "the queue has room for every worker");
    }

    fn report(&self, mut report: Report) {
        while let Err(refused) = self.reports.sender.try_send(report) {
            report = refused.into_inner();
            drop(self.updated_supervisor());
        }
    }

    fn updated_supervisor(&self) -> MutexGuard<'_, &'a mut Supervisor<'b>> {
        let mut supervisor = self.supervisor.lock().unwrap_or_else(PoisonError::into_inner);
        self.pass_on_reports(&mut supervisor);
        supervisor
    }

    fn pass_on_reports(&self, supervisor: &mut Supervisor) {
        for report in self.reports.receiver.try_iter() {
            match report {
                Report::Episode(episode) => supervisor.counters.add_episode(episode),
                Report::Turn { steps, updates } => {
                    supervisor.counters.steps += steps;
                    supervisor.counters.updates += updates;
                }
            }
        }
    }
}
