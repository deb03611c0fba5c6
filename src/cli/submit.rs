use std::process::ExitCode;

use super::context::PlanOption;
use super::run::{RunFlags, send_or_run};
use super::{Context, out};
use crate::commands::{self, Submission};
use crate::model::text::printable;
use crate::run;
use crate::schedule::Request;
use crate::state::{self, Result, Selection};
use crate::target;

/// Take your own version of a unit through both stages and the gate
#[derive(clap::Args)]
#[command(after_help = "\
It takes --rev, else the files of `fanout open`, else a fix that is already on the target, and says which.
Such a fix goes before opened files that you have not changed.
No worker is started for the unit: if your version fails, the unit is rejected with the evidence.
During a run, it hands your version to that run and returns.")]
pub struct Args {
    /// The unit's id
    unit: String,
    /// The commit that holds your version
    #[arg(long, value_name = "REV")]
    rev: Option<String>,
    #[command(flatten)]
    plan: PlanOption,
    #[command(flatten)]
    flags: RunFlags,
}

pub fn run(
    Args {
        unit,
        rev,
        plan,
        flags,
    }: Args,
    context: &Context,
) -> Result<ExitCode> {
    // HEAD is that of the worktree that the user is in, which need not be the plan's.
    let rev = rev
        .map(|name| target::resolve(&*state::open_repository(&context.dir)?, &name))
        .transpose()?;
    let requests: run::Requests = Box::new(move |loaded| {
        let unit = state::find_unit(&loaded.plan, &unit)?;
        let Submission { change, source } = commands::submission(loaded, unit, rev)?;
        let plan = &loaded.plan.settings.name;
        let id = &loaded.plan.units[unit].id;
        out::aside(printable(&format!(
            "Submitting {source} as {id} of the plan {plan}."
        )));
        Ok(vec![(unit, Request::Submit { change })])
    });
    let located = context.plan_or_last(plan.plan.as_deref())?;
    let selection = Selection::Requested { and_blocked: false };
    send_or_run(located, requests, selection, flags, context)
}
