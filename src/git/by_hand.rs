//! Changes the files of a worktree that `fanout open` has made for a person.

use std::path::Path;

use super::command::Git;
use super::{Merged, Repo, Result};
use crate::model::CommitId;

impl Repo {
    /// Puts the worktree's branch and tracked files at `commit`.
    pub fn reset_worktree(&self, dir: &Path, commit: &CommitId) -> Result<()> {
        let reset = ["reset", "--quiet", "--hard", commit.as_str(), "--"];
        Git::new(dir).args(reset).run().map(drop)
    }

    /// Makes the change of `commit` to the files, and leaves conflict markers where it does not apply.
    pub fn pick_into_worktree(&self, dir: &Path, commit: &CommitId) -> Result<()> {
        let pick = ["cherry-pick", "--no-commit", commit.as_str()];
        Git::new(dir).args(pick).run_allowing(&[1]).map(drop)
    }

    /// Merges `commit` into the worktree, which is at `head`, if that meets no conflict and no uncommitted edit.
    /// Returns whether it did.
    pub fn merge_into_worktree(
        &self,
        dir: &Path,
        head: &CommitId,
        commit: &CommitId,
    ) -> Result<bool> {
        if matches!(self.merge(head, commit)?, Merged::Conflict(_)) {
            return Ok(false);
        }
        let merge = [
            "merge",
            "--quiet",
            "--no-edit",
            "--ff",
            "--no-autostash",
            "--no-overwrite-ignore",
            commit.as_str(),
        ];
        Ok(Git::new(dir).args(merge).run().is_ok())
    }
}
