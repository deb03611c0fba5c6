//! How far a unit has come. This is all that a run needs to go on after a crash.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    AgentName, CommitId, ContractHash, Failure, Note, Reason, RepoPath, Reviewer, ScopeFault,
    Shell, UnitId,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub state: State,
    /// The contract's text that the rest of this record is about.
    pub contract: ContractHash,
    /// Attempts used up since the unit was last given fresh ones.
    #[serde(default)]
    pub spent: u32,
    /// Those of `spent` that were made on work which has not landed yet. They are given back if it never does.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub spent_on_trust: u32,
    /// Counts every time that work on the unit began, paid for or not. Names logs and refs.
    #[serde(default)]
    pub tries: u32,
    /// Work that is on its way to the target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Candidate>,
    /// The last work that did not make it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<Change>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// Commands that failed the unit at the gate. They join its Stage A.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extra_commands: Vec<Chain>,
    /// Paths on which it lost a merge conflict, and now takes turns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub contested: Vec<RepoPath>,
    /// Whether it has failed the gate only together with other work, and now takes turns with such units.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub clashed: bool,
    /// The commit that landed. It stays while a merged unit is rerun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
    /// Why it is rejected, blocked or waiting, or what is amiss although it is done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// Whether the user asked for it again, so that some of its Outputs may be done already.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rerun: bool,
    /// While a merged or unchanged unit is rerun: the contract's text under which it was done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub done_as: Option<ContractHash>,
    /// If it was merged until its commit vanished, as in a squash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost: Option<Lost>,
    /// Whether a merged unit that is being redone fails on the target, so that the gate cannot ask for its commands.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lapsed: bool,
    /// Whether the provider has failed on it in a way that its prompt might cause, so that others go first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub goes_last: bool,
    /// The agent that `rerun --worker` chose in place of the plan's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<AgentName>,
    /// Oldest first. They outlast landing, so that a rerun gets them too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    /// The failures before `failure`, a line each, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_failures: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope_miss: Option<ScopeMiss>,
    /// While the unit is on its way off the target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revert: Option<Revert>,
    /// The commit that took it off the target. It stays while a reverted unit is rerun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverted_by: Option<CommitId>,
    /// The commit of a sync that put its files back as the base has them. It stays until the unit lands again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reopened_by: Option<CommitId>,
    /// None until the contract's codemod starts, and again once it is due to start over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub codemod: Option<Codemod>,
}

/// How far a contract's `codemod` has come with a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Codemod {
    /// It is at work, or its result is the candidate.
    Started,
    /// Its result failed. `previous` holds its edits, which the first worker starts with.
    LeftEdits,
    /// The unit is up to the workers.
    Over,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Pending,
    Working,
    Checking,
    Reviewing,
    Queued,
    Merged,
    Unchanged,
    Rejected,
    Blocked,
    Reverted,
}

/// The newest attempt whose only fault was to change paths outside Outputs. It is judged again once they are allowed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScopeMiss {
    pub change: Change,
    pub paths: Vec<RepoPath>,
}

/// How to take a unit off the target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revert {
    pub undo: Vec<Undo>,
    pub note: Option<String>,
}

/// The reverse of one landed commit: from that commit to its parent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Undo {
    pub change: Change,
    /// Its place among the plan's commits. Later ones are undone first.
    pub position: usize,
}

/// What the target's commits say about a unit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OnTarget {
    Merged {
        commit: CommitId,
        contract: ContractHash,
    },
    Reverted {
        by: CommitId,
    },
    Reopened {
        by: CommitId,
    },
    /// Its work is gone, together with an item that the base has deleted.
    Dropped,
}

/// A unit's commit that the target no longer has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lost {
    pub commit: CommitId,
    /// Where the target was when it last had it.
    pub target: CommitId,
}

/// The difference between two commits. The two are the same commit when nothing changed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Change {
    pub base: CommitId,
    pub commit: CommitId,
}

