//! Differences as text.

use super::command::Git;
use super::{Repo, Result};
use crate::model::CommitId;

impl Repo {
    /// The difference between two commits, to be read.
    pub fn diff(&self, from: &CommitId, to: &CommitId) -> Result<Vec<u8>> {
        self.ask_for_diff(&format!("{to} {from}"))
    }

    /// What a commit changed since its parent, to be read.
    pub fn diff_of(&self, commit: &CommitId) -> Result<Vec<u8>> {
        self.ask_for_diff(commit.as_str())
    }

    /// The difference between two commits, for `git apply`.
    pub fn patch(&self, from: &CommitId, to: &CommitId) -> Result<Vec<u8>> {
        self.diff_tree()
            .args(["--binary", from.as_str(), to.as_str()])
            .run()
    }

    fn ask_for_diff(&self, commits: &str) -> Result<Vec<u8>> {
        let start = || {
            self.diff_tree()
                .args(["--stdin", "--no-commit-id", "--root", "--find-renames"])
        };
        // git repeats a line that names no commit, and no line of a diff is bare like this one.
        let diff = self
            .differ
            .ask(start, &format!("{commits}\nover\n"), "over")?;
        // It prints nothing for a commit that it lacks, and an empty diff must not reach a reviewer in its place.
        if diff.is_empty() {
            commits
                .split(' ')
                .try_for_each(|commit| self.tree_of(&CommitId::new(commit)).map(drop))?;
        }
        Ok(diff)
    }

    fn diff_tree(&self) -> Git {
        // It would load the user's index, which is slow in a large repository and not needed.
        let git = self
            .git()
            .env("GIT_INDEX_FILE", self.git_dir.join("fanout-has-no-index"));
        // With no attributes in sight, `-diff` cannot keep a change to a text file from its reviewer.
        let git = git
            .work_tree(Some(&self.git_dir))
            .inside(&self.git_dir)
            .config("core.attributesFile=/dev/null");
        // Comparing lines takes about twenty times the file's size in memory.
        let git = git.config("core.bigFileThreshold=16m");
        git.config("core.quotePath=false").args(["diff-tree", "-p"])
    }
}
