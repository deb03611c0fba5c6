//! Units that are done under another text than their contract now has.

use std::collections::HashSet;

use crate::model::text::{count, some_of};
use crate::model::{ContractId, Progress};
use crate::plan::Plan;
use crate::schedule::UnitIx;
use crate::state::{Error, Result};

pub(crate) fn units(plan: &Plan, progress: &[Progress]) -> Vec<UnitIx> {
    (0..progress.len())
        .filter(|&unit| progress[unit].is_outdated(&plan.units[unit].hash))
        .collect()
}

/// For a run with nothing to do. Fails if it was asked for a contract under whose current text no work was ever
/// done, as when a new plan reuses the name and ids of a finished one.
pub(crate) fn refuse_to_report_success(
    plan: &Plan,
    progress: &[Progress],
    is_wanted: impl Fn(UnitIx) -> bool,
) -> Result<()> {
    let current: HashSet<&ContractId> = plan
        .units
        .iter()
        .zip(progress)
        .filter(|(unit, progress)| !progress.is_outdated(&unit.hash))
        .map(|(unit, _)| &unit.contract)
        .collect();
    let mut skipped = units(plan, progress);
    skipped.retain(|&unit| is_wanted(unit) && !current.contains(&plan.units[unit].contract));
    if skipped.is_empty() {
        return Ok(());
    }
    let ids = some_of(skipped.iter().map(|&unit| &plan.units[unit].id), 5);
    Err(Error::refused(
        format!(
            "nothing was done: the plan {} has {} done under a contract that has changed since: {ids}",
            plan.settings.name,
            count(skipped.len(), "unit"),
        ),
        "if this is a new plan, give it a `name` of its own. Otherwise `fanout rerun --changed` does the \
         work as the contracts now read, and `fanout run --adopt` records that the old work still counts",
    ))
}
