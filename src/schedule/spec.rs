//! What the scheduler is told about a plan. Only the units and their order can change during a run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::{AgentName, ContractHash, RepoPath, Reviewer, Shell, UnitId};

/// A unit's position in the plan.
pub type UnitIx = usize;

/// Whether a path is in a unit's scope.
pub type MayChange = Arc<dyn Fn(UnitIx, &RepoPath) -> bool + Send + Sync>;

#[derive(Clone)]
pub struct Spec {
    pub units: Vec<UnitSpec>,
    /// The units, then nodes that only stand for the units before them. The edges have no cycle.
    pub nodes: usize,
    pub edges: Vec<Edge>,
    pub may_change: MayChange,
    pub agents: BTreeMap<AgentName, AgentRule>,
    pub jobs: usize,
    pub check_jobs: usize,
    pub review_jobs: usize,
    /// The most units in one gate.
    pub batch: usize,
    pub merge_in_plan_order: bool,
    /// Whether a unit may start on a dependency that is still in review.
    pub speculate: bool,
    pub cost_limit: Option<f64>,
    pub token_limit: Option<u64>,
    pub until: Option<Timestamp>,
    /// Whether to keep running when only people are left to wait for.
    pub wait_for_people: bool,
    /// Whether the units are trials. Their failures are results, so many alike are no reason to stop.
    pub is_eval: bool,
}

#[derive(Clone)]
pub struct UnitSpec {
    pub id: UnitId,
    pub contract: ContractHash,
    /// Attempt n takes entry n, and the last repeats.
    pub workers: Vec<AgentName>,
    /// Whether the agent [`AgentName::codemod`] goes before them.
    pub has_codemod: bool,
    pub reviewers: Vec<Reviewer>,
    pub attempts: u32,
    /// Its own commands.
    pub acceptance: Vec<Shell>,
    /// How long it is expected to take.
    pub weight: Duration,
    /// Whether this run works on it. What a wanted unit needs is wanted too.
    pub wanted: bool,
    /// Whether the contract now allows every path of the unit's scope miss.
    pub allows_scope_miss: bool,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub first: usize,
    pub then: usize,
    /// Whether `then` is blocked when `first` fails. If not, the two only take turns.
    pub blocks: bool,
}

#[derive(Clone, Copy, Default)]
pub struct AgentRule {
    pub jobs: Option<usize>,
    /// The gap between its first starts.
    pub stagger: Duration,
    /// Whether its runs count towards the cost and token limits.
    pub metered: bool,
}
