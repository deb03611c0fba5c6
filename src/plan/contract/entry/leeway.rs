//! Which paths in an entry of Forbidden Zones are not zones.
//!
//! A path there is a zone unless the words of its own clause say otherwise. Words that only might say so
//! make it unclear, which is an error wherever the answer matters.

use super::token::Token;
use super::{Mention, PathRole, Reading, Setting, words};
use crate::plan::contract::terms::Field;
use crate::plan::lint::phrase::Phrase;

static FORBIDS: Phrase = Phrase::new(&[
    r"\b(not|no|never|cannot|nothing|none|neither|alone|leave|avoid|frozen|untouched|unchanged|off|forbidden|prohibited",
    r"|read|reading|readonly|(stay|keep) out|(may|can) (break|corrupt))\b|n['’]t\b|不|禁止|别|阅读|只读",
]);
static STRESSES: Phrase = Phrase::new(&[
    r"\b(especially|including|particular(ly)?|notably|e\.g|such as|above all|either|too)\b|尤其|包括",
]);
static PERMITS: Phrase = Phrase::new(&[
    r"\b(may|can|allowed|permitted|ok|okay|fine|free|editable|writable)\b|允许|可以",
]);
/// "Made from `a`", "see `a`".
static POINTS: Phrase = Phrase::new(&[
    r"\b(from|by|via|through|with|using|use|uses|see|run|in|of|to|for|edit|instead)\b",
]);
/// "`a` depends on it".
static RELIES: Phrase =
    Phrase::new(&[r"^((depends?|rel(y|ies)) on|imports?|uses?|needs?|calls?) (it|them) $"]);
/// "Outside this task" is a reason, and no exception.
static THE_TASK: Phrase = Phrase::new(&[r"^(of )?(this|the) (task|scope|work|contract)\b"]);
static MEANS: Phrase = Phrase::new(&[r"\b(by|via|through|with|using)\b"]);

/// The words and paths between two marks.
#[derive(Default)]
struct Clause<'a> {
    opener: Option<Token<'a>>,
    words: String,
    /// Each path's place among the mentions, and how much of `words` stands before it.
    paths: Vec<(usize, usize)>,
}

/// `places` holds the token of each mention.
pub fn apply(reading: &mut Reading, tokens: &[Token<'_>], places: &[usize], setting: Setting) {
    let start = Some(setting.start).filter(|&role| role != PathRole::Firm);
    // The role that a path has unless its clause gives it another. None is a zone.
    let (mut held, mut outer) = (start, Vec::new());
    // The paths so far of a list that no words have said anything about.
    let mut bare: Vec<usize> = Vec::new();
    let (mut follows_zone, mut has_said) = (setting.is_under_a_path, false);
    for clause in clauses(tokens, places) {
        match clause.opener {
            Some(Token::Open) => outer.push(held),
            Some(Token::Close) => held = outer.pop().unwrap_or(held),
            Some(Token::Stop) => (held, bare) = (start, Vec::new()),
            _ => {}
        }
        let starts_with_words = clause.paths.first().is_none_or(|&(_, length)| length > 0);
        let opens_entry = !has_said && starts_with_words;
        // "Except for `a`" at the start of an entry has its zone elsewhere.
        follows_zone |= opens_entry && clause.words.split(' ').next().is_some_and(words::excepts);
        for &(at, length) in &clause.paths {
            let excepts_later = clause.words[length..].split(' ').any(words::excepts);
            let said = if excepts_later {
                &clause.words[..length]
            } else {
                &clause.words
            };
            let role = clause.role_after(said, held, follows_zone);
            follows_zone |= role.is_none();
            settle(&mut reading.mentions[at], role, &clause.words, length);
        }
        held = clause.role_after(&clause.words, held, follows_zone);
        let names_no_zone = reading
            .mentions
            .first()
            .is_none_or(|first| first.role == PathRole::Exception);
        let is_exception = opens_entry && held == Some(PathRole::Exception) && names_no_zone;
        reading.continues |= is_exception || !has_said && held == Some(PathRole::Allowed);
        reading.has_words |= held != start;
        has_said |= !clause.words.is_empty() || !clause.paths.is_empty();
        // In "`a`, `b` may change" and "`a`: allowed", the last words may be those of all.
        let may_look_back =
            (clause.paths.is_empty() || !starts_with_words) && !clause.follows_but();
        if held == Some(PathRole::Allowed) && may_look_back {
            bare.drain(..)
                .for_each(|at| reading.mentions[at].role = PathRole::Unclear);
        }
        if are_articles(&clause.words) && held.is_none() {
            bare.extend(clause.paths.iter().map(|&(at, _)| at));
        } else {
            bare.clear();
        }
    }
    let introduces = tokens.last() == Some(&Token::Pause) || reading.mentions.is_empty();
    reading.passes_on = if introduces {
        held.unwrap_or(PathRole::Firm)
    } else {
        setting.start
    };
}

impl Clause<'_> {
    fn follows_but(&self) -> bool {
        matches!(self.opener, Some(Token::Word(_)))
    }

    /// "Only `a`" and "may only be", but not "`a` only".
    fn limits(&self, said: &str) -> bool {
        let starts_with_words = self.paths.first().is_some_and(|&(_, length)| length > 0);
        said.split_whitespace()
            .rev()
            .skip(usize::from(!starts_with_words))
            .any(words::limits)
    }

    /// The role of a path once `said` has been said.
    fn role_after(
        &self,
        said: &str,
        held: Option<PathRole>,
        follows_zone: bool,
    ) -> Option<PathRole> {
        let mut all = said.split_whitespace();
        let is_turn = self.follows_but() && are_articles(said);
        if let Some(word) = all.find(|word| words::excepts(word)) {
            let rest = all.collect::<Vec<_>>().join(" ");
            let is_hole =
                follows_zone && !word.eq_ignore_ascii_case("unless") && !FORBIDS.is_in(&rest);
            // Without a zone before it, "outside `src/`" only repeats Outputs, or contradicts them.
            let is_zone = STRESSES.is_in(&rest) || THE_TASK.is_in(&rest) && self.paths.is_empty();
            return (!is_zone).then_some(if is_hole {
                PathRole::Exception
            } else {
                PathRole::Unclear
            });
        }
        if is_turn
            || said.trim() == "not" && !self.paths.is_empty() && (follows_zone || held.is_some())
        {
            // "But `a`" and "not `a`" mean the opposite of what went before.
            return held.is_none().then_some(if follows_zone {
                PathRole::Exception
            } else {
                PathRole::Unclear
            });
        }
        let is_plain = |word: &str| {
            PERMITS.is_in(word)
                || [Field::Forbidden, Field::Outputs]
                    .iter()
                    .any(|&field| words::is_filler(field, word))
        };
        if FORBIDS.is_in(said) || STRESSES.is_in(said) && held != Some(PathRole::Allowed) {
            None
        } else if self.limits(said) {
            Some(PathRole::Unclear)
        } else if PERMITS.is_in(said) {
            Some(if said.split_whitespace().all(is_plain) {
                PathRole::Allowed
            } else {
                PathRole::Unclear
            })
        } else if held == Some(PathRole::Allowed) && !are_articles(said) {
            Some(PathRole::Unclear)
        } else {
            held
        }
    }
}

