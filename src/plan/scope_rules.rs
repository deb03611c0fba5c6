//! Which paths one unit may change.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::files::OwnFiles;
use super::paths::pattern::{Pattern, Patterns, Zone, is_within};
use crate::model::{RepoPath, ScopeFault, Violation};

/// All that is needed to judge a unit's changed paths, without the plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScopeRules {
    pub(super) outputs: Vec<Pattern>,
    pub(super) forbidden: Vec<Zone>,
    pub(super) related: Vec<Pattern>,
    /// The plan's and the contract's.
    pub(super) shared: [Patterns; 2],
    pub(super) own_files: Arc<OwnFiles>,
}

impl ScopeRules {
    /// Those of `changed` that the unit may not change.
    pub fn strays(&self, changed: &[RepoPath]) -> Vec<Violation> {
        let stray = |path: &RepoPath| {
            Some(Violation {
                fault: self.fault(path)?,
                path: path.clone(),
            })
        };
        changed.iter().filter_map(stray).collect()
    }

    /// The Outputs that are named exactly and that `changed` lacks. A new name may turn out to be a directory.
    pub fn unproduced(&self, changed: &[RepoPath]) -> impl Iterator<Item = &RepoPath> {
        let named = self.outputs.iter().filter_map(Pattern::must_change);
        named.filter(|named| {
            !changed
                .iter()
                .any(|path| is_within(path.as_bytes(), named.as_bytes()))
        })
    }

    /// Whether one of the unit's Outputs covers `path`.
    pub fn owns(&self, path: &RepoPath) -> bool {
        self.outputs.iter().any(|output| output.matches(path))
    }

    /// For a path that the unit may change: whether other units may be changing it at the same time.
    pub fn is_shared(&self, path: &RepoPath) -> bool {
        self.is_listed_as_shared(path) || !self.owns(path)
    }

    pub fn is_listed_as_shared(&self, path: &RepoPath) -> bool {
        self.shared.iter().any(|shared| shared.matches(path))
    }

    pub(super) fn fault(&self, path: &RepoPath) -> Option<ScopeFault> {
        if self.own_files.contains(path) {
            Some(ScopeFault::Forbidden)
        } else if self
            .outputs
            .iter()
            .any(|output| output.file() == Some(path))
        {
            None
        } else if self.forbidden.iter().any(|zone| zone.matches(path)) {
            Some(ScopeFault::Forbidden)
        } else if self
            .outputs
            .iter()
            .chain(&self.related)
            .any(|it| it.matches(path))
            || self.is_listed_as_shared(path)
        {
            None
        } else {
            Some(ScopeFault::DriveBy)
        }
    }
}
