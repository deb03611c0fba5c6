//! The merge queue: who goes to the gate, when, and what follows from its answer.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::bisect::Bisection;
use super::readiness::Level;
use super::{Effect, GateOrder, Halt, Landing, Scheduler, UnitIx, after};
use crate::model::{
    Chain, CommitId, Event, Failure, GateEnding, GatePurpose, GateResult, OnTarget, Progress,
    Stage, State, millis,
};

#[derive(Default)]
pub(super) struct Queue {
    /// Approved units whose dependencies are ahead of them or landed, in order of arrival.
    line: BTreeMap<u64, UnitIx>,
    tickets: BTreeMap<UnitIx, u64>,
    next_ticket: u64,
    /// Units that are to be taken off the target.
    pub reverts: BTreeSet<UnitIx>,
    /// Units that the gate sent back. Their redo must start on top of what they clashed with.
    pub held: BTreeSet<UnitIx>,
    /// Someone else has moved the target, and no gate has looked at it since.
    pub target_unproven: bool,
    pub gate: Gate,
    /// The units at the gate.
    pub batch: Vec<UnitIx>,
    /// When the gate's current run began, what it is for, and on how many units.
    run: Option<(Timestamp, GatePurpose, usize)>,
    /// When the last passing gate ended, and how long it took.
    last_pass: Option<(Timestamp, Duration)>,
    /// The gate has been told to stop for a larger batch. If it finishes first, its answer still holds.
    overtaken: bool,
    /// How many units were ahead of the last culprit. They land first, while the rest may hold another culprit.
    pub cleared: Option<usize>,
    pub inconclusive_bisections: u32,
}

#[derive(Default)]
pub(super) enum Gate {
    #[default]
    Idle,
    Running,
    Bisecting(Bisection),
    Reverting,
    /// Told to stop; its answer is of no use.
    Aborting,
    Landing {
        tip: CommitId,
        commits: Vec<Option<CommitId>>,
    },
}

/// While units wait for a worker or for Stage A, the gate rests for this many times its last run: a share of a sixth.
const REST_WITH_BACKLOG: u32 = 5;
/// The first gates are short only because so little has landed.
const SHORTEST_REST: Duration = Duration::from_secs(3);

impl Queue {
    pub fn is_idle(&self) -> bool {
        matches!(self.gate, Gate::Idle)
    }

    /// `moves` has each unit's new position. The line forms again as the units are settled.
    pub fn renumber(&mut self, moves: &[Option<UnitIx>]) {
        self.line.clear();
        self.tickets.clear();
        self.reverts.clear();
        self.held = self.held.iter().filter_map(|&unit| moves[unit]).collect();
        self.batch = self.batch.iter().filter_map(|&unit| moves[unit]).collect();
    }
}

impl Scheduler {
    pub(super) fn sort_into_queue(&mut self, unit: UnitIx) {
        let belongs = self.state(unit) == State::Queued
            && self.spec.units[unit].wanted
            && self.readiness.input(unit) >= Level::Queued;
        let queue = &mut self.queue;
        if self.units[unit].progress.revert.is_some() {
            queue.reverts.insert(unit);
        } else {
            queue.reverts.remove(&unit);
        }
        if belongs && !queue.tickets.contains_key(&unit) {
            queue.next_ticket += 1;
            queue.tickets.insert(unit, queue.next_ticket);
            queue.line.insert(queue.next_ticket, unit);
        } else if !belongs && let Some(ticket) = queue.tickets.remove(&unit) {
            queue.line.remove(&ticket);
            if queue.batch.contains(&unit) {
                self.abort_gate();
            }
        }
    }

