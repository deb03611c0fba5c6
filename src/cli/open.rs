use std::path::PathBuf;
use std::process::ExitCode;

use super::context::PlanOption;
use super::{Context, out};
use crate::commands::{self, Contents, Opened};
use crate::model::Shell;
use crate::model::text::{one_line, printable, shell_word, some_of};
use crate::state::{self, Result};

/// Check a unit's latest attempt out on the current target, as an ordinary worktree with `setup` done, to finish it by hand
#[derive(clap::Args)]
#[command(
    after_help = "Only the path goes to standard output:\n  cd \"$(fanout open upload-client)\""
)]
pub struct Args {
    /// The unit's id
    unit: String,
    /// Where to put the worktree [default: in fanout's state directory]
    #[arg(id = "into", long = "dir", value_name = "DIR")]
    dir: Option<PathBuf>,
    #[command(flatten)]
    plan: PlanOption,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let loaded = context.plan_or_last(args.plan.plan.as_deref())?.load()?;
    let unit = state::find_unit(&loaded.plan, &args.unit)?;
    let on_setup =
        |command: &Shell| out::aside(format!("Running `{}`", one_line(command.as_str(), 160)));
    let Opened {
        path,
        branch,
        contents,
        setup_failure,
    } = commands::open(&loaded, unit, args.dir, on_setup)?;
    out::raw([path.as_os_str().as_encoded_bytes(), b"\n"].concat());
    setup_failure.iter().for_each(out::error);
    let target = shell_word(&loaded.target.branch.to_string());
    let state = match contents {
        Contents::Fresh => "is ready".to_owned(),
        Contents::Conflicts(paths) => format!(
            "is ready, with conflict markers where the attempt clashes with {target}: {}",
            some_of(paths, 10)
        ),
        Contents::Kept => "is as you left it, on the current target".to_owned(),
        Contents::Behind => format!(
            "is as you left it, behind the target. To catch up, commit and `git merge {target}`"
        ),
    };
    let id = shell_word(loaded.plan.units[unit].id.as_str());
    out::aside(printable(&format!(
        "The branch {branch} {state}. Edit the files, commit them or not, and then:\n  fanout submit {id}"
    )));
    Ok(ExitCode::SUCCESS)
}
