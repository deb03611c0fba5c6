//! Which blocks of Acceptance Criteria speak of which.

use std::ops::Range;

use crate::plan::contract::markdown::blocks::{Block, Kind};
use crate::plan::lint::command;
use crate::plan::source::Source;

const RULE: usize = 50;
const PARAGRAPH: usize = 100;
const CODE: usize = usize::MAX;

/// A block stands under the nearest one before it that is less deep.
pub fn depth(block: &Block, before: Option<&Block>) -> usize {
    let follows_fence = before.is_some_and(|before| is_code(before) && before.indent == 0);
    match block.kind {
        Kind::Heading(level) => level.min(RULE),
        Kind::Rule => RULE,
        Kind::Code { .. } => CODE,
        // What introduced a fence does not introduce a list after it.
        Kind::Bullet if !follows_fence => PARAGRAPH + 1 + block.indent,
        _ if block.indent > 0 => PARAGRAPH + 1 + block.indent,
        _ => PARAGRAPH,
    }
}

/// Whether prose speaks of the commands after it. With `is_result`, it speaks of those before it.
pub fn introduces(block: &Block, next: Option<&Block>, is_result: bool) -> bool {
    match block.kind {
        Kind::Heading(_) | Kind::Rule => true,
        Kind::Code { .. } => false,
        _ if ends_in_colon(block) || is_bold(block) => true,
        Kind::Bullet => next.is_some_and(|next| next.indent > block.indent),
        _ => !is_result && next.is_some_and(is_code),
    }
}

/// Whether prose speaks of the commands before it, which stand at depth `above`.
pub fn gives_result(block: &Block, before: Option<&Block>, above: usize) -> bool {
    let says_expected = block
        .text
        .trim_start_matches(['*', '_'])
        .to_lowercase()
        .starts_with("expect");
    let tells = command::opens_an_expectation(&block.text)
        || command::is_about_a_result(&block.text)
        || [" pass", "通过"]
            .iter()
            .any(|word| block.text.contains(word));
    match block.kind {
        Kind::Heading(_) | Kind::Rule => false,
        Kind::Code { .. } => before.is_some_and(announces_output),
        _ if says_expected || depth(block, None) > above.max(PARAGRAPH + 1) => true,
        Kind::Bullet if block.indent == 0 => {
            before.is_some_and(|before| before.kind == Kind::Paragraph && announces_output(before))
        }
        _ => tells && (!ends_in_colon(block) || announces_output(block)),
    }
}

pub fn announces_output(block: &Block) -> bool {
    let last_words = block.text.trim_end_matches([':', '：', '*']).to_lowercase();
    [
        "output", "prints", "print", "expected", "shows", "reads", "returns", "like", "输出",
    ]
    .iter()
    .any(|word| last_words.ends_with(word))
}

/// A block of output is words only if it is as short as "(no output)".
pub fn words(block: &Block, source: &Source) -> String {
    let Kind::Code { lines, .. } = &block.kind else {
        return block.text.clone();
    };
    match code(lines, source).trim() {
        "" => "→ nothing".to_owned(),
        short if short.split_whitespace().count() <= 3 && !short.contains(':') => short.to_owned(),
        _ => String::new(),
    }
}

pub fn code(lines: &[Range<usize>], source: &Source) -> String {
    lines
        .iter()
        .map(|line| &source.text[line.clone()])
        .collect::<Vec<_>>()
        .join("\n")
}

/// Whether a new part of the section starts here.
pub fn is_title(block: &Block) -> bool {
    matches!(block.kind, Kind::Heading(_) | Kind::Rule)
        || block.kind == Kind::Paragraph && is_bold(block)
}

fn is_bold(block: &Block) -> bool {
    block.text.starts_with("**") && block.text.trim_end_matches(':').ends_with("**")
}

fn is_code(block: &Block) -> bool {
    matches!(block.kind, Kind::Code { .. })
}

fn ends_in_colon(block: &Block) -> bool {
    block.text.trim_end_matches('*').ends_with([':', '：'])
}
