//! From a user's layers of settings to a run's complete ones, by way of the defaults and a preset.

use swingup_core::settings::Setting;
use swingup_core::{Error, Result};
use swingup_runner::RunSettings;
use toml::{Table, Value};

use crate::auto;
use crate::bundled::PRESETS;
use crate::config::effect::Given;
use crate::config::names::{all_keys, suggest};
use crate::config::overlay::{merge_tables, no_hint, overlay, take, take_section, tidy_key};
use crate::config::{
    Config, EnvConfig, EnvHeader, Header, Section, dotted, stable_baselines, stored, text,
};
use crate::registry::{AlgorithmEntry, Registry};

impl Config {
    /// Reads a settings file's text, and fills in the rest from the preset and the defaults.
    pub fn parse(registry: &Registry, toml: &str) -> Result<Self> {
        Self::resolve(registry, vec![text::parse(toml.as_bytes())?])
    }

    /// The defaults, then the preset, and then each layer in turn. If the first layers are the
    /// complete settings that an earlier version wrote, they mean what they meant then.
    pub fn resolve(registry: &Registry, mut layers: Vec<Table>) -> Result<Self> {
        let (stored_layers, stored) = stored::leading_settings(&layers);
        layers.iter_mut().try_for_each(stored::take_version)?;
        let given = Given::in_layers(&layers, stored_layers);

        // The preset and the migration depend on the algorithm and the environment.
        let recipe = auto_recipe(registry, layers.clone())?;
        let chosen = recipe.as_ref().and_then(|recipe| recipe.get("algorithm").cloned());
        layers.extend(chosen.map(|name| dotted::assignment("algorithm", name)));
        let mut config = Self::from_layers(registry, layers.clone())?;
        let Header { algorithm, preset, .. } = &config.header;
        let mut preset = match recipe {
            Some(recipe) => Some(vec![recipe]),
            None => find_preset(registry, algorithm, &config.env).filter(|_| *preset),
        };
        if let Some(copies) = registry.fixed_copies(&config.env)? {
            let workers = dotted::assignment("workers", (copies as i64).into());
            preset
                .get_or_insert_default()
                .extend([workers, dotted::assignment("batches", "auto".into())]);
        }
        let migration = stored.map_or(Ok(Table::new()), |stored| {
            stored::warn_of_resets(&stored);
            config.migration(&stored)
        })?;
        if preset.is_some() || !migration.is_empty() {
            layers.insert(stored_layers, migration);
            config = Self::from_layers(registry, [preset.unwrap_or_default(), layers].concat())?;
        }
        // Complete settings must mean the same whatever presets a later release has.
        (config.header.preset, config.given) = (false, given);
        Ok(config.lift_budgets())
    }

    /// The same, but it refuses all that a new run would, such as a setting with no effect.
    pub fn resolve_and_check(registry: &Registry, layers: Vec<Table>) -> Result<Self> {
        let config = Self::resolve(registry, layers)?;
        config.check_effects(&registry.session(&config)?, true).map(|()| config)
    }

    fn from_layers(registry: &Registry, layers: Vec<Table>) -> Result<Self> {
        let Sections { headers, mut agents, envs, eval_envs, runs } = Sections::of(layers)?;
        let mut header = overlay(&Header::default(), &headers, "", &no_hint)?;
        require_name("algorithm", &header.algorithm, "algorithms")?;
        let algorithm = registry.find_algorithm(&header.algorithm)?;
        header.algorithm = algorithm.name.into();
        if algorithm.fields.is_empty() {
            // A baseline can join any experiment, whatever settings its other variants share.
            agents.drain(
                ..headers.iter().rposition(|layer| layer.contains_key("algorithm")).unwrap_or(0),
            );
        }

        let hint = |key: &str| hint(registry, algorithm, key);
        let run = overlay(&algorithm.of_type.run, &runs, "", &hint)?;
        let agent = (algorithm.resolve)(&agents, &hint)?;
        let env = EnvConfig::resolve(registry, envs)?;
        let eval_env = (!eval_envs.is_empty()).then(|| env.for_evaluation(registry, eval_envs));
        let mut config = Self::new(header, algorithm.of_type.clone(), run, env, agent)?;
        config.eval_env = eval_env.transpose()?;
        Ok(config)
    }
}

/// Layers of settings, taken apart.
#[derive(Default)]
struct Sections {
    headers: Vec<Table>,
    agents: Vec<Table>,
    envs: Vec<Table>,
    eval_envs: Vec<Table>,
    runs: Vec<Table>,
}

impl Sections {
    fn of(mut layers: Vec<Table>) -> Result<Self> {
        let mut sections = Self::default();
        for layer in &mut layers {
            sections.agents.push(take_section(layer, "agent")?);
            sections.envs.extend(take_env(layer, "env"));
            sections.eval_envs.extend(take_env(layer, "eval_env"));
            replace_other_length(layer);
        }
        Ok(Self { headers: split_off::<Header>(&mut layers), runs: layers, ..sections })
    }
}

