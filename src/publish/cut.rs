//! Groups pieces of work into slices that can merge one after the other. No I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use crate::model::{Dependence, RepoPath};

/// What is never split: all of a unit's commits, or one of a person's.
pub struct Piece {
    /// Pieces with the same group belong together.
    pub group: usize,
    pub paths: BTreeSet<RepoPath>,
    /// The slice that it is in already.
    pub slice: Option<usize>,
}

/// The first nodes are the pieces, and any others only pass their edges on. An edge leads to what must come later.
pub type Needs = DiGraph<(), Option<Dependence>>;

#[derive(Debug, Default)]
pub struct Cut {
    pub pieces: Vec<usize>,
    /// Positions of earlier cuts.
    pub needs: BTreeMap<usize, Dependence>,
    /// Why it has pieces of several groups or slices.
    pub joined: Option<Dependence>,
}

/// Nodes that must stay together, because they share a slice or need each other.
#[derive(Default)]
struct Cluster {
    pieces: Vec<usize>,
    /// None if it has no piece.
    group: Option<usize>,
    is_in_a_slice: bool,
    joined: Option<Dependence>,
}

struct Cutter<'a> {
    pieces: &'a [Piece],
    max_files: usize,
    clusters: DiGraph<Cluster, Option<Dependence>>,
    /// For each cluster, its edges from clusters that have not been placed.
    waits_for: Vec<usize>,
    /// For each group, those of such edges that come from other groups.
    waits_for_others: HashMap<usize, usize>,
    /// For each cluster that has been placed, the cuts that it stands for.
    placed_in: Vec<BTreeSet<usize>>,
    ready_slices: BTreeSet<(usize, NodeIndex)>,
    /// By group, oldest first.
    ready: BTreeMap<usize, BTreeSet<(usize, NodeIndex)>>,
    cuts: Vec<Cut>,
}

/// A group gets several slices if it is too large, or if it is needed both before and after another group.
pub fn cut(pieces: &[Piece], needs: &Needs, max_files: usize) -> Vec<Cut> {
    let mut cutter = Cutter::new(pieces, cluster(pieces, needs), max_files);
    loop {
        let first = match cutter.ready_slices.pop_first() {
            Some((_, cluster)) => cluster,
            None => match cutter.best_group().and_then(|group| cutter.take(group)) {
                Some(cluster) => cluster,
                None => return cutter.cuts,
            },
        };
        cutter.fill(first);
    }
}

/// The graph of clusters, which has no cycle.
fn cluster(pieces: &[Piece], needs: &Needs) -> DiGraph<Cluster, Option<Dependence>> {
    let mut tied = needs.clone();
    let mut firsts = HashMap::new();
    for (piece, slice) in pieces
        .iter()
        .enumerate()
        .filter_map(|(at, it)| Some((at, it.slice?)))
    {
        let piece = NodeIndex::new(piece);
        let first = *firsts.entry(slice).or_insert(piece);
        tied.extend_with_edges([(first, piece), (piece, first)]);
    }
    let mut clusters = DiGraph::<Cluster, _>::new();
    let mut cluster_of = vec![NodeIndex::end(); needs.node_count()];
    for nodes in kosaraju_scc(&tied) {
        let mut own: Vec<_> = nodes.iter().map(|node| node.index()).collect();
        own.retain(|&node| node < pieces.len());
        own.sort_unstable();
        let cluster = clusters.add_node(Cluster {
            group: own.first().map(|&piece| pieces[piece].group),
            is_in_a_slice: own.iter().any(|&piece| pieces[piece].slice.is_some()),
            pieces: own,
            joined: None,
        });
        for node in nodes {
            cluster_of[node.index()] = cluster;
        }
    }
    let home = |node: NodeIndex| pieces.get(node.index()).map(|it| it.slice.ok_or(it.group));
    for edge in needs.edge_references() {
        let [from, to] = [edge.source(), edge.target()].map(|node| cluster_of[node.index()]);
        if from != to {
            clusters.add_edge(from, to, edge.weight().clone());
        } else if home(edge.source())
            .zip(home(edge.target()))
            .is_some_and(|(a, b)| a != b)
        {
            clusters[to].joined.clone_from(edge.weight());
        }
    }
    clusters
}

