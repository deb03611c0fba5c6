//! The files in a checkout that no commit has: what `setup` provided, and what later commands left.
//!
//! They are what keeps a worktree warm, and they can also outlive their source: `dist/old.js` still loads after
//! `src/old.ts` is gone.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::files::{self, paths};
use crate::disk;
use crate::git::{Checkout, Result};
use crate::model::RepoPath;

/// What a sweep leaves alone, beside the provided files.
#[derive(Clone, Copy, Default)]
pub struct Spared<'a> {
    pub paths: &'a [RepoPath],
    /// Folders whose tool knows what in them is stale, and says so with a tag, as cargo does.
    pub caches: bool,
    /// Python's compiled files, which are stale only if a child has forged them.
    pub bytecode: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Swept {
    pub had_leftovers: bool,
    /// Some provided file has been changed or removed.
    pub is_damaged: bool,
}

/// A folder that git does not ignore is adopted file by file, so that a new file in it is seen. One with more
/// entries than this holds dependencies, and is adopted whole.
const SMALL_FOLDER: usize = 500;
const BYTECODE: &[u8] = b"__pycache__";
/// Two notes: each provided path with its stamp, and the outermost of them.
const PROVIDED: &str = "provided";
const PROVIDED_ROOTS: &str = "provided-roots";

impl Checkout {
    /// Notes the untracked files that are there now as provided, and treats them all as ignored from now on.
    pub fn adopt_untracked(&mut self, spared: Spared<'_>) -> Result<()> {
        let unignored = paths(&self.list(&["--others", "--directory"])?);
        let mut rules = fs::read(self.adopted()).unwrap_or_default();
        for root in &unignored {
            let mut all = self.below([root.clone()], |_| true, SMALL_FOLDER);
            let is_large = all.len() > SMALL_FOLDER;
            all.retain(|path| {
                if is_large {
                    path == root
                } else {
                    !files::is_real_dir(&self.on_disk(path))
                }
            });
            rules.extend(all.iter().flat_map(ignore_rule));
        }
        self.scratch_at = None;
        files::create_dir(&self.notes())?;
        files::write(&self.adopted(), rules)?;

        let mut roots = outermost(&self.ignored()?.into_iter().chain(unignored).collect());
        roots.retain(|root| root.file_name() != BYTECODE);
        let spared = Spared {
            bytecode: true,
            ..spared
        };
        let provided = self.below(roots.clone(), |path| !self.spares(spared, path), usize::MAX);
        let line = |path: &RepoPath| {
            [
                self.stamp(path).unwrap_or_default().as_bytes(),
                b" ",
                path.as_bytes(),
                b"\0",
            ]
            .concat()
        };
        files::write(
            &self.notes().join(PROVIDED),
            provided.iter().flat_map(line).collect::<Vec<_>>(),
        )?;
        files::write(&self.notes().join(PROVIDED_ROOTS), files::listed(&roots))
    }

    /// Whether all of some provided file or folder is gone, as after `git clean`. This is quick.
    pub fn lacks_provided(&self) -> bool {
        let roots = paths(&fs::read(self.notes().join(PROVIDED_ROOTS)).unwrap_or_default());
        roots.iter().any(|root| self.stamp(root).is_none())
    }

