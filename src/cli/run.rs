use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use super::progress::ProgressDisplay;
use super::{Context, decide, out};
use crate::commands::{self, Archive, Follower};
use crate::journal::RunLock;
use crate::model::text::printable;
use crate::model::{Record, State};
use crate::report::{self, Board, Totals};
use crate::run::{self, Options, RunResult};
use crate::schedule::Request;
use crate::state::{Error, Located, Result, Selection};

/// Run a plan; the same command resumes it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fanout run fix.md                        One contract, with the settings of plan.toml if there is one
  fanout run --sample 5                    Five units from all over the plan, and an estimate for the rest
  fanout run --only 'convert:src/api/*'    Those units, and what they need
  fanout run --sync --push origin          Take in what the base has gained, and publish the result")]
pub struct Args {
    /// The plan, or Markdown contracts to run with no plan of their own [default: plan.toml]
    #[arg(value_name = "PLAN")]
    files: Vec<PathBuf>,
    /// Run only the units whose id, contract or item matches, and what they need
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Run only this many units, and what they need
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// First merge a base that has moved into the target, and take in new for_each matches
    #[arg(long)]
    sync: bool,
    /// Record units as merged whose work is on the target without their commits, as after a squash merge, and those whose contracts were reworded after they merged
    #[arg(long)]
    adopt: bool,
    #[command(flatten)]
    flags: RunFlags,
}

/// The options of every command that runs agents.
#[derive(clap::Args, Default)]
pub struct RunFlags {
    /// How many workers run at once [default: the plan's]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Start a unit while its dependencies are still in review. Faster, and can waste tokens
    #[arg(long)]
    speculate: bool,
    /// Push the target there when the run ends; never by force
    #[arg(long, value_name = "REMOTE")]
    push: Option<String>,
    /// Print one JSON event a line
    #[arg(long)]
    json: bool,
    /// Print plain lines, even on a terminal
    #[arg(long)]
    plain: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let Args {
        files,
        only,
        sample,
        sync,
        adopt,
        flags,
    } = args;
    let selection = match only.is_empty() && sample.is_none() {
        true => Selection::All,
        false => Selection::Some {
            only,
            sample: sample.map(NonZeroUsize::get),
        },
    };
    follow(
        context.plan_or_contracts(&files)?,
        Options {
            selection,
            sync,
            adopt,
            ..Options::default()
        },
        flags,
        context,
    )
}

/// Has a run that is under way carry out the requests, or else starts one for them.
pub(super) fn send_or_run(
    located: Located,
    requests: run::Requests,
    selection: Selection,
    flags: RunFlags,
    context: &Context,
) -> Result<ExitCode> {
    let mut options = Options {
        selection,
        ..Options::default()
    };
    if !RunLock::is_held(&located.dirs.journal) {
        options.requests = Some(requests);
        return follow(located, options, flags, context);
    }
    if flags.push.is_some() {
        return Err(Error::refused(
            "a run is under way, and only that run can push",
            "leave out --push",
        ));
    }
    let loaded = located.load()?;
    let requests = requests(&loaded)?;
    if !matches!(requests.first(), Some((_, Request::Revert { .. }))) {
        decide::send(&loaded, &requests)?;
        return Ok(decide::say_what_follows(&loaded));
    }
    commands::ask(&loaded, &requests)?;
    let units: Vec<_> = requests.iter().map(|(unit, _)| *unit).collect();
    let Some(now) = commands::await_reverts(&loaded, &units)? else {
        return follow(loaded.locate()?, options, flags, context);
    };
    for (&unit, progress) in units.iter().zip(&now) {
        let why = progress.explanation().map(|why| format!(" ({why})"));
        let id = &loaded.plan.units[unit].id;
        out::say(printable(&format!(
            "{id} is {}{}.",
            progress.state,
            why.unwrap_or_default()
        )));
    }
    let has_failed = now.iter().any(|unit| unit.state != State::Reverted);
    Ok(ExitCode::from(u8::from(has_failed)))
}

/// Runs the plan, shows how it goes, and sums it up.
pub(super) fn follow(
    located: Located,
    options: Options,
    flags: RunFlags,
    context: &Context,
) -> Result<ExitCode> {
    let RunFlags {
        jobs,
        speculate,
        push,
        json,
        plain,
    } = flags;
    let plan_argument = context.plan_argument(&located.draft.settings().entry);
    let follower =
        (!plain).then(|| Follower::new(Archive::of(&located), None, plan_argument.clone()));
    let mut display = ProgressDisplay::new(follower);
    let attended = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    let options = Options {
        jobs: jobs.map(NonZeroUsize::get),
        speculate,
        push,
        attended,
        ..options
    };
    let mut tally = Totals::default();
    let RunResult {
        loaded,
        outcome,
        needs_sync,
    } = run::run(located, options, &mut |record: &Record| {
        tally.record(record);
        match json {
            true => out::raw(format!("{}\n", serde_json::json!(record))),
            false => display.see(record),
        }
    })?;
    let summary = report::summary(
        &Board {
            needs_sync,
            ..loaded.board()
        },
        &tally,
        &outcome,
        &plan_argument,
    );
    if json {
        out::aside(&summary)
    } else {
        out::say(format!("\n{summary}"))
    }
    if let Err(error) = run::notify(&loaded, &outcome, &summary) {
        out::error(&error);
    }
    Ok(ExitCode::from(outcome.exit_code()))
}
