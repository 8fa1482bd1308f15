//! A network together with what trains it.

mod builder;
mod noise;
mod shared;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use builder::ModelBuilder;
use noise::WeightNoise;
use shared::SharedWeights;
use swingup_core::{Archive, Error, Executor, Result, Schedule, State};
#[cfg(feature = "candle")]
use swingup_nn::candle_core;
use swingup_nn::{Gradient, Input, Mlp, Mode, Network, Optimizer, Weights};

use crate::Context;

/// The rows of one pass of [`Model::predict_all`], whose activations fit the cache.
const PREDICTION_ROWS: usize = 384;

/// A network with its weights and its optimiser. A clone is independent of the original; a
/// [`replica`](Self::replica) learns together with it.
// Aligned so that two models that threads train side by side share no cache line.
#[derive(Clone)]
#[repr(align(128))]
pub struct Model {
    /// The weights, with any noise, or this replica's snapshot of the shared ones.
    pub weights: Weights,
    /// What runs them.
    pub network: Box<dyn Network>,
    /// The gradient that [`backward`](Self::backward) has found.
    pub gradient: Weights,
    optimization: Optimization,
    noise: Option<Box<WeightNoise>>,
    learning_rate: Schedule,
    /// The gradient of the loss at the outputs of the last pass.
    slopes: Vec<f32>,
    /// Whether it has taken over trained weights.
    started_trained: bool,
}

#[derive(Clone)]
enum Optimization {
    Own(Optimizer),
    Shared(SharedWeights),
}

