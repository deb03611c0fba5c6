//! Branches, fanout's own refs, and remotes.

use std::fmt;

use bstr::ByteSlice;

use super::batch::BatchProcess;
use super::command::Git;
use super::objects::commit_id;
use super::{Deadline, Error, Repo, Result};
use crate::crash;
use crate::model::CommitId;

/// A valid name for a local branch, which need not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Branch(String);

impl Branch {
    pub fn new(name: &str) -> Option<Self> {
        let branch = Self(name.strip_prefix("refs/heads/").unwrap_or(name).to_owned());
        let reserved = branch.0 == "HEAD" || branch.0.starts_with('-') || branch.0.contains('\0');
        (!reserved && git2::Reference::is_valid_name(&branch.reference())).then_some(branch)
    }

    pub fn reference(&self) -> String {
        format!("refs/heads/{}", self.0)
    }
}

impl fmt::Display for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Repo {
    /// The commit that a revision names, as the user would type it.
    pub fn resolve(&self, revision: &str) -> Result<Option<CommitId>> {
        let git = self
            .git()
            .args(["rev-parse", "--quiet", "--verify", "--end-of-options"]);
        let (found, id) = git
            .args([format!("{revision}^{{commit}}")])
            .run_allowing(&[1])?;
        Ok(found.then(|| CommitId::new(id.trim().to_str_lossy())))
    }

    /// The branch that the user has checked out, unless HEAD is detached.
    pub fn current_branch(&self) -> Option<Branch> {
        let named = self.objects(|repo| {
            Ok(repo
                .find_reference("HEAD")?
                .symbolic_target_bytes()
                .map(|name| name.to_str_lossy().into_owned()))
        });
        Branch::new(&named.ok()??)
    }

    pub fn tip(&self, branch: &Branch) -> Result<Option<CommitId>> {
        self.objects(|repo| match repo.refname_to_id(&branch.reference()) {
            Ok(id) => Ok(Some(commit_id(id))),
            Err(error) if error.code() == git2::ErrorCode::NotFound => Ok(None),
            Err(error) => Err(error.into()),
        })
    }

    /// Where each remote had `branch` when it was last fetched.
    pub fn remote_tips(&self, branch: &Branch) -> Result<Vec<(String, CommitId)>> {
        let found = self
            .list_refs(&[&format!("refs/remotes/*/{branch}")])?
            .into_iter();
        let tips = found.filter_map(|(name, tip)| {
            let (remote, _) = name
                .strip_prefix("refs/remotes/")?
                .split_once('/')
                .filter(|(_, name)| *name == branch.0)?;
            Some((remote.to_owned(), tip))
        });
        Ok(tips.collect())
    }

    /// The tip that `git switch` would create a missing branch from.
    pub fn remote_tip(&self, branch: &Branch) -> Result<Option<CommitId>> {
        let mut found = self.remote_tips(branch)?;
        if found.iter().any(|(_, tip)| *tip != found[0].1) {
            let preferred = self
                .git()
                .args(["config", "--get", "checkout.defaultRemote"])
                .text()
                .unwrap_or_default();
            found.retain(|(remote, _)| *remote == preferred);
            if found.is_empty() {
                return Err(Error::Unsupported(format!(
                    "several remotes have a branch {branch}; choose one with `git branch {branch} REMOTE/{branch}`"
                )));
            }
        }
        Ok(found.pop().map(|(_, tip)| tip))
    }

    /// An existing branch that keeps `branch` from being created, as `a` does `a/b`.
    pub fn branch_in_the_way(&self, branch: &Branch) -> Result<Option<Branch>> {
        let first_part = branch.0.split('/').next().unwrap_or_default();
        let near = self.list_refs(&[&format!("refs/heads/{first_part}")])?;
        let holds = |outer: &Branch, inner: &Branch| inner.0.starts_with(&format!("{outer}/"));
        let mut near = near.iter().filter_map(|(name, _)| Branch::new(name));
        Ok(near.find(|other| holds(other, branch) || holds(branch, other)))
    }

    /// The refs that match `git for-each-ref` patterns.
    pub fn list_refs(&self, patterns: &[&str]) -> Result<Vec<(String, CommitId)>> {
        let listing = self.ref_listing(patterns)?;
        let listing = listing.to_str_lossy();
        let refs = listing.lines().filter_map(|line| line.split_once(' '));
        Ok(refs
            .map(|(id, name)| (name.to_owned(), CommitId::new(id)))
            .collect())
    }

    /// In the format of `packed-refs`.
    pub(super) fn ref_listing(&self, patterns: &[&str]) -> Result<Vec<u8>> {
        self.git()
            .args(["for-each-ref", "--format=%(objectname) %(refname)"])
            .args(patterns)
            .run()
    }

    /// Keeps a commit reachable.
    pub fn set_ref(&self, name: &str, commit: &CommitId) -> Result<()> {
        self.update_refs(&self.ref_writer, &format!("update {name} {commit}\n"))
    }

    pub fn delete_refs(&self, refs: &[(String, CommitId)]) -> Result<()> {
        self.update_refs(
            &self.ref_writer,
            &refs
                .iter()
                .map(|(name, id)| format!("delete {name} {id}\n"))
                .collect::<String>(),
        )
    }

    /// Moves `branch` to `to` if it is at `from`; with no `from`, creates it.
    pub(super) fn swap(
        &self,
        branch: &Branch,
        from: Option<&CommitId>,
        to: &CommitId,
    ) -> Result<()> {
        let name = branch.reference();
        // A git of its own, since one that stays running dates every reflog entry like its first.
        self.update_refs(
            &BatchProcess::default(),
            &from.map_or_else(
                || format!("create {name} {to}\n"),
                |from| format!("update {name} {to} {from}\n"),
            ),
        )
    }

    /// One transaction: if fanout dies before it has sent all of it, git drops it.
    fn update_refs(&self, writer: &BatchProcess, orders: &str) -> Result<()> {
        let start = || {
            let deadline = [
                "reftable.lockTimeout=5000",
                "core.filesRefLockTimeout=2000",
                "core.packedRefsTimeout=5000",
            ];
            deadline.into_iter().fold(self.git(), Git::config).args([
                "update-ref",
                "-m",
                "fanout",
                "--stdin",
            ])
        };
        crash::point();
        writer
            .ask(start, &format!("start\n{orders}commit\n"), "commit: ok")
            .map(|_| crash::point())
    }

    /// Never by force. The user's hooks run, because git-lfs uploads its files from one.
    pub fn push(
        &self,
        remote: &str,
        commit: &CommitId,
        reference: &str,
        deadline: &Deadline,
    ) -> Result<()> {
        let git = self.git().with_hooks().in_foreground(deadline).args([
            "push",
            "--quiet",
            "--no-follow-tags",
            "--",
        ]);
        git.args([remote, &format!("{commit}:{reference}")])
            .run()
            .map(drop)
    }

    /// Fails if the remote cannot be reached.
    pub fn reach(&self, remote: &str, deadline: &Deadline) -> Result<()> {
        self.git()
            .in_foreground(deadline)
            .args(["ls-remote", "--", remote, "HEAD"])
            .run()
            .map(drop)
    }
}
