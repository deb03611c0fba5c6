//! Compares the words around a path with the role that its field gives it.

use super::words;
use crate::plan::contract::path_entry::{Mention, PathEntry, PathReader};
use crate::plan::contract::template::{Placeholder, braced_words};
use crate::plan::contract::text::Phrase;
use crate::plan::contract::{Contract, Entry, EntryKind, Field, Section};
use crate::plan::fix::Fix;
use crate::plan::problem::Problems;

/// Whether the words before a path only repeat what its field says.
pub fn is_plain(field: Field, before: &str) -> bool {
    before.is_empty()
        || words::NEUTRAL.is_in(before)
        || field == Field::Forbidden && words::ONLY_A_BAN.is_in(before)
}

pub fn bans(text: &str) -> bool {
    words::BANS.is_in(text)
}

/// The words of a zone's entry that name a directory, such as "tests" in "Do not edit tests".
pub fn bare_names(text: &str, reading: &PathEntry, reader: &PathReader<'_>) -> Vec<Mention> {
    let is_name = |word: &&str| {
        let mut mentions = reading.paths.iter().chain(&reading.noted);
        word.chars().all(char::is_lowercase)
            && reader.exists(word)
            && mentions.all(|mention| mention.path != *word)
    };
    let mention = |word: &str| Mention {
        path: word.to_owned(),
        ..Mention::default()
    };
    let words = text
        .split([' ', ','])
        .map(|word| word.trim_end_matches('.'));
    words.filter(is_name).map(mention).collect()
}

/// With `only_files`, no directory or glob could hold the file that the entry describes.
pub fn output_in_words(entry: &Entry, only_files: bool, problems: &mut Problems) {
    let message = "this Output names no path, so it allows no file";
    let hint = format!(
        "start it with the file that may change, as in \"`PATH` ({})\"; or move it to Goal",
        entry.text
    );
    if only_files {
        problems.add(&entry.place, message, hint);
    } else {
        problems.warn(&entry.place, message, hint);
    }
}

/// `readings` has one element for each entry of `section`.
pub fn check_entry(
    contract: &Contract,
    section: &Section,
    readings: &[PathEntry],
    index: usize,
    reader: &PathReader<'_>,
    problems: &mut Problems,
) {
    let title = |above: usize| match readings[above].paths.last() {
        Some(path) => path.after.as_str(),
        None => section.entries[above].text.as_str(),
    };
    let mut lint = Lint {
        entry: &section.entries[index],
        reading: &readings[index],
        titles: section.ancestors(index).map(title).collect(),
        is_a_remark: match section.entries[index].kind {
            EntryKind::Paragraph => section.entries.iter().any(|it| it.kind == EntryKind::Item),
            _ => section
                .ancestors(index)
                .any(|above| !readings[above].paths.is_empty()),
        },
        reader,
        problems,
    };
    for (position, mention) in readings[index].paths.iter().enumerate() {
        let is_sound = lint.is_filled_in(mention, contract.options.for_each.is_some())
            && match reader.field {
                _ if mention.is_exception => true,
                Field::Outputs => lint.is_meant_as_output(position) && lint.is_a_file(position),
                Field::Forbidden => lint.is_meant_as_zone(position),
                _ => true,
            };
        if !is_sound {
            break;
        }
    }
}

fn continues_a_sentence(after_path: &str) -> bool {
    after_path
        .strip_prefix(' ')
        .is_some_and(|words| words.starts_with(char::is_alphabetic))
}

/// Each check reports what it finds, and returns false after an error.
struct Lint<'a> {
    entry: &'a Entry,
    reading: &'a PathEntry,
    /// The words of the entries that this one is nested under.
    titles: Vec<&'a str>,
    /// A paragraph beside a list, or an entry nested under a path.
    is_a_remark: bool,
    reader: &'a PathReader<'a>,
    problems: &'a mut Problems,
}

