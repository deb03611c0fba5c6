//! What can be told about a command without running it.

use std::sync::LazyLock;

use regex::Regex;

use super::problem::Fault;
use super::shell::{self, Broken};
use super::template::Template;
use crate::model::{RepoPath, Shell};

/// Two commands with the same text must be the same check, so no check is told whose it is.
const AGENT_VARIABLES: [&str; 6] =
    ["FANOUT_UNIT", "FANOUT_ITEM", "FANOUT_BASE", "FANOUT_ROLE", "FANOUT_ATTEMPT", "FANOUT_PREVIOUS"];

/// Linux takes no longer argument.
const LONGEST: usize = 120_000;

/// Any command of the plan's own, such as `notify`.
pub fn parsed(line: &str) -> Result<Shell, Fault> {
    whole(Template::literal(line.trim())).map(|command| Shell::new(command.as_str()))
}

/// A command of `setup` or `checks`, or an `order_by`.
pub fn for_plan(line: &str) -> Result<Shell, Fault> {
    without_item(line, "this runs for no one unit; put the command under a contract's acceptance")?;
    check(Template::literal(line.trim())).map(|command| Shell::new(command.as_str()))
}

/// An acceptance command, with a quoting for each placeholder.
pub fn check(command: Template) -> Result<Template, Fault> {
    let text = command.as_str();
    if text.contains("FANOUT_")
        && let Some(name) = AGENT_VARIABLES.iter().find(|name| has_word(text, name))
    {
        let hint = match *name {
            "FANOUT_ITEM" => "write {{item}}, in a contract with `for_each`",
            _ => "a command judges the files as they are, and runs again after every later merge",
        };
        return Err(Fault::new(format!("only agents get {name}"), hint));
    }
    whole(command)
}

/// `command` for one unit.
pub fn filled(command: &Template, item: Option<&RepoPath>) -> Result<Shell, Fault> {
    for (hole, item) in command.holes.iter().zip(item.into_iter().cycle()) {
        if let Some(place) = hole.quoting.and_then(|quoting| quoting.refuses(hole.placeholder.of(item))) {
            return Err(Fault::new(
                format!("the name `{item}` would not stay literal inside {place}"),
                "pass it in a variable: start with `export F={{item}};` and write \"$F\" here",
            ));
        }
    }
    Ok(Shell::new(command.fill(item)))
}

/// Refuses a condition in words that says the opposite of the command's exit code, or that it ignores.
pub fn agrees_with(command: &str, words: &str) -> Result<(), Fault> {
    static NOTHING: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        let verb = r"(returns?|prints?|outputs?|gives?|shows?|finds?|yields?|reports?|lists?|produces?|matches|has|is|equals?|==?|[-=]>|→|返回|输出|结果为|为)";
        Regex::new(&format!(
            r"(?i)^\W*?((should|must|now|be) )*({verb}\W*(be )?(0|zero|no|nothing|none|empty|空)|no (match|output|result|hit)|无|没有)"
        ))
    });
    static FAILS: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(
            r"(?i)^\W*((should|must|now|still) )*(fails?\b|失败|(exits?|returns?)( with)?( an?)?( exit)?( code| status)? `?(non-?zero|[1-9]))",
        )
    });
    let says = |regex: &LazyLock<Result<Regex, _>>| regex.as_ref().is_ok_and(|regex| regex.is_match(words));
    if words.is_empty() {
        return Ok(());
    }
    let last = command.rsplit(['|', '&', ';']).next().unwrap_or(command).trim();
    let searches = ["grep ", "egrep ", "rg ", "git grep "].iter().any(|search| last.starts_with(search));
    let counts = searches
        && last.split(' ').any(|flag| {
            flag == "--count" || flag.starts_with('-') && !flag.starts_with("--") && flag.contains('c')
        });
    if command.starts_with('!') {
        Ok(())
    } else if searches && says(&NOTHING) {
        let mend = if counts { "! grep -q PATTERN FILE".to_owned() } else { format!("! {command}") };
        Err(Fault::new(
            "grep exits 1 when it finds nothing, so this command means the opposite of its words",
            format!("write `{mend}`"),
        ))
    } else if says(&FAILS) && !counts && !last.starts_with("wc ") {
        Err(Fault::new(
            "a command passes when it exits 0, and these words say that it should not",
            format!("write `! {command}`, which passes on exit 1"),
        ))
    } else {
        only_prints(last, counts, words)
    }
}

