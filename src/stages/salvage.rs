//! Keeps every attempt under a ref, also one that a dead run left in a worktree.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Assignment, Result};
use crate::git::worktree::files;
use crate::git::{self, Checkout, Pool, Repo, TreeId};
use crate::model::{Change, CommitId, PlanName, Progress, UnitId};
use crate::sandbox;
use crate::workspace::Side;
use crate::workspace::place_of;

/// Marks a commit that has not been through the gate.
pub const ATTEMPT_TRAILER: &str = "Fanout-Attempt: ";

/// Lies beside a worktree for as long as it may hold edits that no ref has.
#[derive(Serialize, Deserialize)]
pub(crate) struct Occupant {
    unit: UnitId,
    r#try: u32,
    base: CommitId,
}

/// What became of the edits that a dead run's worker left.
pub enum Salvaged {
    Committed(UnitId, Change),
    /// They could not be committed, for this reason.
    SetAside(UnitId, PathBuf, String),
}

/// The prefix of the refs that keep a plan's attempts. Each goes on `UNIT.TRY-COMMIT`.
pub fn attempt_refs(plan: &PlanName) -> String {
    format!("refs/fanout/{plan}/attempts/")
}

/// Commits `tree` on `base`, under a ref that no other commit ever takes.
pub fn keep(
    repo: &Repo,
    plan: &PlanName,
    unit: &UnitId,
    r#try: u32,
    base: &CommitId,
    tree: TreeId,
) -> git::Result<Change> {
    if repo.tree_of(base)? == tree {
        return Ok(Change {
            base: base.clone(),
            commit: base.clone(),
        });
    }
    let commit = repo.commit(
        tree,
        &[base],
        &format!("{unit}, try {try}\n\n{ATTEMPT_TRAILER}{plan} {unit}\n"),
    )?;
    repo.set_ref(
        &format!(
            "{}{}.{try}-{}",
            attempt_refs(plan),
            unit.slug(),
            commit.short()
        ),
        &commit,
    )?;
    Ok(Change {
        base: base.clone(),
        commit,
    })
}

/// Ends what a dead run left running in the pools under `pools`, and keeps what its workers had written.
pub fn salvage(repo: &Arc<Repo>, plan: &PlanName, pools: &Path) -> Result<Vec<Salvaged>> {
    let mut saved = Vec::new();
    for side in [Side::Workers, Side::Gate] {
        for mut worktree in Pool::open(repo.clone(), pools.join(side.folder()), 0)?.take_all() {
            sandbox::end_leftovers(&place_of(&worktree))?;
            let found = std::fs::read(Occupant::file(&worktree)).ok();
            if let Some(Occupant { unit, r#try, base }) =
                found.and_then(|json| serde_json::from_slice(&json).ok())
            {
                let snapshot = worktree.snapshot(&[]);
                match snapshot
                    .and_then(|snapshot| keep(repo, plan, &unit, r#try, &base, snapshot.tree))
                {
                    Ok(change) if change.is_empty() => {}
                    Ok(change) => saved.push(Salvaged::Committed(unit, change)),
                    // Any doubt means keep.
                    Err(error) => {
                        let dir = set_aside(&worktree, pools, &unit)?;
                        saved.push(Salvaged::SetAside(unit, dir, error.to_string()));
                    }
                }
            }
            Occupant::leave(&worktree)?;
        }
    }
    Ok(saved)
}

/// Moves the files out of the pool, to where `fanout clean` does not go.
fn set_aside(checkout: &Checkout, pools: &Path, unit: &UnitId) -> git::Result<PathBuf> {
    let kept = pools.ancestors().nth(2).unwrap_or(pools).join("kept");
    files::create_dir(&kept)?;
    let dir = tempfile::Builder::new()
        .prefix(&format!("{}.", unit.slug()))
        .tempdir_in(&kept)
        .map_err(files::at(&kept))?
        .keep();
    std::fs::rename(checkout.files(), &dir).map_err(files::at(&dir))?;
    Ok(dir)
}

impl Salvaged {
    /// Offers the edits to the unit's next worker, if they are that unit's. Returns whether it did.
    pub fn hand_on(&self, id: &UnitId, progress: &mut Progress) -> bool {
        match self {
            Self::Committed(unit, change) if unit == id && !progress.state.is_done() => {
                progress.previous = Some(change.clone());
                true
            }
            _ => false,
        }
    }
}

impl fmt::Display for Salvaged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Committed(unit, change) => {
                write!(
                    f,
                    "kept what a worker had written for {unit} as {}",
                    change.commit.short()
                )
            }
            Self::SetAside(unit, dir, why) => {
                write!(
                    f,
                    "kept a worker's files for {unit} in {}, since {why}",
                    dir.display()
                )
            }
        }
    }
}

impl Occupant {
    pub fn arrive(checkout: &Checkout, task: &Assignment, base: &CommitId) -> git::Result<()> {
        let occupant = Self {
            unit: task.unit.clone(),
            r#try: task.r#try,
            base: base.clone(),
        };
        files::write(
            &Self::file(checkout),
            serde_json::json!(occupant).to_string(),
        )
    }

    pub fn leave(checkout: &Checkout) -> git::Result<()> {
        files::remove(&Self::file(checkout))
    }

    pub fn is_in(checkout: &Checkout) -> bool {
        Self::file(checkout).exists()
    }

    fn file(checkout: &Checkout) -> PathBuf {
        checkout.home().join("occupant.json")
    }
}