impl<'a> Cutter<'a> {
    fn new(
        pieces: &'a [Piece],
        clusters: DiGraph<Cluster, Option<Dependence>>,
        max_files: usize,
    ) -> Self {
        let mut cutter = Self {
            pieces,
            max_files,
            waits_for: vec![0; clusters.node_count()],
            waits_for_others: HashMap::new(),
            placed_in: vec![BTreeSet::new(); clusters.node_count()],
            ready_slices: BTreeSet::new(),
            ready: BTreeMap::new(),
            cuts: Vec::new(),
            clusters,
        };
        for edge in cutter.clusters.edge_references() {
            cutter.waits_for[edge.target().index()] += 1;
            let [from, to] = [edge.source(), edge.target()].map(|it| cutter.clusters[it].group);
            if let Some(group) = to.filter(|_| from != to) {
                *cutter.waits_for_others.entry(group).or_default() += 1;
            }
        }
        let roots = cutter.clusters.externals(Incoming).collect();
        cutter.release(roots);
        cutter
    }

    /// One that fits in a single slice now, or else the one with the most that is ready.
    fn best_group(&self) -> Option<usize> {
        let is_free = |group: &&usize| self.waits_for_others.get(group).is_none_or(|&it| it == 0);
        let largest = || {
            self.ready
                .keys()
                .rev()
                .max_by_key(|group| self.ready[group].len())
        };
        self.ready.keys().find(is_free).or_else(largest).copied()
    }

    fn take(&mut self, group: usize) -> Option<NodeIndex> {
        let ready = self.ready.get_mut(&group)?;
        let (_, cluster) = ready.pop_first()?;
        if ready.is_empty() {
            self.ready.remove(&group);
        }
        Some(cluster)
    }

    /// Makes a cut of `first`, and of as much of its group as is ready and fits.
    fn fill(&mut self, first: NodeIndex) {
        self.cuts.push(Cut::default());
        let group = self.clusters[first].group.unwrap_or_default();
        let mut files = HashSet::new();
        let mut next = Some(first);
        while let Some(cluster) = next {
            files.extend(self.paths(cluster));
            self.place(cluster);
            let fits = |&(_, cluster): &(usize, NodeIndex)| {
                let more = self
                    .paths(cluster)
                    .into_iter()
                    .filter(|it| !files.contains(it));
                files.len() + more.count() <= self.max_files
            };
            let oldest = self.ready.get(&group).and_then(BTreeSet::first);
            next = if oldest.is_some_and(fits) {
                self.take(group)
            } else {
                None
            };
        }
    }

