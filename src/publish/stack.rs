//! Puts slices in an order in which they can merge, and gives each at most one slice to be built on. No I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::backlog::StepIx;
use crate::model::{Dependence, Slice, SliceName, SliceState};

/// A slice with work that the base lacks.
pub struct Part {
    pub slice: Slice,
    /// Ascending.
    pub steps: Vec<StepIx>,
    pub needs: BTreeMap<SliceName, Dependence>,
    /// The position of the part that it is built on, and why. All that it needs is there or further down.
    pub parent: Option<(usize, Dependence)>,
    /// Whether it gets no branch until more has merged. If so, it may need any part before it.
    pub is_held: bool,
}

impl Part {
    pub fn new(slice: Slice, steps: Vec<StepIx>, needs: BTreeMap<SliceName, Dependence>) -> Self {
        Self {
            slice,
            steps,
            needs,
            parent: None,
            is_held: false,
        }
    }

    pub fn parent(&self) -> Option<usize> {
        self.parent.as_ref().map(|(parent, _)| *parent)
    }
}

/// `part` and those that it is built on, nearest first.
pub fn chain(parts: &[Part], part: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(part), |&part| parts[part].parent())
}

/// The steps of some parts, ascending.
pub fn steps_of(parts: &[Part], some: impl IntoIterator<Item = usize>) -> Vec<StepIx> {
    let mut steps: Vec<_> = some
        .into_iter()
        .flat_map(|part| &parts[part].steps)
        .copied()
        .collect();
    steps.sort_unstable();
    steps
}

/// Joins parts that need each other, sorts them, and sets their parents.
///
/// With `can_hold`, a part that needs several independent ones waits for them, so that they stay independent.
pub fn stack(parts: Vec<Part>, can_hold: bool) -> Vec<Part> {
    let mut parts = sort(join_cycles(parts));
    if can_hold {
        hold(&mut parts);
        parts.sort_by_key(|part| part.is_held);
    }
    let mut needs = positions_needed(&parts);
    // A branch has one base. So a part is built on the last that it needs, and that one takes on the other needs.
    for position in (0..parts.len()).rev() {
        let mut own = std::mem::take(&mut needs[position]);
        parts[position].parent = own.pop_last();
        if let Some(parent) = parts[position]
            .parent()
            .filter(|_| !parts[position].is_held)
        {
            for (other, why) in own {
                let slice = parts[position].slice.name.clone();
                let why = match why {
                    Dependence::Stack { .. } => why,
                    _ => Dependence::Stack { slice },
                };
                needs[parent].entry(other).or_insert(why);
            }
        }
    }
    parts
}

/// `parts` are sorted.
fn hold(parts: &mut [Part]) {
    let needs = positions_needed(parts);
    let is_under_way = under_way(parts, &needs);
    let last_need = |part: &usize| needs[*part].keys().next_back().copied();
    for (part, own) in needs.iter().enumerate() {
        let below = std::iter::successors(last_need(&part), last_need);
        let are_in_one_stack = below
            .filter(|it| own.contains_key(it))
            .take(own.len())
            .count()
            == own.len();
        let needs_a_held_one = own.keys().any(|&needed| parts[needed].is_held);
        parts[part].is_held = !is_under_way[part] && (needs_a_held_one || !are_in_one_stack);
    }
}

/// For each part, whether it is open, or an open one needs it.
fn under_way(parts: &[Part], needs: &[BTreeMap<usize, Dependence>]) -> Vec<bool> {
    let mut found = vec![false; parts.len()];
    let mut next: Vec<_> = (0..parts.len())
        .filter(|&it| parts[it].slice.state == SliceState::Open)
        .collect();
    while let Some(part) = next.pop() {
        if !std::mem::replace(&mut found[part], true) {
            next.extend(needs[part].keys());
        }
    }
    found
}

/// Needs of slices that have merged or are gone are left out.
fn positions_needed(parts: &[Part]) -> Vec<BTreeMap<usize, Dependence>> {
    let positions: HashMap<_, _> = parts.iter().map(|part| &part.slice.name).zip(0..).collect();
    let find = |(name, why): (&SliceName, &Dependence)| Some((*positions.get(name)?, why.clone()));
    parts
        .iter()
        .map(|part| part.needs.iter().filter_map(find).collect())
        .collect()
}

