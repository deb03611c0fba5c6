//! The paths that a worker may change, as far as its snapshot needs to know them.

use serde::{Deserialize, Serialize};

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
        let globs = unit
            .outputs
            .iter()
            .filter(|output| output.literal().is_none());
        let globs: Vec<_> = globs.map(ToString::to_string).collect();
        let Ok(globs) = Patterns::try_from(globs) else {
            return Self::everything();
        };
        Self {
            named: unit.named_outputs().cloned().collect(),
            literal: unit
                .outputs
                .iter()
                .filter_map(|output| output.literal().cloned())
                .collect(),
            globs: vec![globs, plan.settings.shared.clone()],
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

    pub(super) fn snapshot(&self, worktree: &mut Worktree) -> git::Result<Snapshot> {
        self.with_scope(|scope| worktree.snapshot(scope))
    }

    pub(super) fn with_scope<T>(&self, take: impl FnOnce(&Scope<'_>) -> T) -> T {
        take(&Scope {
            named: &self.named,
            allows: &|path| self.contains(path),
        })
    }
}
