//! The complete settings of a run. [`crate::resolve`] makes them from what a user has given.

mod auto;
mod budget;
mod difference;
pub(crate) mod dotted;
pub(crate) mod effect;
pub(crate) mod names;
pub(crate) mod overlay;
pub(crate) mod program;
mod render;
mod schedules;
pub(crate) mod stable_baselines;
pub(crate) mod stored;
pub(crate) mod text;

use std::sync::Arc;

use effect::Given;
use overlay::{take, to_table};
use swingup_core::settings::{Allowed, Field, Setting};
use swingup_core::{Auto, Demonstrations, EnvSpec, Error, Result, settings};
use swingup_nn::{Algorithm, Policy};
use swingup_runner::{EnvFactory, RunSettings, Session};
use toml::Table;

settings! {
    /// The keys that choose everything else.
    pub(crate) struct Header {
        /// The algorithm; `swingup list` shows them.
        algorithm: String = String::new(),
        /// Start from the settings tuned for this algorithm and environment, if there are any.
        preset: bool = true,
        /// A policy file or run folder to take the first weights from, or "".
        init: String = String::new(),
        /// An .npz file of recorded steps, which `bc` clones and a replay buffer starts with, or "".
        demonstrations: String = String::new(),
    }
}

settings! {
    /// The keys that every environment has.
    pub(crate) struct EnvHeader {
        /// The environment; `swingup list` shows them.
        name: String = String::new(),
        /// The time limit of an episode; "auto" is the environment's own.
        max_steps: Auto<u32> = Auto::Auto => Allowed::count(u32::MAX as usize),
    }
}

/// Settings whose type only the registry knows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Section {
    pub table: Table,
    /// The default of each declared setting.
    defaults: Table,
    pub fields: Vec<Field>,
}

impl Section {
    pub(crate) fn of<T: Setting + Default>(settings: &T) -> Result<Self> {
        Self::with_defaults(settings, &T::default())
    }

    fn with_defaults<T: Setting>(settings: &T, defaults: &T) -> Result<Self> {
        Ok(Self { table: to_table(settings)?, defaults: to_table(defaults)?, fields: T::fields() })
    }

    /// Options that nothing declares, so that any key is accepted.
    pub(crate) fn undeclared(table: Table) -> Self {
        Self { table, ..Self::default() }
    }

    pub(crate) fn typed<T: Setting>(&self) -> Result<T> {
        self.table
            .clone()
            .try_into()
            .map_err(|error: toml::de::Error| Error::Invalid(error.to_string()))
    }

    fn and(mut self, other: Self) -> Self {
        self.table.extend(other.table);
        self.defaults.extend(other.defaults);
        self.fields.extend(other.fields);
        self
    }

    fn nest(self, name: &'static str, doc: &'static str) -> Self {
        let [table, defaults] =
            [self.table, self.defaults].map(|table| dotted::assignment(name, table.into()));
        Self { table, defaults, fields: vec![Field { name, doc, fields: self.fields }] }
    }
}

/// The `[env]` section.
#[derive(Clone, Debug)]
pub(crate) struct EnvConfig {
    pub header: EnvHeader,
    pub own: Section,
    /// Whether a host, such as Python, provides the environment.
    pub is_foreign: bool,
}

impl EnvConfig {
    /// The option that puts a host's copies in other processes.
    pub(crate) const PROCESSES: &str = "processes";

    pub(crate) fn has_own_processes(&self) -> bool {
        self.own.table.get(Self::PROCESSES).is_some_and(|value| value.as_bool() != Some(false))
    }

    /// That of a Rust program, from its `description` as TOML. `section` is its place in the settings.
    pub(crate) fn of_program(
        section: &str,
        description: &str,
        max_steps: Auto<u32>,
    ) -> Result<Self> {
        let mut options = text::parse(description.as_bytes())?;
        let name = take(&mut options, "name");
        let name = name.as_ref().and_then(|name| name.as_str()).unwrap_or_default().into();
        let header = EnvHeader { name, max_steps };
        header.check(section, Allowed::ANY)?;
        Ok(Self { header, own: Section::undeclared(options), is_foreign: false })
    }

