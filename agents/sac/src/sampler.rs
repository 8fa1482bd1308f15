//! How soft Q-learning draws continuous actions (Haarnoja et al. 2017, section 3.3).

use swingup_agent::{Context, Model};
use swingup_core::{Result, Rng, state};
use swingup_nn::{Input, Weights, tanh};

use crate::stein::{Stein, score};

/// Replaces `repeated` by `times` copies of each row of `width` numbers.
pub(crate) fn repeat_rows(rows: &[f32], width: usize, times: usize, repeated: &mut Vec<f32>) {
    repeated.clear();
    for row in rows.chunks_exact(width) {
        (0..times).for_each(|_| repeated.extend(row.iter().copied()));
    }
}

/// A sampler's input: each of `observations` once for each particle, with new noise in every row.
fn particle_input<'a>(
    sampler: &Model,
    observations: &[f32],
    particles: usize,
    rng: &mut Rng,
    (repeated, noise): (&'a mut Vec<f32>, &'a mut Vec<f32>),
) -> Input<'a> {
    let shape = sampler.weights.architecture();
    repeat_rows(observations, shape.observations, particles, repeated);
    noise.clear();
    noise.resize_with(repeated.len() / shape.observations * shape.outputs, || rng.normal());
    Input::with_actions(repeated, noise)
}

/// A network that turns an observation and normal noise into an action.
///
/// Its particles follow only the local gradient, so they never return to a mode that all have left.
/// The target density is therefore annealed from uniform to the policy's.
pub(crate) struct Sampler {
    pub model: Model,
    particles: usize,
    /// The updates over which the density sharpens, and how many of them have been made.
    annealing: u64,
    annealed: u64,
    rng: Rng,
    stein: Stein,
    observations: Vec<f32>,
    /// Noise, and then the actions that it becomes.
    actions: Vec<f32>,
    /// First ∂Q/∂a for each action, and then the gradient of its log-density.
    scores: Vec<f32>,
    directions: Vec<f32>,
}

state!(Sampler: model, annealed, rng; valid if |this| this.annealed <= this.annealing);

impl Sampler {
    pub fn new(model: Model, particles: usize, annealing: u64, rng: Rng) -> Self {
        let [observations, actions, scores, directions] = Default::default();
        let stein = Stein::default();
        Self {
            model,
            particles,
            annealing,
            annealed: 0,
            rng,
            stein,
            observations,
            actions,
            scores,
            directions,
        }
    }

    /// Takes over a trained sampler, which annealing would only blur.
    pub fn start_from(&mut self, weights: &Weights) -> Result<()> {
        self.annealed = self.annealing;
        self.model.start_from(weights)
    }

    /// The particles of each of `observations`, before tanh. `repeated` becomes their inputs.
    pub fn draw(
        &mut self,
        observations: &[f32],
        repeated: &mut Vec<f32>,
        rng: &mut Rng,
        cx: Context,
    ) -> Result<&[f32]> {
        let buffers = (repeated, &mut self.actions);
        let input = particle_input(&self.model, observations, self.particles, rng, buffers);
        self.model.predict(input, cx)
    }

    /// Moves the samples of each observation toward the density that `critic` implies (eqs. 13 and
    /// 14). No loss has that gradient, so it reports minus the samples' mean Q-value.
    pub fn learn(
        &mut self,
        critic: &mut Model,
        observations: &[f32],
        temperature: f32,
        cx: Context,
    ) -> Result<f32> {
        let size = self.model.weights.architecture().outputs;
        let buffers = (&mut self.observations, &mut self.actions);
        let input =
            particle_input(&self.model, observations, self.particles, &mut self.rng, buffers);
        let particles = self.model.forward(input, cx)?;
        self.actions.copy_from_slice(particles);
        tanh(&mut self.actions);

        critic.predict(Input::with_actions(&self.observations, &self.actions), cx)?;
        critic.action_slopes(&mut self.scores, cx)?;
        let sharpness = ((self.annealed + 1) as f32 / (self.annealing + 1) as f32).powi(2);
        self.annealed = self.annealing.min(self.annealed + 1);
        for (slope, &action) in self.scores.iter_mut().zip(&self.actions) {
            *slope = score(action, *slope, temperature / sharpness);
        }
        self.directions.resize(particles.len(), 0.0);
        let set = self.particles * size;
        let sets = particles.chunks_exact(set).zip(self.scores.chunks_exact(set));
        for ((particles, scores), directions) in sets.zip(self.directions.chunks_exact_mut(set)) {
            self.stein.directions(particles, scores, size, directions);
        }

        let values = critic.outputs();
        let loss = self.model.loss(|row, _, slopes| {
            for (slope, direction) in slopes.iter_mut().zip(&self.directions[row * size..]) {
                *slope = -direction;
            }
            -values[row]
        });
        self.model.step(cx)?;
        Ok(loss)
    }
}
