//! What to do next, as a pure state machine: no I/O, no clock, no thread.
//!
//! The caller feeds [`Scheduler::step`] one [`Input`] at a time, saves what the step changed, and only then starts
//! its [`Effect`]s. A scheduler built from the saved [`Progress`] carries on where a crashed one stopped.

mod agents;
mod attempts;
mod bisect;
mod budget;
mod codemod;
mod contract_faults;
mod dispatch;
mod faults;
mod health;
mod lane;
mod messages;
mod order;
mod queue;
mod readiness;
mod replan;
mod requests;
mod revert;
#[cfg(test)]
mod simulation;
mod spec;
mod streak;
mod turns;

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

pub use messages::{Effect, GateOrder, Halt, Input, Landing, Request, StageEnding, Start, Step};
pub use spec::{AgentRule, Edge, MayChange, Spec, UnitIx, UnitSpec};

use crate::model::{
    AgentName, Assumed, CommitId, Event, Failure, Outcome, Progress, Reason, Reviewer, Spent,
    Stage, State, UnitId,
};
use agents::Agents;
use budget::Budget;
use faults::Faults;
use lane::Lanes;
use order::Order;
use queue::Queue;
use readiness::{Level, NodeRole, Readiness};
use streak::Streak;
use turns::Turns;

pub struct Scheduler {
    spec: Spec,
    order: Order,
    units: Vec<Unit>,
    readiness: Readiness,
    /// Units whose place must be worked out again, by rank, so that dependencies come first.
    unsettled: BTreeSet<(usize, UnitIx)>,
    /// The ranks of the wanted units that are neither done nor failed.
    open: BTreeSet<usize>,
    lanes: Lanes,
    turns: Turns,
    agents: Agents,
    queue: Queue,
    streak: Streak,
    target: CommitId,
    budget: Budget,
    halt: Option<(Halt, String)>,
    /// A rerun or revert failed. No unit's state shows this, since the unit is done as before.
    a_request_failed: bool,
    now: Timestamp,
    step: Step,
}

struct Unit {
    progress: Progress,
    running: Option<Running>,
    /// Work that it was built on has been withdrawn since it was last settled.
    undermined: bool,
    /// Its dependencies' changes do not apply together, so it waits until they have landed.
    needs_landed_base: bool,
    /// Where the target was when its last worker started in this run.
    started_on: Option<CommitId>,
    failed_reviews: u32,
    faults: Faults,
}

impl Unit {
    fn new(progress: Progress) -> Self {
        Self {
            progress,
            running: None,
            undermined: false,
            needs_landed_base: false,
            started_on: None,
            failed_reviews: 0,
            faults: Faults::default(),
        }
    }
}

struct Running {
    stage: Stage,
    agent: Option<AgentName>,
    /// The unit has moved on, and the result is of no use.
    abandoned: bool,
    /// A worker whose base has been withdrawn. It is paid for, so it may finish.
    stale: bool,
    /// It was picked from anywhere in line, to see whether its agent works at all.
    is_witness: bool,
    /// Some of what is left of the cost limit was held for other runs when it began.
    shares_budget: bool,
}

/// After this many reviews with no verdict, a unit waits for the next run.
const REVIEW_TRIES: u32 = 3;

impl Scheduler {
    /// `saved` has one record for each of the spec's units.
    pub fn new(
        spec: Spec,
        saved: Vec<Progress>,
        target: CommitId,
        spent: Spent,
        now: Timestamp,
    ) -> Self {
        let order = Order::new(&spec);
        let mut scheduler = Self {
            readiness: Readiness::new(&spec),
            units: saved.into_iter().map(Unit::new).collect(),
            unsettled: BTreeSet::new(),
            open: BTreeSet::new(),
            lanes: Lanes::new(&spec),
            turns: Turns::new(spec.jobs),
            agents: Agents::new(&spec),
            budget: Budget::new(&spec, spent),
            queue: Queue::default(),
            streak: Streak::default(),
            halt: None,
            a_request_failed: false,
            step: Step::default(),
            spec,
            order,
            target,
            now,
        };
        scheduler.place_all();
        for unit in 0..scheduler.units.len() {
            scheduler.resume(unit);
        }
        scheduler.resume_turns();
        scheduler.settle();
        scheduler
    }

    pub fn step(&mut self, now: Timestamp, input: Input) -> Step {
        self.now = now;
        match input {
            Input::Tick => {}
            Input::NobodyWatches => self.spec.wait_for_people = false,
            Input::Ended {
                unit,
                ending,
                change,
                usage,
            } => self.stage_ended(unit, ending, change, usage),
            Input::GateEnded(ending) => self.gate_ended(ending),
            Input::Landed(landing) => self.landed(landing),
            Input::TargetMoved(commit, found) => {
                self.target_moved(commit);
                self.found_on_target(found);
            }
            Input::Halt(halt, reason) => self.halt(halt, reason),
            Input::Requests(requests) => self.carry_out(requests),
        }
        self.settle();
        self.dispatch();
        std::mem::take(&mut self.step)
    }

    /// Takes requests without starting anything, as before a run or between two.
    pub fn prepare(&mut self, requests: impl IntoIterator<Item = (UnitIx, Request)>) -> Step {
        self.carry_out(requests);
        std::mem::take(&mut self.step)
    }

    pub fn progress(&self, unit: UnitIx) -> &Progress {
        &self.units[unit].progress
    }

