//! Reading the policy that a user names: a file, or a run's folder.

use std::path::{Path, PathBuf};

use swingup_core::Result;
use swingup_nn::Policy;
use swingup_runner::RunFolder;

/// Reads a policy file, or the last policy of a run folder. It warns if that run is unfinished,
/// since the policy may then be older than what has been learned.
pub fn load_policy(path: &Path) -> Result<Policy> {
    let policy = Policy::load(policy_path(path))?;
    if path.join(RunFolder::CONFIG).exists() && matches!(RunFolder::summary(path), Ok(None)) {
        tracing::warn!(
            "the run in {} is unfinished, and its policy may not be current: it was saved at step \
             {}; `resume` finishes the run",
            path.display(),
            policy.origin().steps
        );
    }
    Ok(policy)
}

/// The same, or the part of it that plays one `agent` of a game.
pub(crate) fn load_member(path: &Path, agent: Option<&str>) -> Result<Policy> {
    let policy = load_policy(path)?;
    match agent {
        Some(name) => policy.member(name),
        None => Ok(policy),
    }
}

/// The file that [`load_policy`] reads.
pub(crate) fn policy_path(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(RunFolder::POLICY) } else { path.to_owned() }
}
