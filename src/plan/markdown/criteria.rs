//! Tells commands from prose under Acceptance Criteria.

use std::ops::Range;
use std::sync::Arc;

use super::blocks::{Block, Kind};
use super::entries;
use crate::model::text::one_line;
use crate::plan::command;
use crate::plan::contract::Entry;
use crate::plan::entry::{code_span, is_unwritten, undecorated};
use crate::plan::problem::Problems;
use crate::plan::shell::{self, Broken};
use crate::plan::source::{Place, Source};
use crate::plan::template::Template;
use crate::plan::terms::Field;

const SHELLS: [&str; 8] = ["", "sh", "bash", "shell", "zsh", "console", "shell-session", "terminal"];
const RUNNERS: &str =
    "npm npx yarn pnpm cargo go pytest python python3 make mvn gradle dotnet grep git bash sh";
/// What stands in for a checkbox.
const TICKS: [char; 8] = ['✅', '✓', '✔', '☐', '☑', '⬜', '\u{fe0f}', ' '];
const MOST_LINES: usize = 500;

pub fn read(blocks: Vec<Block>, source: &Arc<Source>, problems: &mut Problems) -> Vec<Entry> {
    let mut criteria = Criteria { source, problems, entries: Vec::new() };
    let mut announces_output = false;
    // The depth of a "Do not run:" that the blocks stand under.
    let mut ruled_out_at = None;
    for block in entries::joined(Field::Acceptance, blocks) {
        let place = source.at(block.span);
        let depth = match block.kind {
            Kind::Bullet => 1 + block.indent,
            Kind::Code { .. } => usize::MAX,
            _ => 0,
        };
        ruled_out_at = ruled_out_at
            .filter(|&above| above < depth)
            .or_else(|| command::rules_out_what_follows(&block.text).then_some(depth));
        let may_run = ruled_out_at.is_none();
        match block.kind {
            Kind::Code { language, lines }
                if may_run
                    && SHELLS.contains(&language.as_str())
                    && !(language.is_empty() && announces_output) =>
            {
                criteria.script(&lines)
            }
            Kind::Code { lines, .. } => criteria.prose(
                &lines.into_iter().map(|line| &source.text[line]).collect::<Vec<_>>().join("\n"),
                place,
            ),
            _ if may_run => criteria.bullet(&block.text, place),
            _ => criteria.prose(&block.text, place),
        }
        let last_words = block.text.trim_end_matches([':', '：', '*']).to_lowercase();
        announces_output =
            ["output", "prints", "print", "expected", "shows", "reads", "returns", "like", "输出"]
                .iter()
                .any(|word| last_words.ends_with(word));
    }
    criteria.entries
}

struct Criteria<'a> {
    source: &'a Arc<Source>,
    problems: &'a mut Problems,
    entries: Vec<Entry>,
}

