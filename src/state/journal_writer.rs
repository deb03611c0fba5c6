//! Writes what happened to the journal, and only then tells whoever watches.

use jiff::Timestamp;

use crate::journal::{self, Header, Journal, Writes};
use crate::model::{Event, Record};
use crate::schedule::{Scheduler, Step};
use crate::state::reconcile::Saved;
use crate::state::{Loaded, Result};

pub(crate) struct JournalWriter<'a> {
    pub journal: Journal,
    /// Saved with the next write.
    pub header: Header,
    saved_header: Option<Header>,
    observe: &'a mut dyn FnMut(&Record),
}

impl<'a> JournalWriter<'a> {
    /// Opens the journal and makes it agree with `loaded`. The caller holds the run lock.
    pub fn open(loaded: &mut Loaded, observe: &'a mut dyn FnMut(&Record)) -> Result<Self> {
        let journal = Journal::create(&loaded.dirs.journal)?;
        let mut writer = Self {
            saved_header: journal.header()?,
            header: Header::default(),
            journal,
            observe,
        };
        writer.agree_with(loaded)?;
        Ok(writer)
    }

    pub fn agree_with(&mut self, loaded: &mut Loaded) -> Result<()> {
        self.header = loaded.header.clone();
        if !loaded.began {
            // The matches are fixed only once the base has proved fit to work on.
            self.header.forget_bases();
        }
        let Saved { outdated, absent } = std::mem::take(&mut loaded.saved);
        self.write(Vec::new(), |writes| {
            for unit in outdated {
                writes.unit(
                    &loaded.plan.units[unit].id,
                    Some(unit),
                    &loaded.progress[unit],
                )?;
            }
            absent
                .iter()
                .try_for_each(|(id, progress)| writes.unit(id, None, progress))
        })
    }

    pub fn event(&mut self, event: Event) -> Result<()> {
        self.write(vec![event], |_| Ok(()))
    }

    pub fn note(&mut self, text: impl Into<String>) -> Result<()> {
        self.event(Event::Note { text: text.into() })
    }

    /// Saves a step of the scheduler in one piece with the requests, up to `handled`, that caused it.
    pub fn step(
        &mut self,
        scheduler: &Scheduler,
        step: &mut Step,
        handled: Option<i64>,
    ) -> Result<()> {
        self.header.assumed = scheduler.assumed();
        if step.changed.is_empty() && step.events.is_empty() && handled.is_none() {
            return Ok(());
        }
        self.write(std::mem::take(&mut step.events), |writes| {
            handled
                .map(|up_to| writes.requests_handled(up_to))
                .transpose()?;
            step.changed.iter().try_for_each(|&unit| {
                writes.unit(scheduler.id(unit), Some(unit), scheduler.progress(unit))
            })
        })
    }

    pub fn write(
        &mut self,
        events: Vec<Event>,
        more: impl FnOnce(&Writes) -> journal::Result<()>,
    ) -> Result<()> {
        let at = Timestamp::now();
        let records: Vec<_> = events
            .into_iter()
            .map(|event| Record { at, event })
            .collect();
        let header = Some(&self.header).filter(|header| self.saved_header.as_ref() != Some(header));
        self.journal.write(|writes| {
            header.map(|header| writes.header(header)).transpose()?;
            records.iter().try_for_each(|record| writes.event(record))?;
            more(writes)
        })?;
        if header.is_some() {
            self.saved_header = Some(self.header.clone());
        }
        records.iter().for_each(&mut self.observe);
        Ok(())
    }

    /// Tells the watcher of an event that the journal could not take.
    pub fn announce(&mut self, event: Event) {
        (self.observe)(&Record {
            at: Timestamp::now(),
            event,
        });
    }
}
