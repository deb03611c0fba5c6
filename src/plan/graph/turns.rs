//! Units whose Outputs overlap take turns, in plan order wherever the other edges allow it.

use super::overlap::Paths;
use super::{Builder, Reason};

impl Builder<'_> {
    pub(super) fn add_turns(&mut self, paths: &Paths<'_>) {
        let mut order: Vec<_> = (0..self.graph.units).collect();
        let mut turns = turns(paths, &order);
        if turns.is_empty() {
            return;
        }
        let knots = self
            .graph
            .components(0, turns.iter().map(|&(then, first, _)| (first, then)));
        if turns
            .iter()
            .any(|&(then, first, _)| knots[first] == knots[then])
        {
            let ranks = self.ranks();
            order.sort_by_key(|&unit| (knots[unit], ranks[unit]));
            turns = self::turns(paths, &order);
        }
        for turns in turns.chunk_by(|a, b| a.0 == b.0) {
            let mut known: Vec<_> = self.graph.firsts(turns[0].0).collect();
            known.sort_unstable();
            for &(then, first, output) in turns {
                let whole = self
                    .for_each_of(first)
                    .and_then(|family| self.wholes.get(&family));
                if ![Some(&first), whole]
                    .iter()
                    .flatten()
                    .any(|node| known.binary_search(node).is_ok())
                {
                    self.graph.add(
                        first,
                        then,
                        Reason::Turn(paths.uses[output].pattern.clone()),
                    );
                }
            }
        }
    }

    /// Plan order, but for what a node waits for, which is drawn ahead of it.
    fn ranks(&self) -> Vec<usize> {
        let (mut ranks, mut entered) = (
            vec![0; self.graph.node_count()],
            vec![false; self.graph.node_count()],
        );
        let mut open: Vec<_> = (0..self.graph.units)
            .rev()
            .map(|unit| (unit, false))
            .collect();
        let mut next = 0..;
        while let Some((node, is_due)) = open.pop() {
            if is_due {
                ranks[node] = next.next().unwrap_or_default();
            } else if !std::mem::replace(&mut entered[node], true) {
                let mut firsts: Vec<_> = self.graph.firsts(node).collect();
                firsts.sort_unstable();
                open.push((node, true));
                open.extend(firsts.into_iter().rev().map(|first| (first, false)));
            }
        }
        ranks
    }
}

/// Sorted triples of a unit, one that it follows, and its Output that makes it so. A unit follows only the
/// last to have each overlapping path, so the units of one path form a chain and not a clique.
fn turns(paths: &Paths<'_>, order: &[usize]) -> Vec<(usize, usize, usize)> {
    let uses = &paths.uses;
    // Of two overlapping paths, the one that fewer units have does the work for both.
    let mut commoner = vec![Vec::new(); uses.len()];
    for &(a, b) in paths.pairs.iter().filter(|(a, b)| {
        [a, b]
            .iter()
            .all(|&&at| !uses[at].writers.is_empty() && !uses[at].is_shared)
    }) {
        let (rare, common) = if uses[a].writers.len() <= uses[b].writers.len() {
            (a, b)
        } else {
            (b, a)
        };
        commoner[rare].push(common);
    }
    let (mut last, mut since_last) = (vec![None; uses.len()], vec![Vec::new(); uses.len()]);
    let mut turns = Vec::new();
    for &unit in order {
        let outputs = || {
            paths.outputs[unit]
                .iter()
                .copied()
                .filter(|&output| !uses[output].is_shared)
        };
        for output in outputs() {
            let holders = commoner[output]
                .iter()
                .chain([&output])
                .filter_map(|&path| last[path]);
            turns.extend(
                holders
                    .chain(since_last[output].drain(..))
                    .map(|first| (unit, first, output)),
            );
        }
        for output in outputs() {
            last[output] = Some(unit);
            commoner[output]
                .iter()
                .for_each(|&common| since_last[common].push(unit));
        }
    }
    turns.sort_unstable();
    turns.dedup_by_key(|&mut (then, first, _)| (then, first));
    turns
}
