//! What `setup` depends on: the files that the plan or its commands name, and those that it was seen to read.
//!
//! A `setup` that builds, or that installs the project itself, makes a copy of the source. Checks would go on
//! passing on that copy.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;

use super::{Desk, Recipe, Result};
use crate::git::{PathChange, files, reading};
use crate::model::{CommitId, RepoPath, Shell};

/// The tracked files that `setup` read when it last ran, beyond the named ones.
const READ: &str = "setup-read";

impl Desk {
    pub(super) fn setup_inputs_differ(&mut self, last: &CommitId, commit: &CommitId) -> Result<bool> {
        let Ok(changes) = self.shop.repo.changes(last, commit) else { return Ok(true) };
        let read = self.read_by_setup()?;
        // A build that took `src/a.ts` would also take a new `src/b/c.ts`.
        let kinds: HashSet<_> = read.iter().filter_map(kind_of).collect();
        Ok(changes.iter().any(|PathChange { path, old, .. }| {
            let is_more_of_the_same =
                old.is_none() && kind_of(path).is_some_and(|kind| kinds.contains(&kind));
            self.shop.recipe.names_as_input(path) || read.contains(path) || is_more_of_the_same
        }))
    }

    /// Empty unless `setup` has run at this desk's worktree.
    pub fn read_by_setup(&mut self) -> Result<BTreeSet<RepoPath>> {
        if self.seat.is_none() || self.shop.recipe.setup.is_empty() || !self.shop.recipe.learns_setup_inputs {
            return Ok(BTreeSet::new());
        }
        Ok(files::paths(&std::fs::read(self.note(READ)?).unwrap_or_default()))
    }

    pub(super) fn noting_reads(
        &mut self,
        commit: &CommitId,
        setup: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (shop, note) = (self.shop.clone(), self.note(READ)?);
        let checkout = self.checkout()?;
        checkout.vouch_for_files()?;
        let (result, mut read) = reading(checkout.files(), shop.repo.files(commit)?, setup);
        read.retain(|path| !shop.recipe.names_as_input(path));
        files::write(&note, files::listed(&read))?;
        result
    }
}

impl Recipe {
    pub(super) fn names_as_input(&self, path: &RepoPath) -> bool {
        let names = |command: &Shell| {
            let mut words = command.as_str().split(|c: char| c.is_whitespace() || "'\"<;".contains(c));
            words.any(|word| word.trim_start_matches("./").as_bytes() == path.as_bytes())
        };
        self.setup_inputs.matches(path) || self.setup.iter().any(names)
    }
}

/// A file's top folder and extension. Files in the root have too little in common.
fn kind_of(path: &RepoPath) -> Option<(RepoPath, Option<&OsStr>)> {
    Some((path.ancestors().last()?, path.as_path().extension()))
}
