//! What the parser finds in a shell command.

use std::ops::Range;

use super::Quoting;

#[derive(Debug, Default)]
pub struct Script<'a> {
    /// Every pipeline, nested ones included, in the order in which they start.
    pub pipelines: Vec<Pipeline<'a>>,
    /// How the shell reads the position of each placeholder.
    pub quotings: Vec<Quoting>,
    pub comments: Vec<&'a str>,
    /// Whether `||` occurs, so that a failing command may not fail the script.
    pub has_fallback: bool,
    /// The first unquoted curly quote, long dash or no-break space.
    pub typographic: Option<char>,
}

#[derive(Debug)]
pub struct Pipeline<'a> {
    pub span: Range<usize>,
    /// The offset of its leading `!`.
    pub negation: Option<usize>,
    pub position: Position,
    pub commands: Vec<Command<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Position {
    TopLevel,
    /// In a group, a subshell, a function, or the body of a loop or a branch.
    Body,
    /// In the condition of `if` or `while`, or in a substitution.
    Condition,
}

#[derive(Debug, Default)]
pub struct Command<'a> {
    pub span: Range<usize>,
    pub kind: CommandKind,
    /// The program and its arguments, as written. Leading assignments are left out.
    pub words: Vec<&'a str>,
    /// Where each file after a `<` is written.
    pub inputs: Vec<Range<usize>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CommandKind {
    #[default]
    Simple,
    Compound,
    FunctionDefinition,
}

impl<'a> Script<'a> {
    pub fn top_level(&self) -> impl Iterator<Item = &Pipeline<'a>> {
        self.pipelines
            .iter()
            .filter(|pipeline| pipeline.position == Position::TopLevel)
    }

    pub fn commands(&self) -> impl Iterator<Item = &Command<'a>> {
        self.pipelines
            .iter()
            .flat_map(|pipeline| &pipeline.commands)
    }

    pub fn runs(&self, program: &str) -> bool {
        self.commands()
            .any(|command| command.program() == Some(program))
    }
}

impl<'a> Command<'a> {
    pub fn program(&self) -> Option<&'a str> {
        self.words.first().copied()
    }
}

/// A word without its quotes. Variables and substitutions stay as they are written.
pub fn unquote(word: &str) -> String {
    shlex::split(word).map_or_else(|| word.to_owned(), |parts| parts.join(" "))
}
