//! What people have said about a unit. It stays with the unit, for every later worker and reviewer.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Note {
    /// From `rerun -m`, after an agent had asked `question`.
    Answer { question: String, text: String },
    /// From `rerun -m`.
    Hint { text: String },
    /// From `reject -m`.
    Rejection { text: String },
    /// From `revert -m`.
    Revert { text: String },
    /// From `pr --fix`.
    Feedback(Feedback),
}

/// A review comment or a failed CI job on the unit's pull request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feedback {
    /// The pull request's number.
    pub pull: u64,
    /// Counts the times that `pr --fix` has worked on that pull request, from 1.
    pub round: u32,
    /// Identifies it on the forge, so that it is paid for only once.
    pub id: String,
    pub text: String,
}

impl std::fmt::Display for Note {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Answer { question, text } => write!(f, "Asked: {question}\nAnswered: {text}"),
            Self::Hint { text } => write!(f, "Hint: {text}"),
            Self::Rejection { text } => write!(f, "Sent an attempt back: {text}"),
            Self::Revert { text } => write!(f, "Reverted an earlier version: {text}"),
            Self::Feedback(feedback) => f.write_str(&feedback.text),
        }
    }
}
