//! Makes `! command` a real check.
//!
//! To bash, `! grep x MISSING` passes, and `set -e` ignores a `!` line that fails. So each negated
//! pipeline is rewritten to pass only on exit 1, and to fail as any other command does. This reads just
//! enough of the grammar to find where such a pipeline ends. Conditions (`if ! …`) and substitutions
//! keep bash's meaning, and line numbers stay as they are.

use std::borrow::Cow;

/// Gets the pipeline's status and then each of its commands', since `pipefail` reports only the last
/// failure, and in `! nosuchtool | grep x` that is grep's.
const JUDGE: &str = "__fanout_not() { local s; for s; do if [ $s -gt 1 ]; then \
    echo \"fanout: the command after '!' exited $s, and only exit 1 passes\" >&2; return $s; fi; done; \
    [ $1 = 1 ] || { echo \"fanout: the command after '!' succeeded\" >&2; return 1; }; }; ";
const AFTER: &str = "; then __fanout_not 0; else __fanout_not $? \"${PIPESTATUS[@]}\"; fi";
/// Deeper nesting is left to bash, so that no text can exhaust the stack.
const DEEPEST: usize = 100;

pub fn strict(script: &str) -> Cow<'_, str> {
    if !script.contains('!') {
        return script.into();
    }
    let mut reader = Reader { text: script.as_bytes(), ..Reader::default() };
    reader.list(&[], true);
    if reader.edits.is_empty() {
        return script.into();
    }
    reader.edits.sort_by_key(|(range, _)| range.start);
    let (mut strict, mut copied) = (JUDGE.to_owned(), 0);
    for (range, replacement) in reader.edits {
        strict.extend([script.get(copied..range.start).unwrap_or_default(), replacement]);
        copied = range.end;
    }
    (strict + script.get(copied..).unwrap_or_default()).into()
}

#[derive(Default)]
struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    depth: usize,
    /// The words that end the here-documents which start at the next line.
    heredocs: Vec<Vec<u8>>,
    edits: Vec<(std::ops::Range<usize>, &'static str)>,
}

impl<'a> Reader<'a> {
    /// Reads commands up to one of `closers`, which it returns.
    fn list(&mut self, closers: &[&str], rewrite: bool) -> &'a str {
        self.depth += 1;
        let (mut starts_command, mut after_pipe) = (true, false);
        let (mut negation, mut end) = (None, self.at);
        let closer = loop {
            let token = if self.depth > DEEPEST { "" } else { self.token() };
            if token == "\n" && after_pipe {
                continue;
            }
            let closes = token.is_empty() || (closers.contains(&token) && (starts_command || token == ")"));
            let separates = matches!(token, "\n" | ";" | ";;" | "&" | "&&" | "||");
            if (closes || separates)
                && let Some(bang) = negation.take()
            {
                self.edits.extend([(bang..bang + 1, "if"), (end..end, AFTER)]);
            }
            if closes {
                break token;
            }
            after_pipe = matches!(token, "|" | "|&");
            let started_command = std::mem::replace(&mut starts_command, separates || after_pipe);
            match token {
                "(" => {
                    // The body of a function may follow its `()`.
                    self.list(&[")"], rewrite && started_command);
                    starts_command = true;
                }
                // A pattern of `case` ends here.
                ")" => starts_command = true,
                _ if !started_command => {}
                "!" | "time" => {
                    negation = negation.or((rewrite && token == "!").then_some(self.at - 1));
                    starts_command = true;
                }
                "function" => starts_command = !self.token().is_empty(),
                _ => starts_command |= self.compound(token, rewrite),
            }
            end = self.at;
        };
        self.depth -= 1;
        closer
    }

    /// Reads the rest of a compound command, if `keyword` starts one.
    fn compound(&mut self, keyword: &str, rewrite: bool) -> bool {
        match keyword {
            "{" => _ = self.list(&["}"], rewrite),
            "case" => _ = self.list(&["esac"], rewrite),
            "[[" => while !matches!(self.token(), "]]" | "") {},
            "if" => {
                while self.list(&["then"], false) == "then" && self.list(&["elif", "fi"], rewrite) == "elif" {
                }
            }
            "for" | "select" | "while" | "until" => {
                self.list(&["do"], false);
                self.list(&["done"], rewrite);
            }
            // These are followed by a command, like the end of a compound one by its closer.
            "else" => {}
            _ => return false,
        }
        true
    }

    /// The next operator or word, quotes and all; empty at the end.
    fn token(&mut self) -> &'a str {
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
            let unquoted = self.text[word..self.at].iter().filter(|byte| !b"'\"\\".contains(byte));
            self.heredocs.push(unquoted.copied().collect());
        } else {
            let operators =
                ["<<<", "&&", "||", "|&", ";;", "&>", ">&", "<&", ">|", ";", "&", "|", "(", ")", "<", ">"];
            if !operators.iter().any(|operator| self.eat(operator)) {
                self.word();
            }
        }
        str::from_utf8(&self.text[start..self.at]).unwrap_or("?")
    }

    fn word(&mut self) {
        while self.rest().first().is_some_and(|byte| !b" \t\n;&|()<>".contains(byte)) {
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
        let length = if escapes && self.rest().starts_with(b"\\") { 2 } else { 1 };
        self.at = self.text.len().min(self.at + length);
    }

    fn eat(&mut self, expected: &str) -> bool {
        let found = self.rest().starts_with(expected.as_bytes());
        self.at += if found { expected.len() } else { 0 };
        found
    }

    fn line(&self) -> &'a [u8] {
        self.rest().split(|&byte| byte == b'\n').next().unwrap_or_default()
    }

    fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }
}