/// Commands that run in order, since one may build what the next one tests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chain {
    /// The unit whose acceptance commands they are; none for `checks`.
    pub owner: Option<UnitId>,
    pub commands: Vec<Shell>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub change: Change,
    /// Who has approved this very commit.
    #[serde(default)]
    pub approvals: Vec<Reviewer>,
    /// Work that it was built on has been withdrawn, so it must be replayed and judged again.
    #[serde(default)]
    pub stale: bool,
    #[serde(default)]
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Worker,
    /// A worker's change, moved to another base. If it fails there, that is not the worker's fault.
    Replay,
    /// From `fanout submit`. If it fails, no worker takes over.
    Person,
    /// From the contract's `codemod`. If it fails, that costs no attempt.
    Codemod,
}

impl Progress {
    pub fn new(contract: ContractHash) -> Self {
        Self {
            state: State::Pending,
            contract,
            spent: 0,
            spent_on_trust: 0,
            done_as: None,
            lost: None,
            lapsed: false,
            goes_last: false,
            tries: 0,
            candidate: None,
            previous: None,
            failure: None,
            extra_commands: Vec::new(),
            contested: Vec::new(),
            clashed: false,
            commit: None,
            reason: None,
            rerun: false,
            worker: None,
            notes: Vec::new(),
            earlier_failures: Vec::new(),
            scope_miss: None,
            revert: None,
            reverted_by: None,
            reopened_by: None,
            codemod: None,
        }
    }

    /// A pending record with only what outlasts the unit's attempts.
    pub fn cleared(&self) -> Self {
        Self {
            tries: self.tries,
            notes: self.notes.clone(),
            ..Self::new(self.contract.clone())
        }
    }

    /// The record as it must be, if the target's commits contradict this one.
    pub fn corrected(&self, on_target: &OnTarget) -> Option<Self> {
        let kept = || Self {
            spent: self.spent,
            candidate: self.candidate.clone(),
            ..self.cleared()
        };
        match on_target {
            // Either the record says the same, or the user has asked for the unit to be done again since.
            OnTarget::Merged { commit, .. } if self.commit.as_ref() == Some(commit) => None,
            OnTarget::Reverted { by } if self.reverted_by.as_ref() == Some(by) => None,
            OnTarget::Reopened { by } if self.reopened_by.as_ref() == Some(by) => None,
            OnTarget::Reopened { by } => Some(Self {
                reopened_by: Some(by.clone()),
                rerun: true,
                ..self.cleared()
            }),
            OnTarget::Dropped => self.was_done().then(|| self.cleared()),
            OnTarget::Merged { commit, contract } => Some(Self {
                state: State::Merged,
                contract: contract.clone(),
                commit: Some(commit.clone()),
                ..kept()
            }),
            OnTarget::Reverted { by } => {
                let note = self.revert.as_ref().and_then(|revert| revert.note.clone());
                let mut reverted = Self {
                    state: State::Reverted,
                    reason: Some(Reason::Reverted { note: note.clone() }),
                    reverted_by: Some(by.clone()),
                    ..kept()
                };
                reverted
                    .notes
                    .extend(note.map(|text| Note::Revert { text }));
                Some(reverted)
            }
        }
    }

    /// Its reason in one line, if it has one.
    pub fn explanation(&self) -> Option<String> {
        Some(self.reason.as_ref()?.describe(self.failure.as_ref()))
    }

    /// What an agent has asked, if the unit waits for the answer.
    pub fn question(&self) -> Option<String> {
        let reason = self.reason.as_ref()?;
        let ended_by = match reason.failed_request() {
            Some(Reason::RerunFailed { cause }) => cause,
            _ => reason,
        };
        self.failure
            .as_ref()
            .filter(|_| *ended_by == Reason::Failed)?
            .question()
    }

    /// The change that waits for a person's verdict.
    pub fn awaiting_person(&self) -> Option<&Change> {
        let candidate = self.candidate.as_ref()?;
        (self.reason == Some(Reason::AwaitsPerson)).then_some(&candidate.change)
    }

