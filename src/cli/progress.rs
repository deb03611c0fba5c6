//! Shows a run as it goes: as plain lines, or in the live view.

use std::io::{self, PipeWriter, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use tracing::level_filters::LevelFilter;

use super::out;
use crate::commands::Follower;
use crate::model::{Event, Record};
use crate::report::live::{self, Viewer};
use crate::report::{self, warning};

/// A short run is better told in lines that stay than on a screen that flashes by.
const OPENS_AFTER: Duration = Duration::from_secs(3);

/// Gives the terminal back when it is dropped.
pub struct ProgressDisplay {
    /// Until the run starts.
    follower: Option<Follower>,
    view: Option<(PipeWriter, JoinHandle<()>)>,
    /// While the view has the terminal: the lines that must not vanish with it.
    held: Arc<Mutex<Option<Vec<String>>>>,
}

impl ProgressDisplay {
    /// With a `follower`, it opens the live view, if someone is there and no log would be written across it.
    pub fn new(follower: Option<Follower>) -> Self {
        let follower = follower.filter(|_| LevelFilter::current() == LevelFilter::OFF);
        Self {
            follower,
            view: None,
            held: Arc::default(),
        }
    }

    pub fn see(&mut self, record: &Record) {
        match &mut *self.held.lock() {
            None => report::line(record).into_iter().for_each(out::say),
            Some(held) => held.extend(
                matches!(record.event, Event::Note { .. })
                    .then(|| report::line(record))
                    .flatten(),
            ),
        }
        match record.event {
            Event::RunStarted { .. } => {
                self.view = self
                    .follower
                    .take()
                    .and_then(|follower| self.open(follower).ok())
            }
            Event::Pushing { .. } | Event::RunEnded { .. } => self.close(),
            _ => {}
        }
    }

    fn open(&self, mut follower: Follower) -> io::Result<(PipeWriter, JoinHandle<()>)> {
        let ((stop, stopper), held) = (io::pipe()?, self.held.clone());
        let thread = std::thread::Builder::new().spawn(move || {
            if live::stops_within(&stop, OPENS_AFTER) || !live::is_attended() {
                return;
            }
            *held.lock() = Some(Vec::new());
            // A bug in the view must not cost the run its plain lines.
            let ending = catch_unwind(AssertUnwindSafe(|| live::watch(&mut follower, Viewer::Run, &stop)));
            let last = match ending.unwrap_or_else(|_| Err(io::Error::other("it has hit a bug"))) {
                Err(error) => Some(warning(&format!("the live view ended: {error}"))),
                Ok(()) if live::stops_within(&stop, Duration::ZERO) => None,
                Ok(()) => Some(
                    "The run goes on. `fanout status --watch` shows the view again, in another terminal."
                        .to_owned(),
                ),
            };
            held.lock().take().into_iter().flatten().chain(last).for_each(out::say);
        })?;
        Ok((stopper, thread))
    }

    fn close(&mut self) {
        if let Some((mut stopper, thread)) = self.view.take() {
            // Writing fails only if the view has ended by itself.
            let _ = stopper.write_all(b".");
            let _ = thread.join();
        }
    }
}

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        self.close();
    }
}
