//! The command line: a file for each command, arguments in and text out.

mod check;
mod clean;
mod completions;
mod context;
mod decide;
mod demo;
mod doctor;
mod eval;
mod init;
mod lessons;
mod man;
mod open;
pub mod out;
mod plan;
mod pr;
mod progress;
mod report;
mod rerun;
mod revert;
mod review;
mod run;
mod schema;
mod self_check;
mod show;
mod status;
mod submit;
mod verify;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgAction, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

pub use context::Context;

use crate::state::{Error, Result};

/// Runs coding agents in parallel and merges only what is proven.
#[derive(Parser)]
#[command(name = "fanout", version, max_term_width = 100, after_help = AFTER_HELP)]
pub struct Cli {
    /// Run as if started in this directory
    #[arg(short = 'C', value_name = "DIR", global = true)]
    dir: Option<PathBuf>,
    /// Log what fanout does to standard error; twice for more. RUST_LOG overrides it
    #[arg(short, long, action = ArgAction::Count, global = true)]
    verbose: u8,
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Examples:
  fanout demo                 See a whole run, with no agent, key or network
  fanout init                 Write a starter plan
  fanout check                See how the plan was read
  fanout run --sample 5       Try five units before paying for the rest
  fanout run                  Run the plan, or go on with it

Exit codes:
  0 done   1 a unit was rejected   2 bad plan or surroundings   3 paused   130 interrupted";

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Init(init::Args),
    Plan(plan::Args),
    Check(check::Args),
    Run(run::Args),
    Status(status::Args),
    Show(show::Args),
    Report(report::Args),
    Rerun(rerun::Args),
    Revert(revert::Args),
    Review(review::Args),
    Approve(decide::Approve),
    Reject(decide::Reject),
    Cancel(decide::Cancel),
    Open(open::Args),
    Submit(submit::Args),
    Pr(pr::Args),
    Verify(verify::Args),
    Eval(eval::Args),
    Lessons(lessons::Args),
    Clean(clean::Args),
    Completions(completions::Args),
    Man(man::Args),
    Schema(schema::Args),
    Doctor(doctor::Args),
    SelfCheck(self_check::Args),
    Worker(worker::Args),
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let level = ["off", "fanout=debug", "fanout=trace"][usize::from(cli.verbose).min(2)];
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(level));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(anstream::stderr)
        .log_internal_errors(false)
        .init();
    match Context::enter(cli.dir.as_deref()).and_then(|context| cli.command.run(&context)) {
        Ok(code) => code,
        Err(Error::Stage(crate::stages::Error::Cancelled)) => ExitCode::from(130),
        Err(error) => {
            out::error(&error);
            ExitCode::from(2)
        }
    }
}

impl Command {
    fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Demo(args) => demo::run(args),
            Self::Init(args) => init::run(args, context),
            Self::Schema(args) => schema::run(args),
            Self::Plan(args) => plan::run(args, context),
            Self::Check(args) => check::run(args, context),
            Self::Run(args) => run::run(args, context),
            Self::Status(args) => status::run(args, context),
            Self::Show(args) => show::run(args, context),
            Self::Report(args) => report::run(args, context),
            Self::Rerun(args) => rerun::run(args, context),
            Self::Revert(args) => revert::run(args, context),
            Self::Worker(args) => worker::run(args, context),
            Self::SelfCheck(args) => self_check::run(args),
            Self::Doctor(args) => doctor::run(args, context),
            Self::Review(args) => review::run(args, context),
            Self::Approve(args) => decide::approve(args, context),
            Self::Reject(args) => decide::reject(args, context),
            Self::Cancel(args) => decide::cancel(args, context),
            Self::Open(args) => open::run(args, context),
            Self::Submit(args) => submit::run(args, context),
            Self::Pr(args) => pr::run(args, context),
            Self::Verify(args) => verify::run(args, context),
            Self::Eval(args) => eval::run(args, context),
            Self::Lessons(args) => lessons::run(args, context),
            Self::Clean(args) => clean::run(args, context),
            Self::Completions(args) => Ok(completions::run(args)),
            Self::Man(args) => man::run(args),
        }
    }
}
