//! A contract's five fields, each entry read as a path, a command or prose.

use std::sync::Arc;

use serde::Serialize;

use super::command;
use super::contract::{Contract, Entry};
use super::entry::{self, Mention, Reading, Role, Setting};
use super::pattern::{self, Pattern};
use super::problem::Problems;
use super::project::Listing;
use super::source::{At, Place};
use super::template::{Placeholder, Template, braced_words};
use super::unit::Wording;

const LONGEST_ENTRY: usize = 10_000;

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
    pub const ALL: [Self; 5] = [Self::Goal, Self::Inputs, Self::Outputs, Self::Forbidden, Self::Acceptance];

    /// Its name in TOML and JSON.
    pub fn key(self) -> &'static str {
        ["goal", "inputs", "outputs", "forbidden", "acceptance"][self as usize]
    }

    pub fn heading(self) -> &'static str {
        ["Goal", "Inputs", "Outputs", "Forbidden Zones", "Acceptance Criteria"][self as usize]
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
    pub role: Role,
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
        let wording = Wording { text: template(contract, contract.body.text.trim_end()), prose: Vec::new() };
        let (goal, paths, commands) = Default::default();
        let mut builder = Builder { contract, listing, problems, goal, paths, commands, wording, groups: 0 };
        for field in Field::ALL.into_iter().filter(|field| !contract.body.unreadable.contains(field)) {
            builder.field(field);
        }
        let Builder { goal, paths, commands, wording, .. } = builder;
        Self { goal: template(contract, &goal.join("\n\n")), paths, commands, wording: Arc::new(wording) }
    }
}

impl<'a> Builder<'a> {
    fn field(&mut self, field: Field) {
        let Contract { id, body, .. } = self.contract;
        let name = if body.is_toml { field.key() } else { field.heading() };
        let sections = || body.sections.iter().filter(|section| section.field == field);
        let Some(first) = sections().next() else {
            let start =
                if body.is_toml { format!("add `{name} = …`") } else { format!("add \"## {name}\"") };
            let message = format!("contract `{}` has no {name}", id.value);
            return self.problems.add(&id.place, message, format!("{start}: {}", field.advice()));
        };
        let is_written = |entry: &&Entry| {
            !entry::is_unwritten(&entry.text)
                || self.listing.has(entry.text.as_bytes()) && !entry.text.is_empty()
        };
        let entries = || sections().flat_map(|section| &section.entries);
        let written: Vec<_> = entries().filter(is_written).collect();
        if written.is_empty() {
            let place = entries().next().map_or(&first.place, |entry| &entry.place);
            return self.problems.add(place, format!("{name} of `{}` is empty", id.value), field.advice());
        }
        written.iter().for_each(|entry| self.warn_of_slips(entry));
        match field {
            Field::Goal => self.goal.extend(written.iter().map(|entry| entry.text.as_str())),
            Field::Acceptance => written.iter().for_each(|entry| self.criterion(entry)),
            _ => sections().for_each(|section| self.path_entries(field, &section.entries)),
        }
        let is_output =
            |term: &PathTerm| term.field == field && matches!(term.role, Role::Firm | Role::Optional);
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
        self.problems.warn(place, format!("{{{{{word}}}}} stays as it is"), hint);
    }

    fn criterion(&mut self, entry: &Entry) {
        let text = template(self.contract, &entry.text);
        let Some(span) = &entry.command else { return self.wording.prose.push((Field::Acceptance, text)) };
        if self.contract.options.for_each.is_none() && entry.text.contains("{{item}}") {
            self.problems.warn(
                &entry.place,
                "{{item}} stays as it is",
                "only a contract with `for_each` fills it in",
            );
        }
        if let Some(command) = self.problems.take(&entry.place, command::check(text)) {
            let start = self.contract.body.start;
            self.wording.text.quote_like(span.start - start..span.end - start, &command);
            self.commands.push(entry.place.holding(command));
        }
    }

