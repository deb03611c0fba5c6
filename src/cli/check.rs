use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::AnsiColor;

use super::{Context, out};
use crate::model::text::some_of;
use crate::plan::Plan;
use crate::report::{self, Advice};
use crate::state::{Error, Loaded, Result};
use crate::{commands, run};

/// A rewrite can reveal the next error in the same entry or section.
const MAX_FIX_ROUNDS: usize = 10;

/// Validate a plan, and show how it was read
#[derive(clap::Args)]
pub struct Args {
    /// The plan [default: plan.toml]
    plan: Option<PathBuf>,
    /// Show every unit of a for_each, and not only the first
    #[arg(long)]
    all: bool,
    /// Print the units as JSON
    #[arg(long)]
    json: bool,
    /// Print the graph as a picture
    #[arg(long, value_name = "FORMAT", conflicts_with = "json")]
    graph: Option<Picture>,
    /// Write the items of each for_each beside the plan, for clones that lack the history
    #[arg(long)]
    lock: bool,
    /// Rewrite the entries whose errors have one right answer
    #[arg(long)]
    fix: bool,
    /// Also run the acceptance commands on the base, to find those that pass already or cannot run
    #[arg(long)]
    baseline: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Picture {
    Dot,
    Mermaid,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let loaded = load(&args, context)?;
    let plan = &loaded.plan;
    if plan.settings.engine.is_some() {
        crate::executor::is_built_in()?;
    }
    match args.graph {
        Some(Picture::Dot) => out::raw(report::dot(plan)),
        Some(Picture::Mermaid) => out::raw(report::mermaid(plan)),
        None if args.json => {
            out::raw(report::plan_json(plan).map_err(std::io::Error::from)? + "\n")
        }
        None => out::say(report::plan(plan, args.all)),
    }
    let yellow = AnsiColor::Yellow.on_default().bold();
    if let Some(held_out) = plan.settings.held_out.as_ref().filter(|it| it.is_present) {
        run::held_out::refuse_if_readable(&loaded.repo, plan, held_out)?;
    }
    plan.warnings
        .iter()
        .for_each(|warning| out::aside(format!("{yellow}warning{yellow:#}: {warning}")));
    run::unkept_settings(plan)
        .iter()
        .for_each(|fault| out::aside(report::warning(fault)));
    let advice = Advice {
        plan: &context.plan_argument(&plan.settings.entry),
        live: false,
    };
    let units = plan.units.iter().zip(&loaded.progress);
    let outdated: Vec<_> = units
        .filter(|(unit, progress)| progress.is_outdated(&unit.hash))
        .map(|(unit, _)| &unit.id)
        .collect();
    if let Some(first) = outdated.first() {
        let units = some_of(&outdated, 8);
        let advice = advice.for_outdated(first);
        out::aside(report::warning(&format!(
            "done under a contract that has changed since: {units}. {advice}"
        )));
    }
    if args.lock {
        write_lock(plan, context)?;
    }
    if args.baseline {
        let found = commands::baseline(&loaded)?;
        let show = if args.json || args.graph.is_some() {
            out::aside
        } else {
            out::say
        };
        show(format!("\n{}", report::baseline(&found)));
        if !found.project.is_empty() {
            return Ok(ExitCode::from(2));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// With `--fix`, rewrites and loads again for as long as that corrects something.
fn load(args: &Args, context: &Context) -> Result<Loaded> {
    let mut rounds_left = if args.fix { MAX_FIX_ROUNDS } else { 0 };
    loop {
        let mut located = context.plan(args.plan.as_deref())?;
        if args.lock {
            located.draft = located.draft.renewing_lock();
        }
        let problems = match located.load() {
            Err(Error::Plan(problems)) if rounds_left > 0 => problems,
            loaded => return loaded,
        };
        let fixed = problems.apply_fixes()?;
        if fixed.is_empty() {
            return Err(problems.into());
        }
        for line in fixed {
            out::aside(format!("Fixed {line}"));
        }
        rounds_left -= 1;
    }
}

fn write_lock(plan: &Plan, context: &Context) -> Result<()> {
    let path = plan.write_lock().map_err(|error| {
        Error::refused(
            format!("cannot write the lock: {error}"),
            "it goes in the plan's folder, which must be writable",
        )
    })?;
    out::aside(format!(
        "Wrote {}. Commit it with the plan.",
        path.strip_prefix(&context.dir).unwrap_or(&path).display()
    ));
    Ok(())
}
