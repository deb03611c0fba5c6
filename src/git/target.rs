//! Moving the target branch.

use super::command::Git;
use super::{Branch, Error, Repo, Result};
use crate::disk;
use crate::model::CommitId;

#[derive(Debug, PartialEq, Eq)]
pub enum Moved {
    Done,
    /// Someone else moved or deleted it first.
    Raced(Option<CommitId>),
}

impl Repo {
    /// Moves `branch` from `from` (none: creates it) to its descendant `to`, unless it is elsewhere by now.
    ///
    /// Where the branch is checked out, the files move too, or nothing does.
    pub fn advance(
        &self,
        branch: &Branch,
        from: Option<&CommitId>,
        to: &CommitId,
    ) -> Result<Moved> {
        let raced = || {
            Ok::<_, Error>(
                Some(self.tip(branch)?)
                    .filter(|now| now.as_ref() != from)
                    .map(Moved::Raced),
            )
        };
        if let Some(raced) = raced()? {
            return Ok(raced);
        }
        if self.is_being_rewritten(branch) {
            return Err(Error::Unsupported(format!(
                "you are rebasing or bisecting {branch}; finish that first"
            )));
        }
        let moved = match self.checkout_of(branch)? {
            Some(checkout) => Git::new(&checkout)
                .env("GIT_REFLOG_ACTION", "fanout")
                // Such options as `--squash` would turn the fast-forward into something else.
                .config(&format!("branch.{branch}.mergeOptions="))
                .args([
                    "merge",
                    "--quiet",
                    "--ff-only",
                    "--no-overwrite-ignore",
                    "--no-autostash",
                ])
                .args(["--no-verify-signatures", to.as_str()])
                .run()
                .map(drop),
            None => self.swap(branch, from, to),
        };
        match moved {
            Ok(()) => Ok(Moved::Done),
            Err(error) => raced()?.ok_or(error),
        }
    }

    /// Moves `branch` from `from` to any commit, or deletes it. Returns false, and does nothing, if the user has it
    /// checked out.
    pub fn rewrite(&self, branch: &Branch, from: &CommitId, to: Option<&CommitId>) -> Result<bool> {
        if self.is_being_rewritten(branch) || self.checkout_of(branch)?.is_some() {
            return Ok(false);
        }
        match to {
            Some(to) => self.swap(branch, Some(from), to)?,
            None => self.delete_refs(&[(branch.reference(), from.clone())])?,
        }
        Ok(true)
    }

    /// HEAD is detached meanwhile, and the rebase would end by putting the branch back where it found it.
    fn is_being_rewritten(&self, branch: &Branch) -> bool {
        let linked = disk::entries(&self.common_dir.join("worktrees"));
        linked
            .map(|entry| entry.path())
            .chain([self.common_dir.clone()])
            .any(|git_dir| {
                let notes = [
                    "rebase-merge/head-name",
                    "rebase-apply/head-name",
                    "BISECT_START",
                ]
                .into_iter();
                let mut names =
                    notes.filter_map(|note| std::fs::read_to_string(git_dir.join(note)).ok());
                names.any(|name| Branch::new(name.trim()).as_ref() == Some(branch))
            })
    }
}
