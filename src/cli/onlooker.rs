//! Shows a run as it goes: in the live view, as plain lines or as JSON.

use std::io::{self, PipeWriter, Write};
use std::thread::JoinHandle;

use tracing::level_filters::LevelFilter;

use super::out;
use crate::model::{Event, Record};
use crate::report::live::{self, Seat};
use crate::report::{self, warning};
use crate::run::Follower;

/// Gives the terminal back when it is dropped.
pub enum Onlooker {
    Json,
    Plain,
    /// Plain lines until the run has work to show.
    Ready(Box<Follower>),
    Live(View),
}

pub struct View {
    stopper: PipeWriter,
    thread: Option<JoinHandle<io::Result<()>>>,
    /// Lines that must not vanish with the view.
    notes: Vec<String>,
}

impl Onlooker {
    /// The live view, if someone is there and no log would be written across it.
    pub fn live_if_possible(follower: Follower) -> Self {
        let is_possible = live::is_attended() && LevelFilter::current() == LevelFilter::OFF;
        if is_possible { Self::Ready(Box::new(follower)) } else { Self::Plain }
    }

    pub fn see(&mut self, record: &Record) {
        match self {
            Self::Json => out::raw(format!("{}\n", serde_json::json!(record))),
            Self::Live(view) if view.is_showing() && !matches!(record.event, Event::RunEnded { .. }) => {
                view.notes.extend(
                    matches!(record.event, Event::Note { .. }).then(|| report::line(record)).flatten(),
                );
            }
            _ => {
                let ready = match std::mem::replace(self, Self::Plain) {
                    Self::Ready(follower) => Some(follower),
                    _ => None,
                };
                report::line(record).into_iter().for_each(out::say);
                *self = match (ready, &record.event) {
                    (Some(follower), Event::RunStarted { units: 1.., .. }) => {
                        View::open(*follower).map_or(Self::Plain, Self::Live)
                    }
                    (ready, _) => ready.map_or(Self::Plain, Self::Ready),
                };
            }
        }
    }
}

impl View {
    fn open(mut follower: Follower) -> io::Result<Self> {
        let (stop, stopper) = io::pipe()?;
        let thread =
            std::thread::Builder::new().spawn(move || live::watch(&mut follower, Seat::Run, &stop))?;
        Ok(Self { stopper, thread: Some(thread), notes: Vec::new() })
    }

    fn is_showing(&self) -> bool {
        self.thread.as_ref().is_some_and(|thread| !thread.is_finished())
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // This fails only if the view has ended by itself.
        let _ = self.stopper.write_all(b".");
        if let Some(Ok(Err(error))) = self.thread.take().map(JoinHandle::join) {
            out::aside(warning(&format!("the live view ended: {error}")));
        }
        self.notes.iter().for_each(out::say);
    }
}
