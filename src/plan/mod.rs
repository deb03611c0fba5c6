//! From a plan and its contracts to units and their order, with all errors in one pass.
//!
//! [`read`] needs only the files and gives a [`Draft`], whose settings tell which commits to look at.
//! [`Draft::expand`] takes those as a [`Project`] and gives the [`Plan`]. Nothing here runs anything.

mod config;
pub(crate) mod contract;
mod draft;
mod expand;
mod files;
mod fix;
mod graph;
mod lint;
mod paths;
mod problem;
mod project;
mod scope_rules;
mod source;
#[cfg(test)]
mod tests;
mod unit;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;

pub use config::commit::CommitStyle;
pub use config::held_out::HeldOut;
pub use config::keys::schema;
pub use config::pr::{ForgeKind, PrSettings, SliceBy};
pub use config::settings::{Engine, Limits, Merge, MergeOrder, Settings, is_slug};
pub use config::values::Until;
pub use config::variants::Variant;
pub use contract::{Field, Prose};
pub use draft::{Draft, read, read_contracts};
pub use expand::for_each::Matching;
pub use expand::lock::HOW_TO_FIX as RENEW_THE_LOCK;
pub use graph::{Edge, Graph, Omission, Reason};
pub use paths::pattern::{Pattern, Patterns, Zone};
pub use problem::Problems;
pub use project::{Ask, Project, Tree};
pub use scope_rules::ScopeRules;
pub use source::read_text;
pub use unit::Unit;

use crate::model::{ContractId, RepoPath, UnitId, Violation};
use expand::for_each::ForEach;
use expand::lock;

#[derive(Debug)]
pub struct Plan {
    pub settings: Settings,
    /// In plan order.
    pub units: Vec<Unit>,
    pub graph: Graph,
    pub warnings: Vec<String>,
    positions: HashMap<UnitId, usize>,
    own_files: Arc<files::OwnFiles>,
    lock: lock::Lock,
    for_each: Vec<(ContractId, ForEach)>,
}

impl Plan {
    pub fn find(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }

    /// A plan with the same settings and these units, of which none waits for another.
    pub fn with_independent_units(&self, units: Vec<Unit>) -> Self {
        let ids = units.iter().map(|unit| unit.id.clone());
        Self {
            settings: self.settings.clone(),
            graph: Graph::new(units.len()),
            warnings: Vec::new(),
            positions: ids.zip(0..).collect(),
            own_files: self.own_files.clone(),
            lock: lock::Lock::default(),
            for_each: Vec::new(),
            units,
        }
    }

    /// A unit's id, or a contract's for the whole of its `for_each`, or a name for another group.
    pub fn label(&self, node: usize) -> Cow<'_, str> {
        match (self.units.get(node), self.graph.whole(node)) {
            (Some(unit), _) => unit.id.as_str().into(),
            (_, Some(contract)) => contract.as_str().into(),
            _ => format!("group#{}", node - self.units.len() + 1).into(),
        }
    }

    /// Writes the items of each `for_each` beside the plan.
    pub fn write_lock(&self) -> io::Result<PathBuf> {
        self.lock.write(&self.settings.entry)
    }

    pub fn scope_rules(&self, unit: &Unit) -> ScopeRules {
        ScopeRules {
            outputs: unit.outputs.clone(),
            forbidden: unit.forbidden.clone(),
            related: unit.related.clone(),
            shared: self.shared(unit).map(Patterns::clone),
            own_files: self.own_files.clone(),
        }
    }

    /// The plan's `shared`, and that of the unit's contract.
    pub fn shared<'a>(&'a self, unit: &'a Unit) -> [&'a Patterns; 2] {
        [&self.settings.shared, &unit.shared]
    }

    /// What each `for_each` matches in `tree`, without the items of the units that are `done` and the files that
    /// those name as Outputs.
    pub fn unmigrated(&self, tree: &dyn Tree, done: impl Fn(&Unit) -> bool) -> Vec<RepoPath> {
        let mut left = BTreeSet::new();
        for (contract, each) in &self.for_each {
            let mut matches = each.matches_in(tree, &self.own_files);
            let units = self.units.iter().filter(|unit| unit.contract == *contract);
            for unit in units.filter(|unit| done(unit)) {
                let named = unit.outputs.iter().filter_map(Pattern::file);
                for path in unit.items.iter().chain(named) {
                    matches.remove(path);
                }
            }
            left.append(&mut matches);
        }
        left.into_iter().collect()
    }

    /// Those of `changed` that `unit` may not change.
    pub fn strays(&self, unit: &Unit, changed: &[RepoPath]) -> Vec<Violation> {
        self.scope_rules(unit).strays(changed)
    }

    pub fn allows(&self, unit: &Unit, path: &RepoPath) -> bool {
        self.scope_rules(unit).fault(path).is_none()
    }

    /// Whether `path` is the plan, its lock or one of its contracts.
    pub fn is_own_file(&self, path: &RepoPath) -> bool {
        self.own_files.contains(path)
    }
}
