//! What happens in a run. One stream of these feeds the journal, the terminal, `--json` and every report.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    AgentName, Change, CommitId, Failure, Finding, Lesson, PlanName, Progress, SandboxMode, Shell,
    State, UnitId, Usage,
};

/// An event and when it happened: one row of the journal, one line of `run --json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    RunStarted {
        plan: PlanName,
        target: String,
        /// The units that this run is to work on.
        units: usize,
        jobs: usize,
        workers: Vec<AgentName>,
        reviewers: Vec<String>,
        sandbox: SandboxMode,
    },
    /// The run has taken in an edit to the plan.
    PlanChanged {
        added: Vec<UnitId>,
        removed: Vec<UnitId>,
        /// Units that now have another text.
        edited: Vec<UnitId>,
    },
    /// A unit's state changed.
    Unit {
        unit: UnitId,
        state: State,
        attempt: u32,
        commit: Option<CommitId>,
        reason: Option<String>,
    },
    StageStarted {
        unit: UnitId,
        stage: Stage,
        r#try: u32,
        attempt: u32,
        agent: Option<AgentName>,
    },
    StageEnded(StageEnded),
    /// An attempt is over and did not land. `counted` says whether it cost one of the unit's attempts.
    AttemptFailed {
        unit: UnitId,
        r#try: u32,
        attempt: u32,
        counted: bool,
        failure: Failure,
    },
    GateStarted {
        purpose: GatePurpose,
        units: usize,
    },
    GateEnded {
        purpose: GatePurpose,
        units: usize,
        result: GateResult,
        millis: u64,
    },
    TargetMoved {
        commit: CommitId,
        units: usize,
    },
    /// A command failed and then passed on the same files.
    Flaky {
        command: Shell,
    },
    AgentPaused {
        agent: AgentName,
        until: Timestamp,
        reason: String,
    },
    /// The units are over, and git may ask for a passphrase.
    Pushing {
        remote: String,
    },
    Note {
        text: String,
    },
    RunEnded {
        outcome: Outcome,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageEnded {
    pub unit: UnitId,
    pub stage: Stage,
    pub r#try: u32,
    pub agent: Option<AgentName>,
    /// The machine that it ran on, if not this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    pub result: StageResult,
    pub millis: u64,
    /// The part of `millis` in which an agent or a command ran. The rest is fanout's own.
    pub child_millis: u64,
    /// The part of `child_millis` in which `setup` ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup_millis: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// What a worker left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// Why it came to nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lessons: Vec<Lesson>,
    /// The skills that a worker loaded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<String>,
    /// What a reviewer checked and found, in its own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Changes that a reviewer thinks are needed, and that the unit may not make.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub out_of_scope: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Work,
    /// Stage A.
    Check,
    /// Stage B.
    Review,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StageResult {
    Passed,
    Failed,
    /// It ended with no judgement on the unit: cancelled, a provider's fault, a review with no verdict.
    Void,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GatePurpose {
    /// The target as it stands, before any agent starts.
    Base,
    Merge,
    /// Only the failing commands, to find the unit that broke them.
    Bisect,
    Revert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateResult {
    Passed,
    Failed,
    Conflict,
    Cancelled,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Outcome {
    /// Every unit asked for is merged, unchanged or reverted.
    Done,
    /// Some unit is rejected or blocked, and nothing else is left to do.
    Failed,
    /// The plan or its surroundings are at fault, and no agent was started.
    Refused {
        reason: String,
    },
    Paused {
        reason: String,
    },
    Interrupted,
}

/// A length of time as events hold it.
pub fn millis(time: Duration) -> u64 {
    u64::try_from(time.as_millis()).unwrap_or(u64::MAX)
}

impl Outcome {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Refused { .. } => 2,
            Self::Paused { .. } => 3,
            Self::Interrupted => 130,
        }
    }
}

impl Event {
    /// Says where a unit now stands.
    pub fn of_unit(unit: &UnitId, progress: &Progress) -> Self {
        Self::Unit {
            unit: unit.clone(),
            state: progress.state,
            attempt: progress.attempts(),
            commit: progress.landed().cloned(),
            reason: progress.explanation(),
        }
    }

    /// The unit that this is about, if it is about one.
    pub fn unit(&self) -> Option<&UnitId> {
        match self {
            Self::Unit { unit, .. }
            | Self::StageStarted { unit, .. }
            | Self::StageEnded(StageEnded { unit, .. })
            | Self::AttemptFailed { unit, .. } => Some(unit),
            _ => None,
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Work => "work",
            Self::Check => "check",
            Self::Review => "review",
        })
    }
}
