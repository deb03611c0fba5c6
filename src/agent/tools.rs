//! Applies a definition's tool list to a CLI, whichever CLI the definition was written for.

use super::{CLIS, Cli};
use crate::model::text::some_of;
use crate::model::{AgentSpec, Definition};

/// The tools that fanout can give an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Shell,
    Read,
    Edit,
    Write,
    Glob,
    Grep,
    Skill,
}

/// The names of the tools of `cli` that the definition leaves out.
pub(super) fn withheld(cli: &Cli, definition: &Definition) -> Vec<&'static str> {
    let lists = |names: &[String], tool| names.iter().any(|name| means(name, tool));
    let is_withheld = |tool| {
        let is_unlisted = definition.tools.as_ref().is_some_and(|it| !lists(it, tool));
        is_unlisted || lists(&definition.denied_tools, tool)
    };
    // One name may stand for two tools, and is given if either is.
    let is_given = |name: &str| {
        let mut all = cli.tools.iter();
        all.any(|&(tool, other)| other == name && !is_withheld(tool))
    };
    let mut names: Vec<_> = cli.tools.iter().map(|&(_, name)| name).collect();
    names.dedup();
    names.retain(|name| !is_given(name));
    names
}

fn means(name: &str, tool: Tool) -> bool {
    CLIS.iter().any(|cli| cli.tools.contains(&(tool, name)))
}

/// What the agent's definition asks for and does not get.
pub fn unmet_requests(spec: &AgentSpec) -> Vec<String> {
    let Definition {
        model,
        effort,
        max_turns,
        tools,
        denied_tools,
        ..
    } = &spec.definition;
    let has_tool_list = tools.is_some() || !denied_tools.is_empty();
    let mut unmet = Vec::new();
    match Cli::of(spec) {
        None if has_tool_list || model.is_some() || effort.is_some() || max_turns.is_some() => {
            unmet.push("is a command, so it takes only the instructions of its `file`".to_owned());
        }
        None => {}
        Some(cli) => {
            let name = cli.name();
            if effort.is_some() && !cli.takes_effort {
                unmet.push(format!("has an effort, but {name} has no such setting"));
            }
            if has_tool_list && cli.tools.is_empty() {
                unmet.push(format!(
                    "has a tool list, which is not applied: {name} reads and writes through its shell"
                ));
            } else {
                let is_known =
                    |name: &&String| cli.tools.iter().any(|&(tool, _)| means(name, tool));
                let lacking: Vec<_> = tools.iter().flatten().filter(|it| !is_known(it)).collect();
                if !lacking.is_empty() {
                    let lacking = some_of(lacking, 10);
                    unmet.push(format!("lists tools that fanout does not give: {lacking}"));
                }
                let partial: Vec<_> = denied_tools.iter().filter(|it| it.contains('(')).collect();
                if !partial.is_empty() {
                    let partial = some_of(partial, 10);
                    unmet.push(format!(
                        "denies parts of tools, which is not applied: {partial}"
                    ));
                }
            }
        }
    }
    let sentence = |text| format!("agent `{}` {text}", spec.name);
    unmet.into_iter().map(sentence).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_for_one_cli_narrows_another() {
        let definition = Definition {
            tools: Some(
                ["Read", "Edit", "Grep", "WebFetch", "Bash(git *)"]
                    .map(String::from)
                    .into(),
            ),
            denied_tools: vec!["grep_search".to_owned()],
            ..Definition::default()
        };
        let withheld = |name| withheld(Cli::named(name).unwrap(), &definition);
        assert_eq!(
            withheld("claude"),
            ["Bash", "Write", "Glob", "Grep", "Skill"]
        );
        assert_eq!(
            withheld("opencode"),
            ["bash", "write", "glob", "grep", "skill"]
        );
        assert!(withheld("gemini").contains(&"run_shell_command"));
    }
}
