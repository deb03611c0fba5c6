use std::path::PathBuf;
use std::process::ExitCode;

use clap::CommandFactory;

use super::{Cli, out};
use crate::state::Result;

/// Print the manual page, or write one for each command
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  fanout man | man -l -\n  fanout man ~/.local/share/man/man1")]
pub struct Args {
    /// Where to write the pages
    #[arg(id = "into", value_name = "DIR")]
    dir: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.dir {
        Some(dir) => std::fs::create_dir_all(&dir)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &dir))?,
        None => {
            let mut page = Vec::new();
            clap_mangen::Man::new(Cli::command()).render(&mut page)?;
            out::raw(page);
        }
    }
    Ok(ExitCode::SUCCESS)
}
