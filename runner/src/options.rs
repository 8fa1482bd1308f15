//! How a run is carried out, apart from its settings.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::{Progress, RunFolder, available_threads};

/// Hears of every line of metrics, and of progress ten times a second. It can stop the run.
pub type Hook<'a> = Box<dyn FnMut(&Progress) -> ControlFlow<()> + Send + 'a>;

/// How a run is carried out. None of it changes what a synchronous run learns.
pub struct RunOptions<'a> {
    /// The most threads to use.
    pub threads: usize,
    /// Where to save, and to resume from if it has a checkpoint.
    pub folder: Option<RunFolder>,
    /// Told of progress.
    pub hook: Option<Hook<'a>>,
    /// Once this is set, the run saves and returns.
    pub stop: Arc<AtomicBool>,
}

impl Default for RunOptions<'_> {
    fn default() -> Self {
        Self { threads: available_threads(), folder: None, hook: None, stop: Arc::default() }
    }
}
