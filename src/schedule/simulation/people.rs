//! What people do during a run: rerun, submit, revert, and edit the plan. Between two runs, they sync.

use super::*;

impl World {
    /// The inputs that follow from someone's action, last first. Mostly none.
    pub(super) fn steer(&mut self, scheduler: &mut Scheduler) -> Vec<Input> {
        if self.requests_left == 0 || self.below(8) > 0 {
            return Vec::new();
        }
        self.requests_left -= 1;
        self.is_steered = true;
        let unit = self.below(self.saved.len());
        let requests = match self.below(8) {
            7 => {
                let feedback = vec![crate::model::Feedback {
                    pull: 1,
                    round: 1,
                    id: "comment".to_owned(),
                    text: "Rename this.".to_owned(),
                }];
                vec![(unit, Request::Fix { feedback })]
            }
            0 => {
                let message = (self.below(2) == 0).then(|| "a hint".to_owned());
                vec![(
                    unit,
                    Request::Rerun {
                        worker: None,
                        message,
                    },
                )]
            }
            1 => {
                let change = Change {
                    base: scheduler.target().clone(),
                    commit: self.new_commit(),
                };
                vec![(unit, Request::Submit { change })]
            }
            2 => vec![self.revert(unit)],
            3 => self
                .with_dependants(unit)
                .into_iter()
                .map(|unit| self.revert(unit))
                .collect(),
            4 => return self.git_revert(unit),
            5 => self.allow_scope_miss(scheduler),
            _ => {
                self.add_unit(unit);
                scheduler.replan(self.spec.clone(), self.saved.clone());
                Vec::new()
            }
        };
        vec![Input::Requests(requests)]
    }

    fn revert(&mut self, unit: UnitIx) -> (UnitIx, Request) {
        let change = Change {
            base: self.new_commit(),
            commit: self.new_commit(),
        };
        let poisoned = self.unlucky(1).then(|| change.clone());
        self.poisoned.extend(poisoned);
        let history = &self.commits[&self.target];
        let position = history
            .iter()
            .rposition(|entry| entry.unit == unit)
            .unwrap_or(0);
        let revert = Revert {
            undo: vec![Undo { change, position }],
            note: None,
        };
        let commit = self.saved[unit].commit.clone();
        (unit, Request::Revert { commit, revert })
    }

    fn with_dependants(&self, unit: UnitIx) -> BTreeSet<UnitIx> {
        let direct = (0..self.saved.len()).filter(|&other| self.needs(other).contains(&unit));
        direct
            .flat_map(|other| self.with_dependants(other))
            .chain([unit])
            .collect()
    }

    fn git_revert(&mut self, unit: UnitIx) -> Vec<Input> {
        let mut entries = self.commits[&self.target].clone();
        let is_needed = |other: UnitIx| other != unit && self.saved[other].was_done();
        if !invariants::is_merged(&entries, unit)
            || self.with_dependants(unit).into_iter().any(is_needed)
        {
            return Vec::new();
        }
        self.seen.insert("git revert");
        self.target = self.new_commit();
        entries.push(Entry {
            unit,
            change: None,
            reopens: false,
            commit: self.target.clone(),
        });
        self.commits.insert(self.target.clone(), entries);
        vec![Input::TargetMoved(self.target.clone(), self.on_target())]
    }

    /// Now and then, reopens a unit that has landed.
    pub(super) fn sync(&mut self) {
        let unit = self.below(self.saved.len());
        let mut entries = self.commits[&self.target].clone();
        if self.requests_left == 0 || !invariants::is_merged(&entries, unit) {
            return;
        }
        self.requests_left -= 1;
        self.is_steered = true;
        self.target = self.new_commit();
        entries.push(Entry {
            unit,
            change: None,
            reopens: true,
            commit: self.target.clone(),
        });
        self.commits.insert(self.target.clone(), entries);
    }

    /// Widens the contract of a unit that strayed from it, and asks for a rerun.
    fn allow_scope_miss(&mut self, scheduler: &mut Scheduler) -> Vec<(UnitIx, Request)> {
        let Some(unit) = self.saved.iter().position(|unit| unit.scope_miss.is_some()) else {
            return Vec::new();
        };
        let mut spec = self.spec.clone();
        spec.units[unit].allows_scope_miss = true;
        scheduler.replan(spec, self.saved.clone());
        vec![(
            unit,
            Request::Rerun {
                worker: None,
                message: None,
            },
        )]
    }

    /// A new last unit, which needs `needed`.
    fn add_unit(&mut self, needed: UnitIx) {
        self.seen.insert("added unit");
        let new = self.saved.len();
        for edge in &mut self.spec.edges {
            edge.first += usize::from(edge.first >= new);
            edge.then += usize::from(edge.then >= new);
        }
        self.spec.edges.push(Edge {
            first: needed,
            then: new,
            blocks: true,
        });
        self.spec.nodes += 1;
        self.spec.units.push(UnitSpec {
            id: UnitId::new(format!("u{new}")),
            ..self.spec.units[needed].clone()
        });
        self.saved.push(Progress::new(ContractHash::new("hash")));
    }

    /// The last that the target says of each unit.
    pub(super) fn on_target(&self) -> Vec<(UnitIx, OnTarget)> {
        let standing = |entry: &Entry| match entry.change {
            Some(_) => OnTarget::Merged {
                commit: entry.commit.clone(),
                contract: ContractHash::new("hash"),
            },
            None if entry.reopens => OnTarget::Reopened {
                by: entry.commit.clone(),
            },
            None => OnTarget::Reverted {
                by: entry.commit.clone(),
            },
        };
        let entries = self.commits[&self.target].iter();
        let last: BTreeMap<_, _> = entries.map(|entry| (entry.unit, standing(entry))).collect();
        last.into_iter().collect()
    }
}
