//! The side branch. New units can be what a merged contract needs to hold again, as when the base has gained a file
//! that a closing contract forbids. They land here, and the target follows once everything holds.

use super::decide::{self, SideBranch};
use crate::git::{Branch, Repo};
use crate::model::{CommitId, PlanName};
use crate::state::{Error, Result};

/// The side branch and its tip, if it has anything that the target, at `local`, lacks.
pub(crate) fn in_use(
    repo: &Repo,
    plan: &PlanName,
    local: Option<&CommitId>,
) -> Result<Option<(Branch, CommitId)>> {
    let Ok(side) = branch(plan) else {
        return Ok(None);
    };
    let has = |commit: &CommitId| local.map_or(Ok(false), |local| repo.contains(local, commit));
    let Some(tip) = repo.tip(&side)? else {
        return Ok(None);
    };
    match decide::side_branch(&tip, repo.resolve(&held_ref(plan))?, has)? {
        SideBranch::Spent => Ok(None),
        SideBranch::InUse => Ok(Some((side, tip))),
        SideBranch::Orphaned(held) => Err(Error::refused(
            format!(
                "{side} builds on {}, which the target no longer has",
                held.short()
            ),
            format!("put the target back, or give up what waits there: git branch -D {side}"),
        )),
    }
}

/// Notes where the target is, at `local`, and returns the side branch.
pub(super) fn begin(repo: &Repo, plan: &PlanName, local: Option<&CommitId>) -> Result<Branch> {
    let side = branch(plan)?;
    forget_held(repo, plan)?;
    if let Some(local) = local {
        repo.set_ref(&held_ref(plan), local)?;
    }
    Ok(side)
}

/// Removes it if `target` has all of it. Left there, it would be in the way once the target is rebased or deleted.
pub(super) fn remove(repo: &Repo, plan: &PlanName, target: &CommitId) -> Result<()> {
    if let Ok(side) = branch(plan)
        && let Some(tip) = repo.tip(&side)?
        && repo.contains(target, &tip)?
        && repo.checkout_of(&side)?.is_none()
    {
        repo.delete_refs(&[(side.reference(), tip)])?;
        forget_held(repo, plan)?;
    }
    Ok(())
}

fn forget_held(repo: &Repo, plan: &PlanName) -> Result<()> {
    let name = held_ref(plan);
    if let Some(held) = repo.resolve(&name)? {
        repo.delete_refs(&[(name, held)])?;
    }
    Ok(())
}

/// Holds where the target was when the side branch began.
fn held_ref(plan: &PlanName) -> String {
    format!("refs/fanout/{plan}/held")
}

fn branch(plan: &PlanName) -> Result<Branch> {
    let name = format!("fanout-sync/{plan}");
    Branch::new(&name).ok_or_else(|| {
        Error::refused(
            format!("`{name}` cannot be a branch's name"),
            "rename the plan",
        )
    })
}
