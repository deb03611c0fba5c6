//! The words that people put after a command, or in its place.

use std::sync::LazyLock;

use regex::Regex;

use super::asides::rules_out_the_command;
use crate::plan::problem::Fault;
use crate::plan::shell;
use crate::plan::template::Template;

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
            r"(?i)^\W*((should|must|now|still) )*(fails?\b|失败|(is|returns) false\W*$|not found\W*$|(exits?( with)?( an?)?( exit)?( code| status)?|returns?( an?)? exit (code|status)) `?(non-?zero|[1-9])|returns? non-?zero)",
        )
    });
    let says = |regex: &LazyLock<Result<Regex, _>>| regex.as_ref().is_ok_and(|regex| regex.is_match(words));
    if words.is_empty() {
        return Ok(());
    }
    if rules_out_the_command(words) {
        return Err(Fault::new(
            "this command would be run, and its words say that it should not",
            "start the line with words, to leave it to the reviewer",
        ));
    }
    let last = command.rsplit(['|', '&', ';']).next().unwrap_or(command).trim();
    let searches = ["grep ", "egrep ", "rg ", "git grep "].iter().any(|search| last.starts_with(search));
    let has_flag = |letter: char, long: &str| {
        searches
            && last.split(' ').any(|flag| {
                flag == long || flag.starts_with('-') && !flag.starts_with("--") && flag.contains(letter)
            })
    };
    let counts = has_flag('c', "--count");
    let is_silent_anyway = has_flag('q', "--quiet") && words.contains("output");
    if command.starts_with('!') || is_silent_anyway {
        Ok(())
    } else if searches && says(&NOTHING) {
        let mend = match (counts, has_flag('L', "--files-without-match")) {
            (true, _) => "! grep -q PATTERN FILE".to_owned(),
            (_, true) => format!("test -z \"$({command})\""),
            _ => format!("! {command}"),
        };
        Err(Fault::new(
            "grep exits 1 when it finds nothing, so this command means the opposite of its words",
            format!("write `{mend}`"),
        ))
    } else if says(&FAILS) && !words.contains("pass") {
        let code = words.split(|c: char| !c.is_ascii_digit()).find_map(|code| code.parse::<u8>().ok());
        let mend = match code {
            Some(code @ 2..) => format!("write `s=0; {command} || s=$?; test $s = {code}`"),
            // `ls` exits 2 for a missing file.
            _ if command.starts_with("ls ") => "write `test ! -e FILE`".to_owned(),
            _ => format!("write `! {command}`, which passes on exit 1 alone"),
        };
        Err(Fault::new("a command passes when it exits 0, and these words say that it should not", mend))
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
