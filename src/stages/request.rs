//! What the work stage is asked to do.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::agent::prompt::{Briefing, Context, Scope, Task};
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
    /// The change that had landed, if a sync has reopened the unit.
    #[serde(default)]
    pub landed: Option<Change>,
    /// Whether `previous` is what the codemod left, which the worker starts with.
    pub follows_codemod: bool,
    pub briefing: Briefing,
    pub self_check: super::SelfCheck,
    pub budget_usd: Option<f64>,
    /// In place of the plan's.
    #[serde(default)]
    pub context: Option<Context>,
    /// Whether the worker's git has no branches or tags but its own.
    #[serde(default)]
    pub hides_refs: bool,
}

/// One try at one unit, as its agents are told of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub unit: UnitId,
    /// In an eval, the unit that this is a trial of. Agents know it by that name.
    #[serde(default)]
    pub trial_of: Option<UnitId>,
    pub items: Vec<RepoPath>,
    /// Word for word, as frozen when the run began.
    pub contract: String,
    pub scope: Scope,
    /// The contract's own, which adds to the plan's.
    pub context: Context,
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
            context: &self.context.0,
            notes: &self.notes,
        }
    }

    pub(super) fn variables(&self, base: &CommitId) -> Vec<(OsString, OsString)> {
        let items: Vec<_> = self.items.iter().map(RepoPath::as_bytes).collect();
        let item = match items[..] {
            [only] => only.to_vec(),
            _ => Vec::new(),
        };
        let unit = self.trial_of.as_ref().unwrap_or(&self.unit);
        vec![
            ("FANOUT_UNIT".into(), unit.as_str().into()),
            ("FANOUT_ITEM".into(), OsString::from_vec(item)),
            (
                "FANOUT_ITEMS".into(),
                OsString::from_vec(items.join(&b'\n')),
            ),
            ("FANOUT_BASE".into(), base.as_str().into()),
            ("FANOUT_ATTEMPT".into(), self.attempt.to_string().into()),
        ]
    }
}
