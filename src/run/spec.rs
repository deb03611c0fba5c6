//! Tells the scheduler about a plan: who works, who reviews, and how long each unit is likely to take.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use crate::agent;
use crate::git::Repo;
use crate::journal::Journal;
use crate::model::text::some_of;
use crate::model::{
    AgentKind, AgentName, Event, Progress, Reviewer, Stage, StageEnded, StageResult,
};
use crate::plan::{MergeOrder, Plan};
use crate::schedule::{AgentRule, Edge, Spec, UnitSpec};
use crate::state::{Error, Result, in_force};

/// Long enough for the first run of a CLI to refresh a log-in before the second tries to.
const STAGGER: Duration = Duration::from_millis(750);

pub(crate) fn spec(
    repo: &Repo,
    plan: &Arc<Plan>,
    progress: &[Progress],
    wanted: &[bool],
    jobs: usize,
) -> Spec {
    let settings = &plan.settings;
    let default = needs_default(plan)
        .then(agent::first_on_path)
        .flatten()
        .unwrap_or(agent::CLIS[0]);
    let default = AgentName::new(default.name());
    let units =
        plan.units
            .iter()
            .zip(progress.iter().zip(wanted))
            .map(|(unit, (progress, &wanted))| UnitSpec {
                id: unit.id.clone(),
                contract: unit.hash.clone(),
                workers: if unit.worker.is_empty() {
                    vec![default.clone()]
                } else {
                    unit.worker.clone()
                },
                has_codemod: unit.codemod.is_some(),
                reviewers: if unit.reviewer.is_empty() {
                    vec![Reviewer::Agent(default.clone())]
                } else {
                    unit.reviewer.clone()
                },
                attempts: unit.attempts,
                acceptance: unit.acceptance.clone(),
                weight: Duration::from_secs(1),
                wanted,
                allows_scope_miss: progress.scope_miss.as_ref().is_some_and(|miss| {
                    miss.paths.iter().all(|path| plan.allows(unit, path))
                        && repo.has_commit(&miss.change.commit)
                }),
            });
    let rule = |agent: &crate::model::AgentSpec| {
        let metered = matches!(agent.kind, AgentKind::Cli(_));
        AgentRule {
            jobs: agent.jobs,
            stagger: if metered { STAGGER } else { Duration::ZERO },
            metered,
        }
    };
    let scopes = plan.clone();
    let has_codemod = plan.units.iter().any(|unit| unit.codemod.is_some());
    Spec {
        units: units.collect(),
        may_change: Arc::new(move |unit, path| scopes.allows(&scopes.units[unit], path)),
        nodes: plan.graph.node_count(),
        edges: plan
            .graph
            .edges()
            .map(|edge| Edge {
                first: edge.first,
                then: edge.then,
                blocks: edge.reason.blocks(),
            })
            .collect(),
        agents: settings
            .agents
            .iter()
            .map(|(name, agent)| (name.clone(), rule(agent)))
            .chain(has_codemod.then(|| (AgentName::codemod(), AgentRule::default())))
            .collect(),
        jobs,
        check_jobs: in_force::lanes(plan, jobs),
        review_jobs: settings.review_jobs.unwrap_or(jobs),
        batch: settings.merge.batch.unwrap_or(usize::MAX),
        merge_in_plan_order: settings.merge.order == MergeOrder::Plan,
        speculate: false,
        cost_limit: settings.limits.cost_usd,
        token_limit: settings.limits.tokens,
        until: settings
            .limits
            .until
            .map(|until| until.deadline(&jiff::ZonedDateTime::now())),
        wait_for_people: false,
        is_eval: false,
    }
}

/// Gives each unit the time that its last worker took, else its contract's mean, else the plan's.
pub(crate) fn weigh(spec: &mut Spec, plan: &Plan, journal: &Journal) -> Result<()> {
    let mut measured = HashMap::new();
    journal.each_event_named("stage_ended", |record| {
        if let Event::StageEnded(StageEnded {
            unit,
            stage: Stage::Work,
            agent: Some(_),
            result,
            millis,
            ..
        }) = record.event
        {
            measured.extend(
                plan.find(unit.as_str())
                    .filter(|_| result != StageResult::Void)
                    .map(|unit| (unit, millis)),
            );
        }
    })?;
    let mut sums = HashMap::<_, (u64, u64)>::new();
    for (&unit, &millis) in &measured {
        for key in [Some(&plan.units[unit].contract), None] {
            let (sum, count) = sums.entry(key).or_default();
            (*sum, *count) = (sum.saturating_add(millis), *count + 1);
        }
    }
    for (index, unit) in spec.units.iter_mut().enumerate() {
        let mean = sums
            .get(&Some(&plan.units[index].contract))
            .or(sums.get(&None))
            .map(|(sum, count)| sum / count);
        unit.weight = measured
            .get(&index)
            .copied()
            .or(mean)
            .map_or(unit.weight, |millis| Duration::from_millis(millis.max(1)));
    }
    Ok(())
}

