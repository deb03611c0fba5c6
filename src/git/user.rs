//! The user's own checkouts.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::command::Git;
use super::objects::oid;
use super::worktree::files::{at, paths};
use super::worktree::scratch::copy_index;
use super::{Branch, Repo, Result, TreeId};
use crate::model::{CommitId, RepoPath};

/// One of the user's own checkouts of the repository.
#[derive(Clone, Debug)]
pub struct UserWorktree {
    pub path: PathBuf,
    pub branch: Option<Branch>,
}

impl Repo {
    pub fn user_worktrees(&self) -> Result<Vec<UserWorktree>> {
        let listing = self
            .git()
            .args(["worktree", "list", "--porcelain", "-z"])
            .run()?;
        let mut worktrees = Vec::<UserWorktree>::new();
        for field in listing.split_str("\0") {
            if let Some(path) = field.strip_prefix(b"worktree ") {
                worktrees.push(UserWorktree {
                    path: OsStr::from_bytes(path).into(),
                    branch: None,
                });
            } else if let (Some(name), Some(last)) =
                (field.strip_prefix(b"branch "), worktrees.last_mut())
            {
                last.branch = Branch::new(&name.to_str_lossy());
            }
        }
        worktrees.retain(|worktree| worktree.path.is_dir());
        Ok(worktrees)
    }

    /// The checkout that is on `branch`, if one is.
    pub fn checkout_of(&self, branch: &Branch) -> Result<Option<PathBuf>> {
        let mut worktrees = self.user_worktrees()?.into_iter();
        Ok(worktrees
            .find(|worktree| worktree.branch.as_ref() == Some(branch))
            .map(|worktree| worktree.path))
    }

    /// Adds an ordinary worktree for a person, on a branch that is created if there is a `start` for it.
    pub fn add_user_worktree(
        &self,
        path: &Path,
        branch: &Branch,
        start: Option<&CommitId>,
    ) -> Result<()> {
        if let Some(start) = start {
            self.swap(branch, None, start)?;
        }
        // git refuses a path that it still has on record, and `--force` never overwrites files.
        let git = Git::new(&self.root).args(["worktree", "add", "--quiet", "--force"]);
        git.args([path]).args([branch.to_string()]).run().map(drop)
    }

    /// The files of one of the user's worktrees as they are, without touching its index.
    pub fn snapshot_user_worktree(&self, dir: &Path) -> Result<TreeId> {
        let temp = tempfile::tempdir().map_err(at(dir))?;
        let git = || {
            Git::new(dir)
                .env("GIT_INDEX_FILE", temp.path().join("index"))
                .config("core.splitIndex=false")
        };
        let real = Git::new(dir)
            .args(["rev-parse", "--path-format=absolute", "--git-path", "index"])
            .run()?;
        copy_index(
            Path::new(OsStr::from_bytes(real.trim_end())),
            &temp.path().join("index"),
        )?;
        git().args(["add", "--all", "--sparse"]).run()?;
        let tree = git().args(["write-tree"]).text()?;
        self.objects(|repo| oid(repo, &tree)).map(TreeId)
    }

    /// Whether the index has `path`, or anything under it.
    pub fn tracks(&self, path: &RepoPath) -> Result<bool> {
        Ok(!self.bare && !self.list_files(&["--cached"], path)?.is_empty())
    }

    fn list_files(&self, options: &[&str], path: &RepoPath) -> Result<Vec<u8>> {
        let git = self.git().env("GIT_LITERAL_PATHSPECS", "1");
        let path = Path::new(".").join(path.as_path());
        let git = git.args(["ls-files", "-z"]).args(options);
        git.args(["--"]).args([path]).run()
    }

    /// `path`, or if the user's checkout tracks anything there, the ignored files in it.
    pub fn untracked_at(&self, path: &RepoPath) -> Result<Vec<RepoPath>> {
        if !self.tracks(path)? {
            return Ok(vec![path.clone()]);
        }
        let ignored = ["--others", "--ignored", "--exclude-standard", "--directory"];
        Ok(outermost(&paths(&self.list_files(&ignored, path)?)))
    }

    /// The files in the user's checkout that differ from its HEAD, new ones included.
    pub fn uncommitted(&self) -> Result<Vec<RepoPath>> {
        if self.bare {
            return Ok(Vec::new());
        }
        let options = [
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=dirty",
        ];
        let listing = self.git().args(["status"]).args(options).run()?;
        Ok(listing
            .split_str("\0")
            .filter_map(|line| line.get(3..))
            .map(RepoPath::new)
            .collect())
    }
}

fn outermost(all: &BTreeSet<RepoPath>) -> Vec<RepoPath> {
    let is_outermost = |path: &&RepoPath| !path.ancestors().any(|dir| all.contains(&dir));
    all.iter().filter(is_outermost).cloned().collect()
}