impl Lint<'_> {
    fn refuse(&mut self, message: String, hint: impl Into<String>, fix: Option<Fix>) -> bool {
        self.problems
            .add_fixable(&self.entry.place, message, hint, fix);
        false
    }

    fn is_filled_in(&mut self, mention: &Mention, has_for_each: bool) -> bool {
        let path = &mention.path;
        // Some projects really have a directory called `{id}` or `{{name}}`.
        let exists_through = |end: usize| {
            let end = path[end..]
                .find('/')
                .map_or(path.len(), |slash| end + slash);
            self.reader.exists(&path[..end])
        };
        let is_unfilled = |word: &str| !has_for_each || Placeholder::named(word).is_none();
        let braced = braced_words(path).find(|(_, word)| is_unfilled(word));
        let (end, hint) = match braced {
            Some((span, _)) if has_for_each => (
                span.end,
                "the placeholders are {{item}}, {{dir}}, {{name}} and {{stem}}",
            ),
            Some((span, _)) => (span.end, "write the path out; {{item}} needs a `for_each`"),
            None => match words::PLACEHOLDER.find(path) {
                Some(found) => (
                    found.end(),
                    "write the real path, or `*` for the part that varies",
                ),
                None => return true,
            },
        };
        if exists_through(end) || !is_plain(self.reader.field, &mention.before) {
            return true;
        }
        self.refuse(
            format!("`{path}` holds a placeholder that nothing fills in"),
            hint,
            None,
        )
    }

    fn is_meant_as_output(&mut self, position: usize) -> bool {
        let Mention { path, before, .. } = &self.reading.paths[position];
        let note = self.reading.note(position);
        let is_one_file = !self.reader.is_directory_or_glob(path);
        let is_inside = |noted: &&Mention| {
            let directory = path.trim_end_matches(['*', '/']);
            !noted.is_exception && (noted.path.starts_with(directory) || !noted.path.contains('/'))
        };
        if self.reading.marker(position).is_some() {
            return true;
        }
        if !is_one_file && let Some(inner) = self.reading.noted.iter().find(is_inside) {
            let inner = &inner.path;
            return self.refuse(
                format!("all of `{path}` may change, whatever its note says about `{inner}`"),
                format!("to forbid it, add the entry `!{inner}`; to allow no more, list it instead of `{path}`"),
                self.exceptions_fix(),
            );
        }

        let marker = if is_one_file {
            "(must change)"
        } else {
            "(optional)"
        };
        let hint = format!(
            "if it may change, write \"`{path}` {marker}\" and then any note; if not, write \"`!{path}`\""
        );
        let is_label = position == 0 && before.trim_end().ends_with([':', '：', '|']);
        let is_sentence = !is_label && !is_plain(Field::Outputs, before)
            || self.is_a_remark && continues_a_sentence(note);
        if is_sentence && self.ban_fix().is_none() {
            return self.refuse(
                format!("`{path}` is in a sentence under Outputs, so it is unclear whether it may change"),
                format!("if it may, write \"`{path}` (…)\", with the words as its note; if not, move the sentence to Goal. A name with spaces goes in backticks"),
                None,
            );
        }
        let is_denied = |title: &&str| words::DENIES.is_in(title) && !words::OTHERS.is_in(title);
        let has_denying_title = !self.is_a_remark && self.titles.iter().any(is_denied);
        let mut nearby = vec![note, before];
        nearby.extend(&self.titles);
        nearby.retain(|text| !text.is_empty());
        let says = |phrase: &Phrase| nearby.iter().any(|it| phrase.is_in(it));
        if is_sentence || has_denying_title || says(&words::STAYS) {
            let message = format!(
                "`{path}` is under Outputs, but the words around it may say that it does not change"
            );
            return self.refuse(message, hint, self.ban_fix());
        }
        let is_a_choice = self
            .reading
            .paths
            .iter()
            .any(|it| ["or", "或"].contains(&it.before.trim()));
        if is_one_file && (is_a_choice || says(&words::HEDGES)) {
            return self.refuse(
                format!("`{path}` is named exactly, so it must change, but its words may say that it need not"),
                format!("write \"`{path}` (optional)\" or \"`{path}` (must change)\", and then any note"),
                self.optional_fix(position, is_a_choice),
            );
        }
        if says(&words::MAY_STAY) {
            let message = format!("`{path}` is an Output, whatever its note says");
            self.problems.warn(&self.entry.place, message, hint);
        }
        true
    }

    /// No attempt could pass while it has to create a file that nobody meant.
    fn is_a_file(&mut self, position: usize) -> bool {
        let name = &self.reading.paths[position].path;
        if self.reader.exists(name) || self.reader.is_directory_or_glob(name) {
            return true;
        }
        if let Some(next) = self.reading.paths.get(position + 1)
            && next.before.is_empty()
            && !name.contains(['.', '{'])
            && !next.written.starts_with('`')
        {
            let message = format!("`{name} {}` is read as two paths", next.path);
            return self.refuse(message, "put each path in backticks", None);
        }
        if self.reader.is_toml || name.contains(['/', '{']) {
            return true;
        }
        let message = format!("`{name}` is read as a new file in the repository's root");
        let is_like_a_file = self.reader.is_path_among_words(name, true)
            || name.ends_with("file") && name.starts_with(char::is_uppercase)
            || !name.contains(char::is_lowercase);
        let hint = match self.reader.listing.only_file_named(name) {
            Some(file) => format!("did you mean `{file}`? If not, write `./{name}`"),
            None if is_like_a_file => return true,
            None => format!(
                "if it is a name in the code, put it in a file's note; if not, write `./{name}`"
            ),
        };
        if !name.contains('.') && !is_like_a_file {
            return self.refuse(message, hint, None);
        }
        self.problems.warn(&self.entry.place, message, hint);
        true
    }

    fn is_meant_as_zone(&mut self, position: usize) -> bool {
        let Mention {
            path,
            before,
            after,
            ..
        } = &self.reading.paths[position];
        let allows = |text: &str| !text.is_empty() && words::ALLOWS.is_in(text);
        let is_noted = |noted: &&Mention| !noted.is_exception;
        let excepted = self
            .reading
            .noted
            .iter()
            .find(is_noted)
            .filter(|_| allows(after));
        let doubtful = if allows(before)
            || continues_a_sentence(after) && allows(after) && excepted.is_none()
            || self.titles.iter().any(|title| allows(title))
        {
            Some(path)
        } else {
            excepted.map(|noted| &noted.path)
        };
        if let Some(path) = doubtful {
            return self.refuse(
                format!("`{path}` is under Forbidden Zones, but its words may allow it"),
                format!(
                    "to forbid it, write \"`{path}`\" alone; to cut it out of the zone before it, write \
                     \"`!{path}`\"; or leave it out, since only Outputs can change"
                ),
                self.exceptions_fix(),
            );
        }
        if allows(after) && !after.contains('!') {
            self.problems.warn(
                &self.entry.place,
                format!("all of `{path}` is forbidden, whatever its note says"),
                "name a file that may change in Outputs, or add the entry `!PATH` after this one",
            );
        }
        true
    }

    /// For "Do not touch `a`" and "`a` (no change needed)".
    fn ban_fix(&self) -> Option<Fix> {
        let paths = &self.reading.paths;
        let all_words: String = paths
            .iter()
            .flat_map(|it| [&it.before, " ", &it.after])
            .collect();
        let banned: Vec<_> = paths.iter().map(|it| format!("`!{}`", it.path)).collect();
        self.entry
            .rewrite(&banned.join(", "))
            .filter(|_| self.entry.parent.is_none() && words::ONLY_A_BAN.is_in(&all_words))
    }

    /// For "`a/` except `a/b`" and "`a/` (not `a/b`)".
    fn exceptions_fix(&self) -> Option<Fix> {
        let (first, others) = self.reading.paths.split_first()?;
        let holes: Vec<_> = others.iter().chain(&self.reading.noted).collect();
        let mut rest = self.entry.text.strip_prefix(&first.written)?.to_owned();
        let mut line = first.written.clone();
        for hole in holes {
            if !hole.path.starts_with(first.path.trim_end_matches('*')) {
                return None;
            }
            rest = rest.replacen(&hole.written, "", 1);
            line += &format!(", `!{}`", hole.path);
        }
        self.entry
            .rewrite(&line)
            .filter(|_| words::ONLY_EXCEPT.is_in(&rest))
    }

    /// For "`a` or `b`" and "`a` (if necessary)", but not for a hedge in a longer note.
    fn optional_fix(&self, position: usize, is_a_choice: bool) -> Option<Fix> {
        let written = &self.reading.paths[position].written;
        let is_short = self.reading.note(position).split_whitespace().count() <= 3;
        Fix::replace(&self.entry.place, written, &format!("{written} (optional)"))
            .filter(|_| is_a_choice || is_short)
    }
}
