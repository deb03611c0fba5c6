//! One worker's try at one unit.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::brief::brief;
use super::salvage::Occupant;
use super::{Error, Result, WorkRequest, keep};
use crate::agent::{self, Call, Role};
use crate::git::Snapshot;
use crate::git::worktree::files;
use crate::model::{Change, Failure, ProviderFault, Stage, Usage};
use crate::workspace::Workspace;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Worked {
    pub ending: WorkEnding,
    pub change: Option<Change>,
    /// None if no agent ran.
    pub usage: Option<Usage>,
}

pub const NO_BASE: Worked = Worked {
    ending: WorkEnding::NoBase,
    change: None,
    usage: None,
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
    let Some(base) = context.stack(&request.target, &request.stack)? else {
        return Ok(NO_BASE);
    };
    match workspace.open(&base) {
        Err(Error::Setup(_)) if base != request.target => return Ok(NO_BASE),
        opened => opened?,
    }
    let mut env = task.variables(&base);
    let prompt = brief(workspace, request, &mut env)?;
    files::write(
        &context.logs.prompt(&task.unit, task.r#try),
        context.sandbox.mask(&prompt),
    )?;

    // An earlier child may have left files read-only, which git does not show.
    if !workspace
        .checkout()?
        .unlock_if_in_the_way(&request.named_outputs)
        && request.failure.is_some()
    {
        workspace.checkout()?.unlock();
    }
    let place = workspace.admit(true)?;
    Occupant::arrive(workspace.checkout()?, task, &base)?;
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

    // However the worker ended, what it wrote is kept.
    let Snapshot { tree, violations } = workspace.checkout()?.snapshot(&request.named_outputs)?;
    let change = keep(
        &context.repo,
        &context.settings.plan,
        &task.unit,
        task.r#try,
        &base,
        tree,
    )?;
    let changes = context.repo.changes(&base, &change.commit)?;
    let changed: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
    workspace.distrust_setup_after(&changed, request.failure.as_ref())?;
    Occupant::leave(workspace.checkout()?)?;
    let reply = reply?;

    // Stage A looks again, but perhaps in another process, which does not know this worker's keys.
    let unfit = context.refusal(
        violations
            .into_iter()
            .chain(context.leaks(&base, &changes)?)
            .collect(),
    );
    let is_idle = change.is_empty() && unfit.is_none();
    let gave_up = if is_idle {
        reply.gave_up_idle()
    } else {
        reply.gave_up()
    };
    let no_change = (is_idle && request.must_change).then(|| Failure::NoChange {
        said: reply.parting_words(),
    });
    let ending = ending(reply.ending, gave_up, unfit.or(no_change));
    Ok(Worked {
        usage: Some(reply.usage),
        ending,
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
