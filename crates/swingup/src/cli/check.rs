//! `check`.

use serde_json::json;
use swingup_core::Result;

use super::answer::{Answer, TARGET_MISSED};
use super::args::CheckArgs;
use crate::Registry;
use crate::config::dotted;

pub(super) fn check(registry: &Registry, args: &CheckArgs) -> Result<Answer> {
    let named = dotted::assignment("name", args.env.as_str().into());
    let checked = registry.check([vec![named], args.changes.layers()?].concat())?;
    let (findings, passed) = (&checked.findings, checked.findings.faults.is_empty());
    Ok(Answer {
        text: checked.to_string(),
        json: json!({ "passed": passed, "faults": findings.faults, "notes": findings.notes }),
        code: if passed { 0 } else { TARGET_MISSED },
    })
}
