use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::{Context, out};
use crate::model::Record;
use crate::model::text::printable;
use crate::plan::{ForgeKind, PrSettings, SliceBy};
use crate::publish::{self, Options, Until};
use crate::report::{self, Totals};
use crate::run::{self, RunResult};
use crate::state::{Loaded, Result, Selection};

/// Cut what has landed into slices, prove each, and open or update a pull request for each
#[derive(clap::Args)]
#[command(after_help = "\
Run it again whenever more has landed or a pull request has merged. The options' defaults are the plan's [pr] table.

Examples:
  fanout pr --no-push    See the slices, as local branches
  fanout pr              Open pull requests, and bring the open ones up to date
  fanout pr --fix        Have workers see to review comments and failed CI jobs")]
pub struct Args {
    /// The plan [default: plan.toml]
    plan: Option<PathBuf>,
    /// What the units of one slice have in common [default: owner with a CODEOWNERS file, else all]
    #[arg(long)]
    by: Option<SliceBy>,
    /// Split a slice that would change more files [default: 50]
    #[arg(long, value_name = "N")]
    max_files: Option<NonZeroUsize>,
    /// Have at most this many pull requests open [default: 10]
    #[arg(long, value_name = "N")]
    max_open: Option<NonZeroUsize>,
    /// The git remote [default: origin]
    #[arg(long)]
    remote: Option<String>,
    /// The remote's forge [default: from its URL]
    #[arg(long)]
    forge: Option<ForgeKind>,
    /// Stop after the local branches
    #[arg(long)]
    no_push: bool,
    /// Stop after the push
    #[arg(long)]
    no_open: bool,
    /// Open new pull requests as drafts
    #[arg(long)]
    draft: bool,
    /// First give failed CI jobs and unresolved review comments to fresh workers
    #[arg(long, conflicts_with_all = ["no_push", "no_open"])]
    fix: bool,
    /// How often --fix may work on one pull request [default: 3]
    #[arg(long, value_name = "N")]
    fix_rounds: Option<NonZeroU32>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let plan = args.plan.as_deref();
    let plan = plan.or(Some(Path::new("plan.toml")).filter(|plan| plan.exists()));
    let located = context.plan_or_last(plan)?;
    let name = located.draft.settings().name.clone();
    let options = args.options(&located.draft.settings().pr);
    let mut code = 0;
    if args.fix {
        code = fix(plan, &options, context)?;
        if code == INTERRUPTED {
            return Ok(ExitCode::from(code));
        }
    }
    let slices = publish::publish(located, options, say)?;
    match args.json {
        true => out::raw(report::pull_requests_json(&name, &slices)),
        false => out::say(report::pull_requests(&name, &slices)),
    }
    let has_a_problem = slices.iter().any(|slice| slice.problem.is_some());
    Ok(ExitCode::from(code.max(u8::from(has_a_problem))))
}

const INTERRUPTED: u8 = 130;

impl Args {
    fn options(&self, plans: &PrSettings) -> Options {
        Options {
            settings: PrSettings {
                by: self.by.or(plans.by),
                max_files: self.max_files.map_or(plans.max_files, NonZeroUsize::get),
                max_open: self.max_open.map_or(plans.max_open, NonZeroUsize::get),
                fix_rounds: self.fix_rounds.map_or(plans.fix_rounds, NonZeroU32::get),
                remote: self.remote.clone().unwrap_or_else(|| plans.remote.clone()),
                forge: self.forge.or(plans.forge),
            },
            until: match (self.no_push, self.no_open) {
                (true, _) => Until::Branches,
                (_, true) => Until::Pushed,
                _ => Until::PullRequests,
            },
            is_draft: self.draft,
        }
    }
}

/// Runs the units that have feedback, and returns that run's exit code.
fn fix(plan: Option<&Path>, options: &Options, context: &Context) -> Result<u8> {
    let requests = publish::gather_feedback(context.plan_or_last(plan)?, options.clone(), say)?;
    if requests.is_empty() {
        say("there is nothing new to fix");
        return Ok(0);
    }
    let requests = move |loaded: &Loaded| {
        let find = |(id, request): (crate::model::UnitId, _)| {
            Some((loaded.plan.find(id.as_str())?, request))
        };
        Ok(requests.into_iter().filter_map(find).collect())
    };
    let options = run::Options {
        requests: Some(Box::new(requests)),
        selection: Selection::Requested { and_blocked: false },
        ..run::Options::default()
    };
    let mut totals = Totals::default();
    let mut observe = |record: &Record| {
        totals.record(record);
        report::line(record).into_iter().for_each(out::aside);
    };
    let RunResult {
        loaded, outcome, ..
    } = run::run(context.plan_or_last(plan)?, options, &mut observe)?;
    let plan_argument = context.plan_argument(&loaded.plan.settings.entry);
    let summary = report::summary(&loaded.board(), &totals, &outcome, &plan_argument);
    out::aside(format!("\n{summary}\n"));
    if let Err(error) = run::notify(&loaded, &outcome, &summary) {
        out::error(&error);
    }
    Ok(outcome.exit_code())
}

fn say(text: &str) {
    out::aside(printable(text));
}
