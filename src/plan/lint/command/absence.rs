//! Whether words such as "no" and "not" may say that a search finds nothing.

use super::Parts;
use super::search::Intent;
use super::words::EXITS_0;
use crate::plan::lint::phrase::Phrase;

pub fn may_mean_no_match(parts: &Parts<'_>, words: &str, intent: Intent) -> bool {
    clauses(words).any(|clause| is_in_clause(parts, clause, intent))
}

static CODE: Phrase = Phrase::new(&["`[^`]{2,}`"]);
static ABSENCE: Phrase = Phrase::new(&[
    r"\b(no|not|cannot|never|nothing|none|nowhere|neither|zero|0|empty|blank|silent|clean|without|gone|absent|absence",
    r"|removed|removal|deleted|eliminated|leftovers?)\b|n['’]t\b|[无没空零未不∅]|已[删移]除",
]);
/// "Is not empty", "more than 0".
static SEEMING_ABSENCE: Phrase = Phrase::new(&[
    r"(\bnot|\bnon|n['’]t)[ -]?(be )?empty|不为空|非空|\bclean (checkout|clone|build)",
    r"|(>|more than|greater than|above) ?0|[0-9][.:]0|0\.[0-9]|",
    EXITS_0,
]);
/// "Messages do not change", "the export was not removed".
static STAYS: Phrase = Phrase::new(&[
    r"(\bnot|\bnever|n['’]t) (be |been )?(missing|lost|(chang|fail|break|regress|affect|skip|remov|delet|renam)\w*)",
    r"|不[会得应能要]?(变|改|影响|失败)",
]);
/// "No errors", "no other file changes".
static NO_HARM: Phrase = Phrase::new(&[
    r"\b(no|0|zero|without|any) (new )?(errors?|warnings?|failures?|regressions?)\b|\bno new (dependenc|package|crate|librar)",
    r"|\b(no|nothing) (\w+ ){0,3}(changes?|changed|affected|touched|breaks?|fails?|regress\w*)\b",
    r"|(无|没有)(报错|警告|失败)|不(新增|引入新的?)依赖",
]);
/// "Finds nothing", "no matches outside the tests".
static NO_RESULT: Phrase = Phrase::new(&[
    r"\b(no|zero|0|without)( \w+)? (output|match|result|hit|occurrence|line)(e?s)?\b",
    r"|\b(return|print|find|show|match|output|list|report|yield|give|produce)(e?s)? `?(no|nothing|none|zero|0)\b",
    r"|(\bnot|\bnever|n['’]t|no longer) (be )?(match|find|found|appear|occur|succeed|exit|true|\w+ anything)|\b(is|be|back|returns?) empty",
    r"|[无没不未].{0,3}(输出|结果|匹配|命中|找到|出现|残留|通过|成功)|为空|[找搜]不到",
]);
/// "No timers", "does not use timers"; but not "does not hang".
static NO_THING: Phrase = Phrase::new(&[
    r"\b(no|nothing|none|nowhere|neither|zero|0|empty|clean|without|gone|absent|absence|removed|removal|deleted|eliminated|leftovers?)\b",
    r"|(\bnot|\bnever|n['’]t) (be )?(us(e|ing)|call|import|requir|referenc|contain|mention|includ|need|depend|rel[yi]|ha[sv]|there|present|exist|remain|left|in\b)",
    r"|[无没空零∅]|[不未].{0,2}(用|含|依赖|存在|导入)|已[删移]除",
]);
/// What a clause may hold and still name nothing of its own.
static FILLER: Phrase = Phrase::new(&[
    r"\b(a|an|the|it|this|that|there|any|all|and|with|in|of|to|is|are|was|were|be|been|has|have|do|does|should|must|now|new|more",
    r"|longer|anymore|anywhere|left|remain\w*|present|exists?|expect\w*|pass(es)?|succeeds?|outputs?|results?|match\w*|count",
    r"|use[sd]?|usages?|call(s|ed)?|import(s|ed)?|references?|contains?|mentions?|statements?|files?|code)\b",
    r"|使用|调用|引用|包含|存在|返回|任何|预期|[再有应了的为]",
]);

fn is_in_clause(parts: &Parts<'_>, clause: &str, intent: Intent) -> bool {
    let is_sought =
        terms(clause).any(|term| term.len() > 2 && terms(parts.sought()).any(|it| it == term));
    let said = CODE.masked(clause, "_");
    let mut prose = SEEMING_ABSENCE.masked(&said, " ");
    if intent != Intent::Doubtful {
        prose = STAYS.masked(&prose, " ");
    }
    // A search of a log may be for the very errors.
    if intent > Intent::Unshown || intent == Intent::Unshown && !is_sought {
        prose = NO_HARM.masked(&prose, " ");
    }
    let is_of_the_search = || {
        let rest = FILLER.masked(&ABSENCE.masked(clause, " "), " ");
        NO_RESULT.is_in(&said) || terms(&rest).all(|term| terms(parts.command).any(|it| it == term))
    };
    ABSENCE.is_in(&prose)
        && match intent {
            Intent::Doubtful | Intent::Unshown => true,
            Intent::Likely if is_sought || NO_THING.is_in(&prose.replace("no longer", "not")) => {
                true
            }
            Intent::Likely | Intent::Plain => is_of_the_search(),
        }
}

/// A mark inside a code span ends no clause.
fn clauses(words: &str) -> impl Iterator<Item = &str> {
    static MARK: Phrase = Phrase::new(&[r"[,;()|—–，；。（）]|\. | - "]);
    let cut = MARK.masked(&CODE.masked(words, "_"), "\0");
    let ends: Vec<_> = cut
        .match_indices('\0')
        .map(|(at, _)| at)
        .chain([words.len()])
        .collect();
    let spans = ends
        .into_iter()
        .scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end));
    spans.filter_map(|span| words.get(span))
}

/// The words of prose or of a pattern, in a form in which "TODOs" is `\bTODO\b`.
fn terms(text: &str) -> impl Iterator<Item = String> {
    let words = text
        .split("\\b")
        .flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
    words
        .map(|word| word.to_lowercase().trim_end_matches('s').to_owned())
        .filter(|term| !term.is_empty())
}
