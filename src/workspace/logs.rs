//! Where a plan's logs lie. A log that stayed empty does not exist.

use std::path::{Path, PathBuf};

use crate::model::text::digest;
use crate::model::{AgentName, CommitId, Shell, Stage, UnitId};

#[derive(Clone, Debug)]
pub struct Logs(PathBuf);

impl Logs {
    pub fn new(dir: PathBuf) -> Self {
        Self(dir)
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    /// What the worker, or all of Stage A's commands, printed.
    pub fn stage(&self, unit: &UnitId, r#try: u32, stage: Stage) -> PathBuf {
        self.of_try(unit, r#try, &format!("{stage}.log"))
    }

    pub fn review(&self, unit: &UnitId, r#try: u32, reviewer: &AgentName) -> PathBuf {
        self.of_try(
            unit,
            r#try,
            &format!("review-{}.log", UnitId::new(reviewer.as_str()).slug()),
        )
    }

    pub fn prompt(&self, unit: &UnitId, r#try: u32) -> PathBuf {
        self.of_try(unit, r#try, "prompt.md")
    }

    /// The tool calls that the worker's CLI refused to make, as a paragraph of evidence.
    pub fn denials(&self, unit: &UnitId, r#try: u32) -> PathBuf {
        self.of_try(unit, r#try, "denied.log")
    }

    /// What a command printed outside Stage A. It is kept only if the command failed.
    pub(crate) fn command(&self, commit: &CommitId, command: &Shell) -> PathBuf {
        self.0.join(format!(
            "gate.{}.{}.log",
            commit.short(),
            digest(command.as_str(), 12)
        ))
    }

    fn of_try(&self, unit: &UnitId, r#try: u32, name: &str) -> PathBuf {
        self.0.join(format!("{}.{try}.{name}", unit.slug()))
    }
}
