//! Drives the scheduler through seeded random graphs, failures, orderings and crashes, and holds it to the promises.

mod clashes;
mod invariants;
mod people;
mod plans;
mod spending;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;
use crate::model::*;

#[test]
fn the_promises_hold_in_every_schedule() {
    let mut seen = BTreeSet::new();
    for seed in 0..3000 {
        let mut world = World::new(seed);
        let ending =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| world.run_to_the_end()));
        assert!(ending.is_ok(), "seed {seed} broke a promise");
        seen.append(&mut world.seen);
    }
    // Proves that the seeds reach the hard cases at all.
    let cases = [
        "added unit",
        "bisect",
        "clash",
        "conflict",
        "crash after landing",
        "git revert",
        "provider",
        "race",
        "reopened unit landed",
        "replay",
        "rerun landed",
        "revert landed",
        "revert overtaken",
        "revert refused",
        "scope miss reused",
        "speculation",
        "submission landed",
        "turn",
    ];
    assert_eq!(seen, BTreeSet::from(cases));
}

#[test]
fn one_culprit_among_64_takes_six_probes() {
    for culprit in 0..64 {
        let mut world = World::quiet(64);
        world.poisoned.insert(Change {
            base: CommitId::new("root"),
            commit: CommitId::new(format!("c{culprit}")),
        });
        world.run_to_the_end();
        assert_eq!(world.middle_probes, 6);
        assert_eq!(world.saved.iter().filter(|unit| unit.spent > 0).count(), 1);
        assert_eq!(world.saved[culprit].spent, 1);
    }
}

#[test]
fn the_longest_path_starts_first() {
    let mut spec = World::quiet(4).spec;
    spec.jobs = 1;
    spec.edges = vec![Edge {
        first: 2,
        then: 3,
        blocks: true,
    }];
    let saved = spec
        .units
        .iter()
        .map(|unit| Progress::new(unit.contract.clone()))
        .collect();
    let now = Timestamp::UNIX_EPOCH;
    let step = Scheduler::new(spec, saved, CommitId::new("root"), Spent::default(), now)
        .step(now, Input::Tick);
    assert!(
        matches!(step.effects[..], [Effect::Start(2, Start::Work { .. })]),
        "{:?}",
        step.effects
    );
}

fn broken_test() -> BrokenChain {
    let command = Shell::new("test");
    BrokenChain {
        chain: Chain {
            owner: None,
            commands: vec![command.clone()],
        },
        failed: CommandFailure {
            command,
            code: Some(1),
            ending: "exited 1".to_owned(),
            output: String::new(),
            hint: None,
            log: None,
        },
        outside_outputs: Vec::new(),
        suspects: None,
        is_clash: false,
    }
}

/// A unit's change, or the undoing of all of them.
#[derive(Clone, PartialEq)]
struct Entry {
    unit: UnitIx,
    /// None for a revert, and for a sync that reopens the unit.
    change: Option<Change>,
    reopens: bool,
    commit: CommitId,
}

enum Job {
    Stage(UnitIx, Start),
    Gate(GateOrder),
}

/// The repository, the agents and the journal, as far as the scheduler can tell.
struct World {
    rng: TestRng,
    /// The chance of each kind of trouble, in percent.
    trouble: u32,
    spec: Spec,
    now: Timestamp,
    saved: Vec<Progress>,
    spent: Usage,
    target: CommitId,
    /// What each commit holds, oldest first.
    commits: BTreeMap<CommitId, Vec<Entry>>,
    green: BTreeSet<CommitId>,
    checked: BTreeSet<Change>,
    approvals: BTreeMap<Change, usize>,
    /// Changes that pass alone and fail at the gate.
    poisoned: BTreeSet<Change>,
    jobs: Vec<Job>,
    next_id: u32,
    middle_probes: usize,
    /// How often someone may still rerun, submit, revert or edit the plan.
    requests_left: u32,
    is_steered: bool,
    seen: BTreeSet<&'static str>,
}

impl World {
    fn run_to_the_end(&mut self) {
        for _ in 0..500 {
            match self.run_once() {
                Some(Outcome::Done | Outcome::Failed) => return self.check_the_end(),
                Some(Outcome::Paused { reason }) => {
                    assert_ne!(reason, "", "the run is stuck");
                    self.spec.cost_limit = self.spec.cost_limit.map(|limit| limit + 4.0);
                }
                _ => {}
            }
        }
        panic!("the plan never ends");
    }

