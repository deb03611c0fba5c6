//! Failures of different units, grouped by what they have in common.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use super::text::{digest, one_line};
use super::{CommandFailure, Failure};

/// A failure with what is particular to one unit (paths, names, numbers) taken out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cause(String);

static PARTICULARS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"\B'[^']*'|"[^"]*"|`[^`]*`|‘[^’]*’|\S*\w[/.]\w\S*|\B/\S+|\b\d+\b"#).ok()
});
static COMPLAINT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i)error|fail|cannot|not found|no such|denied|panic|exception").ok()
});

impl Cause {
    pub fn of(failure: &Failure) -> Self {
        Self(match failure {
            Failure::Worker { ending, output, .. } => match complaint(output) {
                Some(line) => format!("the worker {ending}: {line}"),
                None => format!("the worker {ending}"),
            },
            Failure::GaveUp { reason } => generalise(reason),
            Failure::Scope { violations } => {
                match violations.iter().map(|violation| violation.fault).min() {
                    Some(fault) => format!("a file {fault}"),
                    None => failure.to_string(),
                }
            }
            Failure::Acceptance { failed } => command_cause(failed),
            Failure::Gate { failed, .. } => format!("once merged, {}", command_cause(failed)),
            Failure::Review { reviewer, .. } => format!("{reviewer} rejected it"),
            Failure::Conflict { .. } => "merge conflict".to_owned(),
            Failure::NoChange { .. } | Failure::Cancelled => failure.to_string(),
        })
    }

    /// A short name to type, as in `rerun --cause`.
    pub fn key(&self) -> String {
        digest(&self.0, 6)
    }
}

fn command_cause(failed: &CommandFailure) -> String {
    let is_launcher = |word: &&str| {
        matches!(*word, "!" | "npx" | "env" | "sh" | "bash" | "bunx" | "uvx") || word.contains('=')
    };
    let mut words = failed.command.as_str().split_whitespace();
    let program = words
        .find(|word| !is_launcher(word) && !word.starts_with('-'))
        .unwrap_or("a command");
    let program = one_line(program, 40);
    match complaint(&failed.output) {
        Some(line) => format!(
            "{program}: {}",
            line.trim_start_matches(&format!("{program}: "))
        ),
        None => format!("{program} {}", failed.ending),
    }
}

/// The line of `output` that most likely says what went wrong.
fn complaint(output: &str) -> Option<String> {
    let complains = |line: &&str| COMPLAINT.as_ref().is_some_and(|words| words.is_match(line));
    // What fanout adds about a `!` is the same for every such failure.
    let mut lines = output
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.starts_with("fanout: "));
    let line = lines
        .clone()
        .find(complains)
        .or_else(|| lines.next_back())?;
    Some(
        generalise(line)
            .trim_start_matches(['…', ':', ' '])
            .to_owned(),
    )
}

fn generalise(line: &str) -> String {
    let line = one_line(line, 400);
    one_line(
        &PARTICULARS
            .as_ref()
            .map_or(line.as_str().into(), |found| found.replace_all(&line, "…")),
        100,
    )
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Shell;

    fn cause(command: &str, output: &str) -> String {
        let failed = CommandFailure {
            command: Shell::new(command),
            code: Some(2),
            ending: "exited 2".to_owned(),
            output: output.to_owned(),
            hint: None,
            log: None,
        };
        Cause::of(&Failure::Acceptance { failed }).to_string()
    }

    #[test]
    fn one_fault_in_two_files_has_one_cause() {
        let first = cause(
            "npx tsc src/a.ts",
            "Starting\nsrc/a.ts(3,9): error TS2307: Cannot find module './x'.\n",
        );
        let second = cause(
            "npx tsc lib/b.ts",
            "lib/b.ts(71,2): error TS2307: Cannot find module 'left-pad'.\n",
        );
        assert_eq!(first, "tsc: error TS2307: Cannot find module ….");
        assert_eq!(first, second);
    }

    #[test]
    fn different_faults_stay_apart() {
        assert_ne!(
            cause("tsc", "error TS2307: Cannot find module 'x'"),
            cause("tsc", "error TS7006: 'x' is any")
        );
        assert_eq!(cause("! grep -q x a.js", ""), "grep exited 2");
    }
}
