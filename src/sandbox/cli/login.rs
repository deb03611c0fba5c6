//! A file of the user's, and a sandboxed CLI's copy of it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, openat, renameat, statat, unlinkat};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::login_merge::{Record, merge};
use super::{Login, keys};
use crate::sandbox::layout::real;

const LARGEST_LOGIN: u64 = 1 << 20;

pub struct CopiedFile {
    users: PathBuf,
    /// Holds the copy.
    folder: OwnedFd,
    name: OsString,
    /// Says what both sides last had, so that it is known which one changed, even after a crash.
    record: PathBuf,
}

impl CopiedFile {
    pub fn new(users: PathBuf, folder: OwnedFd, records: &Path) -> Self {
        let name = users.file_name().unwrap_or_default().to_owned();
        Self {
            record: records.join(&name).with_added_extension("sha256"),
            users,
            folder,
            name,
        }
    }

    /// Brings both sides of a log-in file up to date.
    pub fn sync(&self, login: &Login) -> io::Result<()> {
        let Some(users_bytes) = self.read_users()? else {
            return unlinkat(&self.folder, &self.name, AtFlags::empty()).or(Ok(()));
        };
        let copy_bytes = self.read_copy();
        let is_copy_torn = copy_bytes.as_ref().is_some_and(Vec::is_empty) && self.is_copy_new();
        let Some(users) = parse(&users_bytes).filter(|_| !is_copy_torn) else {
            // A file that is rewritten in place is empty for a moment.
            return Ok(());
        };
        let copy = copy_bytes.as_deref().and_then(parse).unwrap_or_default();
        let record: Record =
            serde_json::from_slice(&fs::read(&self.record).unwrap_or_default()).unwrap_or_default();

        // The CLIs take no lock of fanout's. If one writes in the meantime, the next sync starts over.
        let merged = merge(login, &users, &copy, &record);
        if merged.users != users {
            let target = real(&self.users);
            let file = staged(merged.users.to_string().as_bytes(), &target)?;
            if self.read_users()? != Some(users_bytes) {
                return Ok(());
            }
            file.persist(&target)?;
        }
        if merged.copy != copy {
            let file = staged(merged.copy.to_string().as_bytes(), &self.record)?;
            if self.read_copy() != copy_bytes {
                return Ok(());
            }
            renameat(CWD, file.path(), &self.folder, &self.name)?;
        }
        if merged.record != record {
            staged(&serde_json::to_vec(&merged.record)?, &self.record)?.persist(&self.record)?;
        }
        Ok(())
    }

    /// Copies the user's file if it has changed since the last time. Nothing is copied back.
    pub fn seed(&self) -> io::Result<()> {
        let Some(users) = self.read_users()? else {
            return Ok(());
        };
        let hash = Sha256::digest(&users);
        let is_unchanged = fs::read(&self.record).is_ok_and(|record| record == hash[..]);
        if is_unchanged && self.read_copy().is_some() {
            return Ok(());
        }
        let file = staged(&users, &self.record)?;
        renameat(CWD, file.path(), &self.folder, &self.name)?;
        fs::write(&self.record, hash)
    }

    /// Null if the user's file is missing or cannot be parsed.
    pub fn users_json(&self) -> Value {
        parse(&fs::read(&self.users).unwrap_or_default()).unwrap_or_default()
    }

    /// The keys on both sides, with their names.
    pub fn keys(&self) -> Vec<(String, String)> {
        let copy = parse(&self.read_copy().unwrap_or_default()).unwrap_or_default();
        [copy, self.users_json()]
            .iter()
            .flat_map(keys::within)
            .collect()
    }

    fn read_users(&self) -> io::Result<Option<Vec<u8>>> {
        match fs::read(&self.users) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }

    fn read_copy(&self) -> Option<Vec<u8>> {
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(openat(&self.folder, &self.name, flags, Mode::empty()).ok()?);
        let mut copy = Vec::new();
        file.take(LARGEST_LOGIN)
            .read_to_end(&mut copy)
            .ok()
            .map(|_| copy)
    }

    fn is_copy_new(&self) -> bool {
        let changed = statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW)
            .map_or(0, |stat| stat.st_mtime);
        jiff::Timestamp::now().as_second().abs_diff(changed) < 5
    }
}

/// A file that only its owner can read, ready to be moved to `target` or beside it.
pub fn staged(content: &[u8], target: &Path) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(target.parent().unwrap_or(target))?;
    file.write_all(content)?;
    file.as_file().sync_all().map(|()| file)
}

fn parse(content: &[u8]) -> Option<Value> {
    serde_json::from_slice(content)
        .ok()
        .filter(Value::is_object)
}
