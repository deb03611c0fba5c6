use std::io::IsTerminal;
use std::process::ExitCode;

use anstyle::Style;

use super::context::PlanOption;
use super::{Context, decide, out};
use crate::commands::Archive;
use crate::commands::requests::waiting_change;
use crate::model::text::{count, printable, shell_word};
use crate::model::{Change, UnitId};
use crate::report::coloured_diff;
use crate::schedule::{Request, UnitIx};
use crate::state::{self, Loaded, Result};

/// Walk through the units that wait for a person's review, each with its contract, evidence and diff
#[derive(clap::Args)]
#[command(
    after_help = "On a terminal it asks for a verdict after each unit. Elsewhere it only prints."
)]
pub struct Args {
    /// Only these: ids of units or contracts, or globs
    #[arg(value_name = "UNIT")]
    units: Vec<String>,
    #[command(flatten)]
    plan: PlanOption,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let located = context.plan_or_last(args.plan.plan.as_deref())?;
    let archive = Archive::of(&located);
    let loaded = located.load()?;
    let units = if args.units.is_empty() {
        (0..loaded.progress.len()).collect()
    } else {
        state::find_units(&loaded.plan, &args.units)?
    };
    let queue: Vec<_> = units
        .into_iter()
        .filter_map(|unit| Some((unit, waiting_change(&loaded, unit).ok()?)))
        .collect();
    out::say(format!("{} to review.", count(queue.len(), "unit")));
    let asks = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    for (unit, change) in queue {
        out::say(case(&loaded, &archive, unit, change)?);
        if !asks {
            out::say(how_to_answer(&loaded.plan.units[unit].id, change));
            continue;
        }
        let commit = change.commit.clone();
        let request = loop {
            match answer("[a]pprove, [r]eject, [s]kip or [q]uit? ").as_deref() {
                Some("a") => break Some(Request::Approve { commit }),
                Some("r") => match answer("What must the next worker do differently? ") {
                    Some(message) if !message.is_empty() => {
                        break Some(Request::Reject { commit, message });
                    }
                    _ => {}
                },
                Some("s") => break None,
                Some("q") | None => return Ok(decide::say_what_follows(&loaded)),
                Some(_) => {}
            }
        };
        request
            .map(|request| decide::send(&loaded, &[(unit, request)]))
            .transpose()?;
    }
    Ok(if asks {
        decide::say_what_follows(&loaded)
    } else {
        ExitCode::SUCCESS
    })
}

fn case(loaded: &Loaded, archive: &Archive, index: UnitIx, change: &Change) -> Result<String> {
    let unit = &loaded.plan.units[index];
    let progress = &loaded.progress[index];
    let bold = Style::new().bold();
    let mut text = format!(
        "\n{bold}{}{bold:#}, attempt {}, commit {}\n\n",
        unit.id,
        progress.attempts(),
        change.commit.short()
    );
    text += &format!(
        "{}\n\n{bold}Passed Stage A{bold:#}\n",
        printable(unit.text().trim())
    );
    text.extend(
        unit.acceptance
            .iter()
            .map(|command| format!("  {}\n", printable(command.as_str()))),
    );
    let history = archive.details(&unit.id, progress)?.history;
    for remark in history
        .get(progress.tries)
        .into_iter()
        .flat_map(|one| one.reviews())
    {
        text += &format!("\n{remark}\n");
    }
    text.extend(
        progress
            .failure
            .iter()
            .map(|failure| format!("\n{bold}The attempt before{bold:#}\n  {failure}\n")),
    );
    Ok(format!(
        "{text}\n{}",
        coloured_diff(&String::from_utf8_lossy(
            &loaded.repo.diff(&change.base, &change.commit)?
        ))
    ))
}

fn how_to_answer(unit: &UnitId, change: &Change) -> String {
    let which = format!(
        "{} --commit {}",
        shell_word(unit.as_str()),
        change.commit.short()
    );
    format!("\n  fanout approve {which}\n  fanout reject {which} -m 'what is wrong'")
}

/// None at the end of input.
fn answer(question: &str) -> Option<String> {
    out::raw(question);
    Some(std::io::stdin().lines().next()?.ok()?.trim().to_owned())
}
