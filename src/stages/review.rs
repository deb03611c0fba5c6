//! Stage B: one reviewer's judgement of one commit.

use std::time::Instant;

use super::instructions::rules_for;
use super::{Assignment, Error, Result};
use crate::agent::prompt::{self, ReviewNotes};
use crate::agent::{self, Call, Role, Verdict};
use crate::model::{AgentSpec, Change, ProviderFault, SandboxMode, Shell, Usage};
use crate::workspace::Workspace;

pub struct ReviewRequest {
    pub task: Assignment,
    pub agent: AgentSpec,
    pub change: Change,
    /// The commands that Stage A ran.
    pub passed: Vec<Shell>,
    pub budget_usd: Option<f64>,
}

pub enum Reviewed {
    Verdict(Verdict),
    NoVerdict(String),
    Provider(ProviderFault),
    Cancelled,
}

pub fn review(
    workspace: &mut Workspace,
    request: &ReviewRequest,
    on_activity: &dyn Fn(&str),
) -> Result<(Reviewed, Usage)> {
    let (context, ReviewRequest { task, change, .. }) = (workspace.context.clone(), request);
    match workspace.open(&change.commit) {
        Err(error @ Error::Setup(_)) => {
            return Ok((Reviewed::NoVerdict(error.to_string()), Usage::default()));
        }
        opened => opened?,
    }
    workspace.empty_inbox()?;
    let diff = context.repo.diff(&change.base, &change.commit)?;
    let diff_file = workspace.deliver("change.diff", &diff)?;
    let changed: Vec<_> = context
        .repo
        .changes(&change.base, &change.commit)?
        .into_iter()
        .map(|change| change.path)
        .collect();
    let rules = rules_for(&context.repo, &change.base, &changed)?;
    let notes = ReviewNotes {
        diff: &diff,
        diff_file: &diff_file,
        changed: &changed,
        passed: &request.passed,
        rules: &rules,
    };

    let prompt = prompt::reviewer(&context.settings.context, task.for_prompt(), &notes);

    // Only bubblewrap keeps a reviewer from changing so much as a file's mode.
    let place = workspace.admit(context.sandbox.mode() != SandboxMode::Bubblewrap)?;
    let started = Instant::now();
    let reply = agent::run(&Call {
        spec: &request.agent,
        role: Role::Reviewer,
        prompt: &prompt::for_agent(prompt, &request.agent),
        env: task.variables(&change.base),
        sandbox: &context.sandbox,
        place: &place,
        log: &context
            .logs
            .review(&task.unit, task.r#try, &request.agent.name),
        timeout: task.timeout,
        budget_usd: request.budget_usd,
        cancel: &workspace.cancel,
        on_activity,
    })?;
    workspace.child_time += started.elapsed();

    let reviewed = match &reply.ending {
        agent::AgentEnding::Cancelled => Reviewed::Cancelled,
        agent::AgentEnding::Provider(fault) => Reviewed::Provider(fault.clone()),
        _ => reply
            .verdict(&diff)
            .map_or_else(Reviewed::NoVerdict, Reviewed::Verdict),
    };
    Ok((reviewed, reply.usage))
}
