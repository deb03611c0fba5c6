//! Tells whether a line is a heading or label that names one of the five fields.

use super::blocks::{Block, Kind};
use crate::plan::contract::Field;

/// Sections that often follow a field without a heading of equal rank.
const ASIDES: &str = "note context background step hint example reference implementation constraint \
    rationale approach why risk 备注 说明 背景 注意 步骤";
const EMPHASIS: [(&str, &str); 7] = [
    ("**", "**"),
    ("__", "__"),
    ("【", "】"),
    ("<b>", "</b>"),
    ("<strong>", "</strong>"),
    ("*", "*"),
    ("_", "_"),
];
const COLONS: [char; 2] = [':', '：'];

/// A heading, or a label such as `**Goal:**`.
#[derive(Clone, Debug)]
pub struct Title {
    pub style: Style,
    /// Without numbering, emoji and emphasis.
    pub name: String,
    /// What follows it on the same line.
    pub rest: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Style {
    /// A plain label in a bullet.
    Listed,
    Plain,
    Bold,
    Heading,
}

#[derive(Clone, Debug)]
pub struct Label {
    pub field: Field,
    pub title: Title,
    pub naming: Naming,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    /// "Objective".
    Synonym,
    /// "Output format".
    WithMoreWords,
    /// "Outputs", or "Outputs (new)".
    Exact,
}

pub fn of(block: &Block) -> Option<Label> {
    let title = title(block)?;
    let lower = title.name.to_lowercase();
    let (field, naming) = by_name(&lower, title.style).or_else(|| by_synonym(&lower, block))?;
    Some(Label {
        field,
        title,
        naming,
    })
}

fn by_name(title: &str, style: Style) -> Option<(Field, Naming)> {
    let (field, after) = Field::ALL.into_iter().find_map(|field| {
        let after = field.names().find_map(|name| title.strip_prefix(name))?;
        Some((field, after))
    })?;
    if after.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_') {
        return None;
    }
    let words = after.trim_start_matches([' ', '/', '-', '*']);
    let is_set_apart = !words.starts_with(char::is_alphanumeric)
        || after.starts_with(" -")
        || after.starts_with(" /");
    if is_set_apart || field.names().any(|name| words.starts_with(name)) {
        return Some((field, Naming::Exact));
    }
    // "Output the totals as JSON: …" is a sentence.
    let is_short = title.split(' ').count() <= 2 || style >= Style::Bold;
    (is_short && !after.starts_with(['/', '.'])).then_some((field, Naming::WithMoreWords))
}

fn by_synonym(title: &str, block: &Block) -> Option<(Field, Naming)> {
    let name = title.split(['(', '（', '—']).next()?.trim();
    let field = Field::ALL
        .into_iter()
        .find(|field| field.synonyms().any(|it| it == name))?;
    (block.indent == 0 || block.level().is_some()).then_some((field, Naming::Synonym))
}

impl Title {
    /// Whether it opens a section such as Notes.
    pub fn is_aside(&self) -> bool {
        let name = self.name.to_lowercase();
        ASIDES.split(' ').any(|aside| name.starts_with(aside))
    }
}

pub fn title(block: &Block) -> Option<Title> {
    let text = block.text.as_str();
    let (style, name, rest) = match &block.kind {
        Kind::Code { .. } => return None,
        Kind::Row { cells, .. } => match &cells[..] {
            [name, rest] => (Style::Plain, name.as_str(), rest.clone()),
            _ => return None,
        },
        Kind::Heading(_) => {
            // A zone may stand in the heading itself: "Forbidden (`tests/`)".
            let zone = text
                .find('`')
                .filter(|_| text.to_lowercase().contains("forbidden"));
            let whole = (text, zone.map_or("", |at| &text[at..]));
            let (name, rest) = text.split_once(COLONS).unwrap_or(whole);
            (Style::Heading, name, rest.to_owned())
        }
        kind => match emphasized(text) {
            Some((name, rest)) => (Style::Bold, name, rest),
            None => {
                let (name, rest) = plain_label(text, kind)?;
                let style = if *kind == Kind::Bullet {
                    Style::Listed
                } else {
                    Style::Plain
                };
                (style, name, rest.to_owned())
            }
        },
    };
    (!name.contains('`') || style == Style::Heading).then(|| Title {
        style,
        name: without_ornaments(name).to_owned(),
        rest: rest.trim().to_owned(),
    })
}

fn emphasized(text: &str) -> Option<(&str, String)> {
    let is_emoji = |c: char| !c.is_ascii() && !c.is_alphanumeric() && c != '【';
    let text = text.trim_start_matches(|c| is_emoji(c) || c == ' ');
    let (name, rest) = EMPHASIS
        .iter()
        .find_map(|(open, close)| text.strip_prefix(open)?.split_once(close))?;
    Some(match name.split_once(COLONS) {
        Some((name, inside)) if !inside.trim().is_empty() => (name, format!("{inside}{rest}")),
        _ => (name, after_note(rest).to_owned()),
    })
}

/// `Goal: …`, or a field's name alone on its line.
fn plain_label<'a>(text: &'a str, kind: &Kind) -> Option<(&'a str, &'a str)> {
    if let Some(split) = text.split_once(COLONS).filter(|(name, _)| name.len() <= 60) {
        return Some(split);
    }
    let name = without_ornaments(text).to_lowercase();
    let is_name = Field::ALL
        .iter()
        .any(|field| field.names().any(|it| it == name));
    (is_name && *kind == Kind::Paragraph && !text.contains(['/', '.'])).then_some((text, ""))
}

/// Skips the "(allow-list):" of "**Outputs** (allow-list): …".
fn after_note(rest: &str) -> &str {
    let note = rest.trim_start().strip_prefix(['(', '（']);
    let rest = match note.and_then(|note| note.split_once([')', '）'])) {
        Some((note, after)) if !note.contains(['`', '/']) => after.trim_start(),
        _ => rest.trim_start(),
    };
    rest.strip_prefix([':', '：', '—', '–'])
        .or_else(|| rest.strip_prefix("- "))
        .unwrap_or(rest)
}

fn without_ornaments(title: &str) -> &str {
    let is_ornament = |c: char| !c.is_alphabetic() || "一二三四五六七八九十".contains(c);
    title
        .trim_start_matches(is_ornament)
        .trim_end_matches(['*', '_', ':', '：', ' ', '】', ']'])
}
