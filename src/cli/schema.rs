use std::process::ExitCode;

use super::out;
use crate::state::Result;

/// Print the JSON Schema of a plan, for editors
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    out::raw(crate::plan::schema(&crate::agent::cli_names()));
    Ok(ExitCode::SUCCESS)
}
