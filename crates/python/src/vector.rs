//! A vector environment, which steps all its copies in one call and may reset them by itself.

use std::sync::Arc;

use numpy::PyArray1;
use pyo3::intern;
use pyo3::prelude::*;
use swingup::core::{BatchEnv, CopyError, EnvResult, EnvSpec, Frame, Goals, Rng, Step};

use crate::Object;
use crate::arrays::{Place, read_numbers};
use crate::error::{WrongOutput, raised, raised_in};
use crate::instance::Report;
use crate::opener::Opener;
use crate::seeding::Seeding;
use crate::{frames, info};

/// Gymnasium's `AutoresetMode`: what follows the end of an episode.
#[derive(Clone, Copy, PartialEq)]
enum Autoreset {
    /// The next step ignores the action, and gives the first observation.
    NextStep,
    /// The step gives the first observation, and the last is in its `info`.
    SameStep,
    /// The caller resets the copy.
    Disabled,
}

/// It is made by its first reset, since some batches are only asked for `spec`.
pub struct VectorBatch {
    opener: Arc<Opener>,
    /// A `Vector` of `swingup/_vector.py`.
    vector: Option<Py<PyAny>>,
    autoreset: Autoreset,
    seeding: Seeding,
    /// The observations that the environment gave last.
    latest: Vec<f32>,
    rewards: Vec<f32>,
    terminated: Vec<bool>,
    truncated: Vec<bool>,
    unplayed: Vec<usize>,
    /// Those of episodes that have ended.
    reports: Vec<Report>,
}

impl VectorBatch {
    pub fn new(opener: Arc<Opener>, copies: usize) -> Self {
        Self {
            reports: vec![Report::new(&opener.description.spec); copies],
            opener,
            vector: None,
            autoreset: Autoreset::NextStep,
            seeding: Seeding::default(),
            latest: Vec::new(),
            rewards: vec![0.0; copies],
            terminated: vec![false; copies],
            truncated: vec![false; copies],
            unplayed: Vec::with_capacity(copies),
        }
    }

    fn width(&self) -> usize {
        self.opener.description.spec.observations.size()
    }

    fn has_ended(&self, copy: usize) -> bool {
        self.terminated[copy] || self.truncated[copy]
    }

    fn opened<'py>(&mut self, py: Python<'py>, seed: Option<u32>) -> PyResult<Object<'py>> {
        if let Some(vector) = &self.vector {
            return Ok(vector.bind(py).clone());
        }
        let vector = self.opener.open(py, seed)?;
        self.vector = Some(vector.clone().unbind());
        self.latest.resize(self.copies() * self.width(), 0.0);
        self.autoreset = match vector.getattr("autoreset_mode")?.extract()? {
            "SameStep" => Autoreset::SameStep,
            "Disabled" => Autoreset::Disabled,
            _ => Autoreset::NextStep,
        };
        Ok(vector)
    }

    fn read_latest(&mut self, observations: &Object) -> PyResult<()> {
        let place = Place::rows(Some(self.copies()), self.width());
        let translator = &self.opener.description.translators.observations;
        let read = translator.read("batch of observations", observations, place, &mut self.latest);
        read.map_err(WrongOutput::new_err)
    }

    /// Brings `latest` to the first observations of the copies in `which`, as far as that can be.
    fn restart(&mut self, py: Python, which: &[bool], seed: Option<u32>) -> PyResult<()> {
        let vector = self.opened(py, seed)?;
        let is_cut = |copy| which[copy] && !self.has_ended(copy);
        if seed.is_some() || (0..which.len()).all(is_cut) {
            self.terminated.fill(false);
            self.truncated.fill(false);
            self.read_latest(&vector.call_method1("reset", (seed,))?.get_item(0)?)
        } else if self.autoreset == Autoreset::Disabled {
            let which = PyArray1::from_slice(py, which);
            self.read_latest(&vector.call_method1(intern!(py, "reset_some"), (which,))?)
        } else {
            Ok(())
        }
    }

    /// Steps the environment, and says whether its `info` holds anything.
    fn advance(&mut self, vector: &Object, actions: &[f32]) -> PyResult<bool> {
        let (py, copies) = (vector.py(), self.copies());
        let place = Place::rows(Some(copies), actions.len() / copies);
        let actions = self.opener.description.translators.actions.write(py, place, actions)?;
        let (observations, rewards, terminated, truncated, has_info): (_, _, _, _, bool) =
            vector.call_method1(intern!(py, "step"), (actions,))?.extract()?;
        self.read_latest(&observations)?;
        let wrong = |what| {
            WrongOutput::new_err(format!("the {what} should be an array of {copies} numbers"))
        };
        read_numbers(&rewards, &mut self.rewards).ok_or_else(|| wrong("rewards"))?;
        read_numbers(&terminated, &mut self.terminated).ok_or_else(|| wrong("terminations"))?;
        read_numbers(&truncated, &mut self.truncated).ok_or_else(|| wrong("truncations"))?;
        Ok(has_info)
    }

    /// Takes the last `info` and the true last observation of an episode.
    fn end_episode(
        &mut self,
        vector: &Object,
        (copy, has_info): (usize, bool),
        observation: &mut [f32],
    ) -> PyResult<()> {
        let (py, report) = (vector.py(), &mut self.reports[copy]);
        let info =
            has_info.then(|| vector.call_method1(intern!(py, "last_info"), (copy,))).transpose()?;
        report.episode_return = info.as_ref().and_then(info::recorded_return);
        report.measures = info.as_ref().map(info::measures).unwrap_or_default();
        if self.autoreset != Autoreset::SameStep {
            return Ok(());
        }
        let last = vector.call_method1(intern!(py, "last_observation"), (copy,))?;
        let translator = &self.opener.description.translators.observations;
        translator
            .read("last observation", &last, Place::ONE, observation)
            .map_err(WrongOutput::new_err)
    }
}

