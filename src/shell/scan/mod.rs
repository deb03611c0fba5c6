//! As much of bash's grammar as it takes to tell where a command ends and how each placeholder is quoted.

mod quoting;
mod word;

pub use quoting::Quoting;

use crate::plan::contract::template::Template;

const DEEPEST: usize = 64;

#[derive(Debug, PartialEq)]
pub enum Broken {
    /// More lines could complete it. Holds what is missing.
    Unfinished(String),
    Unexpected(String),
    /// What a word processor makes of a quote, a hyphen or a space.
    Typographic(char),
}

/// Checks that `command` is whole, and gives each of its holes a quoting.
pub fn scan(command: &mut Template) -> Result<(), Broken> {
    let mut scanner = Scanner::new(command);
    scanner.list(false)?;
    if let Some((word, _)) = scanner.heredocs.first() {
        return Err(unfinished(word));
    }
    let found = scanner.found;
    for (hole, quoting) in command.holes.iter_mut().zip(found) {
        hole.quoting = Some(quoting);
    }
    Ok(())
}

/// Like `A="b c"`, which sets a variable and runs nothing.
pub fn is_one_word(command: &str) -> bool {
    let command = Template::literal(command);
    let mut scanner = Scanner::new(&command);
    scanner.word(None).is_ok()
        && scanner
            .rest()
            .trim_start()
            .chars()
            .next()
            .is_none_or(|next| next == '#')
}

struct Scanner<'a> {
    command: &'a Template,
    at: usize,
    /// One for each hole passed.
    found: Vec<Quoting>,
    /// The closing word of each here-document that starts on the next line, and whether tabs may precede it.
    heredocs: Vec<(String, bool)>,
    depth: usize,
    /// Set inside a construct in which no quoting keeps a value literal.
    opaque: Option<&'static str>,
}

impl<'a> Scanner<'a> {
    fn new(command: &'a Template) -> Self {
        Self {
            command,
            at: 0,
            found: Vec::new(),
            heredocs: Vec::new(),
            depth: 0,
            opaque: None,
        }
    }

    /// Commands, up to the end or, if `nested`, past the closing parenthesis.
    fn list(&mut self, nested: bool) -> Result<(), Broken> {
        let mut closers: Vec<&str> = Vec::new();
        let mut words: Vec<&str> = Vec::new();
        let mut dangling = false;
        loop {
            let rest = self.rest();
            let Some(next) = rest.chars().next() else {
                return match closers.last().copied().or(nested.then_some(")")) {
                    Some(closer) => Err(unfinished(closer)),
                    None if dangling => {
                        Err(Broken::Unfinished("it ends in an operator".to_owned()))
                    }
                    None => Ok(()),
                };
            };
            let in_test = closers.last() == Some(&"]]");
            match next {
                ' ' | '\t' => self.at += 1,
                '\\' if rest.starts_with("\\\n") && rest.len() > 2 => self.at += 2,
                '#' => self.pass(rest.find('\n').unwrap_or(rest.len()), "a comment"),
                '\n' => {
                    self.at += 1;
                    self.heredoc_bodies()?;
                    words.clear();
                }
                '(' | ')' | '|' | '&' | '<' | '>' if in_test => self.at += 1,
                '(' if self.arithmetic("((") => dangling = false,
                '(' if closers.last() == Some(&"esac") && is_case_pattern(rest) => self.at += 1,
                '(' => {
                    // After a command's first words, only `name()`, `<(…)`, `x=(…)` and `@(…)` may open one.
                    let glued = self.command.as_str()[..self.at]
                        .ends_with(['<', '>', '=', '@', '!', '+', '*', '?']);
                    let defines = rest[1..].trim_start().starts_with(')');
                    if !(words.is_empty() || glued || defines) {
                        return Err(Broken::Unexpected("(".to_owned()));
                    }
                    self.at += 1;
                    self.deeper(|scanner| scanner.list(true))?;
                    dangling = false;
                    if defines {
                        words.clear();
                    }
                }
                ')' => {
                    self.at += 1;
                    match closers.last() {
                        Some(&"esac") => words.clear(),
                        None if nested => return Ok(()),
                        _ => return Err(Broken::Unexpected(")".to_owned())),
                    }
                }
                '<' if rest.starts_with("<<") && !rest.starts_with("<<<") => self.heredoc(),
                '<' | '>' | '&' if next != '&' || rest.starts_with("&>") => {
                    self.at += rest.len() - rest.trim_start_matches(['<', '>', '&', '|']).len();
                    if self
                        .rest()
                        .trim_start_matches([' ', '\t'])
                        .chars()
                        .next()
                        .is_none_or(|c| c == '\n')
                    {
                        return Err(Broken::Unexpected(next.to_string()));
                    }
                }
                ';' | '|' | '&' => {
                    let operator =
                        &rest[..rest.len() - rest.trim_start_matches([';', '|', '&']).len()];
                    if dangling || self.command.as_str()[..self.at].trim_start().is_empty() {
                        return Err(Broken::Unexpected(operator.to_owned()));
                    }
                    self.at += operator.len();
                    dangling = next == '|' || operator == "&&";
                    words.clear();
                }
                _ => {
                    let word = self.word(evaluator(&words))?;
                    dangling = false;
                    let may_be_keyword =
                        words.is_empty() || words[0] == "function" || (in_test && word == "]]");
                    if !(may_be_keyword && keyword(word, self.rest(), &mut closers)?) {
                        words.push(word);
                    } else if word == "{" {
                        words.clear();
                    }
                }
            }
        }
    }

