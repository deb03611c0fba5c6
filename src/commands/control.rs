//! Approving, rejecting and cancelling: through the journal during a run, and directly between two.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::journal::{Journal, RunLock};
use crate::model::Progress;
use crate::plan::Plan;
use crate::run::journal_writer::JournalWriter;
use crate::run::{recover, spec};
use crate::schedule::{Request, Scheduler, UnitIx};
use crate::state::{Error, Loaded, Result};

/// A run that is still checking the base does not look at requests yet.
const PATIENCE: Duration = Duration::from_secs(10);

/// Has the requests carried out, and returns where those units then stand. None if a run has yet to get to them.
pub fn ask(loaded: &Loaded, requests: &[(UnitIx, Request)]) -> Result<Option<Vec<Progress>>> {
    if crate::sandbox::nested() {
        return Err(Error::refused(
            "an agent cannot approve, reject or cancel work",
            "leave that to the user",
        ));
    }
    let Loaded { plan, dirs, .. } = loaded;
    let mut journal = Journal::create(&dirs.journal)?;
    journal.write(|writes| {
        requests
            .iter()
            .try_for_each(|(unit, request)| writes.request(&plan.units[*unit].id, request))
    })?;
    let started = Instant::now();
    while !journal.requests::<Request>()?.is_empty() {
        if let Some(_lock) = RunLock::take(&dirs.journal)? {
            carry_out(loaded.locate()?.load()?)?;
        } else if started.elapsed() > PATIENCE {
            return Ok(None);
        }
    }
    let now = |(unit, _): &(UnitIx, Request)| {
        Ok(journal
            .unit(&plan.units[*unit].id)?
            .unwrap_or_else(|| loaded.progress[*unit].clone()))
    };
    requests.iter().map(now).collect::<Result<_>>().map(Some)
}

fn carry_out(mut loaded: Loaded) -> Result<()> {
    let mut unwatched = |_: &_| {};
    let mut writer = JournalWriter::open(&mut loaded, &mut unwatched)?;
    let has_hosts = loaded.plan.settings.engine.is_some();
    recover::write_off(&mut loaded, &mut writer, |_| has_hosts)?;
    let Loaded {
        plan,
        progress,
        tip,
        header,
        ..
    } = loaded;
    let (requests, handled) = left_requests(&plan, &writer.journal)?;
    let spec = spec::spec(&plan, &vec![true; progress.len()], 1);
    let mut scheduler = Scheduler::new(spec, progress, tip, header.spent(), Timestamp::now());
    let mut step = scheduler.prepare(requests);
    writer.step(&scheduler, &mut step, handled)
}

type Left = (Vec<(UnitIx, Request)>, Option<i64>);

/// The requests that wait in the journal, and the number of the last.
pub(crate) fn left_requests(plan: &Plan, journal: &Journal) -> Result<Left> {
    let left = journal.requests::<Request>()?;
    let last = left.last().map(|(seq, ..)| *seq);
    Ok((
        left.into_iter()
            .filter_map(|(_, id, request)| Some((plan.find(id.as_str())?, request)))
            .collect(),
        last,
    ))
}
