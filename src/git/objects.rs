//! Reading trees and blobs.

use std::collections::BTreeMap;
use std::fmt;

use git2::{FileMode, ObjectType, Oid, Repository, Tree, TreeEntry};

use super::{Error, Repo, Result};
use crate::model::{CommitId, RepoPath};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TreeId(pub(super) Oid);

/// What a tree holds under one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub(super) id: Oid,
    pub(super) mode: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Symlink,
    Directory,
    Submodule,
}

/// A file, symlink or submodule that differs between two trees.
#[derive(Clone, Debug)]
pub struct PathChange {
    pub path: RepoPath,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

/// Deeper than any file system allows, and shallow enough for the stack.
pub(super) const DEEPEST_PATH: usize = 4096;

impl Repo {
    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        self.objects(|repo| {
            Ok(TreeId(
                repo.find_commit(oid(repo, commit.as_str())?)?.tree_id(),
            ))
        })
    }

    pub fn has_commit(&self, commit: &CommitId) -> bool {
        self.tree_of(commit).is_ok()
    }

    /// Whether the object store has a file with these contents, reachable or not.
    pub fn has_blob(&self, contents: &[u8]) -> Result<bool> {
        self.objects(|repo| {
            let id = Oid::hash_object_ext(ObjectType::Blob, contents, repo.object_format())?;
            Ok(repo.odb()?.exists(id))
        })
    }

    /// What differs between two commits. A rename is a deletion and an addition.
    pub fn changes(&self, from: &CommitId, to: &CommitId) -> Result<Vec<PathChange>> {
        self.tree_changes(Some(self.tree_of(from)?), self.tree_of(to)?)
    }

    /// Costs as much as the difference, where git2's diff walks both trees in full.
    pub fn tree_changes(&self, from: Option<TreeId>, to: TreeId) -> Result<Vec<PathChange>> {
        let mut changes = Vec::new();
        self.objects(|repo| {
            collect_changes(repo, &[], from.map(|tree| tree.0), Some(to.0), &mut changes)
        })?;
        Ok(changes)
    }

    /// Every path in a commit, sorted by bytes.
    pub fn files(&self, commit: &CommitId) -> Result<Vec<RepoPath>> {
        let all = self.tree_changes(None, self.tree_of(commit)?)?;
        let mut files: Vec<_> = all.into_iter().map(|change| change.path).collect();
        files.sort();
        Ok(files)
    }

    /// Every path below `dir`, which may be missing.
    pub fn files_in(&self, tree: TreeId, dir: &RepoPath) -> Result<Vec<RepoPath>> {
        let Some(inner) = self.entry(tree, dir)?.and_then(Entry::as_directory) else {
            return Ok(Vec::new());
        };
        Ok(self
            .tree_changes(None, TreeId(inner))?
            .iter()
            .map(|file| dir.join(file.path.as_bytes()))
            .collect())
    }

    /// The empty path is the tree itself.
    pub fn entry(&self, tree: TreeId, path: &RepoPath) -> Result<Option<Entry>> {
        if path.as_bytes().is_empty() {
            let id = tree.0;
            let mode = FileMode::Tree.into();
            return Ok(Some(Entry { id, mode }));
        }
        self.objects(|repo| {
            Ok(repo
                .find_tree(tree.0)?
                .get_path(path.as_path())
                .ok()
                .as_ref()
                .map(Entry::of))
        })
    }

    /// The submodules in a tree, each with its commit.
    pub fn submodules(&self, tree: TreeId) -> Result<Vec<(RepoPath, CommitId)>> {
        if self.entry(tree, &RepoPath::new(".gitmodules"))?.is_none() {
            return Ok(Vec::new());
        }
        let mut submodules = Vec::new();
        for PathChange { path, new, .. } in self.tree_changes(None, tree)? {
            let link = new.filter(|entry| entry.kind() == EntryKind::Submodule);
            submodules.extend(link.map(|link| (path, commit_id(link.id))));
        }
        Ok(submodules)
    }

    /// The names in a directory, each with its kind, as bytes that differ whenever a listing would.
    pub fn names_in(&self, directory: Entry) -> Result<Vec<u8>> {
        self.objects(|repo| {
            let mut names = Vec::new();
            for entry in &repo.find_tree(directory.id)? {
                names.extend(entry.name_bytes());
                names.extend([0, Entry::of(&entry).kind() as u8]);
            }
            Ok(names)
        })
    }

    /// Fails unless the object store has all that `tip` adds to `since`.
    pub fn check_complete(&self, since: &CommitId, tip: &CommitId) -> Result<()> {
        let git = self.git().args([
            "rev-list",
            "--objects",
            "--quiet",
            "--missing=allow-promisor",
        ]);
        git.args([tip.as_str(), "--not", since.as_str()])
            .run()
            .map(drop)
    }

    /// A blob as git stores it, before any filter.
    pub fn read(&self, entry: Entry) -> Result<Vec<u8>> {
        match self.objects(|repo| Ok(repo.find_blob(entry.id)?.content().to_vec())) {
            // A blobless clone lacks it, and only git can fetch it.
            Err(Error::Objects(error)) if error.code() == git2::ErrorCode::NotFound => self
                .git()
                .args(["cat-file", "blob", &entry.id.to_string()])
                .run(),
            read => read,
        }
    }