/// `length` of `words` stand before the path.
fn settle(mention: &mut Mention, role: Option<PathRole>, words: &str, length: usize) {
    let is_plain = words
        .split_whitespace()
        .all(|word| words::is_filler(Field::Forbidden, word) || STRESSES.is_in(word));
    let points = POINTS.is_in(&words[..length]) && !FORBIDS.is_in(words) || RELIES.is_in(words);
    mention.role = match (mention.role, role) {
        (PathRole::Exception, _) => PathRole::Exception,
        (_, Some(PathRole::Exception)) if MEANS.is_in(&words[..length]) => PathRole::Aside,
        (_, Some(role)) => role,
        (_, None) if points && words.ends_with("instead ") => PathRole::Aside,
        (PathRole::Aside, None) if points => PathRole::Aside,
        (PathRole::Aside, None) if is_plain => PathRole::Loose,
        (PathRole::Aside, None) => PathRole::Unclear,
        (own, None) => own,
    };
}

fn clauses<'a>(tokens: &[Token<'a>], places: &[usize]) -> Vec<Clause<'a>> {
    let (mut clauses, mut clause) = (Vec::new(), Clause::default());
    let names_no_more = |at| places.last() < Some(&at) && tokens.last() != Some(&Token::Pause);
    for (at, &token) in tokens.iter().enumerate() {
        let paths = places.partition_point(|&place| place < at)
            ..places.partition_point(|&place| place <= at);
        let is_word = paths.is_empty();
        clause
            .paths
            .extend(paths.map(|path| (path, clause.words.len())));
        match token {
            // "Anything but" is "anything except".
            Token::Word("but")
                if clause.words.trim_end().ends_with("thing") || clause.words == "all " =>
            {
                clause.words.push_str("except ")
            }
            // A reason allows nothing: "`a` because edits may be lost".
            Token::Word("because") if !clause.paths.is_empty() && names_no_more(at) => break,
            Token::Word(word) if is_word && !words::turns(word) => {
                clause.words.extend([&word.to_lowercase(), " "])
            }
            Token::Code(_) => {}
            Token::Word(_) if !is_word => {}
            _ => clauses.push(std::mem::replace(
                &mut clause,
                Clause {
                    opener: Some(token),
                    ..Clause::default()
                },
            )),
        }
    }
    clauses.push(clause);
    clauses
}

fn are_articles(text: &str) -> bool {
    text.split_whitespace().all(words::is_article)
}