fn join_cycles(mut parts: Vec<Part>) -> Vec<Part> {
    let mut graph = DiGraph::<(), (), usize>::default();
    for (part, needs) in positions_needed(&parts).iter().enumerate() {
        graph.extend_with_edges(needs.keys().map(|&needed| (needed, part)));
    }
    let mut joined_to = HashMap::new();
    for cycle in kosaraju_scc(&graph)
        .into_iter()
        .filter(|nodes| nodes.len() > 1)
    {
        let mut cycle: Vec<_> = cycle.iter().map(|node| node.index()).collect();
        cycle.sort_by_key(|&part| (parts[part].slice.pull.is_none(), parts[part].steps[0]));
        let kept = cycle[0];
        for &other in &cycle[1..] {
            let steps = std::mem::take(&mut parts[other].steps);
            let needs = std::mem::take(&mut parts[other].needs);
            joined_to.insert(
                parts[other].slice.name.clone(),
                parts[kept].slice.name.clone(),
            );
            if let Some(why) = needs.get(&parts[kept].slice.name) {
                parts[kept].slice.joined = Some(why.clone());
            }
            parts[kept].steps.extend(steps);
            parts[kept].needs.extend(needs);
        }
        parts[kept].steps.sort_unstable();
    }
    parts.retain(|part| !part.steps.is_empty());
    for part in &mut parts {
        for (name, why) in std::mem::take(&mut part.needs) {
            let name = joined_to.get(&name).cloned().unwrap_or(name);
            if name != part.slice.name {
                part.needs.insert(name, why);
            }
        }
    }
    parts
}

/// Each part comes after those that it needs. Beyond that, open ones come first, closed ones last, and the rest by age.
fn sort(parts: Vec<Part>) -> Vec<Part> {
    let needs = positions_needed(&parts);
    let mut waits_for: Vec<_> = needs.iter().map(BTreeMap::len).collect();
    let mut needed_by = vec![Vec::new(); parts.len()];
    for (part, needs) in needs.iter().enumerate() {
        needs
            .keys()
            .for_each(|&needed| needed_by[needed].push(part));
    }
    let is_under_way = under_way(&parts, &needs);
    let priority = |part: usize| {
        let state = parts[part].slice.state;
        (
            state == SliceState::Closed,
            !is_under_way[part],
            parts[part].steps[0],
            part,
        )
    };
    let mut ready: BTreeSet<_> = (0..parts.len())
        .filter(|&it| waits_for[it] == 0)
        .map(priority)
        .collect();
    let mut places = vec![0; parts.len()];
    for place in 0.. {
        let Some((.., part)) = ready.pop_first() else {
            break;
        };
        places[part] = place;
        for &next in &needed_by[part] {
            waits_for[next] -= 1;
            ready.extend((waits_for[next] == 0).then(|| priority(next)));
        }
    }
    let placed: BTreeMap<usize, _> = places.into_iter().zip(parts).collect();
    placed.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each of `needs` is a part's letter, followed by those of the parts that it needs.
    fn parts(needs: &[&str], can_hold: bool) -> Vec<Part> {
        let part = |(step, letters): (usize, &&str)| {
            let mut names = letters
                .chars()
                .map(|letter| SliceName::new(letter.to_string()));
            let slice = Slice::new(names.next().unwrap());
            let why = Dependence::Conflict { paths: Vec::new() };
            Part::new(
                slice,
                vec![step],
                names.map(|name| (name, why.clone())).collect(),
            )
        };
        stack(needs.iter().enumerate().map(part).collect(), can_hold)
    }

    fn stacked(needs: &[&str]) -> String {
        let parts = parts(needs, false);
        let letters = |part| {
            chain(&parts, part)
                .map(|it| parts[it].slice.name.as_str())
                .collect()
        };
        Vec::<String>::from_iter((0..parts.len()).map(letters)).join(" ")
    }

    #[test]
    fn parts_are_stacked_only_as_far_as_they_must_be() {
        assert_eq!(stacked(&["a", "ba", "ca", "dz"]), "a ba ca d");
        assert_eq!(stacked(&["ab", "b"]), "b ab");
        assert_eq!(stacked(&["a", "b", "c", "dab"]), "a ba c dba");
        assert_eq!(stacked(&["ab", "ba", "cb"]), "a ca");
    }

    #[test]
    fn a_part_that_can_wait_leaves_those_that_it_needs_independent() {
        let parts = parts(&["a", "b", "cab", "dc", "ea", "fae"], true);
        let found: Vec<_> = parts
            .iter()
            .map(|it| (it.slice.name.as_str(), it.parent(), it.is_held))
            .collect();
        let expected = [
            ("a", None, false),
            ("b", None, false),
            ("e", Some(0), false),
            ("f", Some(2), false),
            ("c", Some(1), true),
            ("d", Some(4), true),
        ];
        assert_eq!(found, expected);
    }
}
