//! Where workers run: on this machine, or on other hosts through Temporal.

mod local;
#[cfg_attr(not(feature = "temporal"), path = "absent.rs")]
mod temporal;

use std::collections::HashMap;
use std::sync::Arc;

pub use local::Local;
pub use temporal::{is_built_in, open_hosts, probe, serve};

use crate::checks::Check;
use crate::model::{CommitId, Failure, UnitId};
use crate::plan::{Engine, Settings};
use crate::stages::{self, StageContext, WorkRequest, Worked};
use crate::workspace::Workspace;

/// Runs the work stage. The default methods suit an executor whose work ends with this process.
pub trait Executor: Send + Sync {
    /// Whether workers use this machine's worktrees.
    fn is_local(&self) -> bool;

    /// Runs the worker. An executor may go on to run `stage_a`, and report that through [`Self::take_stage_a`].
    fn work(
        &self,
        workspace: &mut Workspace,
        request: &WorkRequest,
        stage_a: &[Check],
        on_activity: &(dyn Fn(&str) + Sync),
    ) -> Result<Returned>;

    /// The result, if exactly these checks have already run on exactly this commit.
    fn take_stage_a(&self, _: &UnitId, _: &CommitId, _: &[Check]) -> Option<CheckedOnHost> {
        None
    }

    /// Fails unless work on `target` can start.
    fn connect(&self, _target: &CommitId) -> Result<()> {
        Ok(())
    }

    /// Whether the unit has work that is under way, or finished and not yet collected, perhaps from an earlier run.
    fn has_order(&self, _: &UnitId) -> bool {
        false
    }

    /// What the user should be told, each thing once.
    fn take_notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// Stops and deletes each unit's work up to the given try.
    fn discard_orders(&self, _settled: &HashMap<UnitId, u32>) -> Result<()> {
        Ok(())
    }
}

/// The result of the work stage.
pub struct Returned {
    pub worked: Worked,
    /// The other machine that ran it, if any.
    pub host: Option<String>,
}

/// The result of Stage A's commands on another machine.
pub struct CheckedOnHost {
    pub host: String,
    pub failure: Option<Failure>,
}

/// This machine, as a host.
pub struct HostConfig {
    /// By default, its host name.
    pub name: Option<String>,
    pub jobs: usize,
    pub engine: Engine,
    /// From its own copy of the plan.
    pub settings: Settings,
    pub context: Arc<StageContext>,
    /// Says which disk is nearly full, if one is.
    pub low_disk: Box<dyn Fn() -> Option<String> + Send + Sync>,
    /// Takes a line for the operator.
    pub say: fn(&str),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{message}; {hint}")]
    Refused { message: String, hint: String },
    #[error(transparent)]
    Stage(#[from] stages::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn refused(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Refused {
            message: message.into(),
            hint: hint.into(),
        }
    }
}

impl From<crate::git::Error> for Error {
    fn from(error: crate::git::Error) -> Self {
        Self::Stage(error.into())
    }
}

impl From<Error> for stages::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Stage(error) => error,
            refused => Self::Elsewhere(refused.to_string()),
        }
    }
}
