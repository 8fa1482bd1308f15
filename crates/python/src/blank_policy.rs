//! A blank policy, which `swingup/_sb3.py` fills with a converted model's weights.

use pyo3::prelude::*;
use swingup::core::Scaler;
use swingup::nn::{
    self, Activation, Architecture, Decision, Deviation, GaussianSettings, Head, NetworkSettings,
    Origin, PolicyParts, Weights,
};

use crate::description::Description;
use crate::error::to_python;
use crate::notes;
use crate::policy::Policy;

/// A multilayer perceptron of zeros with no critic, for the spaces of `description`. With
/// `is_squashed` its real actions pass through tanh; otherwise they are clipped, and `deviation` is
/// that of its samples.
#[pyfunction]
#[pyo3(signature = (description, algorithm, *, hidden, uses_tanh, is_squashed, deviation, normalizes))]
pub fn blank_policy(
    description: &str,
    algorithm: String,
    hidden: Vec<usize>,
    uses_tanh: bool,
    is_squashed: bool,
    deviation: f32,
    normalizes: bool,
) -> PyResult<Policy> {
    let Description { spec, translators } = &*Description::parse(description)?;
    let gaussian = GaussianSettings {
        deviation: Deviation::Fixed,
        initial_deviation: deviation,
        ..GaussianSettings::default()
    };
    let head = Head::new(&spec.actions, &gaussian);
    let activation = if uses_tanh { Activation::Tanh } else { Activation::Relu };
    let network = NetworkSettings {
        hidden: hidden.into(),
        convolutions: Vec::new().into(),
        activation,
        ..NetworkSettings::default()
    };
    // The original has read no masks, even where its environment has them.
    let env = toml::toml! { action_masks = false };
    let notes = toml::Table::from_iter([("notes".into(), notes::write(translators).into())]);
    let origin = Origin { algorithm, env: format!("{notes}{env}"), steps: 0 };
    let build = || {
        let usual = network.architecture(&spec.observations)?;
        let zeros = Weights::zeros(&Architecture { outputs: head.outputs(), ..usual })?;
        let scaler = Scaler::without_rewards(&spec.observations, normalizes);
        let decision =
            if is_squashed { Decision::Deterministic } else { Decision::Stochastic(head) };
        nn::Policy::new(PolicyParts { origin, ..PolicyParts::new(spec, &scaler, &zeros, decision) })
    };
    build().map(Policy::new).map_err(to_python)
}
