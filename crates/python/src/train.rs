//! `train`, `resume`, and the runs of a sweep's workers.

use std::ops::ControlFlow;
use std::path::PathBuf;

use pyo3::prelude::*;
use swingup::core::limits;
use swingup::core::settings::{Allowed, Setting};
use swingup::runner::{Progress, RunFolder, RunOptions};
use swingup::{Config, Launch, Out};

use crate::demonstrations::Demonstrations;
use crate::error::to_python;
use crate::interrupt::Stop;
use crate::policy::Policy;
use crate::registry::Registry;
use crate::settings::{Settings, layers};

/// The last policy, the best one, the summary as JSON and as text, whether the run finished, and
/// the text of its metrics.
type Outcome = (Policy, Policy, String, String, bool, String);
/// A `Counters` of `swingup/_watcher.py`.
pub type Counters = (u64, u64, u64, f64, Option<f64>);

/// `out` is a folder, or else whether to make one. `watcher` is a `Watcher` of
/// `swingup/_watcher.py`.
#[pyfunction]
pub fn train(
    registry: &Registry,
    settings: Settings,
    init: Option<&Policy>,
    demonstrations: Option<PyRefMut<Demonstrations>>,
    out: &Bound<PyAny>,
    watcher: &Bound<PyAny>,
) -> PyResult<Outcome> {
    let out = match out.extract::<bool>() {
        Ok(true) => Out::New,
        Ok(false) => Out::Memory,
        Err(_) => Out::Folder(out.extract()?),
    };
    let (layers, init) = (layers(&settings)?, init.map(|policy| policy.copy(watcher.py())));
    let demonstrations = demonstrations.map(|mut given| std::mem::take(&mut given.0));
    run_watched(registry, watcher, || {
        let config = Config::resolve(&registry.0, layers)?;
        let config = demonstrations.into_iter().fold(config, Config::with_demonstrations);
        Launch::train(&registry.0, config, init.as_ref(), out)
    })
}

#[pyfunction]
pub fn resume(
    registry: &Registry,
    settings: Settings,
    folder: PathBuf,
    watcher: &Bound<PyAny>,
) -> PyResult<Outcome> {
    let layers = layers(&settings)?;
    run_watched(registry, watcher, || Launch::resume(&registry.0, &folder, layers))
}

/// Carries out a run of a sweep, in a worker's process.
#[pyfunction]
pub fn run_prepared(
    registry: &Registry,
    folder: PathBuf,
    watcher: &Bound<PyAny>,
) -> PyResult<Outcome> {
    run_watched(registry, watcher, || Launch::prepared(&registry.0, &folder))
}

/// Runs what `prepare` gives, and reports to `watcher` on the calling thread.
fn run_watched(
    registry: &Registry,
    watcher: &Bound<PyAny>,
    prepare: impl FnOnce() -> swingup::Result<Launch> + Send,
) -> PyResult<Outcome> {
    let py = watcher.py();
    let given: Option<usize> = watcher.getattr("threads")?.extract()?;
    if let Some(threads) = given {
        threads.check("threads", Allowed::count(limits::THREADS)).map_err(to_python)?;
    }
    let mut launch = py.detach(prepare).map_err(to_python)?;
    let threads = launch.threads(given);
    let settings = launch.config().to_toml().map_err(to_python)?;
    let folder = launch.folder().map(PathBuf::from);
    // Evaluation opens its copies later.
    let stop = watcher.call_method1("begin", (settings, &folder, registry.copies(py)?))?;
    let has_callback = !watcher.getattr("callback")?.is_none();
    let (stop, watcher) = (stop.cast::<Stop>()?.get(), watcher.as_unbound());

    let (is_bound, mut history) = (launch.is_bound(), Vec::new());
    let work = |tell: &mut (dyn FnMut(_) -> bool + Send)| {
        let hook = |progress: &Progress| {
            let Progress { steps, episodes, updates, seconds, recent_return, metrics, .. } =
                *progress;
            if folder.is_none() && !metrics.is_empty() {
                _ = progress.write_line(&mut history);
            }
            // Only weights that have diverged give no policy, and the run is about to report those.
            let line = (has_callback && !metrics.is_empty()).then(|| progress.policy().ok());
            let line = line.flatten().map(|policy| (metrics.to_vec(), Policy::new(policy)));
            let counters: Counters = (steps, episodes, updates, seconds, recent_return);
            let go_on = tell((counters, line));
            if go_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        launch.run(RunOptions {
            threads,
            folder: None,
            hook: Some(Box::new(hook)),
            stop: stop.0.clone(),
        })
    };
    let listen =
        |py: Python, progress| watcher.call_method1(py, "on_progress", progress)?.is_truthy(py);
    let run = stop.watch(py, is_bound, work, listen)?.map_err(to_python)?;
    if let Some(folder) = folder {
        history = std::fs::read(folder.join(RunFolder::METRICS))?;
    }
    Ok((
        Policy::new(run.policy().clone()),
        Policy::new(run.best_policy().clone()),
        serde_json::json!(run.summary()).to_string(),
        run.to_string(),
        run.is_finished(),
        String::from_utf8_lossy(&history).into_owned(),
    ))
}