    fn paths(&self, cluster: NodeIndex) -> HashSet<&'a RepoPath> {
        let pieces = self.clusters[cluster].pieces.iter();
        pieces
            .flat_map(|&piece| &self.pieces[piece].paths)
            .collect()
    }

    /// Adds the cluster to the last cut.
    fn place(&mut self, cluster: NodeIndex) {
        let position = self.cuts.len() - 1;
        let cut = &mut self.cuts[position];
        cut.pieces.extend(&self.clusters[cluster].pieces);
        cut.joined = cut.joined.take().or(self.clusters[cluster].joined.clone());
        for edge in self.clusters.edges_directed(cluster, Incoming) {
            let earlier = self.placed_in[edge.source().index()].iter();
            for (&needed, why) in earlier
                .filter(|it| **it != position)
                .zip(edge.weight().iter().cycle())
            {
                cut.needs.entry(needed).or_insert_with(|| why.clone());
            }
        }
        self.placed_in[cluster.index()].insert(position);
        let freed = self.leave(cluster);
        self.release(freed);
    }

    /// Returns the clusters that waited only for this one.
    fn leave(&mut self, cluster: NodeIndex) -> Vec<NodeIndex> {
        let mut freed = Vec::new();
        for next in self.clusters.neighbors_directed(cluster, Outgoing) {
            let group = self.clusters[next].group;
            if let Some(group) = group.filter(|_| group != self.clusters[cluster].group) {
                self.waits_for_others
                    .entry(group)
                    .and_modify(|count| *count -= 1);
            }
            self.waits_for[next.index()] -= 1;
            freed.extend((self.waits_for[next.index()] == 0).then_some(next));
        }
        freed
    }

    /// Takes clusters that wait for nothing.
    fn release(&mut self, mut clusters: Vec<NodeIndex>) {
        while let Some(cluster) = clusters.pop() {
            let Cluster {
                pieces,
                group,
                is_in_a_slice,
                ..
            } = &self.clusters[cluster];
            if let (Some(&oldest), Some(group)) = (pieces.first(), group) {
                let queue = match is_in_a_slice {
                    true => &mut self.ready_slices,
                    false => self.ready.entry(*group).or_default(),
                };
                queue.insert((oldest, cluster));
            } else {
                let before = self.clusters.neighbors_directed(cluster, Incoming);
                let cuts = before
                    .flat_map(|it| &self.placed_in[it.index()])
                    .copied()
                    .collect();
                self.placed_in[cluster.index()] = cuts;
                clusters.extend(self.leave(cluster));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cuts_of(
        pieces: &[(usize, Option<usize>)],
        edges: &[(usize, usize)],
        max_files: usize,
    ) -> Vec<Cut> {
        let piece = |(at, &(group, slice)): (usize, &(usize, Option<usize>))| Piece {
            group,
            paths: [RepoPath::new(at.to_string())].into(),
            slice,
        };
        let pieces: Vec<_> = pieces.iter().enumerate().map(piece).collect();
        let mut needs = Needs::new();
        pieces.iter().for_each(|_| _ = needs.add_node(()));
        let why = Some(Dependence::Conflict { paths: Vec::new() });
        needs.extend_with_edges(
            edges
                .iter()
                .map(|&(a, b)| (a as u32, b as u32, why.clone())),
        );
        cut(&pieces, &needs, max_files)
    }

    fn members(cuts: &[Cut]) -> Vec<Vec<usize>> {
        cuts.iter().map(|cut| cut.pieces.clone()).collect()
    }

    #[test]
    fn a_group_is_split_only_by_size_or_around_another_group() {
        let new = |groups: &[usize]| Vec::from_iter(groups.iter().map(|&group| (group, None)));
        assert_eq!(
            members(&cuts_of(&new(&[0, 1, 0]), &[(1, 2)], 9)),
            [vec![1], vec![0, 2]]
        );
        assert_eq!(
            members(&cuts_of(&new(&[0, 0, 0]), &[], 2)),
            [vec![0, 1], vec![2]]
        );
        assert_eq!(
            members(&cuts_of(&new(&[0, 1, 0]), &[(0, 1), (1, 2)], 9)),
            [[0], [1], [2]]
        );
    }

    #[test]
    fn a_slice_keeps_its_pieces_and_is_joined_with_one_that_it_needs_and_that_needs_it() {
        let pieces = [(0, Some(0)), (1, Some(1)), (1, Some(0))];
        assert_eq!(members(&cuts_of(&pieces, &[], 1)), [vec![0, 2], vec![1]]);
        let joined = cuts_of(&pieces, &[(0, 1), (1, 2)], 1);
        assert!(joined.len() == 1 && joined[0].joined.is_some());
    }

    proptest! {
        #[test]
        fn each_piece_is_placed_once_and_after_all_that_it_needs(
            pieces in prop::collection::vec((0..3_usize, prop::option::of(0..3_usize)), 8),
            edges in prop::collection::vec((0..10_usize, 0..10_usize), 0..12),
        ) {
            let cuts = cuts_of(&pieces, &edges, 3);
            let mut all = members(&cuts).concat();
            all.sort_unstable();
            prop_assert_eq!(all, Vec::from_iter(0..8));
            let place = |piece: usize| cuts.iter().position(|cut| cut.pieces.contains(&piece));
            let through_a_group = edges.iter().flat_map(|&(a, group)| {
                edges.iter().filter(move |it| group >= 8 && it.0 == group).map(move |it| (a, it.1))
            });
            for (a, b) in edges.iter().copied().chain(through_a_group) {
                if let (Some(a), Some(b)) = (place(a), place(b)) {
                    prop_assert!(a == b || (a < b && cuts[b].needs.contains_key(&a)));
                }
            }
        }
    }
}
