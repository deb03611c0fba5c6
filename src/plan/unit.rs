//! One piece of work.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::contract::template::Template;
use super::contract::{Field, Prose};
use super::paths::pattern::{Pattern, Patterns, Zone};
use crate::model::{AgentName, ContractHash, ContractId, RepoPath, Reviewer, Shell, UnitId};

#[derive(Clone, Debug)]
pub struct Unit {
    pub id: UnitId,
    /// In an eval, the unit that this is a trial of.
    pub trial_of: Option<UnitId>,
    pub contract: ContractId,
    /// The matches that this unit stands for in a `for_each`, sorted. Only a group has several.
    pub items: Vec<RepoPath>,
    /// The name that `group_by` gave them.
    pub group: Option<String>,
    /// The hash of the contract's text and the items. Commits store it; `docs/contracts.md` defines it.
    pub hash: ContractHash,
    pub goal: String,
    pub inputs: Vec<Pattern>,
    pub outputs: Vec<Pattern>,
    /// From `related_by`. They may change and need not, and units take no turns on them.
    pub related: Vec<Pattern>,
    /// The contract's own `shared`, which adds to the plan's.
    pub shared: Arc<Patterns>,
    pub forbidden: Vec<Zone>,
    pub acceptance: Vec<Shell>,
    pub codemod: Option<Shell>,
    /// The contract's own `context`, which adds to the plan's.
    pub context: ContextFiles,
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

/// Each file's path and text.
pub type ContextFiles = Arc<[(RepoPath, String)]>;

/// The text that all units of a contract share. Each fills in its placeholders on demand.
#[derive(Debug)]
pub struct Wording {
    pub text: Template,
    /// Where each entry is in `text`, in order.
    pub entries: Vec<Range<usize>>,
    pub prose: Vec<(Field, Template)>,
}

impl Unit {
    /// The item, if there is exactly one.
    pub fn item(&self) -> Option<&RepoPath> {
        self.items.first().filter(|_| self.items.len() == 1)
    }

    /// The contract word for word, placeholders filled. In a group, an entry about one item is repeated for each.
    pub fn text(&self) -> String {
        self.wording
            .text
            .fill_entries(&self.wording.entries, &self.items)
    }

    /// The entries that reach worker and reviewer but that nothing checks.
    pub fn prose(&self) -> impl Iterator<Item = Prose> {
        self.wording.prose.iter().map(|(field, text)| Prose {
            field: *field,
            text: text.fill(&self.items),
        })
    }

    /// The files named exactly, each of which must change.
    pub fn named_outputs(&self) -> impl Iterator<Item = &RepoPath> {
        self.outputs.iter().filter_map(Pattern::must_change)
    }
}
