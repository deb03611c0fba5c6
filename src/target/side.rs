//! The side branch. New units can be what a merged contract needs to hold again, as when the base has gained a file
//! that a closing contract forbids. They land here, and the target follows once everything holds.

use super::Obstacle;
use super::decide::{self, Placement, SideBranch};
use super::sync::move_target;
use crate::git::{Branch, Repo};
use crate::model::{CommitId, PlanName};
use crate::schedule::UnitIx;
use crate::state::{Error, Loaded, Result};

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

/// Moves the target to a commit of no unit's, or the side branch if units that fail there are `excused`.
pub(crate) fn land(loaded: &mut Loaded, commit: &CommitId, excused: &[UnitIx]) -> Result<()> {
    if !excused.is_empty() {
        enter(loaded)?;
    }
    move_target(loaded, commit)
}

/// Has units land where `placement` says, and puts that branch at the tip.
pub(crate) fn place(loaded: &mut Loaded, placement: Placement) -> Result<()> {
    match placement {
        Placement::SideBranch => enter(loaded)?,
        Placement::AsBefore => {}
        Placement::Target => leave(loaded)?,
    }
    let tip = loaded.tip.clone();
    move_target(loaded, &tip)
}

/// Has units land on the side branch from now on.
fn enter(loaded: &mut Loaded) -> Result<()> {
    if loaded.held.is_none() {
        let side = branch(&loaded.plan.settings.name)?;
        forget_held(loaded)?;
        if let Some(local) = &loaded.local {
            loaded
                .repo
                .set_ref(&held_ref(&loaded.plan.settings.name), local)?;
        }
        loaded.held = Some(switch(loaded, side)?);
    }
    Ok(())
}

/// Moves the plan's own target up to the side branch, on which everything holds.
fn leave(loaded: &mut Loaded) -> Result<()> {
    if let Some(target) = loaded.held.clone() {
        let side = switch(loaded, target.clone())?;
        let tip = loaded.tip.clone();
        let moved = match &loaded.local {
            Some(local) if !loaded.repo.contains(&tip, local)? => {
                let side = side.clone();
                Err(Obstacle::Diverged { target, side }.into())
            }
            _ => move_target(loaded, &tip),
        };
        if moved.is_err() {
            switch(loaded, side)?;
            return moved;
        }
        loaded.held = None;
    }
    remove(loaded)
}

/// Removes it if the target has all of it. Left there, it would be in the way once the target is rebased or deleted.
fn remove(loaded: &Loaded) -> Result<()> {
    let Loaded {
        repo,
        plan,
        tip: target,
        ..
    } = loaded;
    if let Ok(side) = branch(&plan.settings.name)
        && let Some(tip) = repo.tip(&side)?
        && repo.contains(target, &tip)?
        && repo.checkout_of(&side)?.is_none()
    {
        repo.delete_refs(&[(side.reference(), tip)])?;
        forget_held(loaded)?;
    }
    Ok(())
}

fn forget_held(Loaded { repo, plan, .. }: &Loaded) -> Result<()> {
    let name = held_ref(&plan.settings.name);
    Ok(repo
        .resolve(&name)?
        .map_or(Ok(()), |held| repo.delete_refs(&[(name, held)]))?)
}

/// Holds where the target was when the side branch began.
fn held_ref(plan: &PlanName) -> String {
    format!("refs/fanout/{plan}/held")
}

/// Returns the branch on which units landed so far.
fn switch(loaded: &mut Loaded, to: Branch) -> Result<Branch> {
    loaded.local = loaded.repo.tip(&to)?;
    loaded.header.target = to.to_string();
    Ok(std::mem::replace(&mut loaded.target, to))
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
