//! Hands a unit to a person, and takes their version back.

use std::path::PathBuf;

use crate::git::{Branch, Merged, PathChange, Repo, TreeId};
use crate::model::{Change, CommitId, PlanName};
use crate::schedule::UnitIx;
use crate::stages::{self, ATTEMPT_TRAILER};
use crate::state::{Error, Loaded, Result, dirs};

/// How the names of the branches for people begin.
const BRANCHES: &str = "fanout-open/";

pub struct Opened {
    pub path: PathBuf,
    pub branch: Branch,
    /// Whether it was there already, and has been left as it is.
    pub existed: bool,
}

pub struct Submission {
    pub change: Change,
    /// Where it was found, in words.
    pub source: String,
}

/// Checks the unit's latest attempt out, on top of the target where it applies there.
pub fn open(loaded: &Loaded, unit: UnitIx, dir: Option<PathBuf>) -> Result<Opened> {
    let Loaded {
        repo,
        plan,
        dirs,
        tip,
        ..
    } = loaded;
    let branch = branch(loaded, unit)?;
    dirs::note_use(repo, Some(&plan.settings.name), &plan.settings.entry)?;
    if let Some(path) = repo.checkout_of(&branch)? {
        return Ok(Opened {
            path,
            branch,
            existed: true,
        });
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
            Merged::Clean(tree) => repo.commit(
                tree,
                &[tip],
                &format!("{id}\n\n{ATTEMPT_TRAILER}{}\n", change.commit),
            )?,
            Merged::Conflict(_) => change.commit.clone(),
        }),
    };
    let path = dir.unwrap_or_else(|| {
        dirs.repository
            .join("open")
            .join(plan.settings.name.as_str())
            .join(id.slug())
    });
    let path = std::path::absolute(path)?;
    repo.add_user_worktree(&path, &branch, start.as_ref())?;
    Ok(Opened {
        path,
        branch,
        existed,
    })
}

/// The plan that this checkout was opened for, if `open` made its branch.
pub(crate) fn opened_plan(repo: &Repo) -> Option<PlanName> {
    Some(PlanName::new(
        repo.current_branch()?
            .to_string()
            .strip_prefix(BRANCHES)?
            .split_once('/')?
            .0,
    ))
}

/// A person's version of the unit: `revision`, else the files from `open`, else what the target has.
pub fn submission(loaded: &Loaded, unit: UnitIx, revision: Option<CommitId>) -> Result<Submission> {
    let Loaded {
        repo,
        plan,
        target,
        tip,
        ..
    } = loaded;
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
                loaded.target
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
    Ok(Submission { change, source })
}

/// The commit and the files from `open`, and their place in words. None also if they hold nothing new, while the
/// unit's Outputs have changed on the target.
fn opened_version(loaded: &Loaded, unit: UnitIx) -> Result<Option<(CommitId, TreeId, String)>> {
    let (Loaded { repo, tip, .. }, branch) = (loaded, branch(loaded, unit)?);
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
    let attempt = loaded.progress[unit]
        .latest_change()
        .filter(|change| repo.has_commit(&change.commit));
    let replayed = attempt
        .map(|attempt| repo.replay(attempt, &fork))
        .transpose()?;
    let is_untouched = tree == repo.tree_of(&fork)?
        || matches!(replayed, Some(Merged::Clean(same)) if same == tree);
    let is_overtaken = is_untouched && !loaded.output_changes(unit, &fork, tip)?.is_empty();
    Ok((!is_overtaken).then_some((commit, tree, source)))
}

impl Loaded {
    /// How the files that only `unit` may change differ between two commits.
    fn output_changes(
        &self,
        unit: UnitIx,
        from: &CommitId,
        to: &CommitId,
    ) -> Result<Vec<PathChange>> {
        let (plan, mut changes) = (&self.plan, self.repo.changes(from, to)?);
        changes.retain(|PathChange { path, .. }| {
            plan.allows(&plan.units[unit], path) && !plan.settings.shared.matches(path)
        });
        Ok(changes)
    }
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
    let undo = loaded.output_changes(unit, commit, began)?;
    let tree = repo.apply(repo.tree_of(commit)?, &undo)?;
    Ok(repo.commit(
        tree,
        &[commit],
        &format!("The Outputs before a fix by hand\n\n{ATTEMPT_TRAILER}{commit}\n"),
    )?)
}

fn branch(loaded: &Loaded, unit: UnitIx) -> Result<Branch> {
    let name = format!(
        "{BRANCHES}{}/{}",
        loaded.plan.settings.name,
        loaded.plan.units[unit].id.slug()
    );
    Branch::new(&name).ok_or_else(|| {
        Error::refused(
            format!("`{name}` cannot be a branch's name"),
            "rename the plan",
        )
    })
}
