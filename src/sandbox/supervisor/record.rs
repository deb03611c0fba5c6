//! A folder for each supervisor, named by its token, from which a later run finds what a dead one left.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::disk::{self, entries};
use crate::process::error::{Doing, Error};
use crate::process::tree;
use crate::sandbox::layout::real;
use crate::sandbox::temp;

const PREFIX: &str = "fanout-session-";

/// Starts every token of this process, and no other's.
static RUN: LazyLock<String> =
    LazyLock::new(|| format!("{:012x}-", RandomState::new().hash_one(0) >> 16));

/// Ends whatever a dead fanout left running in the place with this scratch folder, and returns when nothing of it can still write.
///
/// The caller owns the place. This process's own sessions are left alone.
pub fn end_leftovers(scratch: &Path) -> Result<(), Error> {
    for entry in entries(scratch) {
        let name = entry.file_name();
        let token = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
        if let Some(token) = token.filter(|token| !token.starts_with(&*RUN)) {
            tree::end_marked(token)?;
            drop(Record {
                token: token.to_owned(),
                folder: entry.path(),
            });
        }
    }
    Ok(())
}

/// Whether this process runs inside one of fanout's sessions.
pub fn nested() -> bool {
    std::env::var_os(tree::MARK).is_some()
}

pub(crate) fn new_token() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    format!("{}{}", *RUN, COUNT.fetch_add(1, Ordering::Relaxed))
}

/// Dropping it removes its folders.
pub(crate) struct Record {
    pub token: String,
    pub folder: PathBuf,
}

impl Record {
    pub fn create(scratch: &Path) -> Result<Self, Error> {
        let token = new_token();
        let folder = real(scratch).join(format!("{PREFIX}{token}"));
        fs::create_dir_all(&folder).on("create", &folder)?;
        Ok(Self { token, folder })
    }

    /// A name in /tmp, for a temp folder whose path has to leave room for a socket's name.
    pub fn short_folder(&self) -> PathBuf {
        temp::SHARED.join(format!("{PREFIX}{}", self.token))
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        for folder in [&self.short_folder(), &self.folder] {
            if let Err(error) = disk::remove(folder) {
                tracing::warn!("cannot remove {}: {error}", folder.display());
            }
        }
    }
}
