//! The complete settings of a run, and how they come from defaults, a preset and a user's layers.

mod difference;
pub(crate) mod names;
pub(crate) mod overlay;
pub(crate) mod text;

use names::{all_keys, suggest};
use overlay::{overlay, take, take_section, to_table};
use swingup_core::settings::{Allowed, Field, Setting};
use swingup_core::{Auto, Error, Result, settings};
use swingup_runner::RunSettings;
use toml::{Table, Value};

use crate::Registry;
use crate::bundled::PRESETS;

settings! {
    /// The keys that choose everything else.
    pub(crate) struct Header {
        /// The algorithm; `swingup list` shows them.
        algorithm: String = String::new(),
        /// Start from the settings tuned for this algorithm and environment, if there are any.
        preset: bool = true,
        /// A policy file or run folder to take the first weights from, or "".
        init: String = String::new(),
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
    pub fields: Vec<Field>,
}

impl Section {
    pub(crate) fn of<T: Setting>(settings: &T) -> Result<Self> {
        Ok(Self { table: to_table(settings)?, fields: T::fields() })
    }

    pub(crate) fn typed<T: Setting>(&self) -> Result<T> {
        self.table
            .clone()
            .try_into()
            .map_err(|error: toml::de::Error| Error::Invalid(error.to_string()))
    }

    fn and(mut self, other: Self) -> Self {
        self.table.extend(other.table);
        self.fields.extend(other.fields);
        self
    }

    fn nest(self, name: &'static str, doc: &'static str) -> Self {
        let table = Table::from_iter([(name.to_owned(), self.table.into())]);
        Self { table, fields: vec![Field { name, doc, fields: self.fields }] }
    }
}

/// The `[env]` section.
#[derive(Clone, Debug)]
pub(crate) struct EnvConfig {
    pub header: EnvHeader,
    pub own: Section,
}

impl EnvConfig {
    pub(crate) fn resolve(registry: &Registry, mut layers: Vec<Table>) -> Result<Self> {
        let headers = split_off::<EnvHeader>(&mut layers);
        let mut header = overlay(&EnvHeader::default(), &headers, "env", &|_| String::new())?;
        if header.name.is_empty() {
            return Err(Error::setting(
                "env.name",
                "must be set; `swingup list` shows the environments",
            ));
        }
        let table = layers.iter().cloned().fold(Table::new(), overlay::merge_tables);
        let foreign = Self { header: header.clone(), own: Section { table, fields: Vec::new() } };
        if registry.foreign_factory(&foreign)?.is_some() {
            return Ok(foreign);
        }
        let env = registry.find_env(&header.name)?;
        header.name = env.names[0].into();
        let keys = all_keys("env", &[EnvHeader::fields(), env.fields.clone()].concat());
        Ok(Self { header, own: (env.resolve)(&layers, &|name| suggest(name, &keys))? })
    }

    pub(crate) fn section(&self) -> Result<Section> {
        Ok(Section::of(&self.header)?.and(self.own.clone()))
    }
}

/// The complete, checked settings of one run.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) header: Header,
    pub(crate) run: RunSettings,
    pub(crate) env: EnvConfig,
    pub(crate) agent: Section,
}

impl Config {
    /// Reads a settings file's text, and fills in the rest from the preset and the defaults.
    pub fn parse(registry: &Registry, toml: &str) -> Result<Self> {
        Self::resolve(registry, vec![text::parse(toml.as_bytes())?])
    }

    /// The defaults, then the preset, and then each layer in turn.
    pub fn resolve(registry: &Registry, layers: Vec<Table>) -> Result<Self> {
        let config = Self::from_layers(registry, layers.clone())?;
        let Header { algorithm, preset, .. } = &config.header;
        let config = match find_preset(algorithm, &config.env.header.name).filter(|_| *preset) {
            Some(preset) => Self::from_layers(registry, [preset, layers].concat())?,
            None => config,
        };
        // Complete settings must mean the same whatever presets a later release has.
        Ok(Self { header: Header { preset: false, ..config.header }, ..config })
    }

