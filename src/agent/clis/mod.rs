//! One file for each agent CLI, with everything that fanout knows about it.
//!
//! A worker gets the repository's instructions and skills, but not its hooks. A reviewer gets nothing
//! from the tree unasked, since the worker under review could have written any of it.

mod claude;
mod codex;
mod gemini;
mod opencode;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::io;
use std::path::Path;

use semver::Version;
use serde_json::Value;

use super::fault::Fault;
use super::inbox::Inbox;
use super::transcript::Transcript;
use super::{Account, Role, Tool};
use crate::model::{AgentKind, AgentSpec, CliName, SandboxMode};
use crate::sandbox::cli::{Needs, UserSetup};

/// In the order in which a plan without `worker` looks for them on PATH.
pub static CLIS: &[&Cli] = &[&claude::CLI, &codex::CLI, &gemini::CLI, &opencode::CLI];

pub struct Cli {
    /// Its name on npm.
    pub package: &'static str,
    /// Older versions are refused.
    pub minimum_version: Version,
    /// The version that `make test-agents` runs.
    pub tested_version: Version,
    /// Completes the sentence "To log in, ...".
    pub log_in: &'static str,
    /// The files, in any folder of a repository, from which it takes instructions.
    pub instruction_files: &'static [&'static str],
    pub reports_cost: bool,
    pub takes_effort: bool,
    /// Its names for the tools that a definition can take away.
    pub tools: &'static [(Tool, &'static str)],
    pub needs: Needs,
    pub(super) adapter: &'static dyn Adapter,
}

impl Cli {
    pub fn named(name: &str) -> Option<&'static Self> {
        CLIS.iter().copied().find(|cli| cli.name() == name)
    }

    /// None for a `command` agent.
    pub fn of(spec: &AgentSpec) -> Option<&'static Self> {
        match &spec.kind {
            AgentKind::Cli(name) => Self::named(name.as_str()),
            AgentKind::Command(_) => None,
        }
    }

    /// The name of its executable, of its ready-made agent, and its `kind` in a plan.
    pub fn name(&self) -> &'static str {
        self.needs.name
    }
}

/// What a plan must know about the CLIs.
pub fn cli_names() -> Vec<CliName> {
    CLIS.iter().map(|cli| CliName::new(cli.name())).collect()
}

/// The files from which any CLI takes instructions, each once.
pub fn instruction_files() -> Vec<&'static str> {
    let mut files = Vec::from_iter(CLIS.iter().flat_map(|cli| cli.instruction_files).copied());
    files.sort_unstable_by_key(|file| (file.contains('/'), *file));
    files.dedup();
    files
}

/// What the sandbox must know about the CLIs.
pub fn cli_needs() -> Vec<&'static Needs> {
    CLIS.iter().map(|cli| &cli.needs).collect()
}

/// How to start a CLI without a terminal, and what its events mean.
pub(super) trait Adapter: Sync {
    fn account(&self, spec: &AgentSpec, setup: &UserSetup) -> Account;

    fn launch(&self, brief: &Brief) -> io::Result<Launch>;

    /// Whether a log that holds this event is this CLI's.
    fn is_own(&self, event: &Value) -> bool;

    /// Takes in one line of standard output. Unknown events change nothing.
    fn read(&self, event: &Value, transcript: &mut Transcript);

    /// Takes in one line of the file that `read` has named as the transcript's `record`.
    fn read_record(&self, _entry: &Value, _transcript: &mut Transcript) {}

    /// Takes in all that the CLI printed on both streams, once it has ended.
    fn read_output(&self, _output: &str, _transcript: &mut Transcript) {}

    /// For a run that failed with no fault in its events: one that only its exit code or its log shows.
    fn diagnose(
        &self,
        _transcript: &Transcript,
        _code: Option<i32>,
        _output: &str,
    ) -> Option<Fault> {
        None
    }
}

