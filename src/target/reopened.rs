//! What is known of a reopened unit's earlier work, from the commits.

use std::collections::{BTreeMap, HashMap};

use super::trailers::Landed;
use crate::git::{self, Entry, PathChange, Repo};
use crate::model::{Change, CommitId, RepoPath, UnitId};
use crate::plan::ScopeRules;
use crate::stages::ATTEMPT_TRAILER;
use crate::state::{Loaded, Result};

/// Some files, each with its version. None stands for no file.
pub(crate) type Versions = BTreeMap<RepoPath, Option<Entry>>;

pub(crate) struct EarlierWork {
    /// The change that had landed, with the edits that others made to its files since.
    pub hint: Option<Change>,
    /// The unit's own files before it was reopened. Until it lands again, other units work and are checked with
    /// these, since the rest of the project may no longer run with the base's versions.
    pub files: Versions,
}

/// For each unit that is reopened.
pub(crate) fn earlier_work(loaded: &Loaded) -> Result<HashMap<UnitId, EarlierWork>> {
    let Loaded { repo, plan, .. } = loaded;
    let mut by_sync = BTreeMap::<&CommitId, Vec<_>>::new();
    for (unit, progress) in plan.units.iter().zip(&loaded.progress) {
        if let Some(sync) = &progress.reopened_by {
            by_sync.entry(sync).or_default().push(unit);
        }
    }
    let mut found = HashMap::new();
    for (sync, units) in by_sync {
        let Some(before) = repo.parent_of(sync)? else {
            continue;
        };
        let history = loaded.history(&before, None)?;
        for unit in units {
            let landings = history.landed.iter().filter(|it| it.unit == unit.id);
            let files = own_files(repo, &plan.scope_rules(unit), landings.clone(), &before)?;
            let first = landings
                .filter_map(|it| Some((it.parent.clone()?, &it.commit)))
                .next();
            let hint = first.map(|(base, commit)| {
                let commit = commit_with(repo, commit, &files)?;
                git::Result::Ok(Change { base, commit })
            });
            let hint = hint.transpose()?;
            found.insert(unit.id.clone(), EarlierWork { hint, files });
        }
    }
    Ok(found)
}

/// Whether a file that a unit has changed goes back to the base's version when the unit is reopened.
pub(super) fn is_own(rules: &ScopeRules, change: &PathChange) -> bool {
    rules.owns(&change.path) || change.old.is_none() || change.new.is_none()
}

/// The own files that one unit's `landings` changed, as they are at `commit`.
pub(super) fn own_files<'a>(
    repo: &Repo,
    rules: &ScopeRules,
    landings: impl Iterator<Item = &'a Landed>,
    commit: &CommitId,
) -> git::Result<Versions> {
    let tree = repo.tree_of(commit)?;
    let mut files = Versions::new();
    for landed in landings {
        let Some(parent) = &landed.parent else {
            continue;
        };
        for change in repo.changes(parent, &landed.commit)? {
            if is_own(rules, &change) {
                let version = repo.entry(tree, &change.path)?;
                files.insert(change.path, version);
            }
        }
    }
    Ok(files)
}

/// `commit` with `files` put in. The result is only for trying things on, and never lands.
pub(crate) fn commit_with(
    repo: &Repo,
    commit: &CommitId,
    files: &Versions,
) -> git::Result<CommitId> {
    let before = repo.tree_of(commit)?;
    let tree = repo.with_files(before, files)?;
    if tree == before {
        return Ok(commit.clone());
    }
    let message = format!("Files as they were before a sync\n\n{ATTEMPT_TRAILER}{commit}\n");
    repo.commit(tree, &[commit], &message)
}
