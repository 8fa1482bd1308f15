//! What a hook and the file of metrics are told of a run.

use std::fmt;
use std::io::{self, Write};

use swingup_core::{Error, Result};
use swingup_nn::Policy;

/// Where a run stands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress<'a> {
    /// The environment steps of all workers.
    pub steps: u64,
    /// The episodes that have ended.
    pub episodes: u64,
    /// The updates made.
    pub updates: u64,
    /// The time spent training, without evaluation.
    pub seconds: f64,
    /// The mean return of the last ten training episodes.
    pub recent_return: Option<f64>,
    /// The rest of a new line of metrics, or nothing between lines.
    pub metrics: &'a [(&'static str, f64)],
    pub(crate) policy: Option<PolicySource<'a>>,
}

impl Progress<'_> {
    /// A copy of the policy as it stands.
    pub fn policy(&self) -> Result<Policy> {
        let missing = || Err(Error::Invalid("only a hook can ask for the policy".into()));
        self.policy.map_or_else(missing, |PolicySource(copy)| copy())
    }

    /// Adds its line of `metrics.jsonl` to `text`.
    pub fn write_line(&self, text: &mut Vec<u8>) -> io::Result<()> {
        let Self { steps, episodes, updates, seconds, metrics, .. } = *self;
        write!(
            text,
            r#"{{"step":{steps},"episodes":{episodes},"updates":{updates},"seconds":{seconds:.4}"#
        )?;
        for (name, value) in metrics {
            text.push(b',');
            serde_json::to_writer(&mut *text, name)?;
            text.push(b':');
            serde_json::to_writer(&mut *text, &(*value as f32))?;
        }
        text.write_all(b"}\n")
    }
}

/// Copies the policy, which costs too much to do unasked.
#[derive(Clone, Copy)]
pub(crate) struct PolicySource<'a>(pub &'a dyn Fn() -> Result<Policy>);

impl fmt::Debug for PolicySource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("..")
    }
}
