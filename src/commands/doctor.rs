//! Whether this machine can run a plan: git, the sandbox, the agents and any engine.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use crate::agent::{Account, Cli, Reported};
use crate::model::text::count;
use crate::model::{AgentSpec, SandboxMode};
use crate::plan::Plan;
use crate::run::spec;
use crate::sandbox::Sandbox;
use crate::state::{Error, Result, open_repository};
use crate::{agent, executor, git, process};

pub struct Diagnosis {
    pub subject: String,
    pub health: Health,
    /// What was found, and on further lines how to fix it.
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
    if let Some(settings) = valid.map(|plan| &plan.settings.sandbox)
        && let Some(hosts) = &settings.network
    {
        let enforced = Sandbox::probe_settings(settings).map_err(Error::from);
        let text = enforced.map(|()| format!("limited to {}", count(hosts.len(), "host pattern")));
        found.push(Diagnosis::of("network", text, Health::Fault));
    }
    found.extend(agents(valid));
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

fn agents(plan: Option<&Plan>) -> Vec<Diagnosis> {
    let ready_made = Vec::from_iter(agent::cli_names().iter().map(AgentSpec::ready_made));
    let passed = plan.map_or(&[][..], |plan| &plan.settings.sandbox.env);
    let specs: Vec<_> = plan.map_or(ready_made.iter().collect(), |plan| {
        plan.settings.agents.values().collect()
    });
    let check = |spec: &&AgentSpec| {
        let is_used = plan.is_some_and(|plan| spec::employs(plan, &spec.name));
        let limits = plan.filter(|_| is_used).map(|plan| plan.settings.limits);
        let (cost, tokens) = limits.map_or((false, false), |limits| {
            (limits.cost_usd.is_some(), limits.tokens.is_some())
        });
        let described = describe(spec, passed).and_then(|text| {
            agent::keeps_to_plan(spec, cost, tokens).map_err(refusal)?;
            Ok(text)
        });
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

/// `passed` are the names in `sandbox.env`.
fn describe(spec: &AgentSpec, passed: &[String]) -> Result<String> {
    let Some(cli) = Cli::of(spec) else {
        agent::is_installed(spec).map_err(refusal)?;
        return Ok("a command".to_owned());
    };
    let installed = agent::installed(spec, cli).map_err(refusal)?;
    let program = installed.program.display();
    let tested = &cli.tested_version;
    let found = match installed.version {
        Reported::Version(version) if version == *tested => format!("{version} at {program}"),
        Reported::Version(version) => {
            format!("{version} at {program} (fanout is tested with {tested})")
        }
        Reported::Nothing => {
            format!("an unknown version at {program} (fanout is tested with {tested})")
        }
        Reported::Failure(failure) => {
            let fix = format!("Install it again with `npm install -g {}`.", cli.package);
            return Err(Error::refused(failure, fix));
        }
    };
    Ok(format!("{found}\n{}", Account::of(cli, spec, passed)))
}

fn refusal(error: agent::Error) -> Error {
    Error::refused(error.fault, error.fix)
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
