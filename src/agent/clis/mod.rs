//! An adapter per coding CLI: how to start it headless, and what its events mean.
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

use serde_json::Value;

use super::Role;
use super::inbox::Inbox;
use super::transcript::Transcript;
use crate::model::{AgentSpec, Cli, ProviderFault, SandboxMode};
use crate::sandbox::cli::Needs;

pub(super) trait Adapter: Sync {
    fn facts(&self) -> Facts;

    fn launch(&self, brief: &Brief) -> io::Result<Launch>;

    /// Whether a log that holds this event is this CLI's.
    fn is_own(&self, event: &Value) -> bool;

    /// Takes in one line of standard output. Unknown events change nothing.
    fn read(&self, event: &Value, transcript: &mut Transcript);

    /// Takes in one line of the file that `read` has named as the transcript's `record`.
    fn read_record(&self, _entry: &Value, _transcript: &mut Transcript) {}

    /// For a run that failed with no fault in its events: one that only its exit code or its log shows.
    fn diagnose(
        &self,
        _transcript: &Transcript,
        _code: Option<i32>,
        _output: &str,
    ) -> Option<ProviderFault> {
        None
    }
}

pub(super) fn adapter(cli: Cli) -> &'static dyn Adapter {
    match cli {
        Cli::Claude => &claude::Claude,
        Cli::Codex => &codex::Codex,
        Cli::Gemini => &gemini::Gemini,
        Cli::Opencode => &opencode::Opencode,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Facts {
    pub needs: &'static Needs,
    /// Its name on npm.
    pub package: &'static str,
    /// The version that `make test-agents` runs.
    pub tested_version: &'static str,
    /// How a user logs in.
    pub log_in: &'static str,
    pub reports_cost: bool,
    pub takes_effort: bool,
}

pub fn facts(cli: Cli) -> Facts {
    adapter(cli).facts()
}

/// What the sandbox must know about each CLI.
pub fn cli_needs() -> Vec<&'static Needs> {
    Cli::ALL.map(|cli| facts(cli).needs).into()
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
    /// Reads the user's settings files for this CLI, the weakest first.
    pub users_settings: &'a dyn Fn() -> io::Result<Vec<Value>>,
}

#[derive(Debug, Default)]
pub(super) struct Launch {
    pub stdin: String,
    pub args: Vec<OsString>,
    /// The agent's `env` overrules these.
    pub env: Vec<(&'static str, OsString)>,
    /// These already hold what the agent's `env` says.
    pub merged_env: Vec<(&'static str, OsString)>,
    /// Takes the place of the user's `settings.json`.
    pub settings: Option<String>,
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

impl Brief<'_> {
    fn settings(&self) -> io::Result<Value> {
        let mut settings = Value::Null;
        (self.users_settings)()?
            .into_iter()
            .for_each(|file| overlay(&mut settings, file));
        Ok(settings)
    }

    /// A variable as the CLI would get it if the adapter did not set it.
    fn users_var(&self, name: &str) -> Option<String> {
        self.spec
            .env
            .get(name)
            .cloned()
            .or_else(|| std::env::var(name).ok())
    }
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
