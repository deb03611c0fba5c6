//! Two orders over the units: who merges first, and who is most urgent.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use super::{Spec, UnitIx};

pub(super) struct Order {
    /// The plan's order, bent only as far as dependencies demand.
    by_rank: Vec<UnitIx>,
    rank: Vec<usize>,
    /// The longest path of work that starts at each node.
    remaining: Vec<Duration>,
}

/// Sorts the most urgent unit first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Urgency {
    goes_last: bool,
    remaining: Reverse<Duration>,
    pub unit: UnitIx,
}

impl Order {
    pub fn new(spec: &Spec) -> Self {
        let is_unit = |node: usize| node < spec.units.len();
        let mut after = vec![Vec::new(); spec.nodes];
        let mut unmet = vec![0_usize; spec.nodes];
        for edge in &spec.edges {
            after[edge.first].push(edge.then);
            unmet[edge.then] += 1;
        }
        // A group is no work, so it never makes the units behind it wait for their turn.
        let turn = |node| Reverse((is_unit(node), node));
        let mut free: BinaryHeap<_> = (0..spec.nodes)
            .filter(|&node| unmet[node] == 0)
            .map(turn)
            .collect();
        let mut sorted = Vec::with_capacity(spec.nodes);
        while let Some(Reverse((_, node))) = free.pop() {
            sorted.push(node);
            for &next in &after[node] {
                unmet[next] -= 1;
                free.extend((unmet[next] == 0).then(|| turn(next)));
            }
        }

        let mut remaining = vec![Duration::ZERO; spec.nodes];
        for &node in sorted.iter().rev() {
            let own = spec
                .units
                .get(node)
                .filter(|unit| unit.wanted)
                .map_or(Duration::ZERO, |unit| unit.weight);
            let rest = after[node]
                .iter()
                .map(|&next| remaining[next])
                .max()
                .unwrap_or_default();
            remaining[node] = own.saturating_add(rest);
        }
        sorted.retain(|&node| is_unit(node));
        let mut rank = vec![0; spec.units.len()];
        for (position, &unit) in sorted.iter().enumerate() {
            rank[unit] = position;
        }
        Self {
            by_rank: sorted,
            rank,
            remaining,
        }
    }

    pub fn units(&self) -> impl Iterator<Item = UnitIx> {
        self.by_rank.iter().copied()
    }

    pub fn rank(&self, unit: UnitIx) -> usize {
        self.rank[unit]
    }

    pub fn unit_at(&self, rank: usize) -> UnitIx {
        self.by_rank[rank]
    }

    pub fn urgency(&self, unit: UnitIx, goes_last: bool) -> Urgency {
        Urgency {
            goes_last,
            remaining: Reverse(self.remaining[unit]),
            unit,
        }
    }
}
