//! Turns the scheduler's effects into stage requests, and the stages' results into its inputs.

use std::collections::HashMap;
use std::sync::Arc;

use super::briefing;
use crate::agent::Verdict;
use crate::checks::Check;
use crate::executor::{Executor, Returned};
use crate::git::Repo;
use crate::journal::Header;
use crate::model::{
    AgentName, AgentSpec, Change, Codemod, CommitId, ContractHash, Failure, Finding, GateEnding,
    GatePurpose, Lesson, Origin, Progress, UnitId, Usage,
};
use crate::plan::Plan;
use crate::schedule::{GateOrder, Scheduler, StageEnding, Start, UnitIx};
use crate::stages::{
    self, AllowedPaths, GateEntry, GateRequest, Question, Replayed, ReviewRequest, Reviewed,
    ScopeCheck, SelfCheck, WorkEnding, WorkRequest, Worked,
};
use crate::state::in_force::{self, Excused, InForce};
use crate::state::links::Links;
use crate::target::message::Messages;
use crate::target::reopened::{self, EarlierWork, Versions};
use crate::workspace::Workspace;

/// What a unit's stage came to.
pub(super) struct Report {
    pub ending: StageEnding,
    pub change: Option<Change>,
    pub usage: Option<Usage>,
    pub lessons: Vec<Lesson>,
    pub skills: Vec<String>,
    pub summary: Option<String>,
    pub out_of_scope: Vec<Finding>,
    pub host: Option<String>,
}

/// A stage with all that it needs, to be run on a thread. It is given a way to say what its agent is doing.
pub(super) type Task<T> =
    Box<dyn FnOnce(&mut Workspace, &(dyn Fn(&str) + Sync)) -> stages::Result<T> + Send>;

pub(super) struct Tasks {
    pub repo: Arc<Repo>,
    pub plan: Arc<Plan>,
    pub links: Links,
    /// For a merged unit whose contract was edited and rerun during this run: the text under which it merged, and
    /// that text's commands. The gate goes on with those until the rerun lands.
    pub merged_as: HashMap<UnitId, (ContractHash, Check)>,
    /// It says where the plan was expanded.
    pub header: Header,
    pub excused: Excused,
    /// Of the units that were reopened when the run began.
    pub earlier_work: HashMap<UnitId, EarlierWork>,
    pub lanes: usize,
    pub executor: Arc<dyn Executor>,
}

