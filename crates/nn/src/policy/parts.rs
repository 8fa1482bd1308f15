//! What a policy is made of, and whether those parts fit each other.

use serde::{Deserialize, Serialize};
use swingup_core::{Encoder, EnvSpec, Error, Leaf, Normalizer, Result, Scaler, Space};

use super::{Decision, Valuation};
use crate::trunk::image_of;
use crate::{Architecture, Lookup, OutputMask, Weights};

/// Where a policy was trained.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The algorithm's name.
    pub algorithm: String,
    /// The `[env]` section of the run's settings, as TOML.
    pub env: String,
    /// The environment steps that it had learned from.
    pub steps: u64,
}

/// What a [`Policy`](super::Policy) is made of, and its file holds.
#[derive(Clone, Debug)]
pub struct PolicyParts {
    /// The environment's spaces and time limit.
    pub spec: EnvSpec,
    /// Turns observations into the networks' inputs.
    pub encoder: Encoder,
    /// The network that acts.
    pub actor: Weights,
    /// How its outputs become an action.
    pub decision: Decision,
    /// The networks that only give values.
    pub critics: Vec<Weights>,
    /// Where values come from.
    pub valuation: Valuation,
    /// What the networks' values must be divided by to be in the environment's units.
    pub reward_scale: f32,
    /// The discount of those values.
    pub gamma: f32,
    /// Where it was trained.
    pub origin: Origin,
}

impl PolicyParts {
    /// The parts of a policy with no values.
    pub fn new(spec: &EnvSpec, scaler: &Scaler, actor: &Weights, decision: Decision) -> Self {
        Self {
            spec: spec.clone(),
            encoder: scaler.encoder().clone(),
            actor: actor.clone(),
            decision,
            critics: Vec::new(),
            valuation: Valuation::None,
            reward_scale: scaler.reward_scale(),
            gamma: scaler.gamma(),
            origin: Origin::default(),
        }
    }

    /// Adds values.
    pub fn valued<'a>(
        self,
        valuation: Valuation,
        critics: impl IntoIterator<Item = &'a Weights>,
    ) -> Self {
        Self { valuation, critics: critics.into_iter().cloned().collect(), ..self }
    }

    /// Lets networks over wholly one-hot observations, as version 0.1.0 made them, look up the
    /// large entries. That changes neither their tensors nor what they compute.
    pub(super) fn add_lookups(&mut self) -> Result<()> {
        self.spec.check()?;
        let space = &self.spec.observations;
        for weights in self.critics.iter_mut().chain([&mut self.actor]) {
            let shape = weights.architecture();
            if shape.observations == space.one_hot_size()
                && shape.observations != space.encoded_size()
            {
                *weights = weights.reread(&Architecture {
                    observations: space.encoded_size(),
                    lookups: Lookup::all(space),
                    mask: shape.mask.and_then(|mask| OutputMask::of(space, mask.output)),
                    ..shape.clone()
                })?;
            }
        }
        Ok(())
    }

    /// The actor with the observations' action mask, whether or not it was trained with that.
    pub(crate) fn masked_actor(&self) -> Architecture {
        let mask = OutputMask::of(&self.spec.observations, self.valuation.outputs_taken());
        let mask = mask.filter(|_| !self.decision.is_baseline());
        Architecture { mask, ..self.actor.architecture().clone() }
    }

    /// Refuses parts that do not fit each other, so that acting cannot go out of bounds.
    pub(super) fn check(&self) -> Result<()> {
        let EnvSpec { observations, actions, .. } = &self.spec;
        let has_sizes = |weights: &Weights, sizes| {
            let shape = weights.architecture();
            (shape.observations, (shape.actions, shape.outputs))
                == (observations.encoded_size(), sizes)
                && ((shape.trunk.fits(observations) && shape.lookups == Lookup::all(observations))
                    || self.decision.is_baseline())
        };
        let actor_fits =
            self.decision.actor_sizes(actions, self.valuation).is_some_and(|(noise, outputs)| {
                has_sizes(&self.actor, (noise, outputs + self.valuation.outputs_taken()))
            });
        let critics_have = |sizes| {
            !self.critics.is_empty() && self.critics.iter().all(|critic| has_sizes(critic, sizes))
        };
        let mut networks = self.critics.iter().chain([&self.actor]);
        let has_memory = networks.any(|weights| weights.architecture().memory > 0);
        if !(actor_fits
            && !(has_memory && self.decision == Decision::Sampler)
            && self.valuation.suits(actions, critics_have)
            && self.encoder.space == *observations)
        {
            return Err(Error::Format("the policy's networks do not fit its spaces".into()));
        }
        self.encoder
            .normalizer
            .as_ref()
            .map_or(Ok(()), |normalizer| check_normalizer(normalizer, observations))
    }
}

/// Refuses a normaliser that does not fit `space`, or that Rust and ONNX would apply differently.
fn check_normalizer(Normalizer { mean, scale, clip }: &Normalizer, space: &Space) -> Result<()> {
    let len = Normalizer::len_for(space);
    let is_byte = |number: &f32| f32::from(*number as u8) == *number;
    let is_of_bytes = |leaf: &Leaf| {
        let entries = Normalizer::entries_of(leaf).filter(|_| image_of(leaf.space).is_some());
        entries.is_none_or(|own| mean[own.clone()].iter().chain(&scale[own]).all(is_byte))
    };
    let problem = if [mean, scale, clip].iter().any(|array| array.len() != len) {
        "does not fit its observations"
    } else if !mean.iter().chain(scale).all(|number| number.is_finite()) {
        "has a mean or a scale that is not finite"
    } else if !clip.iter().all(|&limit| limit >= 0.0) {
        "has a clip that is negative or not a number"
    } else if image_of(space).is_some_and(|_| len > space.size()) {
        "is for an image that is too small to have one"
    } else if !space.leaves().iter().all(is_of_bytes) {
        "is for an image, so its means and scales must be whole numbers from 0 to 255"
    } else {
        return Ok(());
    };
    Err(Error::Format(format!("the policy's normaliser {problem}")))
}
