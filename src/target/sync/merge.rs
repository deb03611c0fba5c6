//! Makes the commit that brings the base into the target, with the files of reopened units as the base has them.

use std::collections::BTreeSet;

use super::edits::{self, TargetEdits};
use super::reopen::{self, Author, Edit, Files, Reopening};
use crate::git::{self, Adjacent, Entry, MergedFile, PathChange, TreeId};
use crate::model::{CommitId, RepoPath};
use crate::schedule::UnitIx;
use crate::state::{Error, Loaded, Result};
use crate::target::Obstacle;
use crate::target::base::Base;
use crate::target::delivery::Delivery;
use crate::target::message::Messages;
use crate::target::reopened::Versions;
use crate::target::slices;

pub(super) struct Merge<'a> {
    loaded: &'a Loaded,
    base: &'a Base,
    /// The last commit that the target and the base have in common.
    merge_base: CommitId,
    /// The same, with the work that the base has gained through slices since.
    ancestor: CommitId,
    target: TargetEdits,
}

pub(super) struct Merged {
    pub commit: CommitId,
    pub reopened: BTreeSet<UnitIx>,
}

impl<'a> Merge<'a> {
    pub fn new(loaded: &'a Loaded, base: &'a Base) -> Result<Self> {
        let unrelated = || {
            Error::refused(
                format!(
                    "{} and {} have no commit in common",
                    base.name, loaded.target.branch
                ),
                "correct `base`, or if this clone is shallow: git fetch --unshallow",
            )
        };
        let (repo, plan, tip) = (&loaded.repo, &loaded.plan.settings.name, &loaded.target.tip);
        let merge_base = repo.merge_base(tip, &base.commit)?.ok_or_else(unrelated)?;
        let slices = slices::known(repo, plan, &loaded.dirs, &base.commit)?.slices;
        let delivery = Delivery::find(repo, plan, &slices, tip, &base.commit)?;
        let ancestor = delivery.ancestor(repo, plan, &slices, tip, &base.commit)?;
        Ok(Self {
            target: edits::read(loaded, &base.commit, &merge_base, &delivery)?,
            loaded,
            base,
            ancestor: ancestor.ok_or_else(unrelated)?,
            merge_base,
        })
    }

    /// Reopens `units`, and those whose work conflicts with the base.
    pub fn commit(&self, mut units: BTreeSet<UnitIx>) -> Result<Merged> {
        units.extend(self.left_without_a_source()?);
        let mut in_question = BTreeSet::new();
        let mut resolved = Versions::new();
        loop {
            let reopening = reopen::decide(self, &self.target.edits, &in_question, units.clone())?;
            let Reopening {
                units: reopened,
                files,
                stuck,
            } = reopening;
            let mut versions = resolved.clone();
            versions.extend(files);
            let (tree, conflicts) = self.merge_with(&versions)?;
            let known = in_question.len() + resolved.len();
            for path in conflicts.iter().flatten() {
                if let MergedFile::Clean(version) = self.merge_by_line(path)? {
                    resolved.insert(path.clone(), version);
                } else if self.target.edits.contains_key(path) {
                    in_question.insert(path.clone());
                } else {
                    // git names a conflict in a file that the base has renamed by its new path.
                    in_question.extend(self.deleted_on_base()?);
                    // Or the base has a file where the target has a folder.
                    let edited = self.target.edits.keys();
                    in_question.extend(
                        edited
                            .filter(|it| it.as_path().starts_with(path.as_path()))
                            .cloned(),
                    );
                }
            }
            if in_question.len() + resolved.len() > known {
                continue;
            }
            if conflicts.is_none() && stuck.is_empty() {
                let misled = self.misled_by_a_rename(tree, &reopened)?;
                if misled.is_empty() {
                    return self.write_commit(tree, reopened);
                }
                units.extend(misled);
                continue;
            }
            let left = stuck.into_iter().chain(conflicts.into_iter().flatten());
            let others = in_question.len() + resolved.len();
            return Err(self.leave_to_a_person(left.collect(), others)?.into());
        }
    }

