//! One copy of a Python environment.

use std::sync::Arc;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes};
use swingup::core::{EnvSpec, Status, Step};

use crate::Object;
use crate::arrays::{Place, read_numbers};
use crate::description::Description;
use crate::episode_log::EpisodeLog;
use crate::error::WrongOutput;
use crate::info;

/// In the order of `Status` in `swingup/_game.py`.
const STATUSES: [Status; 4] =
    [Status::Playing, Status::Terminated, Status::Truncated, Status::Absent];

/// What a copy's last reset or step gave beside the observation.
#[derive(Clone)]
pub struct Report {
    /// One for each agent.
    pub rewards: Vec<f32>,
    /// One for each agent of a game, and otherwise none.
    pub statuses: Vec<Status>,
    /// The return so far, if the environment keeps its own count.
    pub episode_return: Option<f64>,
    /// The numbers in `info`. A copy in this process is asked for them only when they are needed.
    pub measures: Vec<(String, f32)>,
}

/// An observation's bytes, `terminated`, `truncated` and a [`Report`], as they cross processes.
#[derive(FromPyObject, IntoPyObject)]
pub struct Message<'py>(
    Bound<'py, PyBytes>,
    bool,
    bool,
    Vec<f32>,
    Vec<usize>,
    Option<f64>,
    Vec<(String, f32)>,
);

impl Report {
    pub fn new(spec: &EnvSpec) -> Self {
        let agents = spec.agents();
        let statuses = vec![Status::Playing; if spec.is_game() { agents } else { 0 }];
        Self { rewards: vec![0.0; agents], statuses, episode_return: None, measures: Vec::new() }
    }

    fn pack<'py>(self, py: Python<'py>, observation: &[f32], step: Step) -> Message<'py> {
        let code = |status| STATUSES.iter().position(|known| known == status).unwrap_or(0);
        let Self { rewards, statuses, episode_return, measures } = self;
        let codes = statuses.iter().map(code).collect();
        let bytes = PyBytes::new(py, bytemuck::cast_slice(observation));
        Message(bytes, step.terminated, step.truncated, rewards, codes, episode_return, measures)
    }

    pub fn unpack(&mut self, message: Message, observation: &mut [f32]) -> Step {
        let Message(bytes, terminated, truncated, rewards, codes, total, measures) = message;
        bytemuck::cast_slice_mut(observation).copy_from_slice(bytes.as_bytes());
        (self.rewards, self.episode_return, self.measures) = (rewards, total, measures);
        self.set_statuses(codes);
        Step { reward: self.rewards[0], terminated, truncated }
    }

    fn set_statuses(&mut self, codes: Vec<usize>) {
        self.statuses.iter_mut().zip(codes).for_each(|(status, code)| *status = STATUSES[code]);
    }

    /// A `Game` of `swingup/_game.py` gives its agents' statuses in place of `info`.
    fn read_info(&mut self, info: &Object) -> PyResult<()> {
        if self.statuses.is_empty() {
            self.episode_return = info::recorded_return(info);
        } else {
            self.set_statuses(info.extract()?);
        }
        Ok(())
    }
}

/// An environment that is stepped on flat rows. Python makes these too, in worker processes.
#[pyclass(module = "swingup._native")]
pub struct Instance {
    /// A `Copy` of `swingup/_copies.py`.
    pub copy: Py<PyAny>,
    stepped: Py<PyAny>,
    description: Arc<Description>,
    /// That of the last step.
    info: Py<PyAny>,
    log: EpisodeLog,
    /// The state of the environment's generator before the episode, which is encoded only to save.
    generator: Py<PyAny>,
}

impl Instance {
    pub fn of(copy: Object, description: Arc<Description>) -> PyResult<Self> {
        let (py, stepped) = (copy.py(), copy.getattr("stepped")?.unbind());
        let (info, generator, log) = (py.None(), py.None(), EpisodeLog::default());
        Ok(Self { copy: copy.unbind(), stepped, description, info, log, generator })
    }

    pub fn start(
        &mut self,
        py: Python,
        seed: Option<u32>,
        observation: &mut [f32],
        report: &mut Report,
    ) -> PyResult<()> {
        self.generator = self.copy.call_method0(py, intern!(py, "generator_state"))?;
        let options = [("seed", seed)].into_py_dict(py)?;
        let result = self.stepped.bind(py).call_method(intern!(py, "reset"), (), Some(&options))?;
        let (given, info): (Object, Object) = result
            .extract()
            .map_err(|_| WrongOutput::new_err("`reset` must return (observation, info)"))?;
        self.read_observation(&given, observation)?;
        self.log.begin(seed, observation);
        report.read_info(&info)
    }

