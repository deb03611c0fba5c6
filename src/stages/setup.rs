//! Makes a worktree usable: `copy`, then `setup`, the second only when it has to run.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::lane::Lane;
use super::{Desk, Error, Recipe, Result, Side, Workshop};
use crate::git::{Spared, Swept, files};
use crate::model::text::digest;
use crate::model::{Cancel, CommitId, Failure, RepoPath, Shell};

/// One more for a registry that fails now and then.
const TRIES: usize = 2;

/// A worktree's note of what it has been given.
#[derive(Serialize, Deserialize)]
struct Provision {
    /// A digest of the settings that it follows.
    recipe: String,
    commit: CommitId,
    trust: Trust,
}

/// Whether what `setup` made is what it would make now.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Trust {
    Sound,
    /// A file has come or gone in a folder that `setup` listed, which seldom matters. The gate takes no chance,
    /// and a worker's worktree waits for a command to fail.
    Doubtful,
    Spoilt,
}

impl Desk {
    pub(super) fn set_up(&mut self, commit: &CommitId) -> Result<()> {
        // The gate's verdict must be that of a fresh clone, and nothing tells old build output from current. New
        // copies are noted as provided along with all else that is there.
        if self.side == Side::Gate || self.is_first_copy()? {
            self.sweep(true)?;
        }
        let (shop, last) = (self.shop.clone(), self.provision()?);
        let Recipe { setup, copy, keep, learns_setup_inputs, .. } = &shop.recipe;
        if setup.is_empty() && copy.is_empty() && last.is_none() {
            return Ok(());
        }
        let recipe = digest(format!("{setup:?}{copy:?}{keep:?}{learns_setup_inputs}"), 16);
        let last = last.filter(|last| last.recipe == recipe);
        let trust = match &last {
            Some(last) if !self.checkout()?.lacks_provided() => {
                last.trust.max(self.trust_after_move(&last.commit, commit)?)
            }
            _ => Trust::Spoilt,
        };
        let provision = |trust| Provision { recipe: recipe.clone(), commit: commit.clone(), trust };
        if trust == Trust::Sound || (trust == Trust::Doubtful && self.side == Side::Workers) {
            self.copy_in(commit)?;
            return self.record(&provision(trust));
        }

        // Most installers only add, and would leave a dependency that the manifest has dropped.
        self.distrust_setup()?;
        if last.is_some() {
            self.checkout()?.remove_provided(Spared { paths: keep, caches: true, bytecode: false })?;
        } else {
            // With a cache at hand, a new `setup` would not show what it reads.
            self.checkout()?.remove_provided(Spared::default())?;
            self.forget_reads()?;
        }
        self.forget_copies()?;
        self.copy_in(commit)?;
        if !setup.is_empty() {
            self.run_setup(commit)?;
        }
        self.record(&provision(Trust::Sound))
    }

    /// A worker that changed a manifest has probably installed from it too. One that was sent back because `setup`
    /// failed at the gate must be judged by `setup` in Stage A.
    pub(super) fn distrust_setup_after(
        &mut self,
        changed: &[RepoPath],
        redoing: Option<&Failure>,
    ) -> Result<()> {
        let recipe = &self.shop.recipe;
        let broke_it = matches!(redoing, Some(Failure::Gate { failed, .. } | Failure::Acceptance { failed }) if recipe.setup.contains(&failed.command));
        if broke_it || (!recipe.setup.is_empty() && changed.iter().any(|path| recipe.names_as_input(path))) {
            self.distrust_setup()?;
        }
        Ok(())
    }

    /// A failure may come from what other code left here, and what failing code left must not cause the next.
    /// Returns whether there was anything that could explain it.
    pub(super) fn clear_after_failure(&mut self) -> Result<bool> {
        let Swept { had_leftovers, is_damaged } = self.sweep(false)?;
        let is_doubtful = self.provision()?.is_some_and(|last| last.trust == Trust::Doubtful);
        if is_doubtful {
            self.distrust_setup()?;
        }
        // The gate was clean when this very pass began.
        Ok(self.side == Side::Workers && (had_leftovers || is_damaged || is_doubtful))
    }

    pub(super) fn adopt_untracked(&mut self) -> Result<()> {
        let paths = &self.shop.rewritten_by_design();
        Ok(self.checkout()?.adopt_untracked(Spared { paths, caches: true, bytecode: true })?)
    }

    fn sweep(&mut self, spare_bytecode: bool) -> Result<Swept> {
        let paths = &self.shop.rewritten_by_design();
        let swept = self.checkout()?.sweep(Spared { paths, caches: true, bytecode: spare_bytecode })?;
        if swept.is_damaged {
            self.distrust_setup()?;
        }
        Ok(swept)
    }

    fn distrust_setup(&mut self) -> Result<()> {
        self.provision()?.map_or(Ok(()), |last| self.record(&Provision { trust: Trust::Spoilt, ..last }))
    }

    fn provision(&mut self) -> Result<Option<Provision>> {
        Ok(fs::read(self.note("setup")?).ok().and_then(|note| serde_json::from_slice(&note).ok()))
    }

    fn record(&mut self, provision: &Provision) -> Result<()> {
        Ok(files::write(&self.note("setup")?, serde_json::to_vec(provision).unwrap_or_default())?)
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
