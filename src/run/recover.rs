//! Clears up after a run that died. The caller holds the run lock.

use std::sync::Arc;

use super::journal_writer::JournalWriter;
use crate::git::Repo;
use crate::journal::Journal;
use crate::model::{Event, PlanName, State, UnitId, Usage};
use crate::stages::{self, Salvaged};
use crate::state::{Dirs, Loaded, Result};

/// Puts what its workers had written under a ref, and on record for each unit's next worker.
pub(crate) fn keep_edits(
    repo: &Arc<Repo>,
    plan: &PlanName,
    dirs: &Dirs,
    journal: Option<&mut Journal>,
) -> Result<Vec<Salvaged>> {
    let all = stages::salvage(repo, plan, &dirs.pools)?;
    if let Some(journal) = journal.filter(|_| !all.is_empty()) {
        for (id, position, mut progress) in journal.units()? {
            if all
                .iter()
                .any(|salvaged| salvaged.hand_on(&id, &mut progress))
            {
                journal.write(|writes| writes.unit(&id, position, &progress))?;
            }
        }
    }
    Ok(all)
}

/// Ends its workers' tries, at a cost that nobody knows. One that `goes_on` elsewhere, or that had finished,
/// will say what it cost.
pub(crate) fn write_off(
    Loaded {
        plan,
        progress,
        dirs,
        ..
    }: &mut Loaded,
    writer: &mut JournalWriter<'_>,
    goes_on: impl Fn(&UnitId) -> bool,
) -> Result<()> {
    for (position, progress) in progress.iter_mut().enumerate() {
        let id = &plan.units[position].id;
        if progress.state != State::Working || goes_on(id) {
            continue;
        }
        if !stages::finished::resume(&dirs.pools, id, progress.tries)? {
            progress.state = State::Pending;
            writer.header.usage += Usage::UNKNOWN;
            writer.write(vec![Event::of_unit(id, progress)], |writes| {
                writes.unit(id, Some(position), progress)
            })?;
        }
    }
    Ok(())
}
