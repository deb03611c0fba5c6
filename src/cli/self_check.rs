use std::path::PathBuf;
use std::process::ExitCode;

use super::out;
use crate::agent::prompt;
use crate::model::text::{one_line, some_of};
use crate::stages::SelfCheckOrder;
use crate::state::{Error, Result};

/// For a worker: run Stage A on its files as they are now. Decides nothing
#[derive(clap::Args)]
pub struct Args {
    /// Run the plan's `checks` too
    #[arg(long)]
    all: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let path = |name| std::env::var_os(name).map(PathBuf::from);
    let found = path(SelfCheckOrder::FILE_VARIABLE).zip(path(SelfCheckOrder::TREE_VARIABLE));
    let Some((file, tree)) = found else {
        return Err(Error::refused(
            "`fanout self-check` works only for a worker, through the `fanout` on its PATH",
            "to check your own work on a unit, use `fanout open` and `fanout submit`",
        ));
    };
    let on_start = |command: &crate::model::Shell| {
        out::aside(format!("$ {}", one_line(command.as_str(), 200)))
    };
    let checked = SelfCheckOrder::read(&file)?.run(&tree, args.all, &on_start)?;
    if !checked.restored.is_empty() {
        let files = some_of(&checked.restored, 5);
        out::aside(format!(
            "The commands changed {files}. That has been undone."
        ));
    }
    let Some(failure) = checked.failure else {
        out::say("The change is within its scope, and its commands pass.");
        return Ok(ExitCode::SUCCESS);
    };
    out::say(prompt::evidence(&failure));
    Ok(ExitCode::FAILURE)
}
