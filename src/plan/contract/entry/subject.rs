//! What a sentence under Outputs says of the path that it starts with.

use super::token::Token;
use super::{Context, PathRole, Reading, Setting, words};
use crate::plan::contract::terms::Field;
use crate::plan::lint::phrase::Phrase;

const MODAL: &str =
    r"^((must|should|shall|will|has to|needs to|is|are|does|do|can|also|only|be) )*";

static GOES_ON: Phrase = Phrase::new(&[
    MODAL,
    r"((keeps?|still|stays?|remains?|continues?|already)\b|(compiles?|builds?|pass(es)?|works?|type-?checks?)( as before)?$)",
]);
static MAY_STAY: Phrase = Phrase::new(&[
    MODAL,
    r"(not|never|\w+n['’]t|needs no|used|imported|referenced|read|depends|relies)\b",
]);
static CHANGES: Phrase = Phrase::new(&[
    MODAL,
    r"(now|gets?|gains?|becomes?|no longer|with|containing)\b",
]);
static STOPS: Phrase =
    Phrase::new(&[r"^does( not|n['’]t) (use|call|import|depend on|contain) .* any ?more$"]);

impl Context<'_> {
    /// "`a.ts` calls the helper" is an Output, and "`b.ts` must keep compiling" is none.
    pub(super) fn weigh_subjects(
        &self,
        reading: &mut Reading,
        tokens: &[Token<'_>],
        places: &[usize],
        setting: Setting,
    ) {
        let is_path = |at: usize| places.binary_search(&at).is_ok();
        let leads = |at: usize| {
            let sentence = (0..at)
                .rev()
                .take_while(|&before| tokens[before] != Token::Stop);
            sentence
                .filter(|&before| !is_path(before))
                .filter_map(|before| tokens[before].word())
                .all(words::is_article)
        };
        for (mention, &at) in reading.mentions.iter_mut().zip(places) {
            let is_new = !(self.exists)(&mention.path) && !mention.path.contains(['*', '{']);
            if mention.role != PathRole::Firm || is_new || !leads(at) {
                continue;
            }
            let after_list =
                (at..tokens.len()).find(|&next| !is_path(next) && tokens[next] != Token::Joiner);
            mention.role = match after_list
                .filter(|&next| is_path(next - 1))
                .map(|next| &tokens[next..])
            {
                Some([Token::Pause, cell @ ..]) if cell_says_it_stays(cell) => PathRole::Exception,
                Some(predicate @ [Token::Word(_), ..]) => role(predicate, setting),
                _ => PathRole::Firm,
            };
        }
    }
}

fn role(predicate: &[Token<'_>], setting: Setting) -> PathRole {
    let said: Vec<_> = predicate.iter().map_while(Token::text).collect();
    let text = said.join(" ");
    let says_more = said.iter().any(|word| words::turns(word))
        || predicate.get(said.len()) == Some(&Token::Joiner);
    let is_verb_of_change =
        |word: &&str| words::is_filler(Field::Outputs, word) && !words::is_article(word);
    let says_change = || CHANGES.is_in(&text) || said.iter().take(3).any(is_verb_of_change);
    if words::says_it_stays(said.iter().copied()) && !says_more {
        PathRole::Exception
    } else if GOES_ON.is_in(&text) && !says_more {
        PathRole::Loose
    } else if STOPS.is_in(&text) {
        PathRole::Firm
    } else if GOES_ON.is_in(&text)
        || MAY_STAY.is_in(&text)
        || setting.is_beside_a_list && !says_change()
    {
        PathRole::Unclear
    } else {
        PathRole::Firm
    }
}

/// "| No change | it only calls the helper |". A "None" may answer any column.
fn cell_says_it_stays(cells: &[Token<'_>]) -> bool {
    let said: Vec<_> = cells.iter().map_while(Token::text).collect();
    cells.get(said.len()) == Some(&Token::Pause)
        && !said.iter().any(|word| word.eq_ignore_ascii_case("none"))
        && words::says_it_stays(said.into_iter())
}
