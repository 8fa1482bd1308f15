//! What a policy would do in each state of a batch. This is all that differs between continuous
//! SAC, which samples an action, and discrete SAC, which sums over all (Christodoulou 2019).

use swingup_core::{Rng, state};
use swingup_nn::{Distributions, Head, Squashed};

enum Form {
    Discrete(Distributions),
    Continuous(Squashed),
}

/// A policy's choices. Aligned so that two on different threads share no cache line.
#[repr(align(128))]
pub(crate) struct Choices {
    form: Form,
    rng: Rng,
}

state!(Choices: rng);

impl Choices {
    pub fn new(head: &Head, rng: Rng) -> Self {
        let form = match head {
            Head::Categorical { .. } => Form::Discrete(Distributions::new(head)),
            Head::Gaussian { .. } => Form::Continuous(Squashed::new(head)),
        };
        Self { form, rng }
    }

    /// Reads a batch of the actor's outputs.
    pub fn set(&mut self, outputs: &[f32]) {
        match &mut self.form {
            Form::Discrete(policies) => policies.set(outputs, 0),
            Form::Continuous(samples) => samples.sample(outputs, || self.rng.normal()),
        }
    }

    /// What critics take as input: the sampled actions, or none.
    pub fn actions(&self) -> &[f32] {
        match &self.form {
            Form::Discrete(_) => &[],
            Form::Continuous(samples) => &samples.actions,
        }
    }

    /// A row's entropy, or an estimate of it from the sample.
    #[inline]
    pub fn entropy(&self, row: usize) -> f32 {
        match &self.form {
            Form::Discrete(policies) => policies.row(row).entropy(),
            Form::Continuous(samples) => -samples.log_probs[row],
        }
    }

    /// The soft value of a row's state (Haarnoja et al. 2018b, eq. 3), given a critic's outputs
    /// for the whole batch.
    #[inline]
    pub fn soft_value(&self, row: usize, values: &[f32], temperature: f32) -> f32 {
        match &self.form {
            Form::Discrete(policies) => {
                let policy = policies.row(row);
                let options = policy.probabilities();
                let terms = options.iter().zip(&values[row * options.len()..]);
                terms.map(|(p, value)| p * value).sum::<f32>() + temperature * policy.entropy()
            }
            Form::Continuous(samples) => values[row] - temperature * samples.log_probs[row],
        }
    }

    /// Adds the slopes of the actor's loss, which is minus the soft value (eq. 7 and 10).
    /// `action_slopes` are those of the values in the sampled actions.
    #[inline]
    pub fn add_loss_slopes(
        &self,
        row: usize,
        (values, action_slopes): (&[f32], &[f32]),
        temperature: f32,
        slopes: &mut [f32],
    ) {
        match &self.form {
            Form::Discrete(policies) => {
                let (policy, values) = (policies.row(row), &values[row * slopes.len()..]);
                let logs = policy.log_probabilities();
                policy.add_expectation_slope(|i| temperature * logs[i] - values[i], 1.0, slopes);
            }
            Form::Continuous(samples) => {
                let first = row * (action_slopes.len() / values.len());
                samples.add_slopes(row, |i| -action_slopes[first + i], temperature, slopes);
            }
        }
    }
}