    /// One process's life. None if it crashed.
    fn run_once(&mut self) -> Option<Outcome> {
        self.jobs.clear();
        self.sync();
        // Git wins over the journal.
        for (unit, on_target) in self.on_target() {
            if let Some(corrected) = self.saved[unit].corrected(&on_target) {
                self.saved[unit] = corrected;
            }
        }
        let spent = Spent {
            reported: self.spent,
            ..Spent::default()
        };
        let mut scheduler = Scheduler::new(
            self.spec.clone(),
            self.saved.clone(),
            self.target.clone(),
            spent,
            self.now,
        );
        let mut inputs = vec![Input::Tick];
        for _ in 0..5000 {
            let input = inputs.pop().expect("an input");
            let usage = if let Input::Ended { usage, .. } = &input {
                *usage
            } else {
                Usage::default()
            };
            let step = scheduler.step(self.now, input);
            if self.unlucky(10) {
                return None;
            }
            self.spent += usage;
            for &unit in &step.changed {
                self.save(unit, scheduler.progress(unit), &step.events);
            }
            for (unit, saved) in self.saved.iter().enumerate() {
                assert_eq!(saved, scheduler.progress(unit), "a change was not saved");
            }
            if !scheduler.lanes.awaiting_turn.is_empty() {
                self.seen.insert("turn");
            }
            for effect in step.effects {
                inputs.extend(self.start(effect)?);
            }
            self.check_concurrency();
            if step.outcome.is_some() && inputs.is_empty() {
                assert!(self.jobs.is_empty(), "the run ended with something running");
                return step.outcome;
            }
            if inputs.is_empty() {
                inputs = self.steer(&mut scheduler);
            }
            if inputs.is_empty() {
                inputs.push(self.next_input(step.wake));
            }
        }
        panic!("the run never ends");
    }

    /// Returns the inputs that answer the effect at once, last first. None if the process crashed.
    fn start(&mut self, effect: Effect) -> Option<Vec<Input>> {
        match effect {
            Effect::Start(unit, start) => {
                self.check_start(unit, &start);
                self.jobs.push(Job::Stage(unit, start));
            }
            Effect::Gate(order) => self.jobs.push(Job::Gate(order)),
            // A stage may well finish before it hears of the stop.
            Effect::Stop(_) | Effect::StopGate => {}
            Effect::Land { from, .. } if from != self.target => {
                self.seen.insert("race");
                return Some(vec![
                    Input::TargetMoved(self.target.clone(), Vec::new()),
                    Input::Landed(Landing::Missed),
                ]);
            }
            Effect::Land { to, .. } => {
                self.land(to);
                if self.unlucky(2) {
                    self.seen.insert("crash after landing");
                    return None;
                }
                return Some(vec![Input::Landed(Landing::Done)]);
            }
        }
        Some(Vec::new())
    }

    fn next_input(&mut self, wake: Option<Timestamp>) -> Input {
        self.now = after(self.now, Duration::from_millis(self.below(2000) as u64));
        if self.unlucky(10) {
            // Someone commits to the target, and the scheduler finds out when it tries to land.
            let commit = self.new_commit();
            self.commits
                .insert(commit.clone(), self.commits[&self.target].clone());
            self.target = commit;
        }
        if self.unlucky(20) {
            return Input::Requests(vec![(self.below(self.saved.len()), Request::Cancel)]);
        }
        if self.unlucky(40) {
            return Input::Halt(
                [Halt::Interrupt, Halt::Freeze][self.below(2)],
                "asked to".to_owned(),
            );
        }
        let awaits_person = |unit: &usize| self.saved[*unit].awaiting_person().is_some();
        if let Some(unit) = (0..self.saved.len())
            .find(awaits_person)
            .filter(|_| self.jobs.is_empty() || self.below(4) == 0)
        {
            let change = self.saved[unit]
                .candidate
                .clone()
                .expect("a candidate")
                .change;
            let commit = change.commit.clone();
            if self.unlucky(1) {
                let message = "no".to_owned();
                return Input::Requests(vec![(unit, Request::Reject { commit, message })]);
            }
            *self.approvals.entry(change).or_default() += 1;
            return Input::Requests(vec![(unit, Request::Approve { commit })]);
        }
        if self.jobs.is_empty() {
            self.now = self.now.max(wake.expect("the scheduler waits for nothing"));
            return Input::Tick;
        }
        let index = self.below(self.jobs.len());
        match self.jobs.swap_remove(index) {
            Job::Stage(unit, start) => self.end_stage(unit, start),
            Job::Gate(order) => Input::GateEnded(self.end_gate(order)),
        }
    }

