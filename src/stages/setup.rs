//! Makes a worktree usable: `copy`, then `setup`, the second only when it has to run.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use super::lane::Lane;
use super::{Desk, Error, Result, Side, Workshop};
use crate::git::files;
use crate::model::text::digest;
use crate::model::{Cancel, CommitId, RepoPath, Shell};

/// One more for a registry that fails now and then.
const TRIES: usize = 2;

impl Desk {
    pub(super) fn set_up(&mut self, commit: &CommitId) -> Result<()> {
        let is_spoilt = self.checkout()?.lacks_provided();
        self.copy_in(commit)?;
        let shop = self.shop.clone();
        if shop.recipe.setup.is_empty() {
            return Ok(());
        }
        let note = self.note("setup")?;
        let commands = digest(shop.recipe.setup.iter().map(Shell::as_str).collect::<Vec<_>>().join("\0"), 16);
        let noted = fs::read_to_string(&note).unwrap_or_default();
        let last = noted.strip_prefix(&commands).map(CommitId::new).filter(|_| !is_spoilt);
        if last.as_ref() == Some(commit) {
            return Ok(());
        }
        let changes = last.and_then(|last| shop.repo.changes(&last, commit).ok());
        if changes.is_none_or(|changes| changes.iter().any(|change| shop.setup_depends_on(&change.path))) {
            files::remove(&note)?;
            // Or they would pass for what `setup` provides.
            self.checkout()?.remove_leftovers()?;
            self.run_setup(commit)?;
        }
        Ok(files::write(&note, format!("{commands}{commit}"))?)
    }

    /// A worker that changed a manifest has probably installed from it too.
    pub(super) fn distrust_setup_after(&mut self, changed: &[RepoPath]) -> Result<()> {
        if !self.shop.recipe.setup.is_empty() && changed.iter().any(|path| self.shop.setup_depends_on(path)) {
            files::remove(&self.note("setup")?)?;
        }
        Ok(())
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
        let checkout = self.checkout()?;
        checkout.adopt_untracked()?;
        Ok(checkout.move_to(commit)?)
    }

    /// Files are copied for every stage, since a child may have changed them. Directories can be large, and are
    /// copied once in a run.
    fn copy_in(&mut self, commit: &CommitId) -> Result<()> {
        let shop = self.shop.clone();
        if shop.recipe.copy.is_empty() {
            return Ok(());
        }
        let note = self.note("copied")?;
        let first = fs::read_to_string(&note).ok().as_ref() != Some(&shop.token);
        let checkout = self.checkout()?;
        if first {
            checkout.remove_leftovers()?;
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
            checkout.adopt_untracked()?;
            files::write(&note, &shop.token)?;
        }
        Ok(())
    }

    fn note(&mut self, name: &str) -> Result<PathBuf> {
        let notes = self.checkout()?.notes();
        files::create_dir(&notes)?;
        Ok(notes.join(name))
    }
}

impl Workshop {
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
