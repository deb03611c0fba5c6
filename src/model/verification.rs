//! What `fanout verify` and `fanout check --baseline` found.

use std::time::Duration;

use serde::Serialize;

use super::{CommandFailure, CommitId, PlanName, RepoPath, Shell, UnitId, Violation};

#[derive(Clone, Debug, Serialize)]
pub struct Verification {
    pub plan: PlanName,
    /// What was verified, as the user would name it.
    pub revision: String,
    pub commit: CommitId,
    /// The plan's own `setup` and `checks`, if it has any, then each unit.
    pub subjects: Vec<Subject>,
    /// Distinct commands that ran.
    pub commands: usize,
    /// Those that failed once and then passed.
    pub flaky: Vec<Shell>,
    /// Matches of a `for_each` that the lock lacks.
    pub unlocked: Vec<UnitId>,
    /// Files and directories of this commit that a `for_each` matches, and that no finished unit was for.
    pub unmigrated: Vec<RepoPath>,
    /// Units that have been taken off the target, and are left out.
    pub reverted: Vec<UnitId>,
    /// The held-out folder, if it is not here and its checks were left out.
    pub missing_held_out: Option<String>,
    /// Whether the clone lacks part of its history.
    pub shallow: bool,
    /// Why the verification is void, if it is.
    pub error: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Subject {
    /// None for `setup` and `checks`.
    pub unit: Option<UnitId>,
    /// Its commit, if the history shows one.
    pub commit: Option<CommitId>,
    /// Whether that commit could be checked against Outputs and Forbidden Zones.
    pub audited: bool,
    pub contract_changed: bool,
    pub superseded: bool,
    pub violations: Vec<Violation>,
    pub failures: Vec<CommandFailure>,
    pub broken_by: Option<Culprit>,
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Culprit {
    pub commit: CommitId,
    pub subject: String,
}

/// The acceptance commands of the units that are still to do, run before any of them is.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    pub units: usize,
    /// Units all of whose commands pass already.
    pub vacuous: Vec<UnitId>,
    /// Commands that the shell could not start, or that ran out of time.
    pub unrunnable: Vec<CommandFailure>,
    /// Failures of `setup` and `checks`, which would stop a run.
    pub project: Vec<CommandFailure>,
    /// Every distinct command, slowest first.
    pub times: Vec<(Shell, Duration)>,
    /// How many commands the gate runs at once.
    pub lanes: usize,
    /// For all of it, `setup` included.
    pub elapsed: Duration,
}

impl Verification {
    pub fn holds(&self) -> bool {
        self.error.is_none() && self.subjects.iter().all(Subject::holds)
    }
}

impl Subject {
    pub fn holds(&self) -> bool {
        self.violations.is_empty() && self.failures.is_empty()
    }

    pub fn name(&self) -> &str {
        self.unit
            .as_ref()
            .map_or("setup and checks", UnitId::as_str)
    }
}