impl Tasks {
    pub fn stage(&self, scheduler: &Scheduler, index: UnitIx, start: Start) -> Task<Report> {
        let (unit, progress) = (&self.plan.units[index], scheduler.progress(index));
        let task = briefing::assignment(&self.plan, index, progress);
        let stage_a = self.stage_a(scheduler, index);
        let checks: Vec<_> = stage_a.iter().map(Check::without_held_out).collect();
        let commands = |checks: &[Check]| {
            checks
                .iter()
                .flat_map(|check| check.chain.commands.clone())
                .collect()
        };
        let executor = self.executor.clone();
        match start {
            Start::Work {
                agent,
                target,
                stack,
                budget_usd,
            } => {
                let since = progress
                    .rerun
                    .then(|| self.header.base_of(&self.repo, unit))
                    .flatten();
                let codemod = unit
                    .codemod
                    .clone()
                    .filter(|_| agent == AgentName::codemod());
                let is_codemod = codemod.is_some();
                let stand_ins = self.stand_ins(scheduler, index, &stack);
                let is_reopened = progress.reopened_by.is_some();
                let earlier = self.earlier_work.get(&unit.id).filter(|_| is_reopened);
                let mut request = WorkRequest {
                    self_check: SelfCheck {
                        scope: ScopeCheck::new(&self.plan, unit, since, progress.done_as.as_ref())
                            .reopened(is_reopened),
                        stage_a: checks.clone(),
                        checks: in_force::plans_checks(&self.plan),
                    },
                    agent: codemod.map_or_else(|| self.agent(&agent), AgentSpec::codemod),
                    allowed: AllowedPaths::of(&self.plan, unit),
                    // Only a worker can tell that a unit needs no change.
                    must_change: is_codemod
                        || !unit.allow_no_change && progress.done_as.is_none() && !is_reopened,
                    failure: progress.failure.as_ref().map(Failure::for_agents),
                    previous: progress.previous.clone(),
                    landed: earlier.and_then(|work| work.hint.clone()),
                    follows_codemod: progress.codemod == Some(Codemod::LeftEdits),
                    briefing: briefing::briefing(
                        &self.repo,
                        &self.plan,
                        &self.links,
                        index,
                        |unit| scheduler.progress(unit),
                        commands(&checks[1..]),
                    ),
                    task,
                    target,
                    stack,
                    budget_usd,
                    context: None,
                    hides_refs: false,
                };
                Box::new(move |workspace, on_activity| {
                    request.target =
                        with_stand_ins(workspace, &request.task.unit, &request.target, &stand_ins)?;
                    // A host runs only the agents that its own plan defines.
                    if is_codemod {
                        return stages::work(workspace, &request, on_activity).map(Report::from);
                    }
                    let Returned { worked, host } =
                        executor.work(workspace, &request, &checks, on_activity)?;
                    Ok(Report {
                        host,
                        ..worked.into()
                    })
                })
            }
            Start::Replay {
                change,
                target,
                stack,
            } => {
                let scope = self.plan.scope_rules(unit);
                let stand_ins = self.stand_ins(scheduler, index, &stack);
                Box::new(move |workspace, _| {
                    let target = with_stand_ins(workspace, &task.unit, &target, &stand_ins)?;
                    Ok(
                        match stages::replay(
                            &workspace.context,
                            &task,
                            &scope,
                            &change,
                            &target,
                            &stack,
                        )? {
                            Replayed::Done(change) => Report {
                                change: Some(change),
                                ..StageEnding::Passed.into()
                            },
                            Replayed::Conflict(paths) => {
                                StageEnding::Failed(Failure::Conflict { paths }).into()
                            }
                            Replayed::NoBase => StageEnding::NoBase.into(),
                        },
                    )
                })
            }
            Start::Check { change } => {
                let by_hand = progress
                    .candidate
                    .as_ref()
                    .is_some_and(|work| work.origin == Origin::Person);
                let header = (progress.rerun || by_hand).then(|| self.header.clone());
                let (plan, done_as) = (self.plan.clone(), progress.done_as.clone());
                let is_reopened = progress.reopened_by.is_some();
                let last_failure = progress.failure.clone();
                Box::new(move |workspace, on_activity| {
                    let since = header.as_ref().and_then(|header| {
                        header.base_of(&workspace.context.repo, &plan.units[index])
                    });
                    let elsewhere = executor.take_stage_a(&task.unit, &change.commit, &stage_a);
                    let scope = ScopeCheck::new(&plan, &plan.units[index], since, done_as.as_ref())
                        .reopened(is_reopened);
                    let strayed = stages::judge_scope(&workspace.context, &scope, &change)?;
                    let (host, failure) = match (strayed, elsewhere) {
                        (None, None) => (
                            None,
                            stages::accept(
                                workspace,
                                &task,
                                &change,
                                &stage_a,
                                last_failure.as_ref(),
                                on_activity,
                            )?,
                        ),
                        (None, Some(checked)) => (Some(checked.host), checked.failure),
                        (failure, _) => (None, failure),
                    };
                    Ok(Report {
                        host,
                        ..failure
                            .map_or(StageEnding::Passed, StageEnding::Failed)
                            .into()
                    })
                })
            }
            Start::Review {
                agent,
                change,
                budget_usd,
            } => {
                let request = ReviewRequest {
                    task,
                    agent: self.agent(&agent),
                    change,
                    passed: commands(&checks),
                    budget_usd,
                };
                Box::new(move |workspace, on_activity| {
                    let (reviewed, usage) = stages::review(workspace, &request, on_activity)?;
                    Ok(Report {
                        usage: Some(usage),
                        ..Report::of_review(&agent, reviewed)
                    })
                })
            }
        }
    }

