//! Frees disk. Deletes only what fanout made, and only once the work in it is under a ref.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use crate::git::Repo;
use crate::git::worktree::files;
use crate::journal::{Journal, RunLock};
use crate::model::PlanName;
use crate::run::recover;
use crate::sandbox::IdleHomes;
use crate::state::{Dirs, Result};
use crate::{disk, stages};

#[derive(Debug, Default)]
pub struct Cleaned {
    pub worktree_bytes: u64,
    pub log_bytes: u64,
    pub cache_bytes: u64,
    pub attempts_kept: usize,
    pub attempts_dropped: usize,
    /// What became of the edits that dead runs had left.
    pub salvaged: Vec<String>,
    /// Plans that were left alone because they are running.
    pub running: Vec<PlanName>,
}

/// Cleans up after one plan, or after all. Journals stay, and so do the worktrees of `fanout open`.
pub fn clean(repo: &Arc<Repo>, only: Option<PlanName>, drop_attempts: bool) -> Result<Cleaned> {
    let shared = Dirs::new(repo, &PlanName::new("plan"))?;
    let mut plans: Vec<_> = [Dirs::journals(repo), shared.repository.join("pools")]
        .iter()
        .flat_map(|dir| entries(dir))
        .collect();
    plans.sort_by_key(|dir| dir.file_name().map(ToOwned::to_owned));
    let mut plans: Vec<_> = plans
        .iter()
        .filter_map(|dir| dir.file_name()?.to_str())
        .map(PlanName::new)
        .collect();
    plans.dedup();
    plans.retain(|plan| {
        only.as_ref()
            .is_none_or(|only| only == plan || only.of_eval() == *plan)
    });

    let (mut cleaned, mut locks) = (Cleaned::default(), Vec::new());
    for plan in plans {
        let dirs = Dirs::new(repo, &plan)?;
        let Some(lock) = RunLock::take(&dirs.journal)? else {
            cleaned.running.push(plan);
            continue;
        };
        locks.push(lock);
        let mut journal = Journal::open(&dirs.journal)?;
        let salvaged = recover::keep_edits(repo, &plan, &dirs, journal.as_mut())?;
        if let Some(journal) = journal.as_mut().filter(|_| !salvaged.is_empty())
            && let Some(mut header) = journal.header()?
        {
            salvaged
                .iter()
                .for_each(|found| header.usage += found.usage());
            journal.write(|writes| writes.header(&header))?;
        }
        stages::release_pins(repo, &plan)?;
        cleaned
            .salvaged
            .extend(salvaged.iter().map(ToString::to_string));
        cleaned.worktree_bytes += free(entries(&dirs.pools).flat_map(|side| entries(&side)))?
            + free([dirs.pools.clone()])?;
        cleaned.log_bytes += free([dirs.logs.dir().to_owned()])?;

        let attempts = repo.list_refs(&[&stages::attempt_refs(&plan)])?;
        let units = journal
            .map(|journal| journal.units())
            .transpose()?
            .unwrap_or_default();
        let under_way = units
            .into_iter()
            .filter(|(.., unit)| !unit.state.is_done())
            .filter_map(|(.., unit)| unit.candidate);
        let under_way: HashSet<_> = under_way.map(|candidate| candidate.change.commit).collect();
        let (dropped, kept): (Vec<_>, Vec<_>) = attempts
            .into_iter()
            .partition(|(_, commit)| drop_attempts && !under_way.contains(commit));
        if !dropped.is_empty() {
            repo.delete_refs(&dropped)?;
        }
        cleaned.attempts_dropped += dropped.len();
        cleaned.attempts_kept += kept.len();
    }

    // What a killed `verify` left. A live one holds its lock, and may be using the caches too.
    let (live, dead): (Vec<_>, Vec<_>) =
        entries(&shared.temp()).partition(|dir| RunLock::is_held(dir));
    cleaned.worktree_bytes += free(dead)?;
    if only.is_none() && cleaned.running.is_empty() && live.is_empty() {
        cleaned.cache_bytes += free([shared.caches(), shared.answers()])?;
        let idle = IdleHomes::lock(&shared.state, &crate::agent::cli_needs());
        cleaned.log_bytes += free(idle.disposable.iter().cloned())?;
    }
    Ok(cleaned)
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    disk::entries(dir).map(|entry| entry.path())
}

/// Removes `paths`, and returns how much space they took.
fn free(paths: impl IntoIterator<Item = PathBuf>) -> Result<u64> {
    let paths: Vec<_> = paths.into_iter().collect();
    let sizes = paths.par_iter().map(|path| {
        let size = files::size(path);
        files::remove(path).map(|()| size)
    });
    Ok(sizes.sum::<crate::git::Result<u64>>()?)
}
