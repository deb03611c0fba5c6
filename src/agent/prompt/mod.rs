//! What agents are told.
//!
//! Providers cache by prefix, so each prompt runs from what never varies to what always does: fixed
//! rules, the plan's `context`, the contract, and last what is particular to this attempt.

mod briefing;
mod evidence;
#[cfg(test)]
mod tests;

use std::path::Path;

use serde::{Deserialize, Serialize};

pub use briefing::{Briefing, Dependency, Rerun, Scope};
pub use evidence::evidence;

use crate::model::text::excerpt;
use crate::model::{AgentSpec, Failure, Note, RepoPath, Shell};

/// The most bytes of evidence in a prompt. The evidence file has the rest.
const EVIDENCE_BYTES: usize = 12_000;

const CONTRACT_TITLE: &str = "The contract";
const CONTEXT_TITLE: &str = "Rules for this contract";

/// Starts the part of a reviewer's prompt that grows with the change.
pub(super) const CHANGE_HEADING: &str = "# Changed files";

/// Files given to an agent in full, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context(pub Vec<(RepoPath, String)>);

/// A project's own instructions for coding agents.
#[derive(Debug, Default)]
pub struct Instructions {
    pub root: Context,
    /// Those of the directories above a change.
    pub nested: Context,
}

/// What both the worker and the reviewer of a unit are told.
#[derive(Clone, Copy, Debug)]
pub struct Task<'a> {
    pub contract: &'a str,
    pub scope: &'a Scope,
    /// The files that only this contract has as its `context`.
    pub context: &'a [(RepoPath, String)],
    pub notes: &'a [Note],
}

/// Paths are as the agent sees them.
#[derive(Clone, Copy, Debug, Default)]
pub struct LastAttempt<'a> {
    /// The tool calls that the worker was denied.
    pub denials: Option<&'a str>,
    /// Why the last attempt did not land.
    pub failure: Option<&'a Failure>,
    /// Holds all of [`evidence`] for `failure`.
    pub evidence_file: Option<&'a Path>,
    pub previous_patch: Option<&'a Path>,
    /// What had landed before a sync reopened the unit.
    pub landed_patch: Option<&'a Path>,
    /// Whether the last attempt was the codemod's, and its edits are in the worker's tree.
    pub is_applied: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct ReviewNotes<'a> {
    pub diff: &'a [u8],
    /// Holds the whole diff, where the reviewer sees it.
    pub diff_file: &'a Path,
    pub changed: &'a [RepoPath],
    pub passed: &'a [Shell],
    /// As they were at the commit that the work *started from*. A reviewer's CLI loads none from the tree,
    /// where the worker may have rewritten them.
    pub rules: &'a Instructions,
}

pub fn worker(context: &Context, task: Task, briefing: &Briefing, last: &LastAttempt) -> String {
    let mut prompt = Prompt::new(include_str!("worker.md"));
    prompt.files("The project's rules", &context.0);
    prompt.section(CONTRACT_TITLE, task.contract);
    prompt.files(CONTEXT_TITLE, task.context);
    task.scope.write(&mut prompt);
    briefing.write(&mut prompt);
    if let Some(patch) = last.landed_patch {
        prompt.paragraph(&format!(
            "The patch that had merged is in `{}`, with what other tasks changed in its files since. It is not \
             applied. Reuse what is still right in it, but do not copy its result over the new changes.",
            patch.display()
        ));
    }
    briefing::write_notes(task.notes, &mut prompt);
    if !briefing.earlier_failures.is_empty() {
        prompt.section(
            "Earlier attempts",
            "Oldest first. Avoid all of these faults, not only the last.",
        );
        prompt.list(&briefing.earlier_failures);
    }
    if let Some(failure) = last.failure {
        let evidence = evidence(failure);
        if last.is_applied {
            prompt.section(
                "A codemod has begun the work",
                "Its edits are in your tree, and are judged as part of your change. Finish or correct them. \
                 This is why they were not enough:",
            );
        } else {
            prompt.section(
                "The last attempt did not land",
                "You start from a clean tree. This is what went wrong:",
            );
        }
        prompt.paragraph(&fenced(&excerpt(&evidence, EVIDENCE_BYTES)));
        if let Some(denials) = last.denials {
            prompt.paragraph(&fenced(denials));
        }
        if let Some(file) = last.evidence_file {
            prompt.paragraph(&format!("All of the evidence is in `{}`.", file.display()));
        }
    }
    if let Some(patch) = last.previous_patch.filter(|_| last.is_applied) {
        prompt.paragraph(&format!("The codemod's patch is in `{}`.", patch.display()));
    } else if let Some(patch) = last.previous_patch {
        if last.failure.is_none() {
            prompt.section(
                "An earlier attempt",
                "It was not judged wrong. You start from a clean tree.",
            );
        }
        prompt.paragraph(&format!(
            "The last attempt's patch is in `{}`. It is not applied; reuse what was right in it.",
            patch.display()
        ));
    }
    prompt.0
}