    fn path_entries(&mut self, field: Field, entries: &[Entry]) {
        let listing = self.listing;
        let exists = |path: &str| {
            pattern::clean(path.as_bytes()).is_some_and(|path| !path.is_empty() && listing.has(&path))
        };
        let is_directory = |path: &str| listing.has_directory(path.as_bytes());
        let context = entry::Context { field, is_value: self.contract.body.is_toml, exists: &exists };
        let mut readings: Vec<Reading> = Vec::with_capacity(entries.len());
        for entry in entries {
            let parent = entry.parent.and_then(|parent| readings.get(parent));
            let setting = Setting {
                start: parent.map_or(Role::Firm, |parent| parent.passes_on),
                is_under_a_path: parent.is_some_and(|parent| !parent.mentions.is_empty()),
                is_beside_a_list: entry.is_beside_a_list,
            };
            let mut reading = Reading::default();
            if entry.text.len() > LONGEST_ENTRY {
                self.problems.add(
                    &entry.place,
                    format!("this entry is longer than the ceiling of {LONGEST_ENTRY} bytes"),
                    "split it into several",
                );
            } else if !entry::is_unwritten(&entry.text) || exists(&entry.text) {
                reading = context.read(&entry.text, setting);
            }
            if let Some(parent) = entry.parent.and_then(|parent| readings.get_mut(parent)) {
                reading.nest_under(parent, field, &is_directory);
            }
            reading.nest_own_list(&is_directory);
            readings.push(reading);
        }
        let mut groups: Vec<usize> = Vec::with_capacity(entries.len());
        for (entry, reading) in entries.iter().zip(readings) {
            self.groups += usize::from(entry.parent.is_none() && !reading.continues);
            let group = entry.parent.and_then(|parent| groups.get(parent).copied()).unwrap_or(self.groups);
            let counts = |mention: &Mention| {
                matches!(mention.role, Role::Firm | Role::Optional | Role::Heading)
                    || entry.text.starts_with('!')
            };
            if !reading.mentions.iter().any(counts) || field == Field::Forbidden && reading.has_words {
                self.wording.prose.push((field, template(self.contract, &entry.text)));
            }
            reading.mentions.iter().for_each(|mention| self.path(field, mention, entry, group));
            groups.push(group);
        }
    }

    fn path(&mut self, field: Field, mention: &Mention, entry: &Entry, group: usize) {
        let place = entry.place.narrowed_to(&mention.path);
        let is_real = || Pattern::new(&mention.path).is_ok_and(|pattern| self.listing.has_match(&pattern));
        for (_, word) in braced_words(&mention.path).filter(|_| mention.role == Role::Firm && !is_real()) {
            match (Placeholder::NAMED.iter().any(|(name, _)| *name == word), &self.contract.options.for_each)
            {
                (true, None) => self.problems.add(
                    &place,
                    format!("{{{{{word}}}}} needs a `for_each`"),
                    "add one, or write the path out",
                ),
                (false, Some(_)) if !Placeholder::is_slip(word) => self.warn_of_braces(word, &place),
                _ => {}
            }
        }
        if field == Field::Outputs && mention.role == Role::Firm && !self.contract.body.is_toml {
            self.warn_if_no_new_file(&mention.path, &place);
        }
        self.paths.push(PathTerm {
            field,
            role: mention.role,
            path: template(self.contract, &mention.path),
            place,
            group,
        });
    }

    /// No attempt could pass while it has to create a file that nobody meant.
    fn warn_if_no_new_file(&mut self, name: &str, place: &Place) {
        if name.contains(['/', '*', '{', '?', '[']) || self.listing.has(name.as_bytes()) {
            return;
        }
        let hint = match self.listing.only_file_named(name) {
            Some(file) => format!("did you mean `{file}`? If not, write `./{name}`"),
            None if entry::may_be_code(name) => {
                format!("if it is a name in the code, start the entry with words; if not, write `./{name}`")
            }
            None => return,
        };
        self.problems.warn(place, format!("`{name}` is taken for a new file in the repository's root"), hint);
    }
}

fn template(contract: &Contract, text: &str) -> Template {
    if contract.options.for_each.is_some() { Template::new(text) } else { Template::literal(text) }
}
