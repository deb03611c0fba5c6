//! Ctrl-C and the other signals that stop a run.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::model::Cancel;
use crate::stages;
use crate::state::Result;

pub(crate) struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hang_up: Signal,
    /// How often the user has asked to stop.
    pub stops: u32,
    pub terminal_closed: bool,
}

impl Signals {
    /// Runs `work` on a tokio runtime in this thread, with the signals caught.
    pub fn around<T>(work: impl AsyncFnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(4096)
            .enable_all()
            .build()?;
        let result = runtime.block_on(async { work(&mut Self::listen()?).await });
        // After a second Ctrl-C, stages are still running. Their children end when this process does.
        runtime.shutdown_background();
        result
    }

    fn listen() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hang_up: signal(SignalKind::hangup())?,
            stops: 0,
            terminal_closed: false,
        })
    }

    /// Waits for a signal, and counts it.
    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => self.stops += 1,
            _ = self.terminate.recv() => self.stops += 1,
            _ = self.hang_up.recv() => self.terminal_closed = true,
        }
    }

    /// Runs blocking work on a thread. One request to stop cancels it, and a second stops waiting for it.
    pub async fn guard<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Cancel) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let cancel = Cancel::default();
        let theirs = cancel.clone();
        let mut task = tokio::task::spawn_blocking(move || work(&theirs));
        while self.stops < 2 {
            if self.stops > 0 {
                cancel.cancel();
            }
            tokio::select! {
                done = &mut task => match self.stops {
                    0 => return done.map_err(io::Error::other)?,
                    _ => break,
                },
                () = self.next() => {}
            }
        }
        Err(stages::Error::Cancelled.into())
    }
}
