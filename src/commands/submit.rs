//! Finds a person's version of a unit, for `fanout submit`.

use super::open::{branch, is_untouched};
use crate::git::{Merged, PathChange, TreeId};
use crate::model::text::{shell_word, some_of};
use crate::model::{Change, CommitId};
use crate::schedule::UnitIx;
use crate::stages::{self, ATTEMPT_TRAILER};
use crate::state::{Error, Loaded, Result};

pub struct Submission {
    pub change: Change,
    /// Where it was found, in words.
    pub source: String,
}

/// A person's version of the unit: `revision`, else the files from `open`, else what the target has.
pub fn submission(loaded: &Loaded, unit: UnitIx, revision: Option<CommitId>) -> Result<Submission> {
    let Loaded { repo, plan, .. } = loaded;
    let target = &loaded.target.branch;
    let tip = &loaded.target.tip;
    let progress = &loaded.progress[unit];
    let as_committed =
        |commit: &CommitId, source| Ok::<_, Error>((commit.clone(), repo.tree_of(commit)?, source));
    let (commit, tree, source) = match revision {
        Some(commit) => as_committed(&commit, format!("commit {}", commit.short()))?,
        None => match opened_version(loaded, unit)? {
            Some(version) => version,
            None => as_committed(tip, format!("what is on {target} ({})", tip.short()))?,
        },
    };

    let unrelated = || {
        Error::refused(
            format!(
                "{} shares no history with {}",
                commit.short(),
                loaded.target.branch
            ),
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
    let change = stages::keep(
        repo,
        &plan.settings.name,
        &plan.units[unit].id,
        progress.tries + 1,
        &base,
        tree,
    )?;
    if change.is_empty() && !plan.units[unit].allow_no_change {
        let message = format!(
            "there is nothing to submit: the Outputs of {} are as they were",
            plan.units[unit].id
        );
        return Err(Error::refused(
            message,
            "edit them after `fanout open`, or name your commit with --rev",
        ));
    }
    refuse_a_conflict(loaded, &change)?;
    Ok(Submission { change, source })
}

/// The commit and the files from `open`, and their place in words. None also if they hold nothing new, while the
/// unit's Outputs have changed on the target.
fn opened_version(loaded: &Loaded, unit: UnitIx) -> Result<Option<(CommitId, TreeId, String)>> {
    let repo = &loaded.repo;
    let tip = &loaded.target.tip;
    let branch = branch(loaded, unit)?;
    let Some(commit) = repo.tip(&branch)? else {
        return Ok(None);
    };
    // As with a worker, the result is the files, committed or not.
    let (tree, source) = match repo.checkout_of(&branch)? {
        Some(dir) => (
            repo.snapshot_user_worktree(&dir)?,
            format!("the files in {}", dir.display()),
        ),
        None => (repo.tree_of(&commit)?, format!("the branch {branch}")),
    };
    let Some(fork) = repo.merge_base(&commit, tip)? else {
        return Ok(Some((commit, tree, source)));
    };
    let is_overtaken = is_untouched(loaded, unit, &fork, tree)?
        && !output_changes(loaded, unit, &fork, tip)?.is_empty();
    Ok((!is_overtaken).then_some((commit, tree, source)))
}

/// How the files that only `unit` may change differ between two commits.
fn output_changes(
    loaded: &Loaded,
    unit: UnitIx,
    from: &CommitId,
    to: &CommitId,
) -> Result<Vec<PathChange>> {
    let plan = &loaded.plan;
    let mut changes = loaded.repo.changes(from, to)?;
    let rules = plan.scope_rules(&plan.units[unit]);
    changes.retain(|PathChange { path, .. }| {
        plan.allows(&plan.units[unit], path) && !rules.is_shared(path)
    });
    Ok(changes)
}

/// The gate would find this out too, but only after both stages.
fn refuse_a_conflict(loaded: &Loaded, change: &Change) -> Result<()> {
    let repo = &loaded.repo;
    let target = &loaded.target.branch;
    let tip = &loaded.target.tip;
    // Work on top of dependencies that have not landed is replayed once they have.
    if repo.contains(tip, &change.base)?
        && let Merged::Conflict(paths) = repo.replay(change, tip)?
    {
        return Err(Error::refused(
            format!(
                "your version conflicts with {target} in {}",
                some_of(paths, 10)
            ),
            format!(
                "commit your files, run `git merge {}`, commit the resolution, and submit again",
                shell_word(&target.to_string())
            ),
        ));
    }
    Ok(())
}

/// For a fix that is on the target already: `commit` with the unit's Outputs as they were when the plan began.
/// The change from there is what the reviewer reads. It adds nothing to the target, and lands as an empty commit.
fn before_the_fix(loaded: &Loaded, unit: UnitIx, commit: &CommitId) -> Result<CommitId> {
    let Loaded {
        repo, plan, header, ..
    } = loaded;
    let Some(began) = header.base_of(repo, &plan.units[unit]) else {
        return Ok(commit.clone());
    };
    let undo = output_changes(loaded, unit, commit, began)?;
    let tree = repo.apply(repo.tree_of(commit)?, &undo)?;
    Ok(repo.commit(
        tree,
        &[commit],
        &format!("The Outputs before a fix by hand\n\n{ATTEMPT_TRAILER}{commit}\n"),
    )?)
}
