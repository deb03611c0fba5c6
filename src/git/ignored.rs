//! The files in a checkout that no commit has: what `setup` provided, and what later commands left.
//!
//! They are what keeps a worktree warm, and they can also outlive their source: `dist/old.js` still loads after
//! `src/old.ts` is gone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use walkdir::os::unix::MetadataExt;
use walkdir::{DirEntry, WalkDir};

use super::files::{self, paths};
use super::{Checkout, Result};
use crate::disk;
use crate::model::RepoPath;
use crate::model::text::digest;

/// A folder with up to this many entries is known file by file, so that a new file in it is seen. A larger one
/// holds dependencies, and is known as a whole.
const SMALL_FOLDER: usize = 500;

const BYTECODE: &str = "__pycache__";

/// Python's compiled files. It checks them against their source, so they are stale only if a child has forged them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bytecode {
    Stays,
    Goes,
}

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
        self.provided().any(|path| self.on_disk(&path).symlink_metadata().is_err())
    }

    /// Notes how the provided files stand, apart from those at `exempt`.
    pub fn seal_provided(&self, exempt: &[RepoPath]) -> Result<()> {
        let newest = self.provided_files(exempt).map(|(_, time)| time).max().unwrap_or_default();
        files::write(&self.notes().join("seal"), format!("{newest} {}", self.seal_as_of(newest, exempt)))
    }

    /// Whether the provided files are as they were sealed. New files among them do not count. This looks at each.
    pub fn is_seal_intact(&self, exempt: &[RepoPath]) -> bool {
        let noted = std::fs::read_to_string(self.notes().join("seal")).unwrap_or_default();
        let matches = |(newest, seal)| str::parse(newest).is_ok_and(|at| self.seal_as_of(at, exempt) == seal);
        noted.split_once(' ').is_none_or(matches)
    }

    /// Removes the provided files as well as the leftovers.
    pub fn remove_provided(&mut self, spared: &[RepoPath]) -> Result<()> {
        ["provided", "provided-whole", "seal"]
            .iter()
            .try_for_each(|note| files::remove(&self.notes().join(note)))?;
        self.remove_leftovers(spared, Bytecode::Goes)?;
        if self.adopted().exists() {
            files::remove(&self.adopted())?;
            self.mark_touched();
        }
        self.restore()
    }

    /// Removes the ignored files that were not provided, bar caches and `spared`. Returns whether there were any.
    pub fn remove_leftovers(&self, spared: &[RepoPath], bytecode: Bytecode) -> Result<bool> {
        let (mut exact, mut whole) = (self.noted("provided"), self.noted("provided-whole"));
        whole.extend(spared.iter().cloned());
        exact.extend(exact.iter().chain(&whole).flat_map(RepoPath::ancestors).collect::<Vec<_>>());
        let (mut suspects, mut found) = (self.ignored()?, false);
        while let Some(path) = suspects.pop() {
            let is_in_whole = path.ancestors().chain([path.clone()]).any(|path| whole.contains(&path));
            let is_bytecode = bytecode == Bytecode::Stays && path.file_name() == BYTECODE.as_bytes();
            if is_in_whole || is_bytecode || is_cache(&self.on_disk(&path)) {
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

    fn provided(&self) -> impl Iterator<Item = RepoPath> {
        let all = self.noted("provided").into_iter().chain(self.noted("provided-whole"));
        // fanout itself removes these, and Python makes them again.
        all.filter(|path| !path.as_bytes().contains_str(BYTECODE))
    }

    /// Each with when it was written, in nanoseconds.
    fn provided_files(&self, exempt: &[RepoPath]) -> impl Iterator<Item = (PathBuf, i128)> {
        let exempt: Vec<_> = exempt.iter().map(|path| self.on_disk(path)).collect();
        let counts = move |entry: &DirEntry| {
            let is_cached =
                entry.file_type().is_dir() && (entry.file_name() == BYTECODE || is_cache(entry.path()));
            !is_cached && !exempt.iter().any(|path| path == entry.path())
        };
        let walk = move |root| {
            let walk = WalkDir::new(self.on_disk(&root)).follow_root_links(false).sort_by_file_name();
            walk.into_iter().filter_entry(counts.clone()).flatten()
        };
        outermost(&self.provided().collect()).into_iter().flat_map(walk).filter_map(|entry| {
            let found = entry.metadata().ok().filter(|found| !found.is_dir())?;
            Some((
                entry.into_path(),
                i128::from(found.mtime()) * 1_000_000_000 + i128::from(found.mtime_nsec()),
            ))
        })
    }

    /// A file that is written later drops out, and so changes the result. One that is made later was never in.
    fn seal_as_of(&self, newest: i128, exempt: &[RepoPath]) -> String {
        let old = self.provided_files(exempt).filter(|(_, time)| *time <= newest);
        digest(format!("{:?}", old.collect::<Vec<_>>()), 32)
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

/// A tool that tags its folder, as cargo does, knows what in it is stale. A virtual environment only carries the tag.
fn is_cache(dir: &Path) -> bool {
    dir.join("CACHEDIR.TAG").exists() && !dir.join("pyvenv.cfg").exists()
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
