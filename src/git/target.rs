//! Moving the target branch.

use super::command::Git;
use super::{Branch, Error, Repo, Result};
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
    pub fn advance(&self, branch: &Branch, from: Option<&CommitId>, to: &CommitId) -> Result<Moved> {
        let raced =
            || Ok::<_, Error>(Some(self.tip(branch)?).filter(|now| now.as_ref() != from).map(Moved::Raced));
        if let Some(raced) = raced()? {
            return Ok(raced);
        }
        let checked_out =
            self.user_worktrees()?.into_iter().find(|tree| tree.branch.as_ref() == Some(branch));
        let moved = match checked_out {
            Some(checkout) => Git::new(&checkout.path)
                .env("GIT_REFLOG_ACTION", "fanout")
                // Such options as `--squash` would turn the fast-forward into something else.
                .config(&format!("branch.{branch}.mergeOptions="))
                .args(["merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash"])
                .args(["--no-verify-signatures", to.as_str()])
                .run()
                .map(drop),
            None => self.update_refs(|git| {
                git.args([
                    "-m",
                    "fanout",
                    &branch.reference(),
                    to.as_str(),
                    from.map_or("", CommitId::as_str),
                ])
            }),
        };
        match moved {
            Ok(()) => Ok(Moved::Done),
            Err(error) => raced()?.ok_or(error),
        }
    }
}
