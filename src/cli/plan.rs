use std::path::PathBuf;
use std::process::ExitCode;

use super::{Context, out};
use crate::model::AgentName;
use crate::model::text::printable;
use crate::report;
use crate::run::{self, DraftRequest, Drafted, Result};

/// Have an agent explore the repository and draft a plan. Runs nothing, and overwrites nothing
#[derive(clap::Args)]
pub struct Args {
    /// What is to be done, as you would tell a colleague
    task: String,
    /// The plan to write; its contracts go in contracts/NAME/ beside it
    #[arg(short, long, value_name = "NAME.toml", default_value = "plan.toml")]
    out: PathBuf,
    /// The agent that drafts [default: the first of claude, codex, gemini and opencode on PATH]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The model that it uses
    #[arg(long)]
    model: Option<String>,
    /// Draft with the agents, sandbox and timeout of an existing plan
    #[arg(long, value_name = "PLAN")]
    using: Option<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let Args { task, out: file, agent, model, using } = args;
    let request = DraftRequest { task, out: file.clone(), agent: agent.map(AgentName::new), model, using };
    let (drafted, usage) = run::draft(&context.dir, request, |step| out::aside(step))?;
    if let Some(spending) = report::spending(&usage) {
        out::aside(format!("Drafting: {spending}"));
    }
    let (why, code) = match drafted {
        Drafted::Written(plan) => {
            out::say(report::plan(&plan, false));
            let argument = context.plan_argument(&file);
            let run =
                shlex::try_join(["fanout", "run", &argument].into_iter().filter(|word| !word.is_empty()));
            out::say(format!(
                "\nWrote {} and its contracts. A model chose the commands above, so read them before `{}`.",
                file.display(),
                run.unwrap_or_default()
            ));
            return Ok(ExitCode::SUCCESS);
        }
        Drafted::Failed(why) => (why, 1),
        Drafted::Paused(why) => (why, 3),
        Drafted::Interrupted => ("interrupted".to_owned(), 130),
    };
    out::aside(format!("Nothing was written: {}", printable(&why)));
    Ok(ExitCode::from(code))
}
