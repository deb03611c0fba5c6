//! A parser for as much of bash's grammar as fanout needs: where each pipeline, command and word
//! lies, and how each placeholder is quoted.
//!
//! brush-parser 0.4 cannot replace it. That crate rejects valid bash, such as `case` inside `$(…)`,
//! takes exponential time on nested input, and gives no offsets for `!` or inside substitutions.

mod word;

use std::ops::Range;

use super::script::{Command, CommandKind, Pipeline, Position, Script};

/// Limits recursion, so that no input can exhaust the stack.
const MAX_DEPTH: usize = 64;
const WORD_ENDS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '<', '>', '(', ')'];
const CLOSING_KEYWORDS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
/// Longer operators come before those that they start with.
const REDIRECTIONS: [&str; 10] = ["<<<", "&>>", ">>", "&>", ">&", "<&", ">|", "<>", "<", ">"];

#[derive(Debug, PartialEq)]
pub enum SyntaxError {
    /// More lines could complete the command. Says what is missing.
    Unfinished(String),
    /// Holds the text at which bash would stop.
    Unexpected(String),
}

type Result<T = ()> = std::result::Result<T, SyntaxError>;

pub fn parse(text: &str) -> Result<Script<'_>> {
    parse_template(text, &[])
}

/// Each of the sorted `placeholders` is read as part of a word, whatever it holds.
pub fn parse_template<'a>(text: &'a str, placeholders: &[Range<usize>]) -> Result<Script<'a>> {
    let (script, outcome) = parse_until_error(text, placeholders);
    outcome.map(|()| script)
}

/// The script holds what comes before the error, which bash may still run.
pub(super) fn parse_until_error<'a>(
    text: &'a str,
    placeholders: &[Range<usize>],
) -> (Script<'a>, Result) {
    let mut parser = Parser {
        text,
        placeholders,
        ..Parser::default()
    };
    let mut outcome = parser.list(&[], Position::TopLevel).map(drop);
    if let (Ok(()), Some(heredoc)) = (&outcome, parser.heredocs.first()) {
        outcome = Err(unclosed(&heredoc.delimiter));
    }
    let mut script = parser.script;
    script.pipelines.sort_by_key(|pipeline| pipeline.span.start);
    (script, outcome)
}

#[derive(Default)]
struct Parser<'a, 'p> {
    text: &'a str,
    placeholders: &'p [Range<usize>],
    at: usize,
    depth: usize,
    script: Script<'a>,
    /// The here-documents that start on the next line.
    heredocs: Vec<Heredoc>,
    /// The name of the enclosing construct, if no quoting keeps a value literal in it.
    unquotable: Option<&'static str>,
}

struct Heredoc {
    delimiter: String,
    strips_tabs: bool,
}