    /// The files of other reopened units as they were before the sync, for `unit` to work with until those land.
    fn stand_ins(&self, scheduler: &Scheduler, unit: UnitIx, stack: &[Change]) -> Versions {
        let rules = self.plan.scope_rules(&self.plan.units[unit]);
        let contested = &scheduler.progress(unit).contested;
        let mut files = Versions::new();
        for (id, work) in &self.earlier_work {
            let Some(other) = self.plan.find(id.as_str()).filter(|&other| other != unit) else {
                continue;
            };
            let other = scheduler.progress(other);
            let is_stacked = other
                .candidate
                .as_ref()
                .is_some_and(|it| stack.contains(&it.change));
            // A change to a stand-in cannot land, so a unit that has to change such a file gets the real one.
            let is_needed = |path| rules.owns(path) || contested.contains(path);
            if other.reopened_by.is_some() && !is_stacked && !work.files.keys().any(is_needed) {
                files.extend(work.files.clone());
            }
        }
        files
    }

    /// The unit's acceptance commands, then those that have failed it at the gate.
    fn stage_a(&self, scheduler: &Scheduler, unit: UnitIx) -> Vec<Check> {
        let mut checks = vec![in_force::acceptance(&self.plan, unit)];
        let extra = &scheduler.progress(unit).extra_commands;
        if !extra.is_empty() {
            checks.extend(
                InForce::new(&self.plan, scheduler.all_progress(), &[unit])
                    .without(&self.excused)
                    .only(extra),
            );
        }
        checks
    }

    pub fn gate(&self, scheduler: &Scheduler, order: GateOrder) -> Task<GateEnding> {
        if scheduler.spec().is_eval {
            // A trial that has come this far has passed. It ends as unchanged, since the target stays where it is.
            let commits = vec![None; order.batch.len()];
            let tip = order.onto;
            return Box::new(|_, _| Ok(GateEnding::Passed { tip, commits }));
        }
        let units: Vec<_> = order.batch.iter().map(|(unit, _)| *unit).collect();
        let is_revert = order.purpose == GatePurpose::Revert;
        let in_force = if is_revert {
            InForce::after_reverting(&self.plan, scheduler.all_progress(), &units)
        } else {
            InForce::new(&self.plan, scheduler.all_progress(), &units)
        };
        let in_force = in_force.without(&self.excused);
        let mut checks = order
            .only
            .map_or_else(|| in_force.all(), |only| in_force.only(&only));
        self.keep_merged_commands(scheduler, &units, &mut checks);

        let messages = Messages::new(&self.repo, &self.plan.settings);
        let entry = |(index, change): (UnitIx, Change)| {
            let unit = &self.plan.units[index];
            let message = match &scheduler.progress(index).revert {
                Some(revert) => {
                    let undone = (!change.is_empty()).then_some(&change.base);
                    messages.revert(unit, undone, revert.note.as_deref())
                }
                None => messages.unit(unit, &self.header),
            };
            GateEntry {
                change,
                message,
                scope: self.plan.scope_rules(unit),
            }
        };
        // Only a commit can tell other clones that a unit is reverted, is no longer, or stands for a new text.
        let needs_commit = |&unit: &UnitIx| {
            let Progress {
                commit,
                done_as,
                contract,
                reverted_by,
                reopened_by,
                ..
            } = scheduler.progress(unit);
            let is_edited = commit.is_some() && done_as.as_ref() != Some(contract);
            is_revert || is_edited || reverted_by.is_some() || reopened_by.is_some()
        };
        let needs_commit: Vec<_> = units.iter().map(needs_commit).collect();
        let mut request = GateRequest {
            batch: order.batch.into_iter().map(entry).collect(),
            checks,
            lanes: self.lanes,
            question: match (order.purpose, order.doubt_failures) {
                (GatePurpose::Bisect, true) => Question::Confirm,
                (GatePurpose::Bisect, false) => Question::Narrow,
                _ => Question::MayLand,
            },
            onto: order.onto,
        };
        let plan = self.plan.clone();
        Box::new(move |workspace, _| {
            let (repo, entries) = (
                &workspace.context.repo,
                request.batch.iter_mut().zip(needs_commit),
            );
            for (GateEntry { change, .. }, _) in
                entries.filter(|(entry, needs)| *needs && entry.change.is_empty())
            {
                change.commit =
                    repo.commit(repo.tree_of(&change.base)?, &[&change.base], "No change\n")?;
            }
            let mut ending = stages::gate(workspace, &request)?;
            if let GateEnding::Failed(broken) = &mut ending {
                let is_outside = |path: &_| {
                    units
                        .last()
                        .is_some_and(|&unit| !plan.allows(&plan.units[unit], path))
                };
                broken
                    .iter_mut()
                    .for_each(|broken| broken.outside_outputs.retain(is_outside));
            }
            Ok(ending)
        })
    }

