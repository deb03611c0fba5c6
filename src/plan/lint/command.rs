//! Checks that bash can run a command, and fills in its placeholders.

use crate::model::{RepoPath, Shell};
use crate::plan::contract::template::Template;
use crate::plan::problem::Fault;
use crate::shell::{self, SyntaxError};

/// Two commands with the same text must be the same check, so no check is told whose it is.
const AGENT_VARIABLES: [&str; 7] = [
    "FANOUT_UNIT",
    "FANOUT_ITEM",
    "FANOUT_ITEMS",
    "FANOUT_BASE",
    "FANOUT_ROLE",
    "FANOUT_ATTEMPT",
    "FANOUT_PREVIOUS",
];

/// Linux takes no longer argument.
const MAX_BYTES: usize = 120_000;

/// Any command of the plan's own, such as `notify`.
pub fn parsed(line: &str) -> Result<Shell, Fault> {
    check_syntax(Template::literal(line.trim())).map(|command| Shell::new(command.as_str()))
}

/// A command of `setup` or `checks`, or one such as `order_by`.
pub fn for_plan(line: &str) -> Result<Shell, Fault> {
    without_item(
        line,
        "this runs for no one unit; put the command under a contract's acceptance",
    )?;
    check(Template::literal(line.trim())).map(|command| Shell::new(command.as_str()))
}

/// A `codemod`, which has an agent's variables as well as placeholders.
pub fn codemod(line: &str, has_items: bool) -> Result<Template, Fault> {
    if has_items {
        return check_syntax(Template::new(line.trim()));
    }
    without_item(line, "only a contract with `for_each` fills it in")?;
    check_syntax(Template::literal(line.trim()))
}

/// An acceptance command, with a quoting for each placeholder.
pub fn check(command: Template) -> Result<Template, Fault> {
    let text = command.as_str();
    if text.contains("FANOUT_")
        && let Some(name) = AGENT_VARIABLES.iter().find(|name| has_word(text, name))
    {
        let hint = match *name {
            "FANOUT_ITEM" => "write {{item}}, in a contract with `for_each`",
            "FANOUT_ITEMS" => "write {{items}}, in a contract with `for_each`",
            _ => "a command judges the files as they are, and runs again after every later merge",
        };
        return Err(Fault::new(format!("only agents get {name}"), hint));
    }
    check_syntax(command)
}

/// `command` for the items `one`, of a unit that has the items `all`.
pub fn filled(command: &Template, one: &[RepoPath], all: &[RepoPath]) -> Result<Shell, Fault> {
    for hole in &command.holes {
        for item in hole.items(one, all) {
            let value = hole.placeholder.of(item);
            if let Some(place) = hole.quoting.and_then(|quoting| quoting.refuses(value)) {
                return Err(Fault::new(
                    format!("the name `{item}` would not stay literal inside {place}"),
                    "pass it in a variable: start with `export F={{item}};` and write \"$F\" here",
                ));
            }
        }
    }
    let filled = command.fill_for(one, all);
    if filled.len() > MAX_BYTES {
        return Err(Fault::new(
            format!("with its items filled in, this command takes more than {MAX_BYTES} bytes"),
            "make the group smaller",
        ));
    }
    Ok(Shell::new(filled))
}

fn check_syntax(mut command: Template) -> Result<Template, Fault> {
    let text = command.as_str();
    if text
        .lines()
        .all(|line| line.trim().is_empty() || line.trim_start().starts_with('#'))
    {
        return Err(Fault::new(
            "the command is empty",
            "write one, or take this out",
        ));
    }
    if text.len() > MAX_BYTES || text.contains('\0') {
        return Err(Fault::new(
            "no shell can be given this command",
            format!("it takes at most {MAX_BYTES} bytes and no NUL; move it to a script"),
        ));
    }
    let placeholders: Vec<_> = command.holes.iter().map(|it| it.span.clone()).collect();
    let script = shell::parse_template(text, &placeholders).map_err(|error| match error {
        SyntaxError::Unfinished(why) => Fault::new("this command is not complete", why),
        SyntaxError::Unexpected(what) => Fault::new(
            format!("bash would stop at `{what}` in this command"),
            "quote it if it is text, and keep remarks out of the command",
        ),
    })?;
    if let Some(mark) = script.typographic {
        return Err(Fault::new(
            format!("bash would read {mark:?} as part of a word"),
            "type a straight quote, a plain hyphen or a plain space; if it is meant as text, put it in quotes",
        ));
    }
    let quotings = script.quotings;
    for (hole, quoting) in command.holes.iter_mut().zip(quotings) {
        hole.quoting = Some(quoting);
    }
    Ok(command)
}

pub fn without_item(line: &str, hint: &str) -> Result<(), Fault> {
    if line.contains("{{item}}") {
        Err(Fault::new("{{item}} is not filled in here", hint))
    } else {
        Ok(())
    }
}

fn has_word(text: &str, name: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .any(|word| word == name)
}
