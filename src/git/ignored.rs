//! The files in a checkout that no commit has: what `setup` provided, and what later commands left.
//!
//! They are what keeps a worktree warm, and they can also outlive their source: `dist/old.js` still loads after
//! `src/old.ts` is gone.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bstr::ByteSlice;

use super::{Checkout, Result, files};
use crate::disk;
use crate::model::RepoPath;

/// A folder with up to this many entries is known file by file, so that a new file in it is seen. A larger one
/// holds dependencies, and is known as a whole.
const SMALL_FOLDER: usize = 500;

impl Checkout {
    /// Notes the untracked files that are there now as provided, and treats them all as ignored from now on.
    pub fn adopt_untracked(&mut self) -> Result<()> {
        let unignored = paths(&self.list(&["--others", "--directory"])?);
        let mut rules = std::fs::read(self.adopted()).unwrap_or_default();
        for root in &unignored {
            let is_file = |path: &RepoPath| !files::is_real_dir(&self.on_disk(path));
            let adopted = self
                .within(root)
                .map_or_else(|| vec![root.clone()], |all| all.into_iter().filter(is_file).collect());
            rules.extend(adopted.iter().flat_map(ignore_rule));
        }
        self.scratch_at = None;
        files::create_dir(&self.notes())?;
        files::write(&self.adopted(), rules)?;

        let (mut exact, mut whole) = (Vec::new(), Vec::new());
        for root in outermost(&self.ignored()?.into_iter().chain(unignored).collect()) {
            match self.within(&root) {
                Some(all) => exact.extend(all),
                None => whole.push(root),
            }
        }
        files::write(&self.notes().join("provided"), files::listed(&exact))?;
        files::write(&self.notes().join("provided-whole"), files::listed(&whole))
    }

    /// Whether something that was provided is gone, as after `git clean`.
    pub fn lacks_provided(&self) -> bool {
        // fanout itself removes these, and Python makes them again.
        let matters = |path: &RepoPath| !path.as_bytes().contains_str("__pycache__");
        let mut provided =
            self.noted("provided").into_iter().chain(self.noted("provided-whole")).filter(matters);
        provided.any(|path| self.on_disk(&path).symlink_metadata().is_err())
    }

    /// Removes the ignored files that were not provided. Returns whether there were any.
    ///
    /// A folder tagged as a cache stays: its tool, such as cargo, knows what in it is stale.
    pub fn remove_leftovers(&self) -> Result<bool> {
        let (mut exact, whole) = (self.noted("provided"), self.noted("provided-whole"));
        exact.extend(exact.iter().chain(&whole).flat_map(RepoPath::ancestors).collect::<Vec<_>>());
        let (mut suspects, mut found) = (self.ignored()?, false);
        while let Some(path) = suspects.pop() {
            let is_in_whole = path.ancestors().chain([path.clone()]).any(|path| whole.contains(&path));
            if is_in_whole || self.on_disk(&path).join("CACHEDIR.TAG").exists() {
                continue;
            }
            if exact.contains(&path) {
                suspects.extend(self.children(&path));
            } else if files::is_reachable(&self.files, &path) {
                files::remove(&self.on_disk(&path)).or_else(|_| {
                    disk::make_writable(&self.files);
                    files::remove(&self.on_disk(&path))
                })?;
                found = true;
            }
        }
        Ok(found)
    }

    pub(super) fn adopted(&self) -> PathBuf {
        self.notes().join("adopted")
    }

    fn noted(&self, name: &str) -> BTreeSet<RepoPath> {
        paths(&std::fs::read(self.notes().join(name)).unwrap_or_default())
    }

    fn ignored(&self) -> Result<Vec<RepoPath>> {
        Ok(outermost(&paths(&self.list(&["--others", "--ignored", "--directory"])?)))
    }

    /// `root` and all that is in it, unless that is much.
    fn within(&self, root: &RepoPath) -> Option<Vec<RepoPath>> {
        let (mut all, mut next) = (vec![root.clone()], 0);
        while let Some(path) = all.get(next).filter(|_| all.len() <= SMALL_FOLDER) {
            all.extend(self.children(path));
            next += 1;
        }
        (all.len() <= SMALL_FOLDER).then_some(all)
    }

    fn children(&self, path: &RepoPath) -> Vec<RepoPath> {
        let dir = Some(self.on_disk(path)).filter(|dir| files::is_real_dir(dir));
        let entries = dir.into_iter().flat_map(|dir| disk::entries(&dir));
        entries.map(|entry| path.join(entry.file_name().as_encoded_bytes())).collect()
    }

    fn on_disk(&self, path: &RepoPath) -> PathBuf {
        self.files.join(path.as_path())
    }
}

/// The paths in what `git ls-files -z` printed.
pub(super) fn paths(listing: &[u8]) -> BTreeSet<RepoPath> {
    let paths = listing.split_str("\0").filter(|path| !path.is_empty());
    paths.map(|path| RepoPath::new(path.strip_suffix(b"/").unwrap_or(path))).collect()
}

pub(super) fn outermost(all: &BTreeSet<RepoPath>) -> Vec<RepoPath> {
    all.iter().filter(|path| !path.ancestors().any(|dir| all.contains(&dir))).cloned().collect()
}

/// A line that ignores `path` alone. A newline in a name can only be matched by `?`.
fn ignore_rule(path: &RepoPath) -> Vec<u8> {
    let escaped = path.as_bytes().iter().flat_map(|&byte| match byte {
        b'\n' => vec![b'?'],
        b'\\' | b'*' | b'?' | b'[' | b' ' => vec![b'\\', byte],
        _ => vec![byte],
    });
    [b'/'].into_iter().chain(escaped).chain([b'\n']).collect()
}
