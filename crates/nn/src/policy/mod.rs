//! A trained policy: everything between a raw observation and the environment's action.

mod decision;
mod entries;
#[cfg(test)]
mod feature_tests;
mod file;
mod formats;
mod parts;
mod sub_policy;
mod team;
mod tensors;
#[cfg(test)]
mod tests;
mod warm_start;

pub use decision::{Decision, Valuation, dueling};
use entries::ActionEntries;
#[cfg(feature = "onnx")]
pub(crate) use formats::has_extension;
pub use parts::{Origin, PolicyParts};
use sub_policy::{MemoryUse, SubPolicy};
use swingup_core::{EnvSpec, Error, MaskCheck, Result, Rng, Space};
use team::Member;
pub use tensors::NamedTensor;

/// A trained policy. It takes raw observations and gives actions in the environment's units, and
/// after its first call it allocates nothing. Clone it to act on several threads.
///
/// It takes no action that an observation's action mask forbids. A recurrent policy remembers what
/// it has acted on: call [`reset`](Self::reset) at the start of each episode. Asking for values or
/// probabilities leaves that memory as it is, so ask before acting on the same observation.
///
/// The policy of a game holds all its agents, and takes their joint observation;
/// [`member`](Self::member) gives one of them, which acts alone. If they take turns, only the one
/// whose turn it is acts, and so each has a first call of its own.
#[derive(Clone, Debug)]
pub struct Policy {
    spec: EnvSpec,
    /// One for each agent, and so at least one.
    members: Vec<Member>,
    masks: MaskCheck,
    /// The action as an agent gives it, and then as the environment takes it.
    action: Vec<f32>,
    mapped_action: Vec<f32>,
    packed_image: Vec<f32>,
}

impl Policy {
    /// A policy from its parts, if they fit each other and every weight is finite.
    pub fn new(parts: PolicyParts) -> Result<Self> {
        Self::team(parts.spec.clone(), vec![vec![parts]])
    }

    /// The spaces and the time limit that it was trained for.
    pub fn spec(&self) -> &EnvSpec {
        &self.spec
    }

    /// Where it was trained.
    pub fn origin(&self) -> &Origin {
        &self.first().origin
    }

    /// The discount that it was trained with.
    pub fn gamma(&self) -> f32 {
        self.first().gamma
    }

    /// Whether it is a baseline, which acts at random or does nothing.
    pub fn is_baseline(&self) -> bool {
        self.ensembles().flatten().all(|parts| parts.decision.is_baseline())
    }

    /// Its weights and the rest, unless it is a team or an ensemble, which has
    /// [several](Self::ensembles).
    pub fn parts(&self) -> Result<&PolicyParts> {
        let problem = match self.ensembles().flatten().count() {
            _ if self.spec.is_game() => "a team; choose one of its agents".into(),
            1 => return Ok(self.first()),
            count => format!("an ensemble of {count}, and a single one is needed"),
        };
        Err(Error::Invalid(format!("the policy is {problem}")))
    }

    /// Records where it was trained.
    pub fn with_origin(mut self, origin: Origin) -> Self {
        let all = self.members.iter_mut().flat_map(|member| &mut member.ensemble);
        all.for_each(|sub_policy| sub_policy.parts.origin = origin.clone());
        self
    }

    /// Starts an episode: a recurrent policy forgets all that it has seen, in every row of a batch.
    pub fn reset(&mut self) {
        self.members.iter_mut().flat_map(|member| &mut member.ensemble).for_each(SubPolicy::reset);
    }

    /// Whether it has memory, and so must be [`reset`](Self::reset) for each episode.
    pub fn is_recurrent(&self) -> bool {
        self.ensembles().flatten().any(|parts| parts.actor.architecture().memory > 0)
    }

    /// The greedy action for one observation.
    pub fn act(&mut self, observation: &[f32]) -> Result<&[f32]> {
        self.act_on_one(observation, None, true)
    }

    /// The greedy action for the bytes of one [`Image`](swingup_core::Image).
    pub fn act_on_image(&mut self, bytes: &[u8]) -> Result<&[f32]> {
        let mut packed = std::mem::take(&mut self.packed_image);
        let acted = self.pack_image(bytes, &mut packed).and_then(|()| self.act(&packed).map(drop));
        self.packed_image = packed;
        acted.map(|()| &self.mapped_action[..])
    }

