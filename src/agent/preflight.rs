//! What can be known about an agent before it is started.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use super::{CLIS, Cli, installed};
use crate::model::{AgentKind, AgentName, AgentSpec, CliName, CommandLine, Prices};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("agent `{agent}` {fault}\n{fix}")]
pub struct Error {
    pub agent: AgentName,
    pub fault: String,
    pub fix: String,
}

impl Error {
    pub(super) fn new(spec: &AgentSpec, fault: &str, fix: &str) -> Self {
        Self {
            agent: spec.name.clone(),
            fault: fault.to_owned(),
            fix: fix.to_owned(),
        }
    }
}

/// The agent of a plan that names none.
pub fn first_on_path() -> Option<&'static Cli> {
    CLIS.iter()
        .copied()
        .find(|cli| which::which(cli.name()).is_ok())
}

/// Refuses an agent that cannot start, or that would ignore a setting or a limit. Calls no model.
pub fn preflight(spec: &AgentSpec, cost_limit: bool, token_limit: bool) -> Result<(), Error> {
    is_installed(spec).and_then(|()| keeps_to_plan(spec, cost_limit, token_limit))
}

/// The half of [`preflight`] that depends on the machine.
pub fn is_installed(spec: &AgentSpec) -> Result<(), Error> {
    match &spec.kind {
        AgentKind::Cli(cli) => installed(spec, cli_of(spec, cli)?).map(drop),
        // A program with a slash is found from the worktree, where `setup` may yet create it.
        AgentKind::Command(CommandLine::Argv(argv))
            if let Some(program) = argv.first().filter(|program| !program.contains('/'))
                && find(spec, program.as_ref()).is_none() =>
        {
            Err(Error::new(
                spec,
                &format!("needs `{program}`, which is not on PATH"),
                "Install it, or give its path.",
            ))
        }
        AgentKind::Command(_) => Ok(()),
    }
}

/// The half of [`preflight`] that depends on the plan alone.
pub fn keeps_to_plan(spec: &AgentSpec, cost_limit: bool, token_limit: bool) -> Result<(), Error> {
    let refuse = |fault: &str, fix: &str| Err(Error::new(spec, fault, fix));
    match &spec.kind {
        AgentKind::Cli(cli) => {
            let cli = cli_of(spec, cli)?;
            if spec.effort.is_some() && !cli.takes_effort {
                return refuse(
                    &format!("has `effort`, but {} has no such setting", cli.name()),
                    "Remove it.",
                );
            }
            if cost_limit && !cli.reports_cost && spec.prices.is_none() {
                return refuse(
                    "reports no cost, so `limits.cost_usd` cannot hold",
                    "Give it `prices = { input = …, output = … }` in dollars per million tokens, or limit `tokens`.",
                );
            }
        }
        AgentKind::Command(_) => {
            if (cost_limit || token_limit) && !is_free(spec) {
                return refuse(
                    "is a command, which reports neither cost nor tokens, so the plan's limit cannot hold",
                    "If it spends nothing, say so with `prices = { input = 0, output = 0 }`. Otherwise limit by `until`.",
                );
            }
        }
    }
    Ok(())
}

/// Fails only for an agent that another version of fanout has described, as on a cluster.
pub(super) fn cli_of(spec: &AgentSpec, name: &CliName) -> Result<&'static Cli, Error> {
    Cli::named(name.as_str()).ok_or_else(|| {
        let fault = format!("needs `{name}`, which this version of fanout cannot drive");
        Error::new(spec, &fault, "Update fanout.")
    })
}

/// The CLI's executable.
pub(super) fn locate(spec: &AgentSpec, cli: &Cli) -> Result<PathBuf, Error> {
    match &spec.program {
        Some(program) => find(spec, program.as_os_str()).ok_or_else(|| {
            let fault = format!(
                "needs `{}`, which is missing or not executable",
                program.display()
            );
            Error::new(spec, &fault, "Correct its `program`.")
        }),
        None => find(spec, cli.name().as_ref()).ok_or_else(|| {
            let fix = format!(
                "Install it with `npm install -g {}`, or set `program`.",
                cli.package
            );
            Error::new(
                spec,
                &format!("needs `{}`, which is not on PATH", cli.name()),
                &fix,
            )
        }),
    }
}

/// Whether the plan declares that the agent spends nothing.
pub(super) fn is_free(spec: &AgentSpec) -> bool {
    matches!(
        spec.prices,
        Some(Prices {
            input: 0.0,
            output: 0.0,
            ..
        })
    )
}

fn find(spec: &AgentSpec, program: &OsStr) -> Option<PathBuf> {
    let path = spec
        .env
        .get("PATH")
        .map(OsString::from)
        .or_else(|| env::var_os("PATH"));
    std::path::absolute(which::which_in(program, path, env::current_dir().ok()?).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Shell;

    fn spec(kind: AgentKind) -> AgentSpec {
        AgentSpec {
            program: Some("/bin/sh".into()),
            ..AgentSpec::new(AgentName::new("a"), kind)
        }
    }

    #[test]
    fn a_limit_needs_something_to_count() {
        let prices = |input| {
            Some(Prices {
                input,
                output: input,
                cached: None,
            })
        };
        let codex = spec(AgentKind::Cli(CliName::new("codex")));
        assert!(
            keeps_to_plan(&codex, true, false)
                .unwrap_err()
                .fix
                .contains("prices")
        );
        assert!(keeps_to_plan(&codex, false, true).is_ok());
        assert!(
            keeps_to_plan(
                &AgentSpec {
                    prices: prices(1.0),
                    ..codex
                },
                true,
                false
            )
            .is_ok()
        );

        let command = spec(AgentKind::Command(CommandLine::Shell(Shell::new("true"))));
        assert!(preflight(&command, false, false).is_ok());
        assert!(preflight(&command, false, true).is_err());
        assert!(
            keeps_to_plan(
                &AgentSpec {
                    prices: prices(1.0),
                    ..command.clone()
                },
                true,
                false
            )
            .is_err()
        );
        assert!(
            keeps_to_plan(
                &AgentSpec {
                    prices: prices(0.0),
                    ..command
                },
                true,
                true
            )
            .is_ok()
        );
    }

    #[test]
    fn a_missing_program_or_an_ignored_setting_is_refused() {
        let gemini = spec(AgentKind::Cli(CliName::new("gemini")));
        let absent = AgentSpec {
            program: None,
            env: [("PATH".into(), "/nowhere".into())].into(),
            ..gemini.clone()
        };
        assert!(
            preflight(&absent, false, false)
                .unwrap_err()
                .fix
                .contains("@google/gemini-cli")
        );
        assert!(
            keeps_to_plan(
                &AgentSpec {
                    effort: Some("high".into()),
                    ..gemini
                },
                false,
                false
            )
            .is_err()
        );
    }
}
