//! Reading and writing shell commands. This is the only module that splits shell text.

mod conditionals;
mod missing;
mod negation;
mod parse;
mod quoting;
mod script;

pub(crate) use missing::missing_program;
pub(crate) use parse::{SyntaxError, parse, parse_template};
pub(crate) use quoting::{Quoting, quote};
pub(crate) use script::{Command, CommandKind, Pipeline, Script, unquote};

/// Rewrites `command` to fail in the cases that bash's `-e` lets through.
pub(crate) fn strict(command: &str) -> String {
    negation::strict(&conditionals::strict(command)).into_owned()
}