fn only_prints(last: &str, counts: bool, words: &str) -> Result<(), Fault> {
    let printers = ["git diff", "git status", "git log", "git ls-files", "wc", "find", "cat", "echo"];
    let starts = |printer: &&str| {
        last.strip_prefix(*printer).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    let judges = ["--exit-code", "--quiet", "--check", "--error-unmatch", "-exec"]
        .iter()
        .any(|flag| last.contains(flag));
    let words = words.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    let about_exit = says_it_passes(&words);
    let some = ["≥", ">", "least", "more"].iter().any(|word| words.contains(word))
        && !words.contains(|c: char| ('2'..='9').contains(&c));
    let has_number = words.contains(|c: char| c.is_ascii_digit());
    if !words.is_empty()
        && !about_exit
        && (printers.iter().any(starts) && !judges || counts && has_number && !some)
    {
        return Err(Fault::new(
            "this command only prints, and nothing would check the condition that follows it",
            "put the condition in the command, as in `test -z \"$(…)\"`, or start the line with words to leave it to the reviewer",
        ));
    }
    Ok(())
}

/// Whether the words after a command say no more than that it exits 0.
pub fn says_it_passes(words: &str) -> bool {
    let words = words.trim_start_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    let verb = ["should ", "must ", "still ", "all ", "now "]
        .iter()
        .fold(words.as_str(), |words, filler| words.trim_start_matches(filler));
    ["pass", "succe", "exit", "works", "runs", "is green", "is clean", "green", "通过", "成功"]
        .iter()
        .any(|word| verb.starts_with(word))
}

/// Splits off words that follow a command with nothing between, as in `grep -c x f returns 0`.
pub fn trailing_words(line: &str) -> (&str, &str) {
    let marks = [
        " returns ",
        " should return ",
        " must return ",
        " prints 0",
        " outputs 0",
        " is 0",
        " == 0",
        " = 0",
        " → ",
        " # ",
    ];
    let outside_quotes = |&at: &usize| shell::scan(&mut Template::literal(&line[..at])).is_ok();
    let may_have_words = line.contains("grep ")
        && !line.contains('\n')
        && !line.starts_with("test ")
        && !line.starts_with('[');
    let at = marks
        .iter()
        .filter(|_| may_have_words)
        .filter_map(|mark| line.rfind(mark))
        .filter(outside_quotes)
        .min();
    at.map_or((line, ""), |at| line.split_at(at))
}

/// Like "Log messages keep their wording", which no shell could run.
pub fn is_sentence(line: &str) -> bool {
    if !line.starts_with(|c: char| c.is_alphabetic() && !c.is_lowercase()) {
        return false;
    }
    let words: Vec<_> = line.trim_end_matches(['.', '。']).split_whitespace().collect();
    let is_word = |word: &&str| word.chars().all(|c| c.is_alphabetic() || ",，'".contains(c));
    words.iter().take(3).all(is_word) && (words.len() >= 3 || !line.is_ascii()) && !line.starts_with("R CMD ")
}

fn whole(mut command: Template) -> Result<Template, Fault> {
    let text = command.as_str();
    if text.lines().all(|line| line.trim().is_empty() || line.trim_start().starts_with('#')) {
        return Err(Fault::new("the command is empty", "write one, or take this out"));
    }
    if text.len() > LONGEST || text.contains('\0') {
        return Err(Fault::new(
            "no shell can be given this command",
            format!("it takes at most {LONGEST} bytes and no NUL; move it to a script"),
        ));
    }
    match shell::scan(&mut command) {
        Ok(()) => Ok(command),
        Err(Broken::Unfinished(why)) => Err(Fault::new("this command is not complete", why)),
        Err(Broken::Unexpected(what)) => Err(Fault::new(
            format!("bash would stop at `{what}` in this command"),
            "quote it if it is text, and keep remarks out of the command",
        )),
    }
}

pub fn without_item(line: &str, hint: &str) -> Result<(), Fault> {
    if line.contains("{{item}}") { Err(Fault::new("{{item}} is not filled in here", hint)) } else { Ok(()) }
}

fn has_word(text: &str, name: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name)
}
