//! A contract as written, in TOML or Markdown, before it meets the repository.

pub(crate) mod commands;
mod field;
pub(crate) mod markdown;
pub(crate) mod path_entry;
pub(crate) mod path_terms;
pub(crate) mod template;
pub(crate) mod terms;
pub(crate) mod text;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use field::{Field, Prose};

use super::config::keys::ContractKeys;
use super::config::settings::{self, Settings, slug};
use super::config::table::Reader;
use super::config::values::Count;
use super::expand::for_each::{ForEach, ForEachKeys};
use super::fix::Fix;
use super::lint::command;
use super::paths::pattern::Patterns;
use super::problem::Problems;
use super::source::{At, Place};
use crate::model::{AgentName, ContractId, RepoPath, Reviewer};
use template::Template;
use text::code_span;

#[derive(Debug)]
pub struct Contract {
    pub id: At<ContractId>,
    pub body: Body,
    pub options: Options,
    /// Its Markdown file, unless it is a table in the plan.
    pub file: Option<PathBuf>,
    /// The keys of other tools in its front matter.
    pub ignored_keys: Vec<At<String>>,
}

/// What the worker is told.
#[derive(Debug, Default)]
pub struct Body {
    /// All of it, as Markdown.
    pub text: String,
    /// Where `text` starts in its Markdown file.
    pub start: usize,
    /// In the order written.
    pub sections: Vec<Section>,
    /// Fields that could not be read, which has been reported.
    pub unreadable: Vec<Field>,
    pub is_toml: bool,
}

#[derive(Debug)]
pub struct Section {
    /// The field that its title names, if any.
    pub field: Option<Field>,
    pub is_synonym: bool,
    pub title: String,
    pub place: Place,
    pub entries: Vec<Entry>,
}

#[derive(Debug)]
pub struct Entry {
    pub kind: EntryKind,
    pub text: String,
    pub place: Place,
    /// Where it is in the body's text, plus the body's `start`.
    pub span: Range<usize>,
    /// The entry of the same section that this one is nested under.
    pub parent: Option<usize>,
}

#[derive(Debug, PartialEq)]
pub enum EntryKind {
    /// A bullet, a numbered item or a checkbox.
    Item,
    Paragraph,
    Heading,
    /// A table's row, with ` | ` between its cells.
    Row,
    Code {
        language: String,
        lines: Vec<Range<usize>>,
    },
    /// A string of a `[[contract]]` table.
    Toml,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub for_each: Option<ForEach>,
    pub depends_on: Vec<At<String>>,
    pub supersedes: Vec<At<String>>,
    pub allow_no_change: bool,
    pub codemod: Option<At<Template>>,
    pub shared: Arc<Patterns>,
    pub written_shared: Vec<At<String>>,
    pub context: Vec<At<RepoPath>>,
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
                body.add(field, list);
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
            file: None,
            ignored_keys: Vec::new(),
        }
    }

    /// Placeholders are filled in only in a `for_each`.
    pub fn template(&self, text: &str) -> Template {
        if self.options.for_each.is_some() {
            Template::new(text)
        } else {
            Template::literal(text)
        }
    }
}

impl Body {
    /// The sections that are read as `field`. A synonym such as "Objective" counts only where the
    /// field's own heading is missing or, for Acceptance Criteria, has no command.
    pub fn field(&self, field: Field) -> Vec<&Section> {
        let mut sections: Vec<_> = self
            .sections
            .iter()
            .filter(|it| it.field == Some(field))
            .collect();
        let suffices =
            |it: &&Section| !it.is_synonym && (field != Field::Acceptance || it.has_commands());
        if sections.iter().any(|it| it.is_synonym) && sections.iter().any(suffices) {
            sections.retain(|section| !section.is_synonym);
        }
        sections
    }

    /// Where each entry is in `text`, in order.
    pub fn entry_spans(&self) -> Vec<Range<usize>> {
        let entries = self.sections.iter().flat_map(|section| &section.entries);
        let mut spans: Vec<_> = entries
            .filter_map(|Entry { span, .. }| {
                Some(span.start.checked_sub(self.start)?..span.end.checked_sub(self.start)?)
            })
            .collect();
        spans.sort_by_key(|span| span.start);
        spans
    }

