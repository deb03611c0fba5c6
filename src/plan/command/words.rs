//! The words that people put after a command, or in its place.

use crate::plan::shell;
use crate::plan::template::Template;

/// Whether the words after a command say no more than that it exits 0.
pub fn says_it_passes(words: &str) -> bool {
    let words = words.trim_start_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    let verb = ["should ", "must ", "still ", "all ", "now "]
        .iter()
        .fold(words.as_str(), |words, filler| words.trim_start_matches(filler));
    ["pass", "succe", "exit", "works", "runs", "is green", "is clean", "green", "通过", "成功"]
        .iter()
        .any(|word| verb.starts_with(word))
}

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
    let outside_quotes = |&at: &usize| shell::scan(&mut Template::literal(&line[..at])).is_ok();
    let may_have_words = (line.contains("grep ") || line.starts_with("rg "))
        && !line.contains('\n')
        && !line.starts_with("test ")
        && !line.starts_with('[');
    let at = marks
        .iter()
        .filter(|_| may_have_words)
        .filter_map(|mark| line.rfind(mark))
        .filter(outside_quotes)
        .min();
    at.map_or((line, ""), |at| line.split_at(at))
}

/// Like "Log messages keep their wording", which no shell could run.
pub fn is_sentence(line: &str) -> bool {
    if !line.starts_with(|c: char| c.is_alphabetic() && !c.is_lowercase()) {
        return false;
    }
    let words: Vec<_> = line.trim_end_matches(['.', '。']).split_whitespace().collect();
    let is_word = |word: &&str| word.chars().all(|c| c.is_alphabetic() || ",，'".contains(c));
    words.iter().take(3).all(is_word) && (words.len() >= 3 || !line.is_ascii()) && !line.starts_with("R CMD ")
}
