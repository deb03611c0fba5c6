//! Records a checkout's files as a tree. Neither the files' contents nor the checkout's index change.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::Checkout;
use super::files::{self, at};
use super::plain;
use super::scan::Scan;
use crate::disk::{self, Changes, Inventory, Origin, Unlock};
use crate::git::command::Git;
use crate::git::{EntryKind, Error, Result, TreeId};
use crate::model::{RepoPath, ScopeFault, Violation};

/// This much of what a worker wrote outside its scope is kept, as evidence and in case the scope is widened.
const MOST_STRAY_BYTES: u64 = 4 << 20;
const MOST_STRAY_FILES: usize = 1000;

pub struct Snapshot {
    pub tree: TreeId,
    /// Changes that the tree does not hold.
    pub violations: Vec<Violation>,
    /// New files and folders that ignore rules have kept out of the tree.
    pub ignored: Vec<RepoPath>,
}

/// What a worker was allowed to change.
pub struct Scope<'a> {
    /// These are recorded even if an ignore rule matches them.
    pub named: &'a [RepoPath],
    pub allows: &'a dyn Fn(&RepoPath) -> bool,
    /// Whether a new file, by its whole path, is one of the user's own that must not be committed.
    pub is_private: &'a dyn Fn(&Path) -> bool,
}

/// Without `known`, git has to look at every file.
pub(super) fn take(
    checkout: &mut Checkout,
    known: Option<(&Inventory, &Changes)>,
    scope: &Scope<'_>,
) -> Result<Snapshot> {
    let held = checkout.require_tree()?;
    let mut scan = match known {
        Some((inventory, changes)) => {
            let mut tracked = [&changes.replaced[..], &changes.removed].concat();
            tracked.retain(|path| inventory.origin(path) == Some(Origin::Git));
            for path in changes.added.iter().chain(&changes.replaced) {
                disk::unlock(&checkout.on_disk(path), Unlock::Everything);
            }
            // A folder may have taken a file's place, or a file a folder's.
            let was_folder = |path: &RepoPath| {
                let entry = checkout.repo.entry(held, path).ok().flatten();
                entry.is_some_and(|entry| entry.kind() == EntryKind::Directory)
            };
            let mut new = changes.replaced.clone();
            new.retain(|path| was_folder(path) || files::is_real_dir(&checkout.on_disk(path)));
            new.extend_from_slice(&changes.added);
            Scan::of_changes(checkout, held, tracked, &new)?
        }
        None => {
            disk::unlock(checkout.files(), Unlock::Everything);
            Scan::of_everything(checkout, held)?
        }
    };
    scan.modified.extend(apply_staged_modes(checkout, held)?);

    let (mut present, gone): (Vec<_>, Vec<_>) = scan
        .modified
        .into_iter()
        .partition(|path| checkout.is_entry(path, held));
    for path in scan.untracked {
        match (scope.is_private)(&checkout.on_disk(&path)) {
            true => scan.ignored.push(path),
            false => present.push(path),
        }
    }
    for path in scope.named {
        let is_untouched_copy = known.is_some_and(|(inventory, changes)| {
            inventory.origin(path) == Some(Origin::Copy) && !changes.replaced.contains(path)
        });
        let is_new = !is_untouched_copy && checkout.repo.entry(held, path)?.is_none();
        present.extend((is_new && checkout.is_entry(path, held)).then(|| path.clone()));
    }
    present.sort();
    present.dedup();
    let too_large = split_off_large_strays(checkout, &mut present, scope);

    let mut tree = held;
    let mut refused = Vec::new();
    if let Some((_, changes)) = known
        && gone.is_empty()
        && !present.is_empty()
        && !touch_attributes(changes)
        && let Some(edited) = plain::record(checkout, held, &present)?
    {
        tree = edited;
    } else if !gone.is_empty() || !present.is_empty() {
        let index = NewIndex::copy_of(checkout)?;
        refused.extend(index.record(&["--force-remove"], &gone)?);
        refused.extend(index.record(&["--add", "--replace"], &present)?);
        tree = checkout.write_tree(&index.file)?;
    }
    let faults = [
        (ScopeFault::LargeStray, too_large),
        (ScopeFault::Unrecordable, refused),
        (
            ScopeFault::NestedRepository,
            Vec::from_iter(scan.repositories),
        ),
        (ScopeFault::InsideSubmodule, scan.in_submodules),
    ];
    let mut violations = Vec::new();
    for (fault, paths) in faults {
        violations.extend(paths.into_iter().map(|path| Violation { path, fault }));
    }
    scan.ignored
        .retain(|path| present.binary_search(path).is_err());
    Ok(Snapshot {
        tree,
        violations,
        ignored: scan.ignored,
    })
}

fn touch_attributes(changes: &Changes) -> bool {
    let mut paths = changes
        .added
        .iter()
        .chain(&changes.replaced)
        .chain(&changes.removed);
    paths.any(|path| path.file_name() == b".gitattributes")
}

