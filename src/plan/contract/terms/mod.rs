//! A contract's five fields, each entry read as a path, a command or prose.

mod paths;

use std::sync::Arc;

use serde::Serialize;

use super::entry::{self, PathRole};
use super::template::{Placeholder, Template, braced_words};
use super::{Contract, Entry};
use crate::plan::lint::command;
use crate::plan::problem::Problems;
use crate::plan::project::Listing;
use crate::plan::source::{At, Place};
use crate::plan::unit::Wording;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Goal,
    Inputs,
    Outputs,
    Forbidden,
    Acceptance,
}

impl Field {
    pub const ALL: [Self; 5] = [
        Self::Goal,
        Self::Inputs,
        Self::Outputs,
        Self::Forbidden,
        Self::Acceptance,
    ];

    /// Its name in TOML and JSON.
    pub fn key(self) -> &'static str {
        ["goal", "inputs", "outputs", "forbidden", "acceptance"][self as usize]
    }

    pub fn heading(self) -> &'static str {
        [
            "Goal",
            "Inputs",
            "Outputs",
            "Forbidden Zones",
            "Acceptance Criteria",
        ][self as usize]
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Goal => "say what is true when the work is done",
            Self::Inputs => "list what the worker should read, or write \"none\"",
            Self::Outputs => {
                "list the files, directories or globs that may change, each at the start of its entry"
            }
            Self::Forbidden => "list what must not change, or write \"none\"",
            Self::Acceptance => {
                "give a command that exits 0 once the work is done; in Markdown, start a bullet with it in backticks"
            }
        }
    }
}

/// An entry that reaches worker and reviewer, and never counts as checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prose {
    pub field: Field,
    pub text: String,
}

/// The fields with their placeholders still open, read once for all units of a contract.
pub struct Terms {
    pub goal: Template,
    pub paths: Vec<PathTerm>,
    pub commands: Vec<At<Template>>,
    pub wording: Arc<Wording>,
}

pub struct PathTerm {
    pub field: Field,
    pub role: PathRole,
    pub path: Template,
    pub place: Place,
    /// Counts the entries that stand under no other. An exception holds within its group.
    pub group: usize,
}

struct Builder<'a> {
    contract: &'a Contract,
    listing: &'a Listing<'a>,
    problems: &'a mut Problems,
    goal: Vec<&'a str>,
    paths: Vec<PathTerm>,
    commands: Vec<At<Template>>,
    wording: Wording,
    groups: usize,
}

impl Terms {
    pub fn read(contract: &Contract, listing: &Listing<'_>, problems: &mut Problems) -> Self {
        let wording = Wording {
            text: template(contract, contract.body.text.trim_end()),
            prose: Vec::new(),
        };
        let (goal, paths, commands) = Default::default();
        let mut builder = Builder {
            contract,
            listing,
            problems,
            goal,
            paths,
            commands,
            wording,
            groups: 0,
        };
        for field in Field::ALL
            .into_iter()
            .filter(|field| !contract.body.unreadable.contains(field))
        {
            builder.field(field);
        }
        let Builder {
            goal,
            paths,
            commands,
            wording,
            ..
        } = builder;
        Self {
            goal: template(contract, &goal.join("\n\n")),
            paths,
            commands,
            wording: Arc::new(wording),
        }
    }
}

impl<'a> Builder<'a> {
    fn field(&mut self, field: Field) {
        let Contract { id, body, .. } = self.contract;
        let name = if body.is_toml {
            field.key()
        } else {
            field.heading()
        };
        let sections = || {
            body.sections
                .iter()
                .filter(|section| section.field == field)
        };
        let Some(first) = sections().next() else {
            let start = if body.is_toml {
                format!("add `{name} = …`")
            } else {
                format!("add \"## {name}\"")
            };
            let message = format!("contract `{}` has no {name}", id.value);
            return self
                .problems
                .add(&id.place, message, format!("{start}: {}", field.advice()));
        };
        let is_written = |entry: &&Entry| {
            !entry::is_unwritten(&entry.text)
                || self.listing.has(entry.text.as_bytes()) && !entry.text.is_empty()
        };
        let entries = || sections().flat_map(|section| &section.entries);
        let written: Vec<_> = entries().filter(is_written).collect();
        if written.is_empty() {
            let place = entries().next().map_or(&first.place, |entry| &entry.place);
            return self.problems.add(
                place,
                format!("{name} of `{}` is empty", id.value),
                field.advice(),
            );
        }
        written.iter().for_each(|entry| self.warn_of_slips(entry));
        match field {
            Field::Goal => self
                .goal
                .extend(written.iter().map(|entry| entry.text.as_str())),
            Field::Acceptance => written.iter().for_each(|entry| self.criterion(entry)),
            _ => sections().for_each(|section| self.path_entries(field, &section.entries)),
        }
        let is_output = |term: &PathTerm| {
            term.field == field && matches!(term.role, PathRole::Firm | PathRole::Optional)
        };
        let lacks = match field {
            Field::Outputs if !self.paths.iter().any(is_output) => "path",
            Field::Acceptance if written.iter().all(|entry| entry.command.is_none()) => "command",
            _ => return,
        };
        self.problems.add(
            &written[0].place,
            format!("{name} of `{}` has no {lacks}, only prose", id.value),
            field.advice(),
        );
    }

    fn warn_of_slips(&mut self, entry: &Entry) {
        let is_filled = self.contract.options.for_each.is_some();
        for (span, word) in
            braced_words(&entry.text).filter(|(_, word)| is_filled && Placeholder::is_slip(word))
        {
            self.warn_of_braces(word, &entry.place.narrowed_to(&entry.text[span]));
        }
    }

    fn warn_of_braces(&mut self, word: &str, place: &Place) {
        let hint = "the placeholders are {{item}}, {{dir}}, {{name}} and {{stem}}";
        self.problems
            .warn(place, format!("{{{{{word}}}}} stays as it is"), hint);
    }

    fn criterion(&mut self, entry: &Entry) {
        let text = template(self.contract, &entry.text);
        let Some(span) = &entry.command else {
            return self.wording.prose.push((Field::Acceptance, text));
        };
        if self.contract.options.for_each.is_none() && entry.text.contains("{{item}}") {
            self.problems.warn(
                &entry.place,
                "{{item}} stays as it is",
                "only a contract with `for_each` fills it in",
            );
        }
        if let Some(command) = self.problems.take(&entry.place, command::check(text)) {
            let start = self.contract.body.start;
            self.wording
                .text
                .quote_like(span.start - start..span.end - start, &command);
            self.commands.push(entry.place.holding(command));
        }
    }
}

fn template(contract: &Contract, text: &str) -> Template {
    if contract.options.for_each.is_some() {
        Template::new(text)
    } else {
        Template::literal(text)
    }
}
