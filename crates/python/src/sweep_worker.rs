//! The processes that carry out the runs of a sweep or a search on Python's environments.

use std::path::Path;

use pyo3::prelude::*;
use swingup::runner::{Hook, Progress};
use swingup::{Error, Worker};

use crate::train::Counters;

/// A `SweepWorker` of `swingup/_sweep_worker.py`.
pub struct Process(pub Py<PyAny>);

#[derive(FromPyObject)]
enum Message {
    Failure(String),
    Progress(Counters),
}

impl Process {
    /// `make` makes a `SweepWorker`.
    pub fn start(make: &Py<PyAny>) -> swingup::Result<Self> {
        Python::attach(|py| make.call0(py)).map(Self).map_err(|error| {
            Error::Invalid(format!(
                "no process starts for the runs ({error}); one thread needs none"
            ))
        })
    }
}

impl Worker for Process {
    fn run(&mut self, folder: &Path, threads: usize, mut hook: Hook) -> swingup::Result<()> {
        let failed = |error: PyErr| Error::Invalid(format!("its process has failed: {error}"));
        Python::attach(|py| self.0.call_method1(py, "begin", (folder, threads))).map_err(failed)?;
        loop {
            let message = Python::attach(|py| self.0.call_method0(py, "receive")?.extract(py));
            let mut at = Progress::default();
            (at.steps, at.episodes, at.updates, at.seconds, at.recent_return) =
                match message.map_err(failed)? {
                    None => return Ok(()),
                    Some(Message::Failure(reason)) => return Err(Error::Invalid(reason)),
                    Some(Message::Progress(counters)) => counters,
                };
            let go_on = hook(&at).is_continue();
            Python::attach(|py| self.0.call_method1(py, "answer", (go_on,))).map_err(failed)?;
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        Python::attach(|py| {
            if let Err(error) = self.0.call_method0(py, "close") {
                error.write_unraisable(py, Some(self.0.bind(py)));
            }
        });
    }
}
