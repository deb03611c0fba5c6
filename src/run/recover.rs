//! Clears up after a run that died. The caller holds the run lock.

use std::sync::Arc;

use crate::git::Repo;
use crate::journal::Journal;
use crate::model::{PlanName, State, UnitId, Usage};
use crate::plan::Plan;
use crate::schedule::{Request, UnitIx};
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

/// The cost, which nobody knows, of the workers that died with it. One that `goes_on` elsewhere, or that had
/// finished, will say what it cost. To be saved with the scheduler's first step, which ends those tries.
pub(crate) fn lost_usage(loaded: &Loaded, goes_on: impl Fn(&UnitId) -> bool) -> Result<Usage> {
    let mut usage = Usage::default();
    for (unit, progress) in loaded.plan.units.iter().zip(&loaded.progress) {
        if progress.state == State::Working
            && !goes_on(&unit.id)
            && !stages::finished::resume(&loaded.dirs.pools, &unit.id, progress.tries)?
        {
            usage += Usage::UNKNOWN;
        }
    }
    Ok(usage)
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
