//! What `copy` and `setup` have made, stored once for each distinct input and never changed.

use std::collections::HashMap;
use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::reads::{CommitFiles, OutsideReads, TreeReads};
use super::slot::{Occupier, View};
use super::{Result, StageContext, StageSettings};
use crate::disk;
use crate::git::EntryKind;
use crate::git::worktree::files::{self, at};
use crate::model::text::digest;
use crate::model::{CommitId, RepoPath};
use crate::sandbox::Sandbox;

const RECORD: &str = "layer";
/// Beyond those in use, this many are kept for later runs.
const MOST_KEPT: usize = 6;

pub struct Layer {
    /// Holds the folders `tree`, `home` and `tracked`, where they would not be empty.
    pub folder: PathBuf,
    pub record: Record,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    /// The same for all layers that were made from the same input.
    pub id: String,
    pub settings: String,
    pub commit: CommitId,
    pub inputs: Inputs,
    /// The paths at which it was made, if it holds them somewhere, as a virtual environment does.
    pub bound_to: Option<View>,
    /// Tracked files that `setup` changed or removed. The changed ones are in the folder `tracked`.
    pub rewritten: Vec<Vec<u8>>,
    /// Ignore rules for the files in it that the repository does not ignore.
    pub ignore_rules: Vec<u8>,
}

/// What a layer depends on.
#[derive(Serialize, Deserialize)]
pub enum Inputs {
    Observed(TreeReads, OutsideReads),
    /// What the plan's `setup_inputs` and `setup` name.
    Declared,
    /// It could not be traced, so it depends on every file.
    Unknown,
}

/// Why a layer does not serve.
pub enum Mismatch {
    Settings,
    Changed(RepoPath),
    ChangedOutside(PathBuf),
    UsedGit,
    NotTraced,
    OtherPath,
}

/// The layers of one repository.
pub struct Layers {
    folder: PathBuf,
    /// A digest of all that `setup` is given, apart from the commit.
    pub settings: String,
    /// The most recently used comes last.
    known: OnceLock<Mutex<Vec<Arc<Held>>>>,
    /// For each commit's tree, a lock that is held while its first layer is made.
    building: Mutex<HashMap<String, Arc<Mutex<()>>>>,
}

/// A layer that no process removes for as long as this exists.
pub struct Held {
    layer: Layer,
    _lock: File,
    /// Files outside the worktree are looked at once in a run.
    changed_outside: OnceLock<Option<PathBuf>>,
}

impl std::ops::Deref for Held {
    type Target = Layer;

    fn deref(&self) -> &Layer {
        &self.layer
    }
}

