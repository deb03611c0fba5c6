//! Keeps caches from running old code in a reused worktree.
//!
//! Some tools (Python, mypy, bootsnap) trust a cache while the source has the same size and the same time in
//! whole seconds. A worktree can get two versions of a file within one second.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use bstr::ByteSlice;

use super::files;
use crate::disk;
use crate::git::Result;
use crate::model::RepoPath;

/// Runs `rewrite`, which replaces `paths`, and makes sure that each of them looks newer afterwards.
pub(crate) fn rewriting<T>(
    root: &Path,
    paths: &[RepoPath],
    rewrite: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let stamp = |path: &RepoPath| {
        let found = fs::symlink_metadata(root.join(path.as_path()))
            .ok()
            .filter(fs::Metadata::is_file)?;
        u64::try_from(found.mtime()).ok()
    };
    let before: Vec<_> = paths.iter().map(stamp).collect();
    let result = rewrite()?;
    for (path, before) in paths.iter().zip(before) {
        let looks_no_newer = |&before: &u64| stamp(path).is_some_and(|now| now <= before);
        if let Some(second) =
            before.filter(|before| looks_no_newer(before) && files::is_reachable(root, path))
        {
            let file = root.join(path.as_path());
            let next_second = UNIX_EPOCH + Duration::from_secs(second + 1);
            File::open(&file)
                .and_then(|file| file.set_modified(next_second))
                .map_err(files::at(&file))?;
        }
    }
    drop_bytecode(root, paths);
    Ok(result)
}

/// Removes Python's compiled copies of `paths`. A worker's own edits leave no earlier time to compare with.
pub(crate) fn drop_bytecode(root: &Path, paths: &[RepoPath]) {
    let mut modules = BTreeMap::<_, BTreeSet<_>>::new();
    for path in paths {
        if let Some(module) = path
            .file_name()
            .strip_suffix(b".py")
            .filter(|_| files::is_reachable(root, path))
        {
            let cache = root.join(path.as_path()).with_file_name("__pycache__");
            modules.entry(cache).or_default().insert(module);
        }
    }
    for (cache, modules) in modules
        .into_iter()
        .filter(|(cache, _)| files::is_real_dir(cache))
    {
        for compiled in disk::entries(&cache) {
            let name = compiled.file_name();
            if name
                .as_bytes()
                .split_str(".")
                .next()
                .is_some_and(|module| modules.contains(module))
            {
                let _ = fs::remove_file(compiled.path());
            }
        }
        let _ = fs::remove_dir(&cache);
    }
}
