//! Median pruning: a trial stops at a rung if it does worse there than half of those before it.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use swingup_core::Auto;
use swingup_report::{Clock, median};
use swingup_runner::Hook;

use crate::Config;
use crate::page::open_run;

/// The shares of a run at which it may be stopped.
pub(super) const RUNGS: [f64; 2] = [1.0 / 3.0, 2.0 / 3.0];
/// The trials that must have reached a rung before it stops any.
const FEWEST_TRIALS: usize = 5;

/// A trial's mean return over the second half of the way to each rung, if it has come that far.
pub(super) type IntermediateValues = [Option<f64>; RUNGS.len()];

/// Reads the values of a run from its metrics, so it does not matter which process writes those.
#[derive(Clone, Copy)]
pub(super) struct Pruning {
    metric: &'static str,
    clock: Clock,
    length: f64,
}

impl Pruning {
    pub(super) fn of(config: &Config) -> Self {
        let run = &config.run;
        // Training returns would count exploration against a trial.
        let metric = if run.eval.every == Auto::Given(0) { "return" } else { "eval_return" };
        let (clock, length) =
            if run.steps > 0 { (Clock::Steps, run.steps) } else { (Clock::Episodes, run.episodes) };
        Self { metric, clock, length: length as f64 }
    }

    pub(super) fn values(self, folder: &Path) -> IntermediateValues {
        let run = open_run(folder).ok();
        RUNGS.map(|share| {
            let rung = share * self.length;
            run.as_ref()?.mean_within(self.metric, self.clock, rung / 2.0..=rung)
        })
    }

    /// Stops the run in `folder` at the first rung where it is below the median of the `earlier`
    /// trials. It tells `stopped_at` that rung's index.
    pub(super) fn pruner(
        self,
        folder: PathBuf,
        earlier: &[IntermediateValues],
        stopped_at: impl Fn(usize) + Send + 'static,
    ) -> Hook<'static> {
        let bars: IntermediateValues = std::array::from_fn(|rung| {
            let values: Vec<_> = earlier.iter().filter_map(|values| values[rung]).collect();
            median(&values).filter(|_| values.len() >= FEWEST_TRIALS)
        });
        let mut rung = 0;
        Box::new(move |progress| {
            let done =
                if matches!(self.clock, Clock::Steps) { progress.steps } else { progress.episodes };
            while RUNGS.get(rung).is_some_and(|share| done as f64 >= share * self.length) {
                if bars[rung]
                    .is_some_and(|bar| self.values(&folder)[rung].is_some_and(|value| value < bar))
                {
                    stopped_at(rung);
                    return ControlFlow::Break(());
                }
                rung += 1;
            }
            ControlFlow::Continue(())
        })
    }
}
