//! A trained policy, on NumPy's values.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use swingup::core::{MaskCheck, Rng, Stream};
use swingup::runner::migration::{NOTES_FORMAT, PYTHON_OPTIONS};
use swingup::{Error, nn};

use crate::arrays::{Place, write_rows};
use crate::error::to_python;
use crate::values::Translators;
use crate::{masks, notes};

/// A trained policy. It takes observations as its environment gives them, one or a batch.
#[pyclass(frozen, module = "swingup")]
pub struct Policy {
    translators: Translators,
    is_recurrent: bool,
    inner: Mutex<Inner>,
}

type Question = for<'a> fn(&'a mut nn::Policy, &[f32]) -> swingup::Result<Option<&'a [f32]>>;

/// An observation or a batch, and the action mask if that is not part of it.
type Given<'a, 'py> = (&'a Bound<'py, PyAny>, Option<&'a Bound<'py, PyAny>>);

struct Inner {
    policy: nn::Policy,
    rng: Rng,
}

impl Inner {
    /// The actions for a batch in which each row has a hidden state of its own.
    fn act_recurrent(&mut self, observations: &[f32], sample: bool) -> swingup::Result<Vec<f32>> {
        let spec = self.policy.spec();
        let (rows, masks) =
            (observations.chunks_exact(spec.observations.size()), MaskCheck::new(spec));
        let mut actions = vec![0.0; rows.len() * spec.actions.size()];
        for row in rows {
            let checked = spec.observations.check_observation(row);
            checked.and_then(|()| masks.check(row, |_| !spec.is_game())).map_err(Error::Invalid)?;
        }
        self.policy.decide(observations, sample.then_some(&mut self.rng), &mut actions)?;
        if !actions.iter().all(|entry| entry.is_finite()) {
            return Err(Error::Invalid(
                "an observation is so large that its action is not finite".into(),
            ));
        }
        let (space, mut mapped) = (&self.policy.spec().actions, actions.clone());
        let pairs = actions.chunks_exact(space.size()).zip(mapped.chunks_exact_mut(space.size()));
        pairs.for_each(|(action, mapped)| space.map_action(action, mapped));
        Ok(mapped)
    }
}

impl Policy {
    pub fn new(policy: nn::Policy) -> Self {
        let env = env_settings(&policy);
        let noted = env.get("notes").and_then(|text| notes::read(text.as_str()?, policy.spec()));
        let translators = noted.unwrap_or_else(|| Translators::plain(policy.spec()));
        Self {
            translators,
            is_recurrent: policy.is_recurrent(),
            inner: Mutex::new(Inner { policy, rng: Stream::new(0).rng() }),
        }
    }

    pub fn copy(&self, py: Python) -> nn::Policy {
        self.lock(py).policy.clone()
    }

    fn lock(&self, py: Python) -> MutexGuard<'_, Inner> {
        self.inner.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    /// The length of the batch, if it is one, and a row for each observation.
    fn rows(&self, (observation, mask): Given) -> PyResult<(Option<usize>, Vec<f32>)> {
        let translator = &self.translators.observations;
        let observation = &masks::join(&translator.tree, observation, mask)?;
        let (batch, width) = (translator.batch(observation), translator.flat.size());
        let mut rows = vec![0.0; batch.unwrap_or(1) * width];
        translator
            .read("observation", observation, Place::rows(batch, width), &mut rows)
            .map_err(PyValueError::new_err)?;
        Ok((batch, rows))
    }