    /// git's merge, except that these files have these versions.
    fn merge_with(&self, versions: &Versions) -> Result<(TreeId, Option<Vec<RepoPath>>)> {
        let (repo, tip) = (&self.loaded.repo, &self.loaded.target.tip);
        // With these, git finds no conflict in those files, and still follows the base's renames.
        let mut neutral = Versions::new();
        for path in versions.keys() {
            let version = self.on_base(path)?.or(self.entry(&self.ancestor, path)?);
            neutral.insert(path.clone(), version);
        }
        let ours = repo.with_files(repo.tree_of(tip)?, &neutral)?;
        let side = |tree, parent| repo.commit(tree, &[parent], "One side of a sync\n");
        let (ours, theirs) = if self.ancestor == self.merge_base {
            (side(ours, tip)?, self.base.commit.clone())
        } else {
            let theirs = repo.tree_of(&self.base.commit)?;
            (side(ours, &self.ancestor)?, side(theirs, &self.ancestor)?)
        };
        let (tree, conflicts) = repo.merge_as_far_as_possible(&ours, &theirs)?;
        Ok((repo.with_files(tree, versions)?, conflicts))
    }

    /// Resolves a conflict in a file that no unit owns, as the gate would, or as a person already has.
    fn merge_by_line(&self, path: &RepoPath) -> Result<MergedFile> {
        let ours = self.entry(&self.loaded.target.tip, path)?;
        let theirs = self.on_base(path)?;
        let edits = self.target.edits.get(path).map_or(&[][..], Vec::as_slice);
        let is_shared = |author| matches!(author, Author::Sharer(_) | Author::Visitor(_));
        let is_owner = |author| matches!(author, Author::Owner(_));
        let mut authors = edits.iter().map(|edit| edit.author);
        let (old, adjacent) = match self.target.merged_by_hand.get(path) {
            Some(merged) => (*merged, Adjacent::Conflict),
            None if authors.clone().any(is_shared) && !authors.any(is_owner) => {
                (self.entry(&self.ancestor, path)?, Adjacent::KeepBoth)
            }
            None => return Ok(MergedFile::Conflict),
        };
        Ok(self.merge(path, [old, ours, theirs], adjacent)?)
    }

    /// The files that the target has edited and the base has deleted or renamed.
    fn deleted_on_base(&self) -> Result<BTreeSet<RepoPath>> {
        let changes = self
            .loaded
            .repo
            .changes(&self.ancestor, &self.base.commit)?;
        let deleted = changes.into_iter().filter(|change| change.new.is_none());
        Ok(deleted
            .map(|change| change.path)
            .filter(|path| self.target.edits.contains_key(path))
            .collect())
    }

    /// Units that have replaced a file which the base has deleted. If the new file is too unlike the old one, git
    /// sees two deletions and no conflict, and the deleted code would live on.
    fn left_without_a_source(&self) -> Result<BTreeSet<UnitIx>> {
        let mut deleters = BTreeSet::new();
        for path in self.deleted_on_base()? {
            let deletions = self.target.edits[&path]
                .iter()
                .filter(|edit| edit.new.is_none());
            deleters.extend(deletions.filter_map(|edit| edit.author.unit()));
        }
        let mut units = BTreeSet::new();
        for unit in deleters {
            if self.created_on_base(unit)?.contains(&None) {
                units.insert(unit);
            }
        }
        Ok(units)
    }

    /// Units that have renamed a file which the base has edited, where `merged` lacks that edit under the new name.
    fn misled_by_a_rename(
        &self,
        merged: TreeId,
        reopened: &BTreeSet<UnitIx>,
    ) -> Result<Vec<UnitIx>> {
        let repo = &self.loaded.repo;
        let trees = [
            repo.tree_of(&self.ancestor)?,
            repo.tree_of(&self.base.commit)?,
            repo.tree_of(&self.loaded.target.tip)?,
        ];
        let mut units = Vec::new();
        for PathChange { path, .. } in repo.changes(&self.ancestor, &self.base.commit)? {
            let last = self.target.edits.get(&path).and_then(|edits| edits.last());
            if let Some(unit) = last
                .filter(|edit| edit.new.is_none())
                .and_then(|edit| edit.author.unit())
                && !reopened.contains(&unit)
                && !repo.keeps_edits(&path, self.created_by(unit), trees, merged)?
            {
                units.push(unit);
            }
        }
        Ok(units)
    }

