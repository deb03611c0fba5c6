//! Adds those inferred edges that close no cycle.
//!
//! Thousands of units may read what thousands of others write, so edges are wished for between parties
//! of units, and a party of several becomes one node.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::{Builder, Reason};

#[derive(Default)]
pub struct Wishes {
    /// Each is sorted.
    parties: Vec<Vec<usize>>,
    /// The node that waits for a party, once there is one.
    nodes: HashMap<usize, usize>,
}

/// Every unit of one party should come before every unit of another.
#[derive(Clone)]
pub struct Link {
    pub firsts: usize,
    pub thens: usize,
    pub reason: Reason,
}

impl Wishes {
    pub fn party(&mut self, units: Vec<usize>) -> usize {
        self.parties.push(units);
        self.parties.len() - 1
    }

    pub fn members(&self, party: usize) -> &[usize] {
        &self.parties[party]
    }
}

impl Builder<'_> {
    /// Returns what was left out.
    pub(super) fn infer(&mut self, wishes: &mut Wishes, links: Vec<Link>) -> Vec<Link> {
        let (tangled, knots) = self.admit(wishes, links);
        // One link against an edge that is already there can tie a whole plan into a knot: a last unit
        // that may change anything, say. Without such links, the rest may come apart.
        let (mut contrary, rest) = self.split_contrary(wishes, tangled, &knots);
        let left_out = if contrary.is_empty() {
            rest
        } else {
            self.admit(wishes, rest).0
        };
        contrary.extend(left_out);
        contrary
    }

    /// Adds the edges that lie on no cycle. Returns the others, and the number of each node's knot.
    fn admit(&mut self, wishes: &mut Wishes, mut links: Vec<Link>) -> (Vec<Link>, Vec<usize>) {
        if links.is_empty() {
            return Default::default();
        }
        links.sort_by_key(|link| (link.thens, link.firsts));
        links.dedup_by_key(|link| (link.thens, link.firsts));
        // In the trial each party has a node after its units, and one before them.
        let base = self.graph.node_count();
        let (after, before) = (
            |party: usize| base + 2 * party,
            |party: usize| base + 2 * party + 1,
        );
        let spokes = wishes
            .parties
            .iter()
            .enumerate()
            .flat_map(|(party, units)| {
                units
                    .iter()
                    .flat_map(move |&unit| [(unit, after(party)), (before(party), unit)])
            });
        let wished = links
            .iter()
            .map(|link| (after(link.firsts), before(link.thens)));
        let knots = self
            .graph
            .components(2 * wishes.parties.len(), spokes.chain(wished));

        let (mut tangled, mut halves) = (Vec::new(), HashMap::new());
        let mut split = |wishes: &mut Wishes, party: usize, node: usize| {
            *halves.entry(node).or_insert_with(|| {
                let (within, without) = wishes.parties[party]
                    .iter()
                    .partition(|&&unit| knots[unit] == knots[node]);
                (wishes.party(within), wishes.party(without))
            })
        };
        for links in links.chunk_by(|a, b| a.thens == b.thens) {
            let (thens, reason) = (links[0].thens, &links[0].reason);
            let all: Vec<_> = links.iter().map(|link| link.firsts).collect();
            let is_tangled = |firsts: usize| knots[after(firsts)] == knots[before(thens)];
            if !all.iter().copied().any(is_tangled) {
                self.connect(wishes, &all, thens, reason);
                continue;
            }
            let (thens_within, thens_without) = split(wishes, thens, before(thens));
            let mut free = Vec::new();
            for &firsts in &all {
                if is_tangled(firsts) {
                    let (within, without) = split(wishes, firsts, after(firsts));
                    tangled.push(Link {
                        firsts: within,
                        thens: thens_within,
                        reason: reason.clone(),
                    });
                    free.push(without);
                } else {
                    free.push(firsts);
                }
            }
            self.connect(wishes, &all, thens_without, reason);
            self.connect(wishes, &free, thens_within, reason);
        }
        (tangled, knots)
    }

    /// The links that run against a path of the graph, and the others.
    fn split_contrary(
        &self,
        wishes: &Wishes,
        mut links: Vec<Link>,
        knots: &[usize],
    ) -> (Vec<Link>, Vec<Link>) {
        links.sort_by_key(|link| link.firsts);
        let (mut contrary, mut rest) = (Vec::new(), Vec::new());
        for links in links.chunk_by(|a, b| a.firsts == b.firsts) {
            let (mut open, mut earlier) =
                (wishes.members(links[0].firsts).to_vec(), HashSet::new());
            let is_in_all = |node: &usize| {
                links
                    .iter()
                    .all(|link| wishes.members(link.thens).binary_search(node).is_ok())
            };
            while let Some(node) = open
                .pop()
                .filter(|node| !(earlier.contains(node) && is_in_all(node)))
            {
                open.extend(
                    self.graph.firsts(node).filter(|&first| {
                        knots.get(first) == knots.get(node) && earlier.insert(first)
                    }),
                );
            }
            for link in links {
                let thens = wishes.members(link.thens);
                let is_contrary = match earlier.len() < thens.len() {
                    true => earlier.iter().any(|node| thens.binary_search(node).is_ok()),
                    false => thens.iter().any(|then| earlier.contains(then)),
                };
                if is_contrary {
                    &mut contrary
                } else {
                    &mut rest
                }
                .push(link.clone());
            }
        }
        (contrary, rest)
    }

    fn connect(&mut self, wishes: &mut Wishes, firsts: &[usize], thens: usize, reason: &Reason) {
        if wishes.members(thens).is_empty() {
            return;
        }
        let mut nodes = Vec::new();
        for &party in firsts {
            match &wishes.parties[party][..] {
                few @ ([] | [_]) => nodes.extend(few),
                many => nodes.push(
                    *wishes
                        .nodes
                        .entry(party)
                        .or_insert_with(|| self.join(many.to_vec())),
                ),
            }
        }
        let mut nodes = self.gathered(nodes);
        if nodes.len() > 1 && wishes.members(thens).len() > 1 {
            nodes = vec![self.graph.add_group(nodes.into_iter(), None)];
        }
        for &then in wishes.members(thens) {
            nodes
                .iter()
                .for_each(|&first| self.graph.add(first, then, reason.clone()));
        }
    }

    fn join(&mut self, units: Vec<usize>) -> usize {
        match self.gathered(units)[..] {
            [one] => one,
            ref several => self.graph.add_group(several.iter().copied(), None),
        }
    }

    /// `nodes`, each once, with all units of a `for_each` replaced by the node for the whole.
    fn gathered(&mut self, mut nodes: Vec<usize>) -> Vec<usize> {
        nodes.sort_unstable();
        nodes.dedup();
        let nodes: Vec<_> = nodes
            .into_iter()
            .map(|node| (self.for_each_of(node), node))
            .collect();
        let mut gathered = Vec::new();
        for run in nodes.chunk_by(|a, b| a.0 == b.0) {
            match run[0].0.filter(|&family| {
                run.len() > 1 && self.facts.families[family].units.len() == run.len()
            }) {
                Some(family) => gathered.push(self.whole(family)),
                None => gathered.extend(run.iter().map(|(_, node)| node)),
            }
        }
        gathered
    }
}
