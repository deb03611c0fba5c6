//! A worker's worktree as the worker sees it, for a check that it runs on itself.

use std::path::Path;
use std::sync::Arc;

use super::scratch::copy_index;
use super::{Checkout, Scope, Snapshot, snapshot};
use crate::git::{Repo, Result, TreeId};
use crate::model::RepoPath;

/// It has an index of its own, so the worker's stays as it is.
pub struct OwnTree(Checkout);

impl OwnTree {
    /// `records` is an empty folder.
    pub fn open(repo: Arc<Repo>, records: &Path) -> Result<Self> {
        let checkout = Checkout::open(repo.clone(), records.to_owned(), repo.root().to_owned())?;
        // With the file times in the worker's index, git need not read every file.
        let _ = copy_index(&repo.git_dir.join("index"), &checkout.index());
        Ok(Self(checkout))
    }

    /// Makes `tree` what the files are compared with. No file changes.
    pub fn start_at(&mut self, tree: TreeId) -> Result<()> {
        self.0.assume(tree)
    }

    /// Records the files as fanout will once the worker has ended.
    pub fn snapshot(&mut self, since: TreeId, scope: &Scope<'_>) -> Result<Snapshot> {
        self.start_at(since)?;
        snapshot::take(&mut self.0, None, scope)
    }

    /// Records all files that git does not ignore, however large.
    pub fn everything(&mut self, since: TreeId) -> Result<TreeId> {
        let scope = Scope {
            named: &[],
            allows: &|_| true,
            is_private: &|_| false,
        };
        Ok(self.snapshot(since, &scope)?.tree)
    }

    /// How these files differ from the tree given to [`Self::start_at`].
    pub fn diff(&self, paths: &[RepoPath]) -> Result<Vec<u8>> {
        self.0.diff(paths)
    }

    /// Changes the files from `now` back to `before`.
    pub fn restore(&mut self, now: TreeId, before: TreeId) -> Result<()> {
        self.start_at(now)?;
        let git = self.0.git().args(["read-tree", "--reset", "-u"]);
        git.args([now.to_string(), before.to_string()])
            .run()
            .map(drop)
    }
}
