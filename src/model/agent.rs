//! An agent as a plan describes it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AgentName, CliName, Shell};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentSpec {
    pub name: AgentName,
    pub kind: AgentKind,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// Added to the CLI's command line.
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The most runs of this agent at once, as worker and reviewer together.
    pub jobs: Option<usize>,
    /// The CLI's executable, where it is not the usual name on PATH.
    pub program: Option<PathBuf>,
    pub prices: Option<Prices>,
    /// How long the agent may print nothing before it is stopped.
    pub silence: Option<Duration>,
    #[serde(default)]
    pub definition: Definition,
    /// Paths on this machine that a variant keeps from it.
    #[serde(skip)]
    pub hidden: Vec<PathBuf>,
}

/// What an agent takes from its `file`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    pub instructions: String,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub max_turns: Option<u64>,
    /// If set, the only tools that it may have. Any CLI's name for a tool counts.
    pub tools: Option<Vec<String>>,
    pub denied_tools: Vec<String>,
}

impl AgentSpec {
    /// The agent that has a CLI's name, and that a plan can use without defining it.
    pub fn ready_made(cli: &CliName) -> Self {
        Self::new(AgentName::new(cli.as_str()), AgentKind::Cli(cli.clone()))
    }

    /// A contract's `codemod`, which runs as a worker that costs nothing.
    pub fn codemod(command: Shell) -> Self {
        let kind = AgentKind::Command(CommandLine::Shell(command));
        Self {
            prices: Some(Prices {
                input: 0.0,
                output: 0.0,
                cached: None,
            }),
            ..Self::new(AgentName::codemod(), kind)
        }
    }

    /// An agent with no settings of its own.
    pub fn new(name: AgentName, kind: AgentKind) -> Self {
        Self {
            name,
            kind,
            model: None,
            effort: None,
            args: Vec::new(),
            env: BTreeMap::new(),
            jobs: None,
            program: None,
            prices: None,
            silence: None,
            definition: Definition::default(),
            hidden: Vec::new(),
        }
    }

    /// The plan's, else the definition's.
    pub fn model(&self) -> Option<&str> {
        self.model.as_deref().or(self.definition.model.as_deref())
    }

    /// The plan's, else the definition's.
    pub fn effort(&self) -> Option<&str> {
        self.effort.as_deref().or(self.definition.effort.as_deref())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentKind {
    Cli(CliName),
    Command(CommandLine),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandLine {
    Shell(Shell),
    Argv(Vec<String>),
}

/// US dollars per million tokens, for a CLI that reports tokens but no cost.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    /// Defaults to `input`.
    pub cached: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reviewer {
    Agent(AgentName),
    Human,
}

/// A failure of the model's provider, which is never the unit's fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ProviderFault {
    /// A rate limit, a usage limit or an outage: waiting helps.
    Limited {
        message: String,
        until: Option<jiff::Timestamp>,
    },
    /// A dead log-in or an empty account: only the user can help.
    Dead { message: String },
    /// The CLI stopped at the budget that fanout passed down.
    Budget,
}

/// Something a reviewer learned that later workers should know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lesson {
    pub kind: LessonKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LessonKind {
    Pattern,
    Trap,
    MissingRule,
    OutdatedRule,
}

impl std::fmt::Display for ProviderFault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Limited { message, .. } | Self::Dead { message } => f.write_str(message),
            Self::Budget => f.write_str("reached the cost limit"),
        }
    }
}