    pub fn advance(
        &mut self,
        py: Python,
        action: &[f32],
        observation: &mut [f32],
        report: &mut Report,
    ) -> PyResult<Step> {
        let value = self.description.translators.actions.write(py, Place::ONE, action)?;
        let result = self.stepped.bind(py).call_method1(intern!(py, "step"), (value,))?;
        let (given, reward, terminated, truncated, info): (Object, Object, Object, Object, Object) =
            result.extract().map_err(|_| {
                WrongOutput::new_err(
                    "`step` must return (observation, reward, terminated, truncated, info)",
                )
            })?;
        self.read_observation(&given, observation)?;
        read_numbers(&reward, &mut report.rewards).ok_or_else(|| {
            WrongOutput::new_err(format!("the reward is {reward:?}, not a number"))
        })?;
        report.read_info(&info)?;
        self.info = info.unbind();
        self.log.add(action, observation, &report.rewards);
        Ok(Step {
            reward: report.rewards[0],
            terminated: terminated.is_truthy()?,
            truncated: truncated.is_truthy()?,
        })
    }

    /// The numbers in the `info` of the last step.
    pub fn measures(&self, py: Python) -> Vec<(String, f32)> {
        info::measures(self.info.bind(py))
    }

    fn read_observation(&self, given: &Object, observation: &mut [f32]) -> PyResult<()> {
        let translator = &self.description.translators.observations;
        translator.read("observation", given, Place::ONE, observation).map_err(WrongOutput::new_err)
    }

    fn blank(&self) -> (Vec<f32>, Report) {
        let spec = &self.description.spec;
        (vec![0.0; spec.observations.size()], Report::new(spec))
    }

    /// Whether playing the episode of `log` gives all that it gave before.
    fn replay(&mut self, py: Python, log: &EpisodeLog) -> PyResult<bool> {
        let ((mut observation, mut report), description) = (self.blank(), self.description.clone());
        let space = &description.spec.actions;
        self.copy.call_method1(py, "restore_generator", (PyBytes::new(py, &log.generator),))?;
        self.start(py, log.seed, &mut observation, &mut report)?;
        if self.log.first != log.first {
            return Ok(false);
        }
        for action in log.actions.chunks(space.size()) {
            if space.check_observation(action).is_err() {
                return Ok(false);
            }
            let step = self.advance(py, action, &mut observation, &mut report)?;
            if step.terminated || step.truncated {
                return Ok(false);
            }
        }
        Ok(self.log.all == log.all)
    }
}

#[pymethods]
impl Instance {
    #[new]
    fn new(copy: Object, description: &str) -> PyResult<Self> {
        Self::of(copy, Description::parse(description)?)
    }

    fn reset<'py>(&mut self, py: Python<'py>, seed: Option<u32>) -> PyResult<Message<'py>> {
        let (mut observation, mut report) = self.blank();
        self.start(py, seed, &mut observation, &mut report)?;
        Ok(report.pack(py, &observation, Step::default()))
    }

    fn step<'py>(&mut self, py: Python<'py>, action: &[u8]) -> PyResult<Message<'py>> {
        let (mut observation, mut report) = self.blank();
        let action: Vec<f32> = action.chunks_exact(4).map(bytemuck::pod_read_unaligned).collect();
        let step = self.advance(py, &action, &mut observation, &mut report)?;
        report.measures = self.measures(py);
        Ok(report.pack(py, &observation, step))
    }

    /// The episode so far.
    pub fn save(&self, py: Python) -> PyResult<EpisodeLog> {
        if !self.log.is_whole {
            return Ok(EpisodeLog::default());
        }
        let generator = self.copy.call_method1(py, "encode_state", (&self.generator,))?;
        Ok(EpisodeLog { generator: generator.extract(py)?, ..self.log.clone() })
    }

    /// Plays an episode again, and says whether it went as before.
    pub fn restore(&mut self, py: Python, log: EpisodeLog) -> PyResult<bool> {
        // In an episode that has gone another way, an action may well be refused.
        match self.replay(py, &log) {
            Err(error) if error.is_instance_of::<pyo3::exceptions::PyException>(py) => Ok(false),
            result => result,
        }
    }
}
