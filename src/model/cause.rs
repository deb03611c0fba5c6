//! Failures of different units, grouped by what they have in common.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use regex::Regex;

use super::output::error_line;
use super::text::{digest, one_line};
use super::{CommandFailure, Failure, UnitId};

/// A failure with what is particular to one unit (paths, names, numbers) taken out. Two are equal if their words
/// are, whatever the punctuation.
#[derive(Clone, Debug)]
pub struct Cause(String);

static PARTICULARS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"\B'[^']*'|"[^"]*"|`[^`]*`|‘[^’]*’|\S*\w[/.]\w\S*|\B/\S+|\b\d+\b"#).ok()
});

impl Cause {
    /// What went wrong, whichever command showed it.
    pub fn of(failure: &Failure) -> Self {
        let program = |command: &str| {
            command
                .split_whitespace()
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        Self::naming_commands(failure, program)
    }

    /// What went wrong, and which criterion showed it.
    pub fn of_unit(unit: &UnitId, failure: &Failure) -> Self {
        match failure.question() {
            Some(question) => Self(without_item(unit, &question)),
            None => Self::naming_commands(failure, |command| criterion(unit, command)),
        }
    }

    /// For grouping what reviewers say.
    pub fn of_finding(message: &str) -> Self {
        Self(generalise(message))
    }

    fn naming_commands(failure: &Failure, name: impl Fn(&str) -> String) -> Self {
        let command = |failed: &CommandFailure| {
            let name = match failed.command.is_held_out() {
                true => "the held-out check".to_owned(),
                false => format!("`{}`", one_line(&name(failed.command.as_str()), 80)),
            };
            match complaint(&failed.output) {
                Some(line) => format!("{name}: {line}"),
                None => format!("{name} {}", failed.ending),
            }
        };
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
            Failure::Acceptance { failed } => command(failed),
            Failure::Gate { failed, .. } => format!("once merged, {}", command(failed)),
            Failure::Review { reviewer, .. } => format!("{reviewer} rejected it"),
            Failure::Conflict { .. } => "merge conflict".to_owned(),
            Failure::OutOfScope { .. }
            | Failure::NoChange { .. }
            | Failure::Cancelled
            | Failure::HeldOut => failure.to_string(),
        })
    }

    /// A short name to type, as in `rerun --cause`.
    pub fn key(&self) -> String {
        digest(self.letters().collect::<String>(), 6)
    }

    fn letters(&self) -> impl Iterator<Item = char> {
        self.0.chars().filter(|c| c.is_alphanumeric() || *c == '!')
    }
}

/// A failure in one line for a later worker, with the error that its command printed.
pub fn headline(failure: &Failure) -> String {
    let failure = failure.for_agents();
    let printed = match &failure {
        Failure::Acceptance { failed } | Failure::Gate { failed, .. } => error_line(&failed.output),
        _ => None,
    };
    match printed {
        Some(line) => format!("{failure}: {}", one_line(line, 200)),
        None => failure.to_string(),
    }
}

/// A command as its contract has it, so that it is the same for every item. Without an item, a file at its end is
/// taken for the unit's own.
fn criterion(unit: &UnitId, command: &str) -> String {
    if unit.as_str().contains(':') {
        return without_item(unit, command);
    }
    let is_a_file = |word: &str| word.contains(['/', '.']) && word.contains(char::is_alphanumeric);
    match command.trim_end().rsplit_once(' ') {
        Some((start, last)) if is_a_file(last) && start.contains(' ') => format!("{start} …"),
        _ => command.to_owned(),
    }
}

/// Puts the placeholders back for the unit's item, wherever it stands as a whole word.
fn without_item(unit: &UnitId, text: &str) -> String {
    let Some((_, item)) = unit.as_str().split_once(':') else {
        return text.to_owned();
    };
    let (dir, name) = item.rsplit_once('/').unwrap_or((".", item));
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let parts = [
        (&*format!("'{}'", item.replace('\'', r"'\''")), "{{item}}"),
        (item, "{{item}}"),
        (&format!("{dir}/{stem}"), "{{dir}}/{{stem}}"),
        (name, "{{name}}"),
    ];
    let mut text = text.to_owned();
    for (value, placeholder) in parts {
        text = replace_word(&text, value, placeholder, "");
    }
    replace_word(&text, stem, "{{stem}}", ".")
}

/// Replaces `word` where it stands alone and `followed_by` comes next.
fn replace_word(text: &str, word: &str, with: &str, followed_by: &str) -> String {
    let is_part_of_a_word = |c: char| c.is_alphanumeric() || c == '{' || c == '}';
    let mut replaced = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(word).filter(|_| !word.is_empty()) {
        let before = &text[..start];
        let after = &text[start + word.len()..];
        if !before.ends_with(is_part_of_a_word)
            && !after.starts_with(is_part_of_a_word)
            && after.starts_with(followed_by)
        {
            replaced.extend([&text[copied..start], with]);
            copied = start + word.len();
        }
    }
    replaced + &text[copied..]
}

fn complaint(output: &str) -> Option<String> {
    let line = generalise(error_line(output)?);
    Some(line.trim_start_matches(['…', ':', ' ']).to_owned())
}

fn generalise(line: &str) -> String {
    let line = one_line(line, 400);
    match PARTICULARS.as_ref() {
        Some(particulars) => one_line(&particulars.replace_all(&line, "…"), 100),
        None => one_line(&line, 100),
    }
}

impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        self.letters().eq(other.letters())
    }
}

impl Eq for Cause {}

impl Hash for Cause {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.letters().for_each(|letter| letter.hash(state));
    }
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

    fn cause(unit: &str, command: &str, output: &str) -> Cause {
        let failed = CommandFailure {
            command: Shell::new(command),
            code: Some(2),
            ending: "exited 2".to_owned(),
            output: output.to_owned(),
            hint: None,
            log: None,
        };
        Cause::of_unit(&UnitId::new(unit), &Failure::Acceptance { failed })
    }

    #[test]
    fn one_fault_in_two_files_has_one_cause() {
        let first = cause(
            "each:src/a.js",
            "timeout 9 tsc src/a.ts",
            "Starting\nsrc/a.ts(3,9): error TS2307: Cannot find module './x'.\n",
        );
        let second = cause(
            "each:lib/b.js",
            "timeout 9 tsc lib/b.ts",
            "lib/b.ts(71,2): error TS2307: Cannot find module 'left-pad', 'x'\n",
        );
        assert_eq!(
            first.to_string(),
            "`timeout 9 tsc {{dir}}/{{stem}}.ts`: error TS2307: Cannot find module …."
        );
        assert_eq!((first.key(), first), (second.key(), second));
    }

    #[test]
    fn different_faults_and_criteria_stay_apart() {
        assert_ne!(
            cause("a", "tsc", "error TS2307: Cannot find module 'x'"),
            cause("a", "tsc", "error TS7006: 'x' is any")
        );
        let silent = |command| cause("each:a.js", command, "");
        assert_ne!(silent("grep -q import a.js"), silent("grep -q export a.js"));
        assert_eq!(
            silent("! grep -q a a.js").to_string(),
            "`! grep -q a {{item}}` exited 2"
        );
    }
}
