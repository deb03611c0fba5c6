//! Holds a search against the words about it.
//!
//! People use a search as often to show that a thing is gone as that it is there, and only the second
//! exits 0. The more its author has shown that it must find something, the closer to the search a word
//! of absence has to come to refuse it.

use super::Parts;
use super::absence::may_mean_no_match;
use super::words::{SUBJECT, says_it_exits_0};
use crate::plan::lint::phrase::Phrase;
use crate::plan::problem::Fault;

/// What is known of a command before the words in hand are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Unsaid,
    /// The words on its line start with "passes".
    SaidToPass,
    /// A TOML string, which is written for the shell.
    Exact,
}

impl Standing {
    pub fn after(words: &str) -> Self {
        static PASSES: Phrase = Phrase::new(&[
            SUBJECT,
            r"\W*((should|must|still|now) )*((pass(es)?|succeeds?|matches|finds a match)\b|通过|成功|有匹配)",
        ]);
        if PASSES.is_in(words) {
            Self::SaidToPass
        } else {
            Self::Unsaid
        }
    }
}

/// How plainly a search is meant to find something. The signs are `-q` and "passes".
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Intent {
    /// It filters a diff or a tool's output, where people look for changes and failures.
    Doubtful,
    Unshown,
    Likely,
    Plain,
}

impl Intent {
    fn of(parts: &Parts<'_>, words: &str, standing: Standing) -> Self {
        let is_said_to_pass = [standing, Standing::after(words)].contains(&Standing::SaidToPass);
        match (is_quiet(parts), is_said_to_pass) {
            _ if standing == Standing::Exact => Self::Plain,
            (true, true) => Self::Plain,
            (_, false) if parts.filters() => Self::Doubtful,
            (false, false) => Self::Unshown,
            _ => Self::Likely,
        }
    }
}

/// With `is_claim`, the words are known to give the search's result.
pub fn agrees(
    parts: &Parts<'_>,
    words: &str,
    standing: Standing,
    is_claim: bool,
) -> Result<(), Fault> {
    static FINDING: Phrase = Phrase::new(&[
        r"\b(match|find|found|hit|show|list|print|return|output|contain|includ|confirm|verif|prove|report|locat|present|exist",
        r"|least|pass|succe|exit|true)|(not|non|n['’]t)[ -]?(be )?(empty|fail)|[1-9≥>]|通过|成功|[有到中出]|匹配|非空",
    ]);
    if !parts.searches() || says_it_exits_0(words) {
        return Ok(());
    }
    let intent = Intent::of(parts, words, standing);
    let message = if may_mean_no_match(parts, words, intent) {
        "a search passes only when it finds something, and its words speak of finding nothing"
    } else if is_claim && intent <= Intent::Unshown && !is_quiet(parts) && !FINDING.is_in(words) {
        "cannot tell from its words whether this search must find something"
    } else {
        return Ok(());
    };
    let mend = to_find_nothing(parts);
    Err(Fault::new(
        message,
        format!(
            "if it must find nothing, write `{mend}`; if something, put \"exits 0\" after it (in a block, \"# exits 0\")"
        ),
    ))
}

fn is_quiet(parts: &Parts<'_>) -> bool {
    parts.has_flag('q', "--quiet")
}

fn to_find_nothing(parts: &Parts<'_>) -> String {
    if parts.has_flag('c', "--count") {
        "! grep -q PATTERN FILE".to_owned()
    } else if parts.hides_exit_1() {
        format!("test -z \"$({})\"", parts.command)
    } else {
        parts.negated()
    }
}
