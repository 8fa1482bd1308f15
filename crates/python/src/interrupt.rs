//! Running Rust without the GIL, while Python's side stays on the calling thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use pyo3::prelude::*;

/// How soon a signal is noticed.
const POLL: Duration = Duration::from_millis(20);

/// A flag that asks a run to save and return.
#[pyclass(frozen, module = "swingup._native")]
#[derive(Default)]
pub struct Stop(pub Arc<AtomicBool>);

#[pymethods]
impl Stop {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    pub fn set(&self) {
        self.0.store(true, Relaxed);
    }
}

impl Stop {
    /// Runs `work`, which may send messages for `listen` to answer with whether to go on. The
    /// first exception of `listen` or of a signal handler stops the work, and is raised after it.
    ///
    /// Work that `is_bound` to this thread runs Python code, and so notices signals itself. Any
    /// other runs on a new thread while this one waits.
    pub fn watch<M: Send, T: Send>(
        &self,
        py: Python,
        is_bound: bool,
        work: impl FnOnce(&mut (dyn FnMut(M) -> bool + Send)) -> T + Send,
        listen: impl Fn(Python, M) -> PyResult<bool> + Sync,
    ) -> PyResult<T> {
        let mut failure = None;
        let mut handle = |message: Option<M>| {
            let outcome = Python::attach(|py| {
                py.check_signals()?;
                message
                    .filter(|_| failure.is_none())
                    .map_or(Ok(true), |message| listen(py, message))
            });
            outcome.unwrap_or_else(|error| {
                failure.get_or_insert(error);
                self.set();
                false
            })
        };
        let result = py.detach(|| {
            if is_bound {
                return work(&mut |message| handle(Some(message)));
            }
            let ((send, messages), (answer, answers)) = (sync_channel(1), sync_channel(1));
            std::thread::scope(|scope| {
                let worker = scope.spawn(move || {
                    work(&mut move |message| {
                        send.send(message).is_ok() && answers.recv() == Ok(true)
                    })
                });
                loop {
                    match messages.recv_timeout(POLL) {
                        Ok(message) => _ = answer.send(handle(Some(message))),
                        Err(RecvTimeoutError::Timeout) => _ = handle(None),
                        Err(RecvTimeoutError::Disconnected) => break,
                    }
                }
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        });
        failure.map_or(Ok(result), Err)
    }
}
