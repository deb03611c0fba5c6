//! Which unit comes after which, and why.
//!
//! Edges are added in order of strength: stated ones, reads of files yet to be made, reads of existing
//! files, `order_by`, and taking turns. A weaker edge that would close a cycle is left out.

mod infer;
mod overlap;
mod reads;
mod stated;
mod turns;

use std::fmt;
use std::ops::Range;

use foldhash::{HashMap, HashMapExt};
use petgraph::Direction::Incoming;
use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::contract::Contract;
use super::paths::pattern::{Pattern, Patterns};
use super::paths::scope::Scope;
use super::problem::Problems;
use super::project::Listing;
use super::unit::Unit;
use crate::model::{ContractId, UnitId};

/// Acyclic. The first nodes are the units, in plan order. Each further node stands for a group of units
/// and needs every one of them, so that many units can wait for many with few edges.
#[derive(Debug)]
pub struct Graph {
    inner: DiGraph<Node, Reason>,
    units: usize,
}

#[derive(Debug)]
enum Node {
    Unit,
    /// All units of a `for_each`.
    Whole(ContractId),
    /// Holds the number of nodes in it.
    Group(usize),
}

/// A larger group is shown as one node, or what is shown would grow with the square of the units.
const LARGEST_UNFOLDED: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub first: usize,
    pub then: usize,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    DependsOn,
    Supersedes,
    /// The later unit has this Input, which the earlier one changes.
    Reads(Pattern),
    OrderBy,
    /// The later unit has this Output, which overlaps one of the earlier's.
    Turn(Pattern),
    /// The later node is a group, and the earlier one is in it.
    Member,
}

impl Reason {
    /// Whether the later unit is lost when the earlier one is rejected.
    pub fn blocks(&self) -> bool {
        !matches!(self, Self::Turn(_))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DependsOn => f.write_str("depends_on"),
            Self::Supersedes => f.write_str("supersedes"),
            Self::Reads(input) => write!(f, "reads {input}"),
            Self::OrderBy => f.write_str("order_by"),
            Self::Turn(output) => write!(f, "takes turns on {output}"),
            Self::Member => f.write_str("is part of"),
        }
    }
}

impl Graph {
    pub fn node_count(&self) -> usize {
        self.inner.node_count()
    }

    pub fn edges(&self) -> impl Iterator<Item = Edge> {
        self.inner.edge_references().map(|edge| Edge {
            first: edge.source().index(),
            then: edge.target().index(),
            reason: edge.weight().clone(),
        })
    }

    /// The contract, if `node` stands for a whole `for_each`.
    pub fn whole(&self, node: usize) -> Option<&ContractId> {
        if let Node::Whole(contract) = self.inner.node_weight(NodeIndex::new(node))? {
            Some(contract)
        } else {
            None
        }
    }

    /// The units, whole `for_each`s and large groups that `node` comes directly after, each once, with its strongest reason.
    pub fn before(&self, node: usize) -> Vec<(usize, &Reason)> {
        let edges = self.inner.edges_directed(NodeIndex::new(node), Incoming);
        let mut open: Vec<_> = edges.map(|edge| (edge.source(), edge.id())).collect();
        let mut found = Vec::new();
        while let Some((first, edge)) = open.pop() {
            if !matches!(self.inner[first], Node::Group(..=LARGEST_UNFOLDED)) {
                found.push((first.index(), edge));
            } else {
                open.extend(
                    self.inner
                        .neighbors_directed(first, Incoming)
                        .map(|member| (member, edge)),
                );
            }
        }
        found.sort_unstable();
        found.dedup_by_key(|(first, _)| *first);
        found
            .into_iter()
            .map(|(first, edge)| (first, &self.inner[edge]))
            .collect()
    }

    /// The nodes beyond the units that `before` gives out, for a picture or a list.
    pub fn shown_groups(&self) -> impl Iterator<Item = usize> {
        let is_shown = |node: &NodeIndex| {
            !matches!(
                self.inner[*node],
                Node::Unit | Node::Group(..=LARGEST_UNFOLDED)
            )
        };
        self.inner
            .node_indices()
            .filter(is_shown)
            .map(NodeIndex::index)
    }