    pub(crate) fn section(&self) -> Result<Section> {
        Ok(Section::of(&self.header)?.and(self.own.clone()))
    }
}

/// What settings need to know of an algorithm's type.
#[derive(Clone, Debug)]
pub(crate) struct AlgorithmType {
    /// The defaults of a run of it.
    pub run: RunSettings,
    /// Its [`Algorithm::resolved`].
    resolved: fn(&Section, &EnvSpec) -> Result<Table>,
    /// Its [`Algorithm::for_length`].
    for_length: fn(&Section, u64) -> Result<Table>,
}

impl AlgorithmType {
    pub(crate) fn of<A: Algorithm>() -> Self {
        Self {
            run: RunSettings::suiting::<A>(),
            resolved: |agent, spec| to_table(&agent.typed::<A>()?.resolved(spec)),
            for_length: |agent, steps| to_table(&agent.typed::<A>()?.for_length(steps)),
        }
    }
}

/// The complete, checked settings of one run.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) header: Header,
    pub(crate) run: RunSettings,
    pub(crate) env: EnvConfig,
    /// The environment that scores policies, if that is another.
    pub(crate) eval_env: Option<EnvConfig>,
    /// Those that are in memory, and not in the file that the header names.
    pub(crate) demonstrations: Option<Arc<Demonstrations>>,
    pub(crate) agent: Section,
    algorithm: AlgorithmType,
    /// The settings that the user chose, and not a preset or a default.
    pub(crate) given: Vec<Given>,
    /// Whether [`pin_auto`](Self::pin_auto) has been called.
    is_pinned: bool,
    /// `agent` as it was given, if it had schedules to fit to the run's length.
    pub(crate) unfitted_agent: Option<Table>,
}

impl Config {
    pub(crate) fn new(
        header: Header,
        algorithm: AlgorithmType,
        mut run: RunSettings,
        env: EnvConfig,
        agent: Section,
    ) -> Result<Self> {
        run.fix_periods();
        let config = Self {
            header,
            run,
            env,
            eval_env: None,
            demonstrations: None,
            agent,
            algorithm,
            given: Vec::new(),
            is_pinned: false,
            unfitted_agent: None,
        };
        config.pin_schedules()
    }

    /// Builds its run, for the `algorithm` and the `envs` that it describes.
    pub(crate) fn session<A: Algorithm>(
        &self,
        algorithm: &A,
        envs: EnvFactory,
        init: Option<&Policy>,
    ) -> Result<Session> {
        let env = self.env.section()?.table.to_string();
        Session::new(algorithm, &self.run, envs, self.env.header.max_steps.given(), env, init)
    }

    /// The environment that scores its policies.
    pub(crate) fn scoring_env(&self) -> &EnvConfig {
        self.eval_env.as_ref().unwrap_or(&self.env)
    }

    /// All the settings as commented TOML, which [`parse`](Self::parse) reads back.
    pub fn to_toml(&self) -> Result<String> {
        let (whole, mut toml) = (self.whole()?, stored::version_line());
        render::render("", &whole.fields, &whole.table, &mut toml);
        Ok(toml)
    }

    /// All the settings, as a reader of their file finds them.
    pub(crate) fn to_table(&self) -> Result<Table> {
        text::parse(self.to_toml()?.as_bytes())
    }

    fn whole(&self) -> Result<Section> {
        let mut env = self.env.section()?.nest("env", " The environment.");
        if let Some(other) = &self.eval_env {
            env = env
                .and(other.section()?.nest("eval_env", " The environment that scores policies."));
        }
        let agent = self.agent.clone().nest("agent", " The algorithm.");
        let run = Section::with_defaults(&self.run, &self.algorithm.run)?;
        Ok(Section::of(&self.header)?.and(env).and(agent).and(run))
    }

    /// The dotted keys of the values that are not their defaults.
    fn changed_keys(&self) -> Result<Vec<String>> {
        let Section { table, defaults, .. } = self.whole()?;
        let values = dotted::flatten("", &table).into_iter();
        let changed = values.filter(|(key, value)| dotted::get(&defaults, key) != Some(value));
        Ok(changed.map(|(key, _)| key).collect())
    }
}
