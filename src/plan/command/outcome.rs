//! Refuses a condition in words that says the opposite of a command's exit code, or that the code ignores.

use super::asides::rules_out_the_command;
use super::{Parts, says_it_passes};
use crate::plan::phrase::Phrase;
use crate::plan::problem::Fault;

const EXITS_0: &str = r"(exits?( with)?( code| status)?|exit (code|status)( is|:)?)\W{1,2}0\b";
const FAILS: &str = r"(fails?\b|失败|(is|returns) false\W*$|not found\W*$|(exits?( with)?( an?)?( exit)?( code| status)?|returns?( an?)? exit (code|status)):? `?(non-?zero|[1-9])|returns? non-?zero|non-?zero exit)";
/// "It", "each of these".
const SUBJECT: &str = r"^\W*?((it|this|that|these|they|both|all|each|of|which|there|the|above|following|commands?|search|grep) )*";

static EXPECTS: Phrase = Phrase::new(&[r"\b(expect\w*|should|must|result|output)\b|[-=]>|→|预期|期望|应"]);

/// For the words that follow a command on its line.
pub fn agrees_with(command: &str, words: &str) -> Result<(), Fault> {
    static IT_FAILS: Phrase = Phrase::new(&[r"^\W*((should|must|now|still|expect(ed)?( to)?)\W+)*", FAILS]);
    if words.is_empty() {
        return Ok(());
    }
    if rules_out_the_command(words) {
        return Err(Fault::new(
            "this command would be run, and its words say that it should not",
            "start the line with words, to leave it to the reviewer",
        ));
    }
    let parts = Parts::of(command);
    if parts.is_negated() {
        return Ok(());
    }
    if IT_FAILS.is_in(words) && !words.contains("pass") {
        return Err(must_fail(&parts, words));
    }
    only_prints(&parts, words)?;
    let is_predicate = words.trim_start().starts_with(char::is_alphabetic);
    finds(&parts, words, is_predicate || EXPECTS.is_in(words))
}

/// For words on other lines, which may only tell what the command is for.
pub fn agrees_with_remark(parts: &Parts<'_>, words: &str) -> Result<(), Fault> {
    static IT_FAILS: Phrase =
        Phrase::new(&[SUBJECT, r"\W*((should|must|now|still|(is |are )?expect(ed|s)?( to)?)\W+)+", FAILS]);
    static OTHERWISE: Phrase = Phrase::new(&[r"\b(pass\w*|before|today|currently|if|unless|without)\b"]);
    if parts.is_negated() {
        return Ok(());
    }
    if IT_FAILS.is_in(words) && !OTHERWISE.is_in(words) {
        return Err(must_fail(parts, words));
    }
    let is_claim = opens_an_expectation(words) && !says_it_passes(words);
    if is_claim && !says_it_exits_0(words) {
        only_prints(parts, words)?;
    }
    finds(parts, words, is_claim && !words.trim_end_matches('*').ends_with([':', '：']))
}

/// "Expected: …", "It should …", "→ …".
pub fn opens_an_expectation(words: &str) -> bool {
    static OPENS: Phrase =
        Phrase::new(&[SUBJECT, r"(\W*(expect|should|must|预期|期望|应)|(result|output)s?\W*:|[-=]>|→)"]);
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
    static EXITS: Phrase = Phrase::new(&[r"^\W*((should|must|expect(ed)?)\W+)*", EXITS_0]);
    EXITS.is_in(words)
}

/// People use a search as often to show that a thing is gone as that it is there. So any word of absence
/// refuses it. So does a claim about its result that does not speak of finding, unless `-q` shows that
/// its author thought of the exit code.
fn finds(parts: &Parts<'_>, words: &str, is_claim: bool) -> Result<(), Fault> {
    static BESIDE_THE_POINT: Phrase = Phrase::new(&[
        r"`[^`]{2,}`|\b(no|0|zero|without|any) (errors?|warnings?|failures?)\b|(\bnot|\bnon|n['’]t)[ -]?(be )?empty",
        r"|(>|more than|greater than|above) ?0|不为空|非空|[0-9][.:]0|0\.[0-9]|",
        EXITS_0,
    ]);
    static ABSENCE: Phrase = Phrase::new(&[
        r"\b(no|not|cannot|never|nothing|none|nowhere|neither|zero|0|empty|blank|silent|clean|without|gone|absent|absence",
        r"|removed|removal|deleted|eliminated|leftovers?)\b|n['’]t\b|[无没空零未不∅]",
    ]);
    static FINDING: Phrase = Phrase::new(&[
        r"\b(match|find|found|hit|show|list|print|return|output|contain|includ|confirm|verif|prove|report|locat|present|exist",
        r"|least|pass|succe|exit|true)|(not|non|n['’]t)[ -]?(be )?empty|[1-9≥>]|通过|成功|[有到中出]|匹配|非空",
    ]);
    if !parts.searches() || says_it_exits_0(words) {
        return Ok(());
    }
    let is_quiet = parts.has_flag('q', "--quiet");
    let message = if ABSENCE.is_in(&BESIDE_THE_POINT.masked(words, " ")) {
        "a search passes only when it finds something, and its words speak of finding nothing"
    } else if is_claim && !is_quiet && !FINDING.is_in(words) {
        "cannot tell from its words whether this search must find something"
    } else {
        return Ok(());
    };
    let mend = if parts.has_flag('c', "--count") {
        "! grep -q PATTERN FILE".to_owned()
    } else if parts.hides_exit_1() {
        format!("test -z \"$({})\"", parts.command)
    } else {
        parts.negated()
    };
    Err(Fault::new(
        message,
        format!(
            "if it must find nothing, write `{mend}`; if something, put \"exits 0\" after it (in a block, \"# exits 0\")"
        ),
    ))
}

fn must_fail(parts: &Parts<'_>, words: &str) -> Fault {
    let code = words.split(|c: char| !c.is_ascii_digit()).find_map(|code| code.parse::<u8>().ok());
    let mend = match code {
        Some(code @ 2..) => format!("write `s=0; {} || s=$?; test $s = {code}`", parts.command),
        // `ls` exits 2 for a missing file.
        _ if parts.command.starts_with("ls ") => "write `test ! -e FILE`".to_owned(),
        _ => format!("write `{}`, which passes on exit 1 alone", parts.negated()),
    };
    Fault::new("a command passes when it exits 0, and these words say that it should not", mend)
}

fn only_prints(parts: &Parts<'_>, words: &str) -> Result<(), Fault> {
    let words = words.trim_matches(|c: char| !c.is_alphanumeric() && !"≥>".contains(c)).to_lowercase();
    let some = ["≥", ">", "least", "more"].iter().any(|word| words.contains(word))
        && !words.contains(|c: char| ('2'..='9').contains(&c));
    let wants_a_count =
        parts.has_flag('c', "--count") && words.contains(|c: char| ('1'..='9').contains(&c)) && !some;
    if !words.is_empty() && !says_it_passes(&words) && (parts.only_prints() || wants_a_count) {
        return Err(Fault::new(
            "this command only prints, and nothing would check the condition that follows it",
            "put the condition in the command, as in `test -z \"$(…)\"`, or start the line with words to leave it to the reviewer",
        ));
    }
    Ok(())
}
