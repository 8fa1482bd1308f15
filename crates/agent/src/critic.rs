//! A critic of an off-policy method, with its target network.

use swingup_core::{Error, Metrics, Result, Window, state};
use swingup_nn::{Activation, Input, Network, Weights};
use swingup_replay::Batch;

use crate::regression::regress_sums;
use crate::{
    Context, Loss, Model, Readout, Target, TargetDistributions, TargetSettings, distribution_slopes,
};

/// The least that 1 − γ is taken to be, so that the return r / (1 − γ) stays finite.
const MIN_DECAY: f32 = 0.005;

/// What a [`Critic`] is fitted to: a row of each slice for each sample.
#[derive(Clone, Copy)]
pub struct Regression<'a> {
    /// Encoded observations.
    pub observations: &'a [f32],
    /// What links them into [sequences](Input::parents), or nothing.
    pub parents: &'a [u32],
    /// The actions that were taken, or none for a critic of states.
    pub actions: &'a [f32],
    /// For a critic whose value is a sum of some outputs: the indices of those. Otherwise none.
    pub summed_outputs: &'a [usize],
    /// The TD targets. Any rows after the last of them only count in batch normalisation.
    pub targets: &'a [f32],
    /// For a distributional critic, the [atoms](TargetDistributions::atoms) of those targets.
    pub target_atoms: &'a [f32],
    /// What each row's loss is multiplied by, or none.
    pub weights: &'a [f32],
    /// The error past which the loss grows only linearly. It is infinite for the squared error.
    pub huber_limit: f32,
}

impl<'a> Regression<'a> {
    /// The squared error of each action's value.
    pub fn new(observations: &'a [f32], actions: &'a [f32], targets: &'a [f32]) -> Self {
        let (parents, summed_outputs, target_atoms, weights) = Default::default();
        Self {
            observations,
            parents,
            actions,
            summed_outputs,
            targets,
            target_atoms,
            weights,
            huber_limit: f32::INFINITY,
        }
    }

    /// The same for the steps of a batch, with their importance weights.
    pub fn of(batch: &'a Batch, targets: &'a [f32]) -> Self {
        Self {
            weights: &batch.weights,
            parents: &batch.parents,
            ..Self::new(&batch.observations, &batch.actions, targets)
        }
    }

    /// The same with the `distributions` of the targets, for critics that have them.
    pub fn with(self, distributions: &'a TargetDistributions) -> Self {
        Self { target_atoms: distributions.atoms(), ..self }
    }
}

/// A value network and its target. It takes a continuous action as input, or has an output for
/// each discrete one.
#[derive(Clone)]
#[repr(align(128))] // Two critics on two threads share no cache line.
pub struct Critic {
    /// The network that learns.
    pub model: Model,
    /// Its target network.
    pub target: Target,
    /// How the outputs of both give values.
    pub readout: Readout,
    /// After [`evaluate`](Self::evaluate), each row's ∂Q/∂a, the gradient of its value with respect
    /// to its action.
    pub action_slopes: Vec<f32>,
    /// After a fit, each row's TD error.
    pub errors: Vec<f32>,
    /// Runs evaluations in place of the model's own network, if there is one.
    evaluator: Option<Box<dyn Network>>,
    loss: f32,
    mean_value: f32,
}

state!(Critic: model, target);

impl Critic {
    /// A critic whose target starts as a copy of `model`.
    pub fn new(model: Model, target: &TargetSettings) -> Self {
        Self {
            target: Target::new(&model, target),
            readout: Readout::of(model.weights.architecture()),
            model,
            action_slopes: Vec::new(),
            errors: Vec::new(),
            evaluator: None,
            loss: 0.0,
            mean_value: 0.0,
        }
    }

    /// Declares that it is fitted in one job and [evaluated](Self::evaluate) in another. Each then
    /// has buffers of its own, which need not move between the caches of two cores.
    pub fn evaluated_in_another_job(self) -> Self {
        Self { evaluator: Some(self.model.network.clone()), ..self }
    }

    /// A critic for another thread of an asynchronous learner, which shares the weights of both
    /// networks.
    pub fn replica(&self) -> Self {
        Self { model: self.model.replica(), target: self.target.replica(), ..self.clone() }
    }

    /// Optimism about unusual states, for a plain ReLU critic that has yet to take a step.
    ///
    /// On its way from its first values to the returns, such a critic overshoots in unusual states.
    /// From 0 toward negative returns, that would make it shun them. So it then starts as far below
    /// the return that a batch's `windows` imply as 0 is above it.
    #[inline]
    pub fn start_optimistically(&mut self, windows: &[Window]) {
        let shape = self.model.weights.architecture();
        let is_plain = shape.activation == Activation::Relu
            && !(shape.hidden.is_empty() || shape.layer_norm)
            && (shape.batch_norm, shape.distribution) == (None, None);
        if self.model.has_learned() || !is_plain {
            return;
        }
        let outputs = if self.readout == Readout::Dueling { 1 } else { shape.outputs };
        let reward: f32 = windows.iter().map(|window| window.reward).sum();
        let decay: f32 = windows.iter().map(|window| (1.0 - window.discount).max(MIN_DECAY)).sum();
        if reward < 0.0 && self.model.start_at(outputs, || 2.0 * reward / decay) {
            self.target.reset(&self.model);
        }
    }

