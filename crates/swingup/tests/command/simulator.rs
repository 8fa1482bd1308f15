//! A batched simulator that counts how it is used, and fails on demand.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use swingup::core::{BatchEnv, CopyError};
use swingup::prelude::*;

/// What all batches of one simulator share.
#[derive(Default)]
pub struct Usage {
    pub steps: AtomicU64,
    pub open: AtomicU64,
    pub most_open: AtomicU64,
}

#[derive(Clone)]
pub struct Simulator {
    /// The steps after which an episode terminates.
    pub length: u64,
    /// The reward of a step, given the steps that all copies have taken.
    pub reward: fn(u64) -> f32,
    pub is_bound: bool,
    /// The copies of a batch whose steps only ever reset them.
    pub unplayed: &'static [usize],
    /// A first reset fails if it would open more copies than this.
    pub licences: u64,
    pub usage: Arc<Usage>,
}

impl Default for Simulator {
    fn default() -> Self {
        let usage = Arc::default();
        Self {
            length: u64::MAX,
            reward: |_| 1.0,
            is_bound: false,
            unplayed: &[],
            licences: u64::MAX,
            usage,
        }
    }
}

impl Simulator {
    pub fn batch(&self, copies: usize) -> Batch {
        Batch { simulator: self.clone(), steps: vec![0; copies], is_open: false }
    }

    /// A run of `algorithm`, with one worker and the default evaluation.
    pub fn trainer<A: Algorithm>(&self, algorithm: A) -> Trainer<'static, A> {
        let simulator = self.clone();
        let trainer = Trainer::batched(algorithm, move |copies| simulator.batch(copies));
        trainer.workers(1).threads(1)
    }

    pub fn steps(&self) -> u64 {
        self.usage.steps.load(Relaxed)
    }
}

pub struct Batch {
    simulator: Simulator,
    steps: Vec<u64>,
    is_open: bool,
}

impl BatchEnv for Batch {
    fn spec(&self) -> EnvSpec {
        EnvSpec { observations: Space::discrete(1), actions: Space::discrete(2), max_steps: None }
    }

    fn copies(&self) -> usize {
        self.steps.len()
    }

    fn unplayed(&self) -> &[usize] {
        self.simulator.unplayed
    }

    fn is_bound(&self) -> bool {
        self.simulator.is_bound
    }

    fn reset(&mut self, which: &[bool], _: &mut [Rng], _: &mut [f32]) -> Result<(), CopyError> {
        let Simulator { usage, licences, .. } = &self.simulator;
        if !self.is_open {
            let open = usage.open.load(Relaxed) + self.copies() as u64;
            if open > *licences {
                return Err(CopyError { copy: 0, cause: "no licence is free".into() });
            }
            usage.open.store(open, Relaxed);
            usage.most_open.fetch_max(open, Relaxed);
            self.is_open = true;
        }
        self.steps.iter_mut().zip(which).filter(|(_, resets)| **resets).for_each(|(x, _)| *x = 0);
        Ok(())
    }

    fn step(
        &mut self,
        _: &[f32],
        _: &mut [Rng],
        _: &mut [f32],
        outcomes: &mut [Step],
    ) -> Result<(), CopyError> {
        let Simulator { length, reward, usage, .. } = &self.simulator;
        for (steps, outcome) in self.steps.iter_mut().zip(outcomes) {
            *steps += 1;
            *outcome = Step::new(reward(usage.steps.fetch_add(1, Relaxed)), steps == length);
        }
        Ok(())
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        if self.is_open {
            self.simulator.usage.open.fetch_sub(self.copies() as u64, Relaxed);
        }
    }
}

#[test]
fn an_asynchronous_learner_never_sees_a_step_that_only_reset() {
    let train = |unplayed| {
        let simulator = Simulator { length: 10, unplayed, ..Simulator::default() };
        simulator.trainer(AsyncQ::default()).configure(|run| run.eval.final_episodes = 0).train(100)
    };
    assert!(train(&[]).is_ok());
    assert!(train(&[0]).unwrap_err().to_string().contains("nothing was learned"));
}