impl Criteria<'_> {
    fn bullet(&mut self, text: &str, place: Place) {
        let plain = undecorated(text);
        let (mut lines, mut words) = (Vec::new(), plain.trim_start_matches(TICKS));
        // "`a` and `b` pass" is two commands.
        let mut next = Some(words);
        while let Some((rest, (code, length))) = next.and_then(|rest| Some((rest, code_span(rest)?))) {
            let line = code.strip_prefix("$ ").unwrap_or(code);
            if !is_command(line, &rest[length..]) {
                break;
            }
            lines.push(line);
            words = rest[length..].trim_start();
            let joiners = [", and ", "and ", ",", "，", "、", "和", "& ", "&& "];
            next = joiners.iter().find_map(|joiner| words.strip_prefix(joiner)).map(str::trim_start);
            next = next.filter(|rest| rest.starts_with('`')).or_else(|| command::next_check(words));
        }
        if lines.is_empty() {
            self.warn_if_meant_to_run(&plain, &place);
            return self.prose(text, place);
        }
        if words.starts_with("or `") {
            self.problems.add(
                &place,
                "cannot tell which of these commands must pass",
                "keep one, or join them with || in one pair of backticks",
            );
        }
        // The exit code is all that is checked, so further words are the reviewer's.
        if words.contains(char::is_alphabetic) && !command::says_only_it_passes(words) {
            self.prose(text, place.clone());
        }
        if let Some(dir) =
            command::directory(words).filter(|dir| !lines.iter().any(|line| line.contains(dir)))
        {
            let hint = format!("to run it there, start it with `cd {dir} &&`");
            self.problems.warn(
                &place,
                format!("this command runs in the repository's root, not in `{dir}`"),
                hint,
            );
        }
        for line in lines {
            let (line_alone, inside) = command::trailing_words(line);
            self.problems.take(
                &place,
                command::agrees_with(line_alone, if inside.is_empty() { words } else { inside }),
            );
            let span = place.narrowed_to(line).span;
            self.entries.push(Entry {
                text: line.to_owned(),
                place: self.source.at(span.clone()),
                parent: None,
                command: Some(span),
            });
        }
    }

    /// Each complete command is a check of its own, in its own shell. So a `cd` or `export` goes before each later one.
    fn script(&mut self, lines: &[Range<usize>]) {
        let source = self.source;
        let text_of = |line: &Range<usize>| &source.text[line.clone()];
        // In a transcript, a line without a prompt is output.
        let is_transcript = lines.iter().any(|line| text_of(line).starts_with("$ "));
        let (mut state, mut unused_state) = (String::new(), None);
        let mut lines = lines.iter().peekable();
        while let Some(first) = lines.next() {
            let Some(start) = text_of(first).trim_start().strip_prefix(if is_transcript { "$ " } else { "" })
            else {
                continue;
            };
            if start.is_empty() || start.starts_with('#') {
                continue;
            }
            let (mut text, mut span) = (start.to_owned(), first.clone());
            for _ in 0..MOST_LINES {
                let goes_on = |next: &&Range<usize>| {
                    ["|", "&&"].iter().any(|operator| text_of(next).trim_start().starts_with(operator))
                };
                let is_unfinished =
                    matches!(shell::scan(&mut Template::literal(&text)), Err(Broken::Unfinished(_)));
                let Some(next) = lines.next_if(|next| is_unfinished || goes_on(next)) else { break };
                let line = text_of(next);
                text.extend([
                    if is_unfinished { "\n" } else { " \\\n" },
                    line.strip_prefix("> ").filter(|_| is_transcript).unwrap_or(line),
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
            self.problems.take(&place, command::agrees_with(line, words));
            let entry = Entry {
                text: format!("{state}{}", text.trim_end()),
                place,
                parent: None,
                command: Some(span),
            };
            unused_state = None;
            if sets_state(&text) && state.len() < 10_000 {
                state = format!("{}\n", entry.text);
                unused_state = Some(entry).filter(|_| text.contains("&&") || text.contains("$("));
            } else {
                self.entries.push(entry);
            }
        }
        self.entries.extend(unused_state);
    }

    fn prose(&mut self, text: &str, place: Place) {
        self.entries.push(Entry { text: text.to_owned(), place, parent: None, command: None });
    }

    fn warn_if_meant_to_run(&mut self, text: &str, place: &Place) {
        let hint = "to have it checked, start a bullet with a whole command in backticks";
        if text.split_once(' ').is_some_and(|(first, _)| RUNNERS.split(' ').any(|runner| runner == first)) {
            return self.problems.warn(place, "this is read as prose, and will not be run", hint);
        }
        let Some((before, (code, length))) =
            text.find('`').and_then(|at| Some((text[..at].trim().to_lowercase(), code_span(&text[at..])?)))
        else {
            return;
        };
        let passes = text.split_once(code).is_some_and(|(_, after)| command::says_it_passes(after))
            || length == text.len();
        let is_told_to = ["run", "running", "execute", "运行", "执行"].contains(&before.as_str())
            || before.ends_with([':', '：']) && code.contains(' ');
        if (passes || is_told_to) && !is_unwritten(code) {
            let message = format!("`{}` is read as prose, and will not be run", one_line(code, 80));
            self.problems.warn(place, message, hint);
        }
    }
}

/// False for the name of a test, a function, a file or a route. `words` follow it.
fn is_command(code: &str, words: &str) -> bool {
    let first = code.split_whitespace().next().unwrap_or_default();
    let is_call = first.split_once('(').is_some_and(|(name, _)| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.:!<>".contains(c))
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
        || ["bin/", "script", "tools/", "ci/"].iter().any(|dir| code.starts_with(dir) && code.contains('/'));
    let is_plain_word = code.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    let is_described = [
        "is exported",
        "is defined",
        "is removed",
        "is no longer",
        "is a ",
        "defaults ",
        "keeps ",
        "takes ",
        "accepts ",
        "throws ",
        "exists",
    ];
    let describes = is_described.iter().any(|start| words.trim_start().starts_with(start));
    is_script && (is_run || code.starts_with("./") && !describes) || is_plain_word && !describes
}

fn sets_state(command: &str) -> bool {
    let first = command.split_whitespace().next().unwrap_or_default();
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let assigns = first.split_once('=').is_some_and(|(name, _)| is_name(name)) && shell::is_one_word(command);
    let defines = first.strip_suffix("()").or_else(|| first.strip_suffix("(){")).is_some_and(is_name);
    // `cd web && npm test` is a check, and people write the next line as if from the root.
    let changes_dir =
        ["cd", "pushd", "popd"].contains(&first) && !command.contains("&&") && !command.contains(';');
    assigns
        || defines
        || changes_dir
        || ["export", "set", "unset", "source", ".", "shopt", "function", "trap", "umask"].contains(&first)
}
