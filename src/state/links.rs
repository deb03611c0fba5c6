//! Which units need which. Those that only take turns are left out.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::model::{Progress, Reason, State};
use crate::plan::Plan;
use crate::schedule::UnitIx;

/// Nodes are the plan's units, and then its groups.
pub(crate) struct Links {
    units: usize,
    before: Vec<Vec<usize>>,
    after: Vec<Vec<usize>>,
}

impl Links {
    pub fn of(plan: &Plan) -> Self {
        let mut before = vec![Vec::new(); plan.graph.node_count()];
        let mut after = before.clone();
        for edge in plan.graph.edges().filter(|edge| edge.reason.blocks()) {
            before[edge.then].push(edge.first);
            after[edge.first].push(edge.then);
        }
        Self {
            units: plan.units.len(),
            before,
            after,
        }
    }

    /// For each unit, whether it is one of `units`, or they need it by way of units that are `followed`.
    pub fn with_dependencies(
        &self,
        units: Vec<UnitIx>,
        followed: impl Fn(UnitIx) -> bool,
    ) -> Vec<bool> {
        self.reach(units, &self.before, followed)
    }

    /// For each unit, whether it is one of `units`, or needs them by way of units that are `followed`.
    pub fn with_dependants(
        &self,
        units: Vec<UnitIx>,
        followed: impl Fn(UnitIx) -> bool,
    ) -> Vec<bool> {
        self.reach(units, &self.after, followed)
    }

    /// For each unit, whether it needs one of `units`, directly or not.
    pub fn after(&self, units: Vec<UnitIx>) -> Vec<bool> {
        let next = units.into_iter().flat_map(|unit| &self.after[unit]);
        self.reach(next.copied().collect(), &self.after, |_| true)
    }

    /// Up to `most` of the units that `node` needs directly.
    pub fn direct_dependencies(&self, node: usize, most: usize) -> Vec<UnitIx> {
        let mut found = Vec::new();
        for &first in &self.before[node] {
            if found.len() == most {
                break;
            } else if first < self.units {
                found.push(first);
            } else {
                found.extend(self.direct_dependencies(first, most - found.len()));
            }
        }
        found
    }

    /// For each blocked unit, a reason that counts every rejected or reverted unit that it waits for. A record holds
    /// only the first.
    pub fn all_blockers(&self, plan: &Plan, progress: &[Progress]) -> Vec<(UnitIx, Reason)> {
        const NAMED: usize = 3;
        let mut waiting_for: Vec<_> = self.before.iter().map(Vec::len).collect();
        let mut ready: Vec<_> = (0..waiting_for.len())
            .filter(|&node| waiting_for[node] == 0)
            .collect();
        // Thousands of units may wait for one group, so they share its set.
        let none = Rc::new(BTreeSet::new());
        let mut blockers = vec![none; waiting_for.len()];
        let mut reasons = Vec::new();
        while let Some(node) = ready.pop() {
            match progress.get(node).map(|unit| unit.state) {
                Some(State::Rejected | State::Reverted) => blockers[node] = Rc::new([node].into()),
                Some(State::Blocked) if !blockers[node].is_empty() => {
                    let named = blockers[node].iter().take(NAMED);
                    let units =
                        named.map(|&unit| (plan.units[unit].id.clone(), progress[unit].state));
                    let reason = Reason::Needs {
                        units: units.collect(),
                        more: blockers[node].len().saturating_sub(NAMED),
                    };
                    reasons.push((node, reason));
                }
                Some(_) => blockers[node] = Rc::default(),
                None => {}
            }
            let own = std::mem::take(&mut blockers[node]);
            for &next in &self.after[node] {
                if blockers[next].is_empty() {
                    blockers[next] = own.clone();
                } else if !own.is_empty() {
                    Rc::make_mut(&mut blockers[next]).extend(own.iter());
                }
                waiting_for[next] -= 1;
                ready.extend((waiting_for[next] == 0).then_some(next));
            }
        }
        reasons
    }

    fn reach(
        &self,
        mut from: Vec<usize>,
        links: &[Vec<usize>],
        followed: impl Fn(UnitIx) -> bool,
    ) -> Vec<bool> {
        let mut reached = vec![false; links.len()];
        while let Some(node) = from.pop() {
            if !std::mem::replace(&mut reached[node], true) {
                let next = links[node].iter().copied();
                from.extend(next.filter(|&next| next >= self.units || followed(next)));
            }
        }
        reached.truncate(self.units);
        reached
    }
}

/// The positions of those that are true.
pub(crate) fn marked(units: &[bool]) -> Vec<UnitIx> {
    (0..units.len()).filter(|&unit| units[unit]).collect()
}
