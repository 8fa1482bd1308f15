//! A batch of Python environments, in this process or in others.

use std::sync::Arc;
use std::time::Duration;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use swingup::core::{
    Archive, BatchEnv, CopyError, EnvResult, EnvSpec, Frame, Goals, Remote, Rng, Status, Step,
};
use swingup::{Error, Result};

use crate::episode_log::{EpisodeLog, visit_seed};
use crate::error::{raised, raised_in};
use crate::instance::{Instance, Message, Report};
use crate::opener::Opener;
use crate::seeding::Seeding;
use crate::{frames, info};

/// Its environments are made by its first reset, since some batches are only asked for `spec`.
pub struct Batch {
    opener: Arc<Opener>,
    /// Its copies, if they are in this process.
    instances: Vec<Instance>,
    /// Otherwise a `Link` of `swingup/_links.py` for each.
    links: Vec<Py<PyAny>>,
    /// Whether the links have been sent the request of the next `reset` or `step`.
    has_sent: bool,
    /// The copies that were lost in the last step, and have been replaced.
    replaced: Vec<usize>,
    seeding: Vec<Seeding>,
    reports: Vec<Report>,
}

impl Batch {
    pub fn new(opener: Arc<Opener>, copies: usize) -> Self {
        Self {
            reports: vec![Report::new(&opener.description.spec); copies],
            opener,
            instances: Vec::new(),
            links: Vec::new(),
            has_sent: false,
            replaced: Vec::new(),
            seeding: vec![Seeding::default(); copies],
        }
    }

    fn reset_here(
        &mut self,
        py: Python,
        copy: usize,
        rng: &mut Rng,
        observation: &mut [f32],
    ) -> PyResult<()> {
        let seed = self.seeding[copy].seed(rng);
        while self.instances.len() <= copy {
            let opened = self.opener.open(py, seed)?;
            self.instances.push(Instance::of(opened, self.opener.description.clone())?);
        }
        self.instances[copy].start(py, seed, observation, &mut self.reports[copy])
    }

    /// Takes one link's reply, and says whether it comes from a new copy.
    fn receive(
        &mut self,
        py: Python,
        copy: usize,
        observation: &mut [f32],
    ) -> PyResult<(Step, bool)> {
        let reply = self.links[copy].bind(py).call_method0(intern!(py, "receive"))?;
        let (message, is_new): (Message, bool) = reply.extract()?;
        Ok((self.reports[copy].unpack(message, observation), is_new))
    }

    fn episode_log(&self, py: Python, copy: usize) -> PyResult<EpisodeLog> {
        match self.instances.get(copy) {
            Some(instance) => instance.save(py),
            None => {
                let log = self.links[copy].call_method1(py, "ask", ("save",))?;
                Ok(log.extract::<Option<_>>(py)?.unwrap_or_default())
            }
        }
    }

    /// Replays each copy's episode, and says whether all went as before.
    fn restore(&mut self, py: Python, logs: Vec<EpisodeLog>) -> PyResult<bool> {
        if !self.opener.is_remote {
            let mut pairs = self.instances.iter_mut().zip(logs);
            return pairs
                .try_fold(true, |all, (instance, log)| Ok(all && instance.restore(py, log)?));
        }
        for (link, log) in self.links.iter().zip(logs) {
            link.call_method1(py, "send", ("restore", log))?;
        }
        self.links.iter().try_fold(true, |all, link| {
            let (is_same, is_new): (Bound<PyAny>, bool) =
                link.bind(py).call_method0("receive")?.extract()?;
            Ok(all && !is_new && is_same.is_truthy()?)
        })
    }
}

impl BatchEnv for Batch {
    fn spec(&self) -> EnvSpec {
        self.opener.description.spec.clone()
    }

