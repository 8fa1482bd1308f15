//! Finding room for a memory before training starts, without touching it.

use swingup_core::{Error, Result};
use sysinfo::System;

/// Any machine has this much, so a smaller memory need not spend time asking.
const CERTAIN_BYTES: u64 = 64 << 20;

/// Refuses `bytes` if the machine, or the container that this runs in, has fewer.
///
/// Reserving alone would not tell: most systems promise memory that they do not have, and kill
/// the process hours later when it is used.
pub(crate) fn check_fits(bytes: u64) -> Result<()> {
    if bytes <= CERTAIN_BYTES {
        return Ok(());
    }
    let mut system = System::new();
    system.refresh_memory();
    // Zero means that the system does not say.
    let Some(machine) = Some(system.total_memory()).filter(|&total| total > 0) else {
        return Ok(());
    };
    let total = system.cgroup_limits().map_or(machine, |group| group.total_memory.min(machine));
    match bytes <= total {
        true => Ok(()),
        false => Err(refusal(bytes, &format!("this machine has {}", describe(total)))),
    }
}

/// The error for a memory of `bytes` that cannot be had.
pub(crate) fn refusal(bytes: u64, reason: &str) -> Error {
    Error::setting("agent.replay.capacity", format!("needs {}, but {reason}", describe(bytes)))
}

/// An empty list that can grow to `len` without moving, if the system grants it.
pub(crate) fn reserved<T>(len: usize) -> Option<Vec<T>> {
    let mut list = Vec::new();
    list.try_reserve_exact(len).ok().map(|()| list)
}

fn describe(bytes: u64) -> String {
    format!("{bytes} bytes ({:.1} GB)", bytes as f64 / 1e9)
}