    /// Attempts so far, with the one that is under way or that landed. A codemod's work is no attempt.
    pub fn attempts(&self) -> u32 {
        let current = match &self.candidate {
            Some(candidate) => candidate.origin != Origin::Codemod,
            None => self.state == State::Working && self.codemod != Some(Codemod::Started),
        };
        self.spent + u32::from(current)
    }

    /// Whether it is done, and the codemod did all the work.
    pub fn is_done_by_codemod(&self) -> bool {
        let origin = self.candidate.as_ref().map(|candidate| candidate.origin);
        self.state.is_done() && origin == Some(Origin::Codemod)
    }

    /// The newest work there is, whatever became of it.
    pub fn latest_change(&self) -> Option<&Change> {
        self.candidate
            .as_ref()
            .map(|candidate| &candidate.change)
            .or(self.previous.as_ref())
    }

    /// Whether it is done, or was until the user asked for it again.
    pub fn was_done(&self) -> bool {
        self.state.is_done() || self.done_as.is_some()
    }

    /// Whether it is done, but under another text than `contract`.
    pub fn is_outdated(&self, contract: &ContractHash) -> bool {
        self.state.is_done() && self.contract != *contract
    }

    /// Whether the gate must hold the target to the unit's contract.
    pub fn is_in_force(&self) -> bool {
        self.was_done() && !self.lapsed
    }

    /// The state that it has when it is done.
    pub fn done_state(&self) -> State {
        if self.commit.is_some() {
            State::Merged
        } else {
            State::Unchanged
        }
    }

    /// The commit on the target, if the unit is merged.
    pub fn landed(&self) -> Option<&CommitId> {
        self.commit.as_ref().filter(|_| self.state == State::Merged)
    }
}

impl Candidate {
    /// The first of `reviewers` that has not approved yet. One that is listed twice must approve twice.
    pub fn next_reviewer<'a>(&self, reviewers: &'a [Reviewer]) -> Option<&'a Reviewer> {
        let times_in =
            |list: &[Reviewer], reviewer| list.iter().filter(|listed| *listed == reviewer).count();
        let is_due = |&(index, reviewer): &(usize, &'a Reviewer)| {
            times_in(&self.approvals, reviewer) <= times_in(&reviewers[..index], reviewer)
        };
        reviewers
            .iter()
            .enumerate()
            .find(is_due)
            .map(|(_, reviewer)| reviewer)
    }
}

impl ScopeMiss {
    pub fn of(failure: &Failure, change: &Change) -> Option<Self> {
        let Failure::Scope { violations } = failure else {
            return None;
        };
        let is_only_scope = violations
            .iter()
            .all(|found| found.fault == ScopeFault::DriveBy);
        is_only_scope.then(|| Self {
            change: change.clone(),
            paths: violations.iter().map(|found| found.path.clone()).collect(),
        })
    }
}

impl Change {
    pub fn is_empty(&self) -> bool {
        self.base == self.commit
    }
}

impl State {
    /// Merged or unchanged: its contract holds on the target.
    pub fn is_done(self) -> bool {
        matches!(self, Self::Merged | Self::Unchanged)
    }

    /// Rejected or blocked: nothing more happens until the user acts.
    pub fn is_failed(self) -> bool {
        matches!(self, Self::Rejected | Self::Blocked)
    }

    /// Whether a run has work to do on it.
    pub fn is_open(self) -> bool {
        !self.is_done() && !self.is_failed() && self != Self::Reverted
    }

    /// Whether work on it has begun, and has neither landed nor failed.
    pub fn is_under_way(self) -> bool {
        self.is_open() && self != Self::Pending
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Working => "working",
            Self::Checking => "checking",
            Self::Reviewing => "reviewing",
            Self::Queued => "queued",
            Self::Merged => "merged",
            Self::Unchanged => "unchanged",
            Self::Rejected => "rejected",
            Self::Blocked => "blocked",
            Self::Reverted => "reverted",
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}
