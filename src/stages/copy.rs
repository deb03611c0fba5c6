//! Brings the ignored files that the plan's `copy` names into a worktree.

use std::fs;

use super::{Desk, Result};
use crate::git::files;
use crate::model::CommitId;

/// The run that last copied directories in.
const COPIED: &str = "copied";

impl Desk {
    /// Files are copied for every stage, since a child may have changed them. Directories can be large, and are
    /// copied once in a run.
    pub(super) fn copy_in(&mut self, commit: &CommitId) -> Result<()> {
        let shop = self.shop.clone();
        if shop.recipe.copy.is_empty() {
            return Ok(());
        }
        let first = self.is_first_copy()?;
        let checkout = self.checkout()?;
        let tree = shop.repo.tree_of(commit)?;
        for path in &shop.recipe.copy {
            // What the commit has is what must be judged.
            if shop.repo.entry(tree, path)?.is_some() {
                continue;
            }
            let source = shop.repo.root().join(path.as_path());
            if source.is_file()
                || (source.is_dir() && (first || !checkout.files().join(path.as_path()).exists()))
            {
                files::copy_in(&source, checkout.files(), path)?;
            }
        }
        if first {
            self.adopt_untracked()?;
            files::write(&self.note(COPIED)?, &shop.token)?;
        }
        Ok(())
    }

    pub(super) fn is_first_copy(&mut self) -> Result<bool> {
        Ok(!self.shop.recipe.copy.is_empty()
            && fs::read_to_string(self.note(COPIED)?).ok().as_ref() != Some(&self.shop.token))
    }

    pub(super) fn forget_copies(&mut self) -> Result<()> {
        Ok(files::remove(&self.note(COPIED)?)?)
    }
}
