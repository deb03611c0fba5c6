use std::process::ExitCode;

use clap::CommandFactory;

use super::{Cli, out};

/// Print completions for a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fanout completions bash > ~/.local/share/bash-completion/completions/fanout
  fanout completions fish > ~/.config/fish/completions/fanout.fish")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> ExitCode {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "fanout", &mut script);
    out::raw(script);
    ExitCode::SUCCESS
}
