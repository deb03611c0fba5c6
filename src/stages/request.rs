//! What the work stage is asked to do.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::agent::prompt::{Briefing, Scope, Task};
use crate::model::{AgentSpec, Change, CommitId, Failure, Note, RepoPath, UnitId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkRequest {
    pub task: Assignment,
    pub agent: AgentSpec,
    pub target: CommitId,
    /// Changes to make to the target first.
    pub stack: Vec<Change>,
    pub allowed: super::AllowedPaths,
    /// Whether changing nothing fails the attempt.
    pub must_change: bool,
    pub failure: Option<Failure>,
    pub previous: Option<Change>,
    pub briefing: Briefing,
    pub self_check: super::SelfCheck,
    pub budget_usd: Option<f64>,
}

/// One try at one unit, as its agents are told of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub unit: UnitId,
    pub item: Option<RepoPath>,
    /// Word for word, as frozen when the run began.
    pub contract: String,
    pub scope: Scope,
    pub notes: Vec<Note>,
    pub r#try: u32,
    pub attempt: u32,
    pub timeout: Duration,
}

impl Assignment {
    pub fn for_prompt(&self) -> Task<'_> {
        Task {
            contract: &self.contract,
            scope: &self.scope,
            notes: &self.notes,
        }
    }

    pub(super) fn variables(&self, base: &CommitId) -> Vec<(OsString, OsString)> {
        let item = self.item.as_ref().map(|item| item.as_path().into());
        vec![
            ("FANOUT_UNIT".into(), self.unit.as_str().into()),
            ("FANOUT_ITEM".into(), item.unwrap_or_default()),
            ("FANOUT_BASE".into(), base.as_str().into()),
            ("FANOUT_ATTEMPT".into(), self.attempt.to_string().into()),
        ]
    }
}
