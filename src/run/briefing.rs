//! Gathers what a unit's agents are told, from the plan and the units' records.

use crate::agent::prompt::{self, Briefing, Context, Dependency, LastAttempt, Rerun, Scope};
use crate::git::Repo;
use crate::model::text::one_line;
use crate::model::{Failure, Progress, RepoPath, Shell};
use crate::plan::{Plan, Unit, Zone};
use crate::schedule::UnitIx;
use crate::stages::Assignment;
use crate::state::context;
use crate::state::links::Links;
use crate::state::{Loaded, Result};

const MOST_DEPENDENCIES: usize = 20;

pub(super) fn assignment(plan: &Plan, unit: UnitIx, progress: &Progress) -> Assignment {
    let unit = &plan.units[unit];
    Assignment {
        unit: unit.id.clone(),
        trial_of: unit.trial_of.clone(),
        items: unit.items.clone(),
        contract: unit.text(),
        scope: scope(plan, unit),
        context: Context(unit.context.to_vec()),
        notes: progress.notes.clone(),
        r#try: progress.tries,
        attempt: progress.attempts(),
        timeout: unit.timeout,
    }
}

pub(crate) fn briefing<'a>(
    repo: &Repo,
    plan: &Plan,
    links: &Links,
    unit: UnitIx,
    progress_of: impl Fn(UnitIx) -> &'a Progress,
    extra_commands: Vec<Shell>,
) -> Briefing {
    let needed = links.direct_dependencies(unit, MOST_DEPENDENCIES + 1);
    let dependency = |&needed: &UnitIx| Dependency {
        unit: plan.units[needed].id.clone(),
        goal: one_line(&plan.units[needed].goal, 300),
        changed: changed_paths(repo, progress_of(needed)).unwrap_or_default(),
    };
    let progress = progress_of(unit);
    Briefing {
        is_set_up: !plan.settings.setup.is_empty(),
        acceptance: plan.units[unit].acceptance.clone(),
        extra_commands,
        checks: plan.settings.checks.clone(),
        dependencies: needed
            .iter()
            .take(MOST_DEPENDENCIES)
            .map(dependency)
            .collect(),
        has_more_dependencies: needed.len() > MOST_DEPENDENCIES,
        rerun: rerun(progress),
        earlier_failures: progress.earlier_failures.clone(),
    }
}

/// What the unit's next worker would be told, apart from the files that it would be given.
pub fn preview_prompt(loaded: &Loaded, unit: UnitIx) -> Result<String> {
    let Loaded {
        repo,
        plan,
        progress,
        ..
    } = loaded;
    let tip = &loaded.target.tip;
    let context = context::stage_settings(repo, &plan.settings, tip)?.context;
    let task = assignment(plan, unit, &progress[unit]);
    let briefing = briefing(
        repo,
        plan,
        &Links::of(plan),
        unit,
        |unit| &progress[unit],
        Vec::new(),
    );
    let failure = progress[unit].failure.as_ref().map(Failure::for_agents);
    let last = LastAttempt {
        failure: failure.as_ref(),
        ..LastAttempt::default()
    };
    let prompt = prompt::worker(&context, task.for_prompt(), &briefing, &last);
    let ladder = &plan.units[unit].worker;
    let worker = ladder.get(progress[unit].spent as usize).or(ladder.last());
    Ok(
        match worker.and_then(|name| plan.settings.agents.get(name)) {
            Some(agent) => prompt::for_agent(prompt, agent),
            None => prompt,
        },
    )
}

fn scope(plan: &Plan, unit: &Unit) -> Scope {
    let (required, optional): (Vec<_>, Vec<_>) = unit
        .outputs
        .iter()
        .partition(|output| output.must_change().is_some());
    let zone = |Zone { pattern, except }: &Zone| match except.as_slice() {
        [] => format!("`{pattern}`"),
        except => format!("`{pattern}`, except {}", quoted(except).join(", ")),
    };
    Scope {
        required: quoted(&required),
        optional: quoted(&optional),
        related: quoted(&unit.related),
        shared: quoted(
            &plan
                .shared(unit)
                .map(|list| Vec::<String>::from(list.clone()))
                .concat(),
        ),
        forbidden: unit.forbidden.iter().map(zone).collect(),
    }
}

fn quoted(paths: &[impl std::fmt::Display]) -> Vec<String> {
    paths.iter().map(|path| format!("`{path}`")).collect()
}

fn rerun(progress: &Progress) -> Option<Rerun> {
    match &progress.done_as {
        Some(old) if *old == progress.contract => Some(Rerun::Merged),
        Some(_) => Some(Rerun::Edited),
        None if progress.reopened_by.is_some() => Some(Rerun::Reopened),
        None if progress.reverted_by.is_some() => Some(Rerun::Reverted),
        None => (progress.rerun && progress.failure.is_some()).then_some(Rerun::Retried),
    }
}

/// Those of the work that is on its way to the target, or else of the commit that has landed. None if that commit
/// is not at hand.
fn changed_paths(repo: &Repo, progress: &Progress) -> Option<Vec<RepoPath>> {
    let changes = match (progress.landed(), &progress.candidate) {
        (Some(commit), _) => repo.changes(&repo.parent_of(commit).ok()??, commit),
        (None, Some(work)) => repo.changes(&work.change.base, &work.change.commit),
        (None, None) => return None,
    };
    Some(
        changes
            .ok()?
            .into_iter()
            .map(|change| change.path)
            .collect(),
    )
}