/// What a command line is built from.
pub(super) struct Brief<'a> {
    pub spec: &'a AgentSpec,
    pub role: Role,
    pub prompt: &'a str,
    /// The worktree, as the agent sees it.
    pub tree: &'a Path,
    /// The worktree, as fanout sees it.
    pub real_tree: &'a Path,
    pub inbox: &'a Inbox,
    /// The shape of the answer, where the role has one.
    pub schema: Option<Value>,
    pub budget_usd: Option<f64>,
    pub sandbox: SandboxMode,
    pub setup: &'a UserSetup,
    pub account: &'a Account,
    /// The tools that the agent's definition takes away.
    pub withheld_tools: &'a [&'static str],
}

#[derive(Debug, Default)]
pub(super) struct Launch {
    pub stdin: String,
    pub args: Vec<OsString>,
    /// The agent's `env` overrules these.
    pub env: Vec<(&'static str, OsString)>,
    /// These already hold what the agent's `env` says.
    pub merged_env: Vec<(&'static str, OsString)>,
    /// Replaces the user's main settings file.
    pub settings: Option<String>,
    /// Arguments that make the CLI refresh its log-in and exit, with no request to a model.
    pub renew_args: Option<Vec<OsString>>,
}

impl Launch {
    fn new(stdin: impl Into<String>, words: &str) -> Self {
        let mut launch = Self {
            stdin: stdin.into(),
            ..Self::default()
        };
        launch.words(words);
        launch
    }

    fn words(&mut self, words: &str) -> &mut Self {
        self.args
            .extend(words.split_whitespace().map(OsString::from));
        self
    }

    fn flag(&mut self, flag: &str, value: impl Into<OsString>) -> &mut Self {
        self.args.extend([flag.into(), value.into()]);
        self
    }

    fn flag_if(&mut self, flag: &str, value: Option<impl Into<OsString>>) -> &mut Self {
        match value {
            Some(value) => self.flag(flag, value),
            None => self,
        }
    }

    fn var(&mut self, name: &'static str, value: impl Into<OsString>) -> &mut Self {
        self.env.push((name, value.into()));
        self
    }
}

/// The user's main settings files, merged.
fn users_settings(setup: &UserSetup) -> io::Result<Value> {
    let mut settings = Value::Null;
    for file in setup.settings_files().map_err(io::Error::other)? {
        overlay(&mut settings, file);
    }
    Ok(settings)
}

/// Lays fanout's settings over a user's own, keeping all that they do not mention.
fn overlay(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

// Events are read leniently, field by field: their shapes drift from one release to the next.

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A tool call in a few words: "Edit src/a.js".
fn tool_call(name: &Value, input: &Value) -> String {
    let keys = [
        "command",
        "file_path",
        "filePath",
        "pattern",
        "dir_path",
        "skill",
        "name",
    ];
    let subject = keys
        .iter()
        .find_map(|key| input[key].as_str())
        .unwrap_or_default();
    format!("{} {subject}", text(name))
}

/// The skills that a tool call loads if it succeeds: through the CLI's tool for that, or by reading a `SKILL.md`.
fn skills_in(cli: &Cli, tool: &Value, input: &Value) -> Vec<String> {
    let is = |wanted| cli.tools.contains(&(wanted, text(tool)));
    let field = |keys: &[&str]| keys.iter().find_map(|key| input[key].as_str());
    if is(Tool::Skill) {
        Vec::from_iter(field(&["skill", "name"]).map(str::to_owned))
    } else if is(Tool::Read) || is(Tool::Shell) {
        skill_files_in(field(&["command", "file_path", "filePath"]).unwrap_or_default())
    } else {
        Vec::new()
    }
}

/// The folders of the `SKILL.md` files that a path or a command names.
fn skill_files_in(text: &str) -> Vec<String> {
    let words = text.split(|c: char| c.is_whitespace() || "'\";|&()".contains(c));
    let folders = words.filter_map(|word| word.strip_suffix("/SKILL.md")?.rsplit('/').next());
    folders.map(str::to_owned).collect()
}

/// The value that follows one of `names` in an agent's `args`.
fn option<'a>(args: &'a [String], names: &[&str]) -> Option<&'a str> {
    let index = args
        .iter()
        .position(|word| names.contains(&word.as_str()))?;
    args.get(index + 1).map(String::as_str)
}
