//! Merging with no working tree.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use git2::build::TreeUpdateBuilder;
use git2::{Oid, Repository};

use super::command::Git;
use super::lines::{self, Adjacent};
use super::objects::{differing_entries, oid};
use super::{Entry, EntryKind, PathChange, Repo, Result, TreeId};
use crate::model::{Change, CommitId, RepoPath};

#[derive(Debug)]
pub enum Merged {
    Clean(TreeId),
    Conflict(Vec<RepoPath>),
}

/// The merge of one file.
#[derive(Debug)]
pub enum MergedFile<Version = Entry> {
    /// None if it is deleted.
    Clean(Option<Version>),
    Conflict,
}

impl Repo {
    /// The tree of `onto` with `change` made to it. It differs from `onto` only at the change's own paths.
    pub fn replay(&self, change: &Change, onto: &CommitId) -> Result<Merged> {
        self.replay_sharing(change, onto, &|_| false)
    }

    /// [`Self::replay`], but in a file that `is_shared`, changes conflict only if they are to the same lines.
    pub fn replay_sharing(
        &self,
        change: &Change,
        onto: &CommitId,
        is_shared: &dyn Fn(&RepoPath) -> bool,
    ) -> Result<Merged> {
        let [base, ours, theirs] = [
            self.tree_of(&change.base)?,
            self.tree_of(onto)?,
            self.tree_of(&change.commit)?,
        ];
        if let Some(tree) =
            self.objects(|repo| merge_trees(repo, Some(base.0), Some(ours.0), Some(theirs.0)))?
        {
            return Ok(Merged::Clean(TreeId(tree)));
        }
        // git 2.39 cannot be told the merge base, so both sides are made its children.
        let side = |tree| self.commit(tree, &[&change.base], "One side of a replay\n");
        let (tree, conflicts) = self.merge_tree(self.git(), &side(ours)?, &side(theirs)?)?;
        let mut resolved = BTreeMap::new();
        let mut left = Vec::new();
        for path in conflicts.iter().flatten() {
            let entry = |tree| self.entry(tree, path);
            let versions = [entry(base)?, entry(ours)?, entry(theirs)?];
            // With a side missing, the conflict is over a rename or a deletion.
            if let [_, Some(_), Some(_)] = versions
                && is_shared(path)
                && let MergedFile::Clean(new) =
                    self.merge_file(path, versions, Adjacent::KeepBoth)?
            {
                resolved.insert(path.clone(), new);
            } else {
                left.push(path.clone());
            }
        }
        if conflicts.is_some() && (resolved.is_empty() || !left.is_empty()) {
            return Ok(Merged::Conflict(left));
        }
        let tree = self.with_files(tree, &resolved)?;
        // git follows renames, which would move the change to paths that its contract never allowed.
        let own = self.tree_changes(Some(base), theirs)?;
        let moved = self
            .tree_changes(Some(ours), tree)?
            .into_iter()
            .map(|change| change.path);
        let mut strayed: Vec<_> = moved
            .filter(|path| own.iter().all(|change| change.path != *path))
            .collect();
        let created = own.iter().filter(|change| change.old.is_none());
        for deleted in own.iter().filter(|change| change.new.is_none()) {
            let created = created.clone().map(|change| &change.path);
            if !self.keeps_edits(&deleted.path, created, [base, ours, theirs], tree)? {
                strayed.push(deleted.path.clone());
            }
        }
        Ok(if strayed.is_empty() {
            Merged::Clean(tree)
        } else {
            Merged::Conflict(strayed)
        })
    }

