//! Finding room for a memory before it fills, without touching it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use swingup_core::Error;
use sysinfo::System;

/// Any machine has this much, so a smaller memory need not spend time asking.
const CERTAIN_BYTES: u64 = 64 << 20;

/// The reason for a refusal when reserving fails.
pub(crate) const NOT_GRANTED: &str = "the system does not grant that much";

/// The bytes that one memory will take, held against the machine's until this is dropped.
#[derive(Debug, Default)]
pub(crate) struct Room(u64);

impl Room {
    /// Holds `bytes` in all, or says why the machine, or the container that this runs in, cannot.
    ///
    /// Reserving alone would not tell: most systems promise memory that they do not have, and kill
    /// the process hours later when it is used.
    pub fn claim(&mut self, bytes: u64) -> Result<(), String> {
        let mut promised = promised();
        let others = *promised - self.0;
        let needed = others + bytes;
        match (needed > CERTAIN_BYTES).then(machine_bytes).flatten() {
            Some(total) if bytes > total => Err(format!("this machine has {}", describe(total))),
            Some(total) if needed > total => {
                let (total, others) = (describe(total), describe(others));
                Err(format!("other agents or runs take {others} of this machine's {total}"))
            }
            _ => {
                (*promised, self.0) = (needed, bytes);
                Ok(())
            }
        }
    }

    pub fn bytes(&self) -> u64 {
        self.0
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        *promised() -= self.0;
    }
}

/// What the memories of this process take when full. A game's learners have one each.
fn promised() -> MutexGuard<'static, u64> {
    static PROMISED: Mutex<u64> = Mutex::new(0);
    PROMISED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The machine's or the container's memory, if the system says.
fn machine_bytes() -> Option<u64> {
    let mut system = System::new();
    system.refresh_memory();
    let machine = Some(system.total_memory()).filter(|&total| total > 0)?;
    Some(system.cgroup_limits().map_or(machine, |group| group.total_memory.min(machine)))
}

/// The error for a memory of `bytes` that cannot be had.
pub(crate) fn refusal(bytes: u64, reason: &str) -> Error {
    Error::setting("agent.replay.capacity", format!("needs {}, but {reason}", describe(bytes)))
}

/// An empty list that can grow to `len` without moving, if the system grants it.
pub(crate) fn reserved<T>(len: usize) -> Option<Vec<T>> {
    let mut list = Vec::new();
    reserve(&mut list, len).map(|()| list)
}

/// Lets `list` grow to `len` without moving again, if the system grants it.
pub(crate) fn reserve<T>(list: &mut Vec<T>, len: usize) -> Option<()> {
    list.try_reserve_exact(len.saturating_sub(list.len())).ok()
}

fn describe(bytes: u64) -> String {
    format!("{bytes} bytes ({:.1} GB)", bytes as f64 / 1e9)
}
