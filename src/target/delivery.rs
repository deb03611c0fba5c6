//! Which of the target's commits have reached the base in a slice, by a merge, a rebase or a squash.

use std::collections::{HashMap, HashSet};

use bstr::ByteSlice;

use super::patch::{Patch, scratch_commit};
use super::reverts::GIT_REVERT;
use super::slices::{self, SOURCE};
use crate::git::{EntryKind, Merged, PathChange, Repo, Result};
use crate::model::{Change, CommitId, PlanName, RepoPath, Slice, SliceName};

pub(crate) struct Delivery {
    /// The commits that the base has copies of, oldest first.
    pub delivered: Vec<Patch>,
    /// The others that it lacks, oldest first.
    pub pending: Vec<Patch>,
    /// The slices that have merged, each with a commit of the base that has its work.
    pub merged: HashMap<SliceName, CommitId>,
}

/// A branch, and what its history shows of slices.
pub(crate) struct Arrivals<'a> {
    repo: &'a Repo,
    plan: &'a PlanName,
    tip: &'a CommitId,
    /// The commits of the target that its messages name, each with the commit that does.
    quoted: HashMap<CommitId, CommitId>,
    /// What each commit that has been looked at changed.
    changes: HashMap<CommitId, HashMap<RepoPath, PathChange>>,
}

impl Delivery {
    pub fn find(
        repo: &Repo,
        plan: &PlanName,
        slices: &[Slice],
        target: &CommitId,
        base: &CommitId,
    ) -> Result<Self> {
        let patches = Patch::list(repo, plan, target, base)?;
        let by_source: HashMap<_, _> = patches.iter().map(|it| (it.source(), it)).collect();
        let since = patches.first().map_or(base, |patch| &patch.change.base);
        let mut arrivals = Arrivals::new(repo, plan, base, Some(since))?;
        let mut arrived: HashSet<_> = arrivals.quoted.keys().cloned().collect();
        let mut merged = HashMap::new();
        for slice in slices {
            let Some(commit) = arrivals.merged_as(slice)? else {
                continue;
            };
            // Where the messages were kept, they say exactly which commits the branch had when it merged.
            if !slice
                .sources
                .iter()
                .any(|it| arrivals.quoted.contains_key(it))
            {
                let own = slice
                    .sources
                    .iter()
                    .filter_map(|it| by_source.get(it).copied());
                arrived.extend(included(repo, own, &commit)?);
            }
            merged.insert(slice.name.clone(), commit);
        }
        let (delivered, pending) = patches
            .into_iter()
            .partition(|it| arrived.contains(it.source()));
        Ok(Self {
            delivered,
            pending,
            merged,
        })
    }

    /// The last commit that `target` and `base` have in common, with the work that has been delivered since made to it.
    /// None if they have nothing in common.
    ///
    /// git does not know that a slice's commits are copies. From its own merge base it would see both sides change
    /// the same lines, and report a conflict wherever a reviewer or a later unit has gone on from there.
    pub fn ancestor(
        &self,
        repo: &Repo,
        plan: &PlanName,
        slices: &[Slice],
        target: &CommitId,
        base: &CommitId,
    ) -> Result<Option<CommitId>> {
        let mut ancestor = match repo.merge_base(target, base)? {
            Some(commit) if commit != *base && !self.delivered.is_empty() => commit,
            as_it_is => return Ok(as_it_is),
        };
        let earlier = Self::find(repo, plan, slices, target, &ancestor)?.delivered;
        let earlier: HashSet<_> = earlier.iter().map(Patch::source).collect();
        for patch in self
            .delivered
            .iter()
            .filter(|it| !earlier.contains(it.source()))
        {
            let (tree, _) = patch.apply_what_fits(repo, &ancestor)?;
            ancestor = scratch_commit(repo, tree, &ancestor)?;
        }
        Ok(Some(ancestor))
    }
}

/// The sources of those `patches` of a slice that were in it when it merged as `commit`. One whose files are still as
/// it found them was not: it was added to the branch too late, or a reviewer took it out.
fn included<'a>(
    repo: &Repo,
    patches: impl DoubleEndedIterator<Item = &'a Patch>,
    commit: &CommitId,
) -> Result<Vec<CommitId>> {
    let tree = repo.tree_of(commit)?;
    let (mut sources, mut changed_later) = (Vec::new(), HashSet::new());
    for patch in patches.rev() {
        let files = repo.changes(&patch.change.base, &patch.change.commit)?;
        let mut is_included = false;
        for file in &files {
            is_included |=
                changed_later.contains(&file.path) || repo.entry(tree, &file.path)? != file.old;
        }
        if is_included {
            sources.push(patch.source().clone());
            changed_later.extend(files.into_iter().map(|file| file.path));
        }
    }
    Ok(sources)
}

impl<'a> Arrivals<'a> {
    /// `since` is a commit from before any slice was made, if one is known.
    pub fn new(
        repo: &'a Repo,
        plan: &'a PlanName,
        tip: &'a CommitId,
        since: Option<&CommitId>,
    ) -> Result<Self> {
        let mut quoted = HashMap::new();
        for commit in repo.log_containing(&[SOURCE], tip, since)? {
            quoted.extend(slices::sources(&commit.message).map(|it| (it, commit.id.clone())));
        }
        Ok(Self {
            repo,
            plan,
            tip,
            quoted,
            changes: HashMap::new(),
        })
    }