    fn end_stage(&mut self, unit: UnitIx, start: Start) -> Input {
        let is_agent = matches!(
&start, Start::Work { agent, .. } | Start::Review { agent, .. } if *agent != AgentName::codemod());
        let usage = Usage {
            cost_usd: if is_agent { 0.25 } else { 0.0 },
            ..Usage::default()
        };
        let mut made = None;
        let ending = match start {
            _ if self.unlucky(1) => StageEnding::Failed(Failure::NoChange {
                said: String::new(),
            }),
            _ if is_agent && self.unlucky(4) => {
                self.seen.insert("provider");
                StageEnding::Provider(ProviderFault::Limited {
                    message: "429".to_owned(),
                    until: None,
                })
            }
            Start::Work { stack, .. } | Start::Replay { stack, .. }
                if !stack.is_empty() && self.unlucky(4) =>
            {
                StageEnding::NoBase
            }
            Start::Work { target, .. } | Start::Replay { target, .. } => {
                let change = Change {
                    base: target,
                    commit: self.new_commit(),
                };
                let poisoned = self.unlucky(1).then(|| change.clone());
                self.poisoned.extend(poisoned);
                self.seen.extend((!is_agent).then_some("replay"));
                made = Some(change);
                StageEnding::Passed
            }
            Start::Check { .. } if self.unlucky(2) => StageEnding::Failed(Failure::Scope {
                violations: vec![Violation {
                    path: RepoPath::new("stray"),
                    fault: ScopeFault::DriveBy,
                }],
            }),
            Start::Check { change } => {
                self.checked.insert(change);
                StageEnding::Passed
            }
            Start::Review { .. } if self.unlucky(1) => StageEnding::NoVerdict("prose".to_owned()),
            Start::Review { change, .. } => {
                *self.approvals.entry(change).or_default() += 1;
                StageEnding::Passed
            }
        };
        Input::Ended {
            unit,
            ending,
            change: made,
            usage,
        }
    }

    fn end_gate(&mut self, order: GateOrder) -> GateEnding {
        self.middle_probes += usize::from(!order.doubt_failures);
        if order.only.is_some() {
            self.seen.insert("bisect");
        } else if !order.batch.is_empty() && self.unlucky(1) {
            self.seen.insert("conflict");
            return GateEnding::Conflict {
                position: self.below(order.batch.len()),
                paths: vec![RepoPath::new("lock")],
            };
        }
        if order
            .batch
            .iter()
            .any(|(_, change)| self.poisoned.contains(change))
        {
            // They only steer the search, so it must find the culprit even if they are wrong.
            let suspects = (self.trouble > 0).then(|| {
                (0..order.batch.len())
                    .filter(|_| self.below(2) == 0)
                    .collect()
            });
            return GateEnding::Failed(vec![BrokenChain {
                suspects,
                is_clash: self.trouble > 0 && self.below(2) == 0,
                ..broken_test()
            }]);
        }
        let tip = self.new_commit();
        let units = order.batch.len();
        let mut entries = self.commits[&order.onto].clone();
        entries.extend(order.batch.into_iter().map(|(unit, change)| Entry {
            unit,
            change: (order.purpose != GatePurpose::Revert).then_some(change),
            reopens: false,
            commit: tip.clone(),
        }));
        self.commits.insert(tip.clone(), entries);
        self.green.extend(order.only.is_none().then(|| tip.clone()));
        GateEnding::Passed {
            commits: vec![Some(tip.clone()); units],
            tip,
        }
    }

    /// The units that must land before this one.
    fn needs(&self, node: usize) -> Vec<UnitIx> {
        let direct = self
            .spec
            .edges
            .iter()
            .filter(|edge| edge.then == node && edge.blocks);
        direct
            .flat_map(|edge| {
                if edge.first < self.saved.len() {
                    vec![edge.first]
                } else {
                    self.needs(edge.first)
                }
            })
            .collect()
    }

    fn new_commit(&mut self) -> CommitId {
        self.next_id += 1;
        CommitId::new(self.next_id.to_string())
    }

    fn below(&mut self, bound: usize) -> usize {
        self.rng.next_u32() as usize % bound
    }

    /// True once in a while; the less often, the higher `rarity` is.
    fn unlucky(&mut self, rarity: usize) -> bool {
        self.below(100 * rarity) < self.trouble as usize
    }
}
