//! Refuses a condition in words that says the opposite of a command's exit code, or that the code ignores.

use super::asides::rules_out_the_command;
use super::search::{self, Standing};
use super::words::{SUBJECT, says_it_exits_0};
use super::{Parts, opens_an_expectation, says_it_passes};
use crate::plan::lint::phrase::Phrase;
use crate::plan::problem::Fault;

const FAILS: &str = concat!(
    r"(fails?\b|失败|不通过|(is|returns) false\W*$|not found\W*$|returns? non-?zero|non-?zero exit",
    r"|((does |is )?not|\w+n['’]t|never|no longer) (succeeds?|pass(es)?|true|exit 0)\b",
    r"|(exits?( with)?( an?)?( exit)?( code| status)?|returns?( an?)? exit (code|status)):? `?(non-?zero|[1-9]))",
);

static EXPECTS: Phrase =
    Phrase::new(&[r"\b(expect\w*|should|must|result|output)\b|[-=]>|→|预期|期望|应"]);

/// For the words that follow a command on its line.
pub fn agrees_with(command: &str, words: &str, standing: Standing) -> Result<(), Fault> {
    static IT_FAILS: Phrase = Phrase::new(&[
        r"^\W*((should|must|now|still|expect(ed)?( to)?)\W+)*",
        FAILS,
    ]);
    // What follows the word in "fails today and passes after", or in "fails: 0".
    static IT_PASSES: Phrase = Phrase::new(&[r"pass|^[\W数为]*0\b"]);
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
    if IT_FAILS.is_in(words) && !IT_PASSES.is_in(&IT_FAILS.masked(words, " ")) {
        return Err(must_fail(&parts, words));
    }
    only_prints(&parts, words)?;
    let is_predicate = words.trim_start().starts_with(char::is_alphabetic);
    search::agrees(
        &parts,
        words,
        standing,
        is_predicate || EXPECTS.is_in(words),
    )
}

/// For words on other lines, which may only tell what the command is for.
pub fn agrees_with_remark(parts: &Parts<'_>, words: &str, standing: Standing) -> Result<(), Fault> {
    static IT_FAILS: Phrase = Phrase::new(&[
        SUBJECT,
        r"\W*((should|must|now|still|(is |are )?expect(ed|s)?( to)?)\W+)+",
        FAILS,
    ]);
    static OTHERWISE: Phrase =
        Phrase::new(&[r"\b(pass\w*|before|today|currently|if|unless|without)\b"]);
    if parts.is_negated() {
        return Ok(());
    }
    if IT_FAILS.is_in(words) && !OTHERWISE.is_in(&IT_FAILS.masked(words, " ")) {
        return Err(must_fail(parts, words));
    }
    let is_claim = opens_an_expectation(words) && !says_it_passes(words);
    if is_claim && !says_it_exits_0(words) {
        only_prints(parts, words)?;
    }
    search::agrees(
        parts,
        words,
        standing,
        is_claim && !words.trim_end_matches('*').ends_with([':', '：']),
    )
}

fn must_fail(parts: &Parts<'_>, words: &str) -> Fault {
    let code = words
        .split(|c: char| !c.is_ascii_digit())
        .find_map(|code| code.parse::<u8>().ok());
    let mend = match code {
        Some(code @ 2..) => format!("write `s=0; {} || s=$?; test $s = {code}`", parts.command),
        // `ls` exits 2 for a missing file.
        _ if parts.command.starts_with("ls ") => "write `test ! -e FILE`".to_owned(),
        _ => format!("write `{}`, which passes on exit 1 alone", parts.negated()),
    };
    Fault::new(
        "a command passes when it exits 0, and these words say that it should not",
        mend,
    )
}

fn only_prints(parts: &Parts<'_>, words: &str) -> Result<(), Fault> {
    let words = words
        .trim_matches(|c: char| !c.is_alphanumeric() && !"≥>".contains(c))
        .to_lowercase();
    let some = ["≥", ">", "least", "more"]
        .iter()
        .any(|word| words.contains(word))
        && !words.contains(|c: char| ('2'..='9').contains(&c));
    let wants_a_count = parts.has_flag('c', "--count")
        && words.contains(|c: char| ('1'..='9').contains(&c))
        && !some;
    if !words.is_empty() && !says_it_passes(&words) && (parts.only_prints() || wants_a_count) {
        return Err(Fault::new(
            "this command only prints, and nothing would check the condition that follows it",
            "put the condition in the command, as in `test -z \"$(…)\"`, or start the line with words to leave it to the reviewer",
        ));
    }
    Ok(())
}
