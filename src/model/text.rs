//! Other programs' text, made fit to show.

use sha2::{Digest, Sha256};

/// `text` without escape sequences or control characters, except newlines and tabs.
pub fn printable(text: &str) -> String {
    // The stripper drops tabs with the other control characters, and diffs need them.
    let fields: Vec<_> = text
        .split('\t')
        .map(strip_ansi_escapes::strip_str)
        .collect();
    let reorders_text = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    fields.join("\t").replace(
        |c: char| reorders_text(c) || (c.is_control() && c != '\n' && c != '\t'),
        "",
    )
}

/// `text` as one printable line of at most `most` characters.
pub fn one_line(text: &str, most: usize) -> String {
    let line = printable(text)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    if line.chars().count() <= most {
        return line;
    }
    line.chars()
        .take(most.saturating_sub(1))
        .chain(['…'])
        .collect()
}

/// The start and, mostly, the end of `text`, in about `most` bytes. The cut is marked.
pub fn excerpt(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(most / 4);
    let tail = text.ceil_char_boundary(text.len() - (most - most / 4));
    format!(
        "{}\n[… {} bytes left out …]\n{}",
        &text[..head],
        tail - head,
        &text[tail..]
    )
}

/// "1 unit", "2 units".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first `most` items with commas between, and how many more there are.
pub fn some_of<T: ToString>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items
        .by_ref()
        .take(most)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The first `digits` hex digits of the SHA-256 of `bytes`: a short, stable name for them.
pub fn digest(bytes: impl AsRef<[u8]>, digits: usize) -> String {
    Sha256::digest(bytes)
        .iter()
        .take(digits / 2)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// `text` as the user must type it for their shell to read it as one word.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(&printable(text))
        .map(std::borrow::Cow::into_owned)
        .unwrap_or_default()
}
