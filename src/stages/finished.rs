//! Keeps a worker's result until the journal has it, so that a killed run does not pay for that worker again.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Assignment, Worked};
use crate::git::{self, worktree::files};
use crate::model::UnitId;
use crate::model::text::digest;

#[derive(Serialize, Deserialize)]
pub(super) struct Finished {
    pub r#try: u32,
    /// A digest of the contract that the worker had.
    pub contract: String,
    pub worked: Worked,
    /// A later run has found that the journal never heard of it.
    pub is_unreported: bool,
}

impl Finished {
    pub fn new(task: &Assignment, worked: Worked) -> Self {
        Self {
            r#try: task.r#try,
            contract: contract_digest(task),
            is_unreported: false,
            worked,
        }
    }

    pub fn save(&self, pools: &Path, unit: &UnitId) -> git::Result<()> {
        files::create_dir(&pools.join(FOLDER))?;
        files::write(&file(pools, unit), serde_json::json!(self).to_string())
    }

    /// The result of the try before `task`, if the journal never heard of it.
    pub fn unreported(pools: &Path, task: &Assignment) -> Option<Worked> {
        let found = Self::load(pools, &task.unit)?;
        let is_for_task = found.r#try + 1 == task.r#try && found.contract == contract_digest(task);
        (found.is_unreported && is_for_task).then_some(found.worked)
    }

    fn load(pools: &Path, unit: &UnitId) -> Option<Self> {
        serde_json::from_slice(&fs::read(file(pools, unit)).ok()?).ok()
    }
}

const FOLDER: &str = "finished";

/// For a unit that a dead run left at work on `try`: whether that worker had finished. If so, the unit's next work
/// stage returns its result, and starts no agent.
pub fn resume(pools: &Path, unit: &UnitId, r#try: u32) -> git::Result<bool> {
    let Some(mut found) = Finished::load(pools, unit).filter(|found| found.r#try == r#try) else {
        return Ok(false);
    };
    found.is_unreported = true;
    found.save(pools, unit).map(|()| true)
}

/// To be called once the journal has the result.
pub(super) fn forget(pools: &Path, unit: &UnitId) {
    let _ = fs::remove_file(file(pools, unit));
}

pub(super) fn contract_digest(task: &Assignment) -> String {
    digest(&task.contract, 32)
}

fn file(pools: &Path, unit: &UnitId) -> PathBuf {
    pools.join(FOLDER).join(digest(unit.as_str(), 32))
}
