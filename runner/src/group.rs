use std::ops::Range;

use swingup_core::{
    Archive, Experience, Learner, Metrics, Result, State, Stream, Task, VecEnv, limits,
};

use crate::measures;
use crate::thread_pool::pool;
use crate::{EnvFactory, available_threads};

/// Workers that act in one batch: their environments, their actor, and the rollout that they are
/// filling. Aligned so that two groups never share a cache line.
#[repr(align(128))]
pub(crate) struct Group<L: Learner> {
    pub env: VecEnv,
    actor: L::Actor,
    actions: Vec<f32>,
    pub experience: Experience,
    /// The environment's measures of the episodes that have ended, until they are collected.
    pub measures: Metrics,
    /// The rollouts that it has finished.
    pub turns: u64,
}

impl<L: Learner> Group<L> {
    /// Splits the task's workers into `count` groups.
    pub(crate) fn split(
        count: usize,
        is_bound: bool,
        learner: &L,
        task: &Task,
        envs: &EnvFactory,
    ) -> Result<Vec<Self>> {
        let edge = |index: usize| index * task.workers / count;
        let build = |index| Self::new(edge(index)..edge(index + 1), learner, task, envs);
        if is_bound {
            return (0..count).map(build).collect();
        }
        // Allocators keep each thread's memory apart. Built on one thread, the small buffers of
        // groups would share cache lines, and two threads would be no faster than one.
        let (builders, mut groups) = (count.min(available_threads()), Vec::with_capacity(count));
        let pool = pool(builders)?;
        let share = |builder: usize| (builder * count).div_ceil(builders);
        // They take turns, so that a factory which numbers its copies gives each worker the same
        // one in every run.
        for turn in 0..builders {
            let built = pool.broadcast(|builder| {
                let own = (share(turn)..share(turn + 1)).filter(|_| builder.index() == turn);
                own.map(build).collect::<Vec<_>>()
            });
            groups.extend(built.into_iter().flatten());
        }
        groups.into_iter().collect()
    }

    fn new(workers: Range<usize>, learner: &L, task: &Task, envs: &EnvFactory) -> Result<Self> {
        Ok(Self {
            env: VecEnv::new(
                envs(workers.len())?,
                workers.start,
                task.stream("env"),
                task.spec.max_steps,
            )?,
            actor: learner.actor(workers.clone()),
            actions: vec![0.0; workers.len() * task.spec.actions.size()],
            experience: Experience::for_learner(learner, &task.spec, workers),
            measures: Metrics::default(),
            turns: 0,
        })
    }

    /// Takes a step in each of its environments for each value of the run's step count in `clock`.
    pub(crate) fn roll(&mut self, learner: &L, mut clock: impl Iterator<Item = u64>) -> Result<()> {
        clock.try_for_each(|steps| self.act(learner, steps).and_then(|()| self.step(steps)))
    }

    /// Chooses the actions of its next [step](Self::step), `steps` into the run.
    #[inline]
    pub(crate) fn act(&mut self, learner: &L, steps: u64) -> Result<()> {
        learner.act(&mut self.actor, self.env.observed(), steps, &mut self.actions)?;
        learner.record(&self.actor, &mut self.experience.extras());
        Ok(())
    }

    /// Steps its environments with the actions that it has chosen, which needs no learner.
    #[inline]
    pub(crate) fn step(&mut self, steps: u64) -> Result<()> {
        let stepped = self.env.step_watched(&self.actions, &mut self.experience, |ended, copy| {
            measures::record(ended, copy, measures::training_name, &mut self.measures)
        });
        stepped.map_err(|error| error.at_step(steps))
    }

    /// Begins that step in remote copies, and does not wait for it.
    pub(crate) fn send(&mut self) -> Result<()> {
        self.env.send(&self.actions, &mut self.experience)
    }

    /// Goes on with the step that was [sent](Self::send), and says whether it is complete.
    pub(crate) fn poll(&mut self, steps: u64) -> Result<bool> {
        let polled = self.env.poll(&mut self.experience, |ended, copy| {
            measures::record(ended, copy, measures::training_name, &mut self.measures)
        });
        polled.map_err(|error| error.at_step(steps))
    }

    /// Starts new episodes, which `stream` fixes.
    pub(crate) fn restart(&mut self, stream: Stream) -> Result<()> {
        self.env.restart(stream)
    }

    /// Makes room for the next rollout.
    pub(crate) fn end_turn(&mut self) {
        self.experience.clear();
        self.turns += 1;
    }
}

impl<L: Learner> State for Group<L> {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        archive.field("envs", &mut self.env)?;
        archive.field("actor", &mut self.actor)?;
        archive.field("experience", &mut self.experience)?;
        archive.field("turns", &mut self.turns)?;
        archive.require(self.turns <= limits::COUNTER)
    }
}
