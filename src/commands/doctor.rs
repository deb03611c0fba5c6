//! Whether this machine can run a plan: git, the sandbox, the agents and any engine.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rayon::prelude::*;

use crate::model::text::one_line;
use crate::model::{AgentKind, AgentName, AgentSpec, Cli, SandboxMode, Shell};
use crate::plan::Plan;
use crate::run::spec;
use crate::sandbox::Sandbox;
use crate::state::{Error, Result, open_repository};
use crate::{agent, executor, git, process};

pub struct Diagnosis {
    pub subject: String,
    pub health: Health,
    /// What was found, and on further lines any mend.
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Good,
    /// Worth knowing, but it stops no run.
    Note,
    Fault,
}

/// With a plan, the sandbox and the agents that it names are the ones that must work.
pub fn diagnose(dir: &Path, plan: Option<Result<Arc<Plan>>>) -> Vec<Diagnosis> {
    let git = git::check_version().map_err(Error::from);
    let has_git = git.is_ok();
    let mut found = vec![Diagnosis::of("git", git, Health::Fault)];
    if has_git {
        let repo = open_repository(dir).map(|repo| repo.root().display().to_string());
        found.push(Diagnosis::of("repository", repo, Health::Note));
    }
    let valid = plan.as_ref().and_then(|plan| plan.as_ref().ok()).cloned();
    let valid = valid.as_deref();
    let path = |plan: Arc<Plan>| plan.settings.path.display().to_string();
    found.extend(plan.map(|plan| Diagnosis::of("plan", plan.map(path), Health::Fault)));

    let bash = which::which("bash").map(|bash| bash.display().to_string());
    found.push(Diagnosis::of(
        "bash",
        bash.map_err(|_| process::Error::NoBash.into()),
        Health::Fault,
    ));
    found.push(sandbox(
        valid.map_or(SandboxMode::Auto, |plan| plan.settings.sandbox.mode),
    ));
    found.extend(agents(dir, valid));
    if let Some((plan, engine)) =
        valid.and_then(|plan| Some((plan, plan.settings.engine.as_ref()?)))
    {
        let reached = open_repository(dir)
            .and_then(|repo| Ok(executor::probe(&repo, &plan.settings.name, engine)?));
        found.push(Diagnosis::of("engine", reached, Health::Fault));
    }
    found
}

fn sandbox(mode: SandboxMode) -> Diagnosis {
    let note = |text: &str| Diagnosis {
        subject: "sandbox".to_owned(),
        health: Health::Note,
        text: text.to_owned(),
    };
    match Sandbox::probe(mode) {
        Ok(SandboxMode::Off) => note("off: agents can change anything that you can"),
        Ok(SandboxMode::Landlock) if mode == SandboxMode::Auto => {
            let why = Sandbox::probe(SandboxMode::Bubblewrap)
                .err()
                .map(|error| error.to_string());
            note(&format!(
                "landlock, which leaves more open than bubblewrap\n{}",
                why.unwrap_or_default()
            ))
        }
        probed => Diagnosis::of(
            "sandbox",
            probed.map(|mode| mode.to_string()).map_err(Error::from),
            Health::Fault,
        ),
    }
}

fn agents(dir: &Path, plan: Option<&Plan>) -> Vec<Diagnosis> {
    let ready_made =
        Cli::ALL.map(|cli| AgentSpec::new(AgentName::new(cli.name()), AgentKind::Cli(cli)));
    let specs: Vec<_> = plan.map_or(ready_made.iter().collect(), |plan| {
        plan.settings.agents.values().collect()
    });
    let check = |spec: &&AgentSpec| {
        let is_used = plan.is_some_and(|plan| spec::employs(plan, &spec.name));
        let limits = plan.filter(|_| is_used).map(|plan| plan.settings.limits);
        let (cost, tokens) = limits.map_or((false, false), |limits| {
            (limits.cost_usd.is_some(), limits.tokens.is_some())
        });
        let ready = agent::preflight(spec, cost, tokens)
            .map_err(|error| Error::refused(error.fault, error.mend));
        let described = ready.and_then(|()| describe(spec, dir));
        Diagnosis::of(
            spec.name.as_str(),
            described,
            if is_used { Health::Fault } else { Health::Note },
        )
    };
    let mut found: Vec<_> = specs.par_iter().map(check).collect();
    let none_works = found.iter().all(|agent| agent.health != Health::Good);
    if plan.map_or(none_works, |plan| {
        spec::needs_default(plan) && agent::first_on_path().is_none()
    }) {
        let none = Error::refused(
            "no coding CLI works here",
            "Install one of the above, or name `command` agents in the plan.",
        );
        found.push(Diagnosis::of("agents", Err(none), Health::Fault));
    }
    found
}

/// A CLI is asked for its version, which takes no log-in and no model.
fn describe(spec: &AgentSpec, dir: &Path) -> Result<String> {
    let AgentKind::Cli(cli) = spec.kind else {
        return Ok("a command".to_owned());
    };
    let (facts, program) = (agent::facts(cli), agent::locate(spec, cli)?);
    let program = program.to_string_lossy();
    let command = Shell::new(shlex::try_join([&program, "--version"]).unwrap_or_default());
    let ran = process::run_trusted(&command, dir, "", Duration::from_secs(60))?;
    if !ran.passed() {
        let fault = format!("`{command}` {}: {}", ran.ending, one_line(&ran.output, 200));
        return Err(Error::refused(
            fault,
            format!("Install it again with `npm install -g {}`.", facts.package),
        ));
    }
    let version = ran
        .stdout
        .split_whitespace()
        .find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let version = one_line(version.unwrap_or("an unknown version"), 40);
    let tested = facts.tested_version;
    let caveat = if version == tested {
        String::new()
    } else {
        format!(" (fanout is tested with {tested})")
    };
    Ok(format!("{version} at {program}{caveat}"))
}

impl Diagnosis {
    fn of(subject: &str, found: Result<String>, otherwise: Health) -> Self {
        let (health, text) = match found {
            Ok(text) => (Health::Good, text),
            Err(Error::Refused { message, hint }) => (otherwise, format!("{message}\n{hint}")),
            Err(error) => (otherwise, error.to_string()),
        };
        Self {
            subject: subject.to_owned(),
            health,
            text,
        }
    }
}