    fn deeper(
        &mut self,
        inside: impl FnOnce(&mut Self) -> Result<(), Broken>,
    ) -> Result<(), Broken> {
        if self.depth == DEEPEST {
            return Err(Broken::Unexpected(format!("{DEEPEST} levels of nesting")));
        }
        self.depth += 1;
        inside(self)?;
        self.depth -= 1;
        Ok(())
    }

    fn rest(&self) -> &'a str {
        &self.command.as_str()[self.at..]
    }
}

/// Opens or closes a block. True if another command may follow `word` directly.
fn keyword(word: &str, after: &str, closers: &mut Vec<&str>) -> Result<bool, Broken> {
    let is_pattern =
        closers.last() == Some(&"esac") && word != "esac" && after.starts_with([')', '|']);
    match word {
        _ if is_pattern || (closers.last() == Some(&"]]") && word != "]]") => return Ok(false),
        "if" => closers.push("fi"),
        "while" | "until" | "for" | "select" => closers.push("done"),
        "case" => closers.push("esac"),
        "{" => closers.push("}"),
        "[[" => closers.push("]]"),
        "fi" | "done" | "esac" | "}" | "]]" if closers.pop() != Some(word) => {
            return Err(Broken::Unexpected(word.to_owned()));
        }
        "then" | "else" | "elif" | "do" if closers.is_empty() => {
            return Err(Broken::Unexpected(word.to_owned()));
        }
        "fi" | "done" | "esac" | "}" | "]]" | "then" | "else" | "elif" | "do" | "!" | "time" => {}
        _ => return Ok(false),
    }
    Ok(!["for", "select", "case", "[["].contains(&word))
}

fn is_case_pattern(rest: &str) -> bool {
    rest.split_once(')')
        .is_some_and(|(inside, _)| !inside.contains([' ', '\n']))
}

/// What would read the word after `words` as shell code a second time.
fn evaluator(words: &[&str]) -> Option<&'static str> {
    let is_shell = |word: &&str| {
        ["sh", "bash", "zsh", "dash", "ksh"].contains(&word.rsplit('/').next().unwrap_or(word))
    };
    let takes_script =
        |flag: &&str| flag.starts_with('-') && !flag.starts_with("--") && flag.contains('c');
    if words
        .first()
        .is_some_and(|first| ["eval", "trap"].contains(first))
    {
        Some("`eval`")
    } else {
        (words.last().is_some_and(takes_script) && words.iter().rev().take(8).any(is_shell))
            .then_some("the script of `sh -c`")
    }
}

fn unfinished(closer: &str) -> Broken {
    Broken::Unfinished(format!("it lacks a closing {closer}"))
}
