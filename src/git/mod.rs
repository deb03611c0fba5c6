//! Objects, refs and worktrees. The only user of git2 and of the `git` program.
//!
//! git2 reads and writes objects in-process. It skips filters, merge drivers and signing without a word, so
//! `git` does every signature and the first try at every content merge, and handles every file that is not plain
//! (see `worktree/plain.rs`). `git` also writes every ref: a child finishes when fanout is killed, and so leaves no
//! lock in the user's repository.

mod batch;
mod branches;
mod by_hand;
mod command;
mod commit;
mod deadline;
mod diffs;
mod history;
mod import;
mod lines;
mod objects;
mod refs;
mod remote;
mod replay;
mod target;
mod user;
pub(crate) mod worktree;

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bstr::ByteSlice;
use parking_lot::Mutex;

pub use branches::BranchUpdate;
pub use command::{check_version, init_repository};
pub use deadline::Deadline;
pub use history::Logged;
pub use lines::Adjacent;
pub use objects::{Entry, EntryKind, PathChange, TreeId};
pub use refs::Branch;
pub use replay::{Merged, MergedFile};
pub use target::Moved;
pub use user::UserWorktree;
pub use worktree::{Checkout, OwnTree, Scope, ScratchGit, Snapshot, Worktree};

use batch::BatchProcess;
use command::Git;
use worktree::files;

pub struct Repo {
    root: PathBuf,
    bare: bool,
    /// The git directory of the checkout that fanout was started in.
    git_dir: PathBuf,
    common_dir: PathBuf,
    /// Idle git2 handles. One cannot be shared between threads, and opening one reads the config.
    handles: Mutex<Vec<git2::Repository>>,
    identity: OnceLock<commit::Identity>,
    writes_crlf: OnceLock<bool>,
    ref_writer: BatchProcess,
    differ: BatchProcess,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start git: {0}")]
    Missing(io::Error),
    #[error("`git {command}` failed: {message}")]
    Failed { command: String, message: String },
    #[error("{0}")]
    Unsupported(String),
    #[error("git: {}", .0.message())]
    Objects(#[from] git2::Error),
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

pub type Result<T> = std::result::Result<T, Error>;

impl Repo {
    /// Opens the repository around `dir`.
    pub fn discover(dir: &Path) -> Result<Self> {
        let ask = |question: &str| {
            let answer = Git::new(dir)
                .args(["rev-parse", "--path-format=absolute", question])
                .run()?;
            let path = Path::new(OsStr::from_bytes(
                answer.strip_suffix(b"\n").unwrap_or(&answer),
            ));
            path.canonicalize().map_err(files::at(path))
        };
        let git_dir = ask("--absolute-git-dir")?;
        let checkout = ask("--show-toplevel").ok();
        objects::tune_git2();
        let handle = git2::Repository::open_bare(&git_dir)?;
        let common_dir = handle
            .commondir()
            .canonicalize()
            .map_err(files::at(handle.commondir()))?;
        Ok(Self {
            bare: checkout.is_none(),
            root: checkout.unwrap_or_else(|| git_dir.clone()),
            git_dir,
            common_dir,
            handles: Mutex::new(vec![handle]),
            identity: OnceLock::new(),
            writes_crlf: OnceLock::new(),
            ref_writer: BatchProcess::default(),
            differ: BatchProcess::default(),
        })
    }

    /// The user's checkout; for a bare repository, its directory.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// The object store, followed by those that it borrows from.
    pub fn object_dirs(&self) -> Vec<PathBuf> {
        let mut dirs = vec![self.common_dir.join("objects")];
        let mut next = 0;
        while let Some(dir) = dirs.get(next).cloned() {
            let listed = std::fs::read(dir.join("info/alternates")).unwrap_or_default();
            for line in listed.lines() {
                let borrowed = dir.join(OsStr::from_bytes(line)).canonicalize().ok();
                dirs.extend(borrowed.filter(|borrowed| !dirs.contains(borrowed)));
            }
            next += 1;
        }
        dirs
    }

    /// The object stores of the submodules that the user has checked out.
    pub fn submodule_object_dirs(&self) -> Vec<PathBuf> {
        let modules = walkdir::WalkDir::new(self.git_dir.join("modules"));
        let mut walk = modules.into_iter();
        let mut dirs = Vec::new();
        while let Some(Ok(entry)) = walk.next() {
            if entry.file_name() == "objects" && entry.path().with_file_name("HEAD").is_file() {
                dirs.push(entry.path().to_owned());
                walk.skip_current_dir();
            }
        }
        dirs
    }

    fn git(&self) -> Git {
        Git::new(&self.root)
            .env("GIT_DIR", &self.git_dir)
            .work_tree((!self.bare).then_some(&self.root))
    }

    fn objects<T>(&self, use_them: impl FnOnce(&git2::Repository) -> Result<T>) -> Result<T> {
        let idle = self.handles.lock().pop();
        let handle = idle.map_or_else(|| git2::Repository::open_bare(&self.git_dir), Ok)?;
        let result = use_them(&handle);
        self.handles.lock().push(handle);
        result
    }

    /// Whether the settings may make git check text files out with CRLF line endings.
    fn writes_crlf(&self) -> bool {
        *self.writes_crlf.get_or_init(|| {
            let git = self
                .git()
                .args(["config", "--get-regexp", r"^core\.(autocrlf|eol)$"]);
            let is_lf = |line: &[u8]| {
                [" false", " input", " lf", " native"]
                    .iter()
                    .any(|value| line.ends_with(value.as_bytes()))
            };
            !git.run_allowing(&[1])
                .is_ok_and(|(_, settings)| settings.lines().all(is_lf))
        })
    }

    fn config(&self, key: &str, kind: &str) -> Option<String> {
        self.git()
            .args(["config", "--type", kind, "--get", key])
            .text()
            .ok()
    }
}
