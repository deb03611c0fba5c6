//! A contract as written, in TOML or Markdown, before it meets the repository.

pub(crate) mod entry;
pub(crate) mod markdown;
pub(crate) mod template;
pub(crate) mod terms;

use std::ops::Range;
use std::time::Duration;

use super::config::keys::ContractKeys;
use super::config::settings::{Settings, slug};
use super::config::table::Reader;
use super::config::values::Count;
use super::expand::for_each::ForEach;
use super::lint::command::{self, Standing};
use super::problem::Problems;
use super::source::{At, Place};
use crate::model::{AgentName, ContractId, Reviewer};
use entry::code_span;
use terms::Field;

#[derive(Debug)]
pub struct Contract {
    pub id: At<ContractId>,
    pub body: Body,
    pub options: Options,
}

/// What the worker is told.
#[derive(Debug, Default)]
pub struct Body {
    /// All of it, as Markdown.
    pub text: String,
    /// Where `text` starts in its Markdown file.
    pub start: usize,
    /// The fields that are there, in the order written.
    pub sections: Vec<Section>,
    /// Fields that could not be read, which has been reported.
    pub unreadable: Vec<Field>,
    pub is_toml: bool,
}

#[derive(Debug)]
pub struct Section {
    pub field: Field,
    pub place: Place,
    pub entries: Vec<Entry>,
}

/// A bullet, paragraph, table row or string.
#[derive(Debug)]
pub struct Entry {
    pub text: String,
    pub place: Place,
    /// The entry of the same section that this one stands under.
    pub parent: Option<usize>,
    /// A paragraph in a section that also has a list.
    pub is_beside_a_list: bool,
    /// If this is a command: where it stands in the body's text, counted from the body's `start`.
    pub command: Option<Range<usize>>,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub for_each: Option<ForEach>,
    pub depends_on: Vec<At<String>>,
    pub supersedes: Vec<At<String>>,
    pub allow_no_change: bool,
    pub worker: Vec<AgentName>,
    pub reviewer: Vec<Reviewer>,
    pub attempts: u32,
    pub timeout: Duration,
}

impl Contract {
    /// From a `[[contract]]` table at `place`.
    pub fn inline(
        mut keys: ContractKeys,
        place: &Place,
        settings: &Settings,
        reader: &mut Reader<'_>,
    ) -> Self {
        let unreadable = Field::ALL
            .into_iter()
            .filter(|field| reader.has_lost(field.key()))
            .collect();
        let mut body = Body {
            unreadable,
            is_toml: true,
            ..Body::default()
        };
        let goal = reader
            .text(keys.goal.take())
            .map(|goal| goal.place.clone().holding(vec![goal]));
        let lists = [
            &mut keys.inputs,
            &mut keys.outputs,
            &mut keys.forbidden,
            &mut keys.acceptance,
        ];
        let lists = lists.map(|list| reader.placed_list(list.take()));
        for (field, list) in Field::ALL.into_iter().zip([goal].into_iter().chain(lists)) {
            if let Some(list) = list {
                body.add(field, list, reader.problems);
            }
        }
        if let Some(notes) = reader.text(keys.notes.take()) {
            body.text.extend(["## Notes\n", notes.value.trim(), "\n"]);
        }
        let id = match reader.text(keys.id.take()) {
            Some(id) => checked_id(id, reader.problems),
            None => {
                if !reader.has_lost("id") {
                    reader.problems.add(
                        place,
                        "this contract has no `id`",
                        "add id = \"a-short-name\"",
                    );
                }
                place.holding(ContractId::new(format!("contract@{}", place.span.start)))
            }
        };
        Self {
            id,
            body,
            options: Options::read(keys, settings, reader),
        }
    }
}

impl Body {
    /// Writes a TOML field out as Markdown. The contract's hash covers this text, so its form is fixed.
    fn add(&mut self, field: Field, list: At<Vec<At<String>>>, problems: &mut Problems) {
        self.text.extend(["## ", field.heading(), "\n"]);
        let mut entries = Vec::with_capacity(list.value.len());
        for At { value, place } in list.value {
            let mut entry = Entry::new(value.trim(), place);
            let start = self.text.len();
            match field {
                Field::Goal => self.text.extend([&entry.text, "\n"]),
                Field::Acceptance if code_span(&entry.text).is_none() => {
                    let mut fence = "```".to_owned();
                    while entry.text.contains(&fence) {
                        fence.push('`');
                    }
                    self.text
                        .extend([&fence, "sh\n", &entry.text, "\n", &fence, "\n"]);
                }
                _ => self.text.extend(["- ", &entry.text, "\n"]),
            }
            if field == Field::Acceptance {
                entry.read_command(start..self.text.len(), problems);
            }
            entries.push(entry);
        }
        self.text.push('\n');
        self.sections.push(Section {
            field,
            place: list.place,
            entries,
        });
    }
}

impl Entry {
    pub fn new(text: &str, place: Place) -> Self {
        Self {
            text: text.to_owned(),
            place,
            parent: None,
            is_beside_a_list: false,
            command: None,
        }
    }

    /// In TOML every criterion is a command, though it may be written like a bullet: "`make test` passes".
    fn read_command(&mut self, span: Range<usize>, problems: &mut Problems) {
        let ((line, words), standing) = match code_span(&self.text) {
            Some((line, length)) => ((line, &self.text[length..]), Standing::Unsaid),
            None => (command::trailing_words(&self.text), Standing::Exact),
        };
        if command::is_sentence(line) && !crate::plan::contract::entry::is_unwritten(line) {
            problems.add(
                &self.place,
                "this reads as a sentence, and it would be run as a command",
                "put words for the reviewer in `notes`",
            );
        }
        problems.take(&self.place, command::agrees_with(line, words, standing));
        if self.text.starts_with('`') {
            self.text = line.to_owned();
        }
        self.command = Some(span);
    }
}

impl Options {
    pub fn read(keys: ContractKeys, settings: &Settings, reader: &mut Reader<'_>) -> Self {
        let (containing, order_by) = (reader.text(keys.containing), reader.text(keys.order_by));
        Self {
            for_each: ForEach::read(
                reader.placed_list(keys.for_each),
                containing,
                order_by,
                reader.problems,
            ),
            depends_on: reader.list(keys.depends_on),
            supersedes: reader.list(keys.supersedes),
            allow_no_change: keys.allow_no_change.unwrap_or(false),
            worker: settings.workers(keys.worker, reader),
            reviewer: settings.reviewers(keys.reviewer, reader),
            attempts: keys.attempts.map_or(settings.attempts, Count::small),
            timeout: keys.timeout.map_or(settings.timeout, |length| length.0),
        }
    }
}

pub fn checked_id(id: At<String>, problems: &mut Problems) -> At<ContractId> {
    let mended = slug(&id.value);
    if mended.is_empty() || mended != id.value {
        let hint = format!(
            "try \"{}\"",
            if mended.is_empty() {
                "a-short-name"
            } else {
                &mended
            }
        );
        problems.add(
            &id.place,
            "an id takes letters, digits, `-`, `_` and `.`",
            hint,
        );
    }
    At {
        value: ContractId::new(id.value),
        place: id.place,
    }
}
