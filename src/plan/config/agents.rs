//! The `[agents]` tables, and the names that refer to them.

use std::collections::BTreeMap;
use std::path::Path;

use super::definition::{self, DefinitionFile};
use super::keys::AgentKeys;
use super::settings::host_path;
use super::table::Reader;
use super::values::{Spanned, Strings};
use crate::model::{AgentKind, AgentName, AgentSpec, CliName, CommandLine, Reviewer};
use crate::plan::lint::command;
use crate::plan::problem::{Fault, Problems, suggest};
use crate::plan::source::At;

pub type Agents = BTreeMap<AgentName, AgentSpec>;
type Names = Option<At<Vec<At<String>>>>;

const HUMAN: &str = "human";

/// Also returns their definition files, which are read once the base is known.
pub fn read(
    tables: BTreeMap<String, Spanned<AgentKeys>>,
    clis: &[CliName],
    dir: &Path,
    reader: &mut Reader<'_>,
) -> (Agents, BTreeMap<AgentName, DefinitionFile>) {
    let mut agents: Vec<_> = clis.iter().map(AgentSpec::ready_made).collect();
    let mut files = BTreeMap::new();
    for (name, keys) in tables {
        let mut keys = reader.at(keys);
        let file = reader.text(keys.value.file.take());
        let written_for = file
            .as_ref()
            .and_then(|file| definition::cli_of(&file.value, clis));
        agents.push(agent(&name, keys, written_for.clone(), clis, dir, reader));
        if let Some(file) = file
            && let Some(path) = host_path(&file, dir, reader)
        {
            let file = DefinitionFile {
                name: file,
                path,
                written_for,
            };
            files.insert(AgentName::new(name), file);
        }
    }
    let by_name = agents.into_iter().map(|agent| (agent.name.clone(), agent));
    (by_name.collect(), files)
}

fn agent(
    name: &str,
    At { value: keys, place }: At<AgentKeys>,
    cli_of_file: Option<CliName>,
    clis: &[CliName],
    dir: &Path,
    reader: &mut Reader<'_>,
) -> AgentSpec {
    if name == HUMAN {
        reader.problems.add(
            &place,
            "`human` stands for a person's review",
            "give this agent another name",
        );
    }
    let cli_named = |name: &str| clis.iter().find(|cli| cli.as_str() == name).cloned();
    // A faulty agent keeps its name, so that its uses are not reported as well.
    let placeholder = AgentKind::Cli(CliName::new(name));
    let command = keys.command.map(|line| reader.at(line));
    let kind = match (reader.text(keys.kind), command) {
        (Some(_), Some(_)) => Err(Fault::new(
            format!("agent `{name}` has both `kind` and `command`"),
            "keep one; `program` gives a CLI another executable",
        )),
        (None, Some(line)) => command_kind(line, reader),
        (Some(kind), None) => Ok(cli_named(&kind.value)
            .map(AgentKind::Cli)
            .unwrap_or_else(|| {
                let names: Vec<_> = clis.iter().map(CliName::as_str).collect();
                let otherwise = format!("use one of {}, or `command`", names.join(", "));
                let hint = suggest(&kind.value, names, &otherwise);
                reader
                    .problems
                    .add(&kind.place, "`kind` cannot have this value", hint);
                placeholder.clone()
            })),
        (None, None) if reader.has_lost("kind") || reader.has_lost("command") => {
            Ok(placeholder.clone())
        }
        (None, None) => cli_named(name)
            .or(cli_of_file)
            .map(AgentKind::Cli)
            .ok_or_else(|| {
                Fault::new(
                    format!("agent `{name}` needs `kind` or `command`"),
                    "add kind = \"claude\", or command = \"…\"",
                )
            }),
    };
    let kind = reader.problems.take(&place, kind).unwrap_or(placeholder);
    let for_a_cli = keys.model.is_some()
        || keys.effort.is_some()
        || keys.args.is_some()
        || keys.program.is_some();
    if for_a_cli && matches!(kind, AgentKind::Command(_)) {
        let message = "`model`, `effort`, `args` and `program` do nothing for a `command` agent";
        reader
            .problems
            .add(&place, message, "put them in the command");
    }
    let prices = keys.prices.map(|prices| reader.at(prices));
    if let Some(At { value, place }) = &prices
        && ![value.input, value.output, value.cached.unwrap_or(0.0)]
            .iter()
            .all(|n| n.is_finite() && *n >= 0.0)
    {
        reader.problems.add(
            place,
            "a price must be 0 or more",
            "give US dollars per million tokens",
        );
    }
    let program = reader
        .text(keys.program)
        .and_then(|program| match program.value.contains('/') {
            true => host_path(&program, dir, reader),
            false => Some(program.value.into()),
        });
    AgentSpec {
        model: keys.model,
        effort: keys.effort,
        args: reader
            .list(keys.args)
            .into_iter()
            .map(|arg| arg.value)
            .collect(),
        env: keys.env.unwrap_or_default(),
        jobs: keys.jobs.map(|jobs| jobs.small() as usize),
        program,
        prices: prices.map(|prices| prices.value),
        silence: keys.silence.map(|length| length.0),
        ..AgentSpec::new(AgentName::new(name), kind)
    }
}

