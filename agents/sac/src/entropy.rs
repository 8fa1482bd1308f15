//! What SAC and soft Q-learning share in counting entropy as a reward.

use std::ops::Range;

use swingup_core::{Archive, Auto, Column, EnvSpec, Error, Result, Schedule, State};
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
    given: Option<f32>,
    /// Otherwise it is this share of the discrete entries' `uniform` entropy, less the `reals`.
    share: Schedule,
    uniform: f32,
    reals: f32,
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
        let given = sac.target_entropy.given();
        if let Some(nats) = given.filter(|&nats| nats != -reals && !(least..most).contains(&nats)) {
            let problem =
                format!("is {nats}, but must be {range} {most}, the entropy of uniform actions");
            return Err(Error::setting("agent.target_entropy", problem));
        }
        let masked_spans =
            if spec.observations.mask_entries().is_some() { spans } else { Vec::new() };
        Ok(Self { given, share: sac.discrete_entropy_share, uniform, reals, masked_spans })
    }

    /// The target after `steps`, in nats. It is lower by the share of the uniform entropy that masks
    /// have `lost`: with two legal options of seventy, the full target would be out of reach.
    pub fn at(&self, steps: u64, lost: f32) -> f32 {
        let nats = self.given.unwrap_or(self.share.at(steps) * self.uniform - self.reals);
        let share = (nats + self.reals) / self.uniform.max(f32::MIN_POSITIVE);
        nats - share.clamp(0.0, 1.0) * lost
    }

    /// The uniform entropy that a mask takes away, at a row of `logits`.
    #[inline]
    pub fn lost_to_masks(&self, logits: &[f32]) -> f32 {
        let lost = |span: &Range<usize>| {
            let legal = logits[span.clone()].iter().filter(|logit| logit.is_finite()).count();
            (span.len() as f32 / legal.max(1) as f32).ln()
        };
        self.masked_spans.iter().map(lost).sum()
    }
}

/// The setting `target_entropy`, with the number that "auto" comes to if that stays the same.
pub(crate) fn resolved(sac: &Sac, spec: &EnvSpec) -> Auto<f32> {
    let constant = EntropyTarget::new(sac, spec).ok().filter(|target| target.uniform == 0.0);
    constant.map_or(sac.target_entropy, |target| Auto::Given(target.at(0, 0.0)))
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
