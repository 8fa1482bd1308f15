//! What the games share: spaces, actions, and the order of a step.

use std::iter::zip;

use swingup_core::settings::{Allowed, Setting};
use swingup_core::{Env, EnvResult, EnvSpec, Rng, Scene, Space, State, Step};

use super::observation::ObservationWriter;
use super::picture;
use super::world::{Body, Skill, World};
use crate::slices::{check_size, discrete_action, weights};

const MAX_STEPS: u32 = 25;

/// What sets one game apart. Its settings implement this.
pub trait Rules: Setting + Default {
    const NAME: &str;
    /// Whether one landmark matters more than the others.
    const HAS_GOAL: bool = true;
    /// Whether a second one does too.
    const HAS_KEY: bool = false;
    /// How far from the middle landmarks may lie, along each axis.
    const LANDMARK_REACH: f64 = 1.0;

    fn continuous(&self) -> bool;

    /// The agents or teams that [`script`](Self::script) plays.
    fn scripted(&self) -> &[String] {
        &[]
    }

    /// The discrete action of a scripted agent.
    fn script(&self, _world: &World, _agent: usize) -> usize {
        0
    }

    fn world(&self) -> World;

    fn observe(&self, world: &World, agent: usize, writer: &mut ObservationWriter);

    /// Writes each agent's reward for the step just taken, and adds to [`World::tally`].
    fn write_rewards(&self, world: &mut World, rewards: &mut [f32]);

    /// The paper's measures of an episode that has just ended.
    fn measures(&self, world: &World) -> impl IntoIterator<Item = (&'static str, f64)>;
}

/// A particle game with the settings `R`. Each has a name of its own, such as
/// [`Spread`](super::Spread).
#[derive(Clone, Debug)]
pub struct ParticleGame<R> {
    rules: R,
    /// Why the settings that were given cannot be played.
    refusal: Option<String>,
    pub(super) world: World,
    action_size: usize,
    rewards: Vec<f32>,
    is_scripted: Vec<bool>,
}

impl<R: Rules> ParticleGame<R> {
    /// A game with these settings. If one is out of its range, `reset` says so.
    pub fn new(settings: &R) -> Self {
        let refusal = settings.check("env", Allowed::ANY).err().map(|error| error.to_string());
        let rules = if refusal.is_none() { settings.clone() } else { R::default() };
        let world = rules.world();
        let sizes = world.agents.iter().map(|agent| actions(agent, rules.continuous()).size());
        let (action_size, rewards) = (sizes.sum(), vec![0.0; world.agents.len()]);
        let mut game =
            Self { rules, refusal, world, action_size, rewards, is_scripted: Vec::new() };
        let (spec, names) = (game.spec(), game.rules.scripted());
        game.is_scripted = spec.players().map(|player| player.is_listed(names)).collect();
        if let Err(error) = spec.check_listed("env.scripted", names) {
            game.refusal = Some(error.to_string());
        }
        game
    }

    /// All that changes: what each agent does, where the landmarks are, and which of them matter.
    fn show_state(&self, writer: &mut ObservationWriter) {
        let World { agents, landmarks, goal, key, .. } = &self.world;
        for agent in agents {
            match agent.skill {
                Skill::Speaks { words } => writer.numbers(&agent.speech[..words]),
                _ => [agent.position, agent.velocity].into_iter().for_each(|x| writer.vector(x)),
            }
        }
        for (index, landmark) in landmarks.iter().enumerate() {
            writer.vector(landmark.position);
            for (_, secret) in [(R::HAS_GOAL, goal), (R::HAS_KEY, key)].iter().filter(|own| own.0) {
                writer.numbers(&[(index == **secret).into()]);
            }
        }
    }

    fn observe(&self, observation: &mut [f32]) -> EnvResult<()> {
        let mut writer = ObservationWriter::new(observation);
        for agent in 0..self.world.agents.len() {
            self.rules.observe(&self.world, agent, &mut writer);
        }
        writer.finish()
    }

    fn intend(&mut self, mut action: &[f32]) -> EnvResult<()> {
        check_size("action", action, self.action_size)?;
        for (index, &is_scripted) in self.is_scripted.iter().enumerate() {
            let script = is_scripted.then(|| self.rules.script(&self.world, index));
            let (agent, own) = (&mut self.world.agents[index], action);
            let action_count = agent.skill.action_count();
            action = &own[if self.rules.continuous() { action_count } else { 1 }..];
            if self.rules.continuous() && !is_scripted {
                agent.intend(weights(&own[..action_count])?);
            } else {
                let chosen = script.map_or_else(|| discrete_action(&own[..1], action_count), Ok)?;
                agent.intend(|index| f32::from(index == chosen));
            }
        }
        Ok(())
    }
}

fn actions(agent: &Body, continuous: bool) -> Space {
    match agent.skill.action_count() {
        action_count if continuous => {
            Space::bounded(vec![0.0; action_count], vec![1.0; action_count])
        }
        action_count => Space::discrete(action_count),
    }
}

impl<R: Rules> Default for ParticleGame<R> {
    fn default() -> Self {
        Self::new(&R::default())
    }
}

impl<R: Rules> Env for ParticleGame<R> {
    fn description(&self) -> Option<String> {
        Some(format!("name = '{}'\n{}", R::NAME, toml::to_string(&self.rules).ok()?))
    }

    fn spec(&self) -> EnvSpec {
        let players = zip(&self.world.names, &self.world.agents).enumerate();
        let players = players.map(|(agent, (name, body))| {
            let size =
                ObservationWriter::count(|writer| self.rules.observe(&self.world, agent, writer));
            (name.clone(), Space::unbounded(size), actions(body, self.rules.continuous()))
        });
        EnvSpec::game(players, Some(MAX_STEPS))
    }

    fn reset(&mut self, rng: &mut Rng, observation: &mut [f32]) -> EnvResult<()> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.as_str().into());
        }
        self.world.scatter(R::LANDMARK_REACH, rng);
        self.observe(observation)
    }

    fn step(&mut self, action: &[f32], _: &mut Rng, observation: &mut [f32]) -> EnvResult<Step> {
        self.intend(action)?;
        self.world.advance();
        self.rules.write_rewards(&mut self.world, &mut self.rewards);
        self.observe(observation)?;
        Ok(Step::new(self.rewards.iter().sum::<f32>() / self.rewards.len() as f32, false))
    }

    fn rewards(&self) -> &[f32] {
        &self.rewards
    }

    fn global_state_size(&self) -> usize {
        ObservationWriter::count(|writer| self.show_state(writer))
    }

    fn global_state(&self, state: &mut [f32]) {
        self.show_state(&mut ObservationWriter::new(state));
    }

    fn measure(&self, record: &mut dyn FnMut(&'static str, f32)) {
        for (name, value) in self.rules.measures(&self.world) {
            record(name, value as f32);
        }
    }

    fn draw(&self) -> Option<Scene> {
        Some(picture::draw(&self.world, R::HAS_GOAL))
    }

    fn state(&mut self) -> Option<&mut dyn State> {
        Some(&mut self.world)
    }
}
