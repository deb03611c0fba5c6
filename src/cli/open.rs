use std::path::PathBuf;
use std::process::ExitCode;

use super::context::PlanOption;
use super::{Context, out};
use crate::commands::{self, Opened};
use crate::model::text::shell_word;
use crate::state::{self, Result};

/// Check a unit's latest attempt out as an ordinary worktree on a branch, to finish it by hand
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
    let loaded = context.last_plan(args.plan.plan.as_deref())?.load()?;
    let unit = state::find_unit(&loaded.plan, &args.unit)?;
    let Opened {
        path,
        branch,
        existed,
    } = commands::open(&loaded, unit, args.dir)?;
    out::raw([path.as_os_str().as_encoded_bytes(), b"\n"].concat());
    let state = if existed {
        "is as you left it"
    } else {
        "is ready"
    };
    let id = shell_word(loaded.plan.units[unit].id.as_str());
    out::aside(format!(
        "The branch {branch} {state}. Edit the files, commit them or not, and then:\n  fanout submit {id}"
    ));
    Ok(ExitCode::SUCCESS)
}
