//! Hands a unit to a person, and takes their version back.

use std::path::PathBuf;

use super::{Error, Loaded, Result};
use crate::git::{Branch, Merged};
use crate::model::{Change, CommitId};
use crate::schedule::UnitIx;
use crate::stages::{self, ATTEMPT_TRAILER};

/// How the names of the branches for people begin.
pub(super) const BRANCHES: &str = "fanout-open/";

pub struct Opened {
    pub path: PathBuf,
    pub branch: Branch,
    /// Whether it was there already, and has been left as it is.
    pub existed: bool,
}

/// Checks the unit's latest attempt out, on top of the target where it applies there.
pub fn open(loaded: &Loaded, unit: UnitIx, dir: Option<PathBuf>) -> Result<Opened> {
    let Loaded { repo, plan, dirs, tip, .. } = loaded;
    let branch = branch(loaded, unit)?;
    if let Some(path) = worktree_of(loaded, &branch)? {
        return Ok(Opened { path, branch, existed: true });
    }
    let (id, progress) = (&plan.units[unit].id, &loaded.progress[unit]);
    let attempt = progress
        .latest_change()
        .filter(|change| !progress.state.is_done() && repo.has_commit(&change.commit));
    let existed = repo.tip(&branch)?.is_some();
    let start = match attempt {
        _ if existed => None,
        None => Some(tip.clone()),
        Some(change) => Some(match repo.replay(change, tip)? {
            Merged::Clean(tree) => {
                repo.commit(tree, &[tip], &format!("{id}\n\n{ATTEMPT_TRAILER}{}\n", change.commit))?
            }
            Merged::Conflict(_) => change.commit.clone(),
        }),
    };
    let path =
        dir.unwrap_or_else(|| dirs.repository.join("open").join(plan.settings.name.as_str()).join(id.slug()));
    let path = std::path::absolute(path)?;
    repo.add_user_worktree(&path, &branch, start.as_ref())?;
    Ok(Opened { path, branch, existed })
}

/// A person's version of the unit: `revision`, else the files from `open`, else what the target has.
pub fn submission(loaded: &Loaded, unit: UnitIx, revision: Option<CommitId>) -> Result<Change> {
    let Loaded { repo, plan, tip, .. } = loaded;
    let (branch, progress) = (branch(loaded, unit)?, &loaded.progress[unit]);
    let (commit, files) = match revision {
        Some(commit) => (commit, None),
        None => (repo.tip(&branch)?.unwrap_or_else(|| tip.clone()), worktree_of(loaded, &branch)?),
    };
    // As with a worker, the result is the files, committed or not.
    let tree = files.map_or_else(|| repo.tree_of(&commit), |dir| repo.snapshot_user_worktree(&dir))?;

    let unrelated = || {
        Error::refused(
            format!("{} shares no history with {}", commit.short(), loaded.target),
            "start from `fanout open`",
        )
    };
    let mut base = repo.merge_base(&commit, tip)?.ok_or_else(unrelated)?;
    if base == commit && tree == repo.tree_of(&commit)? {
        base = before_the_fix(loaded, unit, &commit)?;
    } else if let Some(attempt) = progress.latest_change()
        && repo.contains(&commit, &attempt.commit)?
        && repo.contains(&attempt.base, &base)?
    {
        // The attempt began on work that had not landed, which is not this unit's.
        base = attempt.base.clone();
    }
    let change =
        stages::keep(repo, &plan.settings.name, &plan.units[unit].id, progress.tries + 1, &base, tree)?;
    if change.is_empty() && !plan.units[unit].allow_no_change {
        let message =
            format!("there is nothing to submit: the Outputs of {} are as they were", plan.units[unit].id);
        return Err(Error::refused(message, "edit them after `fanout open`, or name your commit with --rev"));
    }
    Ok(change)
}

/// For a fix that is on the target already: `commit` with the unit's Outputs as they were when the plan began.
/// The change from there is what the reviewer reads. It adds nothing to the target, and lands as an empty commit.
fn before_the_fix(
    Loaded { repo, plan, header, .. }: &Loaded,
    unit: UnitIx,
    commit: &CommitId,
) -> Result<CommitId> {
    let Some(began) = header.bases.first() else { return Ok(commit.clone()) };
    let mut undo = repo.changes(commit, began)?;
    undo.retain(|change| {
        plan.allows(&plan.units[unit], &change.path) && !plan.settings.shared.matches(&change.path)
    });
    let tree = repo.apply(repo.tree_of(commit)?, &undo)?;
    Ok(repo.commit(
        tree,
        &[commit],
        &format!("The Outputs before a fix by hand\n\n{ATTEMPT_TRAILER}{commit}\n"),
    )?)
}

fn branch(loaded: &Loaded, unit: UnitIx) -> Result<Branch> {
    let name = format!("{BRANCHES}{}/{}", loaded.plan.settings.name, loaded.plan.units[unit].id.slug());
    Branch::new(&name)
        .ok_or_else(|| Error::refused(format!("`{name}` cannot be a branch's name"), "rename the plan"))
}

fn worktree_of(loaded: &Loaded, branch: &Branch) -> Result<Option<PathBuf>> {
    let mut worktrees = loaded.repo.user_worktrees()?.into_iter();
    Ok(worktrees.find(|worktree| worktree.branch.as_ref() == Some(branch)).map(|worktree| worktree.path))
}
