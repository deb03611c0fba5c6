//! Lets tests kill a debug build at each moment that matters. Release builds do not have it.

/// Kills the process, as `kill -9` would, if this is the point that `FANOUT_TEST_CRASH_AT` counts to.
pub fn point() {
    #[cfg(debug_assertions)]
    {
        use std::sync::atomic::{AtomicU64, Ordering};
        static PASSED: AtomicU64 = AtomicU64::new(0);
        let this = PASSED.fetch_add(1, Ordering::Relaxed) + 1;
        if std::env::var("FANOUT_TEST_CRASH_AT").is_ok_and(|at| at.parse() == Ok(this)) {
            let _ = rustix::process::kill_process(
                rustix::process::getpid(),
                rustix::process::Signal::KILL,
            );
        }
    }
}
