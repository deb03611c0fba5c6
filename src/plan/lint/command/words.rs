//! What the words round a command say of its result.

use crate::plan::lint::phrase::Phrase;

pub const EXITS_0: &str = r"(exits?( with)?( code| status)?\W{1,2}|exit (code|status)( is|:)?\W{1,2}|退出码[为是]?\W{0,2})0\b";
/// "It", "each of these".
pub const SUBJECT: &str = r"^\W*?((it|this|that|these|they|both|all|each|of|which|there|the|above|following|commands?|search|grep) )*";

/// Whether the words after a command start by saying that it passes.
pub fn says_it_passes(words: &str) -> bool {
    let words = words
        .trim_start_matches(|c: char| !c.is_alphanumeric())
        .to_lowercase();
    let verb = ["should ", "must ", "still ", "all ", "now "]
        .iter()
        .fold(words.as_str(), |words, filler| {
            words.trim_start_matches(filler)
        });
    [
        "pass", "succe", "exit", "works", "runs", "is green", "is clean", "green", "通过", "成功",
    ]
    .iter()
    .any(|word| verb.starts_with(word))
}

pub fn says_only_it_passes(words: &str) -> bool {
    static ONLY: Phrase = Phrase::new(&[
        r"^\W*((should|must|still|all|both|now) )*",
        r"(pass(es)?|succeeds?|works|runs|is green|is clean|green|exits?( with)?( code| status)? `?0`?|都?通过|成功)",
        r"(\W|and|then|so does|且)*$",
    ]);
    ONLY.is_in(words)
}

/// "Expected: …", "It should …", "→ …".
pub fn opens_an_expectation(words: &str) -> bool {
    static OPENS: Phrase = Phrase::new(&[
        SUBJECT,
        r"(\W*(expect|should|must|预期|期望|应)|(result|output)s?\W*:|[-=]>|→)",
    ]);
    OPENS.is_in(words)
}

pub fn is_about_a_result(words: &str) -> bool {
    static RESULT: Phrase = Phrase::new(&[
        r"\b(outputs?|match\w*|results?|hits?|empty|nothing|anything|returns?|prints?|finds?|found|exits?|fails?)\b",
        "|输出|结果|匹配|为空",
    ]);
    RESULT.is_in(words)
}

/// The one way to say beyond doubt that a search must find something.
pub fn says_it_exits_0(words: &str) -> bool {
    static EXITS: Phrase = Phrase::new(&[
        SUBJECT,
        r"\W*((should|must|expect(ed)?|returns?)\W+)*",
        EXITS_0,
    ]);
    EXITS.is_in(words)
}