    fn created_by(&self, unit: UnitIx) -> impl Iterator<Item = &RepoPath> {
        let creates =
            move |edit: &Edit<Entry>| edit.author == Author::Owner(unit) && edit.old.is_none();
        let edits = self.target.edits.iter();
        edits
            .filter(move |(_, edits)| edits.iter().any(creates))
            .map(|(path, _)| path)
    }

    /// The base's version of each file that the unit has created.
    fn created_on_base(&self, unit: UnitIx) -> git::Result<Vec<Option<Entry>>> {
        self.created_by(unit)
            .map(|path| self.on_base(path))
            .collect()
    }

    /// Whether the base has deleted an item of the unit, other than by doing the unit's work.
    fn has_lost_an_item(&self, unit: UnitIx) -> Result<bool> {
        let mut is_gone = false;
        for item in &self.loaded.plan.units[unit].items {
            is_gone |= self.entry(&self.ancestor, item)?.is_some() && self.on_base(item)?.is_none();
        }
        let created = self.created_on_base(unit)?;
        Ok(is_gone && (created.is_empty() || created.contains(&None)))
    }

    fn write_commit(&self, tree: TreeId, units: BTreeSet<UnitIx>) -> Result<Merged> {
        let Loaded { repo, plan, .. } = self.loaded;
        let mut reopened = Vec::new();
        let mut dropped = Vec::new();
        for &unit in &units {
            match self.has_lost_an_item(unit)? {
                true => dropped.push(&plan.units[unit].id),
                false => reopened.push(&plan.units[unit].id),
            }
        }
        let is_merge = self.merge_base != self.base.commit;
        let messages = Messages::new(repo, &plan.settings);
        let message = messages.sync(self.base, is_merge, &reopened, &dropped);
        let mut parents = vec![&self.loaded.target.tip];
        parents.extend(is_merge.then_some(&self.base.commit));
        Ok(Merged {
            commit: self.loaded.commit_to_land(tree, &parents, &message)?,
            reopened: units,
        })
    }

    /// If there are more conflicts, `all` in number, than those in `paths`, the person gets a commit to merge that
    /// has only the base's changes to `paths`.
    fn leave_to_a_person(&self, paths: BTreeSet<RepoPath>, all: usize) -> Result<Obstacle> {
        let Loaded { repo, plan, .. } = self.loaded;
        let has_no_owner = |path: &RepoPath| {
            let edits = self.target.edits.get(path);
            edits.is_some_and(|edits| {
                edits
                    .iter()
                    .all(|edit| !matches!(edit.author, Author::Owner(_)))
            })
        };
        let mut to_merge = self.base.name.clone();
        if all > paths.len() && paths.iter().all(has_no_owner) {
            let mut versions = Versions::new();
            for path in &paths {
                versions.insert(path.clone(), self.on_base(path)?);
            }
            let tree = repo.with_files(repo.tree_of(&self.merge_base)?, &versions)?;
            let message = Messages::new(repo, &plan.settings).part_of(self.base);
            let part = self
                .loaded
                .commit_to_land(tree, &[&self.merge_base], &message)?;
            to_merge = format!("refs/fanout/{}/conflicts", plan.settings.name);
            repo.set_ref(&to_merge, &part)?;
        }
        Ok(Obstacle::BaseConflicts {
            base: self.base.name.clone(),
            target: self.loaded.target.branch.clone(),
            paths: paths.into_iter().collect(),
            to_merge,
        })
    }

    fn entry(&self, commit: &CommitId, path: &RepoPath) -> git::Result<Option<Entry>> {
        let repo = &self.loaded.repo;
        repo.entry(repo.tree_of(commit)?, path)
    }
}

impl Files for Merge<'_> {
    type Version = Entry;
    type Error = git::Error;

    fn on_base(&self, path: &RepoPath) -> git::Result<Option<Entry>> {
        self.entry(&self.base.commit, path)
    }

    fn merge(
        &self,
        path: &RepoPath,
        versions: [Option<Entry>; 3],
        adjacent: Adjacent,
    ) -> git::Result<MergedFile> {
        self.loaded.repo.merge_file(path, versions, adjacent)
    }
}
