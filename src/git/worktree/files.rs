//! File operations inside a directory where an agent has been, which must not follow its symlinks.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::disk;
use crate::git::{Error, Result};
use crate::model::RepoPath;

/// Adds the path to an I/O error.
pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Error + '_ {
    |source| Error::Io {
        path: path.to_owned(),
        source,
    }
}

pub fn remove(path: &Path) -> Result<()> {
    disk::remove(path).map_err(at(path))
}

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(at(path))
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, contents).map_err(at(path))
}

pub fn is_real_dir(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

/// Whether `path` is reached from `root` through real directories alone.
pub fn is_reachable(root: &Path, path: &RepoPath) -> bool {
    path.ancestors()
        .all(|dir| is_real_dir(&root.join(dir.as_path())))
}

/// Puts a copy of the file or directory `from` at `path` in `root`, in place of whatever is there.
pub fn copy_in(from: &Path, root: &Path, path: &RepoPath) -> Result<()> {
    let to = make_way(root, path)?;
    disk::copy(from, &to).map_err(at(from))
}

/// Removes whatever is at `path` in `root`, and makes real directories above it. Returns the whole path.
pub fn make_way(root: &Path, path: &RepoPath) -> Result<PathBuf> {
    let above: Vec<_> = path.ancestors().collect();
    for dir in above.iter().rev().map(|dir| root.join(dir.as_path())) {
        if !is_real_dir(&dir) {
            remove(&dir)?;
            create_dir(&dir)?;
        }
    }
    let whole = root.join(path.as_path());
    remove(&whole)?;
    Ok(whole)
}

/// The disk space that `path` and all below it take.
pub fn size(path: &Path) -> u64 {
    use std::os::unix::fs::MetadataExt;
    let Ok(found) = fs::symlink_metadata(path) else {
        return 0;
    };
    let below = found.is_dir().then(|| fs::read_dir(path).ok()).flatten();
    found.blocks() * 512
        + below
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| size(&entry.path()))
            .sum::<u64>()
}

/// As git reads paths with `-z`.
pub fn listed(paths: &[RepoPath]) -> Vec<u8> {
    paths
        .iter()
        .flat_map(|path| path.as_bytes().iter().copied().chain([0]))
        .collect()
}

/// The paths in such a listing, or in one that git printed.
pub fn paths(listing: &[u8]) -> BTreeSet<RepoPath> {
    let paths = listing.split_str("\0").filter(|path| !path.is_empty());
    paths
        .map(|path| RepoPath::new(path.strip_suffix(b"/").unwrap_or(path)))
        .collect()
}