    fn from_layers(registry: &Registry, mut layers: Vec<Table>) -> Result<Self> {
        let (mut agents, mut envs) = (Vec::new(), Vec::new());
        for layer in &mut layers {
            agents.push(take_section(layer, "agent")?);
            envs.push(match take(layer, "env") {
                Some(Value::Table(env)) => env,
                name => name.map(|name| text::assignment("name", name)).unwrap_or_default(),
            });
            // A length in episodes replaces one in steps, unless both are given together.
            let has = |name| {
                layer.iter().any(|(key, value)| {
                    overlay::tidy_key(key) == name && value.as_integer() != Some(0)
                })
            };
            let absent = match (has("steps"), has("episodes")) {
                (true, false) => "episodes",
                (false, true) => "steps",
                _ => continue,
            };
            take(layer, absent);
            layer.insert(absent.into(), 0.into());
        }
        let headers = split_off::<Header>(&mut layers);
        let mut header = overlay(&Header::default(), &headers, "", &|_| String::new())?;
        if header.algorithm.is_empty() {
            return Err(Error::setting(
                "algorithm",
                "must be set; `swingup list` shows the algorithms",
            ));
        }
        let algorithm = registry.find_algorithm(&header.algorithm)?;
        header.algorithm = algorithm.name.into();
        if algorithm.fields.is_empty() {
            // A baseline can join any experiment, whatever settings its other variants share.
            agents.drain(
                ..headers.iter().rposition(|layer| layer.contains_key("algorithm")).unwrap_or(0),
            );
        }

        let common = [Header::fields(), RunSettings::fields()].concat();
        let keys = [
            all_keys("", &common),
            all_keys("agent", &algorithm.fields),
            all_keys("env", &EnvHeader::fields()),
        ]
        .concat();
        let hint = |name: &str| {
            let has_it = |other: &&crate::registry::AlgorithmEntry| {
                all_keys("agent", &other.fields).contains(&overlay::tidy_key(name))
            };
            let owners: Vec<_> =
                registry.algorithms().iter().filter(has_it).map(|other| other.name).collect();
            let owners = if owners.is_empty() {
                String::new()
            } else {
                format!(" of {}, but of {}", algorithm.name, owners.join(", "))
            };
            owners + &suggest(name, &keys)
        };
        let mut run = overlay(&algorithm.run, &layers, "", &hint)?;
        run.fix_periods();
        Ok(Self {
            agent: (algorithm.resolve)(&agents, &hint)?,
            env: EnvConfig::resolve(registry, envs)?,
            header,
            run,
        })
    }

    /// All the settings as commented TOML, which [`parse`](Self::parse) reads back.
    pub fn to_toml(&self) -> Result<String> {
        let env = self.env.section()?.nest("env", " The environment.");
        let agent = self.agent.clone().nest("agent", " The algorithm.");
        let whole = Section::of(&self.header)?.and(env).and(agent).and(Section::of(&self.run)?);
        let mut toml = String::new();
        text::render("", &whole.fields, &whole.table, &mut toml);
        Ok(toml)
    }

    /// All the settings, as a reader of their file finds them.
    pub(crate) fn to_table(&self) -> Result<Table> {
        text::parse(self.to_toml()?.as_bytes())
    }
}

/// The layers of the preset for a pair.
fn find_preset(algorithm: &str, env: &str) -> Option<Vec<Table>> {
    let mut shared = PRESETS.get(algorithm).ok()?;
    let mut own = take_section(&mut shared, "variants").ok()?.remove(env)?.as_table()?.clone();
    take(&mut shared, "experiment");
    take(&mut own, "target");
    Some(vec![shared, own])
}

/// Moves the keys of `T` out of each layer.
fn split_off<T: Setting>(layers: &mut [Table]) -> Vec<Table> {
    let part = |layer: &mut Table| {
        T::fields()
            .iter()
            .filter_map(|field| Some((field.name.into(), take(layer, field.name)?)))
            .collect()
    };
    layers.iter_mut().map(part).collect()
}
