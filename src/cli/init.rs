use std::process::ExitCode;

use super::{Context, out};
use crate::commands::{self, Starter};
use crate::state::{self, Result};

/// Write a starter plan, a contract template and a skill for coding agents. Overwrites nothing
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, context: &Context) -> Result<ExitCode> {
    let repo = state::open_repository(&context.dir)?;
    let depth = context
        .dir
        .strip_prefix(repo.root())
        .map_or(0, |below| below.iter().count());
    let up = "../".repeat(depth);
    let on_file = |name: &str, is_new: bool| match is_new {
        true => out::say(format!("wrote {up}{name}")),
        false => out::say(format!("kept  {up}{name}, which is already there")),
    };
    let Starter {
        template,
        is_new,
        test,
    } = commands::init(repo.root(), on_file)?;
    match test {
        _ if !is_new => {}
        Some(test) => out::say(format!("\nNothing will land unless `{test}` passes.")),
        None => {
            out::say("\nFound no one plain test command. Put yours under `checks` in plan.toml.")
        }
    }
    out::say(format!(
        "\nNext, copy {up}{template} for each piece of work, fill it in, and run `fanout check`."
    ));
    Ok(ExitCode::SUCCESS)
}
