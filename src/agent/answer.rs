//! The JSON answer at the end of an agent's text.

use std::ops::Range;

use serde_json::{Value, json};

/// The one object with `key` in `text`. It must start a line and end the text: a model that goes on
/// talking, or that gives two, may be quoting the object and not stating it.
pub fn only_object(text: &str, key: &str) -> Result<Value, String> {
    // Inside a JSON string the closing quote would be escaped, so this counts keys and not mentions.
    let quoted = format!("\"{key}\"");
    match text
        .split(&quoted)
        .skip(1)
        .filter(|rest| rest.trim_start().starts_with(':'))
        .count()
    {
        0 => return Err(format!("it gave no {key} in JSON")),
        1 => {}
        _ => return Err(format!("it gave more than one {key}")),
    }
    let (place, object) = objects(text)
        .find(|(_, object)| object.get(key).is_some())
        .ok_or_else(|| format!("its {key} is not valid JSON"))?;

    let before = text[..place.start].rsplit('\n').next().unwrap_or_default();
    let is_padding = |c: char| c.is_whitespace() || c == '`' || c == '\u{feff}';
    if matches!(before.trim_matches(is_padding), "" | "json")
        && text[place.end..].chars().all(is_padding)
    {
        Ok(object)
    } else {
        Err(format!("its {key} is in the middle of other text"))
    }
}

/// Every JSON object in `text`, nested ones too, with its place.
pub fn objects(text: &str) -> impl Iterator<Item = (Range<usize>, Value)> {
    text.match_indices('{').filter_map(|(start, _)| {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        let object = values.next()?.ok()?;
        Some((start..start + values.byte_offset(), object))
    })
}

/// Whether a line starts a JSON object, be it whole or torn.
pub fn has_json_line(text: &str) -> bool {
    let rests = text
        .match_indices('{')
        .filter(|(at, _)| *at == 0 || text[..*at].ends_with('\n'));
    rests
        .into_iter()
        .any(|(at, _)| text[at + 1..].trim_start().starts_with('"'))
}

/// An object's schema in the form that OpenAI's strict mode demands: all required, nothing more allowed.
pub fn strict_object(properties: Value) -> Value {
    let required: Vec<_> = properties
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys())
        .collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
