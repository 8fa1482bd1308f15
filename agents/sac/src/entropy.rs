//! What SAC and soft Q-learning share in counting entropy as a reward.

use std::ops::Range;

use swingup_core::{Archive, Auto, Column, EnvSpec, Error, Result, State};
use swingup_replay::{Batch, ReplaySettings};

use crate::Sac;

/// An automatic temperature, in units of scaled rewards. With a discount of 0.99 and an automatic
/// reward scale, it is a seventh of a typical reward.
const AUTOMATIC_TEMPERATURE: f32 = 0.02;

/// A temperature setting, in units of rewards that were multiplied by `reward_scale`.
pub(crate) fn scaled_temperature(setting: Auto<f32>, reward_scale: f32) -> f32 {
    setting.given().map_or(AUTOMATIC_TEMPERATURE, |given| given * reward_scale)
}

/// The entropy that a learned temperature aims for.
pub(crate) struct EntropyTarget {
    /// In nats, where every action is legal.
    pub nats: f32,
    /// The part of that which is left to the discrete entries, as a share of their uniform entropy.
    discrete_share: f32,
    /// The logits of each discrete entry, if there are action masks.
    masked_spans: Vec<Range<usize>>,
}

impl EntropyTarget {
    /// The target of `sac`'s settings. One that no policy can have is refused, since the temperature
    /// would run away.
    pub fn new(sac: &Sac, spec: &EnvSpec) -> Result<Self> {
        let (spans, most) = (spec.actions.option_spans(), -spec.actions.uniform_log_prob(&[]));
        let reals = (spec.actions.size() - spans.len()) as f32;
        let uniform: f32 = spans.iter().map(|span| (span.len() as f32).ln()).sum();
        let (least, range) =
            if reals > 0.0 { (f32::MIN, "below") } else { (0.0, "at least 0 and below") };
        let usual = sac.discrete_entropy_share * uniform - reals;
        let nats = sac.target_entropy.given().unwrap_or(usual);
        if nats != usual && !(least..most).contains(&nats) {
            let problem =
                format!("is {nats}, but must be {range} {most}, the entropy of uniform actions");
            return Err(Error::setting("agent.target_entropy", problem));
        }
        let discrete_share = ((nats + reals) / uniform.max(f32::MIN_POSITIVE)).clamp(0.0, 1.0);
        let masked_spans =
            if spec.observations.mask_entries().is_some() { spans } else { Vec::new() };
        Ok(Self { nats, discrete_share, masked_spans })
    }

    /// How much lower the target is at a row of `logits`, since a mask leaves fewer options. With
    /// two legal options of seventy, the full target would be out of reach.
    #[inline]
    pub fn relief(&self, logits: &[f32]) -> f32 {
        let lost = |span: &Range<usize>| {
            let legal = logits[span.clone()].iter().filter(|logit| logit.is_finite()).count();
            (span.len() as f32 / legal.max(1) as f32).ln()
        };
        self.discrete_share * self.masked_spans.iter().map(lost).sum::<f32>()
    }
}

/// The setting `target_entropy`, with the number that "auto" comes to.
pub(crate) fn resolved(sac: &Sac, spec: &EnvSpec) -> Auto<f32> {
    EntropyTarget::new(sac, spec).map_or(sac.target_entropy, |target| Auto::Given(target.nats))
}

/// Adds the entropy of the later steps of each n-step window to its reward. Like their rewards it
/// is that of the policy which acted, with no off-policy correction.
pub(crate) fn add_entropy_rewards(batch: &mut Batch, temperature: f32) {
    for (window, entropy) in batch.windows.iter_mut().zip(&batch.window_entropies) {
        window.reward += temperature * entropy;
    }
}

/// The columns that an actor must record for [`add_entropy_rewards`]. A one-step window has no
/// later steps.
pub(crate) fn columns(replay: &ReplaySettings) -> Vec<Column> {
    Vec::from_iter((replay.n_steps > 1).then_some(Column::LOG_PROBS))
}

/// An actor, and the log-probability of each worker's last action.
pub struct WithLogProbs<A> {
    pub(crate) actor: A,
    pub(crate) log_probs: Vec<f32>,
}

impl<A: State> State for WithLogProbs<A> {
    fn visit(&mut self, archive: &mut Archive) -> Result<()> {
        self.actor.visit(archive)
    }
}
