use std::iter::zip;

use super::Checked;
use crate::{
    Archive, BatchEnv, CopyError, EnvSpec, Leaf, MaskCheck, Result, Rng, Space, Status, Step,
    Stream, catch_panic,
};

/// A NaN that no arithmetic gives, which marks the entries that have not been written.
const UNWRITTEN: u32 = 0x7fc5_1a2b;

/// One copy of the environment, whose every output is inspected. A `VecEnv` would hide the
/// entries that it leaves unwritten.
pub(super) struct CheckedEnv {
    env: Box<dyn BatchEnv>,
    pub spec: EnvSpec,
    /// The episodes that have begun.
    pub episodes: u64,
    /// Describes an observation entry that was outside its bounds.
    pub out_of_bounds: Option<String>,
    /// The episodes that reached the time limit.
    pub reached_limit: u64,
    /// Those of them that reported `terminated` there.
    pub terminated_at_limit: u64,
    masks: MaskCheck,
    progress: Progress,
}

/// The changing state that is kept outside the environment.
#[derive(Clone)]
struct Progress {
    rng: [Rng; 1],
    /// Within the episode.
    steps: u64,
    observation: Vec<f32>,
    outcome: [Step; 1],
    rewards: Vec<f32>,
}

impl CheckedEnv {
    pub fn new(
        make: impl Fn() -> Result<Box<dyn BatchEnv>>,
        max_steps: Option<u32>,
        seed: u64,
    ) -> Checked<Self> {
        let made = catch_panic(make).map_err(|message| format!("making it panicked: {message}"))?;
        let env = made.map_err(|error| error.to_string())?;
        let mut spec = env.spec();
        spec.max_steps = max_steps.or(spec.max_steps);
        spec.check().map_err(|error| error.to_string())?;
        let progress = Progress {
            rng: [Stream::new(seed).rng()],
            steps: 0,
            observation: vec![0.0; spec.observations.size()],
            outcome: Default::default(),
            rewards: Vec::new(),
        };
        let masks = MaskCheck::new(&spec);
        let mut checked = Self {
            env,
            spec,
            masks,
            episodes: 0,
            out_of_bounds: None,
            reached_limit: 0,
            terminated_at_limit: 0,
            progress,
        };
        checked.reset().map(|()| checked)
    }

    /// What it shows now.
    pub fn observation(&self) -> &[f32] {
        &self.progress.observation
    }

    /// Starts an episode as a new copy with this seed would.
    pub fn restart(&mut self, seed: u64) -> Checked {
        self.progress.rng = [Stream::new(seed).rng()];
        self.reset()
    }

    /// Takes a step, or starts the next episode if this one is over.
    pub fn play(&mut self, action: &[f32]) -> Checked {
        let Progress { outcome: [outcome], steps, .. } = self.progress;
        let is_at_limit = self.spec.max_steps.is_some_and(|max| steps >= max.into());
        self.reached_limit += u64::from(is_at_limit);
        self.terminated_at_limit += u64::from(is_at_limit && outcome.terminated);
        if outcome.ends_episode() || is_at_limit {
            return self.reset();
        }
        self.progress.steps += 1;
        self.blank_observation();
        let Progress { rng, observation, outcome, .. } = &mut self.progress;
        let called = self.env.step(action, rng, observation, outcome);
        self.inspect_observation(called)?;
        self.inspect_rewards()
    }

    /// Takes on the state of `other` as a checkpoint would, and says whether it has any.
    pub fn restore_from(&mut self, other: &mut Self) -> Checked<bool> {
        let (mut bytes, failed) = (Vec::new(), |error| format!("its `state` failed: {error}"));
        other.env.visit(&mut Archive::saving(&mut bytes)).map_err(failed)?;
        self.progress = other.progress.clone();
        self.env.visit(&mut Archive::loading(&mut &bytes[..])).map_err(failed)
    }

