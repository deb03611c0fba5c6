//! A unit comes after the units that change its Inputs.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::overlap::{PathUse, Paths};
use super::{Builder, Omission, Reason};
use crate::plan::problem::Problems;

/// Up to this many nodes get an edge each. More are put in a group, so that edges grow with the
/// units and not with their square.
const MAX_DIRECT_EDGES: usize = 4;

/// An Input that some unit changes.
pub struct Read<'a> {
    input: &'a PathUse<'a>,
    /// One for each contract that changes it.
    writers: Vec<Writer>,
    /// Whether it exists before any unit has run.
    pub is_at_base: bool,
}

#[derive(Clone, Copy)]
struct Writer {
    /// A unit, or a group of units of one `for_each`.
    node: usize,
    /// The last of those units in plan order.
    unit: usize,
}

impl Builder<'_> {
    /// Reports the Inputs that neither exist nor are made, and returns those that a unit changes.
    pub(super) fn find_reads<'p>(
        &mut self,
        paths: &'p Paths<'p>,
        problems: &mut Problems,
    ) -> Vec<Read<'p>> {
        let mut overlapping: Vec<_> = (0..paths.uses.len()).map(|own| vec![own]).collect();
        for &(a, b) in &paths.pairs {
            overlapping[a].push(b);
            overlapping[b].push(a);
        }
        let mut known: HashMap<Vec<usize>, Vec<Writer>> = HashMap::default();
        let mut reads = Vec::new();
        for (input, mut outputs) in paths.uses.iter().zip(overlapping) {
            if input.readers.is_empty() {
                continue;
            }
            outputs.retain(|&output| !paths.uses[output].writers.is_empty());
            if outputs.is_empty() {
                self.check_exists(input, problems);
            }
            // Most units of a `for_each` read only what they write.
            if let [(reader, _)] = input.readers[..] {
                outputs.retain(|&output| paths.uses[output].writers != [reader]);
            }
            if outputs.is_empty() {
                continue;
            }
            let writers = known.entry(outputs).or_insert_with_key(|outputs| {
                self.writers(
                    outputs
                        .iter()
                        .flat_map(|&output| &paths.uses[output].writers),
                )
            });
            reads.push(Read {
                input,
                writers: writers.clone(),
                is_at_base: is_glob_of_item(input) || self.facts.bases.has_match(input.pattern),
            });
        }
        reads
    }

    fn writers<'u>(&mut self, units: impl Iterator<Item = &'u usize>) -> Vec<Writer> {
        let mut units: Vec<_> = units.copied().collect();
        units.sort_unstable();
        units.dedup();
        let facts = self.facts;
        let mut writers = Vec::new();
        for units in units.chunk_by(|&a, &b| facts.family_of(a) == facts.family_of(b)) {
            let family = facts.family_of(units[0]);
            let node = match units {
                [unit] => *unit,
                _ if units.len() == facts.families[family].units.len() => self.whole(family),
                _ => self.graph.add_group(units, None),
            };
            let unit = units[units.len() - 1];
            writers.push(Writer { node, unit });
        }
        writers
    }

    /// Makes each reader wait for the writers that `ranks` puts before it.
    pub(super) fn add_earlier_writers(&mut self, read: &Read<'_>, ranks: &[usize]) {
        let writers = read.sorted_writers(ranks);
        let readers = read.sorted_readers(ranks);
        let mut groups = Groups::new(writers.iter().map(|it| it.node).collect(), readers.len());
        let positions: HashMap<_, _> = writers
            .iter()
            .enumerate()
            .map(|(at, it)| (self.facts.family_of(it.unit), at))
            .collect();
        for reader in readers {
            if read.only_takes_turns(reader) {
                continue;
            }
            let mut count = writers.partition_point(|it| ranks[it.unit] < ranks[reader]);
            if let Some(&own) = positions.get(&self.facts.family_of(reader)) {
                count = count.min(own);
            }
            for first in groups.first(count, self) {
                self.graph.add(first, reader, read.reason());
            }
        }
    }

    /// Makes each reader wait for the other writers too, unless plan order or a cycle rules that out.
    pub(super) fn add_later_writers(
        &mut self,
        read: &Read<'_>,
        ranks: &[usize],
        problems: &mut Problems,
    ) {
        let mut writers = read.sorted_writers(ranks);
        writers.reverse();
        let nodes: Vec<_> = writers.iter().map(|it| it.node).collect();
        let mut groups = Groups::new(nodes.clone(), read.input.readers.len());
        let positions: HashMap<_, _> = writers
            .iter()
            .enumerate()
            .map(|(at, it)| (self.facts.family_of(it.unit), at))
            .collect();
        let first_change = read.input.writers.iter().map(|&unit| ranks[unit]).min();
        let mut reported_families = HashSet::default();
        // From the last reader back, so that each group of writers extends the one before.
        for reader in read.sorted_readers(ranks).into_iter().rev() {
            let family = self.facts.family_of(reader);
            let mut count = writers.partition_point(|it| ranks[it.unit] > ranks[reader]);
            if let Some(&own) = positions.get(&family) {
                count = own;
                if nodes[own] != reader && reported_families.insert(family) {
                    self.omit(nodes[own], reader, read, Omission::SameForEach);
                }
            }
            let later = &nodes[..count];
            let Some(&next) = later.last() else {
                continue;
            };
            if first_change.is_some_and(|first| first <= ranks[reader]) {
                // Units that all edit one file form a chain, and only its links are reported.
                let firsts = if read.only_takes_turns(reader) {
                    &[next]
                } else {
                    later
                };
                for &first in firsts {
                    self.omit(first, reader, read, Omission::PlanOrder);
                }
                continue;
            }
            let (waiting, mut firsts) = self.graph.split_by_waiting(reader, later);
            if waiting.is_empty() {
                firsts = groups.first(count, self);
            }
            if firsts.is_empty() && !waiting.is_empty() && !read.is_at_base {
                self.warn_of_missing_input(reader, read, problems);
            }
            for first in firsts {
                self.graph.add(first, reader, read.reason());
            }
            for first in waiting {
                self.omit(first, reader, read, Omission::Cycle);
            }
        }
    }

    fn omit(&mut self, first: usize, then: usize, read: &Read<'_>, why: Omission) {
        let reason = || read.reason();
        self.graph.omit(first, then, reason, why);
    }

    fn check_exists(&self, input: &PathUse<'_>, problems: &mut Problems) {
        let pattern = input.pattern;
        let listing = self.facts.anywhere;
        if is_glob_of_item(input) || listing.has_match(pattern) {
            return;
        }
        for same_term in input
            .readers
            .chunk_by(|(_, a), (_, b)| std::ptr::eq(*a, *b))
        {
            let term = same_term[0].1;
            let is_worth_a_search = term.path.holes.is_empty() && !problems.is_full();
            let hint = is_worth_a_search
                .then(|| listing.likely_meant(pattern))
                .flatten();
            let hint =
                hint.unwrap_or_else(|| "workers see committed files only, so commit it".to_owned());
            if pattern.literal().is_none() {
                let message = format!("the Input `{pattern}` matches nothing");
                problems.warn(&term.place, message, "globs start at the repository's root");
            } else if self.facts.bases_lost || term.is_in_sentence {
                // It may have been at the lost base and deleted since, or not be meant as a path.
                let message = format!("the Input `{pattern}` is not in this clone");
                problems.warn(&term.place, message, hint);
            } else {
                let message =
                    format!("the Input `{pattern}` does not exist, and is no unit's Output");
                problems.add(&term.place, message, hint);
            }
        }
    }

    fn warn_of_missing_input(&self, reader: usize, read: &Read<'_>, problems: &mut Problems) {
        let input = read.input.pattern;
        let scope = &self.facts.scopes[reader];
        if !scope.outputs.iter().any(|it| it.pattern.overlaps(input))
            && let Some(path) = scope.inputs.iter().find(|it| it.pattern == *input)
        {
            problems.warn(
                &path.term.place,
                format!(
                    "`{input}` may not exist yet when `{}` starts",
                    self.facts.units[reader].id
                ),
                "the unit that makes it cannot go first, as that would close a cycle",
            );
        }
    }
}

