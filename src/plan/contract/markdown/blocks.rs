//! Splits Markdown into lines of known kind.
//!
//! The Markdown parser finds code. The rest goes by lines, since people write lists and headings in many
//! ways that CommonMark would run together: `•`, `1、`, `##Goal`, a label straight after a bullet.

use std::ops::Range;
use std::sync::Arc;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::markers::{after_bullet, cells, heading};
use crate::plan::problem::Problems;
use crate::plan::source::Source;

#[derive(Clone, Debug)]
pub struct Block {
    pub kind: Kind,
    /// Without its marker and without comments.
    pub text: String,
    pub span: Range<usize>,
    pub indent: usize,
}

impl Block {
    /// Its level, if it is a heading.
    pub fn level(&self) -> Option<usize> {
        match self.kind {
            Kind::Heading(level) => Some(level),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Heading(usize),
    Bullet,
    /// A line that starts a paragraph.
    Paragraph,
    /// A line directly under another.
    Wrapped,
    /// `---`.
    Rule,
    Row {
        cells: Vec<String>,
        is_header: bool,
    },
    Code {
        language: String,
        lines: Vec<Range<usize>>,
    },
}

/// Nothing if a comment hides the rest of the file.
pub fn split(
    source: &Arc<Source>,
    within: Range<usize>,
    problems: &mut Problems,
) -> Option<Vec<Block>> {
    // Blanks in place of all else keep every span true to the file.
    let mut text = "\n".repeat(within.start) + &source.text[within.clone()];
    if let Err(start) = blank_comments(&mut text) {
        problems.add(
            &source.at(start..start + 4),
            "this comment never ends",
            "close it with -->",
        );
        return None;
    }
    let mut code = code_blocks(&text).into_iter().peekable();
    let mut blocks: Vec<Block> = Vec::new();
    let mut follows_text = false;
    let mut in_table = false;
    // The backticks so far of the bullet or paragraph.
    let mut ticks = 0;
    let mut at = within.start;
    while let Some(line) = text[at..].split_inclusive('\n').next() {
        let span = at..at + line.trim_end().len();
        at += line.len();
        if let Some(mut block) = code.next_if(|block| block.span.start < at) {
            if let Kind::Code { lines, .. } = &mut block.kind {
                // A margin of blanks may end inside a character of the comment that they replace.
                lines
                    .iter_mut()
                    .for_each(|line| line.start = source.text.floor_char_boundary(line.start));
            }

            // A fence may open on a bullet's line.
            at = at.max(block.span.end);
            blocks.push(block);
            follows_text = false;
            in_table = false;
            continue;
        }
        let content = line
            .trim_start_matches(|c: char| c.is_whitespace() || ">│".contains(c))
            .trim_end();
        let margin = &line[..line.trim_end().len().saturating_sub(content.len())];
        let indent = margin.chars().map(|c| if c == '\t' { 4 } else { 1 }).sum();
        let span = span.start + margin.len()..span.end;
        if content.chars().all(|c| "-=*_|: ".contains(c))
            && content.chars().filter(|&c| c != ' ').count() > 2
            || content.is_empty()
        {
            in_table = content.contains('|');
            underline(blocks.last_mut().filter(|_| follows_text), content);
            let is_underline = follows_text
                && blocks
                    .last()
                    .is_some_and(|above| matches!(above.kind, Kind::Heading(_)));
            if !content.is_empty() && !in_table && !is_underline {
                blocks.push(Block {
                    kind: Kind::Rule,
                    text: String::new(),
                    span,
                    indent,
                });
            }
            follows_text = false;
            continue;
        }
        let is_in_code_span = follows_text && ticks % 2 == 1 && indent > 0;
        let (kind, rest) = match content {
            // A command may wrap before an option or a pipe.
            _ if is_in_code_span
                && content.starts_with(['-', '|'])
                && !content.starts_with("- ") =>
            {
                (Kind::Wrapped, content)
            }
            _ if content.starts_with('|') || in_table && content.contains('|') => (
                Kind::Row {
                    cells: cells(content),
                    is_header: false,
                },
                content,
            ),
            _ if let Some((level, title)) = heading(content) => (Kind::Heading(level), title),
            _ if let Some(rest) = after_bullet(content) => (Kind::Bullet, rest),
            _ if content.starts_with('<')
                && ["<details", "</details", "<summary", "<br"]
                    .iter()
                    .any(|tag| content.starts_with(tag)) =>
            {
                continue;
            }
            _ => (
                if follows_text {
                    Kind::Wrapped
                } else {
                    Kind::Paragraph
                },
                content,
            ),
        };
        ticks = rest.matches('`').count() + if kind == Kind::Wrapped { ticks } else { 0 };
        follows_text = !matches!(kind, Kind::Heading(_));
        blocks.push(Block {
            kind,
            text: rest.to_owned(),
            span,
            indent,
        });
    }
    Some(blocks)
}

/// A rule under a line makes it a table's header or a heading, unless it is plainly the end of a section.
fn underline(above: Option<&mut Block>, rule: &str) {
    let Some(above) = above else { return };
    let is_title = above.kind == Kind::Paragraph
        && above.text.split(' ').count() <= 5
        && !above.text.contains(['.', '`', '。', '/', ':', '：']);
    if rule.contains('|') {
        above.kind = Kind::Row {
            cells: cells(&above.text),
            is_header: true,
        };
    } else if rule.starts_with('=')
        || rule.starts_with('-') && is_title && rule.len() + 3 >= above.text.len().min(20)
    {
        above.kind = Kind::Heading(if rule.starts_with('=') { 1 } else { 2 });
    }
}

fn code_blocks(text: &str) -> Vec<Block> {
    let block = |(event, span): (Event<'_>, Range<usize>)| {
        let Event::Start(Tag::CodeBlock(kind)) = event else {
            return None;
        };
        let line_start = text[..span.start]
            .rfind('\n')
            .map_or(0, |newline| newline + 1);
        let indent = text[line_start..span.start].chars().count();
        let mut lines: Vec<_> = text[line_start..span.end]
            .split_inclusive('\n')
            .scan(line_start, |at, line| {
                let start = std::mem::replace(at, *at + line.len());
                let margin = line
                    .bytes()
                    .take(indent)
                    .take_while(|byte| b" \t>".contains(byte))
                    .count();
                Some(start + margin..start + line.trim_end_matches('\n').len())
            })
            .collect();
        let language = match kind {
            CodeBlockKind::Fenced(info) => {
                lines.drain(..lines.len().min(1));
                lines.pop_if(|last| {
                    ["```", "~~~"]
                        .iter()
                        .any(|fence| text[last.clone()].trim_start().starts_with(fence))
                });
                info.split([' ', ',', '{'])
                    .next()
                    .unwrap_or_default()
                    .to_lowercase()
            }
            // Anything else is a list or a whole contract that happens to be indented.
            CodeBlockKind::Indented
                if text[span.clone()]
                    .trim_start()
                    .starts_with(|c: char| c.is_ascii_lowercase() || "!.$".contains(c)) =>
            {
                String::new()
            }
            CodeBlockKind::Indented => return None,
        };
        Some(Block {
            kind: Kind::Code { language, lines },
            text: String::new(),
            span,
            indent,
        })
    };
    Parser::new(text)
        .into_offset_iter()
        .filter_map(block)
        .collect()
}

/// Overwrites HTML comments outside code with blanks. Fails with the start of one that never ends.
fn blank_comments(text: &mut String) -> Result<(), usize> {
    if !text.contains("<!--") {
        return Ok(());
    }
    let is_code = |event: &Event<'_>| {
        matches!(
            event,
            Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))
        )
    };
    let code: Vec<_> = Parser::new(text)
        .into_offset_iter()
        .filter(|(event, _)| is_code(event))
        .map(|(_, span)| span)
        .collect();
    let mut at = 0;
    while let Some(start) = text[at..].find("<!--").map(|start| at + start) {
        at = match code
            .get(code.partition_point(|span| span.end <= start))
            .filter(|span| span.start <= start)
        {
            Some(span) => span.end,
            None => {
                let end = start + 2 + text[start + 2..].find("-->").ok_or(start)? + 3;
                let blanks: String = text[start..end]
                    .bytes()
                    .map(|byte| if byte == b'\n' { '\n' } else { ' ' })
                    .collect();
                text.replace_range(start..end, &blanks);
                end
            }
        };
    }
    Ok(())
}
