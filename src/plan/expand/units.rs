//! Makes the units of each contract.

use std::slice;

use foldhash::HashSet;
use indexmap::{IndexMap, IndexSet};
use sha2::{Digest, Sha256};

use super::lock::{Lock, Locked};
use super::related::Renames;
use crate::model::{ContractHash, ContractId, RepoPath, Shell, UnitId};
use crate::plan::Unit;
use crate::plan::contract::template::Template;
use crate::plan::contract::terms::Terms;
use crate::plan::contract::{Contract, Field};
use crate::plan::lint::command;
use crate::plan::paths::pattern::is_within;
use crate::plan::paths::scope::{Resolver, Scope, UnitPath};
use crate::plan::problem::Problems;
use crate::plan::project::Listing;
use crate::plan::source::At;
use crate::plan::unit::ContextFiles;

pub struct Units<'a> {
    pub list: Vec<Unit>,
    pub scopes: Vec<Scope<'a>>,
    /// None if no contract has `related_by`.
    renames: Option<Renames<'a>>,
    /// Outputs and zones that the bases spell in another letter case, with that spelling.
    wrong_case: Vec<(UnitPath<'a>, RepoPath)>,
    /// Those of these spellings that a unit renames.
    renamed: HashSet<RepoPath>,
}

/// The items of one unit.
#[derive(Default)]
struct Members {
    group: Option<String>,
    items: Vec<RepoPath>,
}

impl<'a> Units<'a> {
    pub fn new(renames: Option<Renames<'a>>) -> Self {
        Self {
            list: Vec::new(),
            scopes: Vec::new(),
            renames,
            wrong_case: Vec::new(),
            renamed: HashSet::default(),
        }
    }

    /// `locked` has the items, if the contract has a `for_each`.
    pub fn add(
        &mut self,
        contract: &Contract,
        terms: &'a Terms,
        locked: Option<&Locked>,
        context: ContextFiles,
        resolver: &Resolver<'_>,
        problems: &mut Problems,
    ) {
        let options = &contract.options;
        let text_hash = Sha256::new_with_prefix(terms.wording.text.as_str());
        // What has no placeholder is the same for every item.
        let fixed = terms.paths.iter().filter(|term| term.path.holes.is_empty());
        let fixed: Vec<_> = fixed
            .map(|term| resolver.path(term, None, problems))
            .collect();
        let members = members(&contract.id.value, locked);
        for (index, (id, Members { group, items })) in members.into_iter().enumerate() {
            let paths = self.paths(terms, &fixed, &items, resolver, problems);
            let mut scope = resolver.scope(&paths, &options.shared, problems);
            for path in paths
                .iter()
                .filter(|path| index == 0 || !path.term.path.holes.is_empty())
            {
                self.note_spelling(path, &scope, resolver.bases);
                if path.term.is_listed_in(Field::Forbidden) && path.term.path.holes.is_empty() {
                    resolver.check_zone_matches(path, &scope, problems);
                }
            }
            let patterns = |paths: &[UnitPath<'_>]| -> Vec<_> {
                paths.iter().map(|path| path.pattern.clone()).collect()
            };
            let outputs = patterns(&scope.outputs);
            if let Some(renames) = self.renames.as_mut().filter(|_| locked.is_none()) {
                renames.add_contract(&outputs);
            }
            let acceptance = terms.commands.iter();
            let acceptance = acceptance.flat_map(|line| commands(line, &items, problems));
            self.list.push(Unit {
                trial_of: None,
                id,
                contract: contract.id.value.clone(),
                hash: hash(text_hash.clone(), &items),
                goal: terms.goal.fill(&items),
                inputs: patterns(&scope.inputs),
                outputs,
                related: Vec::new(),
                shared: options.shared.clone(),
                forbidden: std::mem::take(&mut scope.forbidden),
                acceptance: acceptance.collect(),
                codemod: options
                    .codemod
                    .as_ref()
                    .map(|line| one_after_another(commands(line, &items, problems))),
                context: context.clone(),
                supersedes: options
                    .supersedes
                    .iter()
                    .map(|id| ContractId::new(id.value.trim()))
                    .collect(),
                allow_no_change: options.allow_no_change,
                worker: options.worker.clone(),
                reviewer: options.reviewer.clone(),
                attempts: options.attempts,
                timeout: options.timeout,
                wording: terms.wording.clone(),
                group,
                items,
            });
            self.scopes.push(scope);
        }
    }

