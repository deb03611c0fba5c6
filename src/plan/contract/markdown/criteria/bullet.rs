//! The commands of a bullet, a paragraph or a table's row.

use super::Criteria;
use crate::model::text::one_line;
use crate::plan::contract::Entry;
use crate::plan::contract::entry::{code_span, is_unwritten};
use crate::plan::lint::command;
use crate::plan::lint::phrase::Phrase;
use crate::plan::source::Place;

const RUNNERS: &str = "npm npx yarn pnpm bun node cargo go pytest python python3 uv make mvn gradle dotnet \
    grep rg git bash sh test !";
/// What stands in for a checkbox.
const TICKS: [char; 8] = ['✅', '✓', '✔', '☐', '☑', '⬜', '\u{fe0f}', ' '];
const TO_RUN_IT: &str = "to have it checked, start a bullet with a whole command in backticks";

/// A command, and the words up to the next.
pub struct Clause<'a> {
    line: &'a str,
    words: &'a str,
}

/// A criterion that starts with a command has another wherever a clause starts with one.
pub fn clauses(text: &str) -> Vec<Clause<'_>> {
    static JOINS: Phrase = Phrase::new(&[
        r"([,;.，；。、/+&→且和并]|->|\b(and|or|then|plus|also|but|while|(as|so) (does|do|is)|followed by|as well as))",
        r"\s*((and|then|also|run|finally)\s+)*$",
    ]);
    let text = text.trim_start_matches(TICKS);
    let mut clauses: Vec<Clause<'_>> = Vec::new();
    // Where the last command and the last code span end.
    let (mut command_end, mut span_end) = (0, 0);
    for (at, code, end) in code_spans(text) {
        let (line, after) = (code.strip_prefix("$ ").unwrap_or(code), &text[end..]);
        let (words, gap) = (&text[command_end..at], &text[span_end..at]);
        let starts_clause = || {
            let is_in_a_note =
                words.matches(['(', '（']).count() > words.matches([')', '）']).count();
            let is_next_in_list = !gap
                .replace("and", "")
                .replace("then", "")
                .contains(|c: char| c.is_ascii_alphanumeric());
            // After "prints `a b`", a `c d` is more of the output.
            let is_plain = is_runnable(line)
                || line.contains(' ') && command::says_it_passes(after)
                || span_end == command_end
                    && (is_next_in_list || line.contains(' ') && !is_described(after));
            JOINS.is_in(gap) && !is_in_a_note && is_plain
        };
        if is_command(line, after) && (at == 0 || !clauses.is_empty() && starts_clause()) {
            clauses
                .last_mut()
                .into_iter()
                .for_each(|before| before.words = words);
            clauses.push(Clause { line, words: after });
            command_end = end;
        }
        span_end = end;
    }
    clauses
}

