//! Tells whether a line names one of the five fields.

use super::blocks::{Block, Kind};
use crate::plan::contract::terms::Field;

/// Longer names stand before those that they start with.
const NAMES: [(Field, &[&str]); 5] = [
    (Field::Goal, &["goals", "goal", "目标"]),
    (Field::Inputs, &["inputs", "input", "输入"]),
    (Field::Outputs, &["outputs", "output", "输出"]),
    (
        Field::Forbidden,
        &[
            "forbidden zones",
            "forbidden zone",
            "forbidden_zones",
            "forbidden",
            "禁止区域",
            "禁止区",
            "禁区",
        ],
    ),
    (
        Field::Acceptance,
        &[
            "acceptance criteria",
            "acceptance criterion",
            "acceptance_criteria",
            "acceptance",
            "验收标准",
            "验收方式",
            "验收",
        ],
    ),
];

/// Sections that often follow a field without a heading of equal rank.
const ASIDES: [&str; 20] = [
    "note",
    "context",
    "background",
    "step",
    "hint",
    "example",
    "reference",
    "implementation",
    "constraint",
    "rationale",
    "approach",
    "why",
    "out of scope",
    "non-goal",
    "risk",
    "备注",
    "说明",
    "背景",
    "注意",
    "步骤",
];

#[derive(Clone, Debug)]
pub struct Label {
    pub field: Field,
    pub style: Style,
    /// "Outputs (new)" is, "Output format" is not.
    pub is_exact: bool,
    /// What the same line says about the field.
    pub rest: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Style {
    /// In a bullet.
    Listed,
    Plain,
    Bold,
    Heading,
}

pub fn of(block: &Block) -> Option<Label> {
    let (style, title, rest) = title(block)?;
    let title = title.to_lowercase();
    let named = |text: &str| {
        NAMES.iter().find_map(|(field, names)| {
            Some((
                *field,
                names
                    .iter()
                    .find_map(|name| text.strip_prefix(name))?
                    .to_owned(),
            ))
        })
    };
    let (field, after) = named(&title)
        .filter(|(_, after)| !after.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_'))?;
    let words = after.trim_start_matches([' ', '/', '-', '*']);
    let set_apart = !words.starts_with(char::is_alphanumeric)
        || after.starts_with(" -")
        || after.starts_with(" /");
    let is_exact = set_apart || named(words).is_some_and(|(again, _)| again == field);
    // "Output the totals as JSON: …" is a sentence.
    let is_short = title.split(' ').count() <= 2 || style >= Style::Bold;
    (is_exact || is_short && !after.starts_with(['/', '.'])).then(|| Label {
        field,
        style,
        is_exact,
        rest: rest.trim().to_owned(),
    })
}

/// Whether `block` opens a section such as Notes. With `inline`, its text may start on the same line.
pub fn is_aside(block: &Block, inline: bool) -> bool {
    title(block).is_some_and(|(style, title, rest)| {
        let title = title.to_lowercase();
        (inline || style == Style::Heading || style != Style::Listed && rest.trim().is_empty())
            && ASIDES.iter().any(|aside| title.starts_with(aside))
    })
}

/// The words of a heading or label, and what follows them.
fn title(block: &Block) -> Option<(Style, &str, String)> {
    let text = block.text.as_str();
    let (style, title, rest) = match &block.kind {
        Kind::Code { .. } => return None,
        Kind::Row { cells, .. } => {
            let [title, rest] = &cells[..] else {
                return None;
            };
            (Style::Plain, title.as_str(), rest.as_str())
        }
        Kind::Heading(_) => {
            // A zone may stand in the heading itself: "Forbidden (`tests/`)".
            let (title, rest) = text.split_once([':', '：']).unwrap_or((
                text,
                text.find('`')
                    .filter(|_| text.to_lowercase().contains("forbidden"))
                    .map_or("", |at| &text[at..]),
            ));
            (Style::Heading, title, rest)
        }
        kind => {
            let unadorned = text.trim_start_matches(|c: char| {
                !c.is_ascii() && !c.is_alphanumeric() && c != '【' || c == ' '
            });
            let marks = [
                ("**", "**"),
                ("__", "__"),
                ("【", "】"),
                ("<b>", "</b>"),
                ("<strong>", "</strong>"),
                ("*", "*"),
                ("_", "_"),
            ];
            let bold = marks
                .iter()
                .find_map(|(open, close)| unadorned.strip_prefix(open)?.split_once(close));
            let (style, title, rest) = match bold {
                Some((title, rest)) => match title.split_once([':', '：']) {
                    Some((title, inside)) if !inside.trim().is_empty() => {
                        return Some((Style::Bold, bare(title), format!("{inside}{rest}")));
                    }
                    _ => (Style::Bold, title, after_note(rest)),
                },
                None => match text.split_once([':', '：']) {
                    Some((title, rest)) if title.len() <= 60 => (Style::Plain, title, rest),
                    // A name alone on its line.
                    _ if *kind == Kind::Paragraph
                        && NAMES.iter().any(|(_, names)| {
                            names.contains(&bare(text).to_lowercase().as_str())
                        })
                        && !text.contains(['/', '.']) =>
                    {
                        (Style::Plain, text, "")
                    }
                    _ => return None,
                },
            };
            (
                if *kind == Kind::Bullet && style == Style::Plain {
                    Style::Listed
                } else {
                    style
                },
                title,
                rest,
            )
        }
    };
    (!title.contains('`') || style == Style::Heading).then(|| (style, bare(title), rest.to_owned()))
}

/// Past the "(allow-list):" of "**Outputs** (allow-list): …".
fn after_note(rest: &str) -> &str {
    let note = rest
        .trim_start()
        .strip_prefix(['(', '（'])
        .and_then(|note| note.split_once([')', '）']));
    let rest = note
        .filter(|(note, _)| !note.contains(['`', '/']))
        .map_or(rest, |(_, rest)| rest)
        .trim_start();
    rest.strip_prefix([':', '：', '—', '–'])
        .or_else(|| rest.strip_prefix("- "))
        .unwrap_or(rest)
}

/// Without emoji, numbering and brackets.
fn bare(title: &str) -> &str {
    let is_ornament = |c: char| !c.is_alphabetic() || "一二三四五六七八九十".contains(c);
    title
        .trim_start_matches(is_ornament)
        .trim_end_matches(['*', '_', ':', '：', ' ', '】', ']'])
}
