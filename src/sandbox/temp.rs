//! A session's private temp folder.
//!
//! Under bubblewrap it is the child's /tmp. People keep scripts and data in the real /tmp, so its
//! folders appear there as read-only links, and the files that a command names as copies.
//!
//! The child can put anything here. So fanout touches the folder only between commands, and follows
//! no link in it.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bstr::ByteSlice;

use super::cli::Needs;
use super::layout::real;
use crate::disk::{self, entries};
use crate::process::error::{Doing, Error};

/// The real /tmp.
pub static SHARED: LazyLock<PathBuf> = LazyLock::new(|| real(Path::new("/tmp")));

/// TMPDIR, inside a private /tmp. It is a folder of its own so that no name in it is taken by a link.
const OWN: &str = "fanout-tmpdir";
/// Programs write to folders with these names in /tmp whatever TMPDIR says, so they need their own.
#[rustfmt::skip]
const NEVER_LINKED: &[&str] = &[
    ".ICE-unix", ".X11-unix", ".dotnet", "fanout-session-", "hsperfdata_", "ssh-", "systemd-private-",
    "tmux-", OWN,
];
/// The newest so many folders are linked unasked; an older one, when a command names it.
const MOST_LINKS: usize = 64;
const LARGEST_COPY: u64 = 1 << 20;

pub struct Temp {
    folder: PathBuf,
    mirror: Option<Mirror>,
    has_copies: Cell<bool>,
}

struct Mirror {
    /// Where the child sees the real /tmp.
    view: PathBuf,
    /// Removing a mount point out here would undo the mount inside.
    mount_points: Vec<OsString>,
    links: BTreeSet<OsString>,
    /// [`NEVER_LINKED`], and the agent CLIs' own names.
    never_linked: Vec<&'static str>,
}

impl Temp {
    pub fn create(folder: PathBuf) -> Result<Self, Error> {
        DirBuilder::new()
            .mode(0o700)
            .create(&folder)
            .on("create", &folder)?;
        Ok(Self {
            folder,
            mirror: None,
            has_copies: Cell::new(false),
        })
    }

    /// Makes this folder stand in for /tmp.
    pub fn mirror(
        &mut self,
        view: &Path,
        mount_points: Vec<OsString>,
        clis: &[&Needs],
    ) -> Result<(), Error> {
        let mut never_linked = NEVER_LINKED.to_vec();
        never_linked.extend(clis.iter().flat_map(|cli| cli.temp_folders));
        let folders =
            entries(&SHARED).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut folders: Vec<_> = folders
            .filter(|entry| {
                may_link(&entry.file_name(), &never_linked)
                    && !mount_points.contains(&entry.file_name())
            })
            .filter_map(|entry| Some((entry.metadata().ok()?.mtime(), entry.file_name())))
            .collect();
        folders.sort();
        let links = folders
            .into_iter()
            .rev()
            .take(MOST_LINKS)
            .map(|(_, name)| name)
            .collect();
        self.mirror = Some(Mirror {
            view: view.to_owned(),
            mount_points,
            links,
            never_linked,
        });
        self.reset().on("fill", &self.folder)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The child's TMPDIR.
    pub fn inside(&self) -> PathBuf {
        if self.mirror.is_some() {
            SHARED.join(OWN)
        } else {
            self.folder.clone()
        }
    }

    /// Whether a child's `path` is in this folder.
    pub fn holds(&self, path: &Path) -> bool {
        let Some(mirror) = &self.mirror else {
            return path.starts_with(&self.folder);
        };
        path.strip_prefix(&*SHARED).is_ok_and(|inside| {
            let mut mounted = mirror.mount_points.iter();
            !mounted.any(|name| inside.starts_with(name))
        })
    }

    /// Whether it holds anything that a command put there.
    pub fn has_files(&self) -> bool {
        let own = self.mirror.as_ref().map(|_| self.folder.join(OWN));
        entries(own.as_ref().unwrap_or(&self.folder))
            .next()
            .is_some()
    }

    /// Whether a file of the real /tmp has been copied in.
    pub fn has_copies(&self) -> bool {
        self.has_copies.get()
    }

    /// Returns where the child sees the new file.
    pub fn add_file(&self, content: &[u8]) -> Result<PathBuf, Error> {
        let write = || -> io::Result<PathBuf> {
            let (mut file, path) = tempfile::NamedTempFile::new_in(&self.folder)?.keep()?;
            file.write_all(content).map(|()| path)
        };
        let path = write().on("write in", &self.folder)?;
        let root = if self.mirror.is_some() {
            &*SHARED
        } else {
            &self.folder
        };
        Ok(root.join(path.file_name().unwrap_or_default()))
    }

    /// Brings in the entries of the real /tmp that `text` names, and those that the copies name.
    pub fn bring_in(&self, text: &[u8]) {
        let Some(mirror) = &self.mirror else { return };
        for rest in text.split_str("/tmp/").skip(1) {
            let name = rest
                .split(|byte| b"/ \t\n\"'`:;,|&()<>".contains(byte))
                .next()
                .unwrap_or_default();
            let name = OsStr::from_bytes(name);
            let source = SHARED.join(name);
            let target = self.folder.join(name);
            let Ok(metadata) = source.symlink_metadata() else {
                continue;
            };
            if !may_link(name, &mirror.never_linked) || target.symlink_metadata().is_ok() {
                continue;
            }
            // A copy, since the command may as well mean to overwrite the file as to read it.
            if metadata.is_file() && metadata.len() <= LARGEST_COPY {
                if let (Ok(content), Ok(mut copy)) = (fs::read(&source), File::create_new(&target))
                {
                    let _ = copy
                        .write_all(&content)
                        .and_then(|()| copy.set_permissions(metadata.permissions()));
                    self.has_copies.set(true);
                    self.bring_in(&content);
                }
            } else {
                let _ = symlink(mirror.view.join(name), target);
            }
        }
    }

    /// Leaves the folder as a new one would be.
    pub fn reset(&self) -> io::Result<()> {
        self.has_copies.set(false);
        let mut missing = self
            .mirror
            .as_ref()
            .map(|mirror| mirror.links.clone())
            .unwrap_or_default();
        for entry in fs::read_dir(&self.folder)? {
            let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
            let stays = self.mirror.as_ref().is_some_and(|mirror| {
                let is_link = || fs::read_link(&path).is_ok_and(|to| to == mirror.view.join(&name));
                name == OWN
                    || mirror.mount_points.contains(&name)
                    || (is_link() && missing.remove(&name))
            });
            if !stays {
                disk::remove(&path)?;
            }
        }
        let Some(mirror) = &self.mirror else {
            return Ok(());
        };
        missing
            .iter()
            .try_for_each(|name| symlink(mirror.view.join(name), self.folder.join(name)))?;
        disk::clear(&self.folder.join(OWN), &[])
    }
}

fn may_link(name: &OsStr, never_linked: &[&str]) -> bool {
    !never_linked
        .iter()
        .any(|start| name.as_bytes().starts_with(start.as_bytes()))
}
