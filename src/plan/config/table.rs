//! Reads TOML tables into keys. serde stops at its first error, so each bad key is reported, taken out,
//! and the rest read again.

use std::ops::Range;

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::values::{List, Strings, Text};
use crate::plan::problem::{Problems, nearest};
use crate::plan::source::{At, Place};

const MAX_BAD_KEYS: usize = 100;

pub struct Reader<'a> {
    /// Where a span of the TOML lies in the user's file.
    pub locate: &'a dyn Fn(Range<usize>) -> Place,
    pub problems: &'a mut Problems,
    /// The keys of the last table that could not be read. They are not reported again as missing.
    lost: Vec<String>,
}

impl<'a> Reader<'a> {
    pub fn new(locate: &'a dyn Fn(Range<usize>) -> Place, problems: &'a mut Problems) -> Self {
        Self {
            locate,
            problems,
            lost: Vec::new(),
        }
    }

    pub fn has_lost(&self, key: &str) -> bool {
        self.lost.iter().any(|lost| lost == key)
    }

    /// Nothing if the syntax is broken, since whatever was recovered would only give false errors.
    pub fn parse<'t>(&mut self, text: &'t str) -> Option<Spanned<DeTable<'t>>> {
        let (table, errors) = DeTable::parse_recoverable(text);
        let mut reported_to = None;
        for error in errors.iter().take(MAX_BAD_KEYS) {
            let span = error.span().unwrap_or_default();
            let line_end = text
                .get(span.start..)
                .and_then(|rest| rest.find('\n'))
                .map(|length| span.start + length);
            if reported_to.replace(line_end) != Some(line_end) {
                let line = text.get(..span.start).and_then(|before| {
                    text[before.rfind('\n').map_or(0, |at| at + 1)..]
                        .lines()
                        .next()
                });
                let hint = match error.message() {
                    _ if line.is_some_and(|line| line.contains('\u{a0}')) => {
                        "this line holds a no-break space; type a plain one"
                    }
                    _ if line.is_some_and(|line| line.starts_with("```")) => {
                        "take out the Markdown fence"
                    }
                    message if message.contains("escape") => {
                        "in 'single quotes', a backslash is plain text"
                    }
                    message if message.contains("duplicate") => {
                        "keep one; each contract starts with [[contract]], in double brackets"
                    }
                    _ => "text goes in straight quotes, and a list looks like [\"a\", \"b\"]",
                };
                self.problems.add(
                    &(self.locate)(span),
                    format!("this is not valid TOML: {}", error.message()),
                    hint,
                );
            }
        }
        errors.is_empty().then_some(table)
    }

    /// The keys that could be read.
    pub fn keys<T: DeserializeOwned + Default>(&mut self, mut table: Spanned<DeValue<'_>>) -> T {
        self.lost.clear();
        while self.lost.len() < MAX_BAD_KEYS {
            let error = match T::deserialize(table.clone().into_deserializer()) {
                Ok(keys) => return keys,
                Err(error) => error,
            };
            let span = error.span().unwrap_or_else(|| table.span());
            let key = remove(table.get_mut(), &span);
            let meant = self.report(error.message(), key.as_deref().unwrap_or("this"), span);
            self.lost.push(meant);
            if key.is_none() {
                break;
            }
        }
        T::default()
    }

    /// Returns the key that the user meant.
    fn report(&mut self, error: &str, key: &str, span: Range<usize>) -> String {
        let place = (self.locate)(span);
        let (found, expected) = error.rsplit_once("expected ").unwrap_or(("", error));
        let names = || expected.split('`').skip(1).step_by(2);
        if !found.starts_with("unknown field") {
            let meant = found
                .split('`')
                .nth(1)
                .and_then(|wrong| nearest(wrong, names()));
            let hint = match meant {
                Some(meant) => format!("did you mean \"{meant}\"?"),
                None if key == "contracts" && found.contains("map") => {
                    "each contract's table starts with [[contract]]".to_owned()
                }
                None if expected.starts_with("struct") || expected == "a map" => {
                    "expected a table".to_owned()
                }
                None if error.contains("expected ") => format!("expected {expected}"),
                None => error.to_owned(),
            };
            self.problems
                .add(&place, format!("`{key}` cannot have this value"), hint);
            return key.to_owned();
        }
        let meant = nearest(key, names());
        let hint = match meant {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!(
                "expected one of `{}`. A key of the plan itself goes above the first [table]",
                names().collect::<Vec<_>>().join("`, `")
            ),
        };
        self.problems
            .add(&place, format!("unknown key `{key}`"), hint);
        meant.unwrap_or(key).to_owned()
    }

    pub fn at<T>(&self, value: super::values::Spanned<T>) -> At<T> {
        At {
            place: (self.locate)(value.0.span()),
            value: value.0.into_inner(),
        }
    }

    pub fn text(&self, text: Option<Text>) -> Option<At<String>> {
        text.map(|text| self.at(text))
    }

    pub fn list(&self, list: Option<List>) -> Vec<At<String>> {
        self.placed_list(list)
            .map(|list| list.value)
            .unwrap_or_default()
    }

    pub fn placed_list(&self, list: Option<List>) -> Option<At<Vec<At<String>>>> {
        let At { value, place } = self.at(list?);
        let value = match value {
            Strings::One(text) => vec![place.holding(text)],
            Strings::Many(texts) => texts.into_iter().map(|text| self.at(text)).collect(),
        };
        Some(At { value, place })
    }
}

/// Takes out the innermost entry that `span` lies in, and returns its key.
fn remove(value: &mut DeValue<'_>, span: &Range<usize>) -> Option<String> {
    let DeValue::Table(table) = value else {
        return None;
    };
    if let Some(key) = table
        .iter_mut()
        .find_map(|(_, value)| remove(value.get_mut(), span))
    {
        return Some(key);
    }
    let holds = |outer: Range<usize>| outer.start <= span.start && span.end <= outer.end;
    let within = |value: &Spanned<DeValue<'_>>| {
        holds(value.span())
            || value
                .get_ref()
                .as_array()
                .is_some_and(|list| list.iter().any(|item| holds(item.span())))
    };
    let key = table
        .iter()
        .find(|(key, value)| holds(key.span()) || within(value))?
        .0
        .clone();
    table.remove(&key);
    Some(key.into_inner().into_owned())
}
