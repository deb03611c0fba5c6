//! The plan's graph as the page needs it: in layers, with the chain that the run waited for.

use jiff::Timestamp;
use petgraph::algo::toposort;
use petgraph::graphmap::DiGraphMap;

use crate::report::data::history::History;

/// Nodes count the units first. Any further one stands for a group of them.
pub struct Order {
    /// What each node comes directly after.
    pub before: Vec<Vec<usize>>,
    /// The most units in any chain that leads to each node.
    pub depths: Vec<usize>,
    units: usize,
    /// The nodes that have an edge, each after all that it needs.
    sorted: Vec<usize>,
}

impl Order {
    pub fn new(units: usize, edges: &[(usize, usize)]) -> Self {
        let nodes = edges
            .iter()
            .map(|&(first, then)| first.max(then) + 1)
            .fold(units, usize::max);
        let graph = DiGraphMap::<usize, ()>::from_edges(edges);
        let mut before = vec![Vec::new(); nodes];
        graph
            .all_edges()
            .for_each(|(first, then, ())| before[then].push(first));
        let sorted = toposort(&graph, None).unwrap_or_default();
        let mut depths = vec![0; nodes];
        for &node in &sorted {
            let through = before[node]
                .iter()
                .map(|&first| depths[first] + usize::from(first < units));
            depths[node] = through.max().unwrap_or(0);
        }
        Self {
            before,
            depths,
            units,
            sorted,
        }
    }

    /// The unit that finished last, the one of its dependencies that finished last, and so on, first to last.
    pub fn critical_path(&self, histories: &[History]) -> Vec<usize> {
        let mut ends: Vec<_> = histories.iter().map(end).collect();
        ends.resize(self.before.len(), None);
        for &group in self.sorted.iter().filter(|&&node| node >= self.units) {
            ends[group] = self.before[group]
                .iter()
                .map(|&member| ends[member])
                .max()
                .flatten();
        }
        let latest = |nodes: &mut dyn Iterator<Item = usize>| {
            nodes
                .filter(|&node| ends[node].is_some())
                .max_by_key(|&node| ends[node])
        };
        let last = latest(&mut (0..self.units));
        let chain =
            std::iter::successors(last, |&node| latest(&mut self.before[node].iter().copied()));
        let mut path: Vec<_> = chain
            .take(self.before.len())
            .filter(|&node| node < self.units)
            .collect();
        path.reverse();
        path
    }
}

fn end(history: &History) -> Option<Timestamp> {
    let run = history.tries.last()?.stages.last()?;
    run.started
        .checked_add(std::time::Duration::from_millis(run.millis))
        .ok()
}