    /// Removes the ignored files that were not provided. This looks at each of those that were.
    pub fn sweep(&self, spared: Spared<'_>) -> Result<Swept> {
        let noted = fs::read(self.notes().join(PROVIDED)).unwrap_or_default();
        let provided = noted
            .split_str("\0")
            .filter_map(|line| line.split_once_str(" "));
        let provided: HashMap<_, _> = provided.map(|(stamp, path)| (path, stamp)).collect();
        let is_provided = |path: &RepoPath| provided.contains_key(path.as_bytes());
        let leads_to_spared: BTreeSet<_> =
            spared.paths.iter().flat_map(RepoPath::ancestors).collect();
        let (mut suspects, mut had_leftovers) = (self.ignored()?, false);
        while let Some(path) = suspects.pop() {
            // Compiling all the dependencies again would take long.
            let bytecode = spared.bytecode || path.parent().is_some_and(|dir| is_provided(&dir));
            let is_on_the_way = is_provided(&path) || leads_to_spared.contains(&path);
            if is_on_the_way {
                suspects.extend(self.children(&path));
            } else if !self.spares(Spared { bytecode, ..spared }, &path)
                && files::is_reachable(&self.files, &path)
            {
                files::remove(&self.on_disk(&path)).or_else(|_| {
                    disk::unlock(&self.files, disk::Unlock::Directories);
                    files::remove(&self.on_disk(&path))
                })?;
                had_leftovers = true;
            }
        }
        let is_intact = |(path, stamp): (&&[u8], &&[u8])| {
            self.stamp(&RepoPath::new(path))
                .is_some_and(|now| now.as_bytes() == *stamp)
        };
        Ok(Swept {
            had_leftovers,
            is_damaged: !provided.iter().all(is_intact),
        })
    }

    /// Removes the provided files as well as the leftovers.
    pub fn remove_provided(&mut self, spared: Spared<'_>) -> Result<()> {
        [PROVIDED, PROVIDED_ROOTS]
            .iter()
            .try_for_each(|note| files::remove(&self.notes().join(note)))?;
        self.sweep(spared)?;
        if self.adopted().exists() {
            files::remove(&self.adopted())?;
            self.mark_touched();
        }
        self.restore()
    }

    pub(crate) fn adopted(&self) -> PathBuf {
        self.notes().join("adopted")
    }

    fn spares(&self, spared: Spared<'_>, path: &RepoPath) -> bool {
        let is_named = |path: RepoPath| spared.paths.contains(&path);
        (!spared.paths.is_empty() && path.ancestors().chain([path.clone()]).any(is_named))
            || (spared.bytecode && path.file_name() == BYTECODE)
            || (spared.caches && is_cache(&self.on_disk(path)))
    }

    /// Changes when a file is written. Its ctime would also change when a package manager links it elsewhere.
    fn stamp(&self, path: &RepoPath) -> Option<String> {
        let found = self.on_disk(path).symlink_metadata().ok()?;
        Some(if found.is_dir() {
            String::new()
        } else {
            format!("{}.{}:{}", found.mtime(), found.mtime_nsec(), found.len())
        })
    }

    fn ignored(&self) -> Result<Vec<RepoPath>> {
        Ok(outermost(&paths(&self.list(&[
            "--others",
            "--ignored",
            "--directory",
        ])?)))
    }

    /// `roots` and what is in them, as far as it `counts`. It stops once there are more than `most`.
    fn below(
        &self,
        roots: impl IntoIterator<Item = RepoPath>,
        counts: impl Fn(&RepoPath) -> bool,
        most: usize,
    ) -> Vec<RepoPath> {
        let (mut all, mut next) = (roots.into_iter().filter(&counts).collect::<Vec<_>>(), 0);
        while let Some(path) = all.get(next).filter(|_| all.len() <= most) {
            all.extend(self.children(path).into_iter().filter(&counts));
            next += 1;
        }
        all
    }

    fn children(&self, path: &RepoPath) -> Vec<RepoPath> {
        let dir = Some(self.on_disk(path)).filter(|dir| files::is_real_dir(dir));
        let entries = dir.into_iter().flat_map(|dir| disk::entries(&dir));
        entries
            .map(|entry| path.join(entry.file_name().as_encoded_bytes()))
            .collect()
    }

    fn on_disk(&self, path: &RepoPath) -> PathBuf {
        self.files.join(path.as_path())
    }
}

/// A virtual environment carries the tag too, and keeps a package that is no longer asked for.
fn is_cache(dir: &Path) -> bool {
    dir.join("CACHEDIR.TAG").exists() && !dir.join("pyvenv.cfg").exists()
}

pub(crate) fn outermost(all: &BTreeSet<RepoPath>) -> Vec<RepoPath> {
    all.iter()
        .filter(|path| !path.ancestors().any(|dir| all.contains(&dir)))
        .cloned()
        .collect()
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
