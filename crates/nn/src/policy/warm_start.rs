//! Starting a learner from a trained policy: handing over its scaling, and giving its actor the
//! form that the learner has.

use swingup_core::{Encoder, EnvSpec, Error, Result, Scaler, Space};

use super::{Decision, Policy, PolicyParts, Valuation};
use crate::distribution::deviation_offset;
use crate::{Architecture, Deviation, Head};

/// With this gain, tanh(gain x) is within 0.12 of x clipped to ±1, and no other gain is much closer.
const TANH_GAIN: f32 = 1.4;

impl Policy {
    /// Lets a learner start from this policy: checks the spaces, and hands over the scaling.
    pub fn hand_over(&self, spec: &EnvSpec, scaler: &mut Scaler) -> Result<&PolicyParts> {
        self.hand_over_scaling(spec, scaler)?;
        self.parts()
    }

    /// The same for a learner of teams, which takes the parts from [`ensembles`](Self::ensembles).
    pub fn hand_over_scaling(&self, spec: &EnvSpec, scaler: &mut Scaler) -> Result<()> {
        self.check_fits(spec)?;
        let encoder = self.joint_encoder();
        let normalizes = |encoder: &Encoder| encoder.normalizer.is_some();
        // A policy that sees plain bytes is the same as one whose normaliser changes nothing. No
        // normaliser does that to real numbers, since it clips them.
        let has_real_numbers = spec.observations.has_leaf(|leaf| matches!(leaf, Space::Box { .. }));
        if normalizes(scaler.encoder()) != normalizes(&encoder)
            && (normalizes(&encoder) || has_real_numbers)
        {
            let problem = format!("must be {}, as it was for the policy", normalizes(&encoder));
            return Err(Error::setting("network.normalize_observations", problem));
        }
        scaler.inherit(&encoder, self.first().reward_scale);
        Ok(())
    }

    /// The same policy, noise included, for a `successor` with another `initial_deviation`. It is
    /// `None` if nothing has to change.
    pub fn in_heads_of(&self, successor: &Self) -> Result<Option<Self>> {
        let mut is_changed = false;
        let mut convert = |(ours, theirs): (&PolicyParts, &PolicyParts)| {
            let converted = ours.in_head_of(theirs);
            is_changed |= converted.is_some();
            converted.unwrap_or_else(|| ours.clone())
        };
        let pairs = self.ensembles().zip(successor.ensembles());
        let team = Vec::from_iter(
            pairs.map(|(ours, theirs)| ours.zip(theirs).map(&mut convert).collect()),
        );
        is_changed.then(|| Self::team(self.spec.clone(), team)).transpose()
    }

    /// Refuses a `successor` that has taken over these weights, but would read them differently.
    pub fn check_read_alike(&self, successor: &Self) -> Result<()> {
        let mut pairs = self.ensembles().flatten().zip(successor.ensembles().flatten());
        pairs.try_for_each(|(ours, theirs)| ours.check_read_alike(theirs))
    }

