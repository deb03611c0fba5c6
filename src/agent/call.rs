//! One run of one agent.

use std::ffi::OsString;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::inbox::Inbox;
use super::preflight::is_free;
use super::transcript::Exit;
use super::{AgentEnding, Reply, cli_run};
use crate::model::text::{excerpt, one_line, printable};
use crate::model::{AgentKind, AgentSpec, Cancel, CommandLine, Usage};
use crate::process::{self, Finished, Job, OnLine, Program};
use crate::sandbox::cli::CliRun;
use crate::sandbox::{Access, AgentAccess, Place, Sandbox, Session};

/// Longer than any of the CLIs lets one shell command run by default.
const SILENCE: Duration = Duration::from_mins(15);
const OUTPUT_BYTES: usize = 8_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Worker,
    Reviewer,
    Planner,
}

pub struct Call<'a> {
    pub spec: &'a AgentSpec,
    pub role: Role,
    pub prompt: &'a str,
    /// `FANOUT_UNIT` and the like. `FANOUT_ROLE` is added.
    pub env: Vec<(OsString, OsString)>,
    pub sandbox: &'a Sandbox,
    /// The prompt and the CLI's settings are written to its inbox.
    pub place: &'a Place,
    pub log: &'a Path,
    pub timeout: Duration,
    /// What is left of the plan's cost limit.
    pub budget_usd: Option<f64>,
    pub cancel: &'a Cancel,
    /// Gets one printable line whenever the agent starts on something else.
    pub on_activity: &'a dyn Fn(&str),
}

pub fn run(call: &Call) -> Result<Reply, process::Error> {
    let inbox = Inbox::new(
        call.place.inbox.clone(),
        call.sandbox.view(&call.place.inbox),
    );
    let mut reply = match &call.spec.kind {
        AgentKind::Command(line) => run_command(call, &inbox, line),
        AgentKind::Cli(cli) => cli_run::run(call, &inbox, cli),
    }?;
    if let AgentEnding::Failed { output, .. } = &mut reply.ending {
        *output = printable(&excerpt(output, OUTPUT_BYTES));
    }
    Ok(reply)
}

fn run_command(call: &Call, inbox: &Inbox, line: &CommandLine) -> Result<Reply, process::Error> {
    let program = match line {
        CommandLine::Shell(shell) => Program::Shell(shell.clone()),
        CommandLine::Argv(argv) => {
            Program::Argv(argv.iter().chain(&call.spec.args).map(Into::into).collect())
        }
    };
    let mut on_line = |line: &[u8]| {
        call.show(&String::from_utf8_lossy(line.get(..1_000).unwrap_or(line)));
        ControlFlow::Continue(())
    };
    let stdin = inbox.stdin(call.prompt).map_err(unprepared)?;
    let finished = call.start(
        &mut call.enter(None)?,
        program,
        Vec::new(),
        &stdin,
        &mut on_line,
    )?;

    let Exit { code, words, .. } = call.exit(&finished);
    let ending = match finished.ending {
        process::Ending::Exited(0) => AgentEnding::Finished,
        process::Ending::Cancelled => AgentEnding::Cancelled,
        _ => {
            let hint = finished
                .hint
                .map(|hint| format!("\n{hint}"))
                .unwrap_or_default();
            AgentEnding::Failed {
                ending: words,
                code,
                output: finished.output.clone() + &hint,
            }
        }
    };
    let usage = if is_free(call.spec) {
        Usage::default()
    } else {
        Usage::UNKNOWN
    };
    Ok(Reply {
        ending,
        text: finished.stdout,
        printed: finished.output,
        usage,
        denied: Vec::new(),
        skills: Vec::new(),
        from_command: true,
    })
}

impl Call<'_> {
    pub(super) fn enter(&self, cli: Option<CliRun>) -> Result<Session, process::Error> {
        let program = match &self.spec.kind {
            AgentKind::Cli(_) => self.spec.program.clone(),
            AgentKind::Command(CommandLine::Argv(argv)) => argv.first().map(PathBuf::from),
            AgentKind::Command(CommandLine::Shell(_)) => None,
        };
        let agent = Some(AgentAccess {
            program: program.filter(|program| program.is_absolute()),
            cli,
            env: self.spec.env.clone(),
            hidden: self.spec.hidden.clone(),
        });
        let access = Access {
            write_tree: self.role == Role::Worker,
            agent,
            is_held_out: false,
        };
        self.sandbox.enter(self.place, &access)
    }

    pub(super) fn start(
        &self,
        session: &mut Session,
        program: Program,
        mut env: Vec<(OsString, OsString)>,
        stdin: &Path,
        on_line: OnLine,
    ) -> Result<Finished, process::Error> {
        let role = match self.role {
            Role::Worker => "worker",
            Role::Reviewer => "reviewer",
            Role::Planner => "planner",
        };
        env.extend(
            self.env
                .iter()
                .cloned()
                .chain([("FANOUT_ROLE".into(), role.into())]),
        );
        session.run(Job {
            program,
            env,
            stdin: Some(stdin),
            log: self.log,
            timeout: self.timeout,
            silence: self.silence(),
            cancel: self.cancel,
            on_line: Some(&mut |line| on_line(line)),
        })
    }

    /// A command may be silent by nature, where a CLI reports every step.
    fn silence(&self) -> Option<Duration> {
        self.spec
            .silence
            .or(matches!(self.spec.kind, AgentKind::Cli(_)).then_some(SILENCE))
    }

    pub(super) fn show(&self, activity: &str) {
        let line = one_line(activity, 120);
        if !line.is_empty() {
            (self.on_activity)(&line);
        }
    }

    pub(super) fn exit<'a>(&self, finished: &'a Finished) -> Exit<'a> {
        use process::Ending::{Exited, Silent, TimedOut};
        let words = match (finished.ending, self.silence()) {
            (TimedOut, _) => format!(
                "timed out after {}",
                humantime::format_duration(self.timeout)
            ),
            (Silent, Some(silence)) => format!(
                "printed nothing for {}",
                humantime::format_duration(silence)
            ),
            (ending, _) => ending.to_string(),
        };
        let code = if let Exited(code) = finished.ending {
            Some(code)
        } else {
            None
        };
        Exit {
            code,
            overdue: matches!(finished.ending, TimedOut | Silent),
            words,
            output: &finished.output,
        }
    }
}

pub(super) fn unprepared(source: io::Error) -> process::Error {
    process::Error::Io {
        action: "prepare the agent's prompt and settings".to_owned(),
        source,
    }
}