    /// Writes a TOML field out as Markdown. The contract's hash covers this text, so its form is fixed.
    fn add(&mut self, field: Field, list: At<Vec<At<String>>>) {
        self.text.extend(["## ", field.heading(), "\n"]);
        let mut entries = Vec::with_capacity(list.value.len());
        for At { value, place } in list.value {
            let text = value.trim();
            let start = self.text.len();
            match field {
                Field::Goal => self.text.extend([text, "\n"]),
                Field::Acceptance if code_span(text).is_none() => {
                    let mut fence = "```".to_owned();
                    while text.contains(&fence) {
                        fence.push('`');
                    }
                    self.text.extend([&fence, "sh\n", text, "\n", &fence, "\n"]);
                }
                _ => self.text.extend(["- ", text, "\n"]),
            }
            entries.push(Entry {
                kind: EntryKind::Toml,
                text: text.to_owned(),
                place,
                span: start..self.text.len(),
                parent: None,
            });
        }
        self.text.push('\n');
        self.sections.push(Section {
            field: Some(field),
            is_synonym: false,
            title: field.heading().to_owned(),
            place: list.place,
            entries,
        });
    }
}

impl Entry {
    /// Replaces its text, which may be wrapped over several lines, and keeps its bullet.
    pub fn rewrite(&self, new: &str) -> Option<Fix> {
        if self.kind == EntryKind::Toml {
            return Fix::replace(&self.place, &self.text, new);
        }
        let written = self.written()?;
        Fix::replace(&self.place, written, new)
    }

    /// Its line up to its text: the indentation, the bullet and any checkbox.
    pub fn margin(&self) -> Option<&str> {
        let before = &self.place.source.text[..self.place.span.end - self.written()?.len()];
        before.rsplit('\n').next()
    }

    /// Its text as the file has it. Nothing if more than line breaks tell the two apart.
    fn written(&self) -> Option<&str> {
        let whole = self.place.source.text.get(self.place.span.clone())?;
        let written = &whole[whole.find(self.text.split_whitespace().next()?)?..];
        written
            .split_whitespace()
            .eq(self.text.split_whitespace())
            .then_some(written)
    }
}

impl Section {
    /// The entries that the one at `index` is nested under, nearest first.
    pub fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.entries[index].parent, |&it| self.entries[it].parent)
    }

    pub fn has_commands(&self) -> bool {
        self.entries.iter().any(|it| !commands::read(it).is_empty())
    }

    /// Gives it the heading of `field`.
    pub fn rename(&self, field: Field) -> Option<Fix> {
        Fix::replace(&self.place, &self.title, field.heading())
    }
}

impl Options {
    pub fn read(keys: ContractKeys, settings: &Settings, reader: &mut Reader<'_>) -> Self {
        let each_keys = ForEachKeys {
            containing: reader.text(keys.containing),
            order_by: reader.text(keys.order_by),
            related_by: reader.text(keys.related_by),
            group_by: reader.text(keys.group_by),
        };
        let for_each = ForEach::read(
            reader.placed_list(keys.for_each),
            each_keys,
            reader.problems,
        );
        let codemod = reader.text(keys.codemod).and_then(|At { value, place }| {
            if settings.agents.contains_key(&AgentName::codemod()) {
                let message = "a plan with this key cannot also have an agent named `codemod`";
                reader
                    .problems
                    .add(&place, message, "give that agent another name");
            }
            let command = command::codemod(&value, for_each.is_some());
            Some(place.holding(reader.problems.take(&place, command)?))
        });
        let written_shared = reader.list(keys.shared);
        Self {
            for_each,
            codemod,
            shared: Arc::new(Patterns::read(&written_shared, reader.problems)),
            written_shared,
            context: settings::paths(keys.context, reader),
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
    let corrected = slug(&id.value);
    if corrected.is_empty() || corrected != id.value {
        let hint = format!(
            "try \"{}\"",
            if corrected.is_empty() {
                "a-short-name"
            } else {
                &corrected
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
