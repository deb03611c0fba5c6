//! Keeps a file of the user's and a sandboxed CLI's copy of it in step.
//!
//! A refresh token works once, so a refreshed log-in has to reach the other side, in either direction.
//! A record of what both last held tells which side changed, also after a crash.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, openat, renameat, statat, unlinkat};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::keys;
use crate::sandbox::layout::real;

const LARGEST_LOGIN: u64 = 1 << 20;

pub struct SyncedFile {
    users: PathBuf,
    /// Holds the copy.
    folder: OwnedFd,
    name: OsString,
    /// Holds a hash of what both sides last had.
    record: PathBuf,
}

impl SyncedFile {
    pub fn new(users: PathBuf, folder: OwnedFd, records: &Path) -> Self {
        let name = users.file_name().unwrap_or_default().to_owned();
        Self {
            record: records.join(&name).with_added_extension("sha256"),
            users,
            folder,
            name,
        }
    }

    /// The user's side wins if both changed. Only a whole log-in goes to the user, and only over one that
    /// exists, so an agent can neither log the user out by deleting its copy nor log them in.
    pub fn sync(&self) -> io::Result<()> {
        let Some(users) = self.read_users()? else {
            return unlinkat(&self.folder, &self.name, AtFlags::empty()).or(Ok(()));
        };
        let Some(current) = parse(&users) else {
            return Ok(());
        };
        match self.read_copy().filter(|_| self.is_recorded(&users)) {
            Some(copy) if copy == users || (copy.is_empty() && self.is_being_written()) => Ok(()),
            Some(copy) if parse(&copy).is_some_and(|login| resembles(&login, &current)) => {
                let target = real(&self.users);
                staged(&copy, &target)?.persist(&target)?;
                self.set_record(&copy)
            }
            _ => self.write_copy(&users),
        }
    }

    /// Copies the user's file, unless the CLI has it as it is. Nothing goes back.
    pub fn seed(&self) -> io::Result<()> {
        match self.read_users()? {
            Some(users) if !self.is_recorded(&users) || self.read_copy().is_none() => {
                self.write_copy(&users)
            }
            _ => Ok(()),
        }
    }

    /// The keys in the copy, with their names.
    pub fn keys(&self) -> Vec<(String, String)> {
        keys::within(
            &self
                .read_copy()
                .and_then(|copy| parse(&copy))
                .unwrap_or_default(),
        )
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

    /// A file that is rewritten in place is empty for a moment.
    fn is_being_written(&self) -> bool {
        let changed = statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW)
            .map_or(0, |stat| stat.st_mtime);
        jiff::Timestamp::now().as_second().abs_diff(changed) < 5
    }

    fn write_copy(&self, content: &[u8]) -> io::Result<()> {
        renameat(
            CWD,
            staged(content, &self.record)?.path(),
            &self.folder,
            &self.name,
        )?;
        self.set_record(content)
    }

    fn is_recorded(&self, content: &[u8]) -> bool {
        fs::read(&self.record).is_ok_and(|record| record == Sha256::digest(content)[..])
    }

    fn set_record(&self, content: &[u8]) -> io::Result<()> {
        fs::write(&self.record, Sha256::digest(content))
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

/// Whether `new` still fills an entry of `old`, as a refreshed log-in does and an emptied one does not.
fn resembles(new: &Value, old: &Value) -> bool {
    let is_filled =
        |value: &Value| !value.is_null() && value != "" && *value != serde_json::json!({});
    old.as_object()
        .into_iter()
        .flatten()
        .any(|(key, _)| is_filled(&new[key]))
}
