use std::path::PathBuf;
use std::process::ExitCode;

use bytesize::ByteSize;

use super::{Context, out};
use crate::commands;
use crate::model::text::{count, printable};
use crate::state::{self, Result};

/// Free disk: worktrees, logs and package caches. Journals and attempts stay
#[derive(clap::Args)]
pub struct Args {
    /// Only this plan's worktrees and logs [default: every plan of the repository]
    #[arg(long, value_name = "PLAN")]
    plan: Option<PathBuf>,
    /// Also delete the refs that keep attempts, except those on their way to the target
    #[arg(long)]
    attempts: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let only = args
        .plan
        .map(|plan| context.plan(Some(&plan)))
        .transpose()?;
    let only = only.map(|located| located.draft.settings().name.clone());
    let cleaned = commands::clean(&state::open_repository(&context.dir)?, only, args.attempts)?;
    let sizes = [
        cleaned.worktree_bytes,
        cleaned.log_bytes,
        cleaned.cache_bytes,
    ];
    let ([worktrees, logs, caches], total) = (sizes.map(ByteSize), ByteSize(sizes.iter().sum()));
    out::say(format!(
        "Freed {total}: worktrees {worktrees}, logs {logs}, caches {caches}."
    ));
    cleaned
        .salvaged
        .iter()
        .for_each(|salvaged| out::say(printable(salvaged)));
    if args.attempts {
        out::say(format!(
            "Deleted the refs of {}.",
            count(cleaned.attempts_dropped, "attempt")
        ));
    }
    if cleaned.attempts_kept > 0 {
        out::say(format!(
            "Kept {} under refs/fanout/.",
            count(cleaned.attempts_kept, "attempt")
        ));
    }
    cleaned
        .running
        .iter()
        .for_each(|plan| out::say(format!("Left the plan {plan} alone: it is running.")));
    Ok(ExitCode::SUCCESS)
}
