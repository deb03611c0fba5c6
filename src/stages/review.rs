//! Stage B: one reviewer's judgement of one commit.

use std::time::Instant;

use super::rules::rules_for;
use super::{Assignment, Desk, Error, Result};
use crate::agent::prompt::{self, ReviewNotes};
use crate::agent::{self, Call, Role, Verdict};
use crate::model::{AgentSpec, Change, ProviderFault, SandboxMode, Shell, Usage};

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
    desk: &mut Desk,
    request: &ReviewRequest,
    on_activity: &dyn Fn(&str),
) -> Result<(Reviewed, Usage)> {
    let (shop, ReviewRequest { task, change, .. }) = (desk.shop.clone(), request);
    match desk.open(&change.commit) {
        Err(error @ Error::Setup(_)) => {
            return Ok((Reviewed::NoVerdict(error.to_string()), Usage::default()));
        }
        opened => opened?,
    }
    desk.empty_inbox()?;
    let diff = shop.repo.diff(&change.base, &change.commit)?;
    let diff_file = desk.deliver("change.diff", &diff)?;
    let changed: Vec<_> =
        shop.repo.changes(&change.base, &change.commit)?.into_iter().map(|change| change.path).collect();
    let rules = rules_for(&shop.repo, &change.base, &changed)?;
    let notes = ReviewNotes {
        diff: &diff,
        diff_file: &diff_file,
        changed: &changed,
        passed: &request.passed,
        rules: &rules,
    };

    // Only bubblewrap keeps a reviewer from changing so much as a file's mode.
    let place = desk.admit(shop.sandbox.mode() != SandboxMode::Bubblewrap)?;
    let started = Instant::now();
    let reply = agent::run(&Call {
        spec: &request.agent,
        role: Role::Reviewer,
        prompt: &prompt::reviewer(&shop.recipe.context, &task.contract, &notes),
        env: task.variables(&change.base),
        sandbox: &shop.sandbox,
        place: &place,
        log: &shop.logs.review(&task.unit, task.r#try, &request.agent.name),
        timeout: task.timeout,
        budget_usd: request.budget_usd,
        cancel: &desk.cancel,
        on_activity,
    })?;
    desk.child_time += started.elapsed();

    let reviewed = match &reply.ending {
        agent::Ending::Cancelled => Reviewed::Cancelled,
        agent::Ending::Provider(fault) => Reviewed::Provider(fault.clone()),
        _ => reply.verdict(&diff).map_or_else(Reviewed::NoVerdict, Reviewed::Verdict),
    };
    Ok((reviewed, reply.usage))
}