    pub fn is_running(&self, unit: UnitIx) -> bool {
        self.units[unit].running.is_some()
    }

    /// Whether some wanted unit is neither done nor failed.
    pub fn has_work(&self) -> bool {
        !self.open.is_empty()
    }

    /// The wanted units that are neither done nor failed.
    pub fn open_units(&self) -> impl Iterator<Item = UnitIx> {
        self.open.iter().map(|&rank| self.order.unit_at(rank))
    }

    pub fn all_progress(&self) -> impl Iterator<Item = &Progress> {
        self.units.iter().map(|unit| &unit.progress)
    }

    pub fn id(&self, unit: UnitIx) -> &UnitId {
        &self.spec.units[unit].id
    }

    pub fn assumed(&self) -> Assumed {
        self.budget.assumed()
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    pub fn target(&self) -> &CommitId {
        &self.target
    }

    /// Notes which of the merged units that are being redone do not hold on the target. To be saved with `step`.
    pub fn set_lapsed(&mut self, lapsed: &[UnitIx], step: &mut Step) {
        for (unit, Unit { progress, .. }) in self.units.iter_mut().enumerate() {
            if std::mem::replace(&mut progress.lapsed, lapsed.contains(&unit)) != progress.lapsed {
                step.changed.insert(unit);
            }
        }
    }

    /// Gives a reopened unit's next worker the reason. To be saved with `step`.
    pub fn set_evidence(&mut self, unit: UnitIx, failure: Failure, step: &mut Step) {
        self.units[unit].progress.failure = Some(failure);
        step.changed.insert(unit);
    }

    /// The one function that changes a unit's state.
    fn enter(&mut self, unit: UnitIx, state: State, reason: Option<Reason>) {
        let progress = &mut self.units[unit].progress;
        progress.state = state;
        progress.reason = reason;
        self.step
            .events
            .push(Event::of_unit(&self.spec.units[unit].id, progress));
        self.step.changed.insert(unit);
        self.place(unit);
    }

    /// Fills an empty `readiness`, dependencies first.
    fn place_all(&mut self) {
        for unit in self.order.units().collect::<Vec<_>>() {
            self.place(unit);
            self.units[unit].undermined = self.readiness.input(unit) < Level::Checked;
        }
    }

    /// Tells the unit's dependants where it stands.
    fn place(&mut self, unit: UnitIx) {
        let state = self.state(unit);
        let wanted = self.spec.units[unit].wanted;
        let role = match state {
            // Nothing may build on a unit that is being reverted.
            _ if self.units[unit].progress.revert.is_some() => NodeRole::At(Level::Waiting),
            State::Merged | State::Unchanged => NodeRole::Done,
            State::Rejected | State::Blocked | State::Reverted => NodeRole::Failed,
            _ if !wanted => NodeRole::Skipped,
            State::Pending | State::Working | State::Checking => NodeRole::At(Level::Waiting),
            State::Reviewing => NodeRole::At(Level::Checked),
            State::Queued => NodeRole::At(Level::Queued),
        };
        let rank = self.order.rank(unit);
        match role {
            NodeRole::At(_) => self.open.insert(rank),
            _ => self.open.remove(&rank),
        };
        self.unsettled.insert((rank, unit));
        for change in self.readiness.set(unit, role) {
            if let Some(dependant) = self.units.get_mut(change.node) {
                dependant.undermined |= change.undermined;
                self.unsettled
                    .insert((self.order.rank(change.node), change.node));
            }
        }
    }

    fn state(&self, unit: UnitIx) -> State {
        self.units[unit].progress.state
    }

    /// The first of the unit's reviewers that has not approved yet.
    fn next_reviewer(&self, unit: UnitIx) -> Option<&Reviewer> {
        let candidate = self.units[unit].progress.candidate.as_ref()?;
        candidate.next_reviewer(&self.spec.units[unit].reviewers)
    }

    /// A stronger halt replaces a weaker one; among equals the first reason stands.
    fn halt(&mut self, halt: Halt, reason: String) {
        if self
            .halt
            .as_ref()
            .is_some_and(|(current, _)| *current >= halt)
        {
            return;
        }
        self.halt = Some((halt, reason));
        if halt == Halt::Interrupt {
            let running = self
                .units
                .iter()
                .enumerate()
                .filter(|(_, unit)| unit.running.is_some());
            self.step
                .effects
                .extend(running.map(|(unit, _)| Effect::Stop(unit)));
            self.abort_gate();
        }
    }

    fn is_halted(&self, at_least: Halt) -> bool {
        self.halt
            .as_ref()
            .is_some_and(|(halt, _)| *halt >= at_least)
    }

    /// How the run ends if it ends now.
    pub fn outcome(&self) -> Outcome {
        let failed = || {
            (0..self.units.len())
                .any(|unit| self.spec.units[unit].wanted && self.state(unit).is_failed())
        };
        match &self.halt {
            Some((Halt::Interrupt, _)) => Outcome::Interrupted,
            _ if !self.has_work() && (self.a_request_failed || failed()) => Outcome::Failed,
            _ if !self.has_work() => Outcome::Done,
            // Runs that were in flight have added to what is spent since the halt.
            Some((Halt::NoWorkers, _)) if let Some(reason) = self.budget.exhausted() => {
                Outcome::Paused { reason }
            }
            Some((_, reason)) => Outcome::Paused {
                reason: reason.clone(),
            },
            None => Outcome::Paused {
                reason: self.why_waiting(),
            },
        }
    }
}

fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}