impl Read<'_> {
    fn sorted_readers(&self, ranks: &[usize]) -> Vec<usize> {
        let mut readers: Vec<_> = self.input.readers.iter().map(|(unit, _)| *unit).collect();
        readers.sort_by_key(|&reader| ranks[reader]);
        readers
    }

    fn sorted_writers(&self, ranks: &[usize]) -> Vec<Writer> {
        let mut writers = self.writers.clone();
        writers.sort_by_key(|writer| ranks[writer.unit]);
        writers
    }

    fn reason(&self) -> Reason {
        Reason::Reads(self.input.pattern.clone())
    }

    /// A unit that edits an existing file needs no other unit's edit of it, so a rejection must not
    /// block it. Taking turns orders them, except on a `shared` file.
    fn only_takes_turns(&self, reader: usize) -> bool {
        self.is_at_base
            && !self.input.is_shared
            && self.input.writers.binary_search(&reader).is_ok()
    }
}

/// The groups made so far for the beginnings of one list of nodes, by their length.
struct Groups {
    nodes: Vec<usize>,
    made: BTreeMap<usize, usize>,
    has_several_readers: bool,
}

impl Groups {
    fn new(nodes: Vec<usize>, readers: usize) -> Self {
        Self {
            nodes,
            made: BTreeMap::new(),
            has_several_readers: readers > 1,
        }
    }

    /// What to wait for, in order to wait for the first `count` nodes.
    fn first(&mut self, count: usize, builder: &mut Builder<'_>) -> Vec<usize> {
        let mut nodes = match self.made.range(..=count).next_back() {
            Some((&length, &group)) => [&[group], &self.nodes[length..count]].concat(),
            None => self.nodes[..count].to_vec(),
        };
        if nodes.len() > MAX_DIRECT_EDGES && self.has_several_readers {
            let group = builder.graph.add_group(&nodes, None);
            self.made.insert(count, group);
            nodes = vec![group];
        }
        nodes
    }
}

/// A glob made from an item is taken to match, since searching for thousands would be slow.
fn is_glob_of_item(input: &PathUse<'_>) -> bool {
    input.pattern.literal().is_none() && !input.term.path.holes.is_empty()
}
