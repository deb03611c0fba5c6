//! `approve`, `reject` and `cancel`, which differ only in what they ask for.

use std::process::ExitCode;

use super::context::PlanOption;
use super::{Context, out};
use crate::commands::{self, requests};
use crate::journal::RunLock;
use crate::model::CommitId;
use crate::schedule::{Request, UnitIx};
use crate::state::{Loaded, Result};

/// Approve units that wait for a person's review
#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    which: Reviewed,
}

/// Send units that wait for a person's review back to a fresh worker, at no cost in attempts
#[derive(clap::Args)]
pub struct Reject {
    #[command(flatten)]
    which: Reviewed,
    /// What is wrong. Every later worker and reviewer of the unit reads this
    #[arg(short, long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    message: String,
}

/// Stop units and mark them rejected. Their edits are kept
#[derive(clap::Args)]
pub struct Cancel {
    /// Ids of units or contracts, or globs
    #[arg(value_name = "UNIT", required = true)]
    units: Vec<String>,
    #[command(flatten)]
    plan: PlanOption,
}

#[derive(clap::Args)]
struct Reviewed {
    /// Ids of units or contracts, or globs
    #[arg(value_name = "UNIT", required = true)]
    units: Vec<String>,
    /// Only if this is still the commit that waits
    #[arg(long, value_name = "ID")]
    commit: Option<String>,
    #[command(flatten)]
    plan: PlanOption,
}

pub fn approve(args: Approve, context: &Context) -> Result<ExitCode> {
    args.which
        .judge(context, |commit| Request::Approve { commit })
}

pub fn reject(Reject { which, message }: Reject, context: &Context) -> Result<ExitCode> {
    which.judge(context, |commit| Request::Reject {
        commit,
        message: message.clone(),
    })
}

pub fn cancel(args: Cancel, context: &Context) -> Result<ExitCode> {
    let loaded = context.plan_or_last(args.plan.plan.as_deref())?.load()?;
    send(&loaded, &requests::cancel(&loaded, &args.units)?)?;
    Ok(say_what_follows(&loaded))
}

impl Reviewed {
    fn judge(&self, context: &Context, verdict: impl Fn(CommitId) -> Request) -> Result<ExitCode> {
        let loaded = context.plan_or_last(self.plan.plan.as_deref())?.load()?;
        let seen = self.commit.as_deref().unwrap_or_default();
        send(
            &loaded,
            &requests::verdicts(&loaded, &self.units, seen, verdict)?,
        )?;
        Ok(say_what_follows(&loaded))
    }
}

pub(super) fn say_what_follows(loaded: &Loaded) -> ExitCode {
    if !RunLock::is_held(&loaded.dirs.journal) {
        out::say("`fanout run` goes on from here.");
    }
    ExitCode::SUCCESS
}

pub(super) fn send(loaded: &Loaded, requests: &[(UnitIx, Request)]) -> Result<()> {
    match commands::ask(loaded, requests)? {
        Some(now) => requests.iter().zip(now).for_each(|((unit, _), now)| {
            out::say(format!("{} is {}.", loaded.plan.units[*unit].id, now.state))
        }),
        None => out::say("Noted. The run is busy, and acts on this as soon as it can."),
    }
    Ok(())
}
