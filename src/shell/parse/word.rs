//! The inside of a word: quotes, substitutions, placeholders and here-documents.

use std::ops::Range;

use super::{Heredoc, Parser, Result, SyntaxError, WORD_ENDS, unclosed};
use crate::shell::quoting::{Quoting, Within};
use crate::shell::script::{Position, unquote};

impl<'a> Parser<'a, '_> {
    /// `evaluator` names the construct that will read this word as shell code again, if one does.
    pub(super) fn word(&mut self, evaluator: Option<&'static str>) -> Result<&'a str> {
        let start = self.at;
        let outer = self.unquotable;
        self.unquotable = outer.or(evaluator);
        loop {
            self.word_part(Within::Bare, start, &WORD_ENDS)?;
            let opens_array_or_glob =
                self.text[start..self.at].ends_with(['=', '@', '!', '+', '*', '?']);
            if self.eat("<(") || self.eat(">(") {
                self.list(&[")"], Position::Condition)?;
            } else if opens_array_or_glob && self.eat("(") {
                self.nested(|parser| parser.words_until(")"))?;
            } else {
                break;
            }
        }
        self.unquotable = outer;
        Ok(&self.text[start..self.at])
    }

    /// Reads up to one of `ends`, in the word that began at `start`.
    fn word_part(&mut self, within: Within, start: usize, ends: &[char]) -> Result {
        while let Some(next) = self.rest().chars().next().filter(|c| !ends.contains(c)) {
            if self.placeholder(within, start) {
                continue;
            }
            let rest = self.rest();
            if within == Within::Bare && is_typographic(rest, self.at == start) {
                self.script.typographic.get_or_insert(next);
            }
            match next {
                _ if within == Within::Single => self.at += next.len_utf8(),
                '\\' => match rest[1..].chars().next() {
                    Some(escaped) if rest != "\\\n" => {
                        self.skip_unquotable(1 + escaped.len_utf8(), "a backslash escape");
                    }
                    _ => return Err(SyntaxError::Unfinished("it ends in a backslash".to_owned())),
                },
                '\'' if within == Within::Bare => {
                    self.enclosed("'", '\'', Within::Single, start)?
                }
                '"' => self.enclosed("\"", '"', Within::Double, start)?,
                '`' => self.skip_escaped("`", '`', "backticks")?,
                '$' if rest.starts_with("$'") && within == Within::Bare => {
                    self.skip_escaped("$'", '\'', "$'…'")?;
                }
                '$' if self.arithmetic("$((") => {}
                '$' if self.eat("$(") => {
                    self.list(&[")"], Position::Condition)?;
                }
                '$' if self
                    .next_placeholder()
                    .is_some_and(|it| it.start == self.at + 1) =>
                {
                    self.skip_unquotable(2, "a variable's name");
                }
                '$' if rest.starts_with("${") => {
                    let outer = self.unquotable.replace("${…}");
                    self.enclosed("${", '}', within, start)?;
                    self.unquotable = outer;
                }
                _ => self.at += next.len_utf8(),
            }
        }
        Ok(())
    }

    fn enclosed(&mut self, open: &str, close: char, within: Within, start: usize) -> Result {
        self.at += open.len();
        self.nested(|parser| parser.word_part(within, start, &[close]))?;
        if !self.rest().starts_with(close) {
            return Err(unclosed(&close.to_string()));
        }
        self.at += close.len_utf8();
        Ok(())
    }

    /// Skips from `open` past the first `close` that no backslash precedes.
    fn skip_escaped(&mut self, open: &str, close: char, name: &'static str) -> Result {
        let mut escaped = false;
        let length = self.rest()[open.len()..].find(|c| {
            let ends = c == close && !escaped;
            escaped = c == '\\' && !escaped;
            ends
        });
        let length = length.ok_or_else(|| unclosed(&close.to_string()))?;
        self.skip_unquotable(open.len() + length + 1, name);
        Ok(())
    }

    /// Skips `((…))`. Returns false if it does not start here, or is really two subshells.
    pub(super) fn arithmetic(&mut self, open: &str) -> bool {
        let Some(inside) = self.rest().strip_prefix(open) else {
            return false;
        };
        let mut depth = 1;
        let end = inside.find(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        });
        let Some(end) = end.filter(|&end| inside[end..].starts_with("))")) else {
            return false;
        };
        self.skip_unquotable(open.len() + end + 2, "arithmetic");
        true
    }

    /// Reads `<<WORD`. The body starts on the next line.
    pub(super) fn heredoc(&mut self) -> Result {
        let strips_tabs = self.rest().starts_with("<<-");
        self.at += 2 + usize::from(strips_tabs);
        let outer = self.unquotable.replace("a here-document");
        let delimiter = unquote(self.required_word()?);
        self.unquotable = outer;
        self.heredocs.push(Heredoc {
            delimiter,
            strips_tabs,
        });
        Ok(())
    }

    pub(super) fn heredoc_bodies(&mut self) -> Result {
        for heredoc in std::mem::take(&mut self.heredocs) {
            loop {
                let line = self.rest().split_inclusive('\n').next();
                let line = line.ok_or_else(|| unclosed(&heredoc.delimiter))?;
                self.skip_unquotable(line.len(), "a here-document");
                let line = line.trim_start_matches(|c| heredoc.strips_tabs && c == '\t');
                if line.trim_end_matches('\n') == heredoc.delimiter {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Reads a placeholder, if one starts here.
    fn placeholder(&mut self, within: Within, word_start: usize) -> bool {
        let Some(span) = self.next_placeholder().filter(|it| it.start == self.at) else {
            return false;
        };
        let quoting = match self.unquotable {
            Some(name) => Quoting::Impossible(name),
            None => Quoting::new(
                within,
                &self.text[word_start..self.at],
                &self.text[span.end..],
            ),
        };
        self.script.quotings.push(quoting);
        self.at = span.end;
        true
    }

    fn next_placeholder(&self) -> Option<Range<usize>> {
        self.placeholders.get(self.script.quotings.len()).cloned()
    }

    /// Skips `length` bytes of a construct, called `name`, in which no placeholder can be quoted.
    pub(super) fn skip_unquotable(&mut self, length: usize, name: &'static str) {
        self.at += length;
        while let Some(span) = self.next_placeholder().filter(|it| it.start < self.at) {
            self.script.quotings.push(Quoting::Impossible(name));
            self.at = self.at.max(span.end);
        }
    }
}

/// Whether `text` starts with what a word processor makes of a quote, a space or an option's hyphen.
fn is_typographic(text: &str, starts_word: bool) -> bool {
    let is_option = text
        .strip_prefix(['–', '—'])
        .is_some_and(|name| name.starts_with(char::is_alphabetic));
    text.starts_with(['“', '”', '‘', '’', '\u{a0}']) || starts_word && is_option
}
