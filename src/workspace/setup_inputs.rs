//! What `setup` depends on: the files that the plan or its commands name, and those that it was seen to look at.
//!
//! A `setup` that builds, or that installs the project itself, makes a copy of the source. Checks would go on
//! passing on that copy.

use std::collections::BTreeSet;
use std::fs;

use super::Workspace;
use super::provision::Trust;
use crate::git::worktree::files;
use crate::git::{EntryKind, PathChange, ROOT, reading};
use crate::model::{CommitId, RepoPath, Shell};
use crate::stages::{Result, StageSettings};

/// Two notes: the tracked files that `setup` has read beyond the named ones, and the folders that it has listed.
const READ: &str = "setup-read";
const LISTED: &str = "setup-listed";

impl Workspace {
    /// How far what `setup` made at `last` can be trusted at `commit`.
    pub(crate) fn trust_after_move(&mut self, last: &CommitId, commit: &CommitId) -> Result<Trust> {
        let context = self.context.clone();
        if last == commit || context.settings.setup.is_empty() {
            return Ok(Trust::Sound);
        }
        let (Ok(changes), Ok(tree)) = (
            context.repo.changes(last, commit),
            context.repo.tree_of(last),
        ) else {
            return Ok(Trust::Spoilt);
        };
        let (read, listed) = (self.seen(READ)?, self.seen(LISTED)?);
        let is_listed = |path: &RepoPath| {
            let nearest = path
                .ancestors()
                .find(|dir| matches!(context.repo.entry(tree, dir), Ok(Some(_))));
            listed.contains(&nearest.unwrap_or_else(|| RepoPath::new(ROOT)))
        };
        let trust = |PathChange { path, old, new }: &PathChange| {
            // What is read in a submodule is not seen.
            let is_submodule = old
                .iter()
                .chain(new)
                .any(|entry| entry.kind() == EntryKind::Submodule);
            match () {
                () if context.settings.names_as_input(path) || read.contains(path) => Trust::Spoilt,
                () if is_submodule && context.settings.learns_setup_inputs => Trust::Spoilt,
                () if (old.is_none() || new.is_none()) && !listed.is_empty() && is_listed(path) => {
                    Trust::Doubtful
                }
                () => Trust::Sound,
            }
        };
        Ok(changes.iter().map(trust).max().unwrap_or(Trust::Sound))
    }

    /// Empty unless `setup` has run at this workspace's worktree.
    pub fn read_by_setup(&mut self) -> Result<BTreeSet<RepoPath>> {
        if self.seat.is_some() {
            self.seen(READ)
        } else {
            Ok(BTreeSet::new())
        }
    }

    /// Adds to what was seen before, since a build that finds its cache reads only what has changed.
    pub(crate) fn noting_reads(
        &mut self,
        commit: &CommitId,
        setup: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let context = self.context.clone();
        if !context.settings.learns_setup_inputs {
            return setup();
        }
        let checkout = self.checkout()?;
        checkout.vouch_for_files()?;
        let (result, mut reads) = reading(checkout.files(), context.repo.files(commit)?, setup);
        reads
            .files
            .retain(|path| !context.settings.names_as_input(path));
        for (name, mut paths) in [(READ, reads.files), (LISTED, reads.folders)] {
            paths.append(&mut self.seen(name)?);
            files::write(&self.note(name)?, files::listed(&Vec::from_iter(paths)))?;
        }
        result
    }

    pub(crate) fn forget_reads(&mut self) -> Result<()> {
        [READ, LISTED]
            .into_iter()
            .try_for_each(|name| Ok(files::remove(&self.note(name)?)?))
    }

    fn seen(&mut self, name: &str) -> Result<BTreeSet<RepoPath>> {
        Ok(files::paths(
            &fs::read(self.note(name)?).unwrap_or_default(),
        ))
    }
}

impl StageSettings {
    pub(crate) fn names_as_input(&self, path: &RepoPath) -> bool {
        let names = |command: &Shell| {
            let mut words = command
                .as_str()
                .split(|c: char| c.is_whitespace() || "'\"<;".contains(c));
            words.any(|word| word.trim_start_matches("./").as_bytes() == path.as_bytes())
        };
        self.setup_inputs.matches(path) || self.setup.iter().any(names)
    }
}
