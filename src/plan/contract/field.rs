//! The five fields of a contract.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Goal,
    Inputs,
    Outputs,
    Forbidden,
    Acceptance,
}

impl Field {
    pub const ALL: [Self; 5] = [
        Self::Goal,
        Self::Inputs,
        Self::Outputs,
        Self::Forbidden,
        Self::Acceptance,
    ];

    /// Its name in TOML and JSON.
    pub fn key(self) -> &'static str {
        match self {
            Self::Goal => "goal",
            Self::Inputs => "inputs",
            Self::Outputs => "outputs",
            Self::Forbidden => "forbidden",
            Self::Acceptance => "acceptance",
        }
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Goal => "Goal",
            Self::Inputs => "Inputs",
            Self::Outputs => "Outputs",
            Self::Forbidden => "Forbidden Zones",
            Self::Acceptance => "Acceptance Criteria",
        }
    }

    /// The spellings of its heading, in lower case. A name comes before those that it starts with.
    pub(super) fn names(self) -> impl Iterator<Item = &'static str> {
        let names = match self {
            Self::Goal => "goals, goal, 目标",
            Self::Inputs => "inputs, input, 输入",
            Self::Outputs => "outputs, output, 输出",
            Self::Forbidden => {
                "forbidden zones, forbidden zone, forbidden_zones, forbidden, 禁止区域, 禁止区, 禁区"
            }
            Self::Acceptance => {
                "acceptance criteria, acceptance criterion, acceptance_criteria, acceptance, \
                 验收标准, 验收方式, 验收"
            }
        };
        names.split(", ")
    }

    /// The headings that other tools and templates use for it, in lower case.
    pub(super) fn synonyms(self) -> impl Iterator<Item = &'static str> {
        let synonyms = match self {
            Self::Goal => "objectives, objective, purpose",
            Self::Inputs => "read first, files to read, required reading",
            Self::Outputs => {
                "files to touch, files to change, files to modify, files to edit, files to create, \
                 allowed paths, allowed files, owned paths, deliverables, files, 预期交付, 交付物"
            }
            Self::Forbidden => {
                "out of scope, out-of-scope, non-goals, do not touch, don't touch, do not modify, \
                 do not change, off limits, protected paths, 范围外"
            }
            Self::Acceptance => {
                "verification commands, verification, validation commands, validation, verify, \
                 required checks, checks, definition of done, done when, success criteria"
            }
        };
        synonyms.split(", ")
    }

    /// What to write in it.
    pub(super) fn advice(self) -> &'static str {
        match self {
            Self::Goal => "say what is true when the work is done",
            Self::Inputs => "list what the worker should read, or write \"none\"",
            Self::Outputs => "list the files, directories or globs that may change",
            Self::Forbidden => "list what must not change, or write \"none\"",
            Self::Acceptance => {
                "give a command that exits 0 once the work is done; in Markdown, as - `make test`"
            }
        }
    }
}

/// An entry that the worker and the reviewer read, and that nothing checks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prose {
    pub field: Field,
    pub text: String,
}