    /// Takes one optimiser step toward the targets.
    pub fn fit(&mut self, regression: Regression, cx: Context) -> Result<()> {
        let takes_actions = self.model.weights.architecture().actions > 0;
        let actions = if takes_actions { regression.actions } else { &[] };
        let input = Input::with_actions(regression.observations, actions);
        self.model.forward(input.in_sequences(regression.parents, &[]), cx)?;
        self.fit_last_pass(regression, cx)
    }

    /// The same, where the model's last [`forward`](Model::forward) pass was on those samples.
    pub fn fit_last_pass(&mut self, regression: Regression, cx: Context) -> Result<()> {
        let Regression {
            actions, summed_outputs, targets, target_atoms, weights, huber_limit, ..
        } = regression;
        self.errors.resize(targets.len(), 0.0);
        let (mut total, weight) = (0.0, |row: usize| *weights.get(row).unwrap_or(&1.0));
        let mut loss = |row: usize, value: f32| {
            let Some(&target) = targets.get(row) else { return Loss { value: 0.0, slope: 0.0 } };
            (self.errors[row], total) = (value - target, total + value);
            Loss::huber(value, target, huber_limit).times(weight(row))
        };
        self.loss = match (self.model.weights.architecture().distribution, summed_outputs) {
            (None, []) => self.readout.regress(&mut self.model, actions, loss),
            (None, _) => regress_sums(&mut self.model, summed_outputs, targets.len(), loss),
            // The loss that it reports is still the error of the mean, which has the rewards' units.
            (Some(own), []) if !target_atoms.is_empty() => {
                let mut wanted = target_atoms.chunks_exact(target_atoms.len() / targets.len());
                self.model.atom_loss(|row, values, atoms, slopes| {
                    let action = if values.len() == 1 { 0 } else { actions[row] as usize };
                    let span = action * own.atoms..(action + 1) * own.atoms;
                    if let Some(wanted) = wanted.next() {
                        let pair = (&atoms[span.clone()], wanted);
                        distribution_slopes(&own, pair, weight(row), &mut slopes[span]);
                    }
                    loss(row, values[action]).value
                })
            }
            (Some(_), _) => {
                let problem = "a distributional critic needs one value and its distribution a row";
                return Err(Error::Invalid(problem.into()));
            }
        };
        self.mean_value = total / targets.len() as f32;
        self.model.step(cx)
    }

    /// Finds the [`values`](Self::values) of continuous actions, and their
    /// [`action_slopes`](Self::action_slopes).
    pub fn evaluate(&mut self, input: Input, cx: Context) -> Result<()> {
        self.evaluate_expectation(input, &[], cx)
    }

    /// The same for a critic with an output for each option of some discrete actions. The slopes
    /// are those of the expected value, under the `probabilities` of the options in each row.
    pub fn evaluate_expectation(
        &mut self,
        input: Input,
        probabilities: &[f32],
        cx: Context,
    ) -> Result<()> {
        self.swap_networks();
        let predicted = self.model.predict(input, cx).map(drop);
        let found = predicted.and_then(|()| {
            self.model.weighted_action_slopes(probabilities, &mut self.action_slopes, cx.into())
        });
        self.swap_networks();
        found
    }

    /// The outputs of the last evaluation, or of a fit that came after it.
    pub fn values(&self) -> &[f32] {
        self.evaluator.as_ref().unwrap_or(&self.model.network).outputs()
    }

    fn swap_networks(&mut self) {
        if let Some(evaluator) = &mut self.evaluator {
            std::mem::swap(evaluator, &mut self.model.network);
        }
    }

    /// Polyak-averages or copies the model into the target network, if that is due.
    pub fn update_target(&mut self, cx: Context) {
        self.target.follow(&self.model, cx.steps);
    }

    /// Multiplies every value by `factor`, unless it has learned none yet.
    pub fn rescale_values(&mut self, factor: f32) {
        if self.model.has_learned() {
            let outputs = self.model.weights.architecture().outputs;
            self.model.rescale_outputs(outputs, factor);
            self.target.rescale_outputs(outputs, factor);
        }
    }

    /// Records the loss and the mean value of the last fit, in the environment's units.
    pub fn report(&self, reward_scale: f32, metrics: &mut Metrics) {
        metrics.record("value_loss", self.loss / reward_scale / reward_scale);
        metrics.record("mean_value", self.mean_value / reward_scale);
    }

    /// Takes over trained weights.
    pub fn start_from(&mut self, weights: &Weights) -> Result<()> {
        self.model.start_from(weights)?;
        self.target.reset(&self.model);
        Ok(())
    }
}
