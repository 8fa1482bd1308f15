//! `swingup._native`, which the Python package wraps. `swingup/_native.pyi` has its types.

mod arrays;
mod batch;
mod blank_policy;
mod built_in;
mod calls;
mod demonstrations;
mod description;
mod episode_log;
mod error;
mod evaluate;
mod frames;
mod info;
mod instance;
mod interrupt;
mod masks;
mod notes;
mod opener;
mod policy;
mod registry;
mod seeding;
mod settings;
mod sweep;
mod sweep_worker;
mod train;
mod values;
mod vector;
mod weights;

use pyo3::prelude::*;

/// Any Python object.
type Object<'py> = Bound<'py, PyAny>;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;
    use swingup::Worker;

    use crate::sweep_worker::Process;

    #[pymodule_export]
    use crate::{
        blank_policy::blank_policy, built_in::BuiltIn, calls::check, calls::config, calls::play,
        calls::preview, calls::report, demonstrations::Demonstrations, error::DivergedError,
        error::WrongOutput, evaluate::evaluate, instance::Instance, interrupt::Stop,
        policy::Policy, registry::Registry, sweep::sweep, sweep::tune, train::resume,
        train::run_prepared, train::train,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init() {
        swingup::cli::show_warnings();
    }

    /// Runs the `swingup` command, and gives its exit code. `workers` makes a `SweepWorker`.
    #[pyfunction]
    fn command(
        py: Python,
        registry: &Registry,
        arguments: Vec<OsString>,
        workers: Py<PyAny>,
    ) -> u8 {
        let start = || Ok(Box::new(Process::start(&workers)?) as Box<dyn Worker>);
        py.detach(|| swingup::cli::main_with_workers(&registry.0, arguments, Some(&start)))
    }
}