    /// The longest chain of units that must run one after another, first to last.
    pub fn critical_path(&self) -> Vec<usize> {
        let mut longest: Vec<(usize, Option<usize>)> = vec![(0, None); self.node_count()];
        let best = |longest: &[(usize, _)], nodes: &mut dyn Iterator<Item = usize>| {
            nodes.max_by_key(|&node| (longest[node].0, std::cmp::Reverse(node)))
        };
        for node in toposort(&self.inner, None).unwrap_or_default() {
            let before = best(&longest, &mut self.firsts(node.index()));
            longest[node.index()] = (
                before.map_or(0, |before| longest[before].0)
                    + usize::from(node.index() < self.units),
                before,
            );
        }
        let chain = std::iter::successors(best(&longest, &mut (0..self.units)), |&node| {
            longest[node].1
        });
        let mut path: Vec<_> = chain.filter(|&node| node < self.units).collect();
        path.reverse();
        path
    }

    fn firsts(&self, node: usize) -> impl Iterator<Item = usize> {
        self.inner
            .neighbors_directed(NodeIndex::new(node), Incoming)
            .map(NodeIndex::index)
    }

    fn add(&mut self, first: usize, then: usize, reason: Reason) {
        self.inner
            .add_edge(NodeIndex::new(first), NodeIndex::new(then), reason);
    }

    fn add_group(
        &mut self,
        members: impl ExactSizeIterator<Item = usize>,
        whole: Option<ContractId>,
    ) -> usize {
        let group = self
            .inner
            .add_node(whole.map_or(Node::Group(members.len()), Node::Whole))
            .index();
        members.for_each(|member| self.add(member, group, Reason::Member));
        group
    }

    /// For each node, the number of its strongly connected component, were there `more_nodes` and `more_edges`.
    /// No edge leads to a lower number.
    fn components(
        &self,
        more_nodes: usize,
        more_edges: impl IntoIterator<Item = (usize, usize)>,
    ) -> Vec<usize> {
        let mut trial = self.inner.map(|_, _| (), |_, _| ());
        (0..more_nodes).for_each(|_| _ = trial.add_node(()));
        trial.extend_with_edges(
            more_edges
                .into_iter()
                .map(|(first, then)| (NodeIndex::new(first), NodeIndex::new(then))),
        );
        let mut numbers = vec![0; trial.node_count()];
        // Unlike Tarjan's, this one does not recurse, and a chain may be a hundred thousand long.
        for (number, component) in kosaraju_scc(&trial).iter().rev().enumerate() {
            component
                .iter()
                .for_each(|node| numbers[node.index()] = number);
        }
        numbers
    }
}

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

struct Builder<'a> {
    facts: &'a Facts<'a>,
    graph: Graph,
    /// The node of each `for_each` that something waits for, by its family's position.
    wholes: HashMap<usize, usize>,
}

pub fn build(facts: &Facts<'_>, problems: &mut Problems) -> Graph {
    let mut inner = DiGraph::with_capacity(facts.units.len(), 0);
    facts
        .units
        .iter()
        .for_each(|_| _ = inner.add_node(Node::Unit));
    let mut builder = Builder {
        facts,
        graph: Graph {
            inner,
            units: facts.units.len(),
        },
        wholes: HashMap::new(),
    };
    builder.add_stated(problems);
    if let Some(paths) = overlap::Paths::index(facts, problems) {
        builder.add_reads(&paths, problems);
        builder.add_order_by();
        builder.add_turns(&paths);
    }
    builder.graph
}

impl Builder<'_> {
    /// The node that is done when all units of a family are.
    fn whole(&mut self, family: usize) -> usize {
        let Family {
            contract, units, ..
        } = &self.facts.families[family];
        if contract.options.for_each.is_none() {
            return units.start;
        }
        *self.wholes.entry(family).or_insert_with(|| {
            self.graph
                .add_group(units.clone(), Some(contract.id.value.clone()))
        })
    }

    /// The position of the family of `unit`, if that is a `for_each`.
    fn for_each_of(&self, unit: usize) -> Option<usize> {
        self.facts.units.get(unit)?.item.as_ref()?;
        Some(
            self.facts
                .families
                .partition_point(|family| family.units.end <= unit),
        )
    }
}