    /// For a merge of `[base, editor, renamer]` in which the renamer has replaced `deleted` with one of `created`:
    /// whether the editor's changes to `deleted` are in that file of `merged`.
    ///
    /// git pairs files by their contents, so among files that are alike it can put the changes into the wrong one.
    /// This goes by their names.
    pub fn keeps_edits<'a>(
        &self,
        deleted: &RepoPath,
        created: impl Iterator<Item = &'a RepoPath>,
        [base, editor, renamer]: [TreeId; 3],
        merged: TreeId,
    ) -> Result<bool> {
        let old = self.entry(base, deleted)?;
        let edited = self.entry(editor, deleted)?;
        if old.is_none() || edited.is_none() || edited == old {
            return Ok(true);
        }
        let Some(new_name) = created.max_by_key(|path| common_ends(path, deleted)) else {
            return Ok(false);
        };
        let versions = [old, self.entry(renamer, new_name)?, edited];
        Ok(
            match self.merge_file(new_name, versions, Adjacent::Conflict)? {
                MergedFile::Clean(expected) => self.entry(merged, new_name)? == expected,
                MergedFile::Conflict => false,
            },
        )
    }

    /// `tree` with some of its differences from another tree made to it.
    pub fn apply(&self, tree: TreeId, changes: &[PathChange]) -> Result<TreeId> {
        self.objects(|repo| {
            // Removals go first, since a directory may give way to a file.
            let mut removals = TreeUpdateBuilder::new();
            let mut additions = TreeUpdateBuilder::new();
            for PathChange { path, old, new } in changes {
                let is_replaced = old
                    .zip(*new)
                    .is_some_and(|(old, new)| old.kind() != new.kind());
                if new.is_none() || is_replaced {
                    removals.remove(path.as_path())?;
                }
                if let Some(entry) = new {
                    additions.upsert(path.as_path(), entry.id, entry.file_mode())?;
                }
            }
            let tree = removals.create_updated(repo, &repo.find_tree(tree.0)?)?;
            Ok(TreeId(
                additions.create_updated(repo, &repo.find_tree(tree)?)?,
            ))
        })
    }

    /// `tree` with these versions of these files. None stands for no file.
    pub fn with_files(
        &self,
        tree: TreeId,
        files: &BTreeMap<RepoPath, Option<Entry>>,
    ) -> Result<TreeId> {
        let mut changes = Vec::new();
        for (path, &new) in files {
            let old = self.entry(tree, path)?;
            if old != new {
                let path = path.clone();
                changes.push(PathChange { path, old, new });
            }
        }
        self.apply(tree, &changes)
    }

    /// The merged tree, and unless the merge is clean, the paths in conflict. A new file stays where it was added,
    /// even if the other side has moved its folder.
    pub fn merge_as_far_as_possible(
        &self,
        ours: &CommitId,
        theirs: &CommitId,
    ) -> Result<(TreeId, Option<Vec<RepoPath>>)> {
        let git = self.git().config("merge.directoryRenames=false");
        self.merge_tree(git, ours, theirs)
    }

    /// The merge of two commits, as `git merge` would make it.
    pub fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merged> {
        Ok(match self.merge_tree(self.git(), ours, theirs)? {
            (tree, None) => Merged::Clean(tree),
            (_, Some(paths)) => Merged::Conflict(paths),
        })
    }

    /// Merges the `[base, ours, theirs]` versions of the file at `path`, line by line.
    pub fn merge_file(
        &self,
        path: &RepoPath,
        versions: [Option<Entry>; 3],
        adjacent: Adjacent,
    ) -> Result<MergedFile> {
        let is_file = |entry: &Entry| entry.kind() == EntryKind::File;
        let (base, ours, theirs) = match versions {
            [base, ours, theirs] if ours == base || ours == theirs => {
                return Ok(MergedFile::Clean(theirs));
            }
            [base, ours, theirs] if theirs == base => return Ok(MergedFile::Clean(ours)),
            [base, Some(ours), Some(theirs)] if versions.iter().flatten().all(is_file) => {
                (base, ours, theirs)
            }
            _ => return Ok(MergedFile::Conflict),
        };
        let mode = match base {
            Some(base) if base.mode == ours.mode => theirs.mode,
            _ => ours.mode,
        };
        let base_text = base.map(|base| self.read(base)).transpose()?;
        let text = lines::merge(
            &base_text.unwrap_or_default(),
            &self.read(ours)?,
            &self.read(theirs)?,
            adjacent,
        );
        match text {
            Some(text) if self.merges_as_text(path)? => {
                let id = self.objects(|repo| Ok(repo.blob(&text)?))?;
                Ok(MergedFile::Clean(Some(Entry { id, mode })))
            }
            _ => Ok(MergedFile::Conflict),
        }
    }

    /// False if the user's attributes call the file binary, or give it a merge driver.
    fn merges_as_text(&self, path: &RepoPath) -> Result<bool> {
        let git = self.git().args(["check-attr", "-z", "--stdin", "merge"]);
        let answer = git.input([path.as_bytes(), b"\0"].concat()).run()?;
        let value = answer.split_str("\0").nth(2);
        Ok(matches!(
            value,
            Some(b"unspecified" | b"set" | b"text" | b"union")
        ))
    }

    /// The merged tree, and unless the merge is clean, the paths in conflict.
    fn merge_tree(
        &self,
        git: Git,
        ours: &CommitId,
        theirs: &CommitId,
    ) -> Result<(TreeId, Option<Vec<RepoPath>>)> {
        let git = git.args([
            "merge-tree",
            "--write-tree",
            "--name-only",
            "--no-messages",
            "-z",
        ]);
        let (clean, listing) = git
            .args([ours.as_str(), theirs.as_str()])
            .run_allowing(&[1])?;
        let mut fields = listing.split_str("\0").filter(|field| !field.is_empty());
        let tree = fields.next().unwrap_or_default().to_str_lossy();
        let tree = TreeId(self.objects(|repo| oid(repo, &tree))?);
        // A file that is in the way of a folder is named after its side too.
        let suffixes = [ours, theirs].map(|side| format!("~{side}"));
        let paths = fields.map(|path| {
            let mut plain = suffixes
                .iter()
                .filter_map(|it| path.strip_suffix(it.as_bytes()));
            RepoPath::new(plain.next().unwrap_or(path))
        });
        Ok((tree, (!clean).then(|| paths.collect())))
    }
}

