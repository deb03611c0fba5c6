//! Makes the units of each contract.

use foldhash::HashSet;
use sha2::{Digest, Sha256};

use crate::model::{ContractHash, ContractId, RepoPath, UnitId};
use crate::plan::Unit;
use crate::plan::contract::Contract;
use crate::plan::contract::Field;
use crate::plan::contract::path_terms::PathTerm;
use crate::plan::contract::terms::Terms;
use crate::plan::lint::command;
use crate::plan::paths::pattern::is_within;
use crate::plan::paths::scope::{Resolver, Scope, UnitPath};
use crate::plan::problem::Problems;
use crate::plan::project::Listing;

#[derive(Default)]
pub struct Units<'a> {
    pub list: Vec<Unit>,
    pub scopes: Vec<Scope<'a>>,
    /// Outputs and zones that the bases spell in another letter case, with that spelling.
    wrong_case: Vec<(UnitPath<'a>, RepoPath)>,
    /// Those of these spellings that a unit renames.
    renamed: HashSet<RepoPath>,
}

impl<'a> Units<'a> {
    pub fn add(
        &mut self,
        contract: &Contract,
        terms: &'a Terms,
        items: Option<&[RepoPath]>,
        resolver: &Resolver<'_>,
        problems: &mut Problems,
    ) {
        let id = &contract.id.value;
        let options = &contract.options;
        let text_hash = Sha256::new_with_prefix(terms.wording.text.as_str());
        // What has no placeholder is the same for every item.
        let fixed = terms.paths.iter().filter(|term| term.path.holes.is_empty());
        let fixed: Vec<_> = fixed
            .map(|term| resolver.path(term, None, problems))
            .collect();
        let items: Vec<_> = items.map_or(vec![None], |items| items.iter().map(Some).collect());
        for (index, item) in items.into_iter().enumerate() {
            let mut same = fixed.iter().cloned();
            let path = |term: &'a PathTerm| {
                if term.path.holes.is_empty() {
                    same.next()?
                } else {
                    resolver.path(term, item, problems)
                }
            };
            let paths: Vec<_> = terms.paths.iter().filter_map(path).collect();
            let mut scope = resolver.scope(&paths, problems);
            for path in paths
                .iter()
                .filter(|path| index == 0 || !path.term.path.holes.is_empty())
            {
                self.note_spelling(path, &scope, resolver.bases);
                if path.term.is_listed_in(Field::Forbidden) && path.term.path.holes.is_empty() {
                    resolver.check_zone_matches(path, &scope, problems);
                }
            }
            let patterns =
                |paths: &[UnitPath<'_>]| paths.iter().map(|path| path.pattern.clone()).collect();
            let commands = terms
                .commands
                .iter()
                .filter_map(|line| problems.take(&line.place, command::filled(&line.value, item)));
            self.list.push(Unit {
                id: item.map_or_else(
                    || UnitId::new(id.as_str()),
                    |item| UnitId::of_item(id, item),
                ),
                contract: id.clone(),
                item: item.cloned(),
                hash: hash(text_hash.clone(), item),
                goal: terms.goal.fill(item),
                inputs: patterns(&scope.inputs),
                outputs: patterns(&scope.outputs),
                forbidden: std::mem::take(&mut scope.forbidden),
                acceptance: commands.collect(),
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
            });
            self.scopes.push(scope);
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

pub fn misspelled(path: impl std::fmt::Display) -> String {
    let how = if path.to_string().is_ascii() {
        "letter case"
    } else {
        "letter case, or in how its accents are encoded"
    };
    format!("`{path}` differs from the repository's spelling in {how}")
}

/// Merged commits store this hash, so it must never change.
fn hash(mut text: Sha256, item: Option<&RepoPath>) -> ContractHash {
    if let Some(item) = item {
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
