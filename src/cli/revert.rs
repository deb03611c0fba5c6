use std::process::ExitCode;

use super::Context;
use super::context::PlanOption;
use super::run::{RunFlags, send_or_run};
use crate::commands;
use crate::state::{Result, Selection};

/// Take merged units off the target with new commits, through the gate
#[derive(clap::Args)]
#[command(after_help = "\
Their acceptance commands no longer run, and `fanout run` skips them. `fanout rerun` redoes a reverted unit.
If a run is under way, that run does the revert, and this command waits for the result.

Examples:
  fanout revert add-cache -m 'Not worth the memory'
  fanout revert new-api --dependants")]
pub struct Args {
    /// Ids of units or contracts, or globs
    #[arg(value_name = "UNIT", required = true)]
    units: Vec<String>,
    /// Why, for the commit's message and for any later worker
    #[arg(short, long, value_name = "REASON", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    message: Option<String>,
    /// Also revert the merged units that depend on them
    #[arg(long, alias = "dependents")]
    dependants: bool,
    #[command(flatten)]
    plan: PlanOption,
    #[command(flatten)]
    flags: RunFlags,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let Args {
        units,
        message,
        dependants,
        plan,
        flags,
    } = args;
    send_or_run(
        context.plan_or_last(plan.plan.as_deref())?,
        Box::new(move |loaded| commands::revert(loaded, &units, dependants, message.as_deref())),
        Selection::Requested { and_blocked: false },
        flags,
        context,
    )
}
