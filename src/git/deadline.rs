//! Ends a git that waits for a passphrase, or for a remote that has gone silent.

use std::io;
use std::process::{Child, Output};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::model::Cancel;
use crate::process;

/// How long git may wait for a person or another machine.
#[derive(Clone)]
pub struct Deadline {
    timeout: Duration,
    cancel: Cancel,
}

const LOOK_EVERY: Duration = Duration::from_millis(50);

impl Deadline {
    pub fn new(timeout: Duration, cancel: &Cancel) -> Self {
        Self {
            timeout,
            cancel: cancel.clone(),
        }
    }

    /// None if git had to be ended.
    pub(crate) fn wait_for(&self, git: Child) -> io::Result<Option<Output>> {
        let (pid, started, (waiting, ended)) = (git.id(), Instant::now(), mpsc::channel::<()>());
        std::thread::scope(|scope| {
            let watchdog = scope.spawn(move || {
                let mut gave_up = false;
                while ended.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
                    if self.cancel.is_cancelled() || started.elapsed() > self.timeout {
                        process::end_family(pid, gave_up);
                        gave_up = true;
                    }
                }
                gave_up
            });
            let output = git.wait_with_output()?;
            drop(waiting);
            Ok((output.status.success() || !watchdog.join().unwrap_or(false)).then_some(output))
        })
    }

    pub(super) fn complaint(&self) -> String {
        let timeout = humantime::format_duration(self.timeout);
        format!(
            "it was stopped after {timeout}, the plan's `timeout`; it may have been waiting for a passphrase"
        )
    }
}
