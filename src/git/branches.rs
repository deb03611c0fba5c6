//! Branches on a remote that people work on too.

use super::{Branch, Deadline, Repo, Result};
use crate::crash;
use crate::model::CommitId;

/// A move of a remote's branch, which fails unless the branch is still at `from`.
#[derive(Clone, Debug)]
pub struct BranchUpdate {
    pub branch: Branch,
    /// None if it must not exist yet.
    pub from: Option<CommitId>,
    /// None deletes it.
    pub to: Option<CommitId>,
}

impl Repo {
    /// The remote's URL as git uses it, and as it is written before `insteadOf` applies. Empty if there is no such remote.
    pub fn remote_urls(&self, remote: &str) -> Vec<String> {
        let used = self.git().args(["remote", "get-url", "--", remote]).text();
        let key = format!("remote.{remote}.url");
        let written = self.git().args(["config", "--get", &key]).text();
        used.into_iter().chain(written).collect()
    }

    /// Updates the remote-tracking branches that match `patterns`, and deletes those that the remote no longer has.
    pub fn fetch_branches(
        &self,
        remote: &str,
        patterns: &[&str],
        deadline: &Deadline,
    ) -> Result<()> {
        let refspec = |name: &&str| format!("+refs/heads/{name}:refs/remotes/{remote}/{name}");
        self.git()
            .in_foreground(deadline)
            .config("fetch.writeCommitGraph=false")
            .args([
                "fetch",
                "--quiet",
                "--prune",
                "--no-prune-tags",
                "--no-tags",
            ])
            .args(["--no-write-fetch-head", "--no-recurse-submodules"])
            .args(["--", remote])
            .args(patterns.iter().map(refspec))
            .run()
            .map(drop)
    }

    /// The user's hooks run, because git-lfs uploads its files from one.
    pub fn push_branches(
        &self,
        remote: &str,
        updates: &[BranchUpdate],
        deadline: &Deadline,
    ) -> Result<()> {
        let hex =
            |commit: &Option<CommitId>| commit.as_ref().map_or("", CommitId::as_str).to_owned();
        for some in updates.chunks(200) {
            let leases = some.iter().map(|BranchUpdate { branch, from, .. }| {
                format!("--force-with-lease={}:{}", branch.reference(), hex(from))
            });
            let refspecs = some.iter().map(|BranchUpdate { branch, to, .. }| {
                format!("{}:{}", hex(to), branch.reference())
            });
            crash::point();
            self.git()
                .with_hooks()
                .in_foreground(deadline)
                .args(["push", "--quiet", "--atomic", "--no-follow-tags"])
                .args(leases)
                .args(["--", remote])
                .args(refspecs)
                .run()?;
            crash::point();
        }
        Ok(())
    }
}
