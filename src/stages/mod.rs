//! Work, Stage A, Stage B and the gate: each a blocking function from a request to a result.
//!
//! A stage takes commits and plain data, and knows nothing of other units or of the journal.

mod brief;
mod gate;
mod instructions;
mod leaks;
mod planner;
mod request;
mod review;
pub(crate) mod salvage;
mod scope;
mod stack;
mod work;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use gate::{GateEntry, GateRequest, gate};
pub use request::{Assignment, WorkRequest};
pub use review::{ReviewRequest, Reviewed, review};
pub use salvage::{ATTEMPT_TRAILER, Salvaged, attempt_refs, keep, salvage};
pub use scope::{judge_scope, strays};
pub use stack::{Replayed, replay};
pub use work::{NO_BASE, WorkEnding, Worked, work};

use crate::agent::prompt::Context;
use crate::git::{self, Pool, Repo, ScratchGit};
use crate::model::{PlanName, RepoPath, Shell};
use crate::plan::Patterns;
use crate::process;
use crate::sandbox::Sandbox;
use crate::workspace::{Logs, Side};

/// What the stages of one run share on one machine.
pub struct StageContext {
    pub repo: Arc<Repo>,
    pub sandbox: Sandbox,
    pub settings: StageSettings,
    pub logs: Logs,
    pub(crate) scratch_git: ScratchGit,
    pub(crate) workers: Arc<Pool>,
    /// A worker can leave ignored files behind, so no agent ever runs in these.
    pub(crate) gate: Arc<Pool>,
    replays: stack::Memo,
    pub(crate) flaky: Mutex<BTreeSet<Shell>>,
    /// Tells worktrees prepared by this process from those that an earlier one left.
    pub(crate) token: String,
}

/// The settings that are the same for every unit of a plan.
#[derive(Clone, Serialize, Deserialize)]
pub struct StageSettings {
    pub plan: PlanName,
    pub setup: Vec<Shell>,
    pub setup_inputs: Patterns,
    pub learns_setup_inputs: bool,
    pub copy: Vec<RepoPath>,
    pub keep: Vec<RepoPath>,
    pub timeout: Duration,
    pub context: Context,
}

/// A stage came to no judgement.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cancelled")]
    Cancelled,
    #[error("`setup` fails: {0}")]
    Setup(Box<crate::model::CommandFailure>),
    /// Trouble with the hosts, or on the way to them.
    #[error("{0}")]
    Elsewhere(String),
    #[error(transparent)]
    Git(#[from] git::Error),
    #[error(transparent)]
    Process(#[from] process::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl StageContext {
    /// `pools` must be this process's alone. Up to `jobs` worktrees are made without delay.
    pub fn open(
        repo: Arc<Repo>,
        sandbox: Sandbox,
        settings: StageSettings,
        logs: Logs,
        pools: &Path,
        jobs: usize,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            scratch_git: ScratchGit::new(&repo, |path| sandbox.view(path))?,
            workers: Pool::open(repo.clone(), pools.join(Side::Workers.folder()), jobs)?,
            gate: Pool::open(repo.clone(), pools.join(Side::Gate.folder()), 1)?,
            replays: stack::Memo::default(),
            flaky: Mutex::default(),
            token: format!("{} {}", std::process::id(), jiff::Timestamp::now()),
            repo,
            sandbox,
            settings,
            logs,
        }))
    }

    /// The same worktrees and sandbox, for another machine's order.
    pub fn with_recipe(&self, settings: StageSettings, logs: Logs, flaky: &[Shell]) -> Arc<Self> {
        Arc::new(Self {
            repo: self.repo.clone(),
            sandbox: self.sandbox.clone(),
            scratch_git: self.scratch_git.clone(),
            workers: self.workers.clone(),
            gate: self.gate.clone(),
            replays: stack::Memo::default(),
            flaky: Mutex::new(flaky.iter().cloned().collect()),
            token: self.token.clone(),
            settings,
            logs,
        })
    }

    pub fn known_flaky(&self) -> Vec<Shell> {
        self.flaky.lock().iter().cloned().collect()
    }

    /// Notes that a command has been seen to fail and then pass. True the first time.
    pub fn note_flaky(&self, command: &Shell) -> bool {
        self.flaky.lock().insert(command.clone())
    }
}
