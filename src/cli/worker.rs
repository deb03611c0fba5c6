use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use super::{Context, out};
use crate::model::text::printable;
use crate::run::{self, HostOptions};
use crate::state::Result;

/// Work for a run on another machine: take attempts from the plan's [engine] until stopped
#[derive(clap::Args)]
pub struct Args {
    /// This machine's copy of the plan [default: plan.toml]
    plan: Option<PathBuf>,
    /// Attempts at once [default: the number of cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// What the run calls this machine [default: its host name]
    #[arg(long)]
    name: Option<String>,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let options = HostOptions {
        name: args.name,
        jobs: args.jobs.map(usize::from),
    };
    run::host(context.plan(args.plan.as_deref())?, options, |line| {
        out::say(printable(line))
    })?;
    Ok(ExitCode::SUCCESS)
}
