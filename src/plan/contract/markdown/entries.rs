//! Gathers a section's lines into entries: wrapped lines joined, and each bullet under its parent.

use std::sync::Arc;

use super::blocks::{Block, Kind};
use crate::plan::contract::Entry;
use crate::plan::contract::entry::{code_span, undecorated};
use crate::plan::contract::terms::Field;
use crate::plan::lint::phrase::Phrase;
use crate::plan::source::Source;

const KEY_COLUMNS: [&str; 9] = [
    "path", "file", "zone", "glob", "director", "command", "路径", "文件", "命令",
];

pub fn read(field: Field, blocks: Vec<Block>, source: &Arc<Source>) -> Vec<Entry> {
    let mut entries = Vec::new();
    // The entries that later ones may stand under, each with its depth.
    let mut open: Vec<(usize, usize)> = Vec::new();
    let blocks: Vec<_> = joined(field, blocks)
        .into_iter()
        .flat_map(|block| lines_of_code(block, source))
        .collect();
    let has_list = blocks.iter().any(|block| block.kind == Kind::Bullet);
    for block in blocks {
        let is_heading = matches!(block.kind, Kind::Heading(_));
        let depth = match block.kind {
            Kind::Heading(_) => 0,
            Kind::Paragraph if block.indent == 0 => 1,
            _ => 2 + block.indent,
        };
        open.retain(|&(above, _)| above < depth);
        let parent = open.last().map(|&(_, parent)| parent);
        let introduces = is_heading
            || block.text.trim_end_matches('*').ends_with([':', '：'])
            || block.text.ends_with("**") && block.text.starts_with("**");
        if block.kind == Kind::Bullet || introduces {
            open.push((depth, entries.len()));
        }
        let text = if is_heading && field != Field::Goal {
            format!("{}:", block.text)
        } else {
            block.text
        };
        let is_beside_a_list = block.kind == Kind::Paragraph && !introduces && has_list;
        entries.push(Entry {
            parent,
            is_beside_a_list,
            ..Entry::new(&text, source.at(block.span))
        });
    }
    entries
}

/// `blocks` with no wrapped lines left, and each table row as a bullet that starts with its key column.
pub fn joined(field: Field, blocks: Vec<Block>) -> Vec<Block> {
    let mut joined: Vec<Block> = Vec::new();
    let mut header = Vec::new();
    for mut block in blocks {
        match (&mut block.kind, joined.last_mut()) {
            (Kind::Wrapped, Some(above))
                if !matches!(above.kind, Kind::Code { .. })
                    && continues(field, above, &block.text) =>
            {
                // In a code span, a backslash before the line's end is the shell's way to wrap.
                let in_code = above.text.matches('`').count() % 2 == 1;
                above.text.truncate(
                    above
                        .text
                        .strip_suffix('\\')
                        .filter(|_| in_code)
                        .unwrap_or(&above.text)
                        .trim_end()
                        .len(),
                );
                above.text.extend([" ", &block.text]);
                above.span.end = block.span.end;
            }
            (Kind::Wrapped, _) => joined.push(Block {
                kind: Kind::Paragraph,
                ..block
            }),
            (
                Kind::Row {
                    cells,
                    is_header: true,
                },
                _,
            ) if !cells.iter().any(|cell| {
                cell.contains('`') || cell.contains(['.', '*']) && cell.contains('/')
            }) =>
            {
                header = std::mem::take(cells);
            }
            (Kind::Row { cells, .. }, _) => {
                let text = row(field, &header, std::mem::take(cells));
                joined.push(Block {
                    kind: Kind::Bullet,
                    text,
                    ..block
                });
            }
            _ => joined.push(block),
        }
    }
    joined
}

/// A row as one line, its key column first.
fn row(field: Field, header: &[String], mut cells: Vec<String>) -> String {
    static ASKS_IF_IT_CHANGES: Phrase = Phrase::new(&[
        r"^\W*((may|can|will|must|to|be|needs?) )*(chang|modif|edit|touch|updat|writ|allow|in scope|output)",
    ]);
    // Without its column's name, the "no" under "Breaking?" would say that the file does not change.
    for (cell, name) in cells.iter_mut().zip(header) {
        if field == Field::Outputs
            && cell.eq_ignore_ascii_case("no")
            && !ASKS_IF_IT_CHANGES.is_in(name)
        {
            cell.clear();
        }
    }
    let is_key = |name: &String| {
        KEY_COLUMNS
            .iter()
            .any(|key| name.to_lowercase().contains(key))
    };
    let only_code = |cell: &String| code_span(cell).is_some_and(|(_, length)| length == cell.len());
    let named = header
        .iter()
        .position(is_key)
        .filter(|&key| key < cells.len());
    if let Some(key) = named.or_else(|| cells.iter().position(only_code)) {
        cells[..=key].rotate_right(1);
    }
    cells.join(" | ").replace("<br>", ", ")
}

/// Paths and commands are often listed one to a line, with no bullets. A sentence that wraps before one is no list.
fn continues(field: Field, above: &Block, line: &str) -> bool {
    let starts_entry = |text: &str| {
        let text = undecorated(text);
        text.starts_with('`')
            || field != Field::Acceptance
                && text
                    .split(' ')
                    .next()
                    .is_some_and(|word| word.trim_end_matches('.').contains(['/', '.']))
    };
    let in_code = above.text.matches('`').count() % 2 == 1;
    let is_list = above.kind != Kind::Bullet
        && starts_entry(line)
        && (starts_entry(&above.text)
            || !above.text.contains(' ')
            || above.text.ends_with([':', '：']));
    field == Field::Goal
        || in_code
        || !is_list
        || above.text.rsplit(' ').next().is_some_and(|last| {
            [
                "the", "of", "in", "from", "to", "by", "with", "uses", "calls", "except",
            ]
            .contains(&last)
        })
}

fn lines_of_code(block: Block, source: &Source) -> Vec<Block> {
    let Kind::Code { lines, .. } = &block.kind else {
        return vec![block];
    };
    let line = |span: &std::ops::Range<usize>| {
        let line = source.text[span.clone()].trim_end();
        let text = line.trim_start_matches(|c: char| c.is_whitespace() || "│├└─".contains(c));
        // The same tree in ASCII.
        let is_twig = |(twig, _): &(&str, &str)| twig.chars().all(|c| "|`+\\- ".contains(c));
        let text = text
            .split_once("-- ")
            .filter(is_twig)
            .map_or(text, |(_, name)| name);
        let indent = block.indent + line[..line.len() - text.len()].chars().count();
        let text = text.strip_prefix("- ").unwrap_or(text).to_owned();
        (!text.is_empty() && !text.starts_with('#')).then(|| Block {
            kind: Kind::Bullet,
            text,
            span: span.clone(),
            indent,
        })
    };
    lines.iter().filter_map(line).collect()
}
