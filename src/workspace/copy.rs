//! Brings the ignored files that the plan's `copy` names into a worktree.

use std::fs;

use super::Workspace;
use crate::git::worktree::files;
use crate::model::CommitId;
use crate::stages::Result;

/// The run that last copied directories in.
const COPIED: &str = "copied";

impl Workspace {
    /// Files are copied for every stage, since a child may have changed them. Directories can be large, and are
    /// copied once in a run.
    pub(crate) fn copy_in(&mut self, commit: &CommitId) -> Result<()> {
        let context = self.context.clone();
        if context.settings.copy.is_empty() {
            return Ok(());
        }
        let first = self.is_first_copy()?;
        let checkout = self.checkout()?;
        let tree = context.repo.tree_of(commit)?;
        for path in &context.settings.copy {
            // What the commit has is what must be judged.
            if context.repo.entry(tree, path)?.is_some() {
                continue;
            }
            let source = context.repo.root().join(path.as_path());
            if source.is_file()
                || (source.is_dir() && (first || !checkout.files().join(path.as_path()).exists()))
            {
                files::copy_in(&source, checkout.files(), path)?;
            }
        }
        if first {
            self.adopt_untracked()?;
            files::write(&self.note(COPIED)?, &context.token)?;
        }
        Ok(())
    }

    pub(crate) fn is_first_copy(&mut self) -> Result<bool> {
        Ok(!self.context.settings.copy.is_empty()
            && fs::read_to_string(self.note(COPIED)?).ok().as_ref() != Some(&self.context.token))
    }

    pub(crate) fn forget_copies(&mut self) -> Result<()> {
        Ok(files::remove(&self.note(COPIED)?)?)
    }
}