/// How many bytes two paths have in common at their start and at their end.
fn common_ends(one: &RepoPath, other: &RepoPath) -> usize {
    let (one, other) = (one.as_bytes().iter(), other.as_bytes().iter());
    let start = one.clone().zip(other.clone()).take_while(|(a, b)| a == b);
    let end = one.rev().zip(other.rev()).take_while(|(a, b)| a == b);
    start.count() + end.count()
}

/// Merges three directories, unless both sides changed one file, which takes a content merge.
fn merge_trees(
    repo: &Repository,
    base: Option<Oid>,
    ours: Option<Oid>,
    theirs: Option<Oid>,
) -> Result<Option<Oid>> {
    if ours == base && theirs.is_some() {
        return Ok(theirs);
    }
    let mut merged = repo.treebuilder(ours.map(|id| repo.find_tree(id)).transpose()?.as_ref())?;
    for (name, [base, theirs]) in differing_entries(repo, base, theirs)? {
        let ours = merged.get(&name[..])?.as_ref().map(Entry::of);
        let entry = if ours == base || ours == theirs {
            theirs
        } else if [base, ours, theirs]
            .iter()
            .flatten()
            .all(|entry| entry.as_directory().is_some())
        {
            let [base, ours, theirs] =
                [base, ours, theirs].map(|entry| entry.map(|entry| entry.id));
            let Some(id) = merge_trees(repo, base, ours, theirs)? else {
                return Ok(None);
            };
            (!repo.find_tree(id)?.is_empty()).then_some(Entry { id, mode: 0o040000 })
        } else {
            return Ok(None);
        };
        match entry {
            Some(entry) => drop(merged.insert(name, entry.id, entry.mode)?),
            None if ours.is_some() => merged.remove(name)?,
            None => {}
        }
    }
    Ok(Some(merged.write()?))
}
