//! Listing and removing what a child has left on disk. Removal follows no symlink.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Removes whatever is at `path`, if anything, read-only directories included.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(_) => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            make_writable(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
    }
}

/// Leaves `dir` a directory that holds only the empty directories `below`, which are listed parents first.
///
/// Those that are there already stay, since on an SSD the removal of each can wait for the disk.
pub fn clear(dir: &Path, below: &[&str]) -> io::Result<()> {
    let wanted: Vec<_> =
        [dir.to_owned()].into_iter().chain(below.iter().map(|name| dir.join(name))).collect();
    for dir in &wanted {
        let is_usable = |found: fs::Metadata| found.is_dir() && found.permissions().mode() & 0o700 == 0o700;
        if fs::symlink_metadata(dir).is_ok_and(is_usable) {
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

/// Lets the owner into `dir` and every directory below it.
pub fn make_writable(dir: &Path) {
    let _ = fs::set_permissions(dir, Permissions::from_mode(0o700));
    for entry in entries(dir) {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            make_writable(&entry.path());
        }
    }
}

/// What is in `dir`: nothing, if it cannot be read.
pub fn entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}
