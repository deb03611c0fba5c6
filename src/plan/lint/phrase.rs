//! A regular expression for words in a contract, compiled when it is first needed.

use std::sync::OnceLock;

use regex::{Captures, Regex};

/// Letter case is ignored.
pub struct Phrase {
    pieces: &'static [&'static str],
    regex: OnceLock<Option<Regex>>,
}

impl Phrase {
    pub const fn new(pieces: &'static [&'static str]) -> Self {
        Self {
            pieces,
            regex: OnceLock::new(),
        }
    }

    pub fn is_in(&self, text: &str) -> bool {
        !text.is_empty() && self.regex().is_some_and(|regex| regex.is_match(text))
    }

    pub fn find<'t>(&self, text: &'t str) -> Option<Captures<'t>> {
        self.regex()?.captures(text)
    }

    /// `text` with `filler` for each byte of a match, so that offsets hold.
    pub fn masked(&self, text: &str, filler: &str) -> String {
        let fill = |found: &Captures<'_>| filler.repeat(found[0].len());
        self.regex().map_or_else(
            || text.to_owned(),
            |regex| regex.replace_all(text, fill).into_owned(),
        )
    }

    fn regex(&self) -> Option<&Regex> {
        // An ASCII boundary is quicker to compile, and also stands between a Chinese word and an English one.
        let compile = || {
            Regex::new(&format!(
                "(?i){}",
                self.pieces.concat().replace(r"\b", r"(?-u:\b)")
            ))
        };
        self.regex
            .get_or_init(|| {
                compile()
                    .inspect_err(|error| debug_assert!(false, "{error}"))
                    .ok()
            })
            .as_ref()
    }
}
