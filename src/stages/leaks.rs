//! Keeps the secrets that the sandbox knows out of what lands, and out of the evidence.

use std::collections::BTreeSet;

use super::StageContext;
use crate::git::{self, Entry, EntryKind, PathChange};
use crate::model::{Change, CommitId, RepoPath, ScopeFault, Violation};

impl StageContext {
    /// The changed files that hold, in content or name, a secret which no file at `base` holds.
    pub(super) fn leaks(
        &self,
        base: &CommitId,
        changes: &[PathChange],
    ) -> git::Result<Vec<Violation>> {
        let mut suspects = Vec::new();
        for PathChange { path, old, new } in changes.iter().filter(|_| self.sandbox.knows_secrets())
        {
            let found = self.secrets_in(path, *new)?;
            if !found.is_empty() {
                suspects.push((path, &found - &self.secrets_in(path, *old)?));
            }
        }
        let mut added: BTreeSet<_> = suspects
            .iter()
            .flat_map(|(_, found)| found)
            .cloned()
            .collect();
        if !added.is_empty() {
            for file in self.repo.tree_changes(None, self.repo.tree_of(base)?)? {
                added = &added - &self.secrets_in(&file.path, file.new)?;
                if added.is_empty() {
                    break;
                }
            }
        }
        let leaking = suspects
            .into_iter()
            .filter(|(_, found)| !found.is_disjoint(&added));
        Ok(leaking
            .map(|(path, _)| Violation {
                path: path.clone(),
                fault: ScopeFault::Secret,
            })
            .collect())
    }

    /// The next worker may be another provider's. A clean patch is left alone, so that it still applies.
    pub(super) fn patch_without_leaks(
        &self,
        Change { base, commit }: &Change,
    ) -> git::Result<Vec<u8>> {
        let patch = self.repo.patch(base, commit)?;
        let is_clean = self
            .leaks(base, &self.repo.changes(base, commit)?)?
            .is_empty();
        Ok(if is_clean {
            patch
        } else {
            self.sandbox.mask_bytes(&patch)
        })
    }

    fn secrets_in(&self, path: &RepoPath, entry: Option<Entry>) -> git::Result<BTreeSet<String>> {
        let Some(entry) = entry else {
            return Ok(BTreeSet::new());
        };
        let mut found = self.sandbox.secrets_in(path.as_bytes());
        if entry.kind() != EntryKind::Submodule {
            found.extend(self.sandbox.secrets_in(&self.repo.read(entry)?));
        }
        Ok(found)
    }
}