    /// For a policy that has seen no rewards, and so has a reward scale of 0, as a cloned or a
    /// converted one: the same actor in the form of `successor`, so that any algorithm can start
    /// from it.
    ///
    /// Standard deviations and values stay the successor's. The greedy actions are the same, unless
    /// just one of the two bounds them with tanh: then they are within 6% of their range.
    pub fn recast_as(&self, successor: &Self) -> Result<Option<Self>> {
        let (Ok(ours), Ok(theirs)) = (self.parts(), successor.parts()) else { return Ok(None) };
        let is_plain = |parts: &PolicyParts| {
            !parts.decision.is_baseline() && parts.decision != Decision::Sampler
        };
        let is_actor_alone = ours.reward_scale == 0.0 && ours.valuation == Valuation::None;
        if !(is_actor_alone && is_plain(ours) && is_plain(theirs)) {
            return Ok(None);
        }
        self.check_fits(&theirs.spec)?;
        let (from, to) = (ours.actor.architecture(), theirs.actor.architecture());
        let (outputs, free_outputs, mask) = (from.outputs, from.free_outputs, from.mask);
        if *from != (Architecture { outputs, free_outputs, mask, ..to.clone() }) {
            return Err(Error::Invalid(format!(
                "the policy's network has {from}, but this run's has {to}; use the `network` \
                 settings that it was trained with"
            )));
        }
        let gain = match (ours.decision.bounds_with_tanh(), theirs.decision.bounds_with_tanh()) {
            (false, true) => TANH_GAIN,
            (true, false) => TANH_GAIN.recip(),
            _ => 1.0,
        };

        // Every kind of actor gives its logits and then its means, after any value.
        let (actions, mut actor) = (&ours.spec.actions, theirs.actor.clone());
        let logits = actions.total_options();
        let skipped = theirs.valuation.outputs_taken();
        let last_layer = format!("layers.{}.", to.hidden.len());
        for (name, shape, mut values) in ours.actor.tensors() {
            if name.starts_with(&last_layer) {
                let width = shape.get(1).copied().unwrap_or(1);
                values.truncate(actions.one_hot_size() * width);
                values[logits * width..].iter_mut().for_each(|weight| *weight *= gain);
                let mut whole = actor.tensor(&name)?;
                whole[skipped * width..][..values.len()].copy_from_slice(&values);
                values = whole;
            }
            actor.set_tensor(&name, &values)?;
        }
        let valuation = if theirs.critics.is_empty() { theirs.valuation } else { Valuation::None };
        let decision = theirs.decision.clone();
        Self::new(PolicyParts { actor, decision, valuation, ..ours.clone() }).map(Some)
    }
}

impl PolicyParts {
    /// The same policy in the head of `successor`, if a learned standard deviation's initial value
    /// is all that differs between the two.
    fn in_head_of(&self, successor: &Self) -> Option<Self> {
        use Decision::{Squashed, Stochastic};
        let ((Stochastic(ours), Stochastic(theirs)) | (Squashed(ours), Squashed(theirs))) =
            (&self.decision, &successor.decision)
        else {
            return None;
        };
        let &Head::Gaussian { size, deviation, initial_deviation: from, bounded_mean } =
            ours.gaussian()?
        else {
            return None;
        };
        let new @ &Head::Gaussian { initial_deviation: to, .. } = theirs.gaussian()? else {
            return None;
        };
        let is_alike = *new
            == Head::Gaussian { size, deviation, initial_deviation: to, bounded_mean }
            && self.spec.actions == successor.spec.actions;
        if !is_alike || from == to || deviation == Deviation::Fixed {
            return None;
        }
        // The standard deviations are the last outputs.
        let mut parts = Self { decision: successor.decision.clone(), ..self.clone() };
        let end = parts.actor.output_biases(usize::MAX).end;
        parts.actor[end - size..end]
            .iter_mut()
            .for_each(|bias| *bias += deviation_offset(from, to));
        Some(parts)
    }

    /// See [`Policy::check_read_alike`].
    fn check_read_alike(&self, successor: &Self) -> Result<()> {
        let reading = |parts: &Self| {
            let has_values = matches!(parts.valuation, Valuation::Outputs | Valuation::Dueling);
            (
                std::mem::discriminant(&parts.decision),
                parts.decision.head(&parts.spec.actions),
                has_values,
            )
        };
        if reading(self) != reading(successor) {
            let problem = "is a policy whose outputs mean something else; use the kind of \
                algorithm and the `agent.gaussian` that it was trained with";
            return Err(Error::setting("init", problem));
        }
        if (self.valuation != Valuation::None || !self.critics.is_empty())
            && (successor.reward_scale / self.reward_scale - 1.0).abs() > 0.01
        {
            let problem = format!(
                "must be \"auto\" or {}, the scale of the policy's values",
                self.reward_scale
            );
            return Err(Error::setting("agent.reward_scale", problem));
        }
        Ok(())
    }
}