fn command_kind(line: At<Strings>, reader: &Reader<'_>) -> Result<AgentKind, Fault> {
    let line = match line.value {
        Strings::One(line) => CommandLine::Shell(command::parsed(&line)?),
        Strings::Many(words) if words.is_empty() => {
            return Err(Fault::new("the command is empty", "name a program"));
        }
        Strings::Many(words) => CommandLine::Argv(
            words
                .into_iter()
                .map(|word| reader.at(word).value)
                .collect(),
        ),
    };
    let hint = "an agent finds the item in \"$FANOUT_ITEM\"";
    match &line {
        CommandLine::Shell(line) => command::without_item(line.as_str(), hint)?,
        CommandLine::Argv(words) => command::without_item(&words.concat(), hint)?,
    }
    if let CommandLine::Argv(words) = &line
        && let Some(word) = unfilled_variable(words)
    {
        return Err(Fault::new(
            format!("`{word}` would stay as it is, since a list is run without a shell"),
            "write the command as one string",
        ));
    }
    Ok(AgentKind::Command(line))
}

/// What follows a flag like `-c` may be a shell's script.
fn unfilled_variable(words: &[String]) -> Option<&String> {
    let mut plain = words
        .iter()
        .take_while(|word| !(word.starts_with('-') && word.ends_with('c')));
    plain.find(|word| word.starts_with("$FANOUT_") || word.starts_with("${FANOUT_"))
}

pub fn workers(names: Names, agents: &Agents, problems: &mut Problems) -> Vec<AgentName> {
    listed(names, problems)
        .iter()
        .filter_map(|name| known(name, agents, None, problems))
        .collect()
}

pub fn reviewers(names: Names, agents: &Agents, problems: &mut Problems) -> Vec<Reviewer> {
    let names = listed(names, problems);
    let reviewer = |name: &At<String>| match name.value.as_str() {
        HUMAN => Some(Reviewer::Human),
        _ => known(name, agents, Some(HUMAN), problems).map(Reviewer::Agent),
    };
    names.iter().filter_map(reviewer).collect()
}

fn listed(names: Names, problems: &mut Problems) -> Vec<At<String>> {
    let Some(names) = names else {
        return Vec::new();
    };
    if names.value.is_empty() {
        problems.add(
            &names.place,
            "this list names no agent",
            "name one, or leave the key out; no stage can be turned off",
        );
    }
    names.value
}

fn known(
    name: &At<String>,
    agents: &Agents,
    also: Option<&str>,
    problems: &mut Problems,
) -> Option<AgentName> {
    let found = agents
        .get(name.value.as_str())
        .map(|agent| agent.name.clone());
    if found.is_none() {
        let names: Vec<_> = agents.keys().map(AgentName::as_str).chain(also).collect();
        let otherwise = format!(
            "use one of {}, or define it in an [agents.NAME] table",
            names.join(", ")
        );
        let hint = suggest(&name.value, names, &otherwise);
        problems.add(
            &name.place,
            format!("there is no agent `{}`", name.value),
            hint,
        );
    }
    found
}
