use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use super::{Context, out, status};
use crate::model::text::{count, one_line, printable, shell_word};
use crate::state::{Error, Result};
use crate::{commands, report};

/// List what the reviewers learned, or give some of it to later workers
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fanout lessons                                List them, with their numbers
  fanout lessons --add 1,3 --variant lessons    Try two of them with `fanout eval`
  fanout lessons --add 1,3                      Put them into the plan's `context`")]
pub struct Args {
    /// The plan [default: plan.toml]
    plan: Option<PathBuf>,
    /// Write these lessons to a file beside the plan, and add that to its `context`
    #[arg(long, value_name = "N,…", value_delimiter = ',', group = "chosen")]
    add: Vec<NonZeroUsize>,
    /// The same for all of them
    #[arg(long, group = "chosen")]
    all: bool,
    /// Add them only to this variant, which is made if the plan lacks it
    #[arg(long, value_name = "NAME", requires = "chosen")]
    variant: Option<String>,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let found = status::inspect_any(args.plan.as_deref(), context)?;
    let lessons = found.plan_history()?.tally.lessons();
    if lessons.is_empty() && args.add.is_empty() {
        out::aside("The reviewers have noted no lessons.");
        return Ok(ExitCode::SUCCESS);
    }
    if args.add.is_empty() && !args.all {
        for (lesson, number) in lessons.iter().zip(1..) {
            let (kind, text) = (
                report::lesson_kind(lesson.kind),
                one_line(&lesson.text, 1000),
            );
            out::say(format!("{number:>2}. {kind}: {text}"));
        }
        return Ok(ExitCode::SUCCESS);
    }

    let numbered = |number: &NonZeroUsize| {
        lessons.get(number.get() - 1).cloned().ok_or_else(|| {
            Error::refused(
                format!("there is no lesson {number}"),
                "`fanout lessons` lists them",
            )
        })
    };
    let chosen = match args.all {
        true => lessons.clone(),
        false => args.add.iter().map(numbered).collect::<Result<_>>()?,
    };
    let located = context.plan_or_last(Some(&found.plan_file))?;
    let (root, settings) = (located.repo.root(), located.draft.settings());
    let added = commands::add_lessons(root, settings, &chosen, args.variant.as_deref())?;
    for lesson in &chosen {
        out::say(report::lesson_line(lesson));
    }
    let owner = match &args.variant {
        Some(variant) => format!("the variant {}", shell_word(variant)),
        None => "the plan".to_owned(),
    };
    out::say(printable(&format!(
        "Added {} to {}, which is in the `context` of {owner}.",
        count(added.new, "lesson"),
        context.plan_argument(&added.file),
    )));
    Ok(ExitCode::SUCCESS)
}
