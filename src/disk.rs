//! Listing and removing what a child has left on disk. Removal follows no symlink.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Removes whatever is at `path`, if anything, read-only directories included.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(_) => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            unlock(path, Unlock::Directories);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
    }
}

/// Leaves `dir` a directory that holds only the empty directories `below`, which are listed parents first.
///
/// Those that are there already stay, since on an SSD the removal of each can wait for the disk.
pub fn clear(dir: &Path, below: &[&str]) -> io::Result<()> {
    let wanted: Vec<_> = [dir.to_owned()]
        .into_iter()
        .chain(below.iter().map(|name| dir.join(name)))
        .collect();
    for dir in &wanted {
        if fs::symlink_metadata(dir).is_ok_and(|found| found.is_dir() && unlocked(&found).is_none())
        {
            entries(dir)
                .map(|entry| entry.path())
                .filter(|path| !wanted.contains(path))
                .try_for_each(|path| remove(&path))?;
        } else {
            remove(dir)?;
            fs::create_dir(dir)?;
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unlock {
    /// Enough to remove anything. A file may be a hard link, whose mode is also another file's.
    Directories,
    Everything,
}

/// Gives the owner back the rights to `path` and what is below it.
pub fn unlock(path: &Path, what: Unlock) {
    let Ok(found) = fs::symlink_metadata(path) else {
        return;
    };
    if let Some(permissions) =
        unlocked(&found).filter(|_| found.is_dir() || what == Unlock::Everything)
    {
        let _ = fs::set_permissions(path, permissions);
    }
    if found.is_dir() {
        entries(path).for_each(|entry| unlock(&entry.path(), what));
    }
}

pub fn is_locked(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| unlocked(&found).is_some())
}

/// None if the owner lacks nothing.
fn unlocked(found: &Metadata) -> Option<Permissions> {
    let (mode, needed) = (
        found.permissions().mode(),
        if found.is_dir() { 0o700 } else { 0o600 },
    );
    (!found.is_symlink() && mode & needed != needed).then(|| Permissions::from_mode(mode | needed))
}

/// What is in `dir`: nothing, if it cannot be read.
pub fn entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}
