//! Where fanout keeps things.
//!
//! What cannot be made again (journal, logs) lies in the git directory, and moves with the repository. What can
//! (worktrees, package caches) lies in the user's state directory, where tools that look upward for their settings
//! do not find the user's checkout.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::error::{Error, Result};
use crate::git::Repo;
use crate::git::worktree::files;
use crate::model::text::digest;
use crate::model::{PlanName, UnitId};
use crate::workspace::Logs;

#[derive(Clone, Debug)]
pub struct Dirs {
    /// Holds the journal and the run lock.
    pub journal: PathBuf,
    pub logs: Logs,
    /// The plan's worktrees.
    pub pools: PathBuf,
    /// Everything of this repository's under `state`.
    pub repository: PathBuf,
    pub state: PathBuf,
}

impl Dirs {
    pub fn new(repo: &Repo, plan: &PlanName) -> Result<Self> {
        let xdg = std::env::var_os("XDG_STATE_HOME")
            .map(PathBuf::from)
            .filter(|dir| dir.is_absolute());
        let home = || {
            std::env::home_dir()
                .filter(|home| home.is_absolute())
                .map(|home| home.join(".local/state"))
        };
        let no_home = || {
            Error::refused(
                "there is no home directory to keep worktrees in",
                "set HOME or XDG_STATE_HOME",
            )
        };
        let state = xdg.or_else(home).ok_or_else(no_home)?.join("fanout");
        // Every worktree of a repository shares its journals, and so its pools.
        let common = repo.common_dir();
        let named = if common.ends_with(".git") {
            common.parent().unwrap_or(common)
        } else {
            common
        };
        let name = UnitId::new(named.file_name().unwrap_or_default().to_string_lossy()).slug();
        let repository = state.join("repos").join(format!(
            "{name}-{}",
            digest(common.as_os_str().as_bytes(), 10)
        ));
        let journal = Self::journals(repo).join(plan.as_str());
        let pools = repository.join("pools").join(plan.as_str());
        Ok(Self {
            logs: Logs::new(journal.join("logs")),
            journal,
            pools,
            repository,
            state,
        })
    }

    /// Has a folder for each plan that has run in this repository.
    pub fn journals(repo: &Repo) -> PathBuf {
        repo.common_dir().join("fanout/plans")
    }

    /// Holds the worktrees of commands that take no run lock.
    pub fn temp(&self) -> PathBuf {
        self.repository.join("temp")
    }

    /// Holds what commands such as `order_by` have printed.
    pub fn answers(&self) -> PathBuf {
        self.repository.join("answers")
    }

    pub fn caches(&self) -> PathBuf {
        self.repository.join("caches")
    }
}

/// The checkout in which the plan `name`, or else any plan, was last used, and that plan's file.
pub(crate) fn last_used(repo: &Repo, name: Option<&PlanName>) -> Option<(PathBuf, PathBuf)> {
    let noted = std::fs::read(note(repo, name)).ok()?;
    let (checkout, plan) = noted.split_once_str("\0")?;
    Some((
        OsStr::from_bytes(checkout).into(),
        OsStr::from_bytes(plan).into(),
    ))
}

pub(crate) fn note_use(repo: &Repo, name: Option<&PlanName>, plan: &Path) -> Result<()> {
    let file = note(repo, name);
    let paths = [repo.root(), portable(repo, plan)];
    files::create_dir(file.parent().unwrap_or(&file))?;
    Ok(files::write(
        &file,
        paths.map(|path| path.as_os_str().as_bytes()).join(&0),
    )?)
}

/// A path that stays right when the repository moves, and in each of its worktrees.
pub(crate) fn portable<'a>(repo: &Repo, path: &'a Path) -> &'a Path {
    path.strip_prefix(repo.root()).unwrap_or(path)
}

fn note(repo: &Repo, name: Option<&PlanName>) -> PathBuf {
    match name {
        Some(name) => Dirs::journals(repo).join(name.as_str()).join("plan-file"),
        None => repo.common_dir().join("fanout/last-plan"),
    }
}
