use std::process::ExitCode;

use super::Context;
use super::context::PlanOption;
use super::run::{RunFlags, send_or_run};
use crate::commands::requests::{Rerun, RerunFilter};
use crate::model::AgentName;
use crate::state::{Result, Selection};

/// Give units fresh attempts under their contracts as they now read, then run what they blocked
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true), after_help = "\
During a run, it hands the units to that run and returns.

Examples:
  fanout rerun upload-client -m 'Use v2'    Answer its question, or give a hint
  fanout rerun upload-client                One unit, with the last attempt's evidence
  fanout rerun --rejected --worker codex    Everything rejected, by another agent
  fanout rerun --cause 3fa1c2               One group of failures, as `fanout status` names it")]
pub struct Args {
    /// Ids of units or contracts, or globs. A merged unit is redone only if its own id is given
    #[arg(value_name = "UNIT", group = "which")]
    units: Vec<String>,
    /// Every rejected unit; with UNIT, only the rejected among those
    #[arg(long, group = "which")]
    rejected: bool,
    /// The rejected units of one group in `fanout status`
    #[arg(long, value_name = "KEY", group = "which")]
    cause: Vec<String>,
    /// The merged units whose contracts have changed since
    #[arg(long, group = "which", conflicts_with_all = ["rejected", "cause"])]
    changed: bool,
    /// An answer or a hint. Every later worker and reviewer of these units reads it
    #[arg(short, long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    message: Option<String>,
    /// Use this agent in place of the plan's workers
    #[arg(long, value_name = "AGENT")]
    worker: Option<String>,
    #[command(flatten)]
    plan: PlanOption,
    #[command(flatten)]
    flags: RunFlags,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let only = if args.changed {
        RerunFilter::Changed
    } else if !args.cause.is_empty() {
        RerunFilter::Causes(args.cause)
    } else if args.rejected {
        RerunFilter::Rejected
    } else {
        RerunFilter::NotLanded
    };
    let rerun = Rerun {
        names: args.units,
        only,
        worker: args.worker.map(AgentName::new),
        message: args.message,
    };
    send_or_run(
        context.plan_or_last(args.plan.plan.as_deref())?,
        Box::new(move |loaded| rerun.requests(loaded)),
        Selection::Requested { and_blocked: true },
        args.flags,
        context,
    )
}