impl Model {
    /// The outputs of a batch in evaluation mode: rows are independent, and batch normalisation
    /// uses its running statistics. A step may follow this pass too, and leaves those as they are.
    #[inline]
    pub fn predict<'a>(
        &mut self,
        input: Input,
        executor: impl Into<Executor<'a>>,
    ) -> Result<&[f32]> {
        self.network.forward(&self.weights, input, Mode::Predict, executor.into())
    }

    /// The outputs of a batch in training mode: batch normalisation uses the batch's statistics,
    /// and a step that follows adds them to the running ones.
    #[inline]
    pub fn forward<'a>(
        &mut self,
        input: Input,
        executor: impl Into<Executor<'a>>,
    ) -> Result<&[f32]> {
        self.network.forward(&self.weights, input, Mode::Train, executor.into())
    }

    /// Replaces `outputs` by those that it [predicts](Self::predict) for any number of observations.
    pub fn predict_all<'a>(
        &mut self,
        observations: &[f32],
        outputs: &mut Vec<f32>,
        executor: impl Into<Executor<'a>>,
    ) -> Result<()> {
        let executor: Executor = executor.into();
        outputs.clear();
        for batch in observations.chunks(PREDICTION_ROWS * self.weights.architecture().observations)
        {
            outputs.extend_from_slice(self.predict(Input::new(batch), executor)?);
        }
        Ok(())
    }

    /// The outputs of the last pass.
    pub fn outputs(&self) -> &[f32] {
        self.network.outputs()
    }

    /// Sets the slopes of a loss that is a mean over the last pass's rows, and returns that mean.
    /// `row_loss` is given a row's index, its outputs, and its slopes to add to.
    #[inline]
    pub fn loss(&mut self, row_loss: impl FnMut(usize, &[f32], &mut [f32]) -> f32) -> f32 {
        let width = self.weights.architecture().outputs;
        mean_loss((self.network.outputs(), width), &mut self.slopes, row_loss)
    }

    /// The same for a distributional network, where `row_loss` is also given the row's
    /// [atoms](Network::atoms), and its slopes are at those.
    #[inline]
    pub fn atom_loss(
        &mut self,
        mut row_loss: impl FnMut(usize, &[f32], &[f32], &mut [f32]) -> f32,
    ) -> f32 {
        let (outputs, atoms) = (self.network.outputs(), self.network.atoms());
        let width = self.weights.architecture().outputs;
        mean_loss(
            (atoms, atoms.len() / outputs.len() * width),
            &mut self.slopes,
            |row, own, slopes| row_loss(row, &outputs[row * width..][..width], own, slopes),
        )
    }

    /// The weights without the noise of any noisy layers.
    pub fn mean_weights(&self) -> &Weights {
        self.noise.as_ref().map_or(&self.weights, |noise| &noise.means)
    }

    /// Sets the slopes of a loss that is written in candle, and returns its value. `loss` is given
    /// the last pass's outputs, a row for each sample, and makes one number of them. The network
    /// itself may be on either backend.
    #[cfg(feature = "candle")]
    pub fn candle_loss(
        &mut self,
        loss: impl FnOnce(&candle_core::Tensor) -> candle_core::Result<candle_core::Tensor>,
    ) -> Result<f32> {
        let (outputs, width) = (self.network.outputs(), self.weights.architecture().outputs);
        swingup_nn::differentiate(outputs, width, loss, &mut self.slopes)
    }

    /// Backpropagates the [`loss`](Self::loss), and writes the [`gradient`](Self::gradient).
    #[inline]
    pub fn backward<'a>(&mut self, executor: impl Into<Executor<'a>>) -> Result<()> {
        let gradient = Some(&mut self.gradient);
        self.network.backward(&self.weights, &self.slopes, gradient, None, executor.into())
    }

    /// Backpropagates the [`loss`](Self::loss) and takes one optimiser step, at the learning rate
    /// for `steps`.
    #[inline]
    pub fn descend<'a>(&mut self, steps: u64, executor: impl Into<Executor<'a>>) -> Result<()> {
        self.descend_at(self.learning_rate.at(steps), executor.into())
    }

    /// The same at the step count, and on the threads, of an update's context.
    #[inline]
    pub fn step(&mut self, cx: Context) -> Result<()> {
        self.descend(cx.steps, cx)
    }

    fn descend_at(&mut self, rate: f32, executor: Executor) -> Result<()> {
        let clips = match &self.optimization {
            Optimization::Own(optimizer) => optimizer.settings.clips(),
            Optimization::Shared(shared) => shared.settings().clips(),
        };
        let in_pieces = !clips
            && self.noise.is_none()
            && self.network.as_fused().is_some_and(Mlp::has_small_batch);
        if in_pieces {
            self.network.backward(&self.weights, &self.slopes, None, None, executor)?;
        } else {
            self.backward(executor)?;
        }
        self.keep_statistics()?;
        let pass = self.network.as_fused().filter(|_| in_pieces);
        let gradient = pass.map_or(Gradient::Whole(&self.gradient), Gradient::OfPass);
        match (&mut self.optimization, &mut self.noise) {
            (Optimization::Own(optimizer), None) => {
                optimizer.step(&mut self.weights, gradient, rate, executor)
            }
            (Optimization::Own(optimizer), Some(noise)) => {
                optimizer.step(&mut noise.means, gradient, rate, executor);
                noise.step(&self.gradient, rate, executor);
                noise.perturb(&mut self.weights);
            }
            (Optimization::Shared(shared), _) => shared.step(&mut self.weights, gradient, rate),
        }
        Ok(())
    }

    /// For a critic with one output: the gradient of each row's output by the row's action.
    #[inline]
    pub fn action_slopes<'a>(
        &mut self,
        slopes: &mut Vec<f32>,
        executor: impl Into<Executor<'a>>,
    ) -> Result<()> {
        self.weighted_action_slopes(&[], slopes, executor.into())
    }

    /// The same for the sum of each row's outputs times its `weights`, which are 1 if there are none.
    #[inline]
    pub(crate) fn weighted_action_slopes(
        &mut self,
        weights: &[f32],
        slopes: &mut Vec<f32>,
        executor: Executor,
    ) -> Result<()> {
        weights.clone_into(&mut self.slopes);
        self.slopes.resize(self.network.outputs().len(), 1.0);
        self.network.backward(&self.weights, &self.slopes, None, Some(slopes), executor)
    }

    /// Keeps what the last [`forward`](Self::forward) pass has added to any running statistics, as
    /// [`descend`](Self::descend) does.
    pub fn keep_statistics(&mut self) -> Result<()> {
        if self.network.keep_statistics(&mut self.weights)? {
            self.weights.statistics().iter().for_each(|span| self.publish(span.clone()));
        }
        Ok(())
    }

    /// Adds a batch to the running statistics, for a learner that steps only after
    /// [`predict`](Self::predict). If there are any statistics, this replaces the last pass; if
    /// not, it costs nothing.
    pub fn update_statistics<'a>(
        &mut self,
        input: Input,
        executor: impl Into<Executor<'a>>,
    ) -> Result<()> {
        if self.weights.statistics().is_empty() {
            return Ok(());
        }
        self.forward(input, executor)?;
        self.keep_statistics()
    }

    /// Whether it has taken an optimiser step, or [started from](Self::start_from) trained weights.
    pub fn has_learned(&self) -> bool {
        let steps = match &self.optimization {
            Optimization::Own(optimizer) => optimizer.steps,
            Optimization::Shared(shared) => shared.steps(),
        };
        steps > 0 || self.started_trained
    }

    /// Multiplies its first `outputs` by `factor`, for every input: see
    /// [`Weights::rescale_outputs`]. Other replicas see it with their next snapshot.
    pub fn rescale_outputs(&mut self, outputs: usize, factor: f32) {
        self.weights.rescale_outputs(outputs, factor);
        if let Some(noise) = &mut self.noise {
            noise.means.rescale_outputs(outputs, factor);
            noise.deviations.rescale_outputs(outputs, factor);
        }
        if let Optimization::Shared(shared) = &self.optimization {
            for span in [self.weights.output_weights(outputs), self.weights.output_biases(outputs)]
            {
                shared.edit(span, |_, weights| {
                    weights.iter_mut().for_each(|weight| *weight *= factor)
                });
            }
        }
    }

    /// Sets the biases of its outputs from number `first` on.
    ///
    /// # Panics
    /// If it has fewer outputs.
    pub fn set_output_biases(&mut self, first: usize, biases: &[f32]) {
        let all = self.weights.output_biases(first + biases.len());
        let span = all.start + first..all.end;
        self.weights[span.clone()].copy_from_slice(biases);
        self.publish(span);
    }

    /// Sets the biases of the first `outputs` to `level` if they are still at their initial zero,
    /// and says whether they were.
    pub fn start_at(&mut self, outputs: usize, level: impl FnOnce() -> f32) -> bool {
        let biases = self.weights.output_biases(outputs);
        let is_fresh = |weights: &Weights| weights[biases.clone()].iter().all(|&bias| bias == 0.0);
        // Another replica may have been first, so look again at the shared weights.
        if is_fresh(&self.weights) {
            self.refresh();
        }
        let starts = is_fresh(&self.weights);
        if starts {
            self.weights[biases.clone()].fill(level());
            self.publish(biases);
        }
        starts
    }

    /// Takes over trained weights of the same architecture.
    pub fn start_from(&mut self, weights: &Weights) -> Result<()> {
        let (ours, theirs) = (self.weights.architecture(), weights.architecture());
        if ours != theirs {
            return Err(Error::Invalid(format!(
                "the policy's network has {theirs}, but this run's has {ours}; use the algorithm \
                 and the `network` settings that it was trained with"
            )));
        }
        self.weights.copy_from_slice(weights);
        self.noise.iter_mut().for_each(|noise| noise.means.copy_from_slice(weights));
        self.publish(0..weights.len());
        self.started_trained = true;
        Ok(())
    }

    /// A model for another thread, which steps the same shared weights from a snapshot of its own.
    /// Unless the model is [asynchronous](ModelBuilder::asynchronous), this is just a clone.
    pub fn replica(&self) -> Self {
        Self {
            weights: self.weights.clone(),
            network: self.network.clone(),
            gradient: self.gradient.clone(),
            optimization: match &self.optimization {
                Optimization::Shared(shared) => Optimization::Shared(shared.replica()),
                own => own.clone(),
            },
            noise: self.noise.clone(),
            slopes: Vec::new(),
            ..*self
        }
    }

    /// Applies any steps that a replica has queued, and brings its snapshot up to date.
    pub fn refresh(&mut self) {
        if let Optimization::Shared(shared) = &mut self.optimization {
            shared.refresh(&mut self.weights);
        }
    }

    /// How many steps came between a snapshot and the step that was computed from it, on average
    /// over this replica's last visit to the shared weights.
    pub fn staleness(&self) -> f32 {
        match &self.optimization {
            Optimization::Own(_) => 0.0,
            Optimization::Shared(shared) => shared.staleness(),
        }
    }

    /// Copies a `span` of the snapshot to the shared weights, if there are any.
    fn publish(&self, span: Range<usize>) {
        if let Optimization::Shared(shared) = &self.optimization {
            shared.edit(span, |part, weights| weights.copy_from_slice(&self.weights[part]));
        }
    }
}

