//! Why a unit stands where it does, if its state does not say it all.

use serde::{Deserialize, Serialize};

use super::text::{one_line, some_of};
use super::{Failure, RepoPath, State, UnitId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Reason {
    /// Its last failure ended it.
    Failed,
    /// Its last failure was a command that runs a program which does not exist.
    MissingProgram {
        program: String,
    },
    /// It failed, and it has broken a command of this merged unit.
    BreaksContract {
        of: UnitId,
    },
    /// It failed a command again whose output, at the gate, named these files that it may not change.
    OutsideOutputs {
        paths: Vec<RepoPath>,
    },
    /// The first few of the rejected or reverted units that it needs, and how many more there are.
    Needs {
        units: Vec<(UnitId, State)>,
        more: usize,
    },
    AwaitsPerson,
    /// Its reviewer said neither yes nor no, `reviews` times in a row.
    NoVerdict {
        reviews: u32,
        last: String,
    },
    /// It is done as before its rerun.
    RerunFailed {
        cause: Box<Reason>,
    },
    Reverting,
    /// It is still done, because the gate refused its revert.
    RevertFailed {
        failure: Box<Failure>,
    },
    /// It is still done, because this unit came to depend on it after the revert was asked for.
    RevertOvertaken {
        by: UnitId,
    },
    Reverted {
        note: Option<String>,
    },
    /// It was done under another text than its contract now has. Reports work this out; it is never stored.
    Outdated {
        also: Option<Box<Reason>>,
    },
}

impl Reason {
    /// One line. `failure` is the unit's last.
    pub fn describe(&self, failure: Option<&Failure>) -> String {
        match self {
            Self::Failed => failure.map_or("no reason was recorded".to_owned(), describe_failure),
            Self::MissingProgram { program } => format!(
                "{}: the program `{program}` does not exist. Correct the criterion, or install it and rerun the unit",
                Self::Failed.describe(failure)
            ),
            Self::BreaksContract { of } => {
                let contract = of.as_str().split(':').next().unwrap_or_default();
                format!(
                    "{}; if it is meant to undo what {contract} requires, add `supersedes: [{contract}]` to its contract and rerun it",
                    Self::Failed.describe(failure)
                )
            }
            Self::OutsideOutputs { paths } => format!(
                "{}; the fix may lie outside its Outputs, in {}",
                Self::Failed.describe(failure),
                some_of(paths, 3)
            ),
            Self::Needs { units, more } => describe_needs(units, *more),
            Self::AwaitsPerson => "waits for a person's review".to_owned(),
            Self::NoVerdict { reviews, last } => {
                format!("no verdict after {reviews} reviews: {last}")
            }
            Self::RerunFailed { cause } => {
                format!("its rerun did not land: {}", cause.describe(failure))
            }
            Self::Reverting => "it is being reverted".to_owned(),
            Self::RevertFailed { failure } => match &**failure {
                Failure::Gate { failed, owner, .. } => {
                    let owner = owner
                        .as_ref()
                        .map(|owner| format!(" (a command of {owner})"));
                    format!(
                        "it was not reverted: without it, {failed}{}",
                        owner.unwrap_or_default()
                    )
                }
                other => format!("it was not reverted: {other}"),
            },
            Self::RevertOvertaken { by } => {
                format!("it was not reverted: {by} has merged since, and depends on it")
            }
            Self::Reverted { note: None } => "taken off the target".to_owned(),
            Self::Reverted { note: Some(note) } => {
                format!("taken off the target: {}", one_line(note, 300))
            }
            Self::Outdated { also: None } => "its contract has changed since".to_owned(),
            Self::Outdated { also: Some(also) } => {
                format!("its contract has changed since; {}", also.describe(failure))
            }
        }
    }

    /// For a unit that is done as before: why the rerun or revert that was asked for did not land.
    pub fn failed_request(&self) -> Option<&Self> {
        match self {
            Self::RerunFailed { .. } | Self::RevertFailed { .. } | Self::RevertOvertaken { .. } => {
                Some(self)
            }
            Self::Outdated { also } => also.as_ref()?.failed_request(),
            _ => None,
        }
    }
}

fn describe_failure(failure: &Failure) -> String {
    match failure {
        Failure::Gate {
            outside_outputs, ..
        } if !outside_outputs.is_empty() => {
            let paths = some_of(outside_outputs, 3);
            format!("{failure}; the fix may lie outside its Outputs, in {paths}")
        }
        _ => failure.to_string(),
    }
}

fn describe_needs(units: &[(UnitId, State)], more: usize) -> String {
    let mut names = some_of(units.iter().map(|(unit, _)| unit), units.len());
    if more > 0 {
        names += &format!(" and {more} more");
    }
    let mut states: Vec<_> = units.iter().map(|(_, state)| state.name()).collect();
    states.sort_unstable();
    states.dedup();
    let verb = if units.len() + more == 1 { "is" } else { "are" };
    format!("needs {names}, which {verb} {}", states.join(" or "))
}