impl Layers {
    pub fn new(
        folder: PathBuf,
        settings: &StageSettings,
        sandbox: &Sandbox,
        checkout: &Path,
    ) -> Self {
        let declared = settings.setup_inputs.clone().map(Vec::<String>::from);
        let mut facts = format!(
            "{:?}",
            (env!("CARGO_PKG_VERSION"), &settings.setup, declared)
        );
        facts += &sandbox.fingerprint();
        for path in &settings.copy {
            let all = WalkDir::new(checkout.join(path.as_path())).sort_by_file_name();
            for entry in all.into_iter().flatten() {
                let stamp = entry
                    .metadata()
                    .ok()
                    .map(|found| (found.len(), found.modified().ok()));
                facts += &format!("{:?}{stamp:?}", entry.path());
            }
        }
        Self {
            folder,
            settings: digest(facts, 32),
            known: OnceLock::new(),
            building: Mutex::default(),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A layer that serves `commit`, in a slot with this `view` if one is given. Otherwise, why the nearest does not.
    pub fn find(
        &self,
        context: &StageContext,
        commit: &CommitId,
        view: Option<&View>,
        occupier: Occupier,
    ) -> Result<std::result::Result<Arc<Held>, Option<Mismatch>>> {
        let files = CommitFiles::new(&context.repo, commit)?;
        let known = self.known().lock().clone();
        let mut nearest = None;
        for layer in known.iter().rev() {
            let is_elsewhere = |view| {
                layer
                    .record
                    .bound_to
                    .as_ref()
                    .is_some_and(|bound| bound != view)
            };
            match self.mismatch(layer, context, commit, &files, occupier)? {
                None if view.is_some_and(is_elsewhere) => nearest = Some(Mismatch::OtherPath),
                None => {
                    self.known()
                        .lock()
                        .sort_by_key(|other| Arc::ptr_eq(other, layer));
                    return Ok(Ok(layer.clone()));
                }
                Some(mismatch) if matches!(nearest, None | Some(Mismatch::Settings)) => {
                    nearest = Some(mismatch)
                }
                Some(_) => {}
            }
        }
        Ok(Err(nearest))
    }

    /// The lock to hold while making the first layer for a commit's `tree`.
    pub fn build_lock(&self, tree: String) -> Arc<Mutex<()>> {
        let mut building = self.building.lock();
        building.retain(|_, lock| Arc::strong_count(lock) > 1);
        building.entry(tree).or_default().clone()
    }

    /// A new folder, which is no layer until [`Self::add`] has been called for it.
    pub fn begin(&self) -> Result<(PathBuf, File)> {
        files::create_dir(&self.folder)?;
        let folder = tempfile::tempdir_in(&self.folder)
            .map_err(at(&self.folder))?
            .keep();
        let lock = File::open(&folder).and_then(|lock| lock.lock_shared().map(|()| lock));
        let lock = lock.map_err(at(&folder))?;
        Ok((folder, lock))
    }

    pub fn add(&self, layer: Layer, lock: File) -> Result<Arc<Held>> {
        let mut known = self.known().lock();
        let record = postcard::to_stdvec(&layer.record).unwrap_or_default();
        files::write(&layer.folder.join(RECORD), record)?;
        let held = Arc::new(Held {
            layer,
            _lock: lock,
            changed_outside: OnceLock::from(None),
        });
        known.push(held.clone());

        let mut unused = known
            .iter()
            .filter(|layer| Arc::strong_count(layer) == 1)
            .count();
        known.retain(|layer| {
            let is_dropped = unused > MOST_KEPT && Arc::strong_count(layer) == 1;
            unused -= usize::from(is_dropped);
            !is_dropped
        });
        drop(known);
        // This also finds what a killed run had begun.
        for folder in disk::entries(&self.folder).map(|entry| entry.path()) {
            if let Ok(lock) = File::open(&folder)
                && lock.try_lock().is_ok()
            {
                let _ = fs::remove_file(folder.join(RECORD));
                let _ = disk::remove(&folder);
            }
        }
        Ok(held)
    }

    fn known(&self) -> &Mutex<Vec<Arc<Held>>> {
        let open = |folder: PathBuf| {
            let lock = File::open(&folder).ok()?;
            lock.try_lock_shared().ok()?;
            let record = postcard::from_bytes(&fs::read(folder.join(RECORD)).ok()?).ok()?;
            Some(Arc::new(Held {
                layer: Layer { folder, record },
                _lock: lock,
                changed_outside: OnceLock::new(),
            }))
        };
        self.known.get_or_init(|| {
            let mut folders: Vec<_> = disk::entries(&self.folder).collect();
            folders.sort_by_key(|folder| folder.metadata().and_then(|found| found.modified()).ok());
            Mutex::new(
                folders
                    .iter()
                    .filter_map(|folder| open(folder.path()))
                    .collect(),
            )
        })
    }

    fn mismatch(
        &self,
        layer: &Held,
        context: &StageContext,
        commit: &CommitId,
        files: &CommitFiles<'_>,
        occupier: Occupier,
    ) -> Result<Option<Mismatch>> {
        let record = &layer.record;
        if record.settings != self.settings {
            return Ok(Some(Mismatch::Settings));
        }
        // Its commit may have been pruned since.
        let changes = || context.repo.changes(&record.commit, commit).ok();
        Ok(match &record.inputs {
            Inputs::Observed(tree, outside) => {
                let outside = layer
                    .changed_outside
                    .get_or_init(|| outside.first_change().map(Path::to_owned));
                // An agent's result is checked again, so it can do with a version number of another commit.
                let needs_git = tree.used_git && occupier == Occupier::Commands;
                match (files.first_change(tree)?, outside) {
                    (Some(path), _) => Some(Mismatch::Changed(path)),
                    (None, Some(path)) => Some(Mismatch::ChangedOutside(path.clone())),
                    (None, None) => {
                        (needs_git && record.commit != *commit).then_some(Mismatch::UsedGit)
                    }
                }
            }
            Inputs::Declared => changes().map_or(Some(Mismatch::Settings), |changes| {
                let input = changes.into_iter().find(|change| {
                    let is_submodule = change
                        .new
                        .is_some_and(|new| new.kind() == EntryKind::Submodule);
                    let is_rewritten = record
                        .rewritten
                        .iter()
                        .any(|path| path == change.path.as_bytes());
                    is_submodule || is_rewritten || context.settings.declares_input(&change.path)
                });
                input.map(|change| Mismatch::Changed(change.path))
            }),
            Inputs::Unknown => changes()
                .is_none_or(|changes| !changes.is_empty())
                .then_some(Mismatch::NotTraced),
        })
    }
}

impl StageSettings {
    fn declares_input(&self, path: &RepoPath) -> bool {
        let is_word = |word: &str| word.trim_start_matches("./").as_bytes() == path.as_bytes();
        let mut words = self.setup.iter().flat_map(|command| {
            command
                .as_str()
                .split(|c: char| c.is_whitespace() || "'\"<;".contains(c))
        });
        self.setup_inputs
            .as_ref()
            .is_some_and(|inputs| inputs.matches(path))
            || words.any(is_word)
    }
}

/// Reads on from "`setup` runs again, because".
impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAME_THEM: &str =
            "To spare that, list the files that it depends on in `setup_inputs`";
        match self {
            Self::Settings => f.write_str("its commands, the files in `copy`, the sandbox or a variable changed"),
            Self::Changed(path) => write!(f, "it reads {path}, which changed"),
            Self::ChangedOutside(path) => write!(f, "it reads {}, which changed", path.display()),
            Self::UsedGit => write!(f, "it asks git about the commit. {NAME_THEM}"),
            Self::NotTraced => write!(f, "files changed and fanout cannot see here which ones it reads. {NAME_THEM}"),
            Self::OtherPath => f.write_str(
                "what it makes holds the worktree's path, and only bubblewrap shows every worktree at one path",
            ),
        }
    }
}
