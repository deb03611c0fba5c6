//! Words anywhere in an entry of Outputs can say that its paths need not change, or must not.

use super::token::Token;
use super::{Context, PathRole, Reading, Setting, words};
use crate::plan::contract::terms::Field;
use crate::plan::lint::phrase::Phrase;
use crate::plan::paths::pattern::with_slashes;

impl Context<'_> {
    /// `places` holds the token of each mention.
    pub(super) fn weigh_outputs(
        &self,
        reading: &mut Reading,
        tokens: &[Token<'_>],
        places: &[usize],
        text: &str,
        setting: Setting,
    ) {
        if reading.mentions.is_empty() && tokens.last() == Some(&Token::Pause) {
            if rules_out_its_list(tokens) {
                reading.passes_on = PathRole::Exception;
            }
        } else {
            let turn = (0..tokens.len()).find(|&at| self.turns_to_denial(tokens, at));
            qualify(reading, &tokens[..turn.unwrap_or(tokens.len())], text);
        }
        self.weigh_subjects(reading, tokens, places, setting);
        let others = tokens
            .iter()
            .enumerate()
            .filter(|(at, _)| places.binary_search(at).is_err());
        let mut words = others.filter_map(|(_, token)| token.text());
        reading.says_all = words.clone().any(words::says_all);
        reading.is_only_paths = words.all(|word| words::is_filler(Field::Outputs, word));
    }

    /// Among Outputs, the "not" in "`a.ts` (do not touch `b.ts`)", which says nothing of `a.ts`.
    pub(super) fn turns_to_denial(&self, tokens: &[Token<'_>], at: usize) -> bool {
        if self.field != Field::Outputs || !tokens[at].word().is_some_and(words::denies) {
            return false;
        }
        let is_path =
            |at: usize| at < tokens.len() && self.path(tokens, at, PathRole::Aside).is_some();
        let says_more = |&at: &usize| {
            is_path(at)
                || !tokens[at]
                    .word()
                    .is_some_and(|word| words::is_filler(Field::Forbidden, word))
        };
        let opens_clause = |mark: usize| tokens[mark].text().is_none() && (0..mark).any(is_path);
        (at + 1..tokens.len()).find(says_more).is_some_and(is_path)
            && (0..at).rfind(says_more).is_some_and(opens_clause)
    }
}

/// Whether a sentence is an entry of its own, though it follows a note: "…; `b.ts` (new)".
pub fn is_an_entry(sentence: &[Token<'_>]) -> bool {
    let own = sentence.iter().take_while(|&&token| token != Token::Stop);
    matches!(sentence, [_, Token::Open | Token::Pause, Token::Word(verb), ..] if words::changes(verb))
        && !own
            .filter_map(Token::word)
            .any(|word| words::denies(word) || words::is_nothing(word))
}

/// "Must not change:" does. "Modified (no API changes):" denies something else.
fn rules_out_its_list(tokens: &[Token<'_>]) -> bool {
    static DENIES: Phrase = Phrase::new(&[r"不[要得能可用需应]?(修?改|动|变)|禁止|请勿|无需|只读"]);
    static OF_THE_LIST: Phrase = Phrase::new(&[r"^(these|them|allowed|permitted|yet)$|以下|这些"]);
    let clauses = || tokens.split(|token| token.text().is_none());
    // "No longer needed (delete):".
    let note = tokens
        .split(|token| matches!(token, Token::Open | Token::Close))
        .nth(1);
    let lists_changes = clauses().take(1).chain(note).any(announces_changes);
    let denies = |clause: &[Token<'_>]| {
        let said = || clause.iter().filter_map(Token::text);
        said().any(|word| words::denies(word) || DENIES.is_in(word))
            && (!lists_changes
                || said().all(only_forbids)
                || said().any(|word| OF_THE_LIST.is_in(word)))
    };
    clauses().any(denies) || words::says_it_stays(tokens.iter().filter_map(Token::text))
}

/// "Files to change", "Only these".
fn announces_changes(clause: &[Token<'_>]) -> bool {
    let is_verb = |word| {
        words::changes(str::trim_end_matches(word, ['以', '下', '的', '文', '件']))
            || words::limits(word)
    };
    let said = || clause.iter().filter_map(Token::text);
    said().any(is_verb)
        && said().all(|word| {
            is_verb(word) || words::is_article(word) || ["to", "be", "will"].contains(&word)
        })
}

/// "Do not delete" leaves a file free to change.
fn only_forbids(word: &str) -> bool {
    words::is_filler(Field::Forbidden, word) && !["delete", "remove"].contains(&word)
}

fn qualify(reading: &mut Reading, tokens: &[Token<'_>], text: &str) {
    let words = || {
        tokens
            .iter()
            .filter_map(Token::word)
            .filter(|word| !word.contains(['/', '.']))
    };
    let is_mention = |code: &str| {
        reading
            .mentions
            .iter()
            .any(|mention| with_slashes(code).contains(&mention.path))
    };
    let names_code = tokens
        .iter()
        .any(|token| matches!(token, Token::Code(code) if !is_mention(code)));
    // "`a.ts` (behaviour unchanged)" says more than that `a.ts` stays.
    let says_no_more =
        !names_code && words().all(|word| only_forbids(word) || words::says_green(word));
    let stays = !names_code && words::says_it_stays(words().filter(|word| !is_mention(word)));
    if says_no_more && words().any(words::says_green) {
        recast(reading, PathRole::Aside);
    } else if says_no_more && words().any(words::denies) || stays {
        reading.passes_on = PathRole::Exception;
        reading
            .mentions
            .iter_mut()
            .for_each(|mention| mention.role = PathRole::Exception);
    } else if words::says_optional(text) || is_a_choice(reading, text) {
        recast(reading, PathRole::Optional);
    }
}

/// Gives `role` to the paths that the entry is about.
fn recast(reading: &mut Reading, role: PathRole) {
    let firm = reading
        .mentions
        .iter_mut()
        .filter(|mention| mention.role == PathRole::Firm);
    firm.for_each(|mention| mention.role = role);
}

/// "`a.js` or `a.ts`".
fn is_a_choice(reading: &Reading, text: &str) -> bool {
    let mut firm = reading
        .mentions
        .iter()
        .filter(|mention| mention.role == PathRole::Firm);
    let mut between =
        || text.get(text.find(&firm.next()?.path)?..text.rfind(&firm.next_back()?.path)?);
    between().is_some_and(|text| text.contains(" or "))
}
