//! Keeping candle to the thread that calls it.
//!
//! Left alone, candle counts the processors again for every matrix product, which triples the time
//! of a small update, and starts a pool whose threads spin on the cores that the runner is using.
//! Only environment variables tell it otherwise, and those cannot be set safely once a program has
//! a second thread. So the built-in dense layers do not depend on them: see
//! [`matmul`](super::matmul).

use std::sync::Once;

/// Sets candle's thread counts to 1 where the user has not set them, if this is the program's only
/// thread. Otherwise it changes nothing.
#[expect(unsafe_code, reason = "the C library's environment is not safe across threads")]
pub(super) fn limit_if_safe() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if num_threads::is_single_threaded() != Some(true) {
            return;
        }
        let unset = ["CANDLE_NUM_THREADS", "RAYON_NUM_THREADS"]
            .map(|variable| std::env::var_os(variable).is_none().then_some(variable));
        for variable in unset.into_iter().flatten() {
            // SAFETY: no other thread exists that could read the environment, or start one.
            unsafe { std::env::set_var(variable, "1") };
        }
        // rayon reads the second variable too, and the program's own pool must not shrink.
        if unset[1].is_some() {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            _ = rayon_core::ThreadPoolBuilder::new().num_threads(cores).build_global();
        }
    });
}
