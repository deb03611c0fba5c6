//! `approve`, `reject` and `cancel`, which differ only in what they ask for.

use std::process::ExitCode;

use super::context::PlanOption;
use super::{Context, out};
use crate::commands;
use crate::journal::RunLock;
use crate::model::{Change, CommitId, Reviewer, State};
use crate::schedule::{Request, UnitIx};
use crate::state::{self, Error, Loaded, Result};

/// Approve units that wait for a person's review
#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    which: Reviewed,
}

/// Send units that wait for a person's review back to a fresh worker
#[derive(clap::Args)]
pub struct Reject {
    #[command(flatten)]
    which: Reviewed,
    /// What is wrong. The next worker reads this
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
    let loaded = context.last_plan(args.plan.plan.as_deref())?.load()?;
    ask_for_each(&loaded, &args.units, |unit| {
        match loaded.progress[unit].state {
            state if state.is_done() || state.is_failed() => Err(Error::refused(
                format!("{} is {state} already", loaded.plan.units[unit].id),
                "there is nothing to cancel",
            )),
            _ => Ok(Request::Cancel),
        }
    })
}

impl Reviewed {
    fn judge(&self, context: &Context, verdict: impl Fn(CommitId) -> Request) -> Result<ExitCode> {
        let loaded = context.last_plan(self.plan.plan.as_deref())?.load()?;
        ask_for_each(&loaded, &self.units, |unit| {
            let commit = &waiting_change(&loaded, unit)?.commit;
            if self
                .commit
                .as_ref()
                .is_some_and(|seen| !commit.as_str().starts_with(seen))
            {
                let message = format!(
                    "{} has been redone, and is now commit {}",
                    loaded.plan.units[unit].id,
                    commit.short()
                );
                return Err(Error::refused(
                    message,
                    "look at it again with `fanout review`",
                ));
            }
            Ok(verdict(commit.clone()))
        })
    }
}

/// Each name must mean at least one unit that the request applies to.
fn ask_for_each(
    loaded: &Loaded,
    names: &[String],
    request: impl Fn(UnitIx) -> Result<Request>,
) -> Result<ExitCode> {
    let mut requests = std::collections::BTreeMap::new();
    for name in names {
        let units = state::find_units(&loaded.plan, std::slice::from_ref(name))?;
        let (possible, impossible): (Vec<_>, Vec<_>) = units
            .into_iter()
            .map(|unit| Ok((unit, request(unit)?)))
            .partition(Result::is_ok);
        for request in if possible.is_empty() {
            impossible
        } else {
            possible
        } {
            requests.extend([request?]);
        }
    }
    send(loaded, &requests.into_iter().collect::<Vec<_>>())?;
    Ok(say_what_follows(loaded))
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
        None => out::say(
            "Noted. The run is busy with its first checks, and acts on this when they end.",
        ),
    }
    Ok(())
}

/// The change that waits for a person's verdict.
pub(super) fn waiting_change(loaded: &Loaded, index: UnitIx) -> Result<&Change> {
    let (unit, progress) = (&loaded.plan.units[index], &loaded.progress[index]);
    let is_for_a_person = |candidate: &&crate::model::Candidate| {
        candidate.next_reviewer(&unit.reviewer) == Some(&Reviewer::Human)
    };
    match progress
        .candidate
        .as_ref()
        .filter(is_for_a_person)
        .filter(|_| progress.state == State::Reviewing)
    {
        None => Err(Error::refused(
            format!("{} is {}, and waits for no person", unit.id, progress.state),
            "`fanout review` lists those that do",
        )),
        Some(_) if progress.contract != unit.hash => Err(Error::refused(
            format!(
                "the contract of {} was edited after this work was checked",
                unit.id
            ),
            "`fanout run` checks it against the new text, and then asks again",
        )),
        Some(candidate) => Ok(&candidate.change),
    }
}
