//! The keys at the top of a contract: YAML between `---` lines, or TOML between `+++` lines.

use std::ops::Range;
use std::sync::Arc;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};
use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue};

use crate::plan::config::keys::ContractKeys;
use crate::plan::config::table::Reader;
use crate::plan::contract::terms::Field;
use crate::plan::source::Source;

const QUOTE_IT: &str =
    "quote a value that starts with *, ! or { or that holds a colon, as in for_each: \"**/*.js\"";

/// The keys, and where the text after them starts.
pub fn read(source: &Arc<Source>, reader: &mut Reader<'_>) -> (ContractKeys, usize) {
    let text = &source.text;
    let skip_blank = |from: usize| {
        text[from..]
            .split_inclusive('\n')
            .take_while(|line| line.trim().is_empty())
            .fold(from, |at, line| at + line.len())
    };
    let top = skip_blank(0);
    let mut lines = text[top..].split_inclusive('\n').scan(top, |at, line| {
        Some((std::mem::replace(at, *at + line.len()), line))
    });
    let Some((_, open)) = lines
        .next()
        .filter(|(_, line)| ["---", "+++"].contains(&line.trim_end()))
    else {
        return (ContractKeys::default(), top);
    };
    let Some((end, close)) =
        lines.find(|(_, line)| line.trim_end() == open.trim_end() || line.trim_end() == "...")
    else {
        reader.problems.add(
            &source.at(top..top + 3),
            "this front matter never ends",
            format!("close it with a line of {}", open.trim_end()),
        );
        return (ContractKeys::default(), top);
    };
    let start = top + open.len();
    // Blanks in place of the first lines keep every span true to the file.
    let matter = " ".repeat(start - 1) + "\n" + &text[start..end];
    let table = if open.starts_with('+') {
        reader.parse(&matter).map(Spanned::into_inner)
    } else {
        yaml(&matter, reader)
    };
    let mut table = table.unwrap_or_default();
    for key in keys_of_the_text() {
        if let Some(value) = table.remove(key) {
            reader.problems.add(
                &source.at(value.span()),
                format!("`{key}` does not go in front matter"),
                "give it a heading below",
            );
        }
    }
    reader.on_unknown_key = |known| {
        let own: Vec<_> = known
            .iter()
            .copied()
            .filter(|&key| keys_of_the_text().all(|other| other != key))
            .collect();
        format!(
            "move it into the text below, or start its line with #. Front matter takes `{}`",
            own.join("`, `")
        )
    };
    (
        reader.keys(Spanned::new(start..end, DeValue::Table(table))),
        skip_blank(end + close.len()),
    )
}

fn keys_of_the_text() -> impl Iterator<Item = &'static str> {
    Field::ALL.map(Field::key).into_iter().chain(["notes"])
}

/// Every scalar is kept as written, so that `depends_on: [01]` names the contract `01`.
fn yaml<'a>(text: &'a str, reader: &mut Reader<'_>) -> Option<DeTable<'a>> {
    let mut refuse = |span: Range<usize>, why: &str| {
        reader.problems.add(
            &(reader.locate)(span),
            format!("cannot read this front matter: {why}"),
            QUOTE_IT,
        );
        None
    };
    let mut table = DeTable::new();
    let (mut in_table, mut key, mut list) =
        (false, None::<Spanned<_>>, None::<(usize, DeArray<'a>)>);
    for event in Parser::new_from_str(text) {
        let (event, span) = match event {
            Ok((event, span)) => (event, span.byte_range().unwrap_or_default()),
            Err(error) => {
                return refuse(
                    error.marker().byte_offset().map_or(0..0, |at| at..at),
                    &error.info(),
                );
            }
        };
        let value = match event {
            Event::MappingStart { .. } if !in_table => {
                in_table = true;
                continue;
            }
            Event::Scalar {
                value, tag: None, ..
            } if in_table && key.is_none() => {
                if table.contains_key(value.as_ref()) {
                    return refuse(span, "this key stands twice");
                }
                key = Some(Spanned::new(span, value));
                continue;
            }
            Event::Scalar {
                value,
                style: ScalarStyle::Plain { .. },
                tag: None,
                ..
            } if list.is_none() && ["", "~", "null"].contains(&value.as_ref()) => {
                key = None;
                continue;
            }
            Event::Scalar {
                value, tag: None, ..
            } if in_table => {
                let is_switch = key
                    .as_ref()
                    .is_some_and(|key| key.get_ref() == "allow_no_change");
                Spanned::new(
                    span,
                    match value.to_lowercase().as_str() {
                        "true" | "yes" if is_switch => DeValue::Boolean(true),
                        "false" | "no" if is_switch => DeValue::Boolean(false),
                        _ => DeValue::String(value),
                    },
                )
            }
            Event::SequenceStart { .. } if key.is_some() && list.is_none() => {
                list = Some((span.start, DeArray::new()));
                continue;
            }
            Event::SequenceEnd { .. } if let Some((start, items)) = list.take() => {
                Spanned::new(start..span.end.max(start), DeValue::Array(items))
            }
            Event::Scalar { .. }
            | Event::MappingStart { .. }
            | Event::SequenceStart { .. }
            | Event::Alias { .. } => {
                return refuse(span, "expected `key: text` or `key: [text, text]`");
            }
            _ => continue,
        };
        match &mut list {
            Some((_, items)) => items.push(value),
            None => table.extend(key.take().map(|key| (key, value))),
        }
    }
    Some(table)
}
