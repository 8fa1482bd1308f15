//! `export`, which writes a policy for other runtimes.

use serde_json::json;
use swingup_core::Result;

use super::answer::Answer;
use super::args::ExportArgs;
use crate::policy_file::load_member;

pub(super) fn export(ExportArgs { policy, out, agent }: &ExportArgs) -> Result<Answer> {
    load_member(policy, agent.as_deref())?.export(out)?;
    let text = format!("Model: {}", out.display());
    Ok(Answer::new(text, json!({ "model": out.to_string_lossy() })))
}
