//! One copy of a built-in environment, for `swingup.make`.

use std::sync::{Mutex, PoisonError};

use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use swingup::core::{BatchEnv, CopyError, EnvSpec, Rng, Space, Step, Stream};

use crate::arrays::Place;
use crate::error::to_python;
use crate::registry::Registry;
use crate::settings::{Settings, layers};
use crate::values::Translators;

#[pyclass(module = "swingup._native")]
pub struct BuiltIn {
    /// Never locked: it only makes the class `Sync`.
    env: Mutex<Box<dyn BatchEnv>>,
    spec: EnvSpec,
    translators: Translators,
    rng: [Rng; 1],
    /// A game's ends with its global state, if it has one.
    observation: Vec<f32>,
    steps: u32,
}

fn failed(error: CopyError) -> PyErr {
    PyValueError::new_err(error.cause.to_string())
}

impl BuiltIn {
    fn env(&mut self) -> &dyn BatchEnv {
        &**self.env.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl BuiltIn {
    /// `settings` are those of the `[env]` section.
    #[new]
    fn new(registry: &Registry, settings: Settings) -> PyResult<Self> {
        let (envs, max_steps) =
            registry.0.environment(None, layers(&settings)?).map_err(to_python)?;
        let mut env = envs(1).map_err(to_python)?;
        let mut spec = env.spec();
        env.show_state();
        let observation = vec![0.0; env.spec().observations.size()];
        spec.max_steps = max_steps.or(spec.max_steps);
        Ok(Self {
            env: Mutex::new(env),
            translators: Translators::plain(&spec),
            rng: [Stream::new(0).rng()],
            observation,
            steps: 0,
            spec,
        })
    }

    /// Its spaces and time limit, as JSON.
    #[getter]
    fn spec(&self) -> String {
        serde_json::json!(self.spec).to_string()
    }

    fn reset<'py>(&mut self, py: Python<'py>, seed: u64) -> PyResult<Bound<'py, PyAny>> {
        (self.rng, self.steps) = ([Stream::new(seed).rng()], 0);
        let env = self.env.get_mut().unwrap_or_else(PoisonError::into_inner);
        env.reset(&[true], &mut self.rng, &mut self.observation).map_err(failed)?;
        self.translators.observations.write(py, Place::ONE, &self.observation)
    }

    /// The observation, each agent's reward, `terminated` and `truncated`.
    fn step<'py>(
        &mut self,
        action: &Bound<'py, PyAny>,
    ) -> PyResult<(Bound<'py, PyAny>, Vec<f32>, bool, bool)> {
        let (mut flat, mut steps) = (vec![0.0; self.spec.actions.size()], [Step::default()]);
        self.translators
            .actions
            .read("action", action, Place::ONE, &mut flat)
            .map_err(PyValueError::new_err)?;
        self.spec.actions.check_observation(&flat).map_err(|_| {
            PyValueError::new_err(format!(
                "the action is {action:?}, but the environment takes {}",
                self.spec.actions
            ))
        })?;
        for part in self.spec.actions.leaves() {
            let Space::Box { low, high } = part.space else { continue };
            for (number, (&low, &high)) in flat[part.entries].iter_mut().zip(low.iter().zip(high)) {
                *number = number.clamp(low, high);
            }
        }
        let env = self.env.get_mut().unwrap_or_else(PoisonError::into_inner);
        env.step(&flat, &mut self.rng, &mut self.observation, &mut steps).map_err(failed)?;
        self.steps = self.steps.saturating_add(1);
        let [Step { reward, terminated, truncated }] = steps;
        Ok((
            self.translators.observations.write(action.py(), Place::ONE, &self.observation)?,
            if self.spec.is_game() { env.rewards(0).to_vec() } else { vec![reward] },
            terminated,
            truncated || self.spec.max_steps.is_some_and(|most| self.steps >= most),
        ))
    }

    /// A game's global state, or else the observations of all its agents.
    fn state<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f32>> {
        let (observations, state) = self.observation.split_at(self.spec.observations.size());
        PyArray1::from_slice(py, if state.is_empty() { observations } else { state })
    }

    /// The position of a game that takes turns.
    fn text(&mut self) -> Option<String> {
        self.env().text(0)
    }

    /// Those of the episode that has just ended.
    fn measures(&mut self) -> Vec<(&'static str, f32)> {
        let mut all = Vec::new();
        self.env().measure(0, &mut |name, value| all.push((name, value)));
        all
    }

    #[getter]
    fn has_goals(&mut self) -> bool {
        self.env().goals().is_some()
    }

    /// The reward and the termination for a pair of goals, or an array of each for a batch.
    fn goals<'py>(
        &mut self,
        achieved: &Bound<'py, PyAny>,
        desired: &Bound<'py, PyAny>,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        let goals = self.env().goals();
        let (Some(goals), Some((goal, _))) = (goals, self.spec.observations.part("achieved_goal"))
        else {
            return Err(PyValueError::new_err("the environment has no goals"));
        };
        let spec = EnvSpec { observations: goal.clone(), ..self.spec.clone() };
        let translator = Translators::plain(&spec).observations;
        let (py, batch) = (achieved.py(), translator.batch(achieved));
        let read = |what, value| {
            let mut rows = vec![0.0; batch.unwrap_or(1) * goal.size()];
            let read = translator.read(what, value, Place::rows(batch, goal.size()), &mut rows);
            read.map(|()| rows).map_err(PyValueError::new_err)
        };
        let mut steps = vec![Step::default(); batch.unwrap_or(1)];
        goals
            .outcomes(
                &read("achieved goal", achieved)?,
                &read("desired goal", desired)?,
                &mut steps,
            )
            .map_err(|cause| PyValueError::new_err(cause.to_string()))?;
        let rewards = PyArray1::from_iter(py, steps.iter().map(|step| f64::from(step.reward)));
        let terminated = PyArray1::from_iter(py, steps.iter().map(|step| step.terminated));
        match batch {
            Some(_) => Ok((rewards.into_any(), terminated.into_any())),
            None => Ok((rewards.get_item(0)?, terminated.get_item(0)?)),
        }
    }
}
