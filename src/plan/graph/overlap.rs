//! Finds which of a plan's paths overlap, without trying every pair.

use std::cell::LazyCell;
use std::ops::Range;
use std::ptr;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::Facts;
use crate::plan::contract::path_terms::PathTerm;
use crate::plan::paths::pattern::Pattern;
use crate::plan::problem::Problems;

const MAX_COMPARISONS: usize = 20_000_000;

/// Each distinct Input and Output once.
pub struct Paths<'a> {
    pub uses: Vec<PathUse<'a>>,
    /// For each unit, the positions in `uses` of its Outputs, without those that its contract shares.
    pub outputs: Vec<Vec<usize>>,
    /// Two different paths that overlap, at least one of them an Output.
    pub pairs: Vec<(usize, usize)>,
}

pub struct PathUse<'a> {
    pub pattern: &'a Pattern,
    /// Where it was first written.
    pub term: &'a PathTerm,
    pub readers: Vec<(usize, &'a PathTerm)>,
    pub writers: Vec<usize>,
    pub is_shared: bool,
}

impl<'a> Paths<'a> {
    pub fn index(facts: &Facts<'a>, problems: &mut Problems) -> Option<Self> {
        let mut uses =
            IndexMap::with_capacity_and_hasher(2 * facts.units.len(), RandomState::default());
        let mut outputs = vec![Vec::new(); facts.units.len()];
        for (unit, scope) in facts.scopes.iter().enumerate() {
            for (nth, path) in scope.inputs.iter().chain(&scope.outputs).enumerate() {
                let pattern = &path.pattern;
                let term = path.term;
                let entry = uses.entry(pattern);
                let position = entry.index();
                let used = entry.or_insert_with(|| PathUse {
                    pattern,
                    term,
                    readers: Vec::new(),
                    writers: Vec::new(),
                    is_shared: facts.shared.covers(pattern),
                });
                if nth < scope.inputs.len() {
                    used.readers.push((unit, term));
                } else {
                    used.writers.push(unit);
                    if !facts.units[unit].shared.covers(pattern) {
                        outputs[unit].push(position);
                    }
                }
            }
        }
        let uses: Vec<_> = uses.into_values().collect();
        match pairs(&uses) {
            Ok(pairs) => Some(Self {
                uses,
                outputs,
                pairs,
            }),
            Err(term) => {
                let hint = "start it with a fixed directory, or end it in a fixed name";
                problems.add(
                    &term.place,
                    "too many of the plan's globs could match the same files to order them",
                    hint,
                );
                None
            }
        }
    }
}

/// Two paths can overlap only if three fixed parts agree: the start of the path, the start of the file
/// name, and its end. Each part has an index, and a path is compared with the fewest candidates that one gives.
fn pairs<'a>(uses: &[PathUse<'a>]) -> Result<Vec<(usize, usize)>, &'a PathTerm> {
    let by = |key: fn(&Pattern) -> Vec<u8>| {
        LazyCell::new(move || PrefixIndex::new(uses.iter().map(|used| key(used.pattern)).collect()))
    };
    let indexes = [
        by(Pattern::head),
        by(|pattern| pattern.name_edge(false)),
        by(|pattern| pattern.name_edge(true)),
    ];
    let mut pairs = Vec::new();
    let mut comparisons = 0;
    let mut of_siblings = HashMap::default();
    for (a, used) in uses
        .iter()
        .enumerate()
        .filter(|(_, used)| used.pattern.may_hold_files())
    {
        let tried = if indexes[0].count(a) <= 32 {
            &indexes[..1]
        } else {
            &indexes[..]
        };
        let Some((by, index)) = tried
            .iter()
            .enumerate()
            .min_by_key(|(_, index)| index.count(a))
        else {
            continue;
        };
        let own;
        let candidates: &Vec<_> = if keeps_apart(used.term) {
            let of_other_terms = || {
                index
                    .agreeing(a)
                    .filter(|&b| !ptr::eq(uses[b].term, used.term))
                    .collect()
            };
            of_siblings
                .entry((by, index.run_of[a], ptr::from_ref(used.term)))
                .or_insert_with(of_other_terms)
        } else {
            own = index.agreeing(a).collect();
            &own
        };
        for &b in candidates {
            let other = &uses[b];
            let is_compared_elsewhere = b <= a && other.pattern.may_hold_files();
            if is_compared_elsewhere || used.writers.is_empty() && other.writers.is_empty() {
                continue;
            }
            comparisons += 1;
            if comparisons > MAX_COMPARISONS {
                return Err(used.term);
            }
            if used.pattern.overlaps(other.pattern) {
                pairs.push((a, b));
            }
        }
    }
    pairs.sort_unstable();
    Ok(pairs)
}

/// `tests/**/*{{stem}}*` could match the same file for two items, but it is written to keep their units apart.
fn keeps_apart(PathTerm { path, .. }: &PathTerm) -> bool {
    path.holes
        .last()
        .is_some_and(|hole| path.as_str()[..hole.span.start].contains('*'))
}

/// Keys in sorted order, in which those that start with a key follow it directly.
struct PrefixIndex {
    sorted: Vec<usize>,
    runs: Vec<Run>,
    run_of: Vec<usize>,
}

/// Equal keys.
struct Run {
    own: Range<usize>,
    /// Where the keys that start with this one end.
    end: usize,
    /// The longest key that this one starts with.
    outer: Option<usize>,
    outer_count: usize,
}

impl PrefixIndex {
    fn new(keys: Vec<Vec<u8>>) -> Self {
        let mut sorted: Vec<_> = (0..keys.len()).collect();
        sorted.sort_by_key(|&at| &keys[at]);
        let mut runs: Vec<Run> = Vec::new();
        let mut run_of = vec![0; keys.len()];
        let mut open: Vec<usize> = Vec::new();
        for equal in sorted.chunk_by(|&a, &b| keys[a] == keys[b]) {
            let start = runs.last().map_or(0, |run| run.own.end);
            while let Some(closed) = open
                .pop_if(|&mut run| !keys[equal[0]].starts_with(&keys[sorted[runs[run].own.start]]))
            {
                runs[closed].end = start;
            }
            let outer = open.last().copied();
            let outer_count =
                outer.map_or(0, |outer| runs[outer].outer_count + runs[outer].own.len());
            equal.iter().for_each(|&at| run_of[at] = runs.len());
            open.push(runs.len());
            runs.push(Run {
                own: start..start + equal.len(),
                end: keys.len(),
                outer,
                outer_count,
            });
        }
        Self {
            sorted,
            runs,
            run_of,
        }
    }

    /// The keys that start with the key `at`, or that it starts with.
    fn agreeing(&self, at: usize) -> impl Iterator<Item = usize> {
        let run = &self.runs[self.run_of[at]];
        let outer = std::iter::successors(run.outer, |&outer| self.runs[outer].outer)
            .flat_map(|outer| self.runs[outer].own.clone());
        (run.own.start..run.end)
            .chain(outer)
            .map(|position| self.sorted[position])
    }

    fn count(&self, at: usize) -> usize {
        let run = &self.runs[self.run_of[at]];
        run.end - run.own.start + run.outer_count
    }
}
