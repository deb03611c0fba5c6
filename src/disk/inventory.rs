//! A record of everything in a folder, from which any later change to it is found and undone.
//!
//! A file counts as changed if its inode's change time has moved, which no program can prevent.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{copy_entry, entries, remove};
use crate::model::RepoPath;

/// Overlayfs marks a folder with this when the folder was removed and made again.
const OPAQUE: &str = "user.overlay.opaque";

#[derive(Serialize, Deserialize)]
pub struct Inventory {
    #[serde(skip)]
    root: PathBuf,
    /// By path from the root, which is the empty path.
    known: BTreeMap<Vec<u8>, Known>,
    /// Paths that are not looked at.
    skipped: Vec<Vec<u8>>,
    /// The latest change time of any known file, in nanoseconds, until the clock is known to be past it.
    newest: Option<i64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Known {
    stamp: Stamp,
    origin: Origin,
}

/// Who put a file there, and so who can bring it back.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Git,
    Copy,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Stamp {
    inode: u64,
    changed: i64,
    size: u64,
    mode: u32,
}

/// How a folder differs from its inventory.
#[derive(Clone, Default)]
pub struct Changes {
    /// Unknown paths. Of an unknown folder, only the folder is listed.
    pub added: Vec<RepoPath>,
    /// Known paths at which something else now lies.
    pub replaced: Vec<RepoPath>,
    pub removed: Vec<RepoPath>,
    /// Known folders in which something has come or gone.
    folders: Vec<RepoPath>,
}

/// What [`Inventory::undo`] could not bring back.
#[derive(Default)]
pub struct Lost {
    pub from_git: Vec<RepoPath>,
    pub has_copies: bool,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.replaced.is_empty() && self.removed.is_empty()
    }
}

impl Inventory {
    /// Records all that is in `root` now as git's, apart from `skipped`.
    pub fn take(root: &Path, skipped: &[RepoPath]) -> Self {
        let mut inventory = Self {
            root: root.to_owned(),
            known: BTreeMap::new(),
            skipped: Vec::new(),
            newest: None,
        };
        inventory.skip(skipped);
        inventory.record_all(Vec::new());
        inventory
    }

