//! How a run ended.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use swingup_nn::Policy;

/// What a run leaves.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The last policy.
    pub policy: Policy,
    /// The best policy by `eval.best`, or the last if none was chosen.
    pub best_policy: Policy,
    /// Its counters and its scores.
    pub summary: Summary,
    /// Whether it reached its end, and was not stopped early.
    pub finished: bool,
}

/// How a run ended. A finished run's folder holds it as `summary.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The environment steps of all workers.
    pub steps: u64,
    /// The episodes that ended.
    pub episodes: u64,
    /// The updates made.
    pub updates: u64,
    /// The time spent training, with logging and checkpoints but without evaluation.
    pub train_seconds: f64,
    /// `steps` over `train_seconds`.
    pub steps_per_second: f64,
    /// The mean return of the last ten training episodes.
    pub recent_return: Option<f64>,
    /// The mean return of the last greedy policy on fresh episodes. [`last`](Self::last) says how
    /// certain that is, and whether episodes were cut.
    pub score: Option<f64>,
    /// The score of the last policy.
    pub last: Option<Score>,
    /// The score of the best policy, on the same fresh episodes.
    pub best: Option<Score>,
    /// Which of the two scored higher.
    pub better: Option<WhichPolicy>,
    /// The environment steps that evaluation took, beside those of training.
    #[serde(default)]
    pub eval_steps: u64,
    /// The time that evaluation took.
    #[serde(default)]
    pub eval_seconds: f64,
    /// The [figures](crate::Evaluation::figures) of the last policy.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub measures: BTreeMap<String, f64>,
}

/// A policy's mean return, and what it is a mean of.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The mean return.
    pub mean: f64,
    /// Its standard error, which takes two episodes.
    pub standard_error: Option<f64>,
    /// The episodes played.
    pub episodes: usize,
    /// How many of them were cut before their own end.
    pub cut_episodes: usize,
    /// The steps after which those were cut, if any were.
    pub horizon: Option<u32>,
    /// The steps that the policy had been trained for.
    pub policy_steps: u64,
}

/// One of the two policies that a run keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WhichPolicy {
    /// The one that training ended with, in `policy.safetensors`.
    Last,
    /// The one that did best during training, in `best.safetensors`.
    Best,
}
