//! What `setup` depends on: the files that the plan or its commands name, and those that it was seen to look at.
//!
//! A `setup` that builds, or that installs the project itself, makes a copy of the source. Checks would go on
//! passing on that copy.

use std::collections::BTreeSet;
use std::fs;

use super::provision::Trust;
use super::{Desk, Recipe, Result};
use crate::git::{EntryKind, PathChange, ROOT, files, reading};
use crate::model::{CommitId, RepoPath, Shell};

/// Two notes: the tracked files that `setup` has read beyond the named ones, and the folders that it has listed.
const READ: &str = "setup-read";
const LISTED: &str = "setup-listed";

impl Desk {
    /// How far what `setup` made at `last` can be trusted at `commit`.
    pub(super) fn trust_after_move(&mut self, last: &CommitId, commit: &CommitId) -> Result<Trust> {
        let shop = self.shop.clone();
        if last == commit || shop.recipe.setup.is_empty() {
            return Ok(Trust::Sound);
        }
        let (Ok(changes), Ok(tree)) = (shop.repo.changes(last, commit), shop.repo.tree_of(last)) else {
            return Ok(Trust::Spoilt);
        };
        let (read, listed) = (self.seen(READ)?, self.seen(LISTED)?);
        let is_listed = |path: &RepoPath| {
            let nearest = path.ancestors().find(|dir| matches!(shop.repo.entry(tree, dir), Ok(Some(_))));
            listed.contains(&nearest.unwrap_or_else(|| RepoPath::new(ROOT)))
        };
        let trust = |PathChange { path, old, new }: &PathChange| {
            // What is read in a submodule is not seen.
            let is_submodule = old.iter().chain(new).any(|entry| entry.kind() == EntryKind::Submodule);
            match () {
                () if shop.recipe.names_as_input(path) || read.contains(path) => Trust::Spoilt,
                () if is_submodule && shop.recipe.learns_setup_inputs => Trust::Spoilt,
                () if (old.is_none() || new.is_none()) && !listed.is_empty() && is_listed(path) => {
                    Trust::Doubtful
                }
                () => Trust::Sound,
            }
        };
        Ok(changes.iter().map(trust).max().unwrap_or(Trust::Sound))
    }

    /// Empty unless `setup` has run at this desk's worktree.
    pub fn read_by_setup(&mut self) -> Result<BTreeSet<RepoPath>> {
        if self.seat.is_some() { self.seen(READ) } else { Ok(BTreeSet::new()) }
    }

    /// Adds to what was seen before, since a build that finds its cache reads only what has changed.
    pub(super) fn noting_reads(
        &mut self,
        commit: &CommitId,
        setup: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let shop = self.shop.clone();
        if !shop.recipe.learns_setup_inputs {
            return setup();
        }
        let checkout = self.checkout()?;
        checkout.vouch_for_files()?;
        let (result, mut reads) = reading(checkout.files(), shop.repo.files(commit)?, setup);
        reads.files.retain(|path| !shop.recipe.names_as_input(path));
        for (name, mut paths) in [(READ, reads.files), (LISTED, reads.folders)] {
            paths.append(&mut self.seen(name)?);
            files::write(&self.note(name)?, files::listed(&Vec::from_iter(paths)))?;
        }
        result
    }

    pub(super) fn forget_reads(&mut self) -> Result<()> {
        [READ, LISTED].into_iter().try_for_each(|name| Ok(files::remove(&self.note(name)?)?))
    }

    fn seen(&mut self, name: &str) -> Result<BTreeSet<RepoPath>> {
        Ok(files::paths(&fs::read(self.note(name)?).unwrap_or_default()))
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
