//! What a command was seen to read and write.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::policy::Grant;
use super::shared::Shared;
use super::temp::Temp;
use crate::disk;
use crate::model::RepoPath;

/// How much a command has learned of a path. Each kind includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Use {
    /// Whether it exists, and its mode and size.
    Stat,
    /// A file's contents.
    Open,
    /// The names in a folder.
    List,
    /// Everything below it.
    Move,
}

/// A trace as the supervisor sends it, with real paths as the command saw them.
#[derive(Default, Serialize, Deserialize)]
pub struct RawTrace {
    pub reads: Vec<(OsString, Use)>,
    /// Paths that existed before the command, and that it changed or removed.
    pub changed: Vec<OsString>,
    /// Paths that it made and that still exist.
    pub created: Vec<OsString>,
    pub used_network: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// What it looked at in the worktree, whose root is the empty path.
    pub tree: Vec<(RepoPath, Use)>,
    /// What it looked at elsewhere, apart from its private folders.
    pub outside: Vec<(PathBuf, Use)>,
    pub wrote_in_tree: Vec<RepoPath>,
    /// Relative to the private home folder.
    pub wrote_in_home: Vec<PathBuf>,
    pub wrote_in_temp: bool,
    /// It read something that others can change at any time: a path in `sandbox.write`, or a copy from /tmp.
    pub read_shared_state: bool,
    /// It wrote to a path in `sandbox.write`, or used the network.
    pub changed_shared_state: bool,
}

/// The private folders of one session, as its commands see them.
pub(super) struct Folders<'a> {
    pub tree: &'a Path,
    pub home: &'a Path,
    pub temp: &'a Temp,
}

enum Location<'a> {
    Tree(RepoPath),
    Home(&'a Path),
    Temp,
    Shared,
    Outside(PathBuf),
    Irrelevant,
}

const SHARED_MEMORY: &str = "/dev/shm";

impl Trace {
    pub(super) fn new(raw: &RawTrace, folders: &Folders<'_>, shared: &Shared) -> Self {
        let mut trace = Self {
            read_shared_state: folders.temp.has_copies(),
            changed_shared_state: raw.used_network,
            ..Self::default()
        };
        for (path, used) in &raw.reads {
            match folders.locate(path.as_ref(), shared) {
                Location::Tree(path) => trace.tree.push((path, *used)),
                Location::Outside(path) => trace.outside.push((path, *used)),
                Location::Shared => trace.read_shared_state = true,
                Location::Home(_) | Location::Temp | Location::Irrelevant => {}
            }
        }
        for path in raw.changed.iter().chain(&raw.created) {
            match folders.locate(path.as_ref(), shared) {
                Location::Tree(path) => trace.wrote_in_tree.push(path),
                Location::Home(path) => trace.wrote_in_home.push(path.to_owned()),
                Location::Temp => trace.wrote_in_temp = true,
                Location::Shared => trace.changed_shared_state = true,
                Location::Outside(_) | Location::Irrelevant => {}
            }
        }
        trace
    }
}

/// What commands have left in /dev/shm, which outlives a session unless it is removed.
#[derive(Default)]
pub(super) struct SharedMemory(Vec<PathBuf>);

impl SharedMemory {
    pub fn note(&mut self, raw: &RawTrace) {
        let created = raw.created.iter().map(PathBuf::from);
        self.0
            .extend(created.filter(|path| path.starts_with(SHARED_MEMORY)));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn remove(&self) {
        for path in &self.0 {
            let _ = disk::remove(path);
        }
    }
}

impl Folders<'_> {
    fn locate<'p>(&self, path: &'p Path, shared: &Shared) -> Location<'p> {
        if let Ok(inside) = path.strip_prefix(self.home) {
            return Location::Home(inside);
        }
        if let Ok(inside) = path.strip_prefix(self.tree) {
            // Under bubblewrap, a `sandbox.write` folder in the checkout is mounted into the worktree.
            let is_mounted = self.tree == shared.layout.checkout
                && shared.rules.policy.grant(path) == Grant::Write;
            if is_mounted {
                return Location::Shared;
            }
            return Location::Tree(RepoPath::new(inside.as_os_str().as_bytes()));
        }
        if self.temp.holds(path) || path.starts_with(SHARED_MEMORY) {
            return Location::Temp;
        }
        let path = shared.host_path(path);
        let is_kernels = ["/proc", "/sys", "/dev"]
            .iter()
            .any(|root| path.starts_with(root));
        // An object never changes, and reading a ref is seen in the worktree's own `.git`.
        let is_object = shared
            .layout
            .objects
            .iter()
            .any(|store| path.starts_with(store));
        // These are the folders above the worktree, which differ from one worktree to the next.
        let is_pool = path.starts_with(&shared.layout.state_dir) && !path.is_file();
        if is_kernels || is_object || is_pool {
            Location::Irrelevant
        } else if shared.rules.policy.grant(&path) == Grant::Write {
            Location::Shared
        } else {
            Location::Outside(path)
        }
    }
}
