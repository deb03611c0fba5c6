//! What can be known about an agent before it is started.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use super::facts;
use crate::model::{AgentKind, AgentName, AgentSpec, Cli, CommandLine, Prices};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("agent `{agent}` {fault}\n{mend}")]
pub struct Error {
    pub agent: AgentName,
    pub fault: String,
    pub mend: String,
}

/// The agent of a plan that names none.
pub fn first_on_path() -> Option<Cli> {
    Cli::ALL
        .into_iter()
        .find(|cli| which::which(cli.name()).is_ok())
}

/// Refuses an agent that cannot start, or that would ignore a setting or a limit. Starts nothing.
pub fn preflight(spec: &AgentSpec, cost_limit: bool, token_limit: bool) -> Result<(), Error> {
    is_installed(spec).and_then(|()| keeps_to_plan(spec, cost_limit, token_limit))
}

/// The half of [`preflight`] that depends on the machine.
pub fn is_installed(spec: &AgentSpec) -> Result<(), Error> {
    match &spec.kind {
        AgentKind::Cli(cli) => locate(spec, *cli).map(drop),
        // A program with a slash is found from the worktree, where `setup` may yet create it.
        AgentKind::Command(CommandLine::Argv(argv))
            if let Some(program) = argv.first().filter(|program| !program.contains('/'))
                && find(spec, program.as_ref()).is_none() =>
        {
            Err(error(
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
    let refuse = |fault: &str, mend: &str| Err(error(spec, fault, mend));
    match &spec.kind {
        AgentKind::Cli(cli) => {
            if spec.effort.is_some() && !facts(*cli).takes_effort {
                return refuse(
                    &format!("has `effort`, but {} has no such setting", cli.name()),
                    "Remove it.",
                );
            }
            if cost_limit && !facts(*cli).reports_cost && spec.prices.is_none() {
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

/// The CLI's executable.
pub fn locate(spec: &AgentSpec, cli: Cli) -> Result<PathBuf, Error> {
    match &spec.program {
        Some(program) => find(spec, program.as_os_str()).ok_or_else(|| {
            let fault = format!(
                "needs `{}`, which is missing or not executable",
                program.display()
            );
            error(spec, &fault, "Correct its `program`.")
        }),
        None => find(spec, cli.name().as_ref()).ok_or_else(|| {
            let mend = format!(
                "Install it with `npm install -g {}`, or set `program`.",
                facts(cli).package
            );
            error(
                spec,
                &format!("needs `{}`, which is not on PATH", cli.name()),
                &mend,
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

fn error(spec: &AgentSpec, fault: &str, mend: &str) -> Error {
    Error {
        agent: spec.name.clone(),
        fault: fault.to_owned(),
        mend: mend.to_owned(),
    }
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
        let codex = spec(AgentKind::Cli(Cli::Codex));
        assert!(
            preflight(&codex, true, false)
                .unwrap_err()
                .mend
                .contains("prices")
        );
        assert!(preflight(&codex, false, true).is_ok());
        assert!(
            preflight(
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
            preflight(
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
            preflight(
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
        let gemini = spec(AgentKind::Cli(Cli::Gemini));
        let absent = AgentSpec {
            program: None,
            env: [("PATH".into(), "/nowhere".into())].into(),
            ..gemini.clone()
        };
        assert!(
            preflight(&absent, false, false)
                .unwrap_err()
                .mend
                .contains("@google/gemini-cli")
        );
        assert!(
            preflight(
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
