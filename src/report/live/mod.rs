//! The live view. It follows the journal, so it is the same inside a run and from another terminal.

mod action;
mod activity;
mod details;
mod draw;
mod header;
mod keys;
mod list;
mod terminal;
mod view;

use std::collections::BTreeMap;
use std::io::{self, PipeReader};
use std::time::{Duration, Instant};

use jiff::Timestamp;
pub use terminal::{is_attended, is_still_read, stops_within};

use super::data::board::Board;
use crate::model::{Progress, Record, UnitId, Usage};
use crate::schedule::Request;
use keys::{Key, keys};
use terminal::Screen;
use view::View;

/// Where the view learns what happens.
pub trait Feed {
    /// What is new since the last call.
    fn update(&mut self) -> io::Result<Update>;

    /// The text of one of a unit's sheets; empty if there is none.
    fn sheet(&self, unit: &UnitId, progress: &Progress, topic: Topic) -> String;

    /// Leaves a request for the run.
    fn send(&self, unit: &UnitId, request: &Request) -> io::Result<()>;
}

#[derive(Debug, Default)]
pub struct Update {
    /// The whole plan anew: the first time, and when a run begins.
    pub board: Option<Board>,
    pub records: Vec<Record>,
    /// The units that the records are about, as they now stand.
    pub changed: Vec<(UnitId, Progress)>,
    pub usage: Usage,
    pub live: bool,
    /// What each running agent last did.
    pub activity: BTreeMap<UnitId, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Why,
    Log,
    Diff,
}

/// Whose view it is, which decides what leaving it means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Viewer {
    Run,
    Watcher,
}

/// How often a follower looks at the journal.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Shows the view until the user leaves it, or `stop` is written to or closed.
pub fn watch(source: &mut dyn Feed, seat: Viewer, stop: &PipeReader) -> io::Result<()> {
    let mut view = View::new(seat);
    view.update(source)?;
    let mut screen = Screen::borrow()?;
    let mut drawn = None;
    let mut looked = Instant::now();
    while screen.is_borrowed() {
        // The clocks on the screen tick once a second. Nothing else redraws it unless something happened.
        let now = Timestamp::now();
        let moment = Some((screen.size()?, view.is_ticking().then(|| now.as_second())));
        if std::mem::replace(&mut drawn, moment) != moment {
            screen.draw(|frame| view.draw(frame, now))?;
        }
        let Some(typed) = screen.typed(LOOK_EVERY.saturating_sub(looked.elapsed()), stop)? else {
            break;
        };
        for key in keys(&typed) {
            drawn = None;
            if key == Key::Suspend {
                let Some(again) = screen.suspend()? else {
                    return Ok(());
                };
                screen = again;
            } else if view.press(key, source).is_break() {
                return Ok(());
            }
        }
        if looked.elapsed() >= LOOK_EVERY {
            drawn = if view.update(source)? { None } else { drawn };
            looked = Instant::now();
        }
    }
    Ok(())
}
