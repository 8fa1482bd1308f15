//! `sweep` and `tune`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use swingup::report::Page;
use swingup::runner::Hook;
use swingup::{Config, StartWorker, SweepRequest, SweepWatcher, TuneRequest, Worker};
use toml::Table;

use crate::error::to_python;
use crate::interrupt::Stop;
use crate::registry::Registry;
use crate::settings::{Settings, layers};
use crate::sweep_worker::Process;

/// The arguments of `sweep` in `swingup/_sweep.py`, as a dict.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request<'py> {
    /// Without it, `contents` are the whole experiment.
    subject: Option<Subject>,
    contents: Settings<'py>,
    plan: Settings<'py>,
    changes: Settings<'py>,
    only: Vec<String>,
    out: Option<PathBuf>,
    threads: Option<usize>,
}

#[derive(FromPyObject)]
enum Subject {
    Name(String),
    Algorithms(Vec<String>),
}

/// The verdict as JSON, as text, and the curves as HTML; or nothing if it was stopped. `workers`
/// makes a `SweepWorker`.
#[pyfunction]
pub fn sweep(
    py: Python,
    registry: &Registry,
    request: Request,
    workers: Py<PyAny>,
    watcher: &Bound<PyAny>,
) -> PyResult<Option<(String, String, String)>> {
    let mut sweep = match request.subject {
        None => SweepRequest::new("sweep".into(), Table::new()),
        Some(Subject::Name(name)) => SweepRequest::named(&registry.0, &name).map_err(to_python)?,
        Some(Subject::Algorithms(names)) => SweepRequest::of_algorithms(&names),
    };
    layers(&request.contents)?.into_iter().for_each(|layer| sweep.extend(layer));
    (sweep.plan, sweep.changes) = (layers(&request.plan)?, layers(&request.changes)?);
    (sweep.only, sweep.out) = (request.only, request.out);
    sweep.threads = request.threads.unwrap_or(sweep.threads);

    let result = watched(py, &workers, watcher, |start, listener, stop| {
        sweep.run(&registry.0, Some(start), listener, stop)
    })?;
    result.map(|result| answer(&result.json, result.text, &result.page)).transpose()
}

/// The arguments of `tune` in `swingup/_tune.py`, as a dict.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Search<'py> {
    settings: Settings<'py>,
    space: Settings<'py>,
    plan: Settings<'py>,
    out: Option<PathBuf>,
    threads: Option<usize>,
}

/// The same as [`sweep`] for a search.
#[pyfunction]
pub fn tune(
    py: Python,
    registry: &Registry,
    request: Search,
    workers: Py<PyAny>,
    watcher: &Bound<PyAny>,
) -> PyResult<Option<(String, String, String)>> {
    let Search { settings, space, plan, out, threads } = request;
    let (settings, space, plan) = (layers(&settings)?, layers(&space)?, layers(&plan)?);
    let search = TuneRequest { settings, space, plan, out, threads };
    let result = watched(py, &workers, watcher, |start, listener, stop| {
        search.run(&registry.0, Some(start), listener, stop)
    })?;
    result.map(|result| answer(&result.json, result.text, &result.page)).transpose()
}

fn answer(
    json: &serde_json::Value,
    text: String,
    page: &Page,
) -> PyResult<(String, String, String)> {
    let curves = page.preview().map_err(|error| PyValueError::new_err(error.to_string()))?;
    Ok((json.to_string(), text, curves))
}

/// Calls `run` without the GIL, and with what it needs to reach Python.
fn watched<T: Send>(
    py: Python,
    workers: &Py<PyAny>,
    watcher: &Bound<PyAny>,
    run: impl FnOnce(StartWorker, &Listener, &Arc<AtomicBool>) -> swingup::Result<T> + Send,
) -> PyResult<T> {
    let stop = watcher.getattr("stop")?;
    let (stop, watcher) = (stop.cast::<Stop>()?.get(), watcher.as_unbound());
    let listener = Listener { watcher, stop, failure: OnceLock::new(), workers: Mutex::default() };
    let start = || {
        let process = Process::start(workers)?;
        Python::attach(|py| listener.workers().push(process.0.clone_ref(py)));
        Ok(Box::new(process) as Box<dyn Worker>)
    };
    let result = py.detach(|| run(&start, &listener, &stop.0));
    listener.failure.into_inner().map_or_else(|| result.map_err(to_python), Err)
}

/// Passes lines on to Python, and lets it handle signals.
struct Listener<'a> {
    watcher: &'a Py<PyAny>,
    stop: &'a Stop,
    /// The first exception, such as that of a second Ctrl-C.
    failure: OnceLock<PyErr>,
    workers: Mutex<Vec<Py<PyAny>>>,
}

impl Listener<'_> {
    fn workers(&self) -> std::sync::MutexGuard<'_, Vec<Py<PyAny>>> {
        self.workers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An exception in `call` stops the sweep.
    fn call_python(&self, call: impl FnOnce(Python) -> PyResult<()>) {
        Python::attach(|py| {
            let Err(error) = call(py) else { return };
            _ = self.failure.set(error);
            self.stop.set();
            // Their environments may hang.
            let workers = std::mem::take(&mut *self.workers());
            workers.iter().for_each(|worker| _ = worker.call_method0(py, "kill"));
        });
    }
}

impl SweepWatcher for Listener<'_> {
    fn say(&self, line: &str) {
        self.call_python(|py| self.watcher.call_method1(py, "say", (line,)).map(drop));
    }

    fn follow<'a>(&'a self, _: &'a str, _: &Config) -> Hook<'a> {
        // A run on a built-in environment may have the calling thread too.
        Box::new(|_| {
            self.wait();
            ControlFlow::Continue(())
        })
    }

    fn wait(&self) {
        self.call_python(|py| py.check_signals());
    }
}
