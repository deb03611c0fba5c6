//! Gives back the rights to a checkout's files that a child took away. git neither shows nor undoes that.

use std::collections::BTreeSet;
use std::fs::{self, Metadata, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::Checkout;
use crate::disk;
use crate::model::RepoPath;

impl Checkout {
    /// Unlocks everything if the root, one of `paths` or a directory between them is locked. Returns whether it did.
    pub fn unlock_if_in_the_way<'a>(&self, paths: impl IntoIterator<Item = &'a RepoPath>) -> bool {
        let is_locked =
            |path: &Path| fs::symlink_metadata(path).is_ok_and(|found| unlocked(&found).is_some());
        let paths = paths.into_iter().flat_map(|path| path.ancestors().chain([path.clone()]));
        let paths: BTreeSet<_> = paths.collect();
        let found =
            is_locked(&self.files) || paths.iter().any(|path| is_locked(&self.files.join(path.as_path())));
        if found {
            self.unlock();
        }
        found
    }

    /// Passes over the whole tree.
    pub fn unlock(&self) {
        unlock(&self.files);
    }
}

fn unlock(path: &Path) {
    let Ok(found) = fs::symlink_metadata(path) else { return };
    if let Some(permissions) = unlocked(&found) {
        let _ = fs::set_permissions(path, permissions);
    }
    if found.is_dir() {
        disk::entries(path).for_each(|entry| unlock(&entry.path()));
    }
}

/// None if the owner lacks nothing.
fn unlocked(found: &Metadata) -> Option<Permissions> {
    let (mode, needed) = (found.permissions().mode(), if found.is_dir() { 0o700 } else { 0o600 });
    (!found.is_symlink() && mode & needed != needed).then(|| Permissions::from_mode(mode | needed))
}