    /// Those of `slices` that have merged without their messages, and have not been reverted.
    pub fn squashed<'s>(&mut self, slices: &'s [Slice]) -> Result<Vec<&'s Slice>> {
        let mut squashed = Vec::new();
        for slice in slices {
            if !slice.sources.iter().any(|it| self.quoted.contains_key(it))
                && let Some(commit) = self.merged_as(slice)?
            {
                let revert = format!("{GIT_REVERT}{commit}");
                let reverts = self
                    .repo
                    .log_containing(&[&revert], self.tip, Some(&commit))?;
                squashed.extend(reverts.is_empty().then_some(slice));
            }
        }
        Ok(squashed)
    }

    /// A commit that has the slice's work, if it has merged.
    pub fn merged_as(&mut self, slice: &Slice) -> Result<Option<CommitId>> {
        if let Some(commit) = &slice.merged_as
            && self.repo.contains(self.tip, commit)?
        {
            return Ok(Some(commit.clone()));
        }
        if let Some(commit) = slice
            .sources
            .iter()
            .rev()
            .find_map(|it| self.quoted.get(it))
        {
            return Ok(Some(commit.clone()));
        }
        let is_here =
            |it: &&Change| self.repo.has_commit(&it.base) && self.repo.has_commit(&it.commit);
        match slice.change.as_ref().filter(is_here) {
            Some(change) => self.find_squash(&slice.name, change),
            None => Ok(None),
        }
    }

    /// Looks for the slice by its content alone.
    fn find_squash(&mut self, name: &SliceName, change: &Change) -> Result<Option<CommitId>> {
        let repo = self.repo;
        let files = repo.changes(&change.base, &change.commit)?;
        if !files.is_empty() && repo.contains(self.tip, &change.commit)? {
            return Ok(Some(change.commit.clone()));
        }
        let mut versions = None;
        for commit in repo.mainline(self.tip, &[&change.commit])? {
            let changed = self.changes_of(&commit)?;
            if !files.iter().any(|file| changed.contains_key(&file.path)) {
                continue;
            }
            if resembles(repo, &files, changed)? {
                return Ok(Some(commit));
            }
            if versions.is_none() {
                versions = Some(self.versions(name, change)?);
            }
            let tree = repo.tree_of(&commit)?;
            for version in versions.iter().flatten() {
                if matches!(repo.replay(version, &commit)?, Merged::Clean(it) if it == tree) {
                    return Ok(Some(commit));
                }
            }
        }
        Ok(None)
    }

    /// The slice as fanout built it, and with what people have added to its branch.
    fn versions(&self, name: &SliceName, built: &Change) -> Result<Vec<Change>> {
        let branch = name.branch(self.plan);
        let patterns = [
            format!("refs/heads/{branch}"),
            format!("refs/remotes/*/{branch}"),
        ];
        let mut versions = vec![built.clone()];
        for (_, commit) in self.repo.list_refs(&[&patterns[0], &patterns[1]])? {
            if commit != built.commit && self.repo.contains(&commit, &built.commit)? {
                let base = built.base.clone();
                versions.push(Change { base, commit });
            }
        }
        Ok(versions)
    }

    fn changes_of(&mut self, commit: &CommitId) -> Result<&HashMap<RepoPath, PathChange>> {
        if !self.changes.contains_key(commit) {
            let parent = self.repo.parent_of(commit)?;
            let files = match parent.filter(|parent| self.repo.has_commit(parent)) {
                Some(parent) => self.repo.changes(&parent, commit)?,
                None => Vec::new(),
            };
            let by_path = files.into_iter().map(|file| (file.path.clone(), file));
            self.changes.insert(commit.clone(), by_path.collect());
        }
        Ok(&self.changes[commit])
    }
}

/// Whether one commit is the slice with a reviewer's edits: it changes each of the slice's `files`, adds most of the
/// words that the slice adds, and removes most of those that it removes.
fn resembles(
    repo: &Repo,
    files: &[PathChange],
    commit: &HashMap<RepoPath, PathChange>,
) -> Result<bool> {
    if !files.iter().all(|file| commit.contains_key(&file.path)) {
        return Ok(false);
    }
    // For added words and for removed ones: how many the slice has, and how many of those the commit has too.
    let (mut all, mut shared) = ([0; 2], [0; 2]);
    for file in files {
        let theirs = word_changes(repo, &commit[&file.path])?;
        for (word, ours) in word_changes(repo, file)? {
            let theirs = theirs.get(&word).copied().unwrap_or(0);
            let side = usize::from(ours < 0);
            all[side] += ours.abs();
            shared[side] += (theirs * ours.signum()).clamp(0, ours.abs());
        }
    }
    let is_most = |side: usize| all[side] == 0 || 2 * shared[side] > all[side];
    Ok(all != [0; 2] && is_most(0) && is_most(1))
}

/// How many more times each word is in the file than it was.
fn word_changes(repo: &Repo, file: &PathChange) -> Result<HashMap<Vec<u8>, i64>> {
    let mut counts = HashMap::new();
    for (entry, step) in [(file.old, -1), (file.new, 1)] {
        if let Some(entry) = entry.filter(|entry| entry.kind() != EntryKind::Submodule) {
            let text = repo.read(entry)?;
            for word in text.fields_with(|c| !c.is_alphanumeric() && c != '_') {
                *counts.entry(word.to_vec()).or_default() += step;
            }
        }
    }
    Ok(counts)
}
