use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::{Context, out};
use crate::commands::{self, Follower, Inspection};
use crate::report::live::{self, Feed, Viewer};
use crate::report::{self, warning};
use crate::state::Result;

/// Show where each unit stands, also during a run
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fanout status --watch                           The live view of a run in another terminal
  fanout status --json | jq '.units[].state'      For scripts")]
pub struct Args {
    /// The plan [default: plan.toml]
    plan: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Follow the run: the live view on a terminal, else plain lines until it ends
    #[arg(long, conflicts_with = "json")]
    watch: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let mut found = inspect_any(args.plan.as_deref(), context)?;
    let plan_argument = context.plan_argument(&found.plan_file);
    if args.watch {
        let follower = Follower::new(found.archive, Some(found.board), plan_argument.clone());
        if live::is_attended() {
            watch(follower)?
        } else {
            print_lines(follower)?
        }
        found = inspect_any(args.plan.as_deref(), context)?;
    }
    match args.json {
        true => out::raw(report::status_json(&found.board)),
        false => out::say(report::status(&found.board, &plan_argument)),
    }
    Ok(ExitCode::SUCCESS)
}

/// For a `[PLAN]` argument: with none and no `plan.toml`, the plan last run will do.
pub(super) fn inspect_any(plan: Option<&Path>, context: &Context) -> Result<Inspection> {
    inspect(
        plan.or(Some(Path::new("plan.toml")).filter(|plan| plan.exists())),
        context,
    )
}

/// For `--plan`: by default the plan last run here.
pub(super) fn inspect(plan: Option<&Path>, context: &Context) -> Result<Inspection> {
    let found = commands::inspect(context.plan_or_last(plan), &context.dir, plan)?;
    if found.is_plan_broken {
        out::aside(warning(
            "the plan no longer loads, so this is how it stood when last run; `fanout check` says why",
        ));
    }
    Ok(found)
}

fn watch(mut follower: Follower) -> io::Result<()> {
    let (stop, stopper) = io::pipe()?;
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::low_level::pipe::register(signal, stopper.try_clone()?)?;
    }
    live::watch(&mut follower, Viewer::Watcher, &stop)
}

fn print_lines(mut follower: Follower) -> io::Result<()> {
    let mut update = follower.update()?;
    // With no run going on, the last one's lines are no news.
    update.records.retain(|_| update.live);
    loop {
        update
            .records
            .iter()
            .filter_map(report::line)
            .for_each(out::say);
        if !update.live || !live::is_still_read() {
            return Ok(());
        }
        update = follower.update()?;
    }
}
