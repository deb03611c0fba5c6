//! Other people's text inside Markdown, where it must stay text.

use crate::model::text::{one_line, printable};

/// `text` as one line that means nothing to Markdown, in a paragraph, a list or a table's cell.
pub fn markdown_text(text: &str) -> String {
    escaped(&one_line(text, usize::MAX))
}

fn escaped(line: &str) -> String {
    let lead = line.find(|c: char| !c.is_ascii_digit());
    let mut escaped = String::with_capacity(line.len());
    for (at, c) in line.char_indices() {
        let opens_block = Some(at) == lead && "-+=.)".contains(c);
        if opens_block || "\\`*_[]<>&|~$#!".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
        // GitHub reads `@name` and `closes #1` after the escapes are gone. A word joiner breaks both unseen.
        if c == '@' || c == '#' {
            escaped.push('\u{2060}');
        }
    }
    escaped
}

/// The same for a table's cell, but what stands between backticks stays code.
pub fn markdown_cell(text: &str) -> String {
    let line = one_line(text, usize::MAX);
    let parts: Vec<_> = line.split('`').collect();
    // Between two spans that touch, and around a `|`, Markdown's readers disagree.
    let is_plain = |part: &&str| !part.trim().is_empty() && !part.contains(['|', '\\']);
    if parts.len() % 2 == 0 || !parts.iter().skip(1).rev().skip(1).all(is_plain) {
        return markdown_text(text);
    }
    parts
        .iter()
        .enumerate()
        .map(|(at, part)| {
            if at % 2 == 1 {
                format!("`{part}`")
            } else {
                escaped(part)
            }
        })
        .collect()
}

/// `text` as a code span. In a table's cell, its `|` must be escaped too.
pub fn code_span(text: &str) -> String {
    let line = one_line(text, 600);
    let ticks = "`".repeat(longest_ticks(&line) + 1);
    let gap = if line.is_empty() || line.contains('`') {
        " "
    } else {
        ""
    };
    format!("{ticks}{gap}{line}{gap}{ticks}")
}

/// `text` as a fenced block that it cannot close.
pub fn code_block(text: &str) -> String {
    let text = printable(text);
    let fence = "`".repeat(longest_ticks(&text).max(2) + 1);
    format!("{fence}text\n{}\n{fence}", text.trim_end())
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    /// The text that a reader sees, unless the document is anything but one paragraph or block of it.
    fn read(document: &str) -> Option<String> {
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
        let mut blocks = 0;
        let parts = Parser::new_ext(document, options).map(|event| match event {
            Event::Text(text) | Event::Code(text) => Some(text.replace('\u{2060}', "")),
            Event::Start(Tag::Paragraph | Tag::CodeBlock(_)) => {
                blocks += 1;
                (blocks == 1).then(String::new)
            }
            Event::End(_) => Some(String::new()),
            _ => None,
        });
        parts.collect()
    }

    #[test]
    fn a_cell_keeps_its_code_spans() {
        assert_eq!(
            markdown_cell("`a_b` is *not* `<c>`"),
            r"`a_b` is \*not\* `<c>`"
        );
    }

    proptest! {
        #[test]
        fn a_cell_holds_only_text_and_code(text in "([ -@\\[-_{-~a]{0,4}`){0,5}a?") {
            let bare = |text: &str| text.replace(['`', ' '], "");
            prop_assert_eq!(read(&markdown_cell(&text)).map(|seen| bare(&seen)), Some(bare(&text)));
        }

        #[test]
        fn any_text_reads_back_as_itself(text in "[ -@\\[-`{-~a\n]{0,24}") {
            let line = one_line(&text, 600);
            prop_assert_eq!(read(&markdown_text(&text)), Some(line.clone()));
            prop_assert_eq!(read(&code_span(&text)).map(|seen| seen.trim().to_owned()), Some(line));
            prop_assert_eq!(read(&code_block(&text)), Some(format!("{}\n", text.trim_end())));
        }
    }
}
