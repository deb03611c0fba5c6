//! Feeds the live view from the journal.

use std::collections::BTreeSet;
use std::io;

use super::{Archive, LogReader};
use crate::commands::control;
use crate::journal::Journal;
use crate::model::text::excerpt;
use crate::model::{Event, Progress, Record, UnitId};
use crate::report::live::{Feed, Topic, Update};
use crate::report::{Board, show};
use crate::schedule::Request;
use crate::state::Result;

/// A sheet is laid out anew whenever it grows, so it holds no more than this.
const MOST_SHEET_BYTES: usize = 512 << 10;

pub struct Follower {
    archive: Archive,
    plan_argument: String,
    journal: Option<Journal>,
    /// To begin with, if it is known to be truer than the journal.
    first_board: Option<Board>,
    /// The number of the last event handed on.
    seen: Option<i64>,
}

impl Follower {
    pub fn new(archive: Archive, first_board: Option<Board>, plan_argument: String) -> Self {
        Self {
            archive,
            plan_argument,
            journal: None,
            first_board,
            seen: None,
        }
    }

    fn news(&mut self) -> Result<Update> {
        if self.journal.is_none() {
            self.journal = self.archive.journal()?;
        }
        let live = self.archive.is_live();
        let first_board = self.first_board.take().filter(|board| !board.live);
        let Some(journal) = &self.journal else {
            return Ok(Update {
                board: first_board,
                live,
                ..Update::default()
            });
        };
        journal.consistently(|journal| {
            let events = self.seen.map_or_else(
                || newest_run(journal),
                |seen| Ok(journal.events_after(seen)?),
            )?;
            let is_first = self.seen.is_none();
            self.seen = events.last().map(|(seq, _)| *seq).or(self.seen).or(Some(0));
            let records: Vec<_> = events.into_iter().map(|(_, record)| record).collect();
            let board = match first_board {
                None if is_first || records.iter().any(changes_units) => {
                    self.archive.board_in(journal)?
                }
                board => board,
            };
            let units: BTreeSet<_> = records
                .iter()
                .filter(|_| board.is_none())
                .filter_map(|record| record.event.unit())
                .collect();
            let changed = units.into_iter().filter_map(|id| {
                Some(
                    journal
                        .unit(id)
                        .transpose()?
                        .map(|progress| (id.clone(), progress)),
                )
            });
            let changed = changed.collect::<std::result::Result<_, _>>()?;
            let usage = journal.header()?.unwrap_or_default().usage;
            Ok(Update {
                board,
                records,
                changed,
                usage,
                live,
                activity: journal.activity()?,
            })
        })
    }

    fn read_sheet(&self, id: &UnitId, progress: &Progress, topic: Topic) -> Result<String> {
        let unit = self.archive.details(id, progress)?;
        let text = match topic {
            Topic::Why => show(&unit, &self.plan_argument),
            Topic::Log => LogReader::story(&self.archive, &unit, unit.progress.tries)?,
            Topic::Diff => String::from_utf8_lossy(&self.archive.diff(&unit, None)?).into_owned(),
        };
        Ok(excerpt(&text, MOST_SHEET_BYTES))
    }
}

impl Feed for Follower {
    fn update(&mut self) -> io::Result<Update> {
        self.news().map_err(io::Error::other)
    }

    fn sheet(&self, unit: &UnitId, progress: &Progress, topic: Topic) -> String {
        self.read_sheet(unit, progress, topic)
            .unwrap_or_else(|error| error.to_string())
    }

    fn send(&self, unit: &UnitId, request: &Request) -> io::Result<()> {
        let left = control::leave(&self.archive.dirs, [(unit, request)]);
        left.map(drop).map_err(io::Error::other)
    }
}

/// The events since the last run began, without reading those of all the runs before it.
fn newest_run(journal: &Journal) -> Result<Vec<(i64, Record)>> {
    let last = journal.last_seq()?;
    let mut reach = 64;
    loop {
        let mut events = journal.events_after(last - reach)?;
        match events.iter().rposition(|(_, record)| starts_run(record)) {
            Some(start) => return Ok(events.split_off(start)),
            None if reach >= last => return Ok(events),
            None => reach *= 16,
        }
    }
}

fn starts_run(record: &Record) -> bool {
    matches!(record.event, Event::RunStarted { .. })
}

fn changes_units(record: &Record) -> bool {
    starts_run(record) || matches!(record.event, Event::PlanChanged { .. })
}
