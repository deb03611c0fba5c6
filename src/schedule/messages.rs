//! What goes into the scheduler, and what comes out.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::UnitIx;
use crate::model::{
    AgentName, Chain, Change, CommitId, Event, Failure, GateEnding, GatePurpose, OnTarget, Outcome,
    ProviderFault, Revert, Usage,
};

#[derive(Debug)]
pub enum Input {
    /// Time has passed.
    Tick,
    /// The unit's running stage is over. `change` is what a worker left, however it ended.
    Ended {
        unit: UnitIx,
        ending: StageEnding,
        change: Option<Change>,
        usage: Usage,
    },
    GateEnded(GateEnding),
    /// The answer to [`Effect::Land`]. Only a halt or a moved target may come between the two.
    Landed(Landing),
    /// Someone else added commits to the target. They may say something of units, as a `git revert` does.
    TargetMoved(CommitId, Vec<(UnitIx, OnTarget)>),
    Halt(Halt, String),
    /// All are carried out before anything starts, so that a revert of several units is one gate.
    Requests(Vec<(UnitIx, Request)>),
    /// The terminal has closed, so the run is not to wait for people.
    NobodyWatches,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StageEnding {
    Passed,
    Failed(Failure),
    Provider(ProviderFault),
    /// A review gave no clear verdict, for this reason.
    NoVerdict(String),
    /// The changes of the unit's dependencies do not apply together.
    NoBase,
    /// Cut short through no fault of the unit.
    Stopped,
}

#[derive(Debug)]
pub enum Landing {
    Done,
    /// The target did not move. The reason follows as another input.
    Missed,
}

/// Ways to wind a run down, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Halt {
    /// Start no worker, but check, review and merge what there is.
    NoWorkers,
    /// Start nothing. What runs is paid for, and may finish.
    Freeze,
    /// Stop everything now.
    Interrupt,
}

/// What a person asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    Approve {
        commit: CommitId,
    },
    Reject {
        commit: CommitId,
        message: String,
    },
    Cancel,
    Rerun {
        worker: Option<AgentName>,
        /// An answer or a hint.
        #[serde(default)]
        message: Option<String>,
    },
    /// A rerun, for what was said on the unit's pull request. With no `feedback`, it changes nothing.
    Fix {
        feedback: Vec<crate::model::Feedback>,
    },
    Submit {
        change: Change,
    },
    Revert {
        /// The unit's commit that `revert` was worked out for; none if the unit is unchanged.
        commit: Option<CommitId>,
        revert: Revert,
    },
}

/// The result of one step. `changed` and `events` are to be saved before any effect starts.
#[derive(Debug, Default)]
pub struct Step {
    pub changed: BTreeSet<UnitIx>,
    pub events: Vec<Event>,
    pub effects: Vec<Effect>,
    /// When the scheduler wants a tick, if nothing else happens first.
    pub wake: Option<Timestamp>,
    /// Set once nothing runs and nothing more can start.
    pub outcome: Option<Outcome>,
}

#[derive(Debug)]
pub enum Effect {
    Start(UnitIx, Start),
    /// The stage still reports its end.
    Stop(UnitIx),
    Gate(GateOrder),
    StopGate,
    Land {
        from: CommitId,
        to: CommitId,
    },
}

#[derive(Debug)]
pub enum Start {
    /// Run a worker on the target plus `stack`, the changes that the unit needs and that have not landed yet.
    Work {
        agent: AgentName,
        target: CommitId,
        stack: Vec<Change>,
        budget_usd: Option<f64>,
    },
    /// Move a stale change to the target plus `stack`.
    Replay {
        change: Change,
        target: CommitId,
        stack: Vec<Change>,
    },
    Check {
        change: Change,
    },
    Review {
        agent: AgentName,
        change: Change,
        budget_usd: Option<f64>,
    },
}

#[derive(Debug)]
pub struct GateOrder {
    pub purpose: GatePurpose,
    pub onto: CommitId,
    /// A revert has an entry for each commit that it undoes.
    pub batch: Vec<(UnitIx, Change)>,
    /// Run only these, as far as their owners are merged or in the batch. None: run everything.
    pub only: Option<Vec<Chain>>,
    /// Whether a failure must be seen twice to count.
    pub doubt_failures: bool,
}
