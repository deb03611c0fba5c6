//! The edges of `depends_on` and `supersedes`, and their cycles.

use std::collections::VecDeque;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::{Builder, Family, Reason};
use crate::plan::problem::{Fault, Problems, suggest};
use crate::plan::source::{At, Place};

impl Builder<'_> {
    pub(super) fn add_stated(&mut self, problems: &mut Problems) {
        let families = self.facts.families;
        let by_id: HashMap<_, _> = families
            .iter()
            .enumerate()
            .map(|(at, family)| (family.contract.id.value.as_str(), at))
            .collect();
        let mut places = HashMap::new();
        for Family {
            contract, units, ..
        } in families
        {
            let stated = [
                (&contract.options.supersedes, Reason::Supersedes),
                (&contract.options.depends_on, Reason::DependsOn),
            ];
            let mut seen = HashSet::new();
            for (At { value: name, place }, reason) in stated
                .iter()
                .flat_map(|(names, reason)| names.iter().map(move |name| (name, reason)))
            {
                let first = self.node_named(name.trim(), reason, &by_id, problems.is_full());
                let Some(first) = problems
                    .take(place, first)
                    .filter(|&first| seen.insert(first))
                else {
                    continue;
                };
                // A `for_each` may name one of its own units, which then goes first.
                for then in units
                    .clone()
                    .filter(|&then| then != first || contract.options.for_each.is_none())
                {
                    self.graph.add(first, then, reason.clone());
                }
                places.insert((first, &contract.id.value), place);
            }
        }
        if !places.is_empty() {
            self.report_cycles(
                &|first, then| {
                    places
                        .get(&(first, &self.facts.units.get(then)?.contract))
                        .copied()
                },
                problems,
            );
        }
    }

    fn node_named(
        &mut self,
        name: &str,
        reason: &Reason,
        families: &HashMap<&str, usize>,
        skips_suggestions: bool,
    ) -> Result<usize, Fault> {
        if let Some(&family) = families.get(name) {
            return Ok(self.whole(family));
        }
        match self.facts.positions.get(name) {
            Some(_) if *reason == Reason::Supersedes => Err(Fault::new(
                "`supersedes` takes whole contracts",
                "write the contract's id, without the item",
            )),
            Some(&unit) => Ok(unit),
            None => {
                let contracts = self
                    .facts
                    .families
                    .iter()
                    .map(|family| family.contract.id.value.as_str());
                let units = self
                    .facts
                    .units
                    .iter()
                    .map(|unit| unit.id.as_str())
                    .filter(|_| name.contains(':'));
                let known = contracts.chain(units).take_while(|_| !skips_suggestions);
                let hint = suggest(
                    name,
                    known,
                    "write a contract's id, or the name of its file",
                );
                Err(Fault::new(
                    format!("there is no contract or unit `{name}`"),
                    hint,
                ))
            }
        }
    }

    /// One cycle for each strongly connected component.
    fn report_cycles<'p>(
        &self,
        place: &dyn Fn(usize, usize) -> Option<&'p Place>,
        problems: &mut Problems,
    ) {
        let components = self.graph.components(&[]);
        let mut seen = HashSet::new();
        for start in (0..self.graph.units).filter(|&unit| seen.insert(components[unit])) {
            let Some(cycle) = self.cycle_through(start, &components) else {
                continue;
            };
            let name = |&node: &usize| {
                self.graph
                    .whole(node)
                    .map_or_else(|| self.facts.units[node].id.as_str(), |id| id.as_str())
            };
            let mut names: Vec<_> = cycle.iter().map(name).collect();
            if names.len() > 40 {
                names.splice(20..names.len() - 20, ["…"]);
            }
            let message = format!("dependency cycle: {}", names.join(" -> "));
            let hint = "each waits for the next; take one of them out of `depends_on`";
            match place(cycle[1], start) {
                Some(place) => problems.add(place, message, hint),
                None => problems.add_unplaced(message, hint),
            }
        }
    }

    /// The shortest way from `start` back to itself, each node waiting for the next.
    fn cycle_through(&self, start: usize, components: &[usize]) -> Option<Vec<usize>> {
        let mut open = VecDeque::from([start]);
        let mut waiter = HashMap::new();
        while let Some(node) = open.pop_front() {
            for first in self
                .graph
                .firsts(node)
                .filter(|&first| components[first] == components[start])
            {
                if first == start {
                    let mut cycle: Vec<_> =
                        std::iter::successors(Some(node), |node| waiter.get(node).copied())
                            .collect();
                    cycle.reverse();
                    cycle.push(start);
                    return Some(cycle);
                }
                waiter.entry(first).or_insert_with(|| {
                    open.push_back(first);
                    node
                });
            }
        }
        None
    }
}
