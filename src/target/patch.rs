//! The target's commits, as changes that can be made to another commit.

use super::trailers;
use crate::git::{Merged, PathChange, Repo, Result, TreeId};
use crate::model::{Change, CommitId, PlanName, RepoPath, UnitId};

#[derive(Clone, Debug)]
pub(crate) struct Patch {
    /// From the commit's parent to the commit.
    pub change: Change,
    /// None for a commit that a person made.
    pub unit: Option<UnitId>,
    pub message: String,
}

impl Patch {
    /// The commits that `tip` has and `base` lacks, without merges, oldest first.
    pub fn list(
        repo: &Repo,
        plan: &PlanName,
        tip: &CommitId,
        base: &CommitId,
    ) -> Result<Vec<Self>> {
        let log = repo.log_missing(tip, &[base])?;
        let patches = log.into_iter().filter_map(|commit| {
            let [parent] = <[CommitId; 1]>::try_from(commit.parents).ok()?;
            Some(Self {
                change: Change {
                    base: parent,
                    commit: commit.id,
                },
                unit: trailers::unit_of(plan, &commit.message),
                message: commit.message,
            })
        });
        Ok(patches.collect())
    }

    pub fn source(&self) -> &CommitId {
        &self.change.commit
    }

    /// The tree of `onto` with this patch made to each file where it applies, and the paths where it does not.
    pub fn apply_what_fits(&self, repo: &Repo, onto: &CommitId) -> Result<(TreeId, Vec<RepoPath>)> {
        if let Merged::Clean(tree) = repo.replay(&self.change, onto)? {
            return Ok((tree, Vec::new()));
        }
        let Change { base, commit } = &self.change;
        let (mut fitting, mut left_out) = (Vec::<PathChange>::new(), Vec::new());
        let before = repo.tree_of(onto)?;
        for file in repo.changes(base, commit)? {
            let tree = repo.apply(repo.tree_of(base)?, std::slice::from_ref(&file));
            let replayed = tree.and_then(|tree| {
                let change = Change {
                    base: base.clone(),
                    commit: scratch_commit(repo, tree, base)?,
                };
                repo.replay(&change, onto)
            });
            // A file that takes the place of a folder is no change that can be made alone.
            match replayed {
                Ok(Merged::Clean(tree)) => fitting.extend(repo.tree_changes(Some(before), tree)?),
                Ok(Merged::Conflict(_)) | Err(_) => left_out.push(file.path),
            }
        }
        Ok((repo.apply(before, &fitting)?, left_out))
    }
}

/// A commit that only gives a tree a parent, and that no branch will have.
pub(crate) fn scratch_commit(repo: &Repo, tree: TreeId, parent: &CommitId) -> Result<CommitId> {
    repo.commit(tree, &[parent], "Part of the target\n")
}