/// Ends with the whole diff, however large. [`super::run`] moves into files what a model cannot take at once.
pub fn reviewer(context: &Context, task: Task, work: &ReviewNotes) -> String {
    let is_new = |(_, text): &&(RepoPath, String)| context.0.iter().all(|(_, given)| given != text);
    let [root, nested] =
        [&work.rules.root, &work.rules.nested].map(|files| files.0.iter().filter(is_new));

    let mut prompt = Prompt::new(include_str!("reviewer.md"));
    prompt.files("The project's rules", context.0.iter().chain(root));
    prompt.section(CONTRACT_TITLE, task.contract);
    prompt.files(CONTEXT_TITLE, task.context);
    task.scope.write(&mut prompt);
    briefing::write_notes(task.notes, &mut prompt);
    prompt.files("Instructions for the changed directories", nested);
    if !work.passed.is_empty() {
        prompt.section("Commands that passed", "");
        prompt.commands(work.passed);
    }
    prompt.paragraph(CHANGE_HEADING);
    prompt.list(work.changed);
    prompt.section(
        "The diff",
        &format!("It is also in `{}`.", work.diff_file.display()),
    );
    prompt.paragraph(&fenced(&String::from_utf8_lossy(work.diff)));
    prompt.0
}

/// `refused` is the planner's last answer, and what was wrong with it.
pub fn planner(task: &str, refused: Option<(&str, &str)>) -> String {
    let mut prompt = Prompt::new(include_str!("planner.md"));
    prompt.section("The task", task);
    if let Some((answer, errors)) = refused {
        prompt.section("Your last draft", &fenced(answer));
        prompt.section(
            "Why it was refused",
            &fenced(&excerpt(errors, EVIDENCE_BYTES)),
        );
        prompt.paragraph("Fix every error, and answer with the whole draft again.");
    }
    prompt.0
}

/// `prompt` with the instructions of the agent's definition, after all else that is the same for a whole plan.
pub fn for_agent(prompt: String, agent: &AgentSpec) -> String {
    let instructions = &agent.definition.instructions;
    if instructions.is_empty() {
        return prompt;
    }
    let (shared, own) = split(&prompt);
    format!(
        "{shared}# Your instructions\n\nWhere these disagree with the rules above or with the contract, those win.\n\n{}\n\n{own}",
        fenced(instructions)
    )
}

/// The part of a prompt that is the same for a whole plan, and the rest.
pub(super) fn split(prompt: &str) -> (&str, &str) {
    prompt.split_at(prompt.find(&format!("# {CONTRACT_TITLE}\n")).unwrap_or(0))
}

struct Prompt(String);

impl Prompt {
    fn new(rules: &str) -> Self {
        Self(rules.to_owned())
    }

    fn paragraph(&mut self, text: &str) {
        if !text.is_empty() {
            self.0.extend(["\n", text.trim_end(), "\n"]);
        }
    }

    fn section(&mut self, title: &str, text: &str) {
        self.paragraph(&format!("# {title}"));
        self.paragraph(text);
    }

    fn list(&mut self, items: &[impl std::fmt::Display]) {
        self.paragraph(
            &items
                .iter()
                .map(|item| format!("- {item}\n"))
                .collect::<String>(),
        );
    }

    fn commands(&mut self, commands: &[Shell]) {
        commands
            .iter()
            .for_each(|command| self.paragraph(&fenced(command.as_str())));
    }

    fn files<'a>(&mut self, title: &str, files: impl IntoIterator<Item = &'a (RepoPath, String)>) {
        for (index, (path, text)) in files.into_iter().enumerate() {
            if index == 0 {
                self.section(title, "");
            }
            self.paragraph(&format!("`{path}`:\n\n{}", fenced(text)));
        }
    }
}

/// `text` in a code fence that nothing in it can close.
fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!(
        "{fence}\n{}\n{fence}",
        text.strip_suffix('\n').unwrap_or(text)
    )
}