    /// The contract's paths in the order written, once for each of `items`. `fixed` are those without a placeholder.
    fn paths(
        &mut self,
        terms: &'a Terms,
        fixed: &[Option<UnitPath<'a>>],
        items: &[RepoPath],
        resolver: &Resolver<'_>,
        problems: &mut Problems,
    ) -> Vec<UnitPath<'a>> {
        if items.is_empty() {
            return fixed.iter().flatten().cloned().collect();
        }
        let mut paths = Vec::new();
        let mut fixed = fixed.iter();
        for term in &terms.paths {
            if term.path.holes.is_empty() {
                paths.extend(fixed.next().cloned().flatten().map(|path| (None, path)));
                continue;
            }
            for (position, item) in items.iter().enumerate() {
                let path = resolver.path(term, Some(item), problems);
                paths.extend(path.map(|path| (Some(position), path)));
            }
        }
        if let Some(renames) = &mut self.renames {
            let mut own = vec![Vec::new(); items.len()];
            for (position, path) in &paths {
                if let Some(position) = position {
                    own[*position].push(path.clone());
                }
            }
            for (item, paths) in items.iter().zip(own) {
                renames.add_item(item, &paths);
            }
        }
        paths.into_iter().map(|(_, path)| path).collect()
    }

    /// Notes the new names of items that are gone. Units that landed earlier may have edited those files.
    pub fn add_deleted(&mut self, terms: &'a Terms, items: &[RepoPath], resolver: &Resolver<'_>) {
        self.paths(terms, &[], items, resolver, &mut Problems::default());
    }

    /// Gives each unit its related paths, once all units are known.
    pub fn relate(&mut self, lock: &Lock) {
        let Some(renames) = &self.renames else {
            return;
        };
        for unit in &mut self.list {
            let Some(locked) = lock.contracts.get(&unit.contract) else {
                continue;
            };
            let related = unit.items.iter().filter_map(|item| locked.related_to(item));
            let others = related
                .flatten()
                .filter(|path| unit.items.binary_search(path).is_err());
            unit.related = renames.with_new_names(others);
        }
    }

    fn note_spelling(&mut self, path: &UnitPath<'a>, scope: &Scope<'_>, bases: &Listing<'_>) {
        let is_enforced = !path.term.is_in_sentence
            && (path.term.is_output() || path.term.is_listed_in(Field::Forbidden));
        let Some(spelling) = is_enforced
            .then(|| bases.other_spelling(&path.pattern))
            .flatten()
        else {
            return;
        };
        let names_it =
            |output: &UnitPath<'_>| is_within(&output.pattern.head(), spelling.as_bytes());
        if path.term.field == Field::Outputs && scope.outputs.iter().any(names_it) {
            self.renamed.insert(spelling);
        } else {
            self.wrong_case.push((path.clone(), spelling));
        }
    }

    pub fn check_spelling(&self, anywhere: &Listing<'_>, problems: &mut Problems) {
        for (UnitPath { pattern, term }, spelling) in &self.wrong_case {
            if !self.renamed.contains(spelling) && !anywhere.has_match(pattern) {
                problems.add(
                    &term.place,
                    misspelled(pattern),
                    format!("write `{spelling}`; to rename it, list both spellings in Outputs"),
                );
            }
        }
    }
}

/// The contract's units, in the order of their first items.
fn members(contract: &ContractId, locked: Option<&Locked>) -> IndexMap<UnitId, Members> {
    let Some(locked) = locked else {
        return IndexMap::from([(UnitId::new(contract.as_str()), Members::default())]);
    };
    let mut units = IndexMap::<_, Members>::with_capacity(locked.items.len());
    for item in &locked.items {
        let members = units.entry(locked.unit_of(contract, item)).or_default();
        members.group = locked.group_of(item).map(str::to_owned);
        members.items.push(item.clone());
    }
    units
}

/// `line` for a unit: once, or for each item of a group if it has a placeholder for one item.
fn commands(line: &At<Template>, items: &[RepoPath], problems: &mut Problems) -> Vec<Shell> {
    let mut fill = |one| problems.take(&line.place, command::filled(&line.value, one, items));
    if items.len() > 1 && line.value.is_for_one_item() {
        let each = items.iter().filter_map(|item| fill(slice::from_ref(item)));
        each.collect::<IndexSet<_>>().into_iter().collect()
    } else {
        fill(items).into_iter().collect()
    }
}

/// One command that runs each of `commands` in a shell of its own, and stops at a failure.
fn one_after_another(commands: Vec<Shell>) -> Shell {
    if let [only] = &commands[..] {
        return only.clone();
    }
    let lines = commands.iter().map(|command| format!("(\n{command}\n)\n"));
    Shell::new(lines.collect::<String>())
}

pub fn misspelled(path: impl std::fmt::Display) -> String {
    let how = if path.to_string().is_ascii() {
        "letter case"
    } else {
        "letter case, or in how its accents are encoded"
    };
    format!("`{path}` differs from the repository's spelling in {how}")
}

/// Merged commits store this hash, so it must never change.
fn hash(mut text: Sha256, items: &[RepoPath]) -> ContractHash {
    for item in items {
        text.update([0]);
        text.update(item.as_bytes());
    }
    let number = text
        .finalize()
        .iter()
        .take(8)
        .fold(0, |number: u64, &byte| number << 8 | u64::from(byte));
    ContractHash::new(format!("{number:016x}"))
}