    /// Asks about each row, and joins the answers.
    fn ask(
        &self,
        py: Python,
        (batch, rows): (Option<usize>, Vec<f32>),
        mut question: impl FnMut(&mut Inner, &[f32], &mut Vec<f32>) -> swingup::Result<()> + Send,
    ) -> PyResult<(Option<usize>, Vec<f32>)> {
        if self.is_recurrent && batch.is_some_and(|rows| rows > 1) {
            let problem = "a recurrent policy takes a batch only in `act`; ask for one observation";
            return Err(PyValueError::new_err(problem));
        }
        let (width, mut answers) = (self.translators.observations.flat.size(), Vec::new());
        let inner = &mut *self.lock(py);
        let mut all =
            || rows.chunks_exact(width).try_for_each(|row| question(inner, row, &mut answers));
        // For one observation, releasing the GIL would cost more than the answer.
        if batch.is_some() { py.detach(all) } else { all() }.map_err(to_python)?;
        Ok((batch, answers))
    }

    /// A row of numbers for each observation.
    fn table<'py>(
        &self,
        given: Given<'_, 'py>,
        what: &str,
        question: Question,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (batch, rows) = self.ask(given.0.py(), self.rows(given)?, |inner, row, answers| {
            answers.extend(question(&mut inner.policy, row)?.ok_or_else(|| lacks(what))?);
            Ok(())
        })?;
        let width = rows.len() / batch.unwrap_or(1).max(1);
        write_rows(given.0.py(), &[width], "float32", Place::rows(batch, width), &rows)
    }
}

/// The `[env]` section of the run that made `policy`.
pub fn env_settings(policy: &nn::Policy) -> toml::Table {
    policy.origin().env.parse().unwrap_or_default()
}

fn lacks(what: &str) -> Error {
    Error::Invalid(format!("this policy has no {what}"))
}

