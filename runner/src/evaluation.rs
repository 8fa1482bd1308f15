//! The result of an evaluation.

use std::collections::BTreeMap;

use swingup_nn::Policy;

use crate::Score;

/// How a policy did.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evaluation {
    /// The raw return of each episode.
    pub returns: Vec<f64>,
    /// The mean length of an episode.
    pub mean_length: f64,
    /// The episodes that were cut before their own end. A time limit is an episode's own end.
    pub cut_episodes: usize,
    /// The steps after which those were cut, if any were.
    pub horizon: Option<u32>,
    /// The mean discounted return, at the policy's own discount.
    pub discounted_return: f64,
    /// What the policy's critic expected that to be, if it has one.
    pub predicted_value: Option<f64>,
    /// In a game, each agent's name and mean return. The `returns` are means over the agents.
    /// If they take turns, the policy plays each seat against an opponent, and these are its own.
    pub players: Vec<(String, f64)>,
    /// The mean of each of the environment's own [measures](swingup_core::Env::measure).
    pub measures: Vec<(&'static str, f64)>,
    /// The environment steps that it took, in all copies together.
    pub steps: u64,
    /// The time that it took.
    pub seconds: f64,
}

impl Evaluation {
    /// The score.
    pub fn mean_return(&self) -> f64 {
        self.returns.iter().sum::<f64>() / self.returns.len() as f64
    }

    /// The measures, and each agent's return as `NAME_return`.
    pub fn figures(&self) -> BTreeMap<String, f64> {
        let returns = self.players.iter().map(|(name, total)| (format!("{name}_return"), *total));
        self.measures.iter().map(|&(name, mean)| (name.to_owned(), mean)).chain(returns).collect()
    }

    /// The standard deviation of the returns.
    pub fn deviation(&self) -> f64 {
        let mean = self.mean_return();
        (self.returns.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / self.returns.len() as f64)
            .sqrt()
    }

    /// The standard error of the mean return, which takes two episodes.
    pub fn standard_error(&self) -> Option<f64> {
        let episodes = self.returns.len() as f64;
        (episodes > 1.0).then(|| self.deviation() / (episodes - 1.0).sqrt())
    }

    /// The score of `policy`, which played these episodes.
    pub fn score(&self, policy: &Policy) -> Score {
        Score {
            mean: self.mean_return(),
            standard_error: self.standard_error(),
            episodes: self.returns.len(),
            cut_episodes: self.cut_episodes,
            horizon: self.horizon,
            policy_steps: policy.origin().steps,
        }
    }

    /// Turns the totals over its episodes into means.
    pub(crate) fn average(&mut self) {
        let episodes = self.returns.len() as f64;
        let totals = [&mut self.mean_length, &mut self.discounted_return].into_iter();
        let totals = totals.chain(&mut self.predicted_value);
        totals.chain(self.players.iter_mut().map(|(_, total)| total)).for_each(|x| *x /= episodes);
    }

    /// Adds the episodes of `other`, with their total length in `mean_length`.
    pub(crate) fn add(&mut self, other: Self) {
        self.mean_length += other.mean_length * other.returns.len() as f64;
        self.returns.extend(other.returns);
        self.cut_episodes += other.cut_episodes;
        self.horizon = self.horizon.or(other.horizon);
        self.steps += other.steps;
        self.seconds += other.seconds;
    }
}
