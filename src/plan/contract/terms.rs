//! A contract's five fields, with each entry read as a path, a command or prose.

use std::sync::Arc;

use super::path_entry::PathReader;
use super::path_terms::{self, PathTerm};
use super::template::{Placeholder, Template, braced_words};
use super::text::is_unwritten;
use super::{Contract, Entry, EntryKind, Field, Section, commands};
use crate::plan::lint::search::PlanFiles;
use crate::plan::lint::{command, criteria, paths};
use crate::plan::problem::Problems;
use crate::plan::project::Listing;
use crate::plan::source::At;
use crate::plan::unit::Wording;

/// Read once for all units of a contract, so the placeholders are not filled in yet.
pub struct Terms {
    pub goal: Template,
    pub paths: Vec<PathTerm>,
    pub commands: Vec<At<Template>>,
    pub wording: Arc<Wording>,
}

struct Builder<'a> {
    contract: &'a Contract,
    listing: &'a Listing<'a>,
    plan_files: &'a PlanFiles,
    problems: &'a mut Problems,
    goal: Vec<&'a str>,
    paths: Vec<PathTerm>,
    commands: Vec<At<Template>>,
    wording: Wording,
}

impl Terms {
    pub fn read(
        contract: &Contract,
        listing: &Listing<'_>,
        plan_files: &PlanFiles,
        problems: &mut Problems,
    ) -> Self {
        let mut builder = Builder {
            contract,
            listing,
            plan_files,
            problems,
            goal: Vec::new(),
            paths: Vec::new(),
            commands: Vec::new(),
            wording: Wording {
                text: contract.template(contract.body.text.trim_end()),
                entries: contract.body.entry_spans(),
                prose: Vec::new(),
            },
        };
        if builder.is_a_contract() {
            for field in Field::ALL {
                if !contract.body.unreadable.contains(&field) {
                    builder.field(field);
                }
            }
            builder.check_other_text();
        }
        Self {
            goal: contract.template(&builder.goal.join("\n\n")),
            paths: builder.paths,
            commands: builder.commands,
            wording: Arc::new(builder.wording),
        }
    }
}

impl<'a> Builder<'a> {
    /// Reports the missing fields. A file that lacks several is in some other form, and errors
    /// about its entries would only hide that.
    fn is_a_contract(&mut self) -> bool {
        let Contract { id, body, .. } = self.contract;
        let missing: Vec<_> = Field::ALL
            .into_iter()
            .filter(|field| !body.unreadable.contains(field) && body.field(*field).is_empty())
            .collect();
        let convert = format!("`fanout plan --from {}`", id.place.source.name);
        if missing.len() > 2 && !body.is_toml {
            let headings: Vec<_> = missing.iter().map(|field| field.heading()).collect();
            self.problems.add(
                &id.place,
                format!("contract `{}` has no {}", id.value, headings.join(", no ")),
                format!("add those headings, or have an agent write the contract: {convert}"),
            );
            return false;
        }
        for field in missing {
            let name = self.name(field);
            let advice = field.advice();
            let hint = if body.is_toml {
                format!("add `{name} = …`: {advice}")
            } else {
                format!("add \"## {name}\": {advice}. Or have an agent write it: {convert}")
            };
            let message = format!("contract `{}` has no {name}", id.value);
            self.problems.add(&id.place, message, hint);
        }
        true
    }