    /// For one that was stored.
    pub fn at(self, root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            ..self
        }
    }

    pub fn skip(&mut self, skipped: &[RepoPath]) {
        self.skipped = skipped
            .iter()
            .map(|path| path.as_bytes().to_vec())
            .collect();
    }

    pub fn origin(&self, path: &RepoPath) -> Option<Origin> {
        self.known.get(path.as_bytes()).map(|known| known.origin)
    }

    /// Also gives every known folder its mode back, since a folder that cannot be entered hides its changes.
    pub fn compare(&self) -> io::Result<Changes> {
        let mut changes = Changes::default();
        let mut seen = HashSet::<*const Known, foldhash::fast::RandomState>::default();
        let mut ahead = vec![(Vec::new(), fs::symlink_metadata(&self.root)?)];
        while let Some((path, found)) = ahead.pop() {
            let Some(known) = self.known.get(&path) else {
                changes.added.push(RepoPath::new(&path));
                continue;
            };
            seen.insert(known);
            let is_same = Stamp::of(&found) == known.stamp;
            if !(found.is_dir() && known.stamp.is_dir()) {
                changes
                    .replaced
                    .extend((!is_same).then(|| RepoPath::new(&path)));
                continue;
            }
            if !is_same {
                changes.folders.push(RepoPath::new(&path));
            }
            if found.mode() != known.stamp.mode {
                fs::set_permissions(
                    self.on_disk(&path),
                    Permissions::from_mode(known.stamp.mode),
                )?;
            }
            ahead.extend(self.children(&path));
        }
        if seen.len() < self.known.len() {
            let unseen = self.known.iter();
            let unseen = unseen.filter(|(_, known)| !seen.contains(&std::ptr::from_ref(*known)));
            changes.removed = unseen.map(|(path, _)| RepoPath::new(path)).collect();
        }
        Ok(changes)
    }

    /// Removes what was added or replaced, and forgets what is then missing.
    pub fn undo(&mut self, changes: &Changes) -> io::Result<Lost> {
        for path in changes.added.iter().chain(&changes.replaced) {
            remove(&self.on_disk(path.as_bytes()))?;
        }
        let mut lost = Lost::default();
        let mut folders = changes.folders.clone();
        for path in changes.replaced.iter().chain(&changes.removed) {
            match self.known.remove(path.as_bytes()) {
                Some(known) if known.origin == Origin::Copy => lost.has_copies = true,
                // That of a submodule which is not filled has no file to bring it back.
                Some(known) if known.stamp.is_dir() => {
                    fs::create_dir_all(self.on_disk(path.as_bytes()))?;
                    folders.push(path.clone());
                }
                Some(_) => lost.from_git.push(path.clone()),
                None => {}
            }
        }
        for folder in &folders {
            let _ = rustix::fs::lremovexattr(self.on_disk(folder.as_bytes()), OPAQUE);
            self.record(folder.as_bytes(), Origin::Git);
        }
        Ok(lost)
    }

    /// Records what git has just written or removed at `paths`.
    pub fn refresh(&mut self, paths: &[RepoPath]) {
        let mut folders = HashSet::new();
        for path in paths {
            folders.extend(path.ancestors());
            let below = [path.as_bytes(), b"/"].concat()..[path.as_bytes(), b"0"].concat();
            let was_below: Vec<_> = self
                .known
                .range(below)
                .map(|(path, _)| path.clone())
                .collect();
            for path in was_below {
                self.record(&path, Origin::Git);
            }
            self.known.remove(path.as_bytes());
            self.record_all(path.as_bytes().to_vec());
        }
        for folder in folders {
            self.record(folder.as_bytes(), Origin::Git);
        }
        self.record(b"", Origin::Git);
    }

    /// Copies in whatever `source` has and this folder lacks, apart from `except`.
    pub fn copy_from(&mut self, source: &Path, except: &[RepoPath]) -> io::Result<()> {
        let mut ahead = vec![Vec::new()];
        while let Some(folder) = ahead.pop() {
            for entry in entries(&source.join(OsStr::from_bytes(&folder))) {
                let path = joined(&folder, &entry.file_name());
                if except.iter().any(|except| except.as_bytes() == path) {
                    continue;
                }
                if !self.known.contains_key(&path) {
                    copy_entry(&entry.path(), &self.on_disk(&path))?;
                    self.record(&path, Origin::Copy);
                }
                let is_folder = self
                    .known
                    .get(&path)
                    .is_some_and(|known| known.stamp.is_dir());
                if is_folder && entry.file_type()?.is_dir() {
                    ahead.push(path);
                }
            }
            self.record(&folder, Origin::Copy);
        }
        Ok(())
    }

    /// Makes `path` a symlink to `destination`, unless something is there.
    pub fn link(&mut self, path: &Path, destination: &Path) -> io::Result<()> {
        if self.known.contains_key(path.as_os_str().as_bytes()) {
            return Ok(());
        }
        let link = self.root.join(path);
        fs::create_dir_all(link.parent().unwrap_or(&link))?;
        std::os::unix::fs::symlink(destination, &link)?;
        for path in path.ancestors() {
            self.record(path.as_os_str().as_bytes(), Origin::Copy);
        }
        Ok(())
    }

    /// The folder must have no changes.
    pub fn remove_copies(&mut self) -> io::Result<()> {
        let copies = self.known.iter().rev();
        let copies = copies.filter(|(_, known)| known.origin == Origin::Copy);
        let copies: Vec<_> = copies
            .map(|(path, known)| (path.clone(), known.stamp))
            .collect();
        for (path, stamp) in copies {
            let on_disk = self.on_disk(&path);
            self.known.remove(&path);
            if !stamp.is_dir() {
                fs::remove_file(on_disk)?;
            } else if fs::remove_dir(on_disk).is_err() {
                // git has since put a file in it.
                self.record(&path, Origin::Git);
            }
        }
        Ok(())
    }

    /// Returns when a write to any known file would change its stamp. File times come from a coarse clock, which is
    /// read by writing `probe`.
    pub fn wait_for_the_clock(&mut self, probe: &Path) -> io::Result<()> {
        /// Enough for a file system that keeps times in steps of two seconds.
        const MOST_WAITS: u32 = 2500;
        let Some(newest) = self.newest.take() else {
            return Ok(());
        };
        for _ in 0..MOST_WAITS {
            fs::write(probe, " ")?;
            if Stamp::of(&fs::metadata(probe)?).changed > newest {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        Ok(())
    }

    fn record_all(&mut self, path: Vec<u8>) {
        let found = fs::symlink_metadata(self.on_disk(&path));
        let mut ahead = Vec::from_iter(found.ok().map(|found| (path, found)));
        while let Some((path, found)) = ahead.pop() {
            if found.is_dir() {
                ahead.extend(self.children(&path));
            }
            self.insert(path, &found, Origin::Git);
        }
    }

    fn record(&mut self, path: &[u8], origin: Origin) {
        match fs::symlink_metadata(self.on_disk(path)) {
            Ok(found) => self.insert(path.to_vec(), &found, origin),
            Err(_) => drop(self.known.remove(path)),
        }
    }

    /// A path that is known keeps its origin.
    fn insert(&mut self, path: Vec<u8>, found: &Metadata, origin: Origin) {
        let stamp = Stamp::of(found);
        if !found.is_dir() {
            self.newest = self.newest.max(Some(stamp.changed));
        }
        self.known
            .entry(path)
            .or_insert(Known { stamp, origin })
            .stamp = stamp;
    }

    fn children(&self, folder: &[u8]) -> Vec<(Vec<u8>, Metadata)> {
        let mut children = Vec::new();
        for entry in entries(&self.on_disk(folder)) {
            let path = joined(folder, &entry.file_name());
            if !self.skipped.contains(&path) {
                children.extend(entry.metadata().ok().map(|found| (path, found)));
            }
        }
        children
    }

    fn on_disk(&self, path: &[u8]) -> PathBuf {
        self.root.join(OsStr::from_bytes(path))
    }
}

impl Stamp {
    fn of(found: &Metadata) -> Self {
        Self {
            inode: found.ino(),
            changed: found
                .ctime()
                .saturating_mul(1_000_000_000)
                .saturating_add(found.ctime_nsec()),
            size: found.size(),
            mode: found.mode(),
        }
    }

    fn is_dir(self) -> bool {
        self.mode & 0o170000 == 0o040000
    }
}

fn joined(folder: &[u8], name: &OsStr) -> Vec<u8> {
    match folder {
        [] => name.as_bytes().to_vec(),
        _ => [folder, b"/", name.as_bytes()].concat(),
    }
}
