//! Where candle computes, and on how many threads.

use std::sync::Once;

use candle_core::Device;
use swingup_core::{Error, Result};

use crate::backend::PROCESSOR;

/// The device that `network.device` names.
pub(super) fn open(name: &str) -> Result<Device> {
    keep_to_the_calling_thread();
    let refuse =
        |problem: &str| Error::setting("network.device", format!("is {name:?}, {problem}"));
    let index = match name {
        PROCESSOR => return Ok(Device::Cpu),
        "cuda" => Some(0),
        _ => name.strip_prefix("cuda:").and_then(|index| index.parse().ok()),
    };
    let index =
        index.ok_or_else(|| refuse("but must be \"cpu\", \"cuda\" or such as \"cuda:1\""))?;
    if !candle_core::utils::cuda_is_available() {
        return Err(refuse("but this build has no `cuda` feature"));
    }
    Device::new_cuda(index).map_err(|error| refuse(&format!("which cannot be opened: {error}")))
}

/// Left alone, candle counts the processors again for every product, which triples the time of a
/// small update, and starts a pool whose threads spin on the cores that the runner is using. It
/// takes no instruction but from these variables, so they are set unless the user has set them.
#[expect(unsafe_code, reason = "the C library's environment is not safe across threads")]
fn keep_to_the_calling_thread() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // This starts the program's own rayon pool first, so that it keeps its usual size. Asked
        // from a thread of another pool, rayon would answer for that one.
        _ = std::thread::spawn(rayon_core::current_num_threads).join();
        for variable in ["RAYON_NUM_THREADS", "CANDLE_NUM_THREADS"] {
            if std::env::var_os(variable).is_none() {
                // SAFETY: Rust's own readers of the environment take the same lock. Foreign code
                // does not, so a program whose other threads may be in `getenv` at this one moment
                // must set both variables beforehand, as the manual says.
                unsafe { std::env::set_var(variable, "1") };
            }
        }
    });
}
