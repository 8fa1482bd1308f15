//! The one place where names become types.

use std::path::PathBuf;
use std::sync::Arc;

use swingup_core::settings::{Field, Setting};
use swingup_core::{Copies, Env, Error, Result, settings};
use swingup_envs as envs;
use swingup_nn::{Algorithm, Policy};
use swingup_runner::{EnvFactory, Evaluator, Session};
use toml::Table;

use crate::config::overlay::{Hint, no_hint, overlay};
use crate::config::{AlgorithmType, Config, EnvConfig, Section, names, stable_baselines};
use crate::identity::{EnvSource, Identity, foreign_fingerprint};
use crate::{Idle, Random, auto, load_policy};

settings! {
    /// For an environment with no settings of its own.
    struct Plain {}
}

/// Lays layers of a section over its defaults.
type Resolve = fn(&[Table], Hint) -> Result<Section>;
type MakeFactory = Box<dyn Fn(&Section) -> Result<EnvFactory> + Send + Sync>;
type FindForeign = Box<dyn Fn(&str, &Table) -> Result<Option<EnvFactory>> + Send + Sync>;

/// The program that has loaded this library, such as Python.
#[derive(Default)]
pub(crate) struct Host {
    /// Finds one of its own environments by name and options.
    pub find: Option<FindForeign>,
    /// The file that holds this library's code.
    pub library: Option<PathBuf>,
}

pub(crate) struct AlgorithmEntry {
    pub name: &'static str,
    pub summary: &'static str,
    pub fields: Vec<Field>,
    pub of_type: AlgorithmType,
    pub resolve: Resolve,
    pub session: fn(&Config, EnvFactory, Option<&Policy>) -> Result<Session>,
}

pub(crate) struct EnvEntry {
    pub names: &'static [&'static str],
    pub fields: Vec<Field>,
    pub resolve: Resolve,
    factory: MakeFactory,
    source: EnvSource,
    /// Whether this build knows only its name, so that a host may provide it.
    is_absent: bool,
}

/// The one place where names become types. Extend it to get the whole command line on your own
/// environment or algorithm; an entry replaces any earlier one with which it shares a name.
///
/// ```no_run
/// # use swingup::envs::CartPole as Crane;
/// fn main() -> std::process::ExitCode {
///     swingup::cli::main(&swingup::Registry::built_in().env(&["crane"], Crane::default))
/// }
/// ```
#[derive(Default)]
pub struct Registry {
    algorithms: Vec<AlgorithmEntry>,
    envs: Vec<EnvEntry>,
    pub(crate) host: Host,
}

impl Registry {
    /// Everything that Swingup comes with.
    pub fn built_in() -> Self {
        let mut registry = Self::default()
            .algorithm::<swingup_value::QLearning>()
            .algorithm::<swingup_value::Sarsa>()
            .algorithm::<swingup_value::Dqn>()
            .algorithm::<swingup_value::Pqn>()
            .algorithm::<swingup_value::AsyncQ>()
            .algorithm::<swingup_value::AsyncSarsa>()
            .algorithm::<swingup_value::AsyncNstepQ>()
            .algorithm::<swingup_value::AsyncNstepSarsa>()
            .algorithm::<swingup_pg::Reinforce>()
            .algorithm::<swingup_pg::ActorCritic>()
            .algorithm::<swingup_pg::A2c>()
            .algorithm::<swingup_pg::A3c>()
            .algorithm::<swingup_pg::Ppo>()
            .algorithm::<swingup_pg::Mappo>()
            .algorithm::<swingup_pg::Trpo>()
            .algorithm::<swingup_dpg::Dpg>()
            .algorithm::<swingup_dpg::Ddpg>()
            .algorithm::<swingup_dpg::Td3>()
            .algorithm::<swingup_dpg::D4pg>()
            .algorithm::<swingup_dpg::Maddpg>()
            .algorithm::<swingup_sac::Sac>()
            .algorithm::<swingup_sac::Tqc>()
            .algorithm::<swingup_sac::CrossQ>()
            .algorithm::<swingup_sac::SoftQ>()
            .algorithm::<swingup_pg::Bc>()
            .algorithm::<Random>()
            .algorithm::<Idle>()
            .env_with(&["pendulum", "Pendulum-v1"], envs::Pendulum::new)
            .env(&["cartpole", "CartPole-v1"], envs::CartPole::default)
            .env(&["acrobot", "Acrobot-v1"], envs::Acrobot::default)
            .env(&["mountain-car", "MountainCar-v0"], envs::MountainCar::default)
            .env(
                &["mountain-car-continuous", "MountainCarContinuous-v0"],
                envs::MountainCarContinuous::default,
            )
            .env_with(&["cliff-walking", "CliffWalking-v1"], envs::CliffWalking::new)
            .env_with(&["frozen-lake", "FrozenLake-v1"], envs::FrozenLake::new)
            .env_with(&["catch"], envs::Catch::new)
            // `Taxi-v4` stays Gymnasium's, which has more options and keeps its mask in `info`.
            .env(&["taxi"], envs::Taxi::default)
            .env_with(&["knapsack"], envs::Knapsack::new)
            .env(&["cartpole-no-velocity"], envs::NoVelocity::cartpole)
            .env(&["pendulum-no-velocity"], envs::NoVelocity::pendulum)
            .env(
                &["mountain-car-continuous-no-velocity"],
                envs::NoVelocity::mountain_car_continuous,
            )
            .env_with(&["bit-flip"], envs::BitFlip::new)
            .env(&["point-goal"], envs::PointGoal::default)
            .env_with(&["spread", "simple_spread_v4"], envs::Spread::new)
            .env_with(
                &["speaker-listener", "simple_speaker_listener_v4"],
                envs::SpeakerListener::new,
            )
            .env_with(&["adversary", "simple_adversary_v3"], envs::Adversary::new)
            .env_with(&["tag", "simple_tag_v4"], envs::Tag::new)
            .env_with(&["push", "simple_push_v3"], envs::Push::new)
            .env_with(&["crypto", "simple_crypto_v3"], envs::Crypto::new)
            .env_with(&["tic-tac-toe", "tictactoe_v3"], envs::TicTacToe::new)
            .env_with(&["connect-four", "connect_four_v3"], envs::ConnectFour::new)
            .with_mujoco();
        registry.envs.iter_mut().for_each(|entry| entry.source = EnvSource::BuiltIn);
        registry
    }

