use std::path::PathBuf;
use std::process::ExitCode;

use super::{Context, out};
use crate::report::{self, Board};
use crate::run::{Loaded, Result};

/// Show where each unit stands, also during a run
#[derive(clap::Args)]
pub struct Args {
    /// The plan [default: plan.toml]
    plan: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let board = board(&context.any_plan(args.plan.as_deref())?.load()?);
    match args.json {
        true => out::raw(report::status_json(&board) + "\n"),
        false => out::say(report::status(&board)),
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) fn board(loaded: &Loaded) -> Board {
    let units = loaded.plan.units.iter().map(|unit| unit.id.clone()).zip(loaded.progress.iter().cloned());
    Board::new(
        loaded.plan.settings.name.clone(),
        loaded.target.to_string(),
        loaded.header.usage,
        units.collect(),
    )
}