    fn copies(&self) -> usize {
        self.reports.len()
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

    fn remote(&mut self) -> Option<&mut dyn Remote> {
        if self.opener.is_remote { Some(self) } else { None }
    }

    fn reset(
        &mut self,
        which: &[bool],
        rngs: &mut [Rng],
        observations: &mut [f32],
    ) -> Result<(), CopyError> {
        if self.opener.is_remote && !self.has_sent {
            self.send_reset(which, rngs)?;
        }
        self.has_sent = false;
        let rows = observations.chunks_exact_mut(self.opener.description.spec.observations.size());
        Python::attach(|py| {
            rows.enumerate().filter(|&(copy, _)| which[copy]).try_for_each(|(copy, row)| {
                match self.opener.is_remote {
                    true => self.receive(py, copy, row).map(drop),
                    false => self.reset_here(py, copy, &mut rngs[copy], row),
                }
                .map_err(raised_in(copy))
            })
        })
    }

    fn step(
        &mut self,
        actions: &[f32],
        _: &mut [Rng],
        observations: &mut [f32],
        steps: &mut [Step],
    ) -> Result<(), CopyError> {
        if self.opener.is_remote && !self.has_sent {
            self.send_step(actions)?;
        }
        self.has_sent = false;
        self.replaced.clear();
        let rows = observations.chunks_exact_mut(observations.len() / steps.len());
        let rows = rows.zip(actions.chunks_exact(actions.len() / steps.len()));
        Python::attach(|py| {
            rows.enumerate().try_for_each(|(copy, (row, action))| {
                steps[copy] = match self.instances.get_mut(copy) {
                    Some(instance) => instance.advance(py, action, row, &mut self.reports[copy]),
                    None => self.receive(py, copy, row).map(|(step, is_new)| {
                        self.replaced.extend(is_new.then_some(copy));
                        step
                    }),
                }
                .map_err(raised_in(copy))?;
                Ok(())
            })
        })
    }

    fn unplayed(&self) -> &[usize] {
        &self.replaced
    }

    fn rewards(&self, copy: usize) -> &[f32] {
        if self.opener.description.spec.is_game() { &self.reports[copy].rewards } else { &[] }
    }

    fn statuses(&self, copy: usize) -> &[Status] {
        &self.reports[copy].statuses
    }

    fn show_state(&mut self) {
        if let Some(opener) = self.opener.with_state.clone() {
            self.opener = opener;
        }
    }

    fn episode_return(&self, copy: usize) -> Option<f64> {
        self.reports[copy].episode_return
    }

    fn measure(&self, copy: usize, record: &mut dyn FnMut(&'static str, f32)) {
        match self.instances.get(copy) {
            Some(instance) => info::record_all(&Python::attach(|py| instance.measures(py)), record),
            None => info::record_all(&self.reports[copy].measures, record),
        }
    }

    fn render(&self, copy: usize) -> EnvResult<Option<Frame>> {
        let Some(instance) = self.instances.get(copy) else { return Ok(None) };
        Python::attach(|py| frames::render(&instance.copy.bind(py).getattr("env")?)).map_err(raised)
    }

    fn visit(&mut self, archive: &mut Archive) -> Result<bool> {
        let is_open = self.instances.len() + self.links.len() == self.copies();
        if !is_open || archive.lacks("episodes") {
            return Ok(false);
        }
        let failed = |error| Error::Env { worker: 0, step: 0, cause: raised(error) };
        let mut logs = vec![EpisodeLog::default(); self.copies()];
        if !archive.is_loading() {
            let all = |py: Python| -> PyResult<_> {
                (0..logs.len()).map(|copy| self.episode_log(py, copy)).collect()
            };
            logs = Python::attach(all).map_err(failed)?;
        }
        archive.field("episodes", &mut logs)?;
        let mut seeding = self.seeding.clone();
        seeding.iter_mut().try_for_each(|own| visit_seed(archive, "draws", &mut own.next_draw))?;
        let is_whole = logs.iter().all(|log| log.is_whole);
        if !archive.is_loading() {
            return Ok(is_whole);
        }
        let is_restored =
            is_whole && Python::attach(|py| self.restore(py, logs)).map_err(failed)?;
        // Episodes that start anew get new seeds.
        self.seeding = if is_restored { seeding } else { vec![Seeding::default(); seeding.len()] };
        Ok(is_restored)
    }
}

impl Remote for Batch {
    fn send_reset(&mut self, which: &[bool], rngs: &mut [Rng]) -> Result<(), CopyError> {
        self.has_sent = true;
        Python::attach(|py| {
            (0..which.len()).filter(|&copy| which[copy]).try_for_each(|copy| {
                let seed = self.seeding[copy].seed(&mut rngs[copy]);
                while self.links.len() <= copy {
                    self.links.push(self.opener.open(py, seed).map_err(raised_in(copy))?.unbind());
                }
                let sent = self.links[copy].call_method1(py, intern!(py, "send"), ("reset", seed));
                sent.map(drop).map_err(raised_in(copy))
            })
        })
    }

    fn send_step(&mut self, actions: &[f32]) -> Result<(), CopyError> {
        self.has_sent = true;
        let actions = actions.chunks_exact(actions.len() / self.links.len());
        Python::attach(|py| {
            self.links.iter().zip(actions).enumerate().try_for_each(|(copy, (link, action))| {
                let request = (intern!(py, "step"), PyBytes::new(py, bytemuck::cast_slice(action)));
                link.call_method1(py, intern!(py, "send"), request)
                    .map(drop)
                    .map_err(raised_in(copy))
            })
        })
    }

    fn has_replied(&self) -> bool {
        Python::attach(|py| {
            let flag =
                |link: &Py<PyAny>| link.bind(py).getattr(intern!(py, "is_ready"))?.is_truthy();
            self.links.iter().all(|link| flag(link).unwrap_or(true))
        })
    }

    fn wait_for_replies(&self, timeout: Duration) -> Result<(), CopyError> {
        let Some(link) = self.links.first() else { return Ok(()) };
        Python::attach(|py| {
            link.call_method1(py, intern!(py, "wait"), (timeout.as_secs_f64(),)).map(drop)
        })
        .map_err(raised_in(0))
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        Python::attach(|py| {
            let copies = self.instances.drain(..).map(|instance| instance.copy);
            copies
                .chain(self.links.drain(..))
                .for_each(|opened| self.opener.close(opened.bind(py)));
        });
    }
}