impl<'a> Parser<'a, '_> {
    /// Reads commands up to one of `closers` and returns it. With no closers, reads to the end.
    fn list(&mut self, closers: &[&'static str], position: Position) -> Result<&'static str> {
        let mut is_separated = true;
        loop {
            self.skip_lines()?;
            if self.rest().is_empty() {
                return closers.last().map_or(Ok(""), |last| Err(unclosed(last)));
            }
            if let Some(closer) = closers.iter().find(|closer| self.eat(closer)) {
                return Ok(closer);
            }
            if !is_separated {
                return Err(self.unexpected());
            }
            self.nested(|parser| parser.and_or(position))?;
            let ends_a_case = self.is_at(";;") || self.is_at(";&");
            is_separated = self.is_at("\n") || !ends_a_case && (self.eat(";") || self.eat("&"));
        }
    }

    fn and_or(&mut self, position: Position) -> Result {
        loop {
            self.pipeline(position)?;
            if self.eat("||") {
                self.script.has_fallback = true;
            } else if !self.eat("&&") {
                return Ok(());
            }
            self.skip_lines()?;
        }
    }

    fn pipeline(&mut self, position: Position) -> Result {
        let start = self.at;
        let mut negation = None;
        loop {
            let at = self.at;
            if self.eat("!") {
                negation = negation.or(Some(at));
            } else if !self.eat("time") {
                break;
            }
            self.skip_blanks();
        }
        let mut commands = Vec::new();
        let end = loop {
            let command = self.command(position.max(Position::Body))?;
            let end = command.span.end;
            commands.push(command);
            if self.is_at("||") || !(self.eat("|&") || self.eat("|")) {
                break end;
            }
            self.skip_lines()?;
        };
        self.script.pipelines.push(Pipeline {
            span: start..end,
            negation,
            position,
            commands,
        });
        Ok(())
    }

    /// `body` is the position of any commands inside this one.
    fn command(&mut self, body: Position) -> Result<Command<'a>> {
        if CLOSING_KEYWORDS.iter().any(|keyword| self.is_at(keyword)) {
            return Err(self.unexpected());
        }
        let start = self.at;
        let kind = self.compound(body)?;
        let mut command = Command {
            span: start..self.at,
            kind,
            ..Command::default()
        };
        loop {
            self.skip_blanks();
            if self.redirection(&mut command)? {
            } else if command.kind != CommandKind::Simple {
                break;
            } else if command.words.len() == 1 && self.is_at("(") {
                self.function_body(body)?;
                command.kind = CommandKind::FunctionDefinition;
                command.words.clear();
                break;
            } else if self.is_at_word() {
                let word = self.word(evaluator(&command.words))?;
                if !(command.words.is_empty() && is_assignment(word)) {
                    command.words.push(word);
                }
            } else {
                break;
            }
            command.span.end = self.at;
        }
        if command.span.is_empty() {
            return Err(self.unexpected());
        }
        Ok(command)
    }

    /// Reads a compound command, if one starts here.
    fn compound(&mut self, body: Position) -> Result<CommandKind> {
        if self.arithmetic("((") {
        } else if self.eat("(") {
            self.list(&[")"], body)?;
        } else if self.eat("{") {
            self.list(&["}"], body)?;
        } else if self.eat("[[") {
            self.words_until("]]")?;
        } else if self.eat("if") {
            self.branches(body)?;
        } else if self.eat("while") || self.eat("until") {
            self.list(&["do"], Position::Condition)?;
            self.list(&["done"], body)?;
        } else if self.eat("for") || self.eat("select") {
            self.for_loop(body)?;
        } else if self.eat("case") {
            self.case(body)?;
        } else if self.eat("function") {
            self.required_word()?;
            self.function_body(body)?;
            return Ok(CommandKind::FunctionDefinition);
        } else {
            return Ok(CommandKind::Simple);
        }
        Ok(CommandKind::Compound)
    }

    fn branches(&mut self, body: Position) -> Result {
        loop {
            self.list(&["then"], Position::Condition)?;
            match self.list(&["elif", "else", "fi"], body)? {
                "elif" => {}
                "else" => return self.list(&["fi"], body).map(drop),
                _ => return Ok(()),
            }
        }
    }

    fn for_loop(&mut self, body: Position) -> Result {
        self.skip_blanks();
        if !self.arithmetic("((") {
            self.required_word()?;
            self.skip_lines()?;
            let has_values = self.eat("in");
            self.skip_blanks();
            while has_values && self.is_at_word() {
                self.word(None)?;
                self.skip_blanks();
            }
        }
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        let closer = if self.eat("{") {
            "}"
        } else {
            self.expect("do")?;
            "done"
        };
        self.list(&[closer], body).map(drop)
    }

    fn case(&mut self, body: Position) -> Result {
        self.required_word()?;
        self.skip_lines()?;
        self.expect("in")?;
        loop {
            self.skip_lines()?;
            if self.eat("esac") {
                return Ok(());
            }
            self.eat("(");
            self.words_until(")")?;
            if self.list(&[";;&", ";;", ";&", "esac"], body)? == "esac" {
                return Ok(());
            }
        }
    }

    /// Reads what follows a function's name.
    fn function_body(&mut self, body: Position) -> Result {
        self.skip_blanks();
        if self.eat("(") {
            self.skip_blanks();
            self.expect(")")?;
        }
        self.skip_lines()?;
        if self.nested(|parser| parser.command(body))?.kind == CommandKind::Simple {
            return Err(SyntaxError::Unexpected("(".to_owned()));
        }
        Ok(())
    }

    /// Reads a test, an array or a pattern, in which operators are plain text.
    fn words_until(&mut self, closer: &'static str) -> Result {
        loop {
            self.skip_lines()?;
            if self.eat(closer) {
                return Ok(());
            } else if self.rest().is_empty() {
                return Err(unclosed(closer));
            } else if self.is_at_word() {
                self.word(None)?;
            } else {
                self.at += 1;
            }
        }
    }

    /// Returns whether a redirection starts here.
    fn redirection(&mut self, command: &mut Command<'a>) -> Result<bool> {
        let rest = self.rest().trim_start_matches(|c: char| c.is_ascii_digit());
        let descriptor = self.rest().len() - rest.len();
        let Some(operator) = REDIRECTIONS.iter().find(|it| rest.starts_with(**it)) else {
            return Ok(false);
        };
        if rest.starts_with("<(") || rest.starts_with(">(") {
            return Ok(false);
        }
        self.at += descriptor;
        if *operator == "<" && rest.starts_with("<<") {
            self.heredoc()?;
            return Ok(true);
        }
        self.at += operator.len();
        let target = self.required_word()?;
        if *operator == "<" && !target.starts_with('<') {
            command.inputs.push(self.at - target.len()..self.at);
        }
        Ok(true)
    }

    fn required_word(&mut self) -> Result<&'a str> {
        self.skip_blanks();
        if self.is_at_word() {
            self.word(None)
        } else {
            Err(self.unexpected())
        }
    }

    /// Skips spaces, line continuations and a comment.
    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.rest().len() > 2 && self.eat("\\\n") {}
        if self.rest().starts_with('#') {
            let comment = self.rest().lines().next().unwrap_or_default();
            self.script.comments.push(comment);
            self.skip_unquotable(comment.len(), "a comment");
        }
    }

    fn skip_lines(&mut self) -> Result {
        self.skip_blanks();
        while self.eat("\n") {
            self.heredoc_bodies()?;
            self.skip_blanks();
        }
        Ok(())
    }

    /// Whether the operator or keyword `token` comes next. A keyword must be a whole word.
    fn is_at(&self, token: &str) -> bool {
        self.rest().strip_prefix(token).is_some_and(|after| {
            token.ends_with(WORD_ENDS) || after.is_empty() || after.starts_with(WORD_ENDS)
        })
    }

    fn is_at_word(&self) -> bool {
        let is_plain = !self.rest().is_empty() && !self.rest().starts_with(WORD_ENDS);
        is_plain || self.is_at("<(") || self.is_at(">(")
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.is_at(token);
        if found {
            self.at += token.len();
        }
        found
    }

    fn expect(&mut self, token: &str) -> Result {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.unexpected())
        }
    }

    fn unexpected(&self) -> SyntaxError {
        match self.rest().split_whitespace().next() {
            Some(token) => SyntaxError::Unexpected(token.to_owned()),
            None => SyntaxError::Unfinished("more must follow its last word".to_owned()),
        }
    }

    fn nested<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            let limit = format!("{MAX_DEPTH} levels of nesting");
            return Err(SyntaxError::Unexpected(limit));
        }
        self.depth += 1;
        let value = inside(self)?;
        self.depth -= 1;
        Ok(value)
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        let name = name.trim_end_matches('+');
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

/// The construct, if any, that would read the word after `words` as shell code a second time.
fn evaluator(words: &[&str]) -> Option<&'static str> {
    let is_shell = |word: &&str| {
        ["sh", "bash", "zsh", "dash", "ksh"].contains(&word.rsplit('/').next().unwrap_or(word))
    };
    match words {
        ["eval" | "trap", ..] => Some("`eval`"),
        [before @ .., flag] if flag.starts_with('-') && !flag.starts_with("--") => {
            let takes_script = flag.contains('c') && before.iter().rev().take(7).any(is_shell);
            takes_script.then_some("the script of `sh -c`")
        }
        _ => None,
    }
}

fn unclosed(closer: &str) -> SyntaxError {
    SyntaxError::Unfinished(format!("it lacks a closing {closer}"))
}
