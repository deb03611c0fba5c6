//! Makes a worktree usable: `copy`, then `setup`, the second only when it has to run.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use super::lane::Lane;
use super::{Desk, Error, Recipe, Result, Side, Workshop};
use crate::git::{Bytecode, PathChange, files};
use crate::model::text::digest;
use crate::model::{Cancel, CommitId, RepoPath, Shell};

/// One more for a registry that fails now and then.
const TRIES: usize = 2;

/// The recipe and the commit for which the worktree was last made usable.
const READY: &str = "setup";
/// The run that last copied directories in.
const COPIED: &str = "copied";

impl Desk {
    pub(super) fn set_up(&mut self, commit: &CommitId) -> Result<()> {
        let (shop, ready) = (self.shop.clone(), self.note(READY)?);
        let (Recipe { setup, copy, keep, .. }, noted) = (&shop.recipe, fs::read_to_string(&ready).ok());
        if setup.is_empty() && copy.is_empty() && noted.is_none() {
            return Ok(());
        }
        let recipe = digest(format!("{setup:?}{copy:?}"), 16);
        let last = noted.as_deref().and_then(|noted| noted.strip_prefix(&recipe)).map(CommitId::new);
        let still_serves = |last: CommitId| {
            let is_unaffected =
                |changes: Vec<PathChange>| !changes.iter().any(|it| shop.setup_depends_on(&it.path));
            last == *commit || setup.is_empty() || shop.repo.changes(&last, commit).is_ok_and(is_unaffected)
        };
        // Copying anew would seal in any damage from an earlier run.
        let is_due = !last.is_some_and(still_serves)
            || self.checkout()?.lacks_provided()
            || (self.is_first_copy()? && self.distrust_if_damaged()?);
        if is_due {
            // Most installers only add, and would leave a dependency that the manifest has dropped.
            self.distrust_setup()?;
            files::remove(&self.note(COPIED)?)?;
            self.checkout()?.remove_provided(keep)?;
        }
        self.copy_in(commit)?;
        if is_due && !setup.is_empty() {
            self.run_setup(commit)?;
        }
        Ok(files::write(&ready, format!("{recipe}{commit}"))?)
    }

    /// A worker that changed a manifest has probably installed from it too.
    pub(super) fn distrust_setup_after(&mut self, changed: &[RepoPath]) -> Result<()> {
        if !self.shop.recipe.setup.is_empty() && changed.iter().any(|path| self.shop.setup_depends_on(path)) {
            self.distrust_setup()?;
        }
        Ok(())
    }

    /// A failure may come from what other code left here, and what failing code left must not cause the next.
    /// Returns whether there was anything that could explain it.
    pub(super) fn clear_after_failure(&mut self) -> Result<bool> {
        let shop = self.shop.clone();
        let was_littered = self.checkout()?.remove_leftovers(&shop.recipe.keep, Bytecode::Goes)?;
        // At the gate, the leftovers are from this very pass.
        Ok(self.distrust_if_damaged()? || (was_littered && self.side == Side::Workers))
    }

    fn distrust_if_damaged(&mut self) -> Result<bool> {
        let exempt = self.shop.rewritten_by_design();
        let is_damaged = !self.checkout()?.is_seal_intact(&exempt);
        if is_damaged {
            self.distrust_setup()?;
        }
        Ok(is_damaged)
    }

    /// The note stays, since it also says that something was provided.
    fn distrust_setup(&mut self) -> Result<()> {
        Ok(files::write(&self.note(READY)?, "")?)
    }

    fn adopt_untracked(&mut self) -> Result<()> {
        let (exempt, checkout) = (self.shop.rewritten_by_design(), self.checkout()?);
        checkout.adopt_untracked()?;
        Ok(checkout.seal_provided(&exempt)?)
    }

    fn run_setup(&mut self, commit: &CommitId) -> Result<()> {
        let (shop, place) = (self.shop.clone(), self.admit(true)?);
        let mut lane = Lane::enter(&shop, &place, self.side, &self.cancel)?;
        for command in &shop.recipe.setup {
            // Worktrees are set up side by side, at one commit.
            let log =
                self.seat.as_ref().map(|(worktree, _)| worktree.home().join("setup.log")).unwrap_or_default();
            for tries_left in (0..TRIES).rev() {
                files::remove(&log)?;
                let ran = lane.run(command, shop.recipe.timeout, &log)?;
                self.child_time += ran.elapsed;
                match ran.failure {
                    None => break,
                    Some(failure) if tries_left > 0 && failure.code.is_some() => {}
                    Some(mut failure) => {
                        let kept = shop.logs.command(commit, command);
                        failure.log = fs::copy(&log, &kept).ok().map(|_| kept);
                        return Err(Error::Setup(Box::new(failure)));
                    }
                }
            }
        }
        drop(lane);
        self.adopt_untracked()?;
        Ok(self.checkout()?.move_to(commit)?)
    }

    /// Files are copied for every stage, since a child may have changed them. Directories can be large, and are
    /// copied once in a run.
    fn copy_in(&mut self, commit: &CommitId) -> Result<()> {
        let shop = self.shop.clone();
        if shop.recipe.copy.is_empty() {
            return Ok(());
        }
        let first = self.is_first_copy()?;
        let checkout = self.checkout()?;
        if first {
            checkout.remove_leftovers(&shop.recipe.keep, Bytecode::Goes)?;
        }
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

    fn is_first_copy(&mut self) -> Result<bool> {
        let note = self.note(COPIED)?;
        Ok(!self.shop.recipe.copy.is_empty()
            && fs::read_to_string(note).ok().as_ref() != Some(&self.shop.token))
    }

    fn note(&mut self, name: &str) -> Result<PathBuf> {
        let notes = self.checkout()?.notes();
        files::create_dir(&notes)?;
        Ok(notes.join(name))
    }
}

impl Workshop {
    /// The provided paths whose change is no damage.
    fn rewritten_by_design(&self) -> Vec<RepoPath> {
        let copied_files =
            self.recipe.copy.iter().filter(|path| self.repo.root().join(path.as_path()).is_file());
        copied_files.chain(&self.recipe.keep).cloned().collect()
    }

    fn setup_depends_on(&self, path: &RepoPath) -> bool {
        let names = |command: &Shell| {
            let mut words = command.as_str().split(|c: char| c.is_whitespace() || "'\"<;".contains(c));
            words.any(|word| word.trim_start_matches("./").as_bytes() == path.as_bytes())
        };
        self.recipe.setup_inputs.matches(path) || self.recipe.setup.iter().any(names)
    }
}

/// Adds a worktree at `commit` if the workers' pool has fewer than `size`. Returns whether it did.
pub fn warm_up(
    shop: &Arc<Workshop>,
    size: usize,
    commit: &CommitId,
    with_setup: bool,
    cancel: &Cancel,
) -> Result<bool> {
    let Some(worktree) = shop.workers.grow_towards(size, commit)? else { return Ok(false) };
    let mut desk = Desk::new(shop.clone(), Side::Workers, cancel.clone());
    desk.seat = Some((worktree, commit.clone()));
    if with_setup {
        desk.set_up(commit)?;
    }
    Ok(true)
}
