//! Listing, copying and removing what a child has left on disk. Nothing here follows a symlink.

mod inventory;

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub use inventory::{Changes, Inventory, Origin};

/// Copies the file, symlink or folder `from` to the new path `to`.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    copy_entry(from, to)?;
    if fs::symlink_metadata(from)?.is_dir() {
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name))?;
        }
    }
    Ok(())
}

/// Copies a file, with its mode and time and by reflink where possible, or a symlink, or makes an empty folder.
fn copy_entry(from: &Path, to: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(from)?;
    if found.is_symlink() {
        std::os::unix::fs::symlink(fs::read_link(from)?, to)
    } else if found.is_dir() {
        fs::create_dir(to)
    } else if found.is_file() {
        reflink_copy::reflink_or_copy(from, to)?;
        let copy = fs::File::open(to)?;
        copy.set_modified(found.modified()?)?;
        copy.set_permissions(found.permissions())
    } else {
        Ok(())
    }
}

/// Moves `from` to the new path `to`, and makes the folders above that.
pub fn move_to(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::rename(from, to).or_else(|_| {
        // A folder has to be writable to be moved.
        unlock(from, Unlock::Directories);
        fs::rename(from, to)
    })
}

/// The paths from `root` that match `pattern`, in each part of which one `*` stands for any text.
pub fn matching(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for part in pattern.split('/') {
        found.retain(|path| fs::symlink_metadata(root.join(path)).is_ok_and(|it| it.is_dir()));
        let Some((start, end)) = part.split_once('*') else {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        };
        let mut next = Vec::new();
        for folder in &found {
            for name in entries(&root.join(folder)).map(|entry| entry.file_name()) {
                let rest = name.as_encoded_bytes().strip_prefix(start.as_bytes());
                if rest.is_some_and(|rest| rest.ends_with(end.as_bytes())) {
                    next.push(folder.join(name));
                }
            }
        }
        found = next;
    }
    found.retain(|path| fs::symlink_metadata(root.join(path)).is_ok());
    found
}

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

/// None if the owner lacks nothing.
fn unlocked(found: &Metadata) -> Option<Permissions> {
    let mode = found.permissions().mode();
    let needed = if found.is_dir() { 0o700 } else { 0o600 };
    (!found.is_symlink() && mode & needed != needed).then(|| Permissions::from_mode(mode | needed))
}

/// What is in `dir`: nothing, if it cannot be read.
pub fn entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}
