use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::process::ExitCode;

use super::{Context, out};
use crate::commands::eval::{Eval, Options};
use crate::model::Outcome;
use crate::model::evaluation::Evaluation;
use crate::model::text::printable;
use crate::report::eval as report;
use crate::state::Result;

/// Compare agents, rules and skills on the plan's contracts; merges nothing
#[derive(clap::Args)]
#[command(after_help = "\
Each of the plan's [variants] tries each unit several times. The same command resumes an eval, and pays only for
trials that are new. Progress goes to standard error.

Examples:
  fanout eval --sample 20 --dry-run          See what would run
  fanout eval --sample 20 --html eval.html   A page with a plot and each trial's diff
  fanout eval --fail-if-worse new-rules      For CI")]
pub struct Args {
    /// The plan [default: plan.toml]
    plan: Option<PathBuf>,
    /// How often each variant tries each unit
    #[arg(long, value_name = "N", default_value = "3")]
    trials: NonZeroU32,
    /// Try only the units whose id, contract or item matches
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Try only this many units, from all over the plan
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// Run only this variant; can be repeated
    #[arg(long, value_name = "NAME")]
    variant: Vec<String>,
    /// How many workers run at once [default: the plan's]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Forget the trials of earlier evals, and what they spent
    #[arg(long)]
    fresh: bool,
    /// Say what would run, and stop
    #[arg(long, conflicts_with_all = ["json", "html", "fail_if_worse"])]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write one self-contained web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Exit 1 if another variant is shown to be better than this one
    #[arg(long, value_name = "VARIANT")]
    fail_if_worse: Option<String>,
    /// Count only this variant as that other one
    #[arg(long, value_name = "VARIANT", requires = "fail_if_worse")]
    than: Option<String>,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let located = context.plan(args.plan.as_deref())?;
    let plan_file = located.draft.settings().path.clone();
    let options = Options {
        trials: args.trials.get(),
        only: args.only.clone(),
        sample: args.sample.map(NonZeroUsize::get),
        variants: args.variant.clone(),
        jobs: args.jobs.map(NonZeroUsize::get),
        fresh: args.fresh,
    };
    let mut eval = Eval::prepare(located, options)?;
    for name in args.fail_if_worse.iter().chain(&args.than) {
        eval.require_variant(name)?;
    }
    let agenda = report::agenda(&eval.agenda());
    if args.dry_run {
        out::say(agenda);
        return Ok(ExitCode::SUCCESS);
    }
    out::aside(agenda);
    let outcome = eval.run(&mut |record, trial| {
        report::progress_line(record, trial)
            .into_iter()
            .for_each(out::aside);
    })?;

    let evaluation = eval.evaluate()?;
    let is_page_printed = args.html.as_ref().is_some_and(|file| file == "-");
    if args.json {
        out::raw(report::json(&evaluation));
    } else if !is_page_printed {
        out::say(format!("\n{}", report::results(&evaluation)));
    }
    if let Some(file) = &args.html {
        let page = || report::html(&evaluation, &eval.diffs(&evaluation));
        super::report::write(file, &plan_file, page)?;
    }
    Ok(ExitCode::from(match outcome {
        Outcome::Done | Outcome::Failed => u8::from(is_worse(&args, &evaluation)),
        Outcome::Paused { ref reason } | Outcome::Refused { ref reason } => {
            let reason = printable(reason);
            out::aside(format!(
                "Paused: {reason}\nThe same command goes on from here."
            ));
            outcome.exit_code()
        }
        Outcome::Interrupted => outcome.exit_code(),
    }))
}

/// Whether `--fail-if-worse` applies. If so, says why.
fn is_worse(args: &Args, evaluation: &Evaluation) -> bool {
    let shown = evaluation.comparisons.iter();
    let found = shown
        .filter_map(|it| it.worse_and_better())
        .find(|(worse, better)| {
            args.fail_if_worse.as_deref() == Some(worse.as_str())
                && args
                    .than
                    .as_ref()
                    .is_none_or(|than| than == better.as_str())
        });
    if let Some((worse, better)) = found {
        out::aside(format!("Failed: {worse} is worse than {better}."));
    }
    found.is_some()
}
