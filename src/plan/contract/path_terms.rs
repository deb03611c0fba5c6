//! Gives each path in a section its role.

use super::path_entry::{Marker, Mention, PathEntry, PathReader};
use super::template::Template;
use super::text::{is_unwritten, says_none, undecorated};
use super::{Contract, Entry, EntryKind, Field, Section};
use crate::plan::fix::Fix;
use crate::plan::lint::paths as lint;
use crate::plan::problem::Problems;
use crate::plan::source::Place;

const MAX_ENTRY_BYTES: usize = 10_000;

pub struct PathTerm {
    pub field: Field,
    pub role: Role,
    pub path: Template,
    pub place: Place,
    pub is_optional: bool,
    /// Whether it stands in the middle of a sentence, which makes some errors warnings.
    pub is_in_sentence: bool,
}

pub enum Role {
    /// What its field says: an Input, an Output or a zone.
    Listed,
    /// Written as `!path`.
    Exception,
    /// None, since it is in a note. Only kept for diagnostics, like the roles below.
    Noted,
    /// Words outside Forbidden Zones seem to forbid it.
    BannedInWords,
    /// It is under a heading that seems to list zones, but that is not Forbidden Zones.
    BannedByHeading(Option<Fix>),
}

impl PathTerm {
    pub fn is_listed_in(&self, field: Field) -> bool {
        self.field == field && matches!(self.role, Role::Listed)
    }

    pub fn is_output(&self) -> bool {
        self.is_listed_in(Field::Outputs)
    }

    fn new(
        contract: &Contract,
        entry: &Entry,
        mention: &Mention,
        field: Field,
        role: Role,
    ) -> Self {
        Self {
            field,
            role,
            path: contract.template(&mention.path),
            place: entry.place.narrowed_to(&mention.path),
            is_optional: false,
            is_in_sentence: true,
        }
    }
}

#[derive(Default)]
pub struct SectionPaths<'a> {
    pub terms: Vec<PathTerm>,
    pub prose: Vec<&'a Entry>,
    /// The list items that name no path, and that neither head nor describe one.
    pub in_words: Vec<&'a Entry>,
}

pub fn read<'a>(
    contract: &Contract,
    section: &'a Section,
    reader: &PathReader<'_>,
    problems: &mut Problems,
) -> SectionPaths<'a> {
    let field = reader.field;
    let mut found = SectionPaths::default();
    let mut readings: Vec<PathEntry> = Vec::with_capacity(section.entries.len());
    // The directories that only head a list of their files.
    let mut is_heading = vec![false; section.entries.len()];
    for (index, entry) in section.entries.iter().enumerate() {
        let text = undecorated(&entry.text);
        let mut reading = PathEntry::default();
        if text.len() > MAX_ENTRY_BYTES {
            let message =
                format!("this entry is longer than the ceiling of {MAX_ENTRY_BYTES} bytes");
            problems.add(&entry.place, message, "split it into several");
        } else if !is_unwritten(&text) || reader.exists(&text) {
            reading = reader.read(&text);
        }
        let mut ancestors = section.ancestors(index);
        match ancestors.find(|&above| !readings[above].paths.is_empty()) {
            Some(above) if starts_with_a_path(&reading, reader) => {
                is_heading[above] |= join(&readings[above], &mut reading, reader);
            }
            Some(above) => readings[above].add_note(&text, std::mem::take(&mut reading)),
            None if reading.paths.is_empty() && is_item_in_words(section, index) => {
                found.in_words.push(entry);
            }
            None => {}
        }
        readings.push(reading);
    }

    for (index, (entry, reading)) in section.entries.iter().zip(&readings).enumerate() {
        lint::check_entry(contract, section, &readings, index, reader, problems);
        let mut is_in_sentence = false;
        for (position, mention) in reading.paths.iter().enumerate() {
            is_in_sentence |= !lint::is_plain(field, &mention.before);
            if is_heading[index] && field != Field::Forbidden && !mention.is_exception {
                continue;
            }
            let role = if mention.is_exception {
                Role::Exception
            } else {
                Role::Listed
            };
            found.terms.push(PathTerm {
                is_optional: reading.marker(position) == Some(Marker::Optional),
                is_in_sentence,
                ..PathTerm::new(contract, entry, mention, field, role)
            });
        }
        for mention in &reading.noted {
            let role = if mention.is_exception {
                Role::Exception
            } else {
                Role::Noted
            };
            found
                .terms
                .push(PathTerm::new(contract, entry, mention, field, role));
        }
        if field == Field::Forbidden {
            let names = lint::bare_names(&entry.text, reading, reader);
            let term = |name| PathTerm::new(contract, entry, name, field, Role::BannedInWords);
            found.terms.extend(names.iter().map(term));
        }
        let has_words = is_in_sentence
            || reading
                .paths
                .iter()
                .any(|it| it.after.contains(char::is_alphabetic));
        if reading.paths.is_empty() || field == Field::Forbidden && has_words {
            found.prose.push(entry);
        }
    }
    found
}

