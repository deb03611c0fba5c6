use std::fmt::Display;

use crate::model::output::from_first_error;
use crate::model::text::printable;
use crate::model::{CommandFailure, Failure, RepoPath};

/// A failure in full, as plain text for the next worker and for the user.
pub fn evidence(failure: &Failure) -> String {
    let text = match failure {
        Failure::Worker { ending, output, .. } => {
            format!("The worker {ending}.{}", printed(output))
        }
        Failure::GaveUp { reason } => {
            format!("The worker stopped to ask a person.\n\n    {reason}")
        }
        Failure::NoChange { said } if said.is_empty() => "The worker changed nothing.".to_owned(),
        Failure::NoChange { said } => {
            format!("The worker changed nothing. Its last words:\n\n{said}")
        }
        Failure::Scope { violations } => {
            format!(
                "The change is not the one that the contract allows:\n{}",
                bullets(violations)
            )
        }
        Failure::Acceptance { failed } => {
            format!("A command failed.\n\n{}", command(failed))
        }
        Failure::Review { reviewer, findings } => {
            format!(
                "The commands passed, but the reviewer ({reviewer}) rejected it:\n{}",
                bullets(findings)
            )
        }
        Failure::OutOfScope { reviewer, findings } => format!(
            "The reviewer ({reviewer}) needs a change outside the contract's Outputs:\n{}",
            bullets(findings)
        ),
        Failure::Conflict { paths } => {
            format!(
                "Other work landed first, and the change conflicts with it in:\n{}",
                bullets(paths)
            )
        }
        Failure::Gate {
            failed,
            owner,
            outside_outputs,
        } => format!(
            "The change passed its own commands. On top of the target, it broke {}.\n\n{}{}",
            owner
                .as_ref()
                .map_or("one of the plan's commands".to_owned(), |unit| format!(
                    "a command of {unit}"
                )),
            command(failed),
            out_of_reach(outside_outputs)
        ),
        Failure::HeldOut => {
            "A check that you cannot see has failed. Read the contract again, and make sure that \
             your change meets all of it in general, not only in the cases that its commands try."
                .to_owned()
        }
        Failure::Cancelled => "The attempt was cancelled.".to_owned(),
    };
    printable(text.trim_end()) + "\n"
}

fn command(failed: &CommandFailure) -> String {
    let hint = failed
        .hint
        .as_ref()
        .map(|hint| format!("\n\nHint: {hint}"))
        .unwrap_or_default();
    format!(
        "$ {}\n\nIt {}.{}{hint}",
        failed.command,
        failed.ending,
        printed(&from_first_error(&failed.output))
    )
}

fn out_of_reach(paths: &[RepoPath]) -> String {
    match paths {
        [] => String::new(),
        _ => format!(
            "\n\nThe fix may lie in files that are outside this contract's Outputs:\n{}",
            bullets(paths)
        ),
    }
}

fn printed(output: &str) -> String {
    match output.trim_end() {
        "" => " It printed nothing.".to_owned(),
        output => format!(" It printed:\n\n{output}"),
    }
}

fn bullets(items: &[impl Display]) -> String {
    items
        .iter()
        .map(|item| format!("\n- {}", item.to_string().trim_end().replace('\n', "\n  ")))
        .collect()
}
