//! Sorts the changed files of a checkout as git sees them: modified, untracked or ignored.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

use bstr::ByteSlice;

use super::{Checkout, files};
use crate::git::{EntryKind, Result, TreeId};
use crate::model::RepoPath;

/// With more new paths than this, git is faster if it is not told where to look.
const MOST_PATHSPECS: usize = 200;

#[derive(Default)]
pub(super) struct Scan {
    /// Tracked, and changed or gone.
    pub modified: Vec<RepoPath>,
    pub untracked: Vec<RepoPath>,
    pub ignored: Vec<RepoPath>,
    /// Folders with a `.git` of their own.
    pub repositories: BTreeSet<RepoPath>,
    /// Changed or untracked files in a submodule.
    pub in_submodules: Vec<RepoPath>,
}

impl Scan {
    pub fn of_everything(checkout: &Checkout, held: TreeId) -> Result<Self> {
        let modified = files::paths(&checkout.list(&["--modified"], &[])?);
        let mut scan = Self::of_changes(checkout, held, Vec::from_iter(modified), &[])?;
        scan.find_untracked(checkout, held, &[])?;
        Ok(scan)
    }

    /// `tracked` are paths of the checkout that may have changed, and `new` are all other paths that have appeared.
    pub fn of_changes(
        checkout: &Checkout,
        held: TreeId,
        tracked: Vec<RepoPath>,
        new: &[RepoPath],
    ) -> Result<Self> {
        let mut scan = Self::default();
        for path in tracked {
            match checkout.repo.entry(held, &path)? {
                Some(entry) if entry.kind() == EntryKind::Directory => {}
                Some(_) if is_as_checked_out(checkout, &path, held) => {}
                Some(_) => scan.modified.push(path),
                None => scan.note_change_in_submodule(checkout, path)?,
            }
        }
        let mut own = Vec::new();
        for path in new {
            if path.file_name() == b".git" {
                scan.repositories.extend(path.parent());
            } else if checkout.submodule_of(path).is_some() {
                scan.note_change_in_submodule(checkout, path.clone())?;
            } else {
                own.push(path.clone());
            }
        }
        if !own.is_empty() {
            let pathspecs = if own.len() > MOST_PATHSPECS {
                &[][..]
            } else {
                &own
            };
            scan.find_untracked(checkout, held, pathspecs)?;
            scan.ignored
                .extend(files::paths(&checkout.list_ignored(&own, &scan.untracked)?));
        }
        Ok(scan)
    }

    fn note_change_in_submodule(&mut self, checkout: &Checkout, path: RepoPath) -> Result<()> {
        let Some((submodule, inside)) = checkout.submodule_of(&path) else {
            return Ok(());
        };
        // Its removal is a change to the submodule's own entry.
        if !files::is_real_dir(submodule.files()) {
            return Ok(());
        }
        let changed = submodule.list(&["--modified", "--others"], &[inside])?;
        self.in_submodules
            .extend((!changed.is_empty()).then_some(path));
        Ok(())
    }

    fn find_untracked(
        &mut self,
        checkout: &Checkout,
        held: TreeId,
        within: &[RepoPath],
    ) -> Result<()> {
        let mut rules = Vec::new();
        // The negated rule shows a new .gitignore that ignores itself.
        let listing = checkout.list(&["--others", "--exclude=!.gitignore"], within)?;
        for line in listing.split_str("\0").filter(|line| !line.is_empty()) {
            let path = RepoPath::new(line.strip_suffix(b"/").unwrap_or(line));
            if line.ends_with(b"/") {
                self.repositories.insert(path);
            } else if path.file_name() == b".gitignore" {
                rules.push(path);
            } else if checkout.on_disk(&path).is_symlink() && checkout.ignores_folder(&path)? {
                // A rule such as `node_modules/` misses a link, and merging that link would replace the user's folder.
                self.ignored.push(path);
            } else {
                self.untracked.push(path);
            }
        }
        if !rules.is_empty() {
            // Tools mark their own new folders with a .gitignore that ignores itself. Among tracked files, one
            // would only hide an edit, so there it counts as a change.
            let shown = files::paths(&checkout.list(&["--others"], within)?);
            let is_tracked = |dir: RepoPath| matches!(checkout.repo.entry(held, &dir), Ok(Some(_)));
            rules.retain(|rule| shown.contains(rule) || rule.parent().is_none_or(is_tracked));
            self.untracked.extend(rules);
        }
        Ok(())
    }
}

/// A file committed before its attributes (`text`, an LFS filter) looks modified to git for ever.
fn is_as_checked_out(checkout: &Checkout, path: &RepoPath, held: TreeId) -> bool {
    let file = checkout.on_disk(path);
    let (Ok(Some(entry)), Ok(found)) = (checkout.repo.entry(held, path), file.symlink_metadata())
    else {
        return false;
    };
    let is_same_kind = entry.kind() == EntryKind::File
        && found.is_file()
        && (entry.mode & 0o100 != 0) == (found.mode() & 0o100 != 0);
    if !is_same_kind || !files::is_reachable(checkout.files(), path) {
        return false;
    }
    let Ok(stored) = checkout.repo.read(entry) else {
        return false;
    };
    let is_on_disk = |bytes: &[u8]| {
        found.len() == bytes.len() as u64 && std::fs::read(&file).is_ok_and(|read| read == bytes)
    };
    let is_converted = || {
        let git = checkout.git().args(["cat-file", "--filters", "--path"]);
        let git = git.args([path.as_path()]).args([entry.to_string()]);
        git.run().is_ok_and(|bytes| is_on_disk(&bytes))
    };
    is_on_disk(&stored) || (stored.contains(&b'\r') && is_converted())
}
