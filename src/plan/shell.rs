//! As much of bash's grammar as it takes to tell where a command ends and how each placeholder is quoted.

mod quoting;

pub use quoting::Quoting;

use super::template::Template;
use quoting::Within;

const DEEPEST: usize = 64;

#[derive(Debug, PartialEq)]
pub enum Broken {
    /// More lines could complete it. Holds what is missing.
    Unfinished(String),
    Unexpected(String),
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
    scanner.word(None).is_ok() && scanner.rest().trim_start().chars().next().is_none_or(|next| next == '#')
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
        Self { command, at: 0, found: Vec::new(), heredocs: Vec::new(), depth: 0, opaque: None }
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
                    None if dangling => Err(Broken::Unfinished("it ends in an operator".to_owned())),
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
                    let glued =
                        self.command.as_str()[..self.at].ends_with(['<', '>', '=', '@', '!', '+', '*', '?']);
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
                    if self.rest().trim_start_matches([' ', '\t']).chars().next().is_none_or(|c| c == '\n') {
                        return Err(Broken::Unexpected(next.to_string()));
                    }
                }
                ';' | '|' | '&' => {
                    let operator = &rest[..rest.len() - rest.trim_start_matches([';', '|', '&']).len()];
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

    fn word(&mut self, evaluator: Option<&'static str>) -> Result<&'a str, Broken> {
        let (start, outer) = (self.at, self.opaque);
        self.opaque = outer.or(evaluator);
        self.text(Within::Bare, start, |c| " \t\n;&|<>()".contains(c))?;
        self.opaque = outer;
        Ok(&self.command.as_str()[start..self.at])
    }

    /// Part of the word that began at `start`, up to a character that `ends` it.
    fn text(&mut self, within: Within, start: usize, ends: fn(char) -> bool) -> Result<(), Broken> {
        while let Some(next) = self.rest().chars().next().filter(|&next| !ends(next)) {
            if self.hole(within, start) {
                continue;
            }
            let rest = self.rest();
            match next {
                _ if within == Within::Single => self.at += next.len_utf8(),
                '\\' => match rest[1..].chars().next() {
                    Some(escaped) if rest != "\\\n" => {
                        self.pass(1 + escaped.len_utf8(), "a backslash escape")
                    }
                    _ => return Err(Broken::Unfinished("it ends in a backslash".to_owned())),
                },
                '\'' if within == Within::Bare => {
                    self.enclosed("'", "'", |s| s.text(Within::Single, start, |c| c == '\''))?
                }
                '"' => self.enclosed("\"", "\"", |s| s.text(Within::Double, start, |c| c == '"'))?,
                '`' => self.escaped_run("`", '`', "backticks")?,
                '$' if rest.starts_with("$'") && within == Within::Bare => {
                    self.escaped_run("$'", '\'', "$'…'")?
                }
                '$' if self.arithmetic("$((") => {}
                '$' if rest.starts_with("$(") => {
                    self.at += 2;
                    self.deeper(|scanner| scanner.list(true))?;
                }
                '$' if self.hole_starts_at(self.at + 1) => self.pass(2, "a variable's name"),
                '$' if rest.starts_with("${") => {
                    let outer = self.opaque.replace("${…}");
                    self.enclosed("${", "}", |s| s.text(within, start, |c| c == '}'))?;
                    self.opaque = outer;
                }
                _ => self.at += next.len_utf8(),
            }
        }
        Ok(())
    }

    fn enclosed(
        &mut self,
        open: &str,
        close: &str,
        inside: impl FnOnce(&mut Self) -> Result<(), Broken>,
    ) -> Result<(), Broken> {
        self.at += open.len();
        self.deeper(inside)?;
        if !self.rest().starts_with(close) {
            return Err(unfinished(close));
        }
        self.at += close.len();
        Ok(())
    }

    /// From `open` to the first `close` that no backslash precedes.
    fn escaped_run(&mut self, open: &str, close: char, name: &'static str) -> Result<(), Broken> {
        let mut escaped = false;
        let length = self.rest()[open.len()..].find(|c| {
            let ends = c == close && !escaped;
            escaped = c == '\\' && !escaped;
            ends
        });
        self.pass(open.len() + length.ok_or_else(|| unfinished(&close.to_string()))? + 1, name);
        Ok(())
    }

    /// Passes over `((…))`, unless the parentheses are two subshells.
    fn arithmetic(&mut self, open: &str) -> bool {
        let Some(inside) = self.rest().strip_prefix(open) else { return false };
        let mut depth = 1;
        let end = inside.find(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        });
        let end = end.filter(|&end| inside[end..].starts_with("))"));
        end.inspect(|end| self.pass(open.len() + end + 2, "arithmetic")).is_some()
    }

    fn heredoc(&mut self) {
        let rest = self.rest();
        let word = rest[2..].trim_start_matches('-').trim_start_matches([' ', '\t']);
        let length = match word.chars().next() {
            Some(quote @ ('\'' | '"')) => word[1..].find(quote).map_or(word.len(), |end| end + 2),
            _ => word.find(|c| " \t\n;&|<>()".contains(c)).unwrap_or(word.len()),
        };
        self.heredocs.push((word[..length].replace(['\'', '"', '\\'], ""), rest.starts_with("<<-")));
        self.pass(rest.len() - word.len() + length, "a here-document");
    }

    fn heredoc_bodies(&mut self) -> Result<(), Broken> {
        for (word, indented) in std::mem::take(&mut self.heredocs) {
            loop {
                let line = self.rest().split_inclusive('\n').next().ok_or_else(|| unfinished(&word))?;
                self.pass(line.len(), "a here-document");
                if line.trim_start_matches(|c| indented && c == '\t').trim_end_matches('\n') == word {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Takes a placeholder, if one starts here.
    fn hole(&mut self, within: Within, word_start: usize) -> bool {
        let Some(hole) = self.command.holes.get(self.found.len()).filter(|hole| hole.span.start == self.at)
        else {
            return false;
        };
        let text = self.command.as_str();
        let quoting = Quoting::new(within, &text[word_start..self.at], &text[hole.span.end..]);
        self.found.push(self.opaque.map_or(quoting, Quoting::Impossible));
        self.at = hole.span.end;
        true
    }

    fn hole_starts_at(&self, at: usize) -> bool {
        self.command.holes.get(self.found.len()).is_some_and(|hole| hole.span.start == at)
    }

    /// Moves on by `length` bytes in which no placeholder can be quoted.
    fn pass(&mut self, length: usize, name: &'static str) {
        self.at += length;
        while let Some(hole) =
            self.command.holes.get(self.found.len()).filter(|hole| hole.span.start < self.at)
        {
            self.found.push(Quoting::Impossible(name));
            self.at = self.at.max(hole.span.end);
        }
    }

    fn deeper(&mut self, inside: impl FnOnce(&mut Self) -> Result<(), Broken>) -> Result<(), Broken> {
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
    let is_pattern = closers.last() == Some(&"esac") && word != "esac" && after.starts_with([')', '|']);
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
    rest.split_once(')').is_some_and(|(inside, _)| !inside.contains([' ', '\n']))
}

/// What would read the word after `words` as shell code a second time.
fn evaluator(words: &[&str]) -> Option<&'static str> {
    let is_shell =
        |word: &&str| ["sh", "bash", "zsh", "dash", "ksh"].contains(&word.rsplit('/').next().unwrap_or(word));
    let takes_script = |flag: &&str| flag.starts_with('-') && !flag.starts_with("--") && flag.contains('c');
    if words.first().is_some_and(|first| ["eval", "trap"].contains(first)) {
        Some("`eval`")
    } else {
        (words.last().is_some_and(takes_script) && words.iter().rev().take(8).any(is_shell))
            .then_some("the script of `sh -c`")
    }
}

fn unfinished(closer: &str) -> Broken {
    Broken::Unfinished(format!("it lacks a closing {closer}"))
}
