//! Finds the commands in one entry of Acceptance Criteria.
//!
//! A command is a line in a shell fence, or an entry that is one code span, alone or followed by
//! "passes", "succeeds" or "exits 0", or their Chinese forms. A fence with no language counts as a shell fence, and a table's row
//! as an entry. In TOML, every string is a command.

use std::ops::Range;

use super::text::{code_span, is_one_of, undecorated};
use super::{Entry, EntryKind};
use crate::plan::source::Place;
use crate::shell::{self, CommandKind, SyntaxError};

const SHELLS: &str = "sh bash shell zsh console shell-session terminal";
const PASS_WORDS: [&str; 6] = [
    "passes",
    "succeeds",
    "exits 0",
    "通过",
    "成功",
    "退出码为 0",
];
const MAX_COMMAND_LINES: usize = 500;
const MAX_PRELUDE_BYTES: usize = 10_000;

#[derive(Debug)]
pub struct Criterion {
    pub command: String,
    /// The earlier lines of its fence that set up the shell, such as `cd web`.
    pub prelude: String,
    pub place: Place,
    /// Where it is in the contract's text.
    pub span: Range<usize>,
    /// Whether "passes", "succeeds" or "exits 0" follows it.
    pub is_said_to_pass: bool,
    /// The comments next to it in its fence, or the other cells of its row.
    pub remarks: Vec<Remark>,
}

#[derive(Debug)]
pub enum Remark {
    Above(String),
    /// Below it in a fence, or after it in a row.
    Below(String),
    /// Below this command, and directly above the next.
    Between(String),
}

pub fn read(entry: &Entry) -> Vec<Criterion> {
    let criterion = |command: &str, is_said_to_pass| Criterion {
        command: command.strip_prefix("$ ").unwrap_or(command).to_owned(),
        prelude: String::new(),
        place: entry.place.clone(),
        span: entry.span.clone(),
        is_said_to_pass,
        remarks: Vec::new(),
    };
    match &entry.kind {
        EntryKind::Code { language, lines }
            if language.is_empty() || is_one_of(language, SHELLS) =>
        {
            read_fence(entry, lines)
        }
        EntryKind::Code { .. } | EntryKind::Heading => Vec::new(),
        EntryKind::Toml if code_span(&entry.text).is_none() => vec![criterion(&entry.text, false)],
        kind => {
            let text = undecorated(&entry.text);
            let is_emoji = |c: char| !c.is_ascii() && !c.is_alphanumeric();
            let text = text.trim_start_matches(|c| c == ' ' || is_emoji(c));
            let Some((command, length)) = code_span(text) else {
                return Vec::new();
            };
            let rest = &text[length..];
            let (words, cells) = match rest.split_once('|') {
                Some(split) if *kind == EntryKind::Row => split,
                _ => (rest, ""),
            };
            if !says_it_passes(words) && !words.trim_end_matches(['.', '。', ' ']).is_empty() {
                return Vec::new();
            }
            let is_said_to_pass = says_it_passes(words) || cells.split('|').any(says_it_passes);
            let mut criterion = criterion(command, is_said_to_pass);
            if !cells.is_empty() {
                criterion.remarks.push(Remark::Below(cells.to_owned()));
            }
            vec![criterion]
        }
    }
}

fn says_it_passes(words: &str) -> bool {
    let words = words.trim_matches([' ', '#', '.', '。']).to_lowercase();
    PASS_WORDS.contains(&words.as_str())
}

