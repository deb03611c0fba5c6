//! Adds the edges, strongest kind first.

use std::ops::Range;

use foldhash::HashMap;

use super::overlap::Paths;
use super::reads::Read;
use super::{Graph, Omission, Reason};
use crate::model::UnitId;
use crate::plan::contract::Contract;
use crate::plan::paths::pattern::Patterns;
use crate::plan::paths::scope::Scope;
use crate::plan::problem::Problems;
use crate::plan::project::Listing;
use crate::plan::unit::Unit;

/// All that the graph is made from.
pub struct Facts<'a> {
    pub units: &'a [Unit],
    pub positions: &'a HashMap<UnitId, usize>,
    /// One for each unit.
    pub scopes: &'a [Scope<'a>],
    pub families: &'a [Family<'a>],
    pub shared: &'a Patterns,
    pub bases: &'a Listing<'a>,
    /// The bases and the target.
    pub anywhere: &'a Listing<'a>,
    pub bases_lost: bool,
}

/// A contract and its units.
pub struct Family<'a> {
    pub contract: &'a Contract,
    pub units: Range<usize>,
    /// From `order_by`, counted from the first of its units.
    pub order: Vec<(usize, usize)>,
}

pub(super) struct Builder<'a> {
    pub facts: &'a Facts<'a>,
    pub graph: Graph,
    /// The node of each `for_each` that something waits for, by its family's position.
    pub wholes: HashMap<usize, usize>,
}

pub fn build(facts: &Facts<'_>, problems: &mut Problems) -> Graph {
    let mut builder = Builder {
        facts,
        graph: Graph::new(facts.units.len()),
        wholes: HashMap::default(),
    };
    builder.add_stated(problems);
    if let Some(paths) = Paths::index(facts, problems) {
        let reads = builder.find_reads(&paths, problems);
        let (existing, new): (Vec<_>, Vec<_>) = reads.into_iter().partition(|it| it.is_at_base);
        // A file that does not exist yet allows only one order, so it outranks the rest.
        builder.add_inferred(&new, None, problems);
        builder.add_order_by();
        builder.add_inferred(&existing, Some(&paths), problems);
    }
    builder
        .graph
        .omitted
        .sort_by_key(|(edge, _)| (edge.then, edge.first));
    builder.graph
}

impl Facts<'_> {
    pub fn family_of(&self, unit: usize) -> usize {
        self.families
            .partition_point(|family| family.units.end <= unit)
    }
}

impl Builder<'_> {
    /// Adds the edges that follow plan order, and then those against it that close no cycle.
    fn add_inferred(
        &mut self,
        reads: &[Read<'_>],
        turns: Option<&Paths<'_>>,
        problems: &mut Problems,
    ) {
        let add_in_order = |builder: &mut Self, ranks: &[usize]| {
            for read in reads {
                builder.add_earlier_writers(read, ranks);
            }
            if let Some(paths) = turns {
                builder.add_turns(paths, ranks);
            }
        };
        if reads.is_empty() && turns.is_none() {
            return;
        }
        let stronger = self.graph.clone();
        let mut ranks: Vec<_> = (0..self.graph.units).collect();
        add_in_order(self, &ranks);
        if self.graph.has_cycle() {
            // Stronger edges run against plan order. Move what they wait for ahead, and start again.
            ranks = self.graph.ranks_keeping(&stronger);
            self.graph = stronger;
            add_in_order(self, &ranks);
        }
        for read in reads {
            self.add_later_writers(read, &ranks, problems);
        }
    }

    fn add_order_by(&mut self) {
        let mut pairs = Vec::new();
        for Family { units, order, .. } in self.facts.families {
            let distinct = order.iter().filter(|(first, then)| first != then);
            pairs.extend(distinct.map(|(first, then)| (units.start + first, units.start + then)));
        }
        if pairs.is_empty() {
            return;
        }
        pairs.sort_unstable();
        pairs.dedup();
        let components = self.graph.components(&pairs);
        for (first, then) in pairs {
            if components[first] == components[then] {
                self.graph
                    .omit(first, then, || Reason::OrderBy, Omission::Cycle);
            } else {
                self.graph.add(first, then, Reason::OrderBy);
            }
        }
    }

    /// The node that is done when all units of a family are.
    pub fn whole(&mut self, family: usize) -> usize {
        let Family {
            contract, units, ..
        } = &self.facts.families[family];
        if contract.options.for_each.is_none() {
            return units.start;
        }
        *self.wholes.entry(family).or_insert_with(|| {
            let members: Vec<_> = units.clone().collect();
            self.graph
                .add_group(&members, Some(contract.id.value.clone()))
        })
    }
}
