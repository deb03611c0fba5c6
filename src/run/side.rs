//! The side branch. New units can be what a merged contract needs to hold again, as when the base has gained a file
//! that a closing contract forbids. They land here, and the target follows once everything holds.

use super::sync::move_target;
use super::{Error, Loaded, Result};
use crate::git::{Branch, Repo};
use crate::model::{CommitId, PlanName};

/// The side branch and its tip, if it has anything that the target, at `local`, lacks.
pub(super) fn in_use(
    repo: &Repo,
    plan: &PlanName,
    local: Option<&CommitId>,
) -> Result<Option<(Branch, CommitId)>> {
    let Ok(side) = branch(plan) else { return Ok(None) };
    Ok(match (repo.tip(&side)?, local) {
        (Some(tip), Some(local)) if repo.contains(local, &tip)? => None,
        (tip, _) => tip.map(|tip| (side, tip)),
    })
}

/// Has units land on the side branch from now on.
pub(super) fn enter(loaded: &mut Loaded) -> Result<()> {
    if loaded.held.is_none() {
        let side = branch(&loaded.plan.settings.name)?;
        loaded.held = Some(switch(loaded, side)?);
    }
    Ok(())
}

/// Moves the plan's own target up to the side branch, on which everything holds. Returns why not, if it cannot.
pub(super) fn leave(loaded: &mut Loaded) -> Result<Option<String>> {
    let Some(held) = loaded.held.clone() else { return remove(loaded).map(|()| None) };
    let (side, tip) = (switch(loaded, held.clone())?, loaded.tip.clone());
    let trouble = match &loaded.local {
        Some(local) if !loaded.repo.contains(&tip, local)? => {
            Some(format!("{held} has gained commits; merge it into {side} by hand, and run again"))
        }
        _ => move_target(loaded, &tip)?,
    };
    if trouble.is_some() {
        switch(loaded, side)?;
        return Ok(trouble);
    }
    loaded.held = None;
    remove(loaded).map(|()| None)
}

/// The target has all of it. Left there, it would come back into use once the target is rebased or deleted.
fn remove(Loaded { repo, plan, .. }: &Loaded) -> Result<()> {
    if let Ok(side) = branch(&plan.settings.name)
        && let Some(tip) = repo.tip(&side)?
        && repo.checkout_of(&side)?.is_none()
    {
        repo.delete_refs(&[(side.reference(), tip)])?;
    }
    Ok(())
}

/// Returns the branch on which units landed so far.
fn switch(loaded: &mut Loaded, to: Branch) -> Result<Branch> {
    (loaded.local, loaded.header.target) = (loaded.repo.tip(&to)?, to.to_string());
    Ok(std::mem::replace(&mut loaded.target, to))
}

fn branch(plan: &PlanName) -> Result<Branch> {
    let name = format!("fanout-sync/{plan}");
    Branch::new(&name)
        .ok_or_else(|| Error::refused(format!("`{name}` cannot be a branch's name"), "rename the plan"))
}