impl Criteria<'_> {
    pub(super) fn bullet(&mut self, text: &str, clauses: &[Clause<'_>], place: &Place) {
        static LINK: Phrase =
            Phrase::new(&[r"^(\W|and|then|also|plus|run|followed by|as well as|[和且并])*$"]);
        static CHOICE: Phrase = Phrase::new(&[r"(\bor|或)\s*$"]);
        let says_more = |clause: &Clause<'_>| !LINK.is_in(clause.words) && !clause.words.is_empty();
        // The exit code is all that is checked, so further words are the reviewer's.
        if clauses
            .iter()
            .any(|clause| says_more(clause) && !command::says_only_it_passes(clause.words))
        {
            self.prose(text, place.clone());
        }
        for (at, Clause { line, words }) in clauses.iter().enumerate() {
            if CHOICE.is_in(words) && at + 1 < clauses.len() {
                let hint = "keep one, or join them with || in one pair of backticks";
                self.problems
                    .add(place, "cannot tell which of these commands must pass", hint);
            }
            if let Some((_, code, _)) = code_spans(words).find(|(_, code, _)| is_runnable(code)) {
                self.warn_of_prose(code, place);
            }
            // In "`a` and `b` find nothing", the words are those of both.
            let words = clauses[at..]
                .iter()
                .find(|clause| says_more(clause))
                .map_or("", |clause| clause.words);
            if let Some(dir) = command::directory(words).filter(|dir| !line.contains(dir)) {
                let message = format!("this command runs in the repository's root, not in `{dir}`");
                self.problems.warn(
                    place,
                    message,
                    format!("to run it there, start it with `cd {dir} &&`"),
                );
            }
            let (line_alone, inside) = command::trailing_words(line);
            let place = place.narrowed_to(line);
            self.check(
                line_alone,
                if inside.is_empty() { words } else { inside },
                &place,
            );
            let command = Some(place.span.clone());
            self.entries.push(Entry {
                command,
                ..Entry::new(line, place)
            });
        }
    }

    pub(super) fn warn_if_meant_to_run(&mut self, text: &str, place: &Place) {
        if is_runnable(text) && !text.starts_with("test ") {
            return self.problems.warn(
                place,
                "this is read as prose, and will not be run",
                TO_RUN_IT,
            );
        }
        let Some((at, code, end)) = code_spans(text).next() else {
            return;
        };
        let before = text[..at].trim().to_lowercase();
        let passes = command::says_it_passes(&text[end..]) || end - at == text.len();
        let is_told_to = ["run", "running", "execute", "运行", "执行"].contains(&before.as_str())
            || before.ends_with([':', '：']) && (code.contains(' ') || is_runner(code));
        if (passes || is_told_to || is_runnable(code)) && !is_unwritten(code) {
            self.warn_of_prose(code, place);
        }
    }

    fn warn_of_prose(&mut self, code: &str, place: &Place) {
        let message = format!(
            "`{}` is read as prose, and will not be run",
            one_line(code, 80)
        );
        self.problems.warn(place, message, TO_RUN_IT);
    }
}

/// Each with its start, its inside and its end.
fn code_spans(text: &str) -> impl Iterator<Item = (usize, &str, usize)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let at = end + text[end..].find('`')?;
        let (code, length) = code_span(&text[at..])?;
        end = at + length;
        Some((at, code, end))
    })
}

fn is_runner(word: &str) -> bool {
    RUNNERS.split(' ').any(|runner| runner == word)
}

/// Whether it is a command wherever it stands.
fn is_runnable(code: &str) -> bool {
    code.split_once(' ')
        .is_some_and(|(first, _)| is_runner(first) || first.starts_with("./"))
}

/// Words that are said of a name in the code.
fn is_described(words: &str) -> bool {
    static DESCRIBES: Phrase = Phrase::new(&[
        r"^\s*((is|are) (exported|defined|removed|gone|no longer|a )|defaults |keeps |takes |accepts |throws |exists)",
    ]);
    DESCRIBES.is_in(words)
}

/// False for the name of a test, a function, a file or a route. `words` follow it.
fn is_command(code: &str, words: &str) -> bool {
    let first = code.split_whitespace().next().unwrap_or_default();
    let is_call = first.split_once('(').is_some_and(|(name, _)| {
        !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "_.:!<>".contains(c))
    });
    let starts_prose = [
        "should",
        "it",
        "GET",
        "POST",
        "PUT",
        "PATCH",
        "DELETE",
        "fn",
        "def",
        "class",
        "const",
        "struct",
        "interface",
        "pub",
    ];
    if is_call
        || first.starts_with(['-', '@', '#', '"']) && !first.contains('$')
        || first.contains("::")
        || first.is_empty()
    {
        return false;
    }
    if first != code {
        return !starts_prose.contains(&first) && !command::is_sentence(code);
    }
    let is_run = !words.contains(char::is_alphanumeric) || command::says_it_passes(words);
    let is_script = code.starts_with(['$', '.']) && code.contains('/')
        || code.ends_with(".sh")
        || ["bin/", "script", "tools/", "ci/"]
            .iter()
            .any(|dir| code.starts_with(dir) && code.contains('/'));
    let is_plain_word = code
        .chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    let describes = is_described(words);
    is_script && (is_run || code.starts_with("./") && !describes) || is_plain_word && !describes
}
