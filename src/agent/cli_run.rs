//! One run of a coding CLI: its command line from the adapter, its events into a transcript.

use std::io;
use std::ops::ControlFlow;
use std::path::Path;

use super::call::unprepared;
use super::clis::{Brief, Launch, adapter};
use super::inbox::Inbox;
use super::preflight::locate;
use super::transcript::Transcript;
use super::usage_file::UsageFile;
use super::{AgentEnding, Call, Reply, Role, draft, facts, fault, prompt, verdict};
use crate::model::{Cli, ProviderFault, Usage};
use crate::process::{self, Program};
use crate::sandbox::CliFolders;

/// A CLI that fails this often before its first event is set up wrongly, and would fail for every unit.
const STARTS: usize = 3;

const UNPRICED: &str = "it knows no price for its model, so `limits.cost_usd` cannot hold; give the agent `prices` in the plan";

pub(super) fn run(call: &Call, inbox: &Inbox, cli: Cli) -> Result<Reply, process::Error> {
    let dead = |cause: &str| {
        Reply::of_model(
            AgentEnding::Provider(fault::dead(cause)),
            String::new(),
            Usage::default(),
        )
    };
    let executable = match locate(call.spec, cli) {
        Ok(executable) => executable,
        // It was there when the run began.
        Err(gone) => return Ok(dead(&gone.to_string())),
    };
    let launch = launch(call, inbox, cli).map_err(unprepared)?;
    // If it names a file in there, the fault may be this unit's alone.
    let tree = format!("{}/", call.sandbox.workdir(call.place).display());
    let mut cause = String::new();
    for _ in 0..STARTS {
        let (reply, has_begun) = start(call, inbox, cli, &executable, &launch)?;
        match &reply.ending {
            AgentEnding::Failed {
                code: Some(1..),
                output,
                ending,
            } if !has_begun && !output.contains(&tree) => {
                cause = format!(
                    "{} {ending} as it started: {}",
                    cli.name(),
                    fault::gist(output)
                );
            }
            _ => return Ok(reply),
        }
    }
    Ok(dead(&cause))
}

fn launch(call: &Call, inbox: &Inbox, cli: Cli) -> io::Result<Launch> {
    let (spec, tree) = (call.spec, call.sandbox.workdir(call.place));
    let prompt = match call.role {
        Role::Worker => call.prompt.to_owned(),
        Role::Reviewer | Role::Planner => {
            // Some are started outside it, to keep its files from instructing them.
            let place = format!(
                "\nThe working tree is `{}`. Use absolute paths to read it.\n",
                tree.display()
            );
            inbox.fit(call.prompt, prompt::CHANGE_HEADING)? + &place
        }
    };
    adapter(cli).launch(&Brief {
        spec,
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
        budget_usd: call.budget_usd.filter(|_| spec.prices.is_none()),
        sandbox: call.sandbox.mode(),
        users_settings: &|| {
            call.sandbox
                .users_settings(facts(cli).needs, &spec.env)
                .map_err(io::Error::other)
        },
    })
}

/// Also says whether the CLI printed any event.
fn start(
    call: &Call,
    inbox: &Inbox,
    cli: Cli,
    executable: &Path,
    launch: &Launch,
) -> Result<(Reply, bool), process::Error> {
    let (spec, adapter) = (call.spec, adapter(cli));
    let stdin = inbox.stdin(&launch.stdin).map_err(unprepared)?;
    let argv = [executable.into()]
        .into_iter()
        .chain(launch.args.clone())
        .chain(spec.args.iter().map(Into::into));
    let own_env = launch
        .env
        .iter()
        .filter(|(name, _)| !spec.env.contains_key(*name));
    let env = own_env
        .chain(&launch.merged_env)
        .map(|(name, value)| (name.into(), value.clone()))
        .collect();
    let mut session = call.enter(Some(cli), launch.settings.clone())?;

    let folders = session.cli_folders();
    let (mut transcript, mut tally) = (
        Transcript::default(),
        UsageFile::new(folders.as_ref().map(|folders| folders.own.clone())),
    );
    let tree_prefix = format!("{}/", session.dir().display());
    let mut on_line = |line: &[u8]| {
        transcript.take_line(adapter, line);
        tally.catch_up(adapter, &mut transcript);
        if let Some(activity) = transcript.activity.take() {
            call.show(&activity.replace(&tree_prefix, ""));
        }
        let spent = transcript.usage(spec.prices).cost_usd;
        if transcript.is_mid_task() && call.budget_usd.is_some_and(|budget| spent > budget) {
            transcript.abandon(ProviderFault::Budget);
        }
        if call.budget_usd.is_some() && transcript.is_unpriced(spec.prices) {
            transcript.abandon(fault::dead(UNPRICED));
        }
        if transcript.abandoned {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let mut finished = call.start(
        &mut session,
        Program::Argv(argv.collect()),
        env,
        &stdin,
        &mut on_line,
    )?;
    tally.catch_up(adapter, &mut transcript);

    if let Some(CliFolders { own, users }) = &folders {
        finished.output = finished
            .output
            .replace(&*own.to_string_lossy(), &users.to_string_lossy());
    }
    let mut ending = match finished.ending {
        process::Ending::Cancelled => AgentEnding::Cancelled,
        _ => transcript.ending(adapter, call.exit(&finished)),
    };
    if let AgentEnding::Provider(ProviderFault::Dead { message }) = &mut ending
        && message != UNPRICED
    {
        *message = match message.to_lowercase().contains("model") {
            true => format!(
                "{message} (see the agent's `model` in the plan, or {})",
                facts(cli).log_in
            ),
            false => format!(
                "{message} (if the log-in is at fault, {})",
                facts(cli).log_in
            ),
        };
    }
    // A secret split between two events gets past the masking of lines.
    let text = call.sandbox.mask(&transcript.text);
    Ok((
        Reply::of_model(ending, text, transcript.usage(spec.prices)),
        transcript.has_begun,
    ))
}
