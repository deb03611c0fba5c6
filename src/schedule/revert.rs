//! Takes units off the target. All the reverts that wait go to the gate together, ahead of the merge queue.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::queue::Gate;
use super::{Effect, GateOrder, Scheduler, UnitIx};
use crate::model::{CommitId, Failure, GateEnding, GatePurpose, OnTarget, Reason, Revert, State};

impl Scheduler {
    /// `commit` is the unit's as the asker saw it. A rerun may have landed another since.
    pub(super) fn queue_revert(&mut self, unit: UnitIx, commit: Option<CommitId>, revert: Revert) {
        let state = self.state(unit);
        if state.is_done() && self.units[unit].progress.commit == commit {
            self.withdraw_revert(unit);
            self.units[unit].progress.revert = Some(revert);
            self.enter(unit, state, Some(Reason::Reverting));
        }
    }

    pub(super) fn withdraw_revert(&mut self, unit: UnitIx) {
        if self.units[unit].progress.revert.take().is_some()
            && matches!(self.queue.gate, Gate::Reverting)
        {
            self.abort_gate();
        }
    }

    /// The gate must be idle.
    pub(super) fn start_revert_gate(&mut self) {
        while let Some((unit, dependant)) = self.overtaken_revert() {
            let by = self.id(dependant).clone();
            self.refuse_revert(unit, Reason::RevertOvertaken { by });
            self.settle();
        }
        let mut undo = Vec::new();
        for &unit in &self.queue.reverts {
            let steps = self.units[unit]
                .progress
                .revert
                .iter()
                .flat_map(|revert| &revert.undo);
            undo.extend(steps.map(|step| (Reverse(step.position), unit, step.change.clone())));
        }
        if undo.is_empty() {
            return;
        }
        undo.sort();
        let batch: Vec<_> = undo
            .into_iter()
            .map(|(_, unit, change)| (unit, change))
            .collect();
        self.queue.batch = batch.iter().map(|(unit, _)| *unit).collect();
        self.queue.gate = Gate::Reverting;
        let order = GateOrder {
            purpose: GatePurpose::Revert,
            onto: self.target.clone(),
            batch,
            only: None,
            doubt_failures: true,
        };
        self.send_to_gate(order, self.queue.reverts.len());
    }

    /// A unit that is to be reverted, and one that depends on it and is to stay.
    fn overtaken_revert(&self) -> Option<(UnitIx, UnitIx)> {
        let stays = |&dependant: &UnitIx| {
            let progress = &self.units[dependant].progress;
            progress.was_done() && progress.revert.is_none()
        };
        self.queue.reverts.iter().find_map(|&unit| {
            let dependant = self.readiness.dependants(unit).into_iter().find(stays)?;
            Some((unit, dependant))
        })
    }

    pub(super) fn revert_gate_ended(&mut self, ending: GateEnding) {
        let failure = match ending {
            GateEnding::Passed { tip, commits } => {
                self.step.effects.push(Effect::Land {
                    from: self.target.clone(),
                    to: tip.clone(),
                });
                self.queue.gate = Gate::Landing { tip, commits };
                return;
            }
            GateEnding::Conflict { paths, .. } => Failure::Conflict { paths },
            GateEnding::Failed(broken) => {
                let Some(broken) = broken.into_iter().next() else {
                    return;
                };
                Failure::Gate {
                    failed: broken.failed,
                    owner: broken.chain.owner,
                    outside_outputs: Vec::new(),
                }
            }
            GateEnding::Stopped => return,
        };
        let units: BTreeSet<_> = self.queue.batch.iter().copied().collect();
        for unit in units {
            let failure = Box::new(failure.clone());
            self.refuse_revert(unit, Reason::RevertFailed { failure });
        }
    }

    fn refuse_revert(&mut self, unit: UnitIx, reason: Reason) {
        self.units[unit].progress.revert = None;
        self.enter(unit, self.state(unit), Some(reason));
        self.a_request_failed = true;
    }

    /// The target's commits are the truth, whoever made them.
    pub(super) fn found_on_target(&mut self, found: impl IntoIterator<Item = (UnitIx, OnTarget)>) {
        for (unit, on_target) in found {
            let Some(corrected) = self.units[unit].progress.corrected(&on_target) else {
                continue;
            };
            self.abandon(unit);
            // Dependants that have started on its work must first see that work go.
            self.enter(unit, State::Pending, None);
            let state = corrected.state;
            let reason = corrected.reason.clone();
            self.units[unit].progress = corrected;
            self.enter(unit, state, reason);
        }
    }
}