/// What `auto` stands for, if `layers` ask for it and the registry has no algorithm of that name.
fn auto_recipe(registry: &Registry, layers: Vec<Table>) -> Result<Option<Table>> {
    let Sections { headers, envs, runs, .. } = Sections::of(layers)?;
    let name = overlay(&Header::default(), &headers, "", &no_hint)?.algorithm;
    if !auto::is_named(&name) || registry.find_algorithm(&name).is_ok() {
        return Ok(None);
    }
    let env = EnvConfig::resolve(registry, envs)?;
    // Settings that are wrong are refused later, with advice that suits the chosen algorithm.
    let run = overlay(&RunSettings::default(), &runs, "", &no_hint).unwrap_or_default();
    auto::recipe(&registry.env_factory(&env)?, &env, &run).map(Some)
}

impl EnvConfig {
    /// The environment's defaults, and then each layer of its section in turn.
    pub(crate) fn resolve(registry: &Registry, layers: Vec<Table>) -> Result<Self> {
        Self::resolve_section(registry, "env", layers)
    }

    /// The `[eval_env]` of `layers`. Unless they name an environment, they change this one.
    fn for_evaluation(&self, registry: &Registry, mut layers: Vec<Table>) -> Result<Self> {
        if !layers.iter().flat_map(Table::keys).any(|key| tidy_key(key) == "name") {
            layers.insert(0, self.section()?.table);
        }
        Self::resolve_section(registry, "eval_env", layers)
    }

    fn resolve_section(registry: &Registry, section: &str, mut layers: Vec<Table>) -> Result<Self> {
        let headers = split_off::<EnvHeader>(&mut layers);
        let mut header = overlay(&EnvHeader::default(), &headers, section, &no_hint)?;
        require_name(&format!("{section}.name"), &header.name, "environments")?;
        let options = Section::undeclared(layers.iter().cloned().fold(Table::new(), merge_tables));
        let foreign = Self { header: header.clone(), own: options, is_foreign: true };
        if registry.foreign_factory(&foreign)?.is_some() {
            return Ok(foreign);
        }
        let env = registry.find_env(&header.name)?;
        header.name = env.names[0].into();
        let keys = all_keys(section, &[EnvHeader::fields(), env.fields.clone()].concat());
        // The registry knows an environment's settings under `env`.
        let renamed = |key: &str| key.replacen("env", section, 1);
        let own = (env.resolve)(&layers, &|key| suggest(&renamed(key), &keys));
        let own = own.map_err(|error| match error {
            Error::Setting { name, problem } => Error::setting(renamed(&name), problem),
            other => other,
        })?;
        Ok(Self { header, own, is_foreign: false })
    }
}

/// Removes the section of an environment, for which its name alone may stand.
fn take_env(layer: &mut Table, section: &str) -> Option<Table> {
    take(layer, section).map(|value| match value {
        Value::Table(settings) => settings,
        name => dotted::assignment("name", name),
    })
}

fn require_name(key: &str, name: &str, choices: &str) -> Result<()> {
    if name.is_empty() {
        return Err(Error::setting(
            key,
            format!("must be set; `swingup list` shows the {choices}"),
        ));
    }
    Ok(())
}

/// Makes a length in episodes replace one in steps, and the reverse, unless `layer` has both.
fn replace_other_length(layer: &mut Table) {
    let has = |name| {
        layer.iter().any(|(key, value)| tidy_key(key) == name && value.as_integer() != Some(0))
    };
    let absent = match (has("steps"), has("episodes")) {
        (true, false) => "episodes",
        (false, true) => "steps",
        _ => return,
    };
    take(layer, absent);
    layer.insert(absent.into(), 0.into());
}

/// Says which algorithms have the `key` that `algorithm` lacks, and which key may have been meant.
fn hint(registry: &Registry, algorithm: &AlgorithmEntry, key: &str) -> String {
    let keys = [
        all_keys("", &[Header::fields(), RunSettings::fields()].concat()),
        all_keys("agent", &algorithm.fields),
        all_keys("env", &EnvHeader::fields()),
        vec!["eval_env".into()],
    ];
    let keys = keys.concat();
    if let Some(translation) = stable_baselines::hint(key, algorithm.name, &keys) {
        return translation;
    }
    let suggestion = suggest(key, &keys);
    let has_key =
        |other: &&AlgorithmEntry| all_keys("agent", &other.fields).contains(&tidy_key(key));
    let owners: Vec<_> =
        registry.algorithms().iter().filter(has_key).map(|other| other.name).collect();
    if owners.is_empty() {
        return suggestion;
    }
    format!(" of {}, but of {}{suggestion}", algorithm.name, owners.join(", "))
}

/// The layers of the preset for a pair. A Gymnasium id has that of the built-in task of that id.
fn find_preset(registry: &Registry, algorithm: &str, env: &EnvConfig) -> Option<Vec<Table>> {
    let name = &env.header.name;
    let env = registry.find_env(name.strip_prefix("gymnasium:").unwrap_or(name)).ok()?.names[0];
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