/// Sets `slopes` to those of the mean of a loss over rows of `width` numbers, and gives that mean.
#[inline]
fn mean_loss(
    (numbers, width): (&[f32], usize),
    slopes: &mut Vec<f32>,
    mut row_loss: impl FnMut(usize, &[f32], &mut [f32]) -> f32,
) -> f32 {
    slopes.clear();
    slopes.resize(numbers.len(), 0.0);
    let rows = numbers.chunks_exact(width).zip(slopes.chunks_exact_mut(width));
    let share = 1.0 / rows.len() as f32;
    let total: f32 = rows.enumerate().map(|(row, (own, slopes))| row_loss(row, own, slopes)).sum();
    slopes.iter_mut().for_each(|slope| *slope *= share);
    total * share
}

impl State for Model {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        if archive.is_snapshot() {
            return archive.numbers(&mut self.weights[..]);
        }
        self.refresh();
        self.weights.check_sane()?;
        let biases = self.weights.output_biases(self.weights.architecture().outputs);
        let initial_biases = self.weights[biases.clone()].to_vec();
        archive.field("weights", &mut self.weights)?;
        // Initial output biases are not random, so a checkpoint with others has trained weights.
        self.started_trained |= self.weights[biases] != initial_biases;
        if let Some(noise) = &mut self.noise {
            archive.field("noise", &mut **noise)?;
        }
        match &mut self.optimization {
            Optimization::Own(optimizer) => archive.field("optimizer", optimizer),
            Optimization::Shared(shared) => {
                let mut optimizer = shared.optimizer(&self.weights);
                archive.field("optimizer", &mut optimizer)?;
                if archive.is_loading() {
                    shared.restore(&self.weights, &optimizer);
                }
                Ok(())
            }
        }
    }
}
