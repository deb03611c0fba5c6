//! The keys at the top of a contract: YAML between `---` lines, or TOML between `+++` lines.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};
use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue};

use crate::plan::config::keys::ContractKeys;
use crate::plan::config::table::Reader;
use crate::plan::contract::Field;
use crate::plan::source::{At, Source};

const QUOTE_IT: &str =
    "quote a value that starts with *, ! or { or that holds a colon, as in for_each: \"**/*.js\"";
/// Other tools' names for `depends_on`. Ignoring one would run units in the wrong order.
const DEPENDENCY_KEYS: [&str; 6] = ["depend", "deps", "blocked", "requires", "needs", "after"];

static CONTRACT_KEYS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let schema = schemars::schema_for!(ContractKeys);
    let properties = schema.get("properties").and_then(|it| it.as_object());
    properties
        .into_iter()
        .flat_map(|it| it.keys().cloned())
        .collect()
});

#[derive(Default)]
pub struct FrontMatter {
    pub keys: ContractKeys,
    /// The keys of other tools.
    pub ignored: Vec<At<String>>,
    /// Where the text after it starts.
    pub end: usize,
}

pub fn read(source: &Arc<Source>, reader: &mut Reader<'_>) -> FrontMatter {
    let text = &source.text;
    let top = skip_blank_lines(text, 0);
    let absent = FrontMatter {
        end: top,
        ..FrontMatter::default()
    };
    let mut lines = text[top..].split_inclusive('\n');
    let Some(open) = lines
        .next()
        .filter(|line| ["---", "+++"].contains(&line.trim_end()))
    else {
        return absent;
    };
    let start = top + open.len();
    let is_close = |line: &&str| [open.trim_end(), "..."].contains(&line.trim_end());
    let Some(close) = lines.clone().find(is_close) else {
        let hint = format!("close it with a line of {}", open.trim_end());
        reader.problems.add(
            &source.at(top..top + 3),
            "this front matter never ends",
            hint,
        );
        return absent;
    };
    let end = start
        + lines
            .take_while(|line| !is_close(line))
            .map(str::len)
            .sum::<usize>();
    // Blanks in place of the first lines keep every span true to the file.
    let matter = " ".repeat(start - 1) + "\n" + &text[start..end];
    let table = if open.starts_with('+') {
        reader.parse(&matter).map(Spanned::into_inner)
    } else {
        yaml(&matter)
            .map_err(|YamlError(span, why)| {
                let message = format!("cannot read this front matter: {why}");
                reader.problems.add(&source.at(span), message, QUOTE_IT);
            })
            .ok()
    };

    let mut own = DeTable::new();
    let mut ignored = Vec::new();
    for (key, value) in table.unwrap_or_default() {
        let place = source.at(key.span());
        let name = key.get_ref().as_ref();
        let is_empty = value
            .get_ref()
            .as_array()
            .is_some_and(|list| list.is_empty());
        if name == "notes" || Field::ALL.iter().any(|field| field.key() == name) {
            let message = format!("`{name}` does not go in front matter");
            reader
                .problems
                .add(&place, message, "give it a heading below");
        } else if CONTRACT_KEYS.iter().any(|known| known == name) {
            own.insert(key, value);
        } else if let Some(meant) = likely_meant(name).filter(|_| !is_empty) {
            let hint = format!("did you mean `{meant}`?");
            reader
                .problems
                .add(&place, format!("unknown key `{name}`"), hint);
        } else {
            ignored.push(place.holding(name.to_owned()));
        }
    }
    FrontMatter {
        keys: reader.keys(Spanned::new(start..end, DeValue::Table(own))),
        ignored,
        end: skip_blank_lines(text, end + close.len()),
    }
}

fn skip_blank_lines(text: &str, from: usize) -> usize {
    let lines = text[from..].split_inclusive('\n');
    from + lines
        .take_while(|line| line.trim().is_empty())
        .map(str::len)
        .sum::<usize>()
}

fn likely_meant(key: &str) -> Option<&'static str> {
    let key = key.to_lowercase();
    if DEPENDENCY_KEYS.iter().any(|start| key.starts_with(start)) {
        return Some("depends_on");
    }
    // "reviewed" is another word than "reviewer", and no typo.
    let is_another_word = |known: &str| {
        known
            .strip_suffix('r')
            .is_some_and(|stem| key == format!("{stem}d"))
    };
    let is_close = |known: &&str| {
        strsim::osa_distance(known, &key) <= known.len() / 5 && !is_another_word(known)
    };
    CONTRACT_KEYS.iter().map(String::as_str).find(is_close)
}

struct YamlError(Range<usize>, String);

/// Every scalar is kept as written, so that `depends_on: [01]` names the contract `01`. No key of a
/// contract takes a nested value, so those are read as empty tables.
fn yaml(text: &str) -> Result<DeTable<'_>, YamlError> {
    let mut table = DeTable::new();
    let mut key: Option<Spanned<Cow<'_, str>>> = None;
    let mut list: Option<(usize, DeArray<'_>)> = None;
    let mut is_in_table = false;
    let mut nesting = 0;
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| {
            let at = error.marker().byte_offset().unwrap_or_default();
            YamlError(at..at, error.info().to_string())
        })?;
        let span = span.byte_range().unwrap_or_default();
        let value = match event {
            Event::MappingStart { .. } if !is_in_table => {
                is_in_table = true;
                continue;
            }
            Event::SequenceStart { .. } if key.is_some() && list.is_none() && nesting == 0 => {
                list = Some((span.start, DeArray::new()));
                continue;
            }
            Event::MappingStart { .. } | Event::SequenceStart { .. } if key.is_some() => {
                nesting += 1;
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } if nesting > 0 => {
                nesting -= 1;
                Spanned::new(span, DeValue::Table(DeTable::new()))
            }
            _ if nesting > 0 => continue,
            Event::SequenceEnd { .. } if let Some((start, items)) = list.take() => {
                Spanned::new(start..span.end.max(start), DeValue::Array(items))
            }
            Event::Scalar {
                value,
                style,
                tag: None,
                ..
            } if is_in_table => {
                let Some(name) = &key else {
                    if table.contains_key(value.as_ref()) {
                        return Err(YamlError(span, "this key is written twice".to_owned()));
                    }
                    key = Some(Spanned::new(span, value));
                    continue;
                };
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                if is_plain && list.is_none() && ["", "~", "null"].contains(&value.as_ref()) {
                    key = None;
                    continue;
                }
                Spanned::new(span, scalar(name.get_ref(), value))
            }
            Event::Scalar { .. }
            | Event::MappingStart { .. }
            | Event::SequenceStart { .. }
            | Event::Alias { .. } => {
                let why = "expected `key: text` or `key: [text, text]`";
                return Err(YamlError(span, why.to_owned()));
            }
            _ => continue,
        };
        match &mut list {
            _ if nesting > 0 => {}
            Some((_, items)) => items.push(value),
            None => table.extend(key.take().map(|key| (key, value))),
        }
    }
    Ok(table)
}

fn scalar<'a>(key: &str, value: Cow<'a, str>) -> DeValue<'a> {
    match (key, value.to_lowercase().as_str()) {
        ("allow_no_change", "true" | "yes") => DeValue::Boolean(true),
        ("allow_no_change", "false" | "no") => DeValue::Boolean(false),
        _ => DeValue::String(value),
    }
}