    fn name(&self, field: Field) -> &'static str {
        if self.contract.body.is_toml {
            field.key()
        } else {
            field.heading()
        }
    }

    fn field(&mut self, field: Field) {
        let sections = self.contract.body.field(field);
        let Some(first) = sections.first() else {
            return;
        };
        let entries = sections.iter().flat_map(|section| &section.entries);
        let (written, unwritten): (Vec<&Entry>, Vec<&Entry>) =
            entries.partition(|entry| self.is_written(entry));
        let subject = format!("{} of `{}`", self.name(field), self.contract.id.value);
        if written.is_empty() {
            let place = unwritten.first().map_or(&first.place, |entry| &entry.place);
            let message = format!("{subject} is empty");
            return self.problems.add(place, message, field.advice());
        }
        for entry in unwritten {
            if field != Field::Goal && entry.text.contains(char::is_alphabetic) {
                let message = "this placeholder was never filled in";
                self.problems
                    .add(&entry.place, message, "fill it in, or delete it");
            }
        }
        for entry in &written {
            self.check_placeholders(entry);
        }
        match field {
            Field::Goal => self.goal = written.iter().map(|entry| entry.text.as_str()).collect(),
            Field::Acceptance => self.criteria(&sections),
            _ => self.path_entries(field, &sections),
        }
        let lacks = match field {
            Field::Outputs if !self.paths.iter().any(PathTerm::is_output) => "path",
            Field::Acceptance if !sections.iter().any(|it| it.has_commands()) => "command",
            _ => return,
        };
        if !written
            .iter()
            .any(|entry| self.problems.has_error_at(&entry.place))
        {
            let message = format!("{subject} has no {lacks}, only prose");
            self.problems
                .add(&written[0].place, message, field.advice());
        }
    }

    fn is_written(&self, entry: &Entry) -> bool {
        !is_unwritten(&entry.text) || self.reader(Field::Inputs).exists(&entry.text)
    }

    fn reader(&self, field: Field) -> PathReader<'a> {
        PathReader {
            listing: self.listing,
            field,
            is_toml: self.contract.body.is_toml,
        }
    }

    fn check_placeholders(&mut self, entry: &Entry) {
        if self.contract.options.for_each.is_none() {
            return;
        }
        for (span, word) in braced_words(&entry.text) {
            if Placeholder::is_likely_typo(word) {
                self.problems.warn(
                    &entry.place.narrowed_to(&entry.text[span]),
                    format!("{{{{{word}}}}} stays as it is"),
                    "the placeholders are {{item}}, {{dir}}, {{name}}, {{stem}} and {{items}}",
                );
            }
        }
    }

    fn add_prose(&mut self, field: Field, entry: &Entry) {
        if self.is_written(entry) {
            let text = self.contract.template(&entry.text);
            self.wording.prose.push((field, text));
        }
    }

    fn path_entries(&mut self, field: Field, sections: &[&Section]) {
        let reader = self.reader(field);
        let mut in_words = Vec::new();
        for section in sections {
            let found = path_terms::read(self.contract, section, &reader, self.problems);
            self.paths.extend(found.terms);
            in_words.extend(found.in_words);
            for entry in found.prose {
                self.add_prose(field, entry);
            }
        }
        if field == Field::Outputs && self.paths.iter().any(PathTerm::is_output) {
            let mut outputs = self.paths.iter().filter(|term| term.is_output());
            let only_files = outputs.all(|term| !reader.is_directory_or_glob(term.path.as_str()));
            for entry in in_words {
                paths::output_in_words(entry, only_files, self.problems);
            }
        }
    }

    fn criteria(&mut self, sections: &[&Section]) {
        for section in sections {
            for (index, entry) in section.entries.iter().enumerate() {
                if !self.is_written(entry) {
                    continue;
                }
                let found = commands::read(entry);
                if found.is_empty() {
                    self.add_prose(Field::Acceptance, entry);
                }
                for criterion in found {
                    let is_sound = criteria::check_command(
                        &criterion,
                        section,
                        index,
                        self.plan_files,
                        self.problems,
                    );
                    if is_sound {
                        self.add_command(&criterion);
                    }
                }
            }
        }
        for entry in sections.iter().flat_map(|section| &section.entries) {
            if self.is_written(entry) && commands::read(entry).is_empty() {
                criteria::check_prose(entry, &self.commands, self.plan_files, self.problems);
            }
        }
    }

    fn add_command(&mut self, criterion: &commands::Criterion) {
        let place = &criterion.place;
        let text = format!("{}{}", criterion.prelude, criterion.command);
        if self.contract.options.for_each.is_none() && text.contains("{{item}}") {
            let hint = "only a contract with `for_each` fills it in";
            self.problems.warn(place, "{{item}} stays as it is", hint);
        }
        let command = command::check(self.contract.template(&text));
        if let Some(command) = self.problems.take(place, command) {
            let start = self.contract.body.start;
            let span = criterion.span.start - start..criterion.span.end - start;
            self.wording.text.quote_like(span, &command);
            self.commands.push(place.holding(command));
        }
    }

    /// Looks for commands and zones in the places where they would not be enforced.
    fn check_other_text(&mut self) {
        let body = &self.contract.body;
        let reader = self.reader(Field::Forbidden);
        let counted: Vec<_> = Field::ALL.iter().flat_map(|it| body.field(*it)).collect();
        for section in &body.sections {
            let counts = counted.iter().any(|other| std::ptr::eq(*other, section));
            if !counts {
                criteria::check_other_section(section, &self.commands, self.problems);
            }
            if counts && matches!(section.field, Some(Field::Outputs | Field::Forbidden)) {
                continue;
            }
            let prose = section.entries.iter().filter(|entry| {
                let is_code = matches!(entry.kind, EntryKind::Code { .. });
                !is_code
                    && (section.field != Some(Field::Acceptance)
                        || commands::read(entry).is_empty())
            });
            for entry in prose {
                let terms = path_terms::unlisted(self.contract, section, counts, entry, &reader);
                self.paths.extend(terms);
            }
        }
    }
}
