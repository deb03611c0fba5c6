//! Ctrl-C and the other signals that stop a command.

use std::io;

use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::Result;
use crate::model::Cancel;
use crate::stages;

/// Catches the signals, and notices them while [`Self::guard`] or [`Self::block_on`] runs.
pub(crate) struct Signals {
    pub received: Received,
    /// None only while it is being dropped.
    runtime: Option<Runtime>,
}

pub(crate) struct Received {
    interrupt: Signal,
    terminate: Signal,
    hang_up: Signal,
    /// How often the user has asked to stop.
    pub stops: u32,
    pub terminal_closed: bool,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(4096)
            .enable_all()
            .build()?;
        let received = {
            let _entered = runtime.enter();
            Received {
                interrupt: signal(SignalKind::interrupt())?,
                terminate: signal(SignalKind::terminate())?,
                hang_up: signal(SignalKind::hangup())?,
                stops: 0,
                terminal_closed: false,
            }
        };
        Ok(Self {
            received,
            runtime: Some(runtime),
        })
    }

    /// Runs `work` on a tokio runtime in this thread.
    pub fn block_on<T>(&mut self, work: impl AsyncFnOnce(&mut Received) -> Result<T>) -> Result<T> {
        let runtime = self.runtime.as_ref().ok_or(stages::Error::Cancelled)?;
        runtime.block_on(work(&mut self.received))
    }

    /// Runs blocking work on a thread. One request to stop cancels it, and a second stops waiting for it.
    pub fn guard<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Cancel) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.block_on(async |received| {
            let cancel = Cancel::default();
            let theirs = cancel.clone();
            let mut task = tokio::task::spawn_blocking(move || work(&theirs));
            while received.stops < 2 {
                if received.stops > 0 {
                    cancel.cancel();
                }
                tokio::select! {
                    done = &mut task => match received.stops {
                        0 => return done.map_err(io::Error::other)?,
                        _ => break,
                    },
                    () = received.next() => {}
                }
            }
            Err(stages::Error::Cancelled.into())
        })
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        // After a second Ctrl-C, stages are still running. Their children end when this process does.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Received {
    /// Waits for a signal, and counts it.
    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => self.stops += 1,
            _ = self.terminate.recv() => self.stops += 1,
            _ = self.hang_up.recv() => self.terminal_closed = true,
        }
    }
}
