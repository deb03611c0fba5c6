//! Keeps every attempt under a ref, also one that a dead run left in a worktree.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::desk::place_of;
use super::{Assignment, Result, Side};
use crate::git::{self, Checkout, Pool, Repo, TreeId, files};
use crate::model::{Change, CommitId, PlanName, UnitId};
use crate::process;

/// Marks a commit that has not been through the gate.
pub const ATTEMPT_TRAILER: &str = "Fanout-Attempt: ";

/// Lies beside a worktree for as long as it may hold edits that no ref has.
#[derive(Serialize, Deserialize)]
pub(super) struct Occupant {
    unit: UnitId,
    r#try: u32,
    base: CommitId,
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
        return Ok(Change { base: base.clone(), commit: base.clone() });
    }
    let commit =
        repo.commit(tree, &[base], &format!("{unit}, try {try}\n\n{ATTEMPT_TRAILER}{plan} {unit}\n"))?;
    repo.set_ref(&format!("{}{}.{try}-{}", attempt_refs(plan), unit.slug(), commit.short()), &commit)?;
    Ok(Change { base: base.clone(), commit })
}

/// Ends what a dead run left running in the pools under `pools`, and keeps what its workers had written.
pub fn salvage(repo: &Arc<Repo>, plan: &PlanName, pools: &Path) -> Result<Vec<(UnitId, Change)>> {
    let mut saved = Vec::new();
    for side in [Side::Workers, Side::Gate] {
        for mut worktree in Pool::open(repo.clone(), pools.join(side.folder()), 0)?.take_all() {
            process::end_leftovers(&place_of(&worktree))?;
            let found = std::fs::read(Occupant::file(&worktree)).ok();
            if let Some(Occupant { unit, r#try, base }) =
                found.and_then(|json| serde_json::from_slice(&json).ok())
            {
                // Without its base or its index, the files say nothing about what the worker changed.
                if repo.has_commit(&base) && worktree.is_intact() {
                    let change = keep(repo, plan, &unit, r#try, &base, worktree.snapshot(&[])?.tree)?;
                    saved.extend((!change.is_empty()).then_some((unit, change)));
                }
            }
            Occupant::leave(&worktree)?;
        }
    }
    Ok(saved)
}

impl Occupant {
    pub fn arrive(checkout: &Checkout, task: &Assignment, base: &CommitId) -> git::Result<()> {
        let occupant = Self { unit: task.unit.clone(), r#try: task.r#try, base: base.clone() };
        files::write(&Self::file(checkout), serde_json::json!(occupant).to_string())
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
