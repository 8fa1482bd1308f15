//! `trials.json`: all that a search has tried, from which it resumes.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};
use swingup_core::{Error, Result};
use swingup_runner::write_json;

use super::pruning::{IntermediateValues, RUNGS};
use super::sampler::Sampler;

const FILE: &str = "trials.json";

/// How far a trial has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub(super) enum State {
    Running,
    Finished {
        score: f64,
    },
    /// At the rung of this index.
    Pruned {
        rung: usize,
    },
    /// It has diverged, or its settings were refused.
    Failed {
        reason: String,
    },
}

/// One run, on a seed of its own. Trial 0 has the settings that the search starts from.
#[derive(Serialize, Deserialize)]
pub(super) struct Trial {
    /// Its place in the unit cube, which trial 0 has none of.
    pub point: Vec<f64>,
    /// The settings there, as TOML.
    pub changes: String,
    #[serde(flatten)]
    pub state: State,
    pub intermediate_values: IntermediateValues,
    /// The time that it has taken.
    pub seconds: f64,
}

impl Trial {
    pub(super) fn new(point: Vec<f64>, changes: String) -> Self {
        Self {
            point,
            changes,
            state: State::Running,
            intermediate_values: IntermediateValues::default(),
            seconds: 0.0,
        }
    }

    pub(super) fn score(&self) -> Option<f64> {
        if let State::Finished { score } = self.state { Some(score) } else { None }
    }

    /// What ranks trials that have ended: how far they came, how well they did there, and then how
    /// early they learned, since many reach the top score of an easy task.
    pub(super) fn merit(&self) -> Option<(usize, Option<f64>, IntermediateValues)> {
        match self.state {
            State::Running => None,
            State::Finished { score } => {
                Some((RUNGS.len() + 1, Some(score), self.intermediate_values))
            }
            State::Pruned { rung } => {
                Some((rung + 1, *self.intermediate_values.get(rung)?, self.intermediate_values))
            }
            State::Failed { .. } => Some((0, None, IntermediateValues::default())),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    /// A line for each coordinate of a point.
    pub space: Vec<String>,
    pub sampler: Sampler,
    /// The time that the trials have taken, side by side.
    pub seconds: f64,
    pub trials: Vec<Trial>,
}

impl Journal {
    pub(super) fn read(root: &Path) -> Result<Option<Self>> {
        let path = &root.join(FILE);
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(Error::in_file(path))?,
        };
        let damaged = |problem: String| Error::in_file(path)(Error::Format(problem));
        let journal: Self =
            serde_json::from_slice(&bytes).map_err(|error| damaged(error.to_string()))?;
        let fits = |trial: &Trial| {
            trial.point.len() == journal.space.len()
                && trial.point.iter().all(|x| (0.0..=1.0).contains(x))
        };
        if journal.trials.is_empty() || !journal.trials[1..].iter().all(fits) {
            return Err(damaged("its trials do not fit its space".into()));
        }
        Ok(Some(journal))
    }

    pub(super) fn write(&self, root: &Path) -> Result<()> {
        write_json(&root.join(FILE), self)
    }

    /// The different settings whose trials have finished, but for the defaults, from the best down.
    ///
    /// Each mean counts the mean of all trials as one more score, so that settings which have done
    /// well on several seeds rank above those that have done a little better on one.
    pub(super) fn candidates(&self) -> Vec<Candidate> {
        let all: Vec<f64> = self.trials.iter().filter_map(Trial::score).collect();
        let prior = all.iter().sum::<f64>() / all.len() as f64;
        let mut groups = BTreeMap::<&str, Vec<usize>>::new();
        for (number, trial) in self.trials.iter().enumerate().skip(1) {
            groups.entry(&trial.changes).or_default().push(number);
        }
        let candidate = |numbers: Vec<usize>| {
            let trials = || numbers.iter().map(|&number| &self.trials[number]);
            let number = *numbers.iter().find(|&&number| self.trials[number].score().is_some())?;
            let scores: Vec<_> = trials().filter_map(Trial::score).collect();
            let (sum, finished) = (scores.iter().sum::<f64>(), scores.len());
            let is_sound = trials().all(|trial| !matches!(trial.state, State::Failed { .. }));
            let merit = (
                is_sound,
                (sum + prior) / (finished + 1) as f64,
                self.trials[number].intermediate_values,
            );
            let mean = sum / finished as f64;
            Some((merit, Candidate { number, trials: numbers.len(), finished, mean }))
        };
        let mut ranked: Vec<_> = groups.into_values().filter_map(candidate).collect();
        ranked.sort_by(|a, b| b.0.partial_cmp(&a.0).unwrap_or(Ordering::Equal));
        ranked.into_iter().map(|(_, candidate)| candidate).collect()
    }
}

/// Settings that one or more trials have had.
pub(super) struct Candidate {
    /// The first of those trials that has finished.
    pub number: usize,
    pub trials: usize,
    /// How many have finished, and their mean score.
    pub finished: usize,
    pub mean: f64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steady_settings_rank_above_a_lucky_seed() {
        let trial = |(changes, score): (&str, f64)| Trial {
            state: State::Finished { score },
            ..Trial::new(Vec::new(), changes.into())
        };
        let scores =
            [("", 0.), ("lucky", 10.), ("steady", 9.), ("bad", 0.), ("steady", 9.), ("steady", 9.)];
        let trials = scores.map(trial).into();
        let journal = Journal { space: Vec::new(), sampler: Sampler::Tpe, seconds: 0.0, trials };
        assert_eq!(Vec::from_iter(journal.candidates().iter().map(|one| one.number)), [2, 1, 3]);
    }
}
