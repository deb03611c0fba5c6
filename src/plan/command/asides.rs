//! Words that say where a command runs, that it must not, or that another follows.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::says_it_passes;
use crate::plan::entry::code_span;

/// The ways to say no more than that a command exits 0.
const PASSES: &str = r"\W*((should|must|still|all|both|now) )*(pass(es)?|succeeds?|works|runs|is green|is clean|green|exits?( with)?( code| status)? `?0`?|都?通过|成功)";

struct Phrase(LazyLock<Result<Regex, regex::Error>>);

impl Phrase {
    fn find<'t>(&self, words: &'t str) -> Option<Captures<'t>> {
        self.0.as_ref().ok()?.captures(words)
    }
}

pub fn says_only_it_passes(words: &str) -> bool {
    static ONLY: Phrase = Phrase(LazyLock::new(|| Regex::new(&format!(r"(?i)^{PASSES}\W*$"))));
    ONLY.find(words).is_some()
}

/// In "passes, and `make lint` is clean", the rest from the second command on.
pub fn next_check(words: &str) -> Option<&str> {
    static NEXT: Phrase = Phrase(LazyLock::new(|| {
        Regex::new(&format!(r"(?i)^{PASSES}([,;.，；且 ]|and|then|so does)+(?<rest>`.*)"))
    }));
    let rest = NEXT.find(words)?.name("rest")?.as_str();
    let (code, length) = code_span(rest)?;
    let after = &rest[length..];
    (code.contains(' ') && (says_it_passes(after) || !after.contains(char::is_alphanumeric))).then_some(rest)
}

/// The `web` of "(in `web/`)" or "passes from web/".
pub fn directory(words: &str) -> Option<&str> {
    static PLACE: Phrase = Phrase(LazyLock::new(|| {
        Regex::new(
            r"(?i)^\W*((passes|succeeds|when|run) )*(in|from|inside) (the )?`?(?<dir>[\w./-]+)/(`|\)|\s|$)",
        )
    }));
    Some(PLACE.find(words)?.name("dir")?.as_str())
}

/// "Do not run:".
pub fn rules_out_what_follows(text: &str) -> bool {
    static NEVER: Phrase = Phrase(LazyLock::new(|| {
        Regex::new(
            r"(?i)^\W*((do not|don't|don’t|never)\W+(run|execute)|(不要|禁止|不得)(运行|执行))[^`]*[:：]\W*$",
        )
    }));
    NEVER.find(text).is_some()
}

/// "… must not be run".
pub fn rules_out_the_command(words: &str) -> bool {
    static NEVER: Phrase = Phrase(LazyLock::new(|| {
        Regex::new(
            r"(?i)^\W*((must|should) (not|never) be|is (not|never|no longer)) (run|executed|called|used|needed)\b",
        )
    }));
    NEVER.find(words).is_some()
}
