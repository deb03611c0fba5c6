//! Why an attempt did not land. This is the evidence that the next worker and the user read.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::text::{one_line, some_of};
use super::{Chain, RepoPath, Shell, UnitId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Failure {
    /// The worker crashed, ran out of time or stopped without finishing.
    Worker {
        ending: String,
        /// The exit code, if it exited.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        code: Option<i32>,
        output: String,
    },
    /// The worker ended with `BLOCKED:` or `NEEDS_CONTEXT:`.
    GaveUp {
        reason: String,
    },
    NoChange {
        /// The end of what the worker said.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        said: String,
    },
    /// The change is not the one that the contract allows.
    Scope {
        violations: Vec<Violation>,
    },
    /// An acceptance command, or `setup` on the changed tree, failed in Stage A.
    Acceptance {
        failed: CommandFailure,
    },
    Review {
        reviewer: String,
        findings: Vec<Finding>,
    },
    /// The reviewer's only findings need changes that the unit may not make.
    OutOfScope {
        reviewer: String,
        findings: Vec<Finding>,
    },
    /// The change no longer applies to the target.
    Conflict {
        paths: Vec<RepoPath>,
    },
    /// The change passed alone and broke a command once merged.
    Gate {
        failed: CommandFailure,
        /// Whose acceptance command it is; none for `checks` and `setup`.
        owner: Option<UnitId>,
        /// Files that the output names and that the unit may not change.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        outside_outputs: Vec<RepoPath>,
    },
    Cancelled,
    /// All that an agent is told when a held-out check has failed. The journal keeps the failure itself.
    HeldOut,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandFailure {
    pub command: Shell,
    /// The exit code, if it exited.
    pub code: Option<i32>,
    /// How it ended, in words: "exited 2", "timed out after 30m".
    pub ending: String,
    /// An excerpt of what it printed.
    pub output: String,
    /// A likely cause that the output does not show, such as SIGPIPE or the sandbox.
    pub hint: Option<String>,
    /// The file that holds all of the output.
    pub log: Option<PathBuf>,
}

/// A chain of commands, cut off after the one that failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BrokenChain {
    pub chain: Chain,
    pub failed: CommandFailure,
    /// Files that the output names and that the last unit merged may not change.
    pub outside_outputs: Vec<RepoPath>,
    /// The positions in the batch of the units that changed something which the command read, if that is known.
    #[serde(skip)]
    pub suspects: Option<Vec<usize>>,
    /// Whether the last unit of the batch breaks it only together with work that its worker never saw.
    #[serde(skip)]
    pub is_clash: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub path: Option<String>,
    pub line: Option<u64>,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    pub path: RepoPath,
    pub fault: ScopeFault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScopeFault {
    Secret,
    Forbidden,
    DriveBy,
    NotProduced,
    ConflictMarkers,
    NestedRepository,
    EscapingSymlink,
    InsideSubmodule,
    Unrecordable,
    /// Outside Outputs, and not kept with the attempt.
    LargeStray,
}

impl BrokenChain {
    /// Whether it is `setup` that fails, so that no command could run.
    pub fn is_setup(&self) -> bool {
        self.chain.commands.is_empty()
    }
}

impl Failure {
    /// As much of it as an agent may know.
    pub fn for_agents(&self) -> Self {
        match self {
            Self::Acceptance { failed } | Self::Gate { failed, .. }
                if failed.command.is_held_out() =>
            {
                Self::HeldOut
            }
            other => other.clone(),
        }
    }

    /// What a person must answer or decide, if no further attempt could succeed without that.
    pub fn question(&self) -> Option<String> {
        match self {
            Self::GaveUp { reason } => {
                let words = reason
                    .split_once(':')
                    .map_or(reason.as_str(), |(_marker, words)| words);
                Some(words.trim().to_owned())
            }
            Self::OutOfScope { .. } => Some(self.to_string()),
            _ => None,
        }
    }

    /// False only if the change that failed so is known to add no secret.
    pub fn may_hide_secret(&self) -> bool {
        match self {
            Self::Scope { violations } => violations
                .iter()
                .any(|found| found.fault == ScopeFault::Secret),
            Self::GaveUp { .. } | Self::Cancelled => true,
            _ => false,
        }
    }
}

/// One line, for a table or `status --json`.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = match self {
            Self::Worker { ending, output, .. } => {
                match output.lines().rfind(|line| !line.trim().is_empty()) {
                    Some(last) => format!("the worker {ending}: {last}"),
                    None => format!("the worker {ending}"),
                }
            }
            Self::GaveUp { reason } => reason.clone(),
            Self::NoChange { .. } => "the worker changed nothing".to_owned(),
            Self::Scope { violations } => some_of(violations, 3),
            Self::Acceptance { failed } => failed.to_string(),
            Self::Review { reviewer, findings } => {
                format!("{reviewer} rejected it: {}", some_of(findings, 2))
            }
            Self::OutOfScope { reviewer, findings } => format!(
                "{reviewer} needs a change outside its Outputs: {}",
                some_of(findings, 2)
            ),
            Self::Conflict { paths } => format!("merge conflict in {}", some_of(paths, 3)),
            Self::Gate {
                failed,
                owner: None,
                ..
            } => format!("once merged, {failed}"),
            Self::Gate {
                failed,
                owner: Some(owner),
                ..
            } => {
                format!("once merged, {failed} (a command of {owner})")
            }
            Self::Cancelled => "cancelled".to_owned(),
            Self::HeldOut => "a check that you cannot see failed".to_owned(),
        };
        f.write_str(&one_line(&line, 400))
    }
}

impl fmt::Display for CommandFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.command.is_held_out() {
            return write!(f, "the held-out check {}", self.ending);
        }
        write!(
            f,
            "`{}` {}",
            one_line(self.command.as_str(), 160),
            self.ending
        )
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(f, "{path}:{line}: {}", self.message),
            (Some(path), None) => write!(f, "{path}: {}", self.message),
            (None, _) => f.write_str(&self.message),
        }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.path, self.fault)
    }
}

impl fmt::Display for ScopeFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Secret => {
                "holds a secret value from a variable, a `.env` file, or a tool's settings or log-in"
            }
            Self::Forbidden => "is in a Forbidden Zone",
            Self::DriveBy => "is outside Outputs (a drive-by edit)",
            Self::NotProduced => "is named in Outputs but was not changed",
            Self::ConflictMarkers => "holds conflict markers",
            Self::NestedRepository => "is a nested git repository",
            Self::EscapingSymlink => "is a symlink that leaves the tree",
            Self::Unrecordable => "is refused by `git add` (its encoding, a filter or its permissions)",
            Self::LargeStray => "is outside Outputs, and was too much to keep with the attempt",
            Self::InsideSubmodule => "was changed inside a submodule",
        })
    }
}
