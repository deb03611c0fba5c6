//! Takes in an edited plan in the middle of a run.

use std::collections::HashMap;

use super::order::Order;
use super::readiness::Readiness;
use super::streak::Streak;
use super::{Scheduler, Spec, Unit, UnitIx};
use crate::model::{Progress, State};

impl Scheduler {
    /// Replaces the units and their order with those of `spec`, and starts nothing. `saved` has a record for each
    /// of its units, and is used for the new ones. A unit that `spec` lacks must have no work under way.
    ///
    /// Positions change, so inputs that were made for the old plan are void.
    pub fn replan(&mut self, spec: Spec, saved: Vec<Progress>) {
        let positions: HashMap<_, _> = spec
            .units
            .iter()
            .zip(0..)
            .map(|(unit, at)| (&unit.id, at))
            .collect();
        let moves: Vec<Option<UnitIx>> = self
            .spec
            .units
            .iter()
            .map(|unit| positions.get(&unit.id).copied())
            .collect();

        let mut units: Vec<_> = saved.into_iter().map(Unit::new).collect();
        self.step.changed = (0..units.len()).collect();
        for (from, unit) in std::mem::take(&mut self.units).into_iter().enumerate() {
            let Some(to) = moves[from] else { continue };
            units[to] = unit;
            if to == from {
                self.step.changed.remove(&to);
            }
        }
        self.units = units;
        self.spec.units = spec.units;
        self.spec.nodes = spec.nodes;
        self.spec.edges = spec.edges;
        self.spec.may_change = spec.may_change;
        self.spec.agents = spec.agents;

        self.order = Order::new(&self.spec);
        self.readiness = Readiness::new(&self.spec);
        self.open.clear();
        self.agents.add_new(&self.spec);
        self.lanes.clear(&self.spec);
        self.turns.renumber(&moves);
        self.queue.renumber(&moves);
        if matches!(self.streak, Streak::Going { .. }) {
            self.streak = Streak::NotBegun;
        }

        self.place_all();
        for unit in 0..self.units.len() {
            if !self.state(unit).is_under_way() && !self.is_running(unit) {
                self.resume(unit);
            }
        }
        self.settle();
        if !self.batch_is_in_order() {
            self.abort_gate();
        }
    }

    /// Whether each unit that is being merged still has all that it needs ahead of it.
    fn batch_is_in_order(&self) -> bool {
        let batch = &self.queue.batch;
        batch.iter().enumerate().all(|(position, &unit)| {
            let needs = self.readiness.unlanded_before(unit);
            let is_ready = self.state(unit) == State::Queued
                && needs
                    .iter()
                    .all(|needed| batch[..position].contains(needed));
            is_ready || self.queue.reverts.contains(&unit)
        })
    }
}
