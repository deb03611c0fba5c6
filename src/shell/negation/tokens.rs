//! Splits a script into words and operators, as bash does.

use super::{DEEPEST, Reader};

impl<'a> Reader<'a> {
    /// The next operator or word, quotes and all; empty at the end.
    pub fn token(&mut self) -> &'a str {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest().starts_with(b"#") {
            self.at += self.line().len();
        }
        let start = self.at;
        if self.eat("\n") {
            self.skip_heredocs();
            return "\n";
        } else if self.eat("((") {
            self.at -= 1;
            self.enclosed(b'(', b')');
        } else if !self.rest().starts_with(b"<<<") && (self.eat("<<-") || self.eat("<<")) {
            while self.eat(" ") {}
            let word = self.at;
            self.word();
            let unquoted = self.text[word..self.at]
                .iter()
                .filter(|byte| !b"'\"\\".contains(byte));
            self.heredocs.push(unquoted.copied().collect());
        } else {
            let operators = [
                "<<<", "&&", "||", "|&", ";;", "&>", ">&", "<&", ">|", ";", "&", "|", "(", ")",
                "<", ">",
            ];
            if !operators.iter().any(|operator| self.eat(operator)) {
                self.word();
            }
        }
        str::from_utf8(&self.text[start..self.at]).unwrap_or("?")
    }

    fn word(&mut self) {
        while self
            .rest()
            .first()
            .is_some_and(|byte| !b" \t\n;&|()<>".contains(byte))
        {
            self.piece(false);
        }
    }

    /// Reads one character, or a whole quotation or substitution.
    fn piece(&mut self, in_quotes: bool) {
        self.depth += 1;
        if self.depth > DEEPEST {
            self.at = self.text.len();
        } else if self.eat("$((") {
            self.at -= 1;
            self.enclosed(b'(', b')');
        } else if self.eat("$(") {
            self.list(&[")"], false);
        } else if self.eat("${") {
            self.enclosed(b'{', b'}');
        } else if self.eat("`") {
            self.until("`", true);
        } else if !in_quotes && self.eat("$'") {
            self.until("'", true);
        } else if !in_quotes && self.eat("'") {
            self.until("'", false);
        } else if self.eat("\"") {
            while !self.rest().is_empty() && !self.eat("\"") {
                self.piece(true);
            }
        } else {
            self.step(true);
        }
        self.depth -= 1;
    }

    fn enclosed(&mut self, open: u8, close: u8) {
        let mut unclosed = 1;
        while let Some(&byte) = self.rest().first().filter(|_| unclosed > 0) {
            unclosed += i32::from(byte == open) - i32::from(byte == close);
            self.piece(false);
        }
    }

    fn until(&mut self, quote: &str, escapes: bool) {
        while !self.rest().is_empty() && !self.eat(quote) {
            self.step(escapes);
        }
    }

    fn skip_heredocs(&mut self) {
        for word in std::mem::take(&mut self.heredocs) {
            while !self.rest().is_empty() {
                let line = self.line();
                self.at += line.len();
                self.eat("\n");
                if line.iter().skip_while(|&&byte| byte == b'\t').eq(&word) {
                    break;
                }
            }
        }
    }

    fn step(&mut self, escapes: bool) {
        let length = if escapes && self.rest().starts_with(b"\\") {
            2
        } else {
            1
        };
        self.at = self.text.len().min(self.at + length);
    }

    fn eat(&mut self, expected: &str) -> bool {
        let found = self.rest().starts_with(expected.as_bytes());
        self.at += if found { expected.len() } else { 0 };
        found
    }

    fn line(&self) -> &'a [u8] {
        self.rest()
            .split(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default()
    }

    fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }
}
