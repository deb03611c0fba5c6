//! One worker's try at one unit.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::brief::brief;
use super::finished::Finished;
use super::salvage::Occupant;
use super::self_check;
use super::{Error, Replayed, Result, StageContext, WorkRequest, keep, replay};
use crate::agent::{self, Call, Reply, Role};
use crate::git::Snapshot;
use crate::git::worktree::files;
use crate::model::{Change, CommitId, Failure, ProviderFault, Stage, Usage};
use crate::workspace::Workspace;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Worked {
    pub ending: WorkEnding,
    pub change: Option<Change>,
    /// None if no agent ran.
    pub usage: Option<Usage>,
    /// The skills that the worker loaded.
    #[serde(default)]
    pub skills: Vec<String>,
}

pub const NO_BASE: Worked = Worked {
    ending: WorkEnding::NoBase,
    change: None,
    usage: None,
    skills: Vec::new(),
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum WorkEnding {
    /// The worker says that it is done, which proves nothing.
    Finished,
    Failed(Failure),
    Provider(ProviderFault),
    Cancelled,
    /// The stack does not apply, or `setup` fails on it.
    NoBase,
}

pub fn work(
    workspace: &mut Workspace,
    request: &WorkRequest,
    on_activity: &dyn Fn(&str),
) -> Result<Worked> {
    let (context, task) = (workspace.context.clone(), &request.task);
    let pin = context.base_ref(&task.unit);
    let Some(base) = context.pinned_stack(&pin, &request.target, &request.stack)? else {
        return Ok(NO_BASE);
    };
    let worked = match resumed(&context, request, &base)? {
        Some(worked) => worked,
        None => match open(workspace, request, &base) {
            Err(Error::Setup(_)) if base != request.target => NO_BASE,
            opened => run_worker(workspace, request, &base, opened?, on_activity)?,
        },
    };
    if base != request.target {
        context.repo.delete_refs(&[(pin, base)])?;
    }
    Ok(worked)
}

/// What is in the tree when the worker starts.
#[derive(Clone, Copy, PartialEq)]
enum StartingPoint {
    Base,
    CodemodEdits,
}

/// Opens `base`, with the edits that the codemod left unless they conflict with it or break `setup`.
fn open(
    workspace: &mut Workspace,
    request: &WorkRequest,
    base: &CommitId,
) -> Result<StartingPoint> {
    let (context, task) = (workspace.context.clone(), &request.task);
    if let Some(edits) = request
        .previous
        .as_ref()
        .filter(|_| request.follows_codemod)
        && context.repo.has_commit(&edits.commit)
    {
        let applied = if edits.base == *base {
            Replayed::Done(edits.clone())
        } else {
            replay(
                &context,
                task,
                request.self_check.scope.rules(),
                edits,
                base,
                &[],
            )?
        };
        if let Replayed::Done(edits) = applied {
            match workspace.open(&edits.commit) {
                Err(Error::Setup(_)) => {}
                opened => return opened.map(|()| StartingPoint::CodemodEdits),
            }
        }
    }
    workspace.open(base).map(|()| StartingPoint::Base)
}

/// What a worker had finished when its run was killed, moved to `base`.
fn resumed(
    context: &StageContext,
    request: &WorkRequest,
    base: &CommitId,
) -> Result<Option<Worked>> {
    let (task, scope) = (&request.task, request.self_check.scope.rules());
    let Some(mut worked) = Finished::unreported(context.pool.folder(), task) else {
        return Ok(None);
    };
    if let Some(change) = worked.change.as_mut().filter(|change| change.base != *base) {
        match replay(context, task, scope, change, base, &[])? {
            Replayed::Done(moved) => *change = moved,
            Replayed::Conflict(paths) => {
                worked.ending = WorkEnding::Failed(Failure::Conflict { paths })
            }
            Replayed::NoBase => return Ok(None),
        }
    }
    Finished::new(task, worked.clone()).save(context.pool.folder(), &task.unit)?;
    Ok(Some(worked))
}

fn run_worker(
    workspace: &mut Workspace,
    request: &WorkRequest,
    base: &CommitId,
    start: StartingPoint,
    on_activity: &dyn Fn(&str),
) -> Result<Worked> {
    let (context, task) = (workspace.context.clone(), &request.task);
    let mut env = task.variables(base);
    let prompt = brief(
        workspace,
        request,
        start == StartingPoint::CodemodEdits,
        &mut env,
    )?;
    files::write(
        &context.logs.prompt(&task.unit, task.r#try),
        context.sandbox.mask(&prompt),
    )?;

    let place = workspace.admit(true)?;
    if request.hides_refs {
        workspace.slot()?.worktree.hide_refs()?;
    }
    self_check::install(workspace, request, base, &place)?;
    Occupant::arrive(workspace.slot()?, request, base, context.copied())?;
    let started = Instant::now();
    let reply = agent::run(&Call {
        spec: &request.agent,
        role: Role::Worker,
        prompt: &prompt,
        env,
        sandbox: &context.sandbox,
        place: &place,
        log: &context.logs.stage(&task.unit, task.r#try, Stage::Work),
        timeout: task.timeout,
        budget_usd: request.budget_usd,
        cancel: &workspace.cancel,
        on_activity,
    });
    workspace.child_time += started.elapsed();

    // However the worker ended, what it wrote is kept. If that fails, the next run tries again.
    let (change, snapshot) =
        save_edits(workspace, request, base).inspect_err(|_| workspace.retire_slot())?;
    let worked = reply.map_err(Error::from).and_then(|reply| {
        if let Some(denials) = reply.denials() {
            files::write(&context.logs.denials(&task.unit, task.r#try), denials)?;
        }
        let worked = judge(&context, request, reply, change, snapshot)?;
        if matches!(worked.ending, WorkEnding::Finished | WorkEnding::Failed(_)) {
            Finished::new(task, worked.clone()).save(context.pool.folder(), &task.unit)?;
        }
        Ok(worked)
    });
    Occupant::leave(workspace.slot()?)?;
    worked
}

fn save_edits(
    workspace: &mut Workspace,
    request: &WorkRequest,
    base: &CommitId,
) -> Result<(Change, Snapshot)> {
    let copied = workspace.context.copied();
    let snapshot = request
        .allowed
        .snapshot(&mut workspace.slot()?.worktree, &copied)?;
    let (StageContext { repo, settings, .. }, task) = (&*workspace.context, &request.task);
    let change = keep(
        repo,
        &settings.plan,
        &task.unit,
        task.r#try,
        base,
        snapshot.tree,
    )?;
    Ok((change, snapshot))
}

fn judge(
    context: &StageContext,
    request: &WorkRequest,
    reply: Reply,
    change: Change,
    Snapshot {
        mut violations,
        mut ignored,
        ..
    }: Snapshot,
) -> Result<Worked> {
    // Stage A looks again, but perhaps in another process, which does not know this worker's keys.
    let changes = context.repo.changes(&change.base, &change.commit)?;
    violations.extend(context.leaks(&change.base, &changes)?);
    let unfit = context.refusal(violations);
    ignored.retain(|path| request.allowed.contains(path));
    if !ignored.is_empty() {
        context
            .ignored
            .lock()
            .insert(change.commit.clone(), ignored);
    }

    let is_idle = change.is_empty() && unfit.is_none();
    let gave_up = if is_idle {
        reply.gave_up_idle()
    } else {
        reply.gave_up()
    };
    let no_change = (is_idle && request.must_change).then(|| Failure::NoChange {
        said: reply.parting_words(),
    });
    Ok(Worked {
        usage: Some(reply.usage),
        skills: reply.skills,
        ending: ending(reply.ending, gave_up, unfit.or(no_change)),
        change: Some(change),
    })
}

fn ending(
    ending: agent::AgentEnding,
    gave_up: Option<String>,
    unfit: Option<Failure>,
) -> WorkEnding {
    match (ending, gave_up) {
        (agent::AgentEnding::Cancelled, _) => WorkEnding::Cancelled,
        (agent::AgentEnding::Provider(fault), _) => WorkEnding::Provider(fault),
        (_, Some(reason)) => WorkEnding::Failed(Failure::GaveUp { reason }),
        (
            agent::AgentEnding::Failed {
                ending,
                code,
                output,
            },
            None,
        ) => WorkEnding::Failed(unfit.filter(Failure::may_hide_secret).unwrap_or(
            Failure::Worker {
                ending,
                code,
                output,
            },
        )),
        (agent::AgentEnding::Finished, None) => {
            unfit.map_or(WorkEnding::Finished, WorkEnding::Failed)
        }
    }
}
