//! What a caller says about where things are and what a child may do.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::cli::{CliRun, Needs};
use super::host::Vars;

/// Where the user's things and fanout's own lie.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The root of the user's repository; for a bare one, its directory.
    pub checkout: PathBuf,
    pub other_checkouts: Vec<PathBuf>,
    /// The common git directory.
    pub git_dir: PathBuf,
    /// The object store and its alternates, which stay readable.
    pub objects: Vec<PathBuf>,
    pub plan_dir: PathBuf,
    /// Hidden from every child but a held-out check.
    pub held_out: Option<PathBuf>,
    /// fanout's state for this user.
    pub state_dir: PathBuf,
    /// This repository's own folder under `state_dir`, for mount points and copies of settings.
    pub cache_dir: PathBuf,
    /// What the plan's `copy` names, absolute or relative to `checkout`.
    pub copied: Vec<PathBuf>,
    /// Every agent CLI, used or not. Each one's folders are hidden from all other children.
    pub clis: Vec<&'static Needs>,
}

/// A worktree and the folders that go with it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub tree: PathBuf,
    /// A private, writable folder for what tools would keep in the user's home folder.
    pub home: PathBuf,
    /// Files for the child to read.
    pub inbox: PathBuf,
    /// Holds the sessions' records and temp folders.
    pub scratch: PathBuf,
    /// Only if [`super::Sandbox::has_overlays`].
    pub overlays: Vec<Overlay>,
    /// Variables that point tools at `home`.
    pub vars: Vars,
}

impl Place {
    /// Comes first on a worker's PATH.
    pub fn programs(&self) -> PathBuf {
        self.inbox.join("bin")
    }

    /// A file that is not empty if the last worker in the place with this scratch folder exited 0.
    pub fn success_note(scratch: &Path) -> PathBuf {
        scratch.join("succeeded")
    }

    /// A file with what a running agent has used so far, for the next run to count should this one be killed.
    pub fn usage_note(scratch: &Path) -> PathBuf {
        scratch.join("usage.json")
    }
}

/// Read-only folders whose files a child sees in `folder`, beneath those that are really there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overlay {
    pub folder: PathBuf,
    /// The first covers the rest.
    pub layers: Vec<PathBuf>,
    /// A mount does not see changes that are made from outside it, so each such change needs a new number here.
    pub version: u64,
}

#[derive(Clone, Debug)]
pub struct Access {
    pub write_tree: bool,
    /// None for `setup`, acceptance commands and `checks`.
    pub agent: Option<AgentAccess>,
    /// It reads the held-out folder, and writes only where no other child can read.
    pub is_held_out: bool,
}

#[derive(Clone, Debug, Default)]
pub struct AgentAccess {
    /// Whose log-in and key variables the child gets.
    pub cli: Option<CliRun>,
    /// The agent's executable, if the plan gives its path. Its installation is readable.
    pub program: Option<PathBuf>,
    /// The agent's `env` from the plan.
    pub env: BTreeMap<String, String>,
    /// More paths that it cannot read.
    pub hidden: Vec<PathBuf>,
}

impl Layout {
    /// The user's checkouts. fanout's own worktrees are not among them.
    pub(crate) fn checkouts(&self) -> impl Iterator<Item = &PathBuf> {
        let others = self
            .other_checkouts
            .iter()
            .filter(|other| !other.starts_with(&self.state_dir));
        others.chain([&self.checkout])
    }

    /// Whether fanout alone decides who reads `path`.
    pub(crate) fn is_fanouts(&self, path: &Path) -> bool {
        path.starts_with(&self.git_dir) || path.starts_with(&self.state_dir)
    }

    /// Sandboxes work on real paths, and a rule on a symlink would miss.
    pub(crate) fn resolved(&self) -> Self {
        let all = |paths: &[PathBuf]| {
            paths
                .iter()
                .map(|path| real(&self.checkout.join(path)))
                .collect()
        };
        Self {
            checkout: real(&self.checkout),
            other_checkouts: all(&self.other_checkouts),
            git_dir: real(&self.git_dir),
            objects: all(&self.objects),
            plan_dir: real(&self.plan_dir),
            held_out: self.held_out.as_deref().map(real),
            state_dir: real(&self.state_dir),
            cache_dir: real(&self.cache_dir),
            copied: all(&self.copied),
            clis: self.clis.clone(),
        }
    }
}

/// `path` with the symlinks resolved in as much of it as exists.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize()
        .unwrap_or_else(|_| match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => real(parent).join(name),
            _ => path.to_owned(),
        })
}

/// Where `path` would be if the folder `from` were at `to`; none if it lies elsewhere.
pub(crate) fn moved(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(
        to.components()
            .chain(path.strip_prefix(from).ok()?.components())
            .collect(),
    )
}