/// Each complete command runs in a shell of its own, after the lines above it that set up the shell.
fn read_fence(entry: &Entry, lines: &[Range<usize>]) -> Vec<Criterion> {
    let source = &entry.place.source;
    let text_of = |line: &Range<usize>| source.text[line.clone()].trim_start();
    // In a transcript, a line without a prompt is output.
    let is_transcript = lines.iter().any(|line| text_of(line).starts_with("$ "));
    let prompt = if is_transcript { "$ " } else { "" };

    let mut criteria: Vec<Criterion> = Vec::new();
    let mut prelude = String::new();
    let mut comments = Vec::new();
    let mut follows_command = false;
    let mut rest = lines;
    while let Some(first) = rest.first() {
        let line = text_of(first);
        let Some(start) = line
            .strip_prefix(prompt)
            .filter(|start| !start.is_empty() && !start.starts_with('#'))
        else {
            if line.is_empty() {
                attach_below(&mut criteria, &mut comments, follows_command);
                follows_command = false;
            } else if line.starts_with('#') || line == "0" {
                // The output `0` says that a search such as `grep -c` should find nothing, which the lint questions.
                comments.push(line.to_owned());
            }
            rest = &rest[1..];
            continue;
        };
        let later = rest[1..].iter().map(|line| &source.text[line.clone()]);
        let (command, more_lines) = whole_command(start, later, is_transcript);
        let span = first.start..rest[more_lines].end;
        rest = &rest[more_lines + 1..];

        // A comment between two commands may be about either.
        if follows_command && let Some(above) = criteria.last_mut() {
            above
                .remarks
                .extend(comments.iter().cloned().map(Remark::Between));
        }
        let script = shell::parse(&command).unwrap_or_default();
        let sets_up = sets_up_the_shell(&script) && prelude.len() < MAX_PRELUDE_BYTES;
        // As the last line, `export A=1 && make` must still run.
        let is_last = rest
            .iter()
            .all(|line| text_of(line).is_empty() || text_of(line).starts_with('#'));
        let is_criterion = !sets_up || (is_last && script.pipelines.len() > 1);
        if is_criterion {
            criteria.push(Criterion {
                command: command.clone(),
                prelude: prelude.clone(),
                place: source.at(span.clone()),
                span,
                is_said_to_pass: script.comments.iter().any(|words| says_it_passes(words)),
                remarks: comments.drain(..).map(Remark::Above).collect(),
            });
        }
        if sets_up {
            prelude.extend([&command, "\n"]);
        }
        follows_command = is_criterion;
    }
    attach_below(&mut criteria, &mut comments, follows_command);
    criteria
}

fn attach_below(criteria: &mut [Criterion], comments: &mut Vec<String>, follows_command: bool) {
    if follows_command && let Some(above) = criteria.last_mut() {
        above.remarks.extend(comments.drain(..).map(Remark::Below));
    }
}

/// The command that starts with `first`, and how many of the `later` lines belong to it.
fn whole_command<'a>(
    first: &str,
    later: impl Iterator<Item = &'a str>,
    is_transcript: bool,
) -> (String, usize) {
    let mut command = first.to_owned();
    let mut count = 0;
    for line in later.take(MAX_COMMAND_LINES) {
        if matches!(shell::parse(&command), Err(SyntaxError::Unfinished(_))) {
            command.push('\n');
        } else if line.trim_start().starts_with('|') || line.trim_start().starts_with("&&") {
            command.push_str(" \\\n");
        } else {
            break;
        }
        match line.strip_prefix("> ") {
            Some(continued) if is_transcript => command.push_str(continued),
            _ => command.push_str(line),
        }
        count += 1;
    }
    (command.trim_end().to_owned(), count)
}

fn sets_up_the_shell(script: &shell::Script<'_>) -> bool {
    let Some(first) = script.commands().next() else {
        return false;
    };
    let is_alone = script.top_level().count() == 1;
    match (first.kind, first.program()) {
        (CommandKind::FunctionDefinition, _) => true,
        (CommandKind::Compound, _) => false,
        // `cd web && npm test` is a check, and its `cd` does not apply to the lines after it.
        (CommandKind::Simple, None | Some("cd" | "pushd" | "popd")) => is_alone,
        (CommandKind::Simple, Some(program)) => {
            is_one_of(program, "export set unset source . shopt trap umask")
        }
    }
}