    /// How the last outputs of the two copies differ, if they do.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let (ours, theirs) = (&self.progress, &other.progress);
        let mut pairs = zip(&ours.observation, &theirs.observation);
        let what = match pairs.position(|(a, b)| a.to_bits() != b.to_bits()) {
            Some(entry) => format!("observation entry {entry}"),
            None if ours.outcome[0].reward != theirs.outcome[0].reward => "the reward".into(),
            None if ours.rewards != theirs.rewards => "the agents' rewards".into(),
            None if ours.outcome != theirs.outcome => "whether the episode ends".into(),
            None => return None,
        };
        Some(format!("in {what} {}", self.place()))
    }

    fn reset(&mut self) -> Checked {
        self.episodes += 1;
        (self.progress.steps, self.progress.outcome, self.progress.rewards) = Default::default();
        self.blank_observation();
        let called =
            self.env.reset(&[true], &mut self.progress.rng, &mut self.progress.observation);
        self.inspect_observation(called)
    }

    fn place(&self) -> String {
        match self.progress.steps {
            0 => "at a reset".into(),
            steps => format!("at step {steps} of an episode"),
        }
    }

    fn blank_observation(&mut self) {
        for Leaf { space, entries, .. } in self.spec.observations.leaves() {
            // An environment may shift a frame stack in place, so images are kept between steps.
            if self.progress.steps == 0 || !matches!(space, Space::Image(_)) {
                self.progress.observation[entries].fill(f32::from_bits(UNWRITTEN));
            }
        }
    }

    fn inspect_observation(&mut self, called: Result<(), CopyError>) -> Checked {
        let (observation, space) = (&self.progress.observation, &self.spec.observations);
        let size = observation.len();
        if let Err(CopyError { cause, .. }) = called {
            let (place, actions) = (self.place(), self.spec.actions.size());
            return Err(format!(
                "it failed {place}: {cause} (by its `spec`, the size of an observation is {size}, \
                 and of an action {actions})"
            ));
        }
        if let Some(entry) = observation.iter().position(|x| x.to_bits() == UNWRITTEN) {
            let place = self.place();
            return Err(format!(
                "observation entry {entry} was not written {place}; by its `spec`, the size is {size}"
            ));
        }
        space
            .check_observation(observation)
            .map_err(|fault| format!("{}, {fault}", self.place()))?;
        let plays = |agent| {
            let status = self.env.statuses(0).get(agent).copied().unwrap_or_default();
            status == Status::Playing && !self.progress.outcome[0].terminated
        };
        self.masks
            .check(observation, plays)
            .map_err(|fault| format!("{}, {fault}", self.place()))?;
        for (index, Leaf { space: leaf, entries, .. }) in space.leaves().into_iter().enumerate() {
            let Space::Box { low, high } = leaf else { continue };
            let mut values = zip(&observation[entries], zip(low, high)).enumerate();
            if let Some((entry, (x, (low, high)))) = values.find(|(_, (x, (a, b)))| x < a || x > b)
            {
                let name = &space.leaf_names()[index];
                let owner = if name.is_empty() { String::new() } else { format!(" of {name}") };
                let place = self.place();
                self.out_of_bounds = Some(format!(
                    "observation entry {entry}{owner} is {x} {place}, outside its bounds of {low} \
                     to {high}"
                ));
            }
        }
        Ok(())
    }

    fn inspect_rewards(&mut self) -> Checked {
        let Progress { rewards, outcome: [outcome], .. } = &mut self.progress;
        let given = if self.spec.is_game() { self.env.rewards(0) } else { &[outcome.reward] };
        given.clone_into(rewards);
        let (rewards, agents) = (&self.progress.rewards, self.spec.actions.parts().count());
        if rewards.len() != agents {
            return Err(format!("it has {agents} agents, but `rewards` gives {}", rewards.len()));
        }
        match rewards.iter().find(|reward| !reward.is_finite()) {
            Some(reward) => Err(format!("a reward is {reward} {}", self.place())),
            None => Ok(()),
        }
    }
}
