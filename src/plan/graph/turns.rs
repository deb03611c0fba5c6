//! Units whose Outputs overlap take turns.

use super::overlap::Paths;
use super::{Builder, Reason};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    then: usize,
    first: usize,
    /// The Output of `then` that overlaps one of `first`.
    output: usize,
}

impl Builder<'_> {
    pub(super) fn add_turns(&mut self, paths: &Paths<'_>, ranks: &[usize]) {
        let mut order: Vec<_> = (0..self.graph.units).collect();
        order.sort_by_key(|&unit| ranks[unit]);
        for turns in turns(paths, &order).chunk_by(|a, b| a.then == b.then) {
            let mut known: Vec<_> = self.graph.firsts(turns[0].then).collect();
            known.sort_unstable();
            let is_known = |node: &usize| known.binary_search(node).is_ok();
            for turn in turns {
                let whole = self.wholes.get(&self.facts.family_of(turn.first));
                if !is_known(&turn.first) && !whole.is_some_and(is_known) {
                    let output = paths.uses[turn.output].pattern.clone();
                    self.graph.add(turn.first, turn.then, Reason::Turn(output));
                }
            }
        }
    }
}

/// Sorted. A unit follows only the last unit to have each overlapping path, so the units of one path
/// form a chain and not a clique.
fn turns(paths: &Paths<'_>, order: &[usize]) -> Vec<Turn> {
    let uses = &paths.uses;
    let takes_turns = |path: usize| !uses[path].writers.is_empty() && !uses[path].is_shared;
    // Of two overlapping paths, the one that fewer units have does the bookkeeping for both.
    let mut more_common = vec![Vec::new(); uses.len()];
    for &(a, b) in &paths.pairs {
        if !takes_turns(a) || !takes_turns(b) {
            continue;
        }
        if uses[a].writers.len() <= uses[b].writers.len() {
            more_common[a].push(b);
        } else {
            more_common[b].push(a);
        }
    }
    let mut last_writer = vec![None; uses.len()];
    // For each path, the units that changed a rarer, overlapping path since its last writer.
    let mut since_last = vec![Vec::new(); uses.len()];
    let mut turns = Vec::new();
    for &then in order {
        let outputs = paths.outputs[then]
            .iter()
            .copied()
            .filter(|&it| takes_turns(it));
        for output in outputs.clone() {
            let overlapping = more_common[output].iter().chain([&output]);
            let firsts = overlapping.filter_map(|&path| last_writer[path]);
            for first in firsts.chain(since_last[output].drain(..)) {
                turns.push(Turn {
                    then,
                    first,
                    output,
                });
            }
        }
        for output in outputs {
            last_writer[output] = Some(then);
            for &common in &more_common[output] {
                since_last[common].push(then);
            }
        }
    }
    turns.sort_unstable();
    turns.dedup_by_key(|turn| (turn.then, turn.first));
    turns
}
