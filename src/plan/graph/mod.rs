//! Which unit comes after which, and why.
//!
//! `depends_on` and `supersedes` always hold. A unit comes after the units that change its Inputs,
//! and units whose Outputs overlap take turns. Where that could go either way, plan order wins.

mod build;
mod overlap;
mod reads;
mod stated;
mod turns;

use std::fmt;

use petgraph::Direction::Incoming;
use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::paths::pattern::Pattern;
use crate::model::ContractId;
use build::Builder;
pub(super) use build::{Facts, Family, build};

/// Further edges that are left out are only counted.
const MAX_OMITTED: usize = 10_000;

/// Acyclic. The first nodes are the units, in plan order. Each further node stands for a group of units
/// and needs every one of them, so that many units can wait for many with few edges.
#[derive(Clone, Debug)]
pub struct Graph {
    inner: DiGraph<Node, Reason>,
    units: usize,
    /// The edges that the files suggest, and that were left out.
    pub omitted: Vec<(Edge, Omission)>,
    /// How many more were left out than `omitted` holds.
    pub more_omitted: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Omission {
    Cycle,
    /// The path is changed both before and after the reader.
    PlanOrder,
    SameForEach,
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cycle => "that would close a cycle",
            Self::PlanOrder => "either order would do, so plan order wins",
            Self::SameForEach => "Inputs do not order the units of one for_each",
        })
    }
}

#[derive(Clone, Debug)]
enum Node {
    Unit,
    /// All units of a `for_each`.
    Whole(ContractId),
    /// Holds the number of nodes in it, those of nested groups included.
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
    /// Whether the later unit is blocked when the earlier one is rejected.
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
    pub(super) fn new(units: usize) -> Self {
        let mut inner = DiGraph::with_capacity(units, 0);
        for _ in 0..units {
            inner.add_node(Node::Unit);
        }
        Self {
            inner,
            units,
            omitted: Vec::new(),
            more_omitted: 0,
        }
    }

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

    /// Records an edge that is left out, unless the graph has it for another reason.
    fn omit(&mut self, first: usize, then: usize, reason: impl Fn() -> Reason, why: Omission) {
        if self.omitted.len() == MAX_OMITTED {
            self.more_omitted += 1;
        } else if !self.firsts(then).any(|known| known == first) {
            let reason = reason();
            self.omitted.push((
                Edge {
                    first,
                    then,
                    reason,
                },
                why,
            ));
        }
    }

    fn add_group(&mut self, members: &[usize], whole: Option<ContractId>) -> usize {
        let size = |&member: &usize| match self.inner[NodeIndex::new(member)] {
            Node::Group(size) => size,
            _ => 1,
        };
        let node = whole.map_or(Node::Group(members.iter().map(size).sum()), Node::Whole);
        let group = self.inner.add_node(node).index();
        for &member in members {
            self.add(member, group, Reason::Member);
        }
        group
    }

    fn has_cycle(&self) -> bool {
        toposort(&self.inner, None).is_err()
    }

    /// Splits `candidates` into those that wait for `node`, directly or not, and the others.
    fn split_by_waiting(&self, node: usize, candidates: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let mut waits = vec![false; self.node_count()];
        let mut open = vec![NodeIndex::new(node)];
        while let Some(node) = open.pop() {
            for next in self.inner.neighbors(node) {
                if !std::mem::replace(&mut waits[next.index()], true) {
                    open.push(next);
                }
            }
        }
        candidates.iter().partition(|&&candidate| waits[candidate])
    }

    /// For each node, the number of its strongly connected component, were there `more_edges`.
    fn components(&self, more_edges: &[(usize, usize)]) -> Vec<usize> {
        let mut trial = self.inner.map(|_, _| (), |_, _| ());
        for &(first, then) in more_edges {
            trial.add_edge(NodeIndex::new(first), NodeIndex::new(then), ());
        }
        let mut numbers = vec![0; trial.node_count()];
        // Unlike Tarjan's algorithm, this one does not recurse, and a chain may be 100,000 long.
        for (number, component) in kosaraju_scc(&trial).iter().enumerate() {
            for node in component {
                numbers[node.index()] = number;
            }
        }
        numbers
    }

    /// [`Self::ranks`], without the edges that lie on a cycle and are not in the earlier graph `stronger`.
    fn ranks_keeping(&self, stronger: &Self) -> Vec<usize> {
        let components = self.components(&[]);
        let mut acyclic = Self::new(self.node_count());
        for (index, edge) in self.edges().enumerate() {
            if index < stronger.inner.edge_count()
                || components[edge.first] != components[edge.then]
            {
                acyclic.add(edge.first, edge.then, edge.reason);
            }
        }
        acyclic.ranks()
    }

    /// Each node's position in plan order, after moving what it waits for ahead of it.
    pub(super) fn ranks(&self) -> Vec<usize> {
        let mut ranks = vec![0; self.node_count()];
        let mut entered = vec![false; self.node_count()];
        let mut open: Vec<_> = (0..self.units).rev().map(|unit| (unit, false)).collect();
        let mut next = 0;
        while let Some((node, is_due)) = open.pop() {
            if is_due {
                ranks[node] = next;
                next += 1;
            } else if !std::mem::replace(&mut entered[node], true) {
                let mut firsts: Vec<_> = self.firsts(node).collect();
                firsts.sort_unstable();
                open.push((node, true));
                open.extend(firsts.into_iter().rev().map(|first| (first, false)));
            }
        }
        ranks
    }
}
