//! `evaluate`.

use std::collections::BTreeMap;

use pyo3::prelude::*;
use swingup::core::settings::{Allowed, Setting};
use swingup::nn;
use swingup::runner::Evaluator;
use toml::Table;

use crate::error::to_python;
use crate::interrupt::Stop;
use crate::policy::{Policy, env_settings};
use crate::registry::Registry;
use crate::settings::{Settings, layers};

/// The fields of an `Evaluation` of `swingup/_evaluate.py`, as a dict.
#[derive(IntoPyObject)]
pub struct Fields {
    mean_return: f64,
    deviation: f64,
    mean_length: f64,
    measures: BTreeMap<String, f64>,
    standard_error: Option<f64>,
    cut_episodes: usize,
    horizon: Option<u32>,
    steps: u64,
    seconds: f64,
    returns: Vec<f64>,
}

/// `settings` are those of the `[env]` section. They change the policy's own, unless they name
/// another environment.
#[pyfunction]
pub fn evaluate(
    py: Python,
    registry: &Registry,
    settings: Settings,
    players: (PyRef<Policy>, Option<PyRef<Policy>>),
    episodes: usize,
    seed: u64,
    sample: bool,
) -> PyResult<Fields> {
    let (policy, against) = players;
    episodes.check("episodes", Allowed::BATCH).map_err(to_python)?;
    let (stop, mut policy) = (Stop::default(), policy.copy(py));
    let (mut against, layers) = (against.map(|other| other.copy(py)), layers(&settings)?);
    let recorded = if_on_own_env(&policy, &layers);
    let (envs, max_steps) = registry.0.environment(recorded, layers).map_err(to_python)?;
    let is_bound = envs(1).map_err(to_python)?.is_bound();
    let work = |_: &mut (dyn FnMut(()) -> bool + Send)| {
        let (stream, mut evaluator) =
            (Evaluator::episodes_of(seed), Evaluator::new(envs, max_steps));
        match &mut against {
            Some(other) => {
                evaluator.evaluate_against(&stop.0, (&mut policy, other), episodes, stream, sample)
            }
            None => evaluator.evaluate_unless(&stop.0, &mut policy, episodes, stream, sample),
        }
    };
    let scored =
        stop.watch(py, is_bound, work, |_, ()| Ok(true))?.map_err(to_python)?.unwrap_or_default();
    Ok(Fields {
        mean_return: scored.mean_return(),
        deviation: scored.deviation(),
        mean_length: scored.mean_length,
        measures: scored.figures(),
        standard_error: scored.standard_error(),
        cut_episodes: scored.cut_episodes,
        horizon: scored.horizon,
        steps: scored.steps,
        seconds: scored.seconds,
        returns: scored.returns,
    })
}

/// `policy`, unless the `layers` of an `[env]` section name another environment than its own.
pub fn if_on_own_env<'a>(policy: &'a nn::Policy, layers: &[Table]) -> Option<&'a nn::Policy> {
    let own = env_settings(policy);
    let mut names = layers.iter().filter_map(|layer| layer.get("name"));
    names.all(|name| Some(name) == own.get("name")).then_some(policy)
}
