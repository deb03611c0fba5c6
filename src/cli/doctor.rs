use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anstyle::AnsiColor;

use super::{Context, out};
use crate::commands::{self, Diagnosis, Health};
use crate::model::text::printable;
use crate::state::Result;

/// Check git, the sandbox and the agents, and say how to fix what is wrong. Calls no model
#[derive(clap::Args)]
pub struct Args {
    /// The plan whose agents and sandbox must work [default: plan.toml, if there is one]
    plan: Option<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let file = args
        .plan
        .as_deref()
        .or(Some(Path::new("plan.toml")).filter(|plan| plan.exists()));
    let plan = file.map(|file| Ok(context.plan(Some(file))?.load()?.plan));
    let found = commands::diagnose(&context.dir, plan);

    let width = found
        .iter()
        .map(|diagnosis| diagnosis.subject.len())
        .max()
        .unwrap_or(0);
    for Diagnosis {
        subject,
        health,
        text,
    } in &found
    {
        let (word, colour) = match health {
            Health::Good => ("ok", AnsiColor::Green),
            Health::Note => ("note", AnsiColor::Yellow),
            Health::Fault => ("FAULT", AnsiColor::Red),
        };
        let style = colour.on_default();
        let text = printable(text)
            .trim_end()
            .replace('\n', &format!("\n{:7}{:width$}  ", "", ""));
        out::say(format!("{style}{word:7}{style:#}{subject:width$}  {text}"));
    }
    let is_sound = found
        .iter()
        .all(|diagnosis| diagnosis.health != Health::Fault);
    Ok(ExitCode::from(if is_sound { 0 } else { 2 }))
}
