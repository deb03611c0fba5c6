//! Words that stand where a command should.

use super::Parts;
use crate::plan::contract::template::Template;
use crate::shell::scan;

/// Splits off words that follow a command with nothing between, as in `grep -c x f returns 0`.
pub fn trailing_words(line: &str) -> (&str, &str) {
    let marks = [
        " returns ",
        " should return ",
        " must return ",
        " prints 0",
        " outputs 0",
        " is 0",
        " == 0",
        " = 0",
        " → ",
        " # ",
    ];
    let follows_a_search = |&at: &usize| {
        let before = &line[..at];
        scan::scan(&mut Template::literal(before)).is_ok() && Parts::of(before).ends_in_a_search()
    };
    let may_have_words =
        (line.contains("grep ") || line.starts_with("rg ")) && !line.contains('\n');
    let at = marks
        .iter()
        .filter(|_| may_have_words)
        .filter_map(|mark| line.rfind(mark))
        .filter(follows_a_search)
        .min();
    at.map_or((line, ""), |at| line.split_at(at))
}

/// Like "Log messages keep their wording", which no shell could run.
pub fn is_sentence(line: &str) -> bool {
    if !line.starts_with(|c: char| c.is_alphabetic() && !c.is_lowercase()) {
        return false;
    }
    let words: Vec<_> = line
        .trim_end_matches(['.', '。'])
        .split_whitespace()
        .collect();
    let is_word = |word: &&str| {
        word.chars()
            .all(|c| c.is_alphabetic() || ",，'".contains(c))
    };
    words.iter().take(3).all(is_word)
        && (words.len() >= 3 || !line.is_ascii())
        && !line.starts_with("R CMD ")
}
