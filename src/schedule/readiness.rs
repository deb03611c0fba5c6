//! How far each node's dependencies have come, kept up to date at a cost that follows the change.

use super::Spec;

/// How far along a unit's work is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Waiting,
    /// Passed Stage A.
    Checked,
    Queued,
    Landed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NodeRole {
    At(Level),
    Done,
    /// Blocks those that need it. Those that only take turns with it still wait for the units before it.
    Failed,
    /// Not part of this run.
    Skipped,
    /// Stands for the nodes before it.
    Group,
}

pub(super) struct InputChange {
    pub node: usize,
    /// Work that the node could have started on is gone.
    pub undermined: bool,
}

pub(super) struct Readiness {
    nodes: Vec<Node>,
}

struct Node {
    role: NodeRole,
    /// What dependants last heard.
    told: Output,
    /// How many dependencies are at each level.
    inputs: [u32; 4],
    failed_inputs: u32,
    before: Vec<Link>,
    after: Vec<Link>,
}

#[derive(Clone, Copy)]
struct Link {
    node: usize,
    blocks: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Output {
    level: Level,
    failed: bool,
}

const LEVELS: [Level; 4] = [Level::Waiting, Level::Checked, Level::Queued, Level::Landed];

impl Readiness {
    /// Every unit begins at `Waiting`.
    pub fn new(spec: &Spec) -> Self {
        let node = |index| Node {
            role: if index < spec.units.len() {
                NodeRole::At(Level::Waiting)
            } else {
                NodeRole::Group
            },
            told: Output {
                level: Level::Waiting,
                failed: false,
            },
            inputs: [0; 4],
            failed_inputs: 0,
            before: Vec::new(),
            after: Vec::new(),
        };
        let mut nodes: Vec<_> = (0..spec.nodes).map(node).collect();
        for edge in &spec.edges {
            nodes[edge.first].after.push(Link {
                node: edge.then,
                blocks: edge.blocks,
            });
            nodes[edge.then].before.push(Link {
                node: edge.first,
                blocks: edge.blocks,
            });
            nodes[edge.then].inputs[Level::Waiting as usize] += 1;
        }
        let mut readiness = Self { nodes };
        for group in spec.units.len()..spec.nodes {
            readiness.spread(group, &mut Vec::new());
        }
        readiness
    }

    /// Gives a node a new role, and returns the nodes whose input changed with it.
    pub fn set(&mut self, node: usize, role: NodeRole) -> Vec<InputChange> {
        let mut changes = Vec::new();
        // A failed unit looks landed to those that take turns with it, so they must first see its work go.
        let withdraws =
            role == NodeRole::Failed && matches!(self.nodes[node].role, NodeRole::At(_));
        for role in withdraws
            .then_some(NodeRole::At(Level::Waiting))
            .into_iter()
            .chain([role])
        {
            self.nodes[node].role = role;
            self.spread(node, &mut changes);
        }
        changes
    }

    /// The level of the node's slowest dependency.
    pub fn input(&self, node: usize) -> Level {
        self.nodes[node].input()
    }

    /// A unit that this one needs and that has failed.
    pub fn blocker(&self, mut node: usize) -> Option<usize> {
        while self.nodes[node].failed_inputs > 0 {
            node = self.nodes[node]
                .before
                .iter()
                .find(|link| link.blocks && self.nodes[link.node].told.failed)?
                .node;
            if self.nodes[node].role == NodeRole::Failed {
                return Some(node);
            }
        }
        None
    }

    /// The units that need this one, directly or through a group.
    pub fn dependants(&self, node: usize) -> Vec<usize> {
        let mut found = Vec::new();
        for link in self.nodes[node].after.iter().filter(|link| link.blocks) {
            match self.nodes[link.node].role {
                NodeRole::Group => found.extend(self.dependants(link.node)),
                _ => found.push(link.node),
            }
        }
        found
    }

    /// The units before this one, near or far, whose work exists but has not landed.
    pub fn unlanded_before(&self, node: usize) -> Vec<usize> {
        let mut seen = std::collections::BTreeSet::new();
        let mut to_visit = vec![node];
        while let Some(node) = to_visit.pop() {
            if self.input(node) < Level::Landed {
                let unlanded = self.nodes[node]
                    .before
                    .iter()
                    .filter(|link| self.nodes[link.node].told.level < Level::Landed);
                to_visit.extend(
                    unlanded
                        .map(|link| link.node)
                        .filter(|&earlier| seen.insert(earlier)),
                );
            }
        }
        seen.into_iter()
            .filter(|&earlier| matches!(self.nodes[earlier].role, NodeRole::At(_)))
            .collect()
    }

    fn spread(&mut self, from: usize, changes: &mut Vec<InputChange>) {
        let mut to_visit = vec![from];
        while let Some(index) = to_visit.pop() {
            let old = self.nodes[index].told;
            let new = self.nodes[index].output();
            if old == new {
                continue;
            }
            self.nodes[index].told = new;
            for link in self.nodes[index].after.clone() {
                let dependant = &mut self.nodes[link.node];
                let level = dependant.input();
                let blocked = dependant.failed_inputs > 0;
                dependant.inputs[old.level as usize] -= 1;
                dependant.inputs[new.level as usize] += 1;
                if link.blocks {
                    dependant.failed_inputs =
                        dependant.failed_inputs + u32::from(new.failed) - u32::from(old.failed);
                }
                if (level, blocked) != (dependant.input(), dependant.failed_inputs > 0) {
                    let undermined = level >= Level::Checked && dependant.input() < Level::Checked;
                    changes.push(InputChange {
                        node: link.node,
                        undermined,
                    });
                    to_visit.push(link.node);
                }
            }
        }
    }
}

impl Node {
    fn input(&self) -> Level {
        LEVELS
            .into_iter()
            .find(|&level| self.inputs[level as usize] > 0)
            .unwrap_or(Level::Landed)
    }

    fn output(&self) -> Output {
        let (level, failed) = match self.role {
            NodeRole::At(level) => (level.min(self.input()), false),
            NodeRole::Done => (Level::Landed, false),
            NodeRole::Failed => (self.input(), true),
            NodeRole::Skipped => (self.input(), false),
            NodeRole::Group => (self.input(), self.failed_inputs > 0),
        };
        Output { level, failed }
    }
}
