//! A folder that children are changing while fanout works in it. It is held open, and no link in it is followed.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{CWD, Dir, Mode, OFlags, mkdirat, openat, readlinkat, renameat, symlinkat};

use super::login::staged;
use crate::disk;

pub struct OpenFolder {
    pub fd: OwnedFd,
    /// Out of the children's reach. What is discarded is moved there first.
    bin: PathBuf,
}

impl OpenFolder {
    pub fn new(path: &Path, bin: PathBuf) -> io::Result<Self> {
        Ok(Self {
            fd: fs::File::open(path)?.into(),
            bin,
        })
    }

    /// The folder `name`, made anew if anything else is there.
    pub fn subfolder(&self, name: &OsStr) -> io::Result<Self> {
        self.enter(name).or_else(|_| {
            self.discard(name)?;
            mkdirat(&self.fd, name, Mode::RWXU)?;
            self.enter(name)
        })
    }

    /// Among the names that `are_mirrored`, leaves only a link to each entry of `source`, as a child has `seen` it.
    pub fn mirror(
        &self,
        source: &Path,
        are_mirrored: impl Fn(&OsStr) -> bool,
        seen: impl Fn(PathBuf) -> PathBuf,
    ) -> io::Result<()> {
        let names: BTreeSet<_> = disk::entries(source)
            .map(|entry| entry.file_name())
            .chain(self.names()?)
            .collect();
        names
            .into_iter()
            .filter(|name| are_mirrored(name))
            .try_for_each(|name| match source.join(&name) {
                path if path.exists() => self.link(&name, &seen(path)),
                _ => self.discard(&name),
            })
    }

    /// Makes `name` a link to `target`, whatever a child left there.
    pub fn link(&self, name: &OsStr, target: &Path) -> io::Result<()> {
        if !readlinkat(&self.fd, name, [])
            .is_ok_and(|to| to.as_bytes() == target.as_os_str().as_bytes())
        {
            self.discard(name)?;
            symlinkat(target, &self.fd, name)?;
        }
        Ok(())
    }

    /// In one step, since a child may be about to read the file.
    pub fn write(&self, name: &OsStr, text: &str) -> io::Result<()> {
        let file = staged(text.as_bytes(), &self.bin)?;
        let replace = || renameat(CWD, file.path(), &self.fd, name).map_err(io::Error::from);
        replace().or_else(|_| self.discard(name).and_then(|()| replace()))
    }

    /// Discards all that lies at `path`, each step of which is a pattern for [`fits`].
    pub fn discard_all(&self, path: &[&str]) -> io::Result<()> {
        let Some((step, rest)) = path.split_first() else {
            return Ok(());
        };
        for name in self.names()?.iter().filter(|name| fits(name, step)) {
            if rest.is_empty() {
                self.discard(name)?;
            } else if let Ok(inner) = self.enter(name) {
                inner.discard_all(rest)?;
            }
        }
        Ok(())
    }

    fn names(&self) -> io::Result<Vec<OsString>> {
        let entries = Dir::read_from(&self.fd)?.collect::<Result<Vec<_>, _>>()?;
        let names = entries
            .iter()
            .map(|entry| OsStr::from_bytes(entry.file_name().to_bytes()).to_owned());
        Ok(names.filter(|name| name != "." && name != "..").collect())
    }

    fn enter(&self, name: &OsStr) -> io::Result<Self> {
        let fd = openat(
            &self.fd,
            name,
            OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        Ok(Self {
            fd,
            bin: self.bin.clone(),
        })
    }

    fn discard(&self, name: &OsStr) -> io::Result<()> {
        match renameat(&self.fd, name, CWD, &self.bin) {
            Err(rustix::io::Errno::NOENT) => Ok(()),
            moved => disk::remove(&self.bin).and(moved.map_err(Into::into)),
        }
    }
}

/// Whether `name` is `pattern`, in which a first `*` stands for any start.
pub fn fits(name: &OsStr, pattern: &str) -> bool {
    pattern.strip_prefix('*').map_or(name == pattern, |ending| {
        name.as_bytes().ends_with(ending.as_bytes())
    })
}

/// The paths under `folder` whose components each match their pattern, as in [`fits`].
pub fn matching(folder: &Path, patterns: &[&str]) -> Vec<PathBuf> {
    let Some((pattern, rest)) = patterns.split_first() else {
        return vec![folder.to_owned()];
    };
    disk::entries(folder)
        .filter(|entry| fits(&entry.file_name(), pattern))
        .flat_map(|entry| matching(&entry.path(), rest))
        .collect()
}
