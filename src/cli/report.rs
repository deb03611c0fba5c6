use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::{Context, out, status};
use crate::state::{Error, Result};

/// Write up what a plan's runs did: a web page, a pull request's body, JUnit XML, or the lessons
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fanout report --html report.html                         One page for the morning
  fanout report --markdown | gh pr create --body-file - …  A pull request
  fanout report --lessons > LESSONS.md                     To read, then add to the plan's `context`")]
pub struct Args {
    /// The plan [default: plan.toml]
    plan: Option<PathBuf>,
    /// Write one self-contained web page; - is standard output
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write JUnit XML, a test case for each unit; - is standard output
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print a pull request's body [default, with no other option]
    #[arg(long)]
    markdown: bool,
    /// Print what the reviewers learned, as a file for `context`
    #[arg(long, conflicts_with = "markdown")]
    lessons: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let mut found = status::inspect_any(args.plan.as_deref(), context)?;
    if found.board.live {
        // Only for the contracts and the graph, which the journal lacks. The report can do without.
        found.plan = context
            .plan_or_last(Some(&found.plan_file))
            .and_then(|plan| plan.load())
            .ok()
            .map(|loaded| loaded.plan);
    }
    let plan_history = found.plan_history()?;
    if let Some(file) = &args.html {
        let page = || {
            plan_history.html(
                &found.archive.diffs(&plan_history),
                &context.plan_argument(&found.plan_file),
            )
        };
        write(file, &found.plan_file, page)?;
    }
    if let Some(file) = &args.junit {
        write(file, &found.plan_file, || plan_history.junit())?;
    }
    if args.lessons {
        plan_history.lessons().map_or_else(
            || out::aside("The reviewers have noted no lessons."),
            out::raw,
        );
    } else if args.markdown || (args.html.is_none() && args.junit.is_none()) {
        out::raw(plan_history.markdown(&context.plan_argument(&found.plan_file)));
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) fn write(file: &Path, plan: &Path, text: impl FnOnce() -> String) -> Result<()> {
    if file == "-" {
        out::raw(text());
        return Ok(());
    }
    // `fanout report --html plan.toml` is an easy slip.
    if file.extension() == Some("toml".as_ref())
        || file.canonicalize().is_ok_and(|file| file == plan)
    {
        return Err(Error::refused(
            format!("{} looks like a plan", file.display()),
            "the option takes the file to write, as in `--html report.html`",
        ));
    }
    let written = file
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(file, text()));
    written.map_err(|error| {
        Error::refused(
            format!("cannot write {}: {error}", file.display()),
            "name another file",
        )
    })?;
    out::aside(format!("Wrote {}", file.display()));
    Ok(())
}