    fn next_batch(&self) -> Box<dyn Iterator<Item = UnitIx> + '_> {
        let in_plan_order = self.open_units();
        match self.spec.merge_in_plan_order {
            true => Box::new(
                in_plan_order
                    .take_while(|unit| self.queue.tickets.contains_key(unit))
                    .take(self.spec.batch),
            ),
            false => Box::new(self.queue.line.values().copied().take(self.spec.batch)),
        }
    }

    fn gate_has_work(&self) -> bool {
        self.next_batch().next().is_some()
            || (self.queue.target_unproven && !self.queue.held.is_empty())
    }

    pub(super) fn start_gate(&mut self) {
        if matches!(self.queue.gate, Gate::Running) && self.queue.line.len() == self.open.len() {
            // Everything left is waiting. One gate for all of it ends sooner than this one and then another.
            if (self.queue.batch.len() + 1..=self.spec.batch).contains(&self.open.len())
                && !self.queue.overtaken
            {
                self.queue.overtaken = true;
                self.step.effects.push(Effect::StopGate);
            }
        }
        if !self.queue.is_idle() || !self.gate_has_work() {
            return;
        }
        match self.gate_rests_until().filter(|until| *until > self.now) {
            Some(until) => self.step.wake = Some(until),
            None => {
                let cleared = self.queue.cleared.take();
                self.queue.batch = self
                    .next_batch()
                    .take(cleared.unwrap_or(usize::MAX))
                    .collect();
                self.queue.gate = Gate::Running;
                self.queue.last_pass = None;
                self.queue.overtaken = cleared.is_some();
                self.order_gate(GatePurpose::Merge, self.queue.batch.len(), None, true);
            }
        }
    }

    /// Workers and Stage A never wait for the gate, so while they are busy a later, larger batch costs no time.
    fn gate_rests_until(&self) -> Option<Timestamp> {
        let (ended, took) = self.queue.last_pass?;
        let before_gate = [&self.lanes[Stage::Work], &self.lanes[Stage::Check]];
        let is_busy = before_gate.iter().any(|lane| lane.running > 0);
        let someone_waits = !self.queue.held.is_empty() || !self.lanes.awaiting_turn.is_empty();
        if !is_busy || someone_waits || self.queue.line.len() >= self.spec.batch {
            return None;
        }
        let rest = if before_gate.iter().any(|lane| lane.has_backlog()) {
            took.saturating_mul(REST_WITH_BACKLOG).max(SHORTEST_REST)
        } else {
            took
        };
        Some(after(ended, rest))
    }

    /// Sends the first `units` of the batch to the gate.
    pub(super) fn order_gate(
        &mut self,
        purpose: GatePurpose,
        units: usize,
        only: Option<Vec<Chain>>,
        doubt_failures: bool,
    ) {
        let change = |&unit: &UnitIx| {
            Some((
                unit,
                self.units[unit].progress.candidate.as_ref()?.change.clone(),
            ))
        };
        let batch = self
            .queue
            .batch
            .iter()
            .take(units)
            .filter_map(change)
            .collect();
        let order = GateOrder {
            purpose,
            onto: self.target.clone(),
            batch,
            only,
            doubt_failures,
        };
        self.send_to_gate(order, units);
    }

    pub(super) fn send_to_gate(&mut self, order: GateOrder, units: usize) {
        let purpose = order.purpose;
        self.queue.run = Some((self.now, purpose, units));
        self.step.events.push(Event::GateStarted { purpose, units });
        self.step.effects.push(Effect::Gate(order));
    }

    pub(super) fn abort_gate(&mut self) {
        if matches!(
            self.queue.gate,
            Gate::Running | Gate::Bisecting(_) | Gate::Reverting
        ) {
            self.queue.gate = Gate::Aborting;
            self.queue.batch.clear();
            self.step.effects.push(Effect::StopGate);
        }
    }

    pub(super) fn gate_ended(&mut self, ending: GateEnding) {
        let Some((started, purpose, units)) = self.queue.run.take() else {
            return;
        };
        let took = Duration::try_from(self.now.duration_since(started)).unwrap_or_default();
        let result = match ending {
            GateEnding::Passed { .. } => GateResult::Passed,
            GateEnding::Conflict { .. } => GateResult::Conflict,
            GateEnding::Failed(_) => GateResult::Failed,
            GateEnding::Stopped => GateResult::Cancelled,
        };
        self.step.events.push(Event::GateEnded {
            purpose,
            units,
            result,
            millis: millis(took),
        });

        match (std::mem::take(&mut self.queue.gate), ending) {
            (Gate::Running, GateEnding::Passed { tip, commits }) => {
                let was_cut_short = self.queue.overtaken && units < self.queue.line.len();
                self.queue.last_pass = (!was_cut_short).then_some((self.now, took));
                self.step.effects.push(Effect::Land {
                    from: self.target.clone(),
                    to: tip.clone(),
                });
                self.queue.gate = Gate::Landing { tip, commits };
            }
            (Gate::Running, GateEnding::Conflict { position, paths }) => {
                self.send_back(position, Failure::Conflict { paths }, false)
            }
            (Gate::Reverting, ending) => self.revert_gate_ended(ending),
            _ if self.is_halted(Halt::Freeze) => {}
            (Gate::Running, GateEnding::Failed(broken)) => self.begin_bisection(broken),
            (Gate::Bisecting(bisection), GateEnding::Passed { .. }) => {
                self.bisect(bisection, Vec::new())
            }
            (Gate::Bisecting(bisection), GateEnding::Failed(broken)) => {
                self.bisect(bisection, broken)
            }
            _ => {}
        }
        if self.queue.is_idle() {
            self.queue.batch.clear();
        }
    }

    pub(super) fn send_back(&mut self, position: usize, failure: Failure, may_count: bool) {
        if let Some(&unit) = self.queue.batch.get(position) {
            self.queue.held.insert(unit);
            self.fail(unit, failure, may_count);
        }
    }

    pub(super) fn landed(&mut self, landing: Landing) {
        let gate = std::mem::take(&mut self.queue.gate);
        let batch = std::mem::take(&mut self.queue.batch);
        let (Gate::Landing { tip, commits }, Landing::Done) = (gate, landing) else {
            return;
        };
        let moved = tip != self.target;
        // A revert may have several commits for one unit. The last one counts.
        let last_commits: BTreeMap<_, _> = batch.iter().copied().zip(commits).collect();
        for &unit in &batch {
            let commit = last_commits.get(&unit).cloned().flatten();
            if self.queue.reverts.contains(&unit) {
                let by = commit.unwrap_or_else(|| tip.clone());
                self.found_on_target([(unit, OnTarget::Reverted { by })]);
            } else {
                self.merged(unit, commit);
            }
        }
        self.step.events.extend(moved.then(|| Event::TargetMoved {
            commit: tip.clone(),
            units: last_commits.len(),
        }));
        self.target = tip;
        self.queue.inconclusive_bisections = 0;
        self.queue.target_unproven = false;
        self.release_held();
    }

    /// `commit` is none if the unit changed nothing.
    fn merged(&mut self, unit: UnitIx, commit: Option<CommitId>) {
        let progress = &mut self.units[unit].progress;
        let commit = commit.or(progress.commit.take());
        *progress = Progress {
            spent: progress.spent,
            candidate: progress.candidate.take(),
            rerun: progress.rerun,
            commit,
            ..progress.cleared()
        };
        let state = progress.done_state();
        self.enter(unit, state, None);
    }

    pub(super) fn target_moved(&mut self, commit: CommitId) {
        self.target = commit;
        self.queue.target_unproven = true;
        self.abort_gate();
    }

    pub(super) fn release_held_if_nothing_can_land(&mut self) {
        if !self.queue.held.is_empty() && self.queue.is_idle() && !self.gate_has_work() {
            self.release_held();
            self.settle();
        }
    }

    fn release_held(&mut self) {
        let held = std::mem::take(&mut self.queue.held);
        self.unsettle(held);
    }
}
