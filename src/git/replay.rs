//! Merging with no working tree.

use bstr::ByteSlice;
use git2::build::TreeUpdateBuilder;
use git2::{Oid, Repository};

use super::objects::{differing_entries, oid};
use super::{Entry, PathChange, Repo, Result, TreeId};
use crate::model::{Change, CommitId, RepoPath};

#[derive(Debug)]
pub enum Merged {
    Clean(TreeId),
    Conflict(Vec<RepoPath>),
}

impl Repo {
    /// The tree of `onto` with `change` made to it. It differs from `onto` only at the change's own paths.
    pub fn replay(&self, change: &Change, onto: &CommitId) -> Result<Merged> {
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
        let merged = self.merge(&side(ours)?, &side(theirs)?)?;
        let Merged::Clean(tree) = merged else {
            return Ok(merged);
        };
        // git follows renames, which would move the change to paths that its contract never allowed.
        let own = self.tree_changes(Some(base), theirs)?;
        let moved = self
            .tree_changes(Some(ours), tree)?
            .into_iter()
            .map(|change| change.path);
        let strayed: Vec<_> = moved
            .filter(|path| own.iter().all(|change| change.path != *path))
            .collect();
        Ok(if strayed.is_empty() {
            merged
        } else {
            Merged::Conflict(strayed)
        })
    }

    /// `tree` with some of its differences from another tree made to it.
    pub fn apply(&self, tree: TreeId, changes: &[PathChange]) -> Result<TreeId> {
        self.objects(|repo| {
            // Removals go first, since a directory may give way to a file.
            let (mut removals, mut additions) =
                (TreeUpdateBuilder::new(), TreeUpdateBuilder::new());
            for PathChange { path, new, .. } in changes {
                match new {
                    Some(entry) => additions.upsert(path.as_path(), entry.id, entry.file_mode())?,
                    None => removals.remove(path.as_path())?,
                };
            }
            let tree = removals.create_updated(repo, &repo.find_tree(tree.0)?)?;
            Ok(TreeId(
                additions.create_updated(repo, &repo.find_tree(tree)?)?,
            ))
        })
    }

    /// The merge of two commits, as `git merge` would make it.
    pub fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merged> {
        let git = self.git().args([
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
        let tree = self.objects(|repo| oid(repo, &tree))?;
        Ok(if clean {
            Merged::Clean(TreeId(tree))
        } else {
            Merged::Conflict(fields.map(RepoPath::new).collect())
        })
    }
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
