use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use super::{Context, out};
use crate::model::Verification;
use crate::model::text::digest;
use crate::state::Result;
use crate::{commands, report};

/// Check a commit against the contracts, from git alone. This is the CI job
#[derive(clap::Args)]
#[command(after_help = "\
Under GitHub Actions it also writes annotations and a step summary.

Examples:
  fanout verify                                HEAD; from the plan's base, the target
  fanout verify --merged-only --junit out.xml  A migration that is still under way")]
pub struct Args {
    /// The plan [default: plan.toml]
    plan: Option<PathBuf>,
    /// The commit to verify
    #[arg(long, value_name = "REV")]
    rev: Option<String>,
    /// Leave out the units whose work has not been merged
    #[arg(long)]
    merged_only: bool,
    /// Also write the results there, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let located = context.plan(args.plan.as_deref())?;
    let plan = located.draft.settings().path.clone();
    let found = commands::verify(located, args.rev.as_deref(), args.merged_only)?;
    let under_actions = std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
    match (args.json, under_actions) {
        (true, _) => out::raw(report::verification_json(&found)),
        (false, false) => out::say(report::verification(&found)),
        (false, true) => {
            // The runner takes orders from what a step prints, and this quotes commands' output.
            let token = digest(format!("{} {}", found.commit, jiff::Timestamp::now()), 32);
            out::say(format!(
                "::stop-commands::{token}\n{}\n::{token}::",
                report::verification(&found)
            ));
            out::raw(report::github_annotations(&found));
        }
    }
    if let Some(file) = &args.junit {
        super::report::write(file, &plan, || report::verification_junit(&found))?;
    }
    add_step_summary(&found)?;
    Ok(ExitCode::from(u8::from(!found.holds())))
}

fn add_step_summary(found: &Verification) -> Result<()> {
    if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
        let mut file = std::fs::File::options()
            .create(true)
            .append(true)
            .open(path)?;
        writeln!(file, "{}", report::verification_markdown(found))?;
    }
    Ok(())
}
