use std::io::{self, IsTerminal};
use std::process::ExitCode;

use super::context::PlanOption;
use super::{Context, out, status};
use crate::commands::{Archive, LogReader};
use crate::model::text::printable;
use crate::report::{self, UnitDetails, live};
use crate::run;
use crate::state::{self, Error, Result};

/// Show why a unit stands where it does: attempts, evidence, findings, cost
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("part"), after_help = "\
Examples:
  fanout show upload-client                   What happened, and what to type next
  fanout show src/a.js --diff                 The change of one item of a for_each
  fanout show upload-client --log --try 1     All that its first try printed")]
pub struct Args {
    /// A unit's id, or an item of a for_each
    unit: String,
    /// Print the commit that landed, else the newest change
    #[arg(long, group = "part")]
    diff: bool,
    /// Print what its worker, checks and reviewers printed
    #[arg(long, group = "part")]
    log: bool,
    /// Print what its worker was told, or before any run what it will be told
    #[arg(long, group = "part")]
    prompt: bool,
    /// Take this try, not the newest
    #[arg(
        long = "try",
        visible_alias = "attempt",
        value_name = "N",
        requires = "part"
    )]
    number: Option<u32>,
    /// Go on printing the log until the try ends [default: on a terminal]
    #[arg(short, long, requires = "log")]
    follow: bool,
    #[command(flatten)]
    plan: PlanOption,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let found = status::inspect(args.plan.plan.as_deref(), context)?;
    let archive = &found.archive;
    let unit = found.details(&args.unit)?;
    let number = args.number.unwrap_or(unit.progress.tries);
    let tries = unit.progress.tries;
    if args.number.is_some() && !(1..=tries).contains(&number) {
        let hint = if tries == 0 {
            "no worker has started on it here".to_owned()
        } else {
            format!("its newest is {tries}")
        };
        return Err(Error::refused(
            format!("{} has no try {number}", unit.id),
            hint,
        ));
    }
    let is_terminal = io::stdout().is_terminal();
    match args {
        Args { diff: true, .. } => match archive.diff(&unit, args.number)? {
            diff if diff.is_empty() => {
                out::aside(format!("There is no change to show for {}.", unit.id))
            }
            diff if is_terminal => out::say(report::coloured_diff(&String::from_utf8_lossy(&diff))),
            diff => out::raw(diff),
        },
        Args { prompt: true, .. } if tries == 0 => {
            let loaded = context.plan_or_last(Some(&found.plan_file))?.load()?;
            let unit = state::find_unit(&loaded.plan, unit.id.as_str())?;
            out::raw(printable(&run::preview_prompt(&loaded, unit)?));
        }
        Args { prompt: true, .. } => {
            match std::fs::read(archive.dirs.logs.prompt(&unit.id, number)) {
                Ok(prompt) => out::raw(printable(&String::from_utf8_lossy(&prompt))),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    out::aside(format!("There is no prompt to show for {}.", unit.id))
                }
                Err(error) => return Err(error.into()),
            }
        }
        Args { log: true, .. } => print_log(archive, unit, number, args.follow || is_terminal)?,
        _ => out::say(report::show(
            &unit,
            &context.plan_argument(&found.plan_file),
        )),
    }
    Ok(ExitCode::SUCCESS)
}

fn print_log(archive: &Archive, mut unit: UnitDetails, number: u32, follow: bool) -> Result<()> {
    let mut reader = LogReader::default();
    let mut is_empty = true;
    loop {
        let goes_on = follow && unit.is_running() && unit.progress.tries == number;
        let text = reader.gained(archive, &unit, number, goes_on)?;
        is_empty &= text.is_empty();
        out::raw(text);
        if !goes_on || !live::is_still_read() {
            break;
        }
        unit = archive.details(&unit.id, &unit.progress)?;
    }
    if is_empty {
        out::aside(format!("There is no log to show for {}.", unit.id));
    }
    Ok(())
}
