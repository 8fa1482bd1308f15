//! A trained policy: everything between a raw observation and the environment's action.

mod file;
mod parts;
mod solo;
mod team;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use parts::{Decision, Origin, PolicyParts, Valuation, dueling};
use solo::Solo;
use swingup_core::{Encoder, EnvSpec, Error, Result, Rng, Scaler, Space};
use team::Seat;

/// A trained policy. It takes raw observations and gives actions in the environment's units, and
/// after its first call it allocates nothing. Clone it to act on several threads.
///
/// The policy of a game holds all its agents, and takes their joint observation;
/// [`member`](Self::member) gives one of them, which acts alone.
#[derive(Clone, Debug)]
pub struct Policy {
    spec: EnvSpec,
    /// One for each agent, and so at least one.
    seats: Vec<Seat>,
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

    /// Reads a policy file. Loading never runs code, and a damaged file is refused.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read = file::read(path).and_then(|(spec, members)| Self::team(spec, members));
        read.map_err(Error::in_file(path))
    }

    /// Writes a policy file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let members: Vec<Vec<_>> = self.ensembles().map(Iterator::collect).collect();
        file::write(&self.spec, &members, path.as_ref())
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
        self.ensembles()
            .flatten()
            .all(|parts| matches!(parts.decision, Decision::Random | Decision::Idle))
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
        let solos = self.seats.iter_mut().flat_map(|seat| &mut seat.ensemble);
        solos.for_each(|solo| solo.parts.origin = origin.clone());
        self
    }

    /// The greedy action for one observation.
    pub fn act(&mut self, observation: &[f32]) -> Result<&[f32]> {
        self.act_on_one(observation, None)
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
        self.act_on_one(observation, Some(rng))
    }

    /// The probability of each option, for a single agent's policy that has them.
    pub fn probabilities(&mut self, observation: &[f32]) -> Result<Option<&[f32]>> {
        self.asked(observation)?.map_or(Ok(None), |solo| solo.probabilities(observation))
    }

    /// The value of each action, in the environment's units, for a policy that has them.
    pub fn action_values(&mut self, observation: &[f32]) -> Result<Option<&[f32]>> {
        self.asked(observation)?.map_or(Ok(None), |solo| solo.action_values(observation))
    }

    /// The critic's value of acting greedily, in the environment's units, if there is a critic.
    pub fn value(&mut self, observation: &[f32]) -> Result<Option<f32>> {
        self.asked(observation)?.map_or(Ok(None), |solo| solo.value(observation))
    }

    /// Acts on a batch of valid observations, for a [`VecEnv`](swingup_core::VecEnv): the actions
    /// are as an agent gives them. With `rng` they are sampled, and without it greedy.
    pub fn decide(
        &mut self,
        observations: &[f32],
        rng: Option<&mut Rng>,
        actions: &mut [f32],
    ) -> Result<()> {
        let (seen, done) = (self.spec.observations.size(), self.spec.actions.size());
        let rows = observations.len() / seen;
        if rows == 0 || (rows * seen, rows * done) != (observations.len(), actions.len()) {
            return Err(Error::Invalid(format!(
                "a batch needs {seen} observed numbers and room for {done} in each of its rows"
            )));
        }
        self.decide_on_trust(observations, rng, actions)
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
        if normalizes(scaler.encoder()) != normalizes(&encoder) {
            let problem = format!("must be {}, as it was for the policy", normalizes(&encoder));
            return Err(Error::setting("network.normalize_observations", problem));
        }
        scaler.inherit(&encoder, self.first().reward_scale);
        Ok(())
    }

    /// Refuses an `heir` that has taken over these weights, but would read them differently.
    pub fn check_heir(&self, heir: &Self) -> Result<()> {
        let mut pairs = self.ensembles().flatten().zip(heir.ensembles().flatten());
        pairs.try_for_each(|(ours, theirs)| ours.check_heir(theirs))
    }

    fn first(&self) -> &PolicyParts {
        &self.seats[0].ensemble[0].parts
    }

    /// Who answers questions about a valid `observation`. A team has no one answer.
    fn asked(&mut self, observation: &[f32]) -> Result<Option<&mut Solo>> {
        self.act(observation)?;
        Ok((!self.spec.is_game()).then(|| self.seats[0].playing(0)))
    }

    fn act_on_one(&mut self, observation: &[f32], rng: Option<&mut Rng>) -> Result<&[f32]> {
        self.spec.observations.check_observation(observation).map_err(Error::Invalid)?;
        let mut action = std::mem::take(&mut self.action);
        let decided = self.decide_on_trust(observation, rng, &mut action);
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
