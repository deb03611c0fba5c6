//! What `fanout eval` is about to run, and what it found.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::{AgentName, Change, Failure, PlanName, RepoPath, UnitId, Usage, VariantName};

/// The lowest and highest value that the data allow, at 95%.
pub type Interval = [f64; 2];

/// What an eval says before it starts.
pub struct Agenda {
    pub plan: PlanName,
    pub units: Vec<UnitId>,
    pub variants: Vec<VariantAgenda>,
    pub reviewers: Vec<AgentName>,
    /// For each unit under each variant.
    pub trials_each: u32,
    /// The trials that an earlier eval has finished.
    pub done: usize,
    pub notes: Vec<String>,
}

pub struct VariantAgenda {
    pub name: VariantName,
    pub workers: Vec<AgentName>,
    /// None if it is the plan's.
    pub context: Option<Vec<RepoPath>>,
    pub removed: Vec<RepoPath>,
    pub replaced: Vec<RepoPath>,
    /// The user's own rules and skills that its workers do not find.
    pub hidden: Vec<PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct Evaluation {
    pub plan: PlanName,
    pub variants: Vec<VariantResult>,
    pub comparisons: Vec<Comparison>,
    pub skills: Vec<SkillResult>,
    /// Those that are finished.
    pub trials: Vec<TrialResult>,
    pub unfinished: usize,
    /// Since the last `--fresh`, with the runs that were cut short. This counts towards the limits.
    pub spent: Usage,
}

#[derive(Debug, Serialize)]
pub struct VariantResult {
    pub name: VariantName,
    #[serde(flatten)]
    pub overall: Rate,
    pub stage_a: Rate,
    /// Of the trials that passed Stage A.
    pub review: Rate,
    pub units: usize,
    /// The units of which every trial passed.
    pub units_always_passed: usize,
    /// These are sums over its trials, for workers and reviewers. The cost is none unless all of it is known.
    pub cost_usd: Option<f64>,
    pub tokens: u64,
    pub seconds: f64,
    pub cost_per_pass: Option<f64>,
    /// For each skill, the trials that loaded it.
    pub skills: BTreeMap<String, usize>,
    /// The commonest cause of a failure, and how many trials it failed.
    pub commonest_failure: Option<(String, usize)>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rate {
    pub trials: usize,
    pub passed: usize,
    /// None without trials.
    pub pass_rate: Option<f64>,
    pub interval: Interval,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub a: VariantName,
    pub b: VariantName,
    /// The units with finished trials under both.
    pub units: usize,
    /// The pass rate of `a` less that of `b`, averaged over those.
    pub difference: f64,
    pub interval: Interval,
    /// None if the data cannot tell.
    pub better: Option<VariantName>,
    /// If they cannot: about how many units would, should this difference hold.
    pub units_needed: Option<usize>,
}

/// A variant that has a skill, beside one that lacks it.
#[derive(Debug, Serialize)]
pub struct SkillResult {
    pub name: String,
    pub variant: VariantName,
    /// None if every variant has some version of it.
    pub without: Option<VariantName>,
    pub related: SkillUse,
    /// On the units that the plan marks as unrelated, if any ran.
    pub unrelated: Option<SkillUse>,
}

#[derive(Debug, Serialize)]
pub struct SkillUse {
    pub trials: usize,
    /// None if the worker is a `command`, which does not say.
    pub loaded: Option<usize>,
    /// How many more tokens a worker used for each trial than without the skill.
    pub token_overhead: Option<f64>,
    pub comparison: Option<Comparison>,
}

#[derive(Debug, Serialize)]
pub struct TrialResult {
    pub unit: UnitId,
    pub variant: VariantName,
    /// From 1.
    pub number: u32,
    pub passed_stage_a: bool,
    pub passed: bool,
    pub failure: Option<Failure>,
    /// The worker's and the reviewers'.
    pub usage: Usage,
    pub worker_tokens: u64,
    pub seconds: f64,
    /// None if the worker is a `command`.
    pub skills: Option<Vec<String>>,
    pub change: Option<Change>,
    /// The worker's.
    pub log: String,
}

impl Comparison {
    /// The variant that is shown to be worse, and the other one.
    pub fn worse_and_better(&self) -> Option<(&VariantName, &VariantName)> {
        let better = self.better.as_ref()?;
        Some((if *better == self.a { &self.b } else { &self.a }, better))
    }
}
