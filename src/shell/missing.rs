//! Tells from bash's message which program of a command it could not find.

use super::{parse, unquote};

#[derive(Debug, PartialEq)]
pub struct MissingProgram {
    pub name: String,
    /// Whether a change to the repository could supply it: it is named by a path, or the command
    /// may change `PATH`.
    pub could_be_created: bool,
}

/// Nothing if the missing program is one that a script or a tool called, and not the command itself.
pub fn missing_program(command: &str, output: &str) -> Option<MissingProgram> {
    let script = parse(command).ok()?;
    let is_reported = |name: &String| {
        let messages = ["command not found", "No such file or directory"];
        messages
            .iter()
            .any(|why| output.contains(&format!(": {name}: {why}")))
    };
    let mut programs = script.commands().filter_map(|it| it.program().map(unquote));
    let name = programs.find(is_reported)?;
    let may_change_path =
        command.contains("PATH") || ["source", ".", "eval"].iter().any(|it| script.runs(it));
    Some(MissingProgram {
        could_be_created: name.contains('/') || may_change_path,
        name,
    })
}
