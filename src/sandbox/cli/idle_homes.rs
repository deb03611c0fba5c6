//! What coding CLIs have piled up in their homes: transcripts, logs and caches.
//!
//! A home is filled anew whenever a CLI starts, so only its log-in has to stay: after a crash, that copy
//! may hold the one refresh token that still works.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::Needs;
use super::home::{self, IN_USE, Lock, ROOT};
use crate::disk::entries;

/// The homes that no CLI is using. None can start in them while this lives.
pub struct IdleHomes {
    /// All in them but the log-ins.
    pub disposable: Vec<PathBuf>,
    _locks: Vec<Lock>,
}

impl IdleHomes {
    pub fn lock(state_dir: &Path, clis: &[&Needs]) -> Self {
        let mut disposable = Vec::new();
        let mut locks = Vec::new();
        for records in entries(&home::all(state_dir)).map(|entry| entry.path()) {
            let Some(lock) = File::create(records.join(IN_USE))
                .ok()
                .filter(|file| file.try_lock().is_ok())
            else {
                continue;
            };
            let root = records.join(ROOT);
            let folders = clis.iter().flat_map(|cli| cli.folders);
            let logins = folders.flat_map(|folder| {
                let own = root.join(folder.name_in_home()).join(folder.inner);
                folder.logins.iter().map(move |login| own.join(login.file))
            });
            gather(&root, &logins.collect::<Vec<_>>(), &mut disposable);
            locks.push(Lock(lock));
        }
        Self {
            disposable,
            _locks: locks,
        }
    }
}

/// A child may have left a link in place of a folder, and that is not followed.
fn gather(folder: &Path, kept: &[PathBuf], disposable: &mut Vec<PathBuf>) {
    for entry in entries(folder) {
        let path = entry.path();
        if !kept.iter().any(|kept| kept.starts_with(&path)) {
            disposable.push(path);
        } else if !kept.contains(&path) && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            gather(&path, kept, disposable);
        }
    }
}
