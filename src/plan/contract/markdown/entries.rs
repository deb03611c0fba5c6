//! Gathers a section's lines into entries: wrapped lines joined, and each bullet under its parent.

use std::ops::Range;
use std::sync::Arc;

use super::blocks::{Block, Kind};
use crate::plan::contract::text::{code_span, undecorated};
use crate::plan::contract::{Entry, EntryKind, Field};
use crate::plan::source::Source;

/// A table's column with one of these in its name is read first.
const KEY_COLUMNS: &str = "path file zone glob director command 路径 文件 命令";

pub fn read(field: Option<Field>, blocks: Vec<Block>, source: &Arc<Source>) -> Vec<Entry> {
    let mut blocks = joined(field, blocks);
    if matches!(
        field,
        Some(Field::Inputs | Field::Outputs | Field::Forbidden)
    ) {
        blocks = blocks
            .into_iter()
            .flat_map(|block| code_as_bullets(block, source))
            .collect();
    }
    let mut entries = Vec::new();
    // The depth and index of each entry that later ones may be nested under.
    let mut open: Vec<(usize, usize)> = Vec::new();
    for block in blocks {
        let depth = match block.kind {
            Kind::Heading(_) | Kind::Rule => 0,
            Kind::Paragraph if block.indent == 0 => 1,
            _ => 2 + block.indent,
        };
        open.retain(|&(above, _)| above < depth);
        let parent = open.last().map(|&(_, parent)| parent);
        let introduces = block.text.trim_end_matches('*').ends_with([':', '：'])
            || block.text.starts_with("**") && block.text.ends_with("**");
        let mut text = block.text;
        let kind = match block.kind {
            Kind::Rule => continue,
            Kind::Heading(_) => EntryKind::Heading,
            Kind::Bullet => EntryKind::Item,
            Kind::Row { .. } => EntryKind::Row,
            Kind::Paragraph | Kind::Wrapped => EntryKind::Paragraph,
            Kind::Code { language, lines } => {
                let code: Vec<_> = lines
                    .iter()
                    .map(|line| &source.text[line.clone()])
                    .collect();
                text = code.join("\n");
                EntryKind::Code { language, lines }
            }
        };
        if introduces || matches!(kind, EntryKind::Heading | EntryKind::Item) {
            open.push((depth, entries.len()));
        }
        entries.push(Entry {
            kind,
            text,
            place: source.at(block.span.clone()),
            span: block.span,
            parent,
        });
    }
    entries
}

/// `blocks` with no wrapped lines and no table headers left.
fn joined(field: Option<Field>, blocks: Vec<Block>) -> Vec<Block> {
    let mut joined: Vec<Block> = Vec::new();
    let mut header = Vec::new();
    let holds_a_value =
        |cell: &String| cell.contains('`') || cell.contains(['.', '*']) && cell.contains('/');
    for mut block in blocks {
        match (&mut block.kind, joined.last_mut()) {
            (Kind::Wrapped, Some(above)) if continues(field, above, &block.text) => {
                // In a code span, a backslash at the end of a line is the shell's way to wrap.
                if is_in_code(&above.text) && above.text.ends_with('\\') {
                    above.text.pop();
                }
                above.text = format!("{} {}", above.text.trim_end(), block.text);
                above.span.end = block.span.end;
                continue;
            }
            (Kind::Wrapped, _) => block.kind = Kind::Paragraph,
            (Kind::Row { cells, is_header }, _) => {
                let cells = std::mem::take(cells);
                if *is_header && !cells.iter().any(holds_a_value) {
                    header = cells;
                    continue;
                }
                block.text = row(&header, cells);
            }
            _ => {}
        }
        joined.push(block);
    }
    joined
}

/// A row as one line, its key column first.
fn row(header: &[String], mut cells: Vec<String>) -> String {
    let is_key = |name: &String| {
        KEY_COLUMNS
            .split(' ')
            .any(|key| name.to_lowercase().contains(key))
    };
    let is_only_code =
        |cell: &String| code_span(cell).is_some_and(|(_, length)| length == cell.len());
    let named = header
        .iter()
        .position(is_key)
        .filter(|&key| key < cells.len());
    if let Some(key) = named.or_else(|| cells.iter().position(is_only_code)) {
        cells[..=key].rotate_right(1);
    }
    cells.join(" | ").replace("<br>", ", ")
}

fn is_in_code(text: &str) -> bool {
    text.matches('`').count() % 2 == 1
}

/// Whether `line` wraps from `above`. Paths and commands are often listed one to a line, with no bullets.
fn continues(field: Option<Field>, above: &Block, line: &str) -> bool {
    let starts_an_entry = |text: &str| {
        let text = undecorated(text);
        let word = text
            .split(' ')
            .next()
            .unwrap_or_default()
            .trim_end_matches('.');
        text.starts_with('`') || field != Some(Field::Acceptance) && word.contains(['/', '.'])
    };
    let is_list = || {
        let follows_an_entry = starts_an_entry(&above.text) || !above.text.contains(' ');
        starts_an_entry(line) && (follows_an_entry || above.text.ends_with([':', '：']))
    };
    match above.kind {
        Kind::Code { .. } => false,
        Kind::Bullet => true,
        _ => field == Some(Field::Goal) || is_in_code(&above.text) || !is_list(),
    }
}

/// A fenced list of paths, or a drawn tree, as nested bullets.
fn code_as_bullets(block: Block, source: &Source) -> Vec<Block> {
    let Kind::Code { lines, .. } = &block.kind else {
        return vec![block];
    };
    let bullet = |span: &Range<usize>| {
        let line = source.text[span.clone()].trim_end();
        let mut text = line.trim_start_matches(|c: char| c.is_whitespace() || "│├└─".contains(c));
        if let Some((branch, name)) = text.split_once("-- ")
            && branch.chars().all(|c| "|`+\\- ".contains(c))
        {
            text = name;
        }
        let indent = block.indent + line[..line.len() - text.len()].chars().count();
        let text = text.strip_prefix("- ").unwrap_or(text).to_owned();
        (!text.is_empty() && !text.starts_with('#')).then(|| Block {
            kind: Kind::Bullet,
            text,
            span: span.clone(),
            indent,
        })
    };
    lines.iter().filter_map(bullet).collect()
}
