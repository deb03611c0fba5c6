use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use include_dir::{Dir, include_dir};

use super::run::{RunFlags, follow};
use super::{Context, out};
use crate::agent::CLIS;
use crate::model::text::shell_word;
use crate::run::Options;
use crate::state::{self, Error, Result};

/// Write a sample repository and plan, and run it. Needs no agent, key or network
#[derive(clap::Args)]
pub struct Args {
    /// A new or empty directory [default: a new one among the temporary files]
    #[arg(id = "into", value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Have this coding agent work and review, in place of the scripts. This costs money
    #[arg(long, value_parser = PossibleValuesParser::new(CLIS.iter().map(|cli| cli.name())))]
    agent: Option<String>,
}

static SAMPLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples/demo");

pub fn run(args: Args) -> Result<ExitCode> {
    let dir = match args.dir {
        Some(dir) => dir,
        None => tempfile::Builder::new()
            .prefix("fanout-demo-")
            .tempdir()?
            .keep(),
    };
    write_sample(&dir, args.agent.as_deref())?;
    let context = Context::enter(Some(&dir))?;
    let who = match &args.agent {
        Some(agent) => format!("{agent} works and reviews"),
        None => {
            "No model is involved: the worker is a sed script and the reviewer a lint".to_owned()
        }
    };
    out::say(format!(
        "The demo moves a small shell project's error messages to one logging module, in eight contracts.\n{who}.\nThe repository is {}\n",
        context.dir.display()
    ));
    let code = follow(
        context.plan(None)?,
        Options::default(),
        RunFlags::default(),
        &context,
    )?;
    let dir = shell_word(&context.dir.to_string_lossy());
    out::say(format!(
        "\nTo look around:\n  cd {dir}\n  fanout show convert-export\n  git log --stat main..fanout/logging"
    ));
    Ok(code)
}

fn write_sample(dir: &Path, agent: Option<&str>) -> Result<()> {
    if std::fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::refused(
            format!("{} is not empty", dir.display()),
            "name a new directory, or none",
        ));
    }
    std::fs::create_dir_all(dir)?;
    SAMPLE.extract(dir)?;
    if let Some(agent) = agent {
        let plan = std::fs::read_to_string(dir.join("plan.toml"))?;
        let [worker, reviewer] = ["worker", "reviewer"].map(|role| format!("{role} = \"{agent}\""));
        let plan = plan
            .replace("worker = \"codemod\"", &worker)
            .replace("reviewer = \"lint\"", &reviewer);
        std::fs::write(dir.join("plan.toml"), plan)?;
    }
    state::init_repository(dir, "A ledger in shell, and a plan to tidy its logging")
}
