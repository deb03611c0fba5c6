//! One piece of work.

use std::sync::Arc;
use std::time::Duration;

use super::contract::template::Template;
use super::contract::{Field, Prose};
use super::paths::pattern::{Pattern, Zone};
use crate::model::{AgentName, ContractHash, ContractId, RepoPath, Reviewer, Shell, UnitId};

#[derive(Clone, Debug)]
pub struct Unit {
    pub id: UnitId,
    pub contract: ContractId,
    /// The match that this unit stands for, in a `for_each`.
    pub item: Option<RepoPath>,
    /// The hash of the contract's text and the item. Commits store it; `docs/contracts.md` defines it.
    pub hash: ContractHash,
    pub goal: String,
    pub inputs: Vec<Pattern>,
    pub outputs: Vec<Pattern>,
    pub forbidden: Vec<Zone>,
    pub acceptance: Vec<Shell>,
    /// The contracts whose acceptance commands retire when this unit lands.
    pub supersedes: Vec<ContractId>,
    pub allow_no_change: bool,
    /// The contract's, else the plan's; empty if neither names one.
    pub worker: Vec<AgentName>,
    /// The contract's, else the plan's; empty if neither names one.
    pub reviewer: Vec<Reviewer>,
    pub attempts: u32,
    pub timeout: Duration,
    pub(super) wording: Arc<Wording>,
}

/// The text that all units of a contract share. Each fills in its placeholders on demand.
#[derive(Debug)]
pub struct Wording {
    pub text: Template,
    pub prose: Vec<(Field, Template)>,
}

impl Unit {
    /// The contract word for word, placeholders filled.
    pub fn text(&self) -> String {
        self.wording.text.fill(self.item.as_ref())
    }

    /// The entries that reach worker and reviewer but that nothing checks.
    pub fn prose(&self) -> impl Iterator<Item = Prose> {
        self.wording.prose.iter().map(|(field, text)| Prose {
            field: *field,
            text: text.fill(self.item.as_ref()),
        })
    }

    /// The files named exactly, each of which must change.
    pub fn named_outputs(&self) -> impl Iterator<Item = &RepoPath> {
        self.outputs.iter().filter_map(Pattern::must_change)
    }
}
