//! The algorithm `auto`, which stands for a plain algorithm and settings that suit the task.

mod recipes;

use swingup_core::settings::Setting;
use swingup_core::{EnvSpec, Result};
use swingup_nn::Policy;
use swingup_runner::{EnvFactory, RunFolder, RunSettings, Session};
use toml::{Table, Value};

use crate::config::overlay::{no_hint, overlay, take_section, to_table};
use crate::config::program::Request;
use crate::config::{EnvConfig, dotted, names, text};
use crate::{Config, Registry};

pub(crate) const NAME: &str = "auto";
pub(crate) const SUMMARY: &str = "The best guess for the task's spaces and the run's length";

/// The steps that an episode is taken to have, where a run counts episodes that have no time limit.
const ASSUMED_EPISODE: u64 = 200;

/// What [`Trainer::auto`](crate::Trainer::auto) has in place of an algorithm.
#[derive(Clone, Copy, Debug)]
pub struct AutoAlgorithm;

pub(crate) fn is_named(name: &str) -> bool {
    names::are_alike(name, NAME)
}

/// The layer of settings, algorithm included, that `auto` stands for in a `run` on `env`. Only the
/// spaces, the time limit, the run's length and whether it has memory count: never a name.
pub(crate) fn recipe(envs: &EnvFactory, env: &EnvConfig, run: &RunSettings) -> Result<Table> {
    let spec = envs(1)?.spec();
    let spec = EnvSpec { max_steps: env.header.max_steps.given().or(spec.max_steps), ..spec };
    spec.check()?;
    let episode = spec.max_steps.map_or(ASSUMED_EPISODE, u64::from);
    let lengths = [run.steps, run.episodes.saturating_mul(episode)];
    let steps = lengths.into_iter().filter(|&steps| steps > 0).min();
    let steps = steps.unwrap_or(RunSettings::default().steps);
    Ok(recipes::choose(&spec, steps, run.network.recurrent))
}

/// The settings of a Rust program's run: the recipe, or those of the run that it resumes, and over
/// them what the program has changed from the defaults.
pub(crate) fn config_of_program(request: Request) -> Result<Config> {
    let mut base = match request.resumed {
        Some(folder) => text::read(&folder.join(RunFolder::CONFIG))?,
        None => recipe(request.envs, &request.env, &request.run)?,
    };
    let registry = Registry::built_in();
    let algorithm =
        registry.find_algorithm(base.get("algorithm").and_then(Value::as_str).unwrap_or(""))?;
    let agent = (algorithm.resolve)(&[take_section(&mut base, "agent")?], &no_hint)?;
    base.retain(|key, _| RunSettings::fields().iter().any(|field| field.name == key));

    let defaults = to_table(&RunSettings::default())?;
    let mut changes = dotted::flatten("", &to_table(&request.run)?);
    changes.retain(|(key, value)| key == "steps" || dotted::get(&defaults, key) != Some(value));
    let layers = changes.iter().map(|(key, value)| dotted::assignment(key, value.clone()));
    let layers = Vec::from_iter([base].into_iter().chain(layers));
    let run = overlay(&algorithm.of_type.run, &layers, "", &no_hint)?;
    let given = Some(changes.into_iter().map(|(key, _)| key).collect());
    Request { run, ..request }.config(algorithm.name, algorithm.of_type.clone(), agent, given)
}

/// The session of such settings.
pub(crate) fn session(config: &Config, envs: EnvFactory, init: Option<&Policy>) -> Result<Session> {
    (Registry::built_in().find_algorithm(&config.header.algorithm)?.session)(config, envs, init)
}