    /// Replaces `observation` by the one that holds the bytes of an image, which is what
    /// [`sample`](Self::sample), [`value`](Self::value) and the rest take.
    pub fn pack_image(&self, bytes: &[u8], observation: &mut Vec<f32>) -> Result<()> {
        match &self.spec.observations {
            space @ Space::Image(image) if bytes.len() == image.frames * image.frame_bytes() => {
                observation.resize(space.size(), 0.0);
                image.pack(bytes, observation);
                Ok(())
            }
            space => {
                Err(Error::Invalid(format!("the policy sees {space}, not {} bytes", bytes.len())))
            }
        }
    }

    /// An action drawn from the policy, or the greedy one if the policy is deterministic.
    pub fn sample(&mut self, observation: &[f32], rng: &mut Rng) -> Result<&[f32]> {
        self.act_on_one(observation, Some(rng), true)
    }

    /// The probability of each discrete action, for a single agent's policy that has them.
    pub fn probabilities(&mut self, observation: &[f32]) -> Result<Option<&[f32]>> {
        self.single_agent(observation)?
            .map_or(Ok(None), |sub_policy| sub_policy.probabilities(observation))
    }

    /// The value of each action, in the environment's units, for a policy that has them.
    pub fn action_values(&mut self, observation: &[f32]) -> Result<Option<&[f32]>> {
        self.single_agent(observation)?
            .map_or(Ok(None), |sub_policy| sub_policy.action_values(observation))
    }

    /// The critic's value of acting greedily, in the environment's units, if there is a critic
    /// that needs no memory of its own.
    pub fn value(&mut self, observation: &[f32]) -> Result<Option<f32>> {
        self.single_agent(observation)?.map_or(Ok(None), |sub_policy| sub_policy.value(observation))
    }

    /// Acts on a batch of valid observations, for a [`VecEnv`](swingup_core::VecEnv): the actions
    /// are as an agent gives them. With `rng` they are sampled, and without it greedy. Each row has a
    /// memory of its own, which [`start_episodes`](Self::start_episodes) clears.
    pub fn decide(
        &mut self,
        observations: &[f32],
        rng: Option<&mut Rng>,
        actions: &mut [f32],
    ) -> Result<()> {
        let (observation_size, action_size) =
            (self.spec.observations.size(), self.spec.actions.size());
        let rows = observations.len() / observation_size;
        if rows == 0
            || (rows * observation_size, rows * action_size) != (observations.len(), actions.len())
        {
            return Err(Error::Invalid(format!(
                "a batch needs {observation_size} observed numbers and room for {action_size} in each of its rows"
            )));
        }
        self.decide_unchecked(observations, rng, actions, true)
    }

    /// Refuses an environment whose spaces are not those that it was trained for.
    pub fn check_fits(&self, env: &EnvSpec) -> Result<()> {
        let EnvSpec { observations, actions, .. } = &self.spec;
        if observations.is_read_like(&env.observations) && *actions == env.actions {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "the policy sees {observations} and gives {actions}, but this environment shows {} and takes {}",
            env.observations, env.actions
        )))
    }

    fn first(&self) -> &PolicyParts {
        &self.members[0].ensemble[0].parts
    }

    /// Checks `observation`, and gives the sub-policy that acts on it, unless this is a team or
    /// a baseline.
    fn single_agent(&mut self, observation: &[f32]) -> Result<Option<&mut SubPolicy>> {
        // Acting would use up one of a random baseline's draws.
        if self.is_baseline() {
            return self
                .spec
                .observations
                .check_observation(observation)
                .map(|()| None)
                .map_err(Error::Invalid);
        }
        self.act_on_one(observation, None, false)?;
        Ok((!self.spec.is_game()).then(|| self.members[0].playing(0)))
    }

    fn act_on_one(
        &mut self,
        observation: &[f32],
        rng: Option<&mut Rng>,
        remembers: bool,
    ) -> Result<&[f32]> {
        self.spec.observations.check_observation(observation).map_err(Error::Invalid)?;
        // An agent that is absent from a game has no legal action, and its action is ignored.
        self.masks.check(observation, |_| !self.spec.is_game()).map_err(Error::Invalid)?;
        let mut action = std::mem::take(&mut self.action);
        let decided = self.decide_unchecked(observation, rng, &mut action, remembers);
        self.action = action;
        decided?;
        if !self.action.iter().all(|entry| entry.is_finite()) {
            return Err(Error::Invalid(
                "the observation is so large that the action is not finite".into(),
            ));
        }
        self.spec.actions.map_action(&self.action, &mut self.mapped_action);
        Ok(&self.mapped_action)
    }
}
