//! Keeps every attempt under a ref, also one that a dead run left in a worktree.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::finished::{Finished, contract_digest};
use super::{AllowedPaths, Result, WorkEnding, WorkRequest, Worked};
use crate::git::worktree::files;
use crate::git::{self, Checkout, Repo, Snapshot, TreeId};
use crate::model::{Change, CommitId, PlanName, Progress, UnitId, Usage};
use crate::sandbox::{self, Place};
use crate::workspace::{Pool, Slot};

/// Marks a commit that has not been through the gate.
pub const ATTEMPT_TRAILER: &str = "Fanout-Attempt: ";

/// Lies beside a worktree for as long as it may hold edits that no ref has.
#[derive(Serialize, Deserialize)]
pub(super) struct Occupant {
    unit: UnitId,
    r#try: u32,
    base: CommitId,
    // A run of the first release wrote none of these.
    #[serde(default)]
    contract: String,
    #[serde(default)]
    allowed: Option<AllowedPaths>,
    #[serde(default)]
    copied: Vec<OsString>,
}

/// What became of what a dead run's agent left.
pub enum Salvaged {
    Committed(UnitId, Change),
    /// They could not be committed, for this reason.
    SetAside(UnitId, PathBuf, String),
    /// What an agent was known to have used.
    Spent(Usage),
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
    for mut slot in Pool::open(repo.clone(), pools, 0)?.take_all() {
        sandbox::end_leftovers(&slot.scratch())?;
        let json = std::fs::read(Occupant::file(&slot)).unwrap_or_default();
        if let Ok(occupant) = serde_json::from_slice::<Occupant>(&json) {
            let unit = occupant.unit.clone();
            match occupant.save_work(&mut slot, repo, plan, pools) {
                Ok(change) if change.is_empty() => {}
                Ok(change) => saved.push(Salvaged::Committed(unit, change)),
                // Any doubt means keep.
                Err(error) => {
                    let dir = set_aside(slot.worktree.checkout(), pools, &unit)?;
                    saved.push(Salvaged::SetAside(unit, dir, error.to_string()));
                }
            }
        }
        Occupant::leave(&slot)?;
        let note = Place::usage_note(&slot.scratch());
        let usage = serde_json::from_slice(&std::fs::read(&note).unwrap_or_default());
        saved.extend(usage.ok().map(Salvaged::Spent));
        files::remove(&note)?;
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
    pub fn usage(&self) -> Usage {
        match self {
            Self::Spent(usage) => *usage,
            Self::Committed(..) | Self::SetAside(..) => Usage::default(),
        }
    }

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
            Self::Spent(_) => {
                f.write_str("counted what an agent had used when the last run was killed")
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
    pub fn arrive(
        slot: &Slot,
        request: &WorkRequest,
        base: &CommitId,
        copied: Vec<PathBuf>,
    ) -> git::Result<()> {
        files::remove(&Place::success_note(&slot.scratch()))?;
        let occupant = Self {
            unit: request.task.unit.clone(),
            r#try: request.task.r#try,
            copied: copied.into_iter().map(Into::into).collect(),
            base: base.clone(),
            contract: contract_digest(&request.task),
            allowed: Some(request.allowed.clone()),
        };
        files::write(
            &Self::file(slot),
            serde_json::to_vec(&occupant).unwrap_or_default(),
        )
    }

    pub fn leave(slot: &Slot) -> git::Result<()> {
        files::remove(&Self::file(slot))
    }

    /// Commits what is in the worktree. If the worker had exited 0, that becomes its result.
    fn save_work(
        self,
        slot: &mut Slot,
        repo: &Repo,
        plan: &PlanName,
        pools: &Path,
    ) -> git::Result<Change> {
        let copied: Vec<_> = self.copied.into_iter().map(PathBuf::from).collect();
        let allowed = self.allowed.unwrap_or_else(AllowedPaths::everything);
        let Snapshot {
            tree, violations, ..
        } = allowed.snapshot(&mut slot.worktree, &copied)?;
        let change = keep(repo, plan, &self.unit, self.r#try, &self.base, tree)?;
        let note = std::fs::metadata(Place::success_note(&slot.scratch()));
        if note.is_ok_and(|note| note.len() > 0) && violations.is_empty() && !change.is_empty() {
            let finished = Finished {
                r#try: self.r#try,
                contract: self.contract,
                is_unreported: false,
                worked: Worked {
                    ending: WorkEnding::Finished,
                    change: Some(change.clone()),
                    usage: Some(Usage::UNKNOWN),
                    skills: Vec::new(),
                },
            };
            finished.save(pools, &self.unit)?;
        }
        Ok(change)
    }

    fn file(slot: &Slot) -> PathBuf {
        slot.folder().join("occupant.json")
    }
}