impl BatchEnv for VectorBatch {
    fn spec(&self) -> EnvSpec {
        self.opener.description.spec.clone()
    }

    fn copies(&self) -> usize {
        self.reports.len()
    }

    fn has_fixed_copies(&self) -> bool {
        true
    }

    fn is_bound(&self) -> bool {
        true
    }

    fn notes(&self) -> String {
        self.opener.notes()
    }

    fn fingerprint(&self) -> Option<String> {
        self.opener.fingerprint.clone()
    }

    fn goals(&self) -> Option<Goals> {
        self.opener.goals()
    }

    /// Under autoreset, a copy that evaluation has cut while others go on just goes on too.
    fn reset(
        &mut self,
        which: &[bool],
        rngs: &mut [Rng],
        observations: &mut [f32],
    ) -> Result<(), CopyError> {
        let seed = which[0].then(|| self.seeding.seed(&mut rngs[0])).flatten();
        Python::attach(|py| self.restart(py, which, seed)).map_err(raised_in(0))?;
        let width = self.width();
        let mask = self.opener.description.spec.observations.mask_entries().unwrap_or_default();
        for copy in (0..which.len()).filter(|&copy| which[copy]) {
            let row = &mut observations[copy * width..][..width];
            row.copy_from_slice(&self.latest[copy * width..][..width]);
            if self.autoreset == Autoreset::NextStep && self.has_ended(copy) {
                // The agent must act on this last observation, although that will be ignored.
                row[mask.clone()].fill(1.0);
            }
        }
        Ok(())
    }

    fn step(
        &mut self,
        actions: &[f32],
        _: &mut [Rng],
        observations: &mut [f32],
        steps: &mut [Step],
    ) -> Result<(), CopyError> {
        self.unplayed.clear();
        if self.autoreset == Autoreset::NextStep {
            let ended = |&copy: &usize| self.terminated[copy] || self.truncated[copy];
            self.unplayed.extend((0..steps.len()).filter(ended));
        }
        Python::attach(|py| {
            let vector = self.opened(py, None).map_err(raised_in(0))?;
            let has_info = self.advance(&vector, actions).map_err(raised_in(0))?;
            observations.copy_from_slice(&self.latest);
            for (copy, row) in observations.chunks_exact_mut(self.width()).enumerate() {
                let (terminated, truncated) = (self.terminated[copy], self.truncated[copy]);
                steps[copy] = Step { reward: self.rewards[copy], terminated, truncated };
                if terminated || truncated {
                    self.end_episode(&vector, (copy, has_info), row).map_err(raised_in(copy))?;
                } else {
                    self.reports[copy].episode_return = None;
                    self.reports[copy].measures.clear();
                }
            }
            Ok(())
        })
    }

    fn unplayed(&self) -> &[usize] {
        &self.unplayed
    }

    fn episode_return(&self, copy: usize) -> Option<f64> {
        self.reports[copy].episode_return
    }

    /// Only the first copy.
    fn render(&self, copy: usize) -> EnvResult<Option<Frame>> {
        let Some(vector) = self.vector.as_ref().filter(|_| copy == 0) else { return Ok(None) };
        Python::attach(|py| frames::render(&vector.bind(py).getattr("env")?)).map_err(raised)
    }

    fn measure(&self, copy: usize, record: &mut dyn FnMut(&'static str, f32)) {
        info::record_all(&self.reports[copy].measures, record);
    }
}

impl Drop for VectorBatch {
    fn drop(&mut self) {
        if let Some(vector) = self.vector.take() {
            Python::attach(|py| self.opener.close(vector.bind(py)));
        }
    }
}
