use std::path::PathBuf;
use std::process::ExitCode;

use super::{Context, out};
use crate::report;
use crate::run::Result;

/// Validate a plan, and show how it was read
#[derive(clap::Args)]
pub struct Args {
    /// The plan [default: plan.toml]
    plan: Option<PathBuf>,
    /// Print the units as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let loaded = context.plan(args.plan.as_deref())?.load()?;
    match args.json {
        true => out::raw(report::plan_json(&loaded.plan).map_err(std::io::Error::from)? + "\n"),
        false => out::say(report::plan(&loaded.plan, false)),
    }
    Ok(ExitCode::SUCCESS)
}
