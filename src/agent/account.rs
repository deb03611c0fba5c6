//! Which account pays for an agent's work.

use std::fmt;

use super::Cli;
use crate::model::AgentSpec;
use crate::model::text::one_line;
use crate::sandbox::Host;
use crate::sandbox::cli::UserSetup;

/// The account that the user's interactive CLI would use, unless the plan names a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    pub(super) payer: Payer,
    /// A key that is set, and that the CLI would use only because it runs without a terminal.
    pub(super) unused_key: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Payer {
    /// The log-in that the CLI has stored, such as "Claude max subscription".
    LogIn(String),
    /// The key or token in this variable.
    Variable(String),
    /// Whatever this setting or variable of the CLI selects.
    Setting(String),
    Unknown,
}

impl Account {
    /// `passed` are the names in `sandbox.env`.
    pub fn of(cli: &'static Cli, spec: &AgentSpec, passed: &[String]) -> Self {
        let setup = UserSetup::new(&cli.needs, &Host::current(), &spec.env, passed);
        cli.adapter.account(spec, &setup)
    }
}

impl From<Payer> for Account {
    fn from(payer: Payer) -> Self {
        Self {
            payer,
            unused_key: None,
        }
    }
}

/// Follows the agent's name.
impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let payer = match &self.payer {
            Payer::LogIn(name) => format!("bills your {name}"),
            Payer::Variable(name) => format!("bills the account of {name}"),
            Payer::Setting(name) => format!("bills the account that {name} selects"),
            Payer::Unknown => "has no log-in or key that fanout can see".to_owned(),
        };
        f.write_str(&one_line(&payer, 200))?;
        if let Some(key) = self.unused_key {
            write!(f, ", not {key} (to use that key, add it to `sandbox.env`)")?;
        }
        Ok(())
    }
}