/// Everyone who may be called on in a run.
#[derive(Default)]
pub(crate) struct Roles {
    pub workers: Vec<AgentName>,
    pub reviewers: Vec<Reviewer>,
}

impl Roles {
    pub fn of<'a>(spec: &Spec, progress: impl Iterator<Item = &'a Progress>) -> Self {
        let mut roles = Self::default();
        for (unit, progress) in spec.units.iter().zip(progress) {
            if unit.wanted && progress.state.is_open() {
                let by_hand = progress
                    .candidate
                    .as_ref()
                    .is_some_and(|work| work.origin == crate::model::Origin::Person);
                let ladder = if progress.worker.is_some() {
                    progress.worker.as_slice()
                } else {
                    &unit.workers
                };
                add_new(&mut roles.workers, if by_hand { &[] } else { ladder });
                add_new(&mut roles.reviewers, &unit.reviewers);
            }
        }
        roles
    }

    /// Fails if one of them cannot be started or cannot keep to the limits. Otherwise returns lines that
    /// say who pays for each CLI on this machine, and what a definition asks for in vain.
    pub fn preflight(&self, plan: &Plan) -> Result<Vec<String>> {
        let mut accounts = Vec::new();
        let settings = &plan.settings;
        let reviewers = self.reviewers.iter().filter_map(|reviewer| match reviewer {
            Reviewer::Agent(name) => Some(name),
            Reviewer::Human => None,
        });
        for name in self
            .workers
            .iter()
            .chain(reviewers)
            .collect::<BTreeSet<_>>()
        {
            let unknown = || {
                Error::refused(
                    format!("there is no agent `{name}`"),
                    format!("add [agents.{name}] to the plan"),
                )
            };
            let spec = settings.agents.get(name).ok_or_else(unknown)?;
            let runs_here = settings.engine.is_none()
                || self.reviewers.contains(&Reviewer::Agent(name.clone()));
            let preflight = if runs_here {
                agent::preflight
            } else {
                agent::keeps_to_plan
            };
            match preflight(
                spec,
                settings.limits.cost_usd.is_some(),
                settings.limits.tokens.is_some(),
            ) {
                Err(_) if needs_default(plan) && agent::first_on_path().is_none() => {
                    return Err(Error::refused(
                        format!(
                            "the plan leaves `worker` or `reviewer` open, and none of {} is on PATH",
                            some_of(agent::cli_names(), agent::CLIS.len())
                        ),
                        "install one of them, or name a `command` agent or `reviewer = \"human\"` in the plan",
                    ));
                }
                checked => checked?,
            }
            accounts.extend(agent::unmet_requests(spec));
            if runs_here && let Some(cli) = agent::Cli::of(spec) {
                let account = agent::Account::of(cli, spec, &settings.sandbox.env);
                accounts.push(format!("{name} {account}"));
            }
        }
        Ok(accounts)
    }
}

/// Why a run would refuse the plan's agents, on whatever machine, and what it would ignore.
pub fn unkept_settings(plan: &Plan) -> Vec<String> {
    let limits = plan.settings.limits;
    let faults = plan.settings.agents.values().filter_map(|agent| {
        agent::keeps_to_plan(agent, limits.cost_usd.is_some(), limits.tokens.is_some()).err()
    });
    faults
        .filter(|fault| employs(plan, &fault.agent))
        .map(|fault| fault.to_string())
        .chain(
            plan.settings
                .agents
                .values()
                .flat_map(agent::unmet_requests),
        )
        .collect()
}

/// Whether a unit names the agent, or gets it as the first on PATH.
pub(crate) fn employs(plan: &Plan, name: &AgentName) -> bool {
    let reviewer = Reviewer::Agent(name.clone());
    plan.units
        .iter()
        .any(|unit| unit.worker.contains(name) || unit.reviewer.contains(&reviewer))
        || (needs_default(plan)
            && agent::first_on_path().is_some_and(|cli| cli.name() == name.as_str()))
}

pub(crate) fn needs_default(plan: &Plan) -> bool {
    plan.units
        .iter()
        .any(|unit| unit.worker.is_empty() || unit.reviewer.is_empty())
}

fn add_new<T: Clone + PartialEq>(list: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}
