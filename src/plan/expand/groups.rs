//! Which items of a `for_each` form one unit.

use std::collections::{BTreeMap, HashMap};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::answer::{Answer, Query};
use crate::model::text::one_line;
use crate::model::{ContractId, RepoPath, UnitId};
use crate::plan::problem::Problems;
use crate::plan::project::{Project, has_path};

/// A group's paths go into one environment variable, and Linux takes none above 128 KiB.
const MAX_GROUP_BYTES: usize = 100_000;

/// The name of each item that is in a group.
pub type Groups = BTreeMap<RepoPath, String>;

pub struct Grouper<'a> {
    pub contract: &'a ContractId,
    pub query: &'a Query,
    pub project: &'a Project<'a>,
    /// Sorted.
    pub items: &'a [RepoPath],
}

impl Grouper<'_> {
    /// An item that has landed stays in the unit that it landed with. Any other takes its name from the newest answer
    /// whose base has it, or else from `locked`.
    pub fn assign(
        &self,
        answers: &[Answer<'_>],
        locked: Option<&Groups>,
        problems: &mut Problems,
    ) -> Groups {
        let names: Vec<_> = answers
            .iter()
            .map(|answer| (answer.base, self.names(answer, problems)))
            .collect();
        let mut groups = Groups::new();
        for item in self.items {
            let name = if self.project.has_item_landed(self.contract, item) {
                (self.project.landed_group)(self.contract, item)
            } else {
                let newest = names.iter().rfind(|(base, _)| has_path(*base, item));
                let names = newest.map(|(_, names)| names).or(locked);
                let name = names.and_then(|names| names.get(item));
                name.map(|name| self.unlanded_name(name))
            };
            groups.extend(name.map(|name| (item.clone(), name)));
        }
        self.check(&groups, problems);
        groups
    }

    /// What one answer calls each item. An import cycle is a group, which a line about any of its items can name.
    fn names(&self, answer: &Answer<'_>, problems: &mut Problems) -> Groups {
        let mut names = Groups::new();
        for (item, name) in answer.lines.iter().filter(|(item, _)| self.is_item(item)) {
            let name = one_line(name, usize::MAX);
            if let Some(other) = names.insert(item.clone(), name.clone())
                && other != name
            {
                problems.add(
                    &self.query.place,
                    format!("`group_by` puts `{item}` in both `{other}` and `{name}`"),
                    "print one name for each item",
                );
            }
        }
        for cycle in self.cycles(answer) {
            let given = cycle.iter().find_map(|&item| names.get(item)).cloned();
            let name = given.unwrap_or_else(|| format!("cycle-{}", cycle[0]));
            for item in cycle {
                names.entry(item.clone()).or_insert_with(|| name.clone());
            }
        }
        names
    }

    /// The sets of items that import each other, each sorted.
    fn cycles<'a>(&self, answer: &'a Answer<'_>) -> Vec<Vec<&'a RepoPath>> {
        let mut graph = DiGraphMap::<_, ()>::new();
        for (importer, imports) in answer.imports.iter().filter(|(it, _)| self.is_item(it)) {
            for imported in imports.iter().filter(|it| self.is_item(it)) {
                graph.add_edge(importer, imported, ());
            }
        }
        let mut cycles = kosaraju_scc(&graph);
        cycles.retain(|cycle| cycle.len() > 1);
        cycles.iter_mut().for_each(|cycle| cycle.sort());
        cycles
    }

    /// Items cannot join a group that has landed, so they form the next: `name+2`, then `name+3`.
    fn unlanded_name(&self, name: &str) -> String {
        let mut free = name.to_owned();
        let mut number = 1;
        while (self.project.has_landed)(&UnitId::of_group(self.contract, &free)) {
            number += 1;
            free = format!("{name}+{number}");
        }
        free
    }

    fn check(&self, groups: &Groups, problems: &mut Problems) {
        let mut sizes = HashMap::<&str, usize>::new();
        for (item, name) in groups {
            *sizes.entry(name).or_default() += item.as_bytes().len() + 1;
        }
        for (name, bytes) in sizes.into_iter().collect::<BTreeMap<_, _>>() {
            let namesake = RepoPath::new(name);
            if self.is_item(&namesake) && groups.get(&namesake).is_none_or(|own| own != name) {
                problems.add(
                    &self.query.place,
                    format!("the group `{name}` has the name of an item that is not in it"),
                    "give the group another name, or put that item in it",
                );
            }
            if bytes > MAX_GROUP_BYTES {
                problems.add(
                    &self.query.place,
                    format!(
                        "the paths of the group `{name}` take more than {MAX_GROUP_BYTES} bytes"
                    ),
                    "split it into several groups",
                );
            }
        }
    }

    fn is_item(&self, path: &RepoPath) -> bool {
        self.items.binary_search(path).is_ok()
    }
}