    /// Adds an algorithm.
    pub fn algorithm<A: Algorithm>(mut self) -> Self {
        self.algorithms.retain(|entry| !names::are_alike(entry.name, A::NAME));
        self.algorithms.push(AlgorithmEntry {
            name: A::NAME,
            summary: A::SUMMARY,
            fields: A::fields(),
            of_type: AlgorithmType::of::<A>(),
            resolve: |layers, hint| Section::of(&overlay(&A::default(), layers, "agent", hint)?),
            session: |config, envs, init| config.session(&config.agent.typed::<A>()?, envs, init),
        });
        self
    }

    /// Adds an environment, under its usual name and any others.
    pub fn env<E: Env + Send + 'static>(
        self,
        names: &'static [&'static str],
        make: impl Fn() -> E + Send + Sync + 'static,
    ) -> Self {
        self.env_with(names, move |_: &Plain| make())
    }

    /// Adds an environment that has settings of its own, which users set as `env.KEY`.
    pub fn env_with<S: Setting + Default, E: Env + Send + 'static>(
        mut self,
        names: &'static [&'static str],
        make: impl Fn(&S) -> E + Send + Sync + 'static,
    ) -> Self {
        let (source, make) = (EnvSource::of(&make), Arc::new(make));
        let is_taken = |old: &&str| names.iter().any(|new| names::are_alike(old, new));
        self.envs.retain(|entry| !entry.names.iter().any(is_taken));
        self.envs.extend((!names.is_empty()).then(|| EnvEntry {
            names,
            fields: S::fields(),
            resolve: |layers, hint| Section::of(&overlay(&S::default(), layers, "env", hint)?),
            factory: Box::new(move |section| {
                let (settings, make) = (section.typed::<S>()?, make.clone());
                Ok(factory(move || make(&settings)))
            }),
            source,
            is_absent: false,
        }));
        self
    }

    /// Adds the names of an environment that this build lacks. Asking for it gives `advice`.
    #[cfg(not(feature = "mujoco"))]
    pub(crate) fn absent_env(mut self, names: &'static [&'static str], advice: String) -> Self {
        self.envs.push(EnvEntry {
            names,
            fields: Vec::new(),
            resolve: |layers, hint| Section::of(&overlay(&Plain {}, layers, "env", hint)?),
            factory: Box::new(move |_| Err(Error::Invalid(advice.clone()))),
            source: EnvSource::BuiltIn,
            is_absent: true,
        });
        self
    }

    /// The names of the algorithms.
    pub fn algorithm_names(&self) -> impl Iterator<Item = &'static str> {
        self.algorithms.iter().map(|entry| entry.name)
    }

    /// Builds the run that `config` describes, or says why it makes no sense.
    pub fn session(&self, config: &Config) -> Result<Session> {
        let init = &config.header.init;
        let init = (!init.is_empty()).then(|| load_policy(init.as_ref())).transpose()?;
        config.demonstrate(self.session_from(config, init.as_ref())?)
    }

    /// The same with the first policy given, in place of the one that `config` names.
    pub(crate) fn session_from(&self, config: &Config, init: Option<&Policy>) -> Result<Session> {
        let algorithm = self.find_algorithm(&config.header.algorithm)?;
        let session = (algorithm.session)(config, self.env_factory(&config.env)?, init);
        let session = session.map_err(|error| match error {
            Error::Unsuitable { .. } | Error::Unsupported { .. } => Error::Invalid(format!(
                "{error}; these would work: {}",
                self.suitable(config).join(", ")
            )),
            other => other,
        })?;
        let Some(env) = &config.eval_env else { return Ok(session) };
        session.evaluating_on(self.env_factory(env)?, env.header.max_steps.given())
    }

    pub(crate) fn env_factory(&self, env: &EnvConfig) -> Result<EnvFactory> {
        match self.foreign_factory(env)? {
            Some(factory) => Ok(factory),
            None => (self.find_env(&env.header.name)?.factory)(&env.own),
        }
    }

    pub(crate) fn evaluator(&self, env: &EnvConfig) -> Result<Evaluator> {
        Ok(Evaluator::new(self.env_factory(env)?, env.header.max_steps.given()))
    }

    /// The host's environment of these settings, if it has one and this build has not.
    pub(crate) fn foreign_factory(&self, env: &EnvConfig) -> Result<Option<EnvFactory>> {
        let is_ours = self.find_env(&env.header.name).is_ok_and(|entry| !entry.is_absent);
        let Some(find) = self.host.find.as_ref().filter(|_| !is_ours) else { return Ok(None) };
        let mut options = env.section()?.table;
        options.remove("name");
        find(&env.header.name, &options)
    }

    /// The identity of a run of `config` that started now.
    pub(crate) fn identity(&self, config: &Config) -> Result<Identity> {
        let fingerprint = |env: &EnvConfig| {
            Result::<_>::Ok(match self.foreign_factory(env)? {
                Some(envs) => {
                    foreign_fingerprint(envs(1)?.fingerprint(), self.host.library.is_none())
                }
                None => self.find_env(&env.header.name)?.source.fingerprint(),
            })
        };
        let eval_env = config.eval_env.as_ref().map(fingerprint).transpose()?;
        Ok(Identity::new(config, fingerprint(&config.env)?, eval_env))
    }

    pub(crate) fn algorithms(&self) -> &[AlgorithmEntry] {
        &self.algorithms
    }

    pub(crate) fn envs(&self) -> &[EnvEntry] {
        &self.envs
    }

    pub(crate) fn find_algorithm(&self, name: &str) -> Result<&AlgorithmEntry> {
        let all = self.algorithms.iter().map(|entry| std::slice::from_ref(&entry.name));
        let index = names::find("algorithm", name, all).map_err(|error| {
            let advice = stable_baselines::algorithm_advice(name);
            let advice = advice.unwrap_or_else(|| format!("`{}` chooses one", auto::NAME));
            Error::Invalid(format!("{error}; {advice}"))
        });
        Ok(&self.algorithms[index?])
    }

    pub(crate) fn find_env(&self, name: &str) -> Result<&EnvEntry> {
        Ok(&self.envs[names::find("environment", name, self.envs.iter().map(|entry| entry.names))?])
    }

    /// The algorithms whose defaults accept the environment of `config`, and its recurrence if any.
    fn suitable(&self, config: &Config) -> Vec<&'static str> {
        let attempt = |entry: &AlgorithmEntry| {
            let (mut config, is_recurrent) = (config.clone(), config.run.network.recurrent);
            (config.agent, config.run) =
                ((entry.resolve)(&[], &no_hint)?, entry.of_type.run.clone());
            config.run.network.recurrent = is_recurrent;
            (entry.session)(&config, self.env_factory(&config.env)?, None)
        };
        self.algorithms
            .iter()
            .filter(|entry| attempt(entry).is_ok_and(|session| !session.lacks_demonstrations()))
            .map(|entry| entry.name)
            .collect()
    }
}

/// Makes batches of the environments that `make` makes.
pub(crate) fn factory<E: Env + Send + 'static>(
    make: impl Fn() -> E + Send + Sync + 'static,
) -> EnvFactory {
    Arc::new(move |copies| Ok(Box::new(Copies::new(copies, &make))))
}
