//! What a run logs.

use std::ops::ControlFlow;

use swingup::runner::{Progress, RunOptions};
use swingup_contract::Plan;
use swingup_contract::tools::on_threads;

/// Every value of a `metric` in a run of `plan`, in order.
pub fn logged(plan: &Plan, metric: &str) -> Vec<f64> {
    let mut values = Vec::new();
    let hook = |progress: &Progress| {
        let found = progress.metrics.iter().filter(|(name, _)| *name == metric);
        values.extend(found.map(|(_, value)| *value));
        ControlFlow::Continue(())
    };
    plan.run_with(RunOptions { hook: Some(Box::new(hook)), ..on_threads(1) }).unwrap();
    values
}
