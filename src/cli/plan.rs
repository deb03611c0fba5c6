use std::path::PathBuf;
use std::process::ExitCode;

use super::{Context, out};
use crate::commands::{self, DraftRequest, Drafted};
use crate::model::AgentName;
use crate::model::text::printable;
use crate::report::{self, Advice};
use crate::state::Result;

/// Have an agent explore the repository and draft a plan. Runs nothing, and overwrites nothing
#[derive(clap::Args)]
pub struct Args {
    /// What is to be done, as you would tell a colleague
    #[arg(required_unless_present = "from")]
    task: Option<String>,
    /// Turn these task files into contracts: Spec Kit, Kiro, OpenSpec, an issue's text
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from: Vec<PathBuf>,
    /// The plan to write; its contracts go in contracts/NAME/ beside it. A starter only gets contracts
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
    let Args {
        task,
        from,
        out: file,
        agent,
        model,
        using,
    } = args;
    let request = DraftRequest {
        task: task.unwrap_or_default(),
        from,
        out: file.clone(),
        agent: agent.map(AgentName::new),
        model,
        using,
    };
    let (drafted, usage) = commands::draft(&context.dir, request, |step| out::aside(step))?;
    if let Some(spending) = report::spending(&usage) {
        out::aside(format!("Drafting: {spending}"));
    }
    let succeed = |plan, written: String| {
        let run = Advice {
            plan: &context.plan_argument(&file),
            live: false,
        }
        .with_plan("run");
        out::say(report::plan(plan, false));
        out::say(format!(
            "\n{written} A model chose the commands above, so read them before `{run}`."
        ));
        Ok(ExitCode::SUCCESS)
    };
    let (why, code) = match &drafted {
        Drafted::Written(plan) => {
            return succeed(plan, format!("Wrote {} and its contracts.", file.display()));
        }
        Drafted::Filled(plan, settings) => {
            if !settings.is_empty() {
                out::say(format!(
                    "The planner suggests these settings. They were not applied:\n{}",
                    printable(settings)
                ));
            }
            return succeed(
                plan,
                format!(
                    "Wrote contracts for {}, which is unchanged.",
                    file.display()
                ),
            );
        }
        Drafted::Failed(why) => (why.as_str(), 1),
        Drafted::Paused(why) => (why.as_str(), 3),
        Drafted::Interrupted => ("interrupted", 130),
    };
    out::aside(format!("Nothing was written: {}", printable(why)));
    Ok(ExitCode::from(code))
}
