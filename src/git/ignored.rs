//! The files in a checkout that no commit has: what `setup` provided, and what later commands left.
//!
//! They are what keeps a worktree warm, and they can also outlive their source: `dist/old.js` still loads after
//! `src/old.ts` is gone.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bstr::ByteSlice;

use super::{Checkout, Result, files};
use crate::model::RepoPath;

/// Up to this many are adopted one by one, so that a new file beside them is still seen. More are a folder of
/// dependencies, and a rule for each would make every scan slow.
const MOST_ADOPTED_FILES: usize = 500;

impl Checkout {
    /// Notes the untracked files that are there now as provided, and treats them all as ignored from now on.
    pub fn adopt_untracked(&mut self) -> Result<()> {
        let mut unignored = self.list(&["--others"])?;
        if unignored.find_iter("\0").count() > MOST_ADOPTED_FILES {
            unignored = self.list(&["--others", "--directory", "--no-empty-directory"])?;
        }
        let mut rules = std::fs::read(self.adopted()).unwrap_or_default();
        for path in unignored.split_str("\0").filter(|path| !path.is_empty() && !path.contains(&b'\n')) {
            let escaped = path
                .iter()
                .flat_map(|&byte| br"\*?[ ".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
            rules.extend([b'/'].into_iter().chain(escaped).chain([b'\n']));
        }
        self.scratch_at = None;
        files::create_dir(&self.notes())?;
        files::write(&self.adopted(), rules)?;
        let provided: Vec<_> = self.ignored()?.iter().map(|path| path.as_bytes().to_vec()).collect();
        files::write(&self.notes().join("provided"), provided.join(&0))
    }

    /// Whether something that was provided is gone, as after `git clean`.
    pub fn lacks_provided(&self) -> bool {
        // fanout itself removes these, and Python makes them again.
        let matters = |path: &&RepoPath| path.file_name() != b"__pycache__";
        self.provided()
            .iter()
            .filter(matters)
            .any(|path| self.files.join(path.as_path()).symlink_metadata().is_err())
    }

    /// Removes the ignored files that were not provided. Returns whether there were any.
    ///
    /// A folder tagged as a cache stays: its tool, such as cargo, knows what in it is stale.
    pub fn remove_leftovers(&self) -> Result<bool> {
        let (provided, mut found) = (self.provided(), false);
        // git names a folder in place of its files once all of them are ignored, and the other way round.
        let around: BTreeSet<_> = provided.iter().flat_map(files::ancestors).collect();
        for path in self.ignored()? {
            let on_disk = self.files.join(path.as_path());
            let is_provided = around.contains(&path)
                || files::ancestors(&path).chain([path.clone()]).any(|path| provided.contains(&path));
            if !is_provided
                && !on_disk.join("CACHEDIR.TAG").exists()
                && files::is_reachable(&self.files, &path)
            {
                files::remove(&on_disk)?;
                files::prune_above(&self.files, &path);
                found = true;
            }
        }
        Ok(found)
    }

    pub(super) fn adopted(&self) -> PathBuf {
        self.notes().join("adopted")
    }

    fn provided(&self) -> BTreeSet<RepoPath> {
        paths(&std::fs::read(self.notes().join("provided")).unwrap_or_default())
    }

    /// The outermost paths that are ignored.
    fn ignored(&self) -> Result<BTreeSet<RepoPath>> {
        let all = paths(&self.list(&["--others", "--ignored", "--directory"])?);
        Ok(all.iter().filter(|path| !files::ancestors(path).any(|dir| all.contains(&dir))).cloned().collect())
    }
}

fn paths(listing: &[u8]) -> BTreeSet<RepoPath> {
    let paths = listing.split_str("\0").filter(|path| !path.is_empty());
    paths.map(|path| RepoPath::new(path.strip_suffix(b"/").unwrap_or(path))).collect()
}