    pub fn read_file(&self, commit: &CommitId, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let entry = self.entry(self.tree_of(commit)?, path)?;
        let blob =
            entry.filter(|entry| matches!(entry.kind(), EntryKind::File | EntryKind::Symlink));
        blob.map(|entry| self.read(entry)).transpose()
    }
}

fn collect_changes(
    repo: &Repository,
    dir: &[u8],
    old: Option<Oid>,
    new: Option<Oid>,
    changes: &mut Vec<PathChange>,
) -> Result<()> {
    if dir.len() > DEEPEST_PATH {
        return Err(Error::Unsupported(format!(
            "a path is over {DEEPEST_PATH} bytes long"
        )));
    }
    for (name, [old, new]) in differing_entries(repo, old, new)? {
        let path = if dir.is_empty() {
            name
        } else {
            [dir, b"/", &name].concat()
        };
        let [old_dir, new_dir] = [old, new].map(|entry| entry.and_then(Entry::as_directory));
        let [old, new] =
            [old, new].map(|entry| entry.filter(|entry| entry.kind() != EntryKind::Directory));
        if old != new {
            changes.push(PathChange {
                path: RepoPath::new(&path),
                old,
                new,
            });
        }
        if old_dir != new_dir {
            collect_changes(repo, &path, old_dir, new_dir, changes)?;
        }
    }
    Ok(())
}

/// The names under which two trees differ, with each side's entry.
pub(super) fn differing_entries(
    repo: &Repository,
    old: Option<Oid>,
    new: Option<Oid>,
) -> Result<BTreeMap<Vec<u8>, [Option<Entry>; 2]>> {
    let find = |id: Option<Oid>| id.map(|id| repo.find_tree(id)).transpose();
    let old = find(old)?;
    let new = find(new)?;
    let [old, new] = [&old, &new].map(|tree| tree.iter().flat_map(Tree::iter).collect::<Vec<_>>());
    // Both are sorted, so a small change leaves long equal runs at both ends.
    let same = |(a, b): &(&TreeEntry, &TreeEntry)| {
        Entry::of(a) == Entry::of(b) && a.name_bytes() == b.name_bytes()
    };
    let head = old.iter().zip(&new).take_while(same).count();
    let tail = old[head..]
        .iter()
        .rev()
        .zip(new[head..].iter().rev())
        .take_while(same)
        .count();

    let mut sides = BTreeMap::<Vec<u8>, [Option<Entry>; 2]>::new();
    for (side, entries) in [&old, &new].into_iter().enumerate() {
        for entry in &entries[head..entries.len() - tail] {
            sides.entry(entry.name_bytes().to_vec()).or_default()[side] = Some(Entry::of(entry));
        }
    }
    sides.retain(|_, [old, new]| old != new);
    Ok(sides)
}

impl Entry {
    pub(super) fn of(entry: &TreeEntry) -> Self {
        Self {
            id: entry.id(),
            mode: entry.filemode(),
        }
    }

    pub fn kind(self) -> EntryKind {
        match self.mode & 0o170000 {
            0o040000 => EntryKind::Directory,
            0o120000 => EntryKind::Symlink,
            0o160000 => EntryKind::Submodule,
            _ => EntryKind::File,
        }
    }

    pub fn mode(self) -> i32 {
        self.mode
    }

    pub fn is_empty_file(self) -> bool {
        // The start of the empty blob's id, under SHA-1 and under SHA-256.
        let starts = [[0xe6, 0x9d, 0xe2, 0x9b], [0x47, 0x3a, 0x0f, 0x4c]];
        starts
            .iter()
            .any(|start| self.id.as_bytes().starts_with(start))
    }

    pub(super) fn file_mode(self) -> FileMode {
        match self.kind() {
            EntryKind::File if self.mode & 0o100 != 0 => FileMode::BlobExecutable,
            EntryKind::File => FileMode::Blob,
            EntryKind::Symlink => FileMode::Link,
            EntryKind::Directory => FileMode::Tree,
            EntryKind::Submodule => FileMode::Commit,
        }
    }

    pub(super) fn as_directory(self) -> Option<Oid> {
        (self.kind() == EntryKind::Directory).then_some(self.id)
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

impl fmt::Display for TreeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub(super) fn oid(repo: &Repository, hex: &str) -> Result<Oid> {
    Ok(Oid::from_str_ext(hex, repo.object_format())?)
}

pub(super) fn commit_id(id: Oid) -> CommitId {
    CommitId::new(id.to_string())
}

pub(super) fn tune_git2() {
    static TUNED: std::sync::Once = std::sync::Once::new();
    TUNED.call_once(|| {
        // SAFETY: these set globals of libgit2, and no repository is open yet.
        unsafe {
            // git does not hash what it reads either, and a blobless clone's trees name absent blobs.
            git2::opts::strict_hash_verification(false);
            git2::opts::strict_object_creation(false);
            let _ = git2::opts::set_cache_max_size(4 << 20);
            let _ = git2::opts::set_cache_object_limit(ObjectType::Tree, 1 << 20);
            // git has just applied its own `safe.directory` rule to this repository.
            let _ = git2::opts::set_verify_owner_validation(false);
        }
    });
}