/// A nested entry that does not start with a path is a note on the one above it.
fn starts_with_a_path(reading: &PathEntry, reader: &PathReader<'_>) -> bool {
    reading.paths.first().is_some_and(|first| {
        let is_a_name_in_code =
            !first.path.contains(['/', '*', '{']) && !reader.is_path_among_words(&first.path, true);
        !first.before.contains(char::is_alphabetic) && !is_a_name_in_code
    })
}

/// Puts the paths of `nested` inside `above`, if that is one directory. Returns whether any is inside.
fn join(above: &PathEntry, nested: &mut PathEntry, reader: &PathReader<'_>) -> bool {
    let [Mention { path: above, .. }] = &above.paths[..] else {
        return false;
    };
    let directory = format!("{}/", above.trim_end_matches("**").trim_end_matches('/'));
    if directory.contains('*') || !reader.is_directory_or_glob(above) {
        return false;
    }
    let mut any_inside = false;
    for mention in &mut nested.paths {
        let joined = format!("{directory}{}", mention.path);
        let is_from_root = mention.path.starts_with(&directory)
            || reader.starts_in_repo(&mention.path)
                && !reader.exists(&joined)
                && mention.path.contains('/');
        if !is_from_root {
            mention.path = joined;
        }
        any_inside |= mention.path.starts_with(&directory) && !mention.is_exception;
    }
    any_inside && !above.ends_with("**")
}

fn is_item_in_words(section: &Section, index: usize) -> bool {
    let entry = &section.entries[index];
    let next = section.entries.get(index + 1);
    matches!(
        entry.kind,
        EntryKind::Item | EntryKind::Row | EntryKind::Toml
    ) && next.is_none_or(|next| next.parent != Some(index))
        && !says_none(&entry.text)
        && !is_unwritten(&undecorated(&entry.text))
}

/// The paths of an entry outside Outputs and Forbidden Zones that may have been meant for them.
/// `counts` tells whether its section is read as a field.
pub fn unlisted(
    contract: &Contract,
    section: &Section,
    counts: bool,
    entry: &Entry,
    reader: &PathReader<'_>,
) -> Vec<PathTerm> {
    let text = undecorated(&entry.text);
    let role = || match section.field {
        Some(Field::Outputs) => Some((Field::Outputs, Role::Noted)),
        Some(Field::Forbidden) => {
            let fix = section.rename(Field::Forbidden);
            Some((Field::Forbidden, Role::BannedByHeading(fix)))
        }
        _ if !counts && lint::bans(&section.title) => {
            Some((Field::Forbidden, Role::BannedByHeading(None)))
        }
        _ => {
            let parent = entry.parent.map(|parent| &section.entries[parent].text);
            let bans = lint::bans(&text) || parent.is_some_and(|title| lint::bans(title));
            bans.then_some((Field::Forbidden, Role::BannedInWords))
        }
    };
    if !text.contains(['/', '.', '`']) || text.len() > MAX_ENTRY_BYTES || role().is_none() {
        return Vec::new();
    }
    let term = |mention: &Mention| {
        let (field, role) = role()?;
        Some(PathTerm {
            is_in_sentence: !lint::is_plain(field, &mention.before),
            ..PathTerm::new(contract, entry, mention, field, role)
        })
    };
    reader.read(&text).paths.iter().filter_map(term).collect()
}