/// Takes out of `present` the paths outside `scope` that go past the limits, the largest first.
fn split_off_large_strays(
    checkout: &Checkout,
    present: &mut Vec<RepoPath>,
    scope: &Scope<'_>,
) -> Vec<RepoPath> {
    let size = |path: &RepoPath| {
        fs::symlink_metadata(checkout.on_disk(path)).map_or(0, |found| found.len())
    };
    let strays = present.iter().filter(|path| !(scope.allows)(path));
    let mut strays: Vec<_> = strays.map(|path| (size(path), path.clone())).collect();
    strays.sort();
    let mut total = 0;
    let fits = |(size, _): &&(u64, RepoPath)| {
        total += size;
        total <= MOST_STRAY_BYTES
    };
    let kept = strays
        .iter()
        .take(MOST_STRAY_FILES)
        .take_while(fits)
        .count();
    let mut dropped: Vec<_> = strays.drain(kept..).map(|(_, path)| path).collect();
    dropped.sort();
    present.retain(|path| dropped.binary_search(path).is_err());
    dropped
}

/// `git update-index --chmod` changes a mode only in the worker's own index. This changes the file to match,
/// unless the worker has changed the file's mode itself. Returns those files.
fn apply_staged_modes(checkout: &Checkout, held: TreeId) -> Result<Vec<RepoPath>> {
    let staged = checkout.files().join(".git/index");
    let stamp = |file: &Path| {
        let found = fs::symlink_metadata(file)
            .ok()
            .filter(fs::Metadata::is_file)?;
        Some((found.len(), found.modified().ok()))
    };
    let is_rewritten = stamp(&staged).is_some_and(|found| Some(found) != stamp(&checkout.index()));
    if !is_rewritten || !files::is_real_dir(&checkout.files().join(".git")) {
        return Ok(Vec::new());
    }
    let open = |repo: &git2::Repository| Ok(git2::Index::open_ext(&staged, repo.object_format())?);
    let Ok(index) = checkout.repo.objects(open) else {
        return Ok(Vec::new());
    };
    let mut changed = Vec::new();
    for entry in index.iter() {
        let path = RepoPath::new(&entry.path);
        let is_executable = entry.mode & 0o100 != 0;
        let before = checkout.repo.entry(held, &path)?;
        let was_executable = before.is_some_and(|before| before.mode & 0o100 != 0);
        let is_plain_path = path
            .as_path()
            .components()
            .all(|part| matches!(part, std::path::Component::Normal(_)));
        if is_executable == was_executable
            || before.is_some_and(|before| before.kind() != EntryKind::File)
            || !is_plain_path
            || !files::is_reachable(checkout.files(), &path)
        {
            continue;
        }
        let file = checkout.on_disk(&path);
        if fs::symlink_metadata(&file)
            .is_ok_and(|found| found.is_file() && (found.mode() & 0o100 != 0) == was_executable)
        {
            let mode = if is_executable { 0o755 } else { 0o644 };
            fs::set_permissions(&file, fs::Permissions::from_mode(mode)).map_err(at(&file))?;
            changed.push(path);
        }
    }
    Ok(changed)
}

/// An index that starts as the checkout's.
struct NewIndex<'a> {
    checkout: &'a Checkout,
    file: PathBuf,
}

impl<'a> NewIndex<'a> {
    fn copy_of(checkout: &'a Checkout) -> Result<Self> {
        let file = checkout.records().join("snapshot");
        files::remove(&file)?;
        files::remove(&file.with_extension("lock"))?;
        // git writes a new file and renames it, so a link serves as a copy.
        fs::hard_link(checkout.index(), &file).map_err(at(&file))?;
        Ok(Self { checkout, file })
    }

    /// Updates the index at `paths`. Returns those that git refuses, which must not cost the others.
    fn record(&self, options: &[&str], paths: &[RepoPath]) -> Result<Vec<RepoPath>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let git = self
            .git()
            .args(["update-index"])
            .args(options)
            .args(["-z", "--stdin"]);
        match git.input(files::listed(paths)).run() {
            Ok(_) => Ok(Vec::new()),
            Err(Error::Failed { message, .. })
                if !message.contains("No space left") && !message.contains(".lock") =>
            {
                if let [refused] = paths {
                    let _ = self.record_unfiltered(refused);
                    return Ok(paths.to_vec());
                }
                let (first, second) = paths.split_at(paths.len() / 2);
                Ok([self.record(options, first)?, self.record(options, second)?].concat())
            }
            Err(error) => Err(error),
        }
    }

    /// The attempt fails over such a file, and its bytes are still the worker's work.
    fn record_unfiltered(&self, path: &RepoPath) -> Result<()> {
        let hash = self.git().args(["hash-object", "-w", "--no-filters", "--"]);
        let blob = hash.args([path.as_path()]).text()?;
        let add = self
            .git()
            .args(["update-index", "--add", "--cacheinfo", "100644", &blob]);
        add.args([path.as_path()]).run().map(drop)
    }

    fn git(&self) -> Git {
        self.checkout.git().env("GIT_INDEX_FILE", &self.file)
    }
}
