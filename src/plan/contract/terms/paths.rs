//! The entries of Inputs, Outputs and Forbidden Zones, as paths or prose.

use super::{Builder, Field, PathTerm, template};
use crate::plan::contract::Entry;
use crate::plan::contract::entry::{self, Mention, PathRole, Reading, Setting};
use crate::plan::contract::template::{Placeholder, braced_words};
use crate::plan::paths::pattern::{self, Pattern};
use crate::plan::source::Place;

const LONGEST_ENTRY: usize = 10_000;

impl Builder<'_> {
    pub(super) fn path_entries(&mut self, field: Field, entries: &[Entry]) {
        let readings = self.readings(field, entries);
        let mut groups: Vec<usize> = Vec::with_capacity(entries.len());
        for (entry, reading) in entries.iter().zip(readings) {
            self.groups += usize::from(entry.parent.is_none() && !reading.continues);
            let group = entry
                .parent
                .and_then(|parent| groups.get(parent).copied())
                .unwrap_or(self.groups);
            let counts = |mention: &Mention| {
                matches!(
                    mention.role,
                    PathRole::Firm | PathRole::Optional | PathRole::Heading
                ) || entry.text.starts_with('!')
            };
            if !reading.mentions.iter().any(counts)
                || field == Field::Forbidden && reading.has_words
            {
                self.wording
                    .prose
                    .push((field, template(self.contract, &entry.text)));
            }
            reading
                .mentions
                .iter()
                .for_each(|mention| self.path(field, mention, entry, group));
            groups.push(group);
        }
    }

    /// Each entry's, in the light of the one that it stands under.
    fn readings(&mut self, field: Field, entries: &[Entry]) -> Vec<Reading> {
        let listing = self.listing;
        let exists = |path: &str| {
            pattern::clean(path.as_bytes())
                .is_some_and(|path| !path.is_empty() && listing.has(&path))
        };
        let is_directory = |path: &str| listing.has_directory(path.as_bytes());
        let context = entry::Context {
            field,
            is_value: self.contract.body.is_toml,
            exists: &exists,
        };
        let mut readings: Vec<Reading> = Vec::with_capacity(entries.len());
        for entry in entries {
            let parent = entry.parent.and_then(|parent| readings.get(parent));
            let setting = Setting {
                start: parent.map_or(PathRole::Firm, |parent| parent.passes_on),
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
        readings
    }

    fn path(&mut self, field: Field, mention: &Mention, entry: &Entry, group: usize) {
        let place = entry.place.narrowed_to(&mention.path);
        let is_real =
            || Pattern::new(&mention.path).is_ok_and(|pattern| self.listing.has_match(&pattern));
        for (_, word) in
            braced_words(&mention.path).filter(|_| mention.role == PathRole::Firm && !is_real())
        {
            match (
                Placeholder::NAMED.iter().any(|(name, _)| *name == word),
                &self.contract.options.for_each,
            ) {
                (true, None) => self.problems.add(
                    &place,
                    format!("{{{{{word}}}}} needs a `for_each`"),
                    "add one, or write the path out",
                ),
                (false, Some(_)) if !Placeholder::is_slip(word) => {
                    self.warn_of_braces(word, &place)
                }
                _ => {}
            }
        }
        if field == Field::Outputs && mention.role == PathRole::Firm && !self.contract.body.is_toml
        {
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
                format!(
                    "if it is a name in the code, start the entry with words; if not, write `./{name}`"
                )
            }
            None => return,
        };
        self.problems.warn(
            place,
            format!("`{name}` is taken for a new file in the repository's root"),
            hint,
        );
    }
}
