//! How the user has set up one agent CLI: its variables, settings and log-ins.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Needs, settings};
use crate::process::error::Error;
use crate::sandbox::host::{Host, Vars};

pub struct UserSetup {
    needs: &'static Needs,
    /// With the agent's `env` and `from_files` added.
    pub(super) host: Host,
    /// The variables that the CLI's own files set and the environment does not.
    pub(super) from_files: Vars,
    named_by_plan: BTreeSet<String>,
}

impl UserSetup {
    /// `env` is the agent's, and `passed` are the names in `sandbox.env`.
    pub fn new(
        needs: &'static Needs,
        host: &Host,
        env: &BTreeMap<String, String>,
        passed: &[String],
    ) -> Self {
        let mut host = host.with(env);
        let mut from_files = settings::variables(needs, &host);
        from_files.retain(|name, _| !host.vars.contains_key(name));
        host.vars.extend(from_files.clone());
        Self {
            needs,
            host,
            from_files,
            named_by_plan: env.keys().chain(passed).cloned().collect(),
        }
    }

    /// None if the variable is unset or empty.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.host.var(name)?.to_str()
    }

    pub fn is_named_by_plan(&self, variable: &str) -> bool {
        self.named_by_plan.contains(variable)
    }

    /// The variable that makes the CLI log in through a cloud, if one is set.
    pub fn cloud_variable(&self) -> Option<&'static str> {
        let (variable, _) = self.needs.clouds_in_use(&self.host).next()?;
        Some(variable)
    }

    /// The main settings files, from the lowest precedence to the highest.
    pub fn settings_files(&self) -> Result<Vec<Value>, Error> {
        settings::read(self.needs, &self.host)
    }

    /// The file with this name in one of the CLI's folders. Null if it is missing or cannot be parsed.
    pub fn file(&self, name: &str) -> Value {
        let mut places = Vec::new();
        for folder in self.needs.folders {
            places.extend(
                folder
                    .seed_paths(&self.host)
                    .filter(|seed| seed.ends_with(name)),
            );
        }
        if places.is_empty() {
            places.extend(
                self.needs
                    .folders
                    .iter()
                    .map(|folder| folder.path(&self.host).join(name)),
            );
        }
        let found = places.iter().find(|path| path.exists());
        found
            .and_then(|path| settings::parse(path).ok())
            .unwrap_or_default()
    }
}
