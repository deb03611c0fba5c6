//! Makes a worktree usable: `copy`, then `setup`, the second only when it has to run.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::lane::Lane;
use super::{Desk, Error, Recipe, Result, Side, Workshop};
use crate::git::{Bytecode, files};
use crate::model::text::digest;
use crate::model::{Cancel, CommitId, RepoPath, Shell};

/// One more for a registry that fails now and then.
const TRIES: usize = 2;

/// The recipe and the commit for which the worktree was last made usable.
const READY: &str = "setup";

impl Desk {
    pub(super) fn set_up(&mut self, commit: &CommitId) -> Result<()> {
        let (shop, ready) = (self.shop.clone(), self.note(READY)?);
        let (Recipe { setup, copy, keep, .. }, noted) = (&shop.recipe, fs::read_to_string(&ready).ok());
        if setup.is_empty() && copy.is_empty() && noted.is_none() {
            return Ok(());
        }
        let recipe = digest(format!("{setup:?}{copy:?}"), 16);
        let last = noted.as_deref().and_then(|noted| noted.strip_prefix(&recipe)).map(CommitId::new);
        let is_outdated = match last {
            Some(last) => last != *commit && !setup.is_empty() && self.setup_inputs_differ(&last, commit)?,
            None => true,
        };
        // Copying anew would seal in any damage from an earlier run.
        let is_due = is_outdated
            || self.checkout()?.lacks_provided()
            || (self.is_first_copy()? && self.distrust_if_damaged()?);
        if is_due {
            // Most installers only add, and would leave a dependency that the manifest has dropped.
            self.distrust_setup()?;
            self.forget_copies()?;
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
        if !self.shop.recipe.setup.is_empty()
            && changed.iter().any(|path| self.shop.recipe.names_as_input(path))
        {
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

    pub(super) fn adopt_untracked(&mut self) -> Result<()> {
        let (exempt, checkout) = (self.shop.rewritten_by_design(), self.checkout()?);
        checkout.adopt_untracked()?;
        Ok(checkout.seal_provided(&exempt)?)
    }

    fn run_setup(&mut self, commit: &CommitId) -> Result<()> {
        let (shop, place) = (self.shop.clone(), self.admit(true)?);
        let mut lane = Lane::enter(&shop, &place, self.side, &self.cancel)?;
        // Worktrees are set up side by side, at one commit.
        let (log, started) = (self.checkout()?.home().join("setup.log"), Instant::now());
        let ran = self.noting_reads(commit, || {
            shop.recipe.setup.iter().try_for_each(|command| shop.run_setup(&mut lane, command, commit, &log))
        });
        self.child_time += started.elapsed();
        drop(lane);
        ran?;
        self.adopt_untracked()?;
        Ok(self.checkout()?.move_to(commit)?)
    }

    pub(super) fn note(&mut self, name: &str) -> Result<PathBuf> {
        let notes = self.checkout()?.notes();
        files::create_dir(&notes)?;
        Ok(notes.join(name))
    }
}

impl Workshop {
    fn run_setup(&self, lane: &mut Lane<'_>, command: &Shell, commit: &CommitId, log: &Path) -> Result<()> {
        for tries_left in (0..TRIES).rev() {
            files::remove(log)?;
            match lane.run(command, self.recipe.timeout, log)?.failure {
                None => break,
                Some(failure) if tries_left > 0 && failure.code.is_some() => {}
                Some(mut failure) => {
                    let kept = self.logs.command(commit, command);
                    failure.log = fs::copy(log, &kept).ok().map(|_| kept);
                    return Err(Error::Setup(Box::new(failure)));
                }
            }
        }
        Ok(())
    }

    /// The provided paths whose change is no damage.
    fn rewritten_by_design(&self) -> Vec<RepoPath> {
        let copied_files =
            self.recipe.copy.iter().filter(|path| self.repo.root().join(path.as_path()).is_file());
        copied_files.chain(&self.recipe.keep).cloned().collect()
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
