//! Questions about history. git answers them, since it has the commit graph and knows where a clone is shallow.

use std::path::Path;

use bstr::ByteSlice;

use super::objects::{commit_id, oid};
use super::{Repo, Result};
use crate::model::CommitId;

/// A commit as `git log` shows it.
#[derive(Clone, Debug)]
pub struct Logged {
    pub id: CommitId,
    /// Empty at the edge of a shallow clone.
    pub parents: Vec<CommitId>,
    pub message: String,
}

impl Repo {
    /// The commits that `tip` has and `seen` lacks whose message holds one of `texts`, newest first.
    pub fn log_containing(
        &self,
        texts: &[&str],
        tip: &CommitId,
        seen: Option<&CommitId>,
    ) -> Result<Vec<Logged>> {
        let git = self.git().args([
            "rev-list",
            "--no-commit-header",
            "--encoding=UTF-8",
            "--format=%H %P%n%B%x00",
        ]);
        let git = git
            .args(texts.iter().map(|text| format!("--grep={text}")))
            .args(["--fixed-strings", "--date-order", tip.as_str()]);
        let listing = git
            .args(seen.map(|seen| format!("^{seen}")))
            .args(["--"])
            .run()?;
        let commits = listing.split_str("\0").filter_map(|record| {
            let record = record.trim_start().to_str_lossy();
            let (ids, message) = record.split_once('\n')?;
            let mut ids = ids.split_whitespace().map(CommitId::new);
            Some(Logged {
                id: ids.next()?,
                parents: ids.collect(),
                message: message.to_owned(),
            })
        });
        Ok(commits.collect())
    }

    /// The commits that `tip` has and none of `others` has, parents first.
    pub fn log_missing(&self, tip: &CommitId, others: &[&CommitId]) -> Result<Vec<Logged>> {
        let ids = self.list_commits("--topo-order", tip, others)?;
        ids.iter().map(|id| self.logged(id)).collect()
    }

    /// The same commits, without those that came in through a merge.
    pub fn mainline(&self, tip: &CommitId, others: &[&CommitId]) -> Result<Vec<CommitId>> {
        self.list_commits("--first-parent", tip, others)
    }

    /// The oldest commit before `tip` that changed `path`.
    pub fn first_change_to(&self, tip: &CommitId, path: &Path) -> Result<Option<CommitId>> {
        let git = self.git().env("GIT_LITERAL_PATHSPECS", "1");
        let git = git.args(["rev-list", "--first-parent", tip.as_str(), "--"]);
        Ok(git.args([path]).text()?.lines().last().map(CommitId::new))
    }

    pub fn logged(&self, id: &CommitId) -> Result<Logged> {
        self.objects(|repo| {
            let commit = repo.find_commit(oid(repo, id.as_str())?)?;
            Ok(Logged {
                id: id.clone(),
                parents: commit.parent_ids().map(commit_id).collect(),
                message: commit.message_bytes().to_str_lossy().into_owned(),
            })
        })
    }

    fn list_commits(
        &self,
        option: &str,
        tip: &CommitId,
        others: &[&CommitId],
    ) -> Result<Vec<CommitId>> {
        let listing = self
            .git()
            .args(["rev-list", "--reverse", option, tip.as_str()])
            .args(others.iter().map(|other| format!("^{other}")))
            .args(["--"])
            .text()?;
        Ok(listing.lines().map(CommitId::new).collect())
    }

    /// The commits that lead from `from` to `to`, oldest first, without `from`.
    pub fn path_between(&self, from: &CommitId, to: &CommitId) -> Result<Vec<CommitId>> {
        let git = self
            .git()
            .args(["rev-list", "--ancestry-path", "--topo-order", "--reverse"]);
        Ok(git
            .args([&format!("{from}..{to}"), "--"])
            .text()?
            .lines()
            .map(CommitId::new)
            .collect())
    }

    /// How many commits `tip` has that none of `others` has.
    pub fn count_missing(&self, tip: &CommitId, others: &[&CommitId]) -> Result<usize> {
        let git = self.git().args(["rev-list", "--count", tip.as_str()]);
        let count = git
            .args(others.iter().map(|other| format!("^{other}")))
            .args(["--"])
            .text()?;
        Ok(count.trim().parse().unwrap_or(0))
    }

    pub fn parent_of(&self, commit: &CommitId) -> Result<Option<CommitId>> {
        self.objects(|repo| {
            Ok(repo
                .find_commit(oid(repo, commit.as_str())?)?
                .parent_ids()
                .next()
                .map(commit_id))
        })
    }

    /// Whether `tip` is `commit` or comes after it.
    pub fn contains(&self, tip: &CommitId, commit: &CommitId) -> Result<bool> {
        if tip == commit || !self.has_commit(commit) {
            return Ok(tip == commit);
        }
        // To say no, `--is-ancestor` can walk the whole history.
        Ok(self.merge_base(tip, commit)?.as_ref() == Some(commit))
    }

    pub fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
        let (found, id) = self
            .git()
            .args(["merge-base", one.as_str(), other.as_str()])
            .run_allowing(&[1])?;
        Ok(found.then(|| CommitId::new(id.trim().to_str_lossy())))
    }

    pub fn subject(&self, commit: &CommitId) -> Result<String> {
        self.git()
            .args([
                "rev-list",
                "-1",
                "--no-commit-header",
                "--format=%s",
                commit.as_str(),
                "--",
            ])
            .text()
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }
}
