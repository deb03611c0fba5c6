//! Attempts on other machines: the worker and Stage A's commands run on a *host*, which runs `fanout worker`.
//!
//! The coordinator pushes an *order* to a git remote and puts a ticket for it on a Temporal task queue. A host
//! takes the ticket, runs the same stages as a local run, and pushes a *delivery*. Temporal decides who holds a
//! ticket, and whose receipt for it counts. `docs/cluster.md` says what is trusted.

#[cfg_attr(not(feature = "temporal"), path = "absent.rs")]
mod temporal;

use std::sync::Arc;

pub use temporal::{Hosts, is_built_in, probe, serve};

use crate::plan::{Engine, Settings};
use crate::stages::{self, StageContext, Worked};

/// What a host made of a request for work.
pub struct Returned {
    pub worked: Worked,
    /// None if it never came to a host.
    pub host: Option<String>,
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