#[pymethods]
impl Policy {
    /// Read a policy file, or the last policy of a run folder. Loading never runs code.
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        py.detach(|| swingup::load_policy(&path)).map(Self::new).map_err(to_python)
    }

    /// Write a policy file, atomically. A name that ends in `.onnx` or `.h` exports it instead.
    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        let policy = &self.lock(py).policy;
        py.detach(|| policy.save(path)).map_err(to_python)
    }

    /// Write it for use without Swingup, in the format that the name's suffix stands for: `.onnx`
    /// for an ONNX model, or `.h` for a C header.
    fn export(&self, py: Python, path: PathBuf) -> PyResult<()> {
        let policy = &self.lock(py).policy;
        py.detach(|| policy.export(path)).map_err(to_python)
    }

    /// Start an episode: a recurrent policy forgets what it has seen. For a batch, `rows` has a
    /// truth value for each row that says whether its episode starts.
    #[pyo3(signature = (rows = None))]
    fn reset(&self, py: Python, rows: Option<&Bound<PyAny>>) -> PyResult<()> {
        let Some(rows) = rows else {
            self.lock(py).policy.reset();
            return Ok(());
        };
        let starts: Vec<bool> = rows.extract().map_err(|_| {
            PyValueError::new_err(
                "`rows` must hold a bool for each row, as `terminated | truncated` does",
            )
        })?;
        let Inner { policy, rng } = &mut *self.lock(py);
        if self.is_recurrent {
            policy.start_episodes(&starts, rng);
        }
        Ok(())
    }

    /// Whether it has a hidden state, and so must be `reset` for each episode.
    #[getter]
    fn is_recurrent(&self) -> bool {
        self.is_recurrent
    }

    /// The greedy action, as the environment's `step` takes it, or with `sample` a drawn one.
    /// `mask` is the action mask, where the environment gives that beside the observation.
    #[pyo3(signature = (observation, *, mask = None, sample = false))]
    fn act<'py>(
        &self,
        observation: &Bound<'py, PyAny>,
        mask: Option<&Bound<'py, PyAny>>,
        sample: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = observation.py();
        let (batch, actions) = match self.rows((observation, mask))? {
            (batch @ Some(1..), rows) if self.is_recurrent => {
                let inner = &mut *self.lock(py);
                (batch, py.detach(|| inner.act_recurrent(&rows, sample)).map_err(to_python)?)
            }
            rows => self.ask(py, rows, |Inner { policy, rng }, row, answers| {
                answers.extend(if sample { policy.sample(row, rng) } else { policy.act(row) }?);
                Ok(())
            })?,
        };
        let place = Place::rows(batch, actions.len() / batch.unwrap_or(1).max(1));
        match &self.translators.actions {
            game if game.is_game() => game.write_for(observation, place, &actions),
            single => single.write(py, place, &actions),
        }
    }

    /// The critic's value of acting greedily, in the units of the environment's rewards.
    #[pyo3(signature = (observation, *, mask = None))]
    fn value<'py>(
        &self,
        observation: &Bound<'py, PyAny>,
        mask: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (batch, values) =
            self.ask(observation.py(), self.rows((observation, mask))?, |inner, row, answers| {
                answers.push(inner.policy.value(row)?.ok_or_else(|| lacks("critic of its own"))?);
                Ok(())
            })?;
        match batch {
            None => values[0].into_bound_py_any(observation.py()),
            Some(_) => write_rows(observation.py(), &[], "float32", Place::rows(batch, 1), &values),
        }
    }

    /// The probability of each discrete action.
    #[pyo3(signature = (observation, *, mask = None))]
    fn probabilities<'py>(
        &self,
        observation: &Bound<'py, PyAny>,
        mask: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.table((observation, mask), "probabilities", nn::Policy::probabilities)
    }

    /// The value of each discrete action.
    #[pyo3(signature = (observation, *, mask = None))]
    fn action_values<'py>(
        &self,
        observation: &Bound<'py, PyAny>,
        mask: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.table((observation, mask), "action values", nn::Policy::action_values)
    }

    /// Fix the actions that `act` samples from now on. A new policy has seed 0.
    fn seed(&self, py: Python, seed: u64) {
        self.lock(py).rng = Stream::new(seed).rng();
    }

    /// Its weights and its normaliser as NumPy arrays, by the names that its file has.
    fn weights<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, pyo3::types::PyDict>> {
        crate::weights::to_arrays(py, &self.copy(py))
    }

    /// A copy in which these arrays replace the `weights` of the same names and shapes.
    fn with_weights(&self, weights: &Bound<PyAny>) -> PyResult<Self> {
        crate::weights::replace(&self.copy(weights.py()), weights).map(Self::new)
    }

    /// The policy of one agent of a game, which acts on that agent's own observation.
    fn member(&self, py: Python, name: &Bound<PyAny>) -> PyResult<Self> {
        // PettingZoo allows ids of any type, whose text is the name.
        let name = &name.str()?.to_string();
        let member = self.lock(py).policy.member(name).map_err(to_python)?;
        let Some(translators) = self.translators.of_agent(name) else {
            return Ok(Self::new(member));
        };
        let mut origin = member.origin().clone();
        let mut env = env_settings(&member);
        env.insert("notes".into(), notes::write(&translators).into());
        origin.env = env.to_string();
        Ok(Self::new(member.with_origin(origin)))
    }

    /// The `[env]` settings with which it read a Python environment's observations.
    #[getter(_env_options)]
    fn env_options(&self, py: Python) -> Vec<(&'static str, bool)> {
        let env = env_settings(&self.lock(py).policy);
        let notes = env.get("notes").and_then(toml::Value::as_str);
        let is_version_1 = notes.is_some_and(|notes| !notes.contains(NOTES_FORMAT));
        let is_set =
            |&(key, value): &_| is_version_1 || env.get(key) == Some(&toml::Value::Boolean(value));
        PYTHON_OPTIONS.into_iter().filter(is_set).collect()
    }

    fn __repr__(&self, py: Python) -> String {
        let policy = &self.lock(py).policy;
        let (origin, spec) = (policy.origin(), policy.spec());
        format!(
            "<swingup.Policy of {} after {} steps, from {} to {}>",
            origin.algorithm, origin.steps, spec.observations, spec.actions
        )
    }
}
