//! The overlapped schedule: workers collect a rollout while the learner learns from the last one.
//!
//! Rollout k + 1 is always collected with the weights from before the update on rollout k. So it
//! makes no difference when in that time the update runs, or on which thread, and a checkpoint may
//! have it done first.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use swingup_core::{Executor, Experience, Learner, Result, Task};
use swingup_nn::Policy;

use crate::available_threads;
use crate::counters::Counters;
use crate::group::Group;
use crate::rollouts::{Episodes, join, learn};
use crate::snapshot::Snapshot;
use crate::supervisor::Supervisor;
use crate::thread_pool::{SpinningPool, pool};
use crate::thread_tuner::{Plan, ThreadTuner};
use crate::training_state::TrainingState;

struct Pipeline<'a, L: Learner> {
    learner: &'a mut L,
    snapshot: &'a mut Snapshot<L>,
    groups: &'a mut [Group<L>],
    /// The last full rollout of all workers.
    rollout: Experience,
    /// Whether that has not been learned from yet.
    is_pending: bool,
    is_bound: bool,
}

pub(crate) fn train<L: Learner<Policy = Policy>>(
    (learner, snapshot): (&mut L, &mut Snapshot<L>),
    groups: &mut [Group<L>],
    task: &Task,
    threads: usize,
    is_bound: bool,
    supervisor: &mut Supervisor,
) -> Result<()> {
    let rollout = Experience::for_learner(&*learner, &task.spec, 0..task.workers);
    let mut pipeline = Pipeline { learner, snapshot, groups, rollout, is_pending: false, is_bound };
    let train_loop = |helpers: &SpinningPool| pipeline.run(helpers, threads, supervisor);
    match is_bound {
        true => SpinningPool::run_here(threads, train_loop),
        false => SpinningPool::run(&pool(threads)?, train_loop),
    }
}

impl<L: Learner<Policy = Policy>> Pipeline<'_, L> {
    fn run(
        &mut self,
        helpers: &SpinningPool,
        threads: usize,
        supervisor: &mut Supervisor,
    ) -> Result<()> {
        let workers = self.rollout.workers().len() as u64;
        let mut episodes = Episodes::with_capacity(self.rollout.rows());
        // Where steps are cheap, it is faster for sampling and learning to take turns on all threads.
        let most = [threads.min(2), threads];
        let mut tuner = ThreadTuner::new(most, available_threads(), supervisor.counters.steps);
        while !supervisor.is_over() {
            let plan @ [_, threads] = tuner.plan();
            let executor = helpers.executor(tuner.awake()).at_most(threads);
            let missing = self.groups[0].experience.steps_missing() as u64;
            let most_steps = missing.min(supervisor.steps_until_due().div_ceil(workers));
            let stride = self.advance(most_steps, plan, executor, &mut supervisor.counters)?;
            supervisor.counters.steps += stride * workers;
            episodes.count(self.groups, &mut supervisor.counters);

            let now = Instant::now();
            if stride == missing {
                join(self.groups, &mut self.rollout);
                self.groups.iter_mut().for_each(Group::end_turn);
                self.is_pending = true;
                tuner.tick(now, supervisor.counters.steps);
            }
            if supervisor.is_due(now) {
                if supervisor.needs_latest_policy() {
                    self.catch_up(executor, &mut supervisor.counters)?;
                }
                supervisor.run_due_tasks(&|| self.learner.policy())?;
                if supervisor.wants_checkpoint(now) {
                    self.catch_up(executor, &mut supervisor.counters)?;
                    let training = TrainingState::new(self.learner, self.groups);
                    supervisor.checkpoint(&mut training.with_snapshot(Some(self.snapshot)))?;
                }
                tuner.exclude(now.elapsed());
            }
        }
        self.catch_up(helpers.executor(tuner.awake()), &mut supervisor.counters)
    }

    /// Does the pending update, and steps the workers meanwhile: at least once, and at most
    /// `most_steps` times. Says how often.
    fn advance(
        &mut self,
        most_steps: u64,
        [lanes, threads]: Plan,
        executor: Executor,
        counters: &mut Counters,
    ) -> Result<u64> {
        let Self { learner, snapshot, groups, rollout, .. } = self;
        let (first, workers) = (counters.steps, rollout.workers().len() as u64);
        let is_side_by_side = self.is_pending && lanes > 1 && threads > 1;
        let sampling = match self.is_bound {
            true => 1,
            false if is_side_by_side => groups.len().min(threads / 2),
            false => threads,
        };
        let sampler = executor.at_most(sampling);
        let roll = |groups: &mut [Group<L>], snapshot: &Snapshot<L>, stride: u64| {
            let clock = || std::iter::once(first + stride * workers);
            sampler.each(groups, &|group, _| group.roll(&snapshot.learner, clock()))
        };
        if !std::mem::take(&mut self.is_pending) {
            return roll(groups, snapshot, 0).map(|()| 1);
        }

        // The actions of a rollout of one step can be chosen beforehand, which saves the snapshot.
        let is_one_step = rollout.horizon() == 1;
        match is_one_step {
            true => sampler.each(groups, &|group, _| group.act(learner, first)),
            false => snapshot.take(learner),
        }?;
        let has_learned = AtomicBool::new(!is_side_by_side);
        let sample = |_| {
            if is_one_step {
                return sampler.each(groups, &|group, _| group.step(first)).map(|()| 1);
            }
            let mut stride = 0;
            while stride == 0 || (stride < most_steps && !has_learned.load(Relaxed)) {
                roll(groups, snapshot, stride)?;
                stride += 1;
            }
            Ok(stride)
        };
        let learning = if is_side_by_side { threads - sampling } else { threads };
        let update = |_| {
            let result = learn(*learner, rollout, executor.at_most(learning), counters);
            has_learned.store(true, Relaxed);
            result
        };
        let (stride, learned) = executor.at_most(lanes).both(sample, update);
        learned.and(stride)
    }

    /// Does the pending update now, so that the learner is up to date and the state can be saved.
    fn catch_up(&mut self, executor: Executor, counters: &mut Counters) -> Result<()> {
        if !std::mem::take(&mut self.is_pending) {
            return Ok(());
        }
        self.snapshot.take(self.learner)?;
        learn(self.learner, &self.rollout, executor, counters)
    }
}
