//! Has requests carried out: through the journal during a run, and directly between two.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::journal::{Journal, RunLock};
use crate::model::{Progress, UnitId};
use crate::run::{recover, spec};
use crate::schedule::{Request, Scheduler, UnitIx};
use crate::state::journal_writer::JournalWriter;
use crate::state::{Dirs, Error, Loaded, Result};

/// A run that is still checking the base does not look at requests yet.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// Has the requests carried out, and returns where those units then stand. None if a run has yet to get to them.
pub fn ask(loaded: &Loaded, requests: &[(UnitIx, Request)]) -> Result<Option<Vec<Progress>>> {
    let Loaded { plan, dirs, .. } = loaded;
    let journal = leave(
        dirs,
        requests
            .iter()
            .map(|(unit, request)| (&plan.units[*unit].id, request)),
    )?;
    let started = Instant::now();
    while !journal.requests::<Request>()?.is_empty() {
        if let Some(_lock) = RunLock::take(&dirs.journal)? {
            carry_out(loaded.locate()?.load()?)?;
        } else if started.elapsed() > LONGEST_WAIT {
            return Ok(None);
        }
    }
    records(loaded, &journal, requests.iter().map(|(unit, _)| *unit)).map(Some)
}

/// Leaves the requests in the journal, all or none, for whoever holds the run lock next.
pub(crate) fn leave<'a>(
    dirs: &Dirs,
    requests: impl IntoIterator<Item = (&'a UnitId, &'a Request)>,
) -> Result<Journal> {
    if crate::sandbox::nested() {
        return Err(Error::refused(
            "an agent cannot approve, reject, cancel, rerun or revert work",
            "leave that to the user",
        ));
    }
    let mut journal = Journal::create(&dirs.journal)?;
    journal.write(|writes| {
        requests
            .into_iter()
            .try_for_each(|(unit, request)| writes.request(unit, request))
    })?;
    Ok(journal)
}

/// Waits until the run has taken the units off the target or refused to. None if it ends first.
pub fn await_reverts(loaded: &Loaded, units: &[UnitIx]) -> Result<Option<Vec<Progress>>> {
    let journal = Journal::create(&loaded.dirs.journal)?;
    loop {
        let is_live = RunLock::is_held(&loaded.dirs.journal);
        let is_taken = journal.requests::<Request>()?.is_empty();
        let now = records(loaded, &journal, units.iter().copied())?;
        if is_taken && now.iter().all(|unit| unit.revert.is_none()) {
            return Ok(Some(now));
        } else if !is_live {
            return Ok(None);
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn records(
    loaded: &Loaded,
    journal: &Journal,
    units: impl Iterator<Item = UnitIx>,
) -> Result<Vec<Progress>> {
    let record = |unit: UnitIx| {
        let stored = journal.unit(&loaded.plan.units[unit].id)?;
        Ok(stored.unwrap_or_else(|| loaded.progress[unit].clone()))
    };
    units.map(record).collect()
}

fn carry_out(mut loaded: Loaded) -> Result<()> {
    let mut unwatched = |_: &_| {};
    let mut writer = JournalWriter::open(&mut loaded, &mut unwatched)?;
    let has_hosts = loaded.plan.settings.engine.is_some();
    writer.header.usage += recover::lost_usage(&loaded, |_| has_hosts)?;
    let Loaded {
        repo,
        plan,
        progress,
        target,
        ..
    } = loaded;
    let (requests, handled) = recover::left_requests(&plan, &writer.journal)?;
    let spec = spec::spec(&repo, &plan, &progress, &vec![true; progress.len()], 1);
    let spent = writer.header.spent();
    let mut scheduler = Scheduler::new(spec, progress, target.tip, spent, Timestamp::now());
    let mut step = scheduler.prepare(requests);
    writer.step(&scheduler, &mut step, handled)
}