    /// Replaces the commands of each unit in `merged_as` that has not landed under its new text, unless it is in
    /// `batch`.
    fn keep_merged_commands(&self, scheduler: &Scheduler, batch: &[UnitIx], checks: &mut [Check]) {
        for check in checks {
            if let Some(owner) = &check.chain.owner
                && let Some((text, merged)) = self.merged_as.get(owner)
                && let Some(unit) = self.plan.find(owner.as_str())
                && !batch.contains(&unit)
            {
                let progress = scheduler.progress(unit);
                if progress.done_as.as_ref().unwrap_or(&progress.contract) == text {
                    *check = merged.clone();
                }
            }
        }
    }

    /// The scheduler starts only agents that the plan has.
    fn agent(&self, name: &AgentName) -> AgentSpec {
        self.plan.settings.agents[name].clone()
    }
}

fn with_stand_ins(
    workspace: &Workspace,
    unit: &UnitId,
    target: &CommitId,
    files: &Versions,
) -> stages::Result<CommitId> {
    let commit = reopened::commit_with(&workspace.context.repo, target, files)?;
    if commit != *target {
        workspace.context.pin_start(unit, &commit)?;
    }
    Ok(commit)
}

impl Report {
    fn of_verdict(reviewer: &AgentName, verdict: Verdict) -> Self {
        let (mut findings, mut out_of_scope) = (Vec::new(), Vec::new());
        for finding in verdict.findings {
            match finding.message.trim_start().strip_prefix("OUT_OF_SCOPE:") {
                Some(message) => out_of_scope.push(Finding {
                    message: message.trim().to_owned(),
                    ..finding.clone()
                }),
                None => findings.push(finding),
            }
        }
        let reviewer = reviewer.to_string();
        let ending = if verdict.approved {
            StageEnding::Passed
        } else if findings.is_empty() {
            let findings = std::mem::take(&mut out_of_scope);
            StageEnding::Failed(Failure::OutOfScope { reviewer, findings })
        } else {
            StageEnding::Failed(Failure::Review { reviewer, findings })
        };
        Self {
            lessons: verdict.lessons,
            summary: verdict.summary,
            out_of_scope,
            ..ending.into()
        }
    }

    fn of_review(reviewer: &AgentName, reviewed: Reviewed) -> Self {
        match reviewed {
            Reviewed::Verdict(verdict) => Self::of_verdict(reviewer, verdict),
            Reviewed::NoVerdict(why) => StageEnding::NoVerdict(why).into(),
            Reviewed::Provider(fault) => StageEnding::Provider(fault).into(),
            Reviewed::Cancelled => StageEnding::Stopped.into(),
        }
    }
}

impl From<StageEnding> for Report {
    fn from(ending: StageEnding) -> Self {
        Self {
            ending,
            change: None,
            usage: None,
            lessons: Vec::new(),
            skills: Vec::new(),
            summary: None,
            out_of_scope: Vec::new(),
            host: None,
        }
    }
}

impl From<Worked> for Report {
    fn from(
        Worked {
            ending,
            change,
            usage,
            skills,
        }: Worked,
    ) -> Self {
        let ending = match ending {
            WorkEnding::Finished => StageEnding::Passed,
            WorkEnding::Failed(failure) => StageEnding::Failed(failure),
            WorkEnding::Provider(fault) => StageEnding::Provider(fault),
            WorkEnding::Cancelled => StageEnding::Stopped,
            WorkEnding::NoBase => StageEnding::NoBase,
        };
        Self {
            change,
            usage,
            skills,
            ..ending.into()
        }
    }
}
