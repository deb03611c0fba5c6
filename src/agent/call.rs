//! One run of one agent.

use std::ffi::OsString;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use super::clis::{Brief, adapter};
use super::inbox::Inbox;
use super::preflight::{is_free, locate};
use super::transcript::{Exit, Transcript};
use super::{Ending, Reply, draft, facts, fault, prompt, verdict};
use crate::model::text::{excerpt, one_line, printable};
use crate::model::{AgentKind, AgentSpec, Cancel, Cli, CommandLine, ProviderFault, SandboxMode, Usage};
use crate::process::{self, Access, AgentAccess, Caches, Finished, Job, OnLine, Place, Program, Sandbox};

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
    let inbox = Inbox::new(call.place.inbox.clone(), call.sandbox.view(&call.place.inbox));
    let mut reply = match &call.spec.kind {
        AgentKind::Command(line) => run_command(call, &inbox, line),
        AgentKind::Cli(cli) => run_cli(call, &inbox, *cli),
    }?;
    if let Ending::Failed { output, .. } = &mut reply.ending {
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
    let finished = call.start(AgentAccess::default(), program, Vec::new(), &stdin, &mut on_line)?;

    let Exit { code, words, .. } = call.exit(&finished);
    let ending = match finished.ending {
        process::Ending::Exited(0) => Ending::Finished,
        process::Ending::Cancelled => Ending::Cancelled,
        _ => {
            let hint = finished.hint.map(|hint| format!("\n{hint}")).unwrap_or_default();
            Ending::Failed { ending: words, code, output: finished.output.clone() + &hint }
        }
    };
    let usage = if is_free(call.spec) { Usage::default() } else { Usage::UNKNOWN };
    Ok(Reply { ending, text: finished.stdout, printed: finished.output, usage, from_command: true })
}

fn run_cli(call: &Call, inbox: &Inbox, cli: Cli) -> Result<Reply, process::Error> {
    let (spec, adapter, tree) = (call.spec, adapter(cli), call.sandbox.workdir(call.place));
    let executable = match locate(spec, cli) {
        Ok(executable) => executable,
        // It was there when the run began. Every unit would fail alike.
        Err(gone) => {
            let ending = Ending::Provider(fault::dead(&gone.to_string()));
            return Ok(Reply::of_model(ending, String::new(), Usage::default()));
        }
    };
    let prompt = match call.role {
        Role::Worker => call.prompt.to_owned(),
        Role::Reviewer | Role::Planner => {
            // Some are started outside it, to keep its files from instructing them.
            let place =
                format!("\nThe working tree is `{}`. Use absolute paths to read it.\n", tree.display());
            inbox.fit(call.prompt, prompt::CHANGE_HEADING).map_err(unprepared)? + &place
        }
    };
    let brief = Brief {
        spec,
        role: call.role,
        prompt: &prompt,
        tree: &tree,
        inbox,
        schema: match call.role {
            Role::Worker => None,
            Role::Reviewer => Some(verdict::schema()),
            Role::Planner => Some(draft::schema()),
        },
        budget_usd: call.budget_usd.filter(|_| spec.prices.is_none()),
        confined: call.sandbox.mode() != SandboxMode::Off,
        users_settings: &|| call.sandbox.users_settings(cli, &spec.env).map_err(io::Error::other),
    };
    let launch = adapter.launch(&brief).map_err(unprepared)?;
    let stdin = inbox.stdin(&launch.stdin).map_err(unprepared)?;
    let argv = [executable.into()].into_iter().chain(launch.args).chain(spec.args.iter().map(Into::into));

    let own_env = launch.env.into_iter().filter(|(name, _)| !spec.env.contains_key(*name));
    let env = own_env.chain(launch.merged_env).map(|(name, value)| (name.into(), value)).collect();
    let agent = AgentAccess { cli: Some(cli), settings: launch.settings, ..AgentAccess::default() };

    let mut transcript = Transcript::default();
    let tree_prefix = format!("{}/", tree.display());
    let mut on_line = |line: &[u8]| {
        transcript.take_line(adapter, line);
        if let Some(activity) = transcript.activity.take() {
            call.show(&activity.replace(&tree_prefix, ""));
        }
        let spent = transcript.usage(spec.prices).cost_usd;
        if transcript.is_mid_task() && call.budget_usd.is_some_and(|budget| spent > budget) {
            transcript.abandon(ProviderFault::Budget);
        }
        if transcript.abandoned { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let finished = call.start(agent, Program::Argv(argv.collect()), env, &stdin, &mut on_line)?;

    let mut ending = match finished.ending {
        process::Ending::Cancelled => Ending::Cancelled,
        _ => transcript.ending(adapter, call.exit(&finished)),
    };
    if let Ending::Provider(ProviderFault::Dead { message }) = &mut ending {
        *message = format!("{message} (if the log-in is at fault, {})", facts(cli).log_in);
    }
    // A secret split between two events gets past the masking of lines.
    let text = call.sandbox.mask(&transcript.text);
    Ok(Reply::of_model(ending, text, transcript.usage(spec.prices)))
}

impl Call<'_> {
    fn start(
        &self,
        agent: AgentAccess,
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
        env.extend(self.env.iter().cloned().chain([("FANOUT_ROLE".into(), role.into())]));
        let agent = Some(AgentAccess { env: self.spec.env.clone(), ..agent });
        let access = Access { write_tree: self.role == Role::Worker, caches: Caches::Workers, agent };
        self.sandbox.enter(self.place, &access)?.run(Job {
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
        self.spec.silence.or(matches!(self.spec.kind, AgentKind::Cli(_)).then_some(SILENCE))
    }

    fn show(&self, activity: &str) {
        let line = one_line(activity, 120);
        if !line.is_empty() {
            (self.on_activity)(&line);
        }
    }

    fn exit<'a>(&self, finished: &'a Finished) -> Exit<'a> {
        use process::Ending::{Exited, Silent, TimedOut};
        let words = match (finished.ending, self.silence()) {
            (TimedOut, _) => format!("timed out after {}", humantime::format_duration(self.timeout)),
            (Silent, Some(silence)) => format!("printed nothing for {}", humantime::format_duration(silence)),
            (ending, _) => ending.to_string(),
        };
        let code = if let Exited(code) = finished.ending { Some(code) } else { None };
        Exit { code, overdue: matches!(finished.ending, TimedOut | Silent), words, output: &finished.output }
    }
}

fn unprepared(source: io::Error) -> process::Error {
    process::Error::Io { action: "prepare the agent's prompt and settings".to_owned(), source }
}
