//! The paths that a worker may change, as far as its snapshot needs to know them.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::git::{self, Scope, Snapshot, Worktree};
use crate::model::RepoPath;
use crate::plan::{Patterns, Plan, Unit};

/// This leaves out Forbidden Zones, which Stage A enforces.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AllowedPaths {
    /// The Outputs named exactly. They count even where an ignore rule matches them.
    named: Vec<RepoPath>,
    /// Files and directories.
    literal: Vec<RepoPath>,
    globs: Vec<Patterns>,
}

impl AllowedPaths {
    pub fn of(plan: &Plan, unit: &Unit) -> Self {
        let paths = || unit.outputs.iter().chain(&unit.related);
        let globs = paths().filter(|output| output.literal().is_none());
        let globs: Vec<_> = globs.map(ToString::to_string).collect();
        let Ok(globs) = Patterns::try_from(globs) else {
            return Self::everything();
        };
        Self {
            named: unit.named_outputs().cloned().collect(),
            literal: paths()
                .filter_map(|output| output.literal().cloned())
                .collect(),
            globs: plan
                .shared(unit)
                .into_iter()
                .cloned()
                .chain([globs])
                .collect(),
        }
    }

    pub(super) fn everything() -> Self {
        Self {
            named: Vec::new(),
            literal: vec![RepoPath::new("")],
            globs: Vec::new(),
        }
    }

    pub(super) fn contains(&self, path: &RepoPath) -> bool {
        let holds = |literal: &RepoPath| path.as_path().starts_with(literal.as_path());
        self.literal.iter().any(holds) || self.globs.iter().any(|globs| globs.matches(path))
    }

    /// `copied` are the user's files and folders that the plan's `copy` brings in. They stay out of the snapshot
    /// even where a worker has moved them, along with their folder, to where no ignore rule matches.
    pub(super) fn snapshot(
        &self,
        worktree: &mut Worktree,
        copied: &[PathBuf],
    ) -> git::Result<Snapshot> {
        let by_name = LazyCell::new(|| {
            let mut by_name = HashMap::<OsString, Vec<PathBuf>>::new();
            for entry in copied.iter().flat_map(WalkDir::new).flatten() {
                by_name
                    .entry(entry.file_name().to_owned())
                    .or_default()
                    .push(entry.into_path());
            }
            by_name
        });
        let is_private = |file: &Path| {
            let size = |path: &Path| fs::metadata(path).map_or(0, |found| found.len());
            let is_same = |original: &PathBuf| {
                size(file) > 0
                    && size(file) == size(original)
                    && fs::read(original).ok() == fs::read(file).ok()
            };
            let originals = file.file_name().and_then(|name| by_name.get(name));
            originals.is_some_and(|originals| file.is_file() && originals.iter().any(is_same))
        };
        self.with_scope(|scope| {
            worktree.snapshot(&Scope {
                is_private: &is_private,
                ..*scope
            })
        })
    }

    pub(super) fn with_scope<T>(&self, take: impl FnOnce(&Scope<'_>) -> T) -> T {
        take(&Scope {
            named: &self.named,
            is_private: &|_| false,
            allows: &|path| self.contains(path),
        })
    }
}
