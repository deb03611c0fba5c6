//! Runs the plan's `setup` in a worktree.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::{Side, Workspace};
use crate::checks::lane::Lane;
use crate::git::worktree::files;
use crate::model::{Cancel, CommitId, Shell};
use crate::stages::{Error, Result, StageContext};

/// One more for a registry that fails now and then.
const TRIES: usize = 2;

impl Workspace {
    pub(crate) fn run_setup(&mut self, commit: &CommitId) -> Result<()> {
        let (context, place) = (self.context.clone(), self.admit(true)?);
        let mut lane = Lane::enter(&context, &place, self.side, &self.cancel)?;
        // Worktrees are set up side by side, at one commit.
        let (log, started) = (self.checkout()?.home().join("setup.log"), Instant::now());
        let ran = self.noting_reads(commit, || {
            context
                .settings
                .setup
                .iter()
                .try_for_each(|command| context.run_setup(&mut lane, command, commit, &log))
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

impl StageContext {
    fn run_setup(
        &self,
        lane: &mut Lane<'_>,
        command: &Shell,
        commit: &CommitId,
        log: &Path,
    ) -> Result<()> {
        for tries_left in (0..TRIES).rev() {
            files::remove(log)?;
            match lane.run(command, self.settings.timeout, log)?.failure {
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
    context: &Arc<StageContext>,
    size: usize,
    commit: &CommitId,
    with_setup: bool,
    cancel: &Cancel,
) -> Result<bool> {
    let Some(worktree) = context.workers.grow_towards(size, commit)? else {
        return Ok(false);
    };
    let mut workspace = Workspace::new(context.clone(), Side::Workers, cancel.clone());
    workspace.seat = Some((worktree, commit.clone()));
    if with_setup {
        workspace.set_up(commit)?;
    }
    Ok(true)
}
