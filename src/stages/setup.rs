//! Runs the plan's `setup` in a worktree.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::lane::Lane;
use super::{Desk, Error, Result, Side, Workshop};
use crate::git::files;
use crate::model::{Cancel, CommitId, Shell};

/// One more for a registry that fails now and then.
const TRIES: usize = 2;

impl Desk {
    pub(super) fn run_setup(&mut self, commit: &CommitId) -> Result<()> {
        let (shop, place) = (self.shop.clone(), self.admit(true)?);
        let mut lane = Lane::enter(&shop, &place, self.side, &self.cancel)?;
        // Worktrees are set up side by side, at one commit.
        let (log, started) = (self.checkout()?.home().join("setup.log"), Instant::now());
        let ran = self.noting_reads(commit, || {
            shop.recipe.setup.iter().try_for_each(|command| shop.run_setup(&mut lane, command, commit, &log))
        });
        let took = started.elapsed();
        self.child_time += took;
        *self.setup_time.get_or_insert_default() += took;
        drop(lane);
        ran?;
        self.adopt_untracked()?;
        Ok(self.checkout()?.move_to(commit)?)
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
