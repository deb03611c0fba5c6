//! The inside of a word: quotes, substitutions and here-documents.

use super::quoting::{Quoting, Within};
use super::{Broken, Scanner, unfinished};

impl<'a> Scanner<'a> {
    pub(super) fn word(&mut self, evaluator: Option<&'static str>) -> Result<&'a str, Broken> {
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
                '“' | '”' | '‘' | '’' | '\u{a0}' if within == Within::Bare => {
                    return Err(Broken::Typographic(next));
                }
                '–' | '—'
                    if within == Within::Bare
                        && self.at == start
                        && rest[next.len_utf8()..].starts_with(char::is_alphabetic) =>
                {
                    return Err(Broken::Typographic(next));
                }
                '\\' => match rest[1..].chars().next() {
                    Some(escaped) if rest != "\\\n" => {
                        self.pass(1 + escaped.len_utf8(), "a backslash escape")
                    }
                    _ => return Err(Broken::Unfinished("it ends in a backslash".to_owned())),
                },
                '\'' if within == Within::Bare => {
                    self.enclosed("'", "'", |s| s.text(Within::Single, start, |c| c == '\''))?
                }
                '"' => {
                    self.enclosed("\"", "\"", |s| s.text(Within::Double, start, |c| c == '"'))?
                }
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
        self.pass(
            open.len() + length.ok_or_else(|| unfinished(&close.to_string()))? + 1,
            name,
        );
        Ok(())
    }

    /// Passes over `((…))`, unless the parentheses are two subshells.
    pub(super) fn arithmetic(&mut self, open: &str) -> bool {
        let Some(inside) = self.rest().strip_prefix(open) else {
            return false;
        };
        let mut depth = 1;
        let end = inside.find(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        });
        let end = end.filter(|&end| inside[end..].starts_with("))"));
        end.inspect(|end| self.pass(open.len() + end + 2, "arithmetic"))
            .is_some()
    }

    pub(super) fn heredoc(&mut self) {
        let rest = self.rest();
        let word = rest[2..]
            .trim_start_matches('-')
            .trim_start_matches([' ', '\t']);
        let length = match word.chars().next() {
            Some(quote @ ('\'' | '"')) => word[1..].find(quote).map_or(word.len(), |end| end + 2),
            _ => word
                .find(|c| " \t\n;&|<>()".contains(c))
                .unwrap_or(word.len()),
        };
        self.heredocs.push((
            word[..length].replace(['\'', '"', '\\'], ""),
            rest.starts_with("<<-"),
        ));
        self.pass(rest.len() - word.len() + length, "a here-document");
    }

    pub(super) fn heredoc_bodies(&mut self) -> Result<(), Broken> {
        for (word, indented) in std::mem::take(&mut self.heredocs) {
            loop {
                let line = self
                    .rest()
                    .split_inclusive('\n')
                    .next()
                    .ok_or_else(|| unfinished(&word))?;
                self.pass(line.len(), "a here-document");
                if line
                    .trim_start_matches(|c| indented && c == '\t')
                    .trim_end_matches('\n')
                    == word
                {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Takes a placeholder, if one starts here.
    fn hole(&mut self, within: Within, word_start: usize) -> bool {
        let Some(hole) = self
            .command
            .holes
            .get(self.found.len())
            .filter(|hole| hole.span.start == self.at)
        else {
            return false;
        };
        let text = self.command.as_str();
        let quoting = Quoting::new(within, &text[word_start..self.at], &text[hole.span.end..]);
        self.found
            .push(self.opaque.map_or(quoting, Quoting::Impossible));
        self.at = hole.span.end;
        true
    }

    fn hole_starts_at(&self, at: usize) -> bool {
        self.command
            .holes
            .get(self.found.len())
            .is_some_and(|hole| hole.span.start == at)
    }

    /// Moves on by `length` bytes in which no placeholder can be quoted.
    pub(super) fn pass(&mut self, length: usize, name: &'static str) {
        self.at += length;
        while let Some(hole) = self
            .command
            .holes
            .get(self.found.len())
            .filter(|hole| hole.span.start < self.at)
        {
            self.found.push(Quoting::Impossible(name));
            self.at = self.at.max(hole.span.end);
        }
    }
}
