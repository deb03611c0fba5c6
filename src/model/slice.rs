//! The parts into which `fanout pr` has cut the target, and where each stands.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::text::some_of;
use super::{Change, CommitId, Owner, PlanName, RepoPath, Shell, SliceName, UnitId};

/// All that the journal keeps for `fanout pr`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Publication {
    /// In an order in which they can merge.
    pub slices: Vec<Slice>,
    /// The settings that the slices were cut with.
    pub cut_with: String,
    /// Each identifies a tree and the commands that have passed on it.
    pub proofs: BTreeSet<String>,
}

/// Units that are reviewed and merged together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    pub name: SliceName,
    pub state: SliceState,
    #[serde(default)]
    pub units: Vec<UnitId>,
    #[serde(default)]
    pub owners: Vec<Owner>,
    /// The branch that it is built on: the plan's base, or an earlier slice's.
    #[serde(default)]
    pub base: String,
    /// The slices that must merge first, starting with the one that it is built on.
    #[serde(default)]
    pub needs: Vec<(SliceName, Dependence)>,
    /// Why it holds units that would otherwise be in several slices, if it does.
    #[serde(default)]
    pub joined: Option<Dependence>,
    /// The target's commits that its branch has copies of.
    #[serde(default)]
    pub sources: Vec<CommitId>,
    /// From the commit that its branch was last built on, to the branch's tip.
    #[serde(default)]
    pub change: Option<Change>,
    #[serde(default)]
    pub pull: Option<PullLink>,
    /// A commit of the base that has its work.
    #[serde(default)]
    pub merged_as: Option<CommitId>,
    /// Why its branch could not be brought up to date.
    #[serde(default)]
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SliceState {
    /// It has no branch yet, because of `max_open` or of the slices that it needs.
    Waiting,
    Local,
    Pushed,
    Open,
    Merged,
    /// Its pull request was closed without a merge.
    Closed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullLink {
    pub number: u64,
    pub url: String,
}

/// Why some work cannot merge before other work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Dependence {
    /// The plan puts this unit after work of the other's.
    Plan {
        unit: UnitId,
    },
    Conflict {
        paths: Vec<RepoPath>,
    },
    /// This command fails without the other.
    Fails {
        command: Shell,
    },
    /// This later slice needs both, and a branch has only one base.
    Stack {
        slice: SliceName,
    },
}

impl Slice {
    pub fn new(name: SliceName) -> Self {
        Self {
            name,
            state: SliceState::Waiting,
            units: Vec::new(),
            owners: Vec::new(),
            base: String::new(),
            needs: Vec::new(),
            joined: None,
            sources: Vec::new(),
            change: None,
            pull: None,
            merged_as: None,
            problem: None,
        }
    }
}

impl SliceName {
    /// What the names of all of a plan's slice branches begin with.
    pub fn branch_prefix(plan: &PlanName) -> String {
        format!("fanout-pr/{plan}/")
    }

    pub fn branch(&self, plan: &PlanName) -> String {
        Self::branch_prefix(plan) + self.as_str()
    }
}

impl fmt::Display for SliceState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Waiting => "waiting",
            Self::Local => "local",
            Self::Pushed => "pushed",
            Self::Open => "open",
            Self::Merged => "merged",
            Self::Closed => "closed",
        })
    }
}

impl fmt::Display for Dependence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plan { unit } => write!(f, "{unit} depends on it"),
            Self::Conflict { paths } => {
                write!(f, "their changes to {} conflict", some_of(paths, 3))
            }
            Self::Fails { command } => write!(f, "`{command}` fails without it"),
            Self::Stack { slice } => write!(f, "{slice} needs both"),
        }
    }
}
