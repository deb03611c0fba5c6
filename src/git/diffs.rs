//! Many diffs from one process, since starting git costs more than a small diff does.

use bstr::ByteSlice;

use super::{Repo, Result};
use crate::model::CommitId;

impl Repo {
    /// What each commit changed since its base: by default, its parent. All must exist.
    pub fn diffs(&self, commits: &[(&CommitId, Option<&CommitId>)]) -> Result<Vec<Vec<u8>>> {
        let request = |(commit, base): &(_, Option<_>)| {
            base.map_or_else(|| format!("{commit}\n"), |base| format!("{commit} {base}\n"))
        };
        let git = self
            .git()
            .env("GIT_INDEX_FILE", self.git_dir.join("fanout-has-no-index"))
            .config("core.quotePath=false");
        let git = git.args(["diff-tree", "--stdin", "--always", "--root", "-p", "--find-renames"]);
        let output = git.input(commits.iter().map(request).collect::<String>()).run()?;

        // Each diff follows a line with its commit's id. No line of a diff is bare like that.
        let mut diffs: Vec<Vec<u8>> = Vec::new();
        for line in output.lines_with_terminator() {
            let next = commits.get(diffs.len()).map(|(commit, _)| commit.as_str().as_bytes());
            match diffs.last_mut() {
                Some(diff) if next != line.strip_suffix(b"\n") => diff.extend(line),
                _ => diffs.push(Vec::new()),
            }
        }
        diffs.resize(commits.len(), Vec::new());
        Ok(diffs)
    }
}
