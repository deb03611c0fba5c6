//! The commands of a fenced block.

use std::ops::Range;

use super::Criteria;
use crate::plan::contract::Entry;
use crate::plan::contract::entry::is_unwritten;
use crate::plan::contract::template::Template;
use crate::plan::lint::command::{self, Parts};
use crate::plan::lint::phrase::Phrase;
use crate::shell::scan::{self, Broken};

const MOST_LINES: usize = 500;

impl Criteria<'_> {
    /// Each complete command is a check of its own, in its own shell. So a `cd` or `export` goes before each later one.
    pub(super) fn script(&mut self, lines: &[Range<usize>]) {
        let source = self.source;
        let text_of = |line: &Range<usize>| &source.text[line.clone()];
        // In a transcript, a line without a prompt is output.
        let is_transcript = lines.iter().any(|line| text_of(line).starts_with("$ "));
        let (mut state, mut unused_state) = (String::new(), None);
        let (mut lines, mut comments) = (lines.iter().peekable(), Comments::default());
        while let Some(first) = lines.next() {
            let line = text_of(first).trim_start();
            let start = line.strip_prefix(if is_transcript { "$ " } else { "" });
            let Some(start) = start.filter(|start| !start.is_empty() && !start.starts_with('#'))
            else {
                if line.trim_end().is_empty() {
                    self.end_paragraph(&mut comments);
                } else if line.starts_with(['#', '(']) || line == "0" {
                    self.comment(line, &mut comments);
                }
                continue;
            };
            let (mut text, mut span) = (start.to_owned(), first.clone());
            for _ in 0..MOST_LINES {
                let goes_on = |next: &&Range<usize>| {
                    ["|", "&&"]
                        .iter()
                        .any(|operator| text_of(next).trim_start().starts_with(operator))
                };
                let is_unfinished = matches!(
                    scan::scan(&mut Template::literal(&text)),
                    Err(Broken::Unfinished(_))
                );
                let Some(next) = lines.next_if(|next| is_unfinished || goes_on(next)) else {
                    break;
                };
                let line = text_of(next);
                text.extend([
                    if is_unfinished { "\n" } else { " \\\n" },
                    line.strip_prefix("> ")
                        .filter(|_| is_transcript)
                        .unwrap_or(line),
                ]);
                span.end = next.end;
            }
            let place = source.at(span.clone());
            if command::is_sentence(&text) && !is_unwritten(&text) {
                self.problems.add(
                    &place,
                    "this reads as a sentence, and it would be run as a command",
                    "start the line with #, or move it out of the block",
                );
            }
            let (line, words) = command::trailing_words(&text);
            let (check, parts) = (self.checks.len(), Parts::of(&text));
            self.check(line, words, &place);
            self.remark(parts.comment, check..check + 1);
            comments
                .heading
                .drain(..)
                .for_each(|text| self.remark(&text, check..check + 1));
            for (text, above) in comments.unclaimed.drain(..).filter(|_| !parts.is_negated()) {
                self.remark(&text, above..above + 1);
            }
            comments.under = Some(check);
            let entry = Entry {
                command: Some(span),
                ..Entry::new(&format!("{state}{}", text.trim_end()), place)
            };
            unused_state = None;
            if sets_state(&text) && state.len() < 10_000 {
                state = format!("{}\n", entry.text);
                unused_state = Some(entry).filter(|_| text.contains("&&") || text.contains("$("));
            } else {
                self.entries.push(entry);
            }
        }
        self.end_paragraph(&mut comments);
        self.entries.extend(unused_state);
    }

    /// A comment heads the commands below it. Directly under a command, it may give that one's result.
    fn comment(&mut self, text: &str, comments: &mut Comments) {
        static ONLY_A_RESULT: Phrase = Phrase::new(&[r"^\W*?(expect|[-=]>|→|\^|预期|期望)"]);
        let may_be_result = command::is_about_a_result(text) || command::opens_an_expectation(text);
        match comments.under {
            Some(check) if ONLY_A_RESULT.is_in(text) => return self.remark(text, check..check + 1),
            Some(check) if may_be_result => comments.unclaimed.push((text.to_owned(), check)),
            _ => {}
        }
        comments.heading.push(text.to_owned());
    }

    /// At a blank line or the block's end, comments that head nothing speak of the command above.
    fn end_paragraph(&mut self, comments: &mut Comments) {
        if let Some(check) = comments.under.take() {
            comments
                .heading
                .drain(..)
                .for_each(|text| self.remark(&text, check..check + 1));
        }
        comments.unclaimed.clear();
    }
}

#[derive(Default)]
struct Comments {
    /// The check that the next comment would stand directly under.
    under: Option<usize>,
    /// Those since the last command.
    heading: Vec<String>,
    /// Those of them that could as well be the result of a check above.
    unclaimed: Vec<(String, usize)>,
}

fn sets_state(command: &str) -> bool {
    let first = command.split_whitespace().next().unwrap_or_default();
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let assigns =
        first.split_once('=').is_some_and(|(name, _)| is_name(name)) && scan::is_one_word(command);
    let defines = first
        .strip_suffix("()")
        .or_else(|| first.strip_suffix("(){"))
        .is_some_and(is_name);
    // `cd web && npm test` is a check, and people write the next line as if from the root.
    let changes_dir = ["cd", "pushd", "popd"].contains(&first)
        && !command.contains("&&")
        && !command.contains(';');
    assigns
        || defines
        || changes_dir
        || [
            "export", "set", "unset", "source", ".", "shopt", "function", "trap", "umask",
        ]
        .contains(&first)
}
