//! One run of an agent CLI: its command line from the adapter, its events into a transcript.

use std::ffi::OsString;
use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;

use super::account::Payer;
use super::call::unprepared;
use super::clis::{Brief, Launch};
use super::fault::{self, Cause, Fault};
use super::inbox::Inbox;
use super::preflight::{cli_of, locate};
use super::transcript::{End, Transcript};
use super::usage_file::UsageFile;
use super::{Account, AgentEnding, Call, Cli, Reply, Role, draft, prompt, tools, verdict};
use crate::model::text::one_line;
use crate::model::{CliName, ProviderFault, Usage};
use crate::process::{self, Program};
use crate::sandbox::CliFolders;
use crate::sandbox::Place;
use crate::sandbox::cli::{CliAccess, CliRun, UserSetup};

/// A CLI that fails this often before its first event is set up wrongly, and would fail for every unit.
const STARTS: usize = 3;

/// Everything that is needed to start the CLI.
struct Prepared<'a> {
    call: &'a Call<'a>,
    inbox: &'a Inbox,
    cli: &'static Cli,
    executable: PathBuf,
    account: Account,
    launch: Launch,
}

struct Ran {
    reply: Reply,
    printed_an_event: bool,
}

pub(super) fn run(call: &Call, inbox: &Inbox, name: &CliName) -> Result<Reply, process::Error> {
    let cannot_start = |message: String| {
        let ending = AgentEnding::Provider(ProviderFault::Dead { message });
        Reply::of_model(ending, String::new(), Usage::default())
    };
    let found = cli_of(call.spec, name).and_then(|cli| Ok((cli, locate(call.spec, cli)?)));
    let (cli, executable) = match found {
        Ok(found) => found,
        // It was there when the run began.
        Err(gone) => return Ok(cannot_start(one_line(&gone.to_string(), 400))),
    };
    let setup = call.sandbox.user_setup(&cli.needs, &call.spec.env);
    let account = cli.adapter.account(call.spec, &setup);
    let launch = launch(call, inbox, cli, &setup, &account).map_err(unprepared)?;
    let prepared = Prepared {
        call,
        inbox,
        cli,
        executable,
        account,
        launch,
    };

    // If it names a file in the worktree, the fault may be this unit's alone.
    let tree = format!("{}/", call.sandbox.workdir(&call.place.tree).display());
    let mut cause = String::new();
    for _ in 0..STARTS {
        let ran = prepared.start()?;
        match &ran.reply.ending {
            AgentEnding::Failed {
                code: Some(1..),
                output,
                ending,
            } if !ran.printed_an_event && !output.contains(&tree) => {
                cause = format!("{name} {ending} as it started: {}", fault::gist(output));
            }
            _ => return Ok(ran.reply),
        }
    }
    Ok(cannot_start(one_line(&cause, 400)))
}

fn launch(
    call: &Call,
    inbox: &Inbox,
    cli: &Cli,
    setup: &UserSetup,
    account: &Account,
) -> io::Result<Launch> {
    let tree = call.sandbox.workdir(&call.place.tree);
    let prompt = match call.role {
        Role::Worker => call.prompt.to_owned(),
        Role::Reviewer | Role::Planner => {
            // Some CLIs are started outside the tree, to keep its files from instructing them.
            let place = format!(
                "\nThe working tree is `{}`. Use absolute paths to read it.\n",
                tree.display()
            );
            inbox.fit(call.prompt, prompt::CHANGE_HEADING)? + &place
        }
    };
    cli.adapter.launch(&Brief {
        spec: call.spec,
        role: call.role,
        prompt: &prompt,
        tree: &tree,
        real_tree: &call.place.tree,
        inbox,
        schema: match call.role {
            Role::Worker => None,
            Role::Reviewer => Some(verdict::schema()),
            Role::Planner => Some(draft::schema()),
        },
        budget_usd: call.budget_usd.filter(|_| call.spec.prices.is_none()),
        sandbox: call.sandbox.mode(),
        setup,
        account,
        withheld_tools: &tools::withheld(cli, &call.spec.definition),
    })
}

impl Prepared<'_> {
    fn start(&self) -> Result<Ran, process::Error> {
        let Self { call, launch, .. } = self;
        let adapter = self.cli.adapter;
        let stdin = self.inbox.stdin(&launch.stdin).map_err(unprepared)?;
        let mut session = call.enter(Some(CliRun {
            needs: &self.cli.needs,
            settings: launch.settings.clone(),
            unused_key: self.account.unused_key,
            renew_command: launch.renew_args.as_deref().map(|args| self.command(args)),
        }))?;

        let folders = session.cli().and_then(CliAccess::folders);
        let mut usage_file = UsageFile::new(folders.as_ref().map(|folders| folders.own.clone()));
        let mut transcript = Transcript::default();
        transcript.is_login_renewed = launch.renew_args.is_some();
        let tree_prefix = format!("{}/", session.dir().display());
        let usage_note = Place::usage_note(&call.place.scratch);
        let mut noted = Usage::default();
        let mut on_line = |line: &[u8]| {
            transcript.take_line(adapter, line);
            usage_file.catch_up(adapter, &mut transcript);
            let usage = transcript.usage(call.spec.prices);
            if std::mem::replace(&mut noted, usage) != usage {
                let _ = std::fs::write(&usage_note, serde_json::json!(usage).to_string());
            }
            if let Some(activity) = transcript.activity.take() {
                call.show(&activity.replace(&tree_prefix, ""));
            }
            if let Some(fault) = self.reason_to_stop(&transcript) {
                transcript.abandon(fault);
            }
            if let Some(most) = call.spec.definition.max_turns {
                transcript.limit_turns(most);
            }
            if transcript.abandoned {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let mut argv = self.command(&launch.args);
        argv.extend(call.spec.args.iter().map(OsString::from));
        let mut finished = call.start(
            &mut session,
            Program::Argv(argv),
            self.env(),
            &stdin,
            &mut on_line,
        )?;
        let _ = std::fs::remove_file(&usage_note);
        usage_file.catch_up(adapter, &mut transcript);

        adapter.read_output(&finished.output, &mut transcript);

        if !transcript.has_begun
            && let Some(hint) = &finished.hint
        {
            finished.output += &format!("\n{hint}");
        }
        // Messages about its settings should name the file that the user can edit.
        if let Some(CliFolders { own, users }) = &folders {
            finished.output = finished
                .output
                .replace(&*own.to_string_lossy(), &users.to_string_lossy());
        }
        if session.cli().is_some_and(CliAccess::had_expired_login)
            && let Some(End::Provider(
                fault @ Fault::Fatal {
                    cause: Cause::LogIn,
                    ..
                },
            )) = &mut transcript.end
        {
            let name = self.cli.name();
            *fault = Fault::limited(&format!(
                "its log-in had expired; if this goes on, start `{name}` to renew it"
            ));
        }
        let mut ending = match finished.ending {
            process::Ending::Cancelled => AgentEnding::Cancelled,
            _ => transcript.ending(self.cli, call.exit(&finished)),
        };
        if let AgentEnding::Provider(
            ProviderFault::Limited { message, .. } | ProviderFault::Dead { message },
        ) = &mut ending
            && let Some(hint) = session.network_hint(&finished)
        {
            *message = format!("{hint} The CLI said: {message}");
        }
        // A secret that is split between two events gets past the masking of lines.
        let text = call.sandbox.mask(&transcript.text);
        let mut reply = Reply::of_model(ending, text, transcript.usage(call.spec.prices));
        reply.skills = transcript.skills.iter().cloned().collect();
        for denied in &transcript.denied {
            reply.denied.push(denied.replace(&tree_prefix, ""));
        }
        Ok(Ran {
            reply,
            printed_an_event: transcript.has_begun,
        })
    }

    fn command(&self, args: &[OsString]) -> Vec<OsString> {
        [&[self.executable.clone().into()], args].concat()
    }

    fn env(&self) -> Vec<(OsString, OsString)> {
        let plans = &self.call.spec.env;
        let defaults = self
            .launch
            .env
            .iter()
            .filter(|(name, _)| !plans.contains_key(*name));
        defaults
            .chain(&self.launch.merged_env)
            .map(|(name, value)| (name.into(), value.clone()))
            .collect()
    }

    /// Why the CLI must not go on, although it would.
    fn reason_to_stop(&self, transcript: &Transcript) -> Option<Fault> {
        if let (Payer::LogIn(login), Some(key)) = (&self.account.payer, &transcript.key_variable) {
            let message = format!(
                "it began to bill {key} in place of your {login}; to allow that, add {key} to `sandbox.env`"
            );
            return Some(Fault::fatal(Cause::Other, &message));
        }
        let budget = self.call.budget_usd?;
        let prices = self.call.spec.prices;
        if transcript.is_unpriced(prices) {
            return Some(Fault::fatal(
                Cause::Other,
                "it knows no price for its model, so `limits.cost_usd` cannot hold; give the agent `prices` in the plan",
            ));
        }
        let is_over = transcript.usage(prices).cost_usd > budget;
        (is_over && transcript.is_mid_task()).then_some(Fault::Budget)
    }
}
