//! Drives the scheduler through seeded random graphs, failures, orderings and crashes, and holds it to the promises.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;
use crate::model::*;

#[test]
fn the_promises_hold_in_every_schedule() {
    let mut seen = BTreeSet::new();
    for seed in 0..3000 {
        let mut world = World::new(seed);
        let ending = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| world.run_to_the_end()));
        assert!(ending.is_ok(), "seed {seed} broke a promise");
        seen.append(&mut world.seen);
    }
    // Proves that the seeds reach the hard cases at all.
    let cases =
        ["bisect", "conflict", "crash after landing", "provider", "race", "replay", "speculation", "turn"];
    assert_eq!(seen, BTreeSet::from(cases));
}

#[test]
fn one_culprit_among_64_takes_six_probes() {
    for culprit in 0..64 {
        let mut world = World::quiet(64);
        world
            .poisoned
            .insert(Change { base: CommitId::new("root"), commit: CommitId::new(format!("c{culprit}")) });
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
    spec.edges = vec![Edge { first: 2, then: 3, blocks: true }];
    let saved = spec.units.iter().map(|unit| Progress::new(unit.contract.clone())).collect();
    let now = Timestamp::UNIX_EPOCH;
    let step =
        Scheduler::new(spec, saved, CommitId::new("root"), Usage::default(), now).step(now, Input::Tick);
    assert!(matches!(step.effects[..], [Effect::Start(2, Start::Work { .. })]), "{:?}", step.effects);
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
    /// The changes in each commit that a gate has made, oldest first.
    commits: BTreeMap<CommitId, Vec<(UnitIx, Change)>>,
    green: BTreeSet<CommitId>,
    checked: BTreeSet<Change>,
    approvals: BTreeMap<Change, usize>,
    /// Changes that pass alone and fail at the gate.
    poisoned: BTreeSet<Change>,
    jobs: Vec<Job>,
    next_id: u32,
    middle_probes: usize,
    seen: BTreeSet<&'static str>,
}

impl World {
    /// `units` approved units in the queue, and no trouble.
    fn quiet(units: usize) -> Self {
        let mut world = Self::with_units(TestRng::from_seed(RngAlgorithm::ChaCha, &[0; 32]), units);
        for (unit, progress) in world.saved.iter_mut().enumerate() {
            let change = Change { base: CommitId::new("root"), commit: CommitId::new(format!("c{unit}")) };
            world.checked.insert(change.clone());
            world.approvals.insert(change.clone(), 1);
            progress.state = State::Queued;
            progress.candidate = Some(Candidate {
                change,
                approvals: world.spec.units[unit].reviewers.clone(),
                stale: false,
                origin: Origin::Worker,
            });
        }
        world
    }

    fn new(seed: u32) -> Self {
        let mut bytes = [0; 32];
        bytes[..4].copy_from_slice(&seed.to_le_bytes());
        let mut world =
            Self::with_units(TestRng::from_seed(RngAlgorithm::ChaCha, &bytes), 1 + seed as usize % 14);
        world.trouble = [0, 5, 15, 25][world.below(4)];
        let units = world.spec.units.len();
        // The last node is a group. Edges follow a shuffled order, so some run against the plan's.
        let mut order: Vec<_> = (0..=units).collect();
        order.sort_by_cached_key(|_| world.below(1000));
        for (position, &then) in order.iter().enumerate() {
            for &first in &order[..position] {
                if world.below(100) < 18 {
                    let blocks = first == units || then == units || world.below(3) > 0;
                    world.spec.edges.push(Edge { first, then, blocks });
                }
            }
        }
        let [jobs, checks, reviews, batch, coins] = [4, 3, 3, 4, 8].map(|bound| world.below(bound));
        let spec = &mut world.spec;
        (spec.nodes, spec.jobs, spec.check_jobs, spec.review_jobs) =
            (units + 1, jobs + 1, checks + 1, reviews + 1);
        spec.batch = [1, 3, usize::MAX, usize::MAX][batch];
        (spec.speculate, spec.merge_in_plan_order) = (coins & 1 > 0, coins & 2 > 0);
        spec.cost_limit = (coins & 4 > 0).then_some(4.0);
        for unit in 0..units {
            let extra = [None, None, Some(Reviewer::Human), Some(Reviewer::Agent(AgentName::new("strong")))];
            let extra = extra[world.below(4)].clone();
            world.spec.units[unit].reviewers.extend(extra);
        }
        world
    }

    fn with_units(rng: TestRng, units: usize) -> Self {
        let [cheap, strong] = ["cheap", "strong"].map(AgentName::new);
        let unit = |index| UnitSpec {
            id: UnitId::new(format!("u{index}")),
            contract: ContractHash::new("hash"),
            workers: vec![cheap.clone(), strong.clone()],
            reviewers: vec![Reviewer::Agent(cheap.clone())],
            attempts: 3,
            weight: Duration::from_secs(1),
            wanted: true,
        };
        let rule = |jobs| AgentRule { jobs, stagger: Duration::from_secs(1), metered: true };
        let spec = Spec {
            units: (0..units).map(unit).collect(),
            nodes: units,
            edges: Vec::new(),
            agents: BTreeMap::from([(cheap.clone(), rule(None)), (strong.clone(), rule(Some(1)))]),
            jobs: 4,
            check_jobs: 4,
            review_jobs: 4,
            batch: usize::MAX,
            merge_in_plan_order: false,
            speculate: false,
            cost_limit: None,
            token_limit: None,
            until: None,
            wait_for_people: true,
        };
        let target = CommitId::new("root");
        Self {
            rng,
            trouble: 0,
            saved: vec![Progress::new(ContractHash::new("hash")); units],
            spec,
            now: Timestamp::UNIX_EPOCH,
            spent: Usage::default(),
            commits: BTreeMap::from([(target.clone(), Vec::new())]),
            target,
            green: BTreeSet::new(),
            checked: BTreeSet::new(),
            approvals: BTreeMap::new(),
            poisoned: BTreeSet::new(),
            jobs: Vec::new(),
            next_id: 0,
            middle_probes: 0,
            seen: BTreeSet::new(),
        }
    }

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
        // Git wins over the journal.
        for (unit, _) in self.commits[&self.target].clone() {
            self.saved[unit].state = State::Merged;
        }
        let mut scheduler =
            Scheduler::new(self.spec.clone(), self.saved.clone(), self.target.clone(), self.spent, self.now);
        let mut inputs = vec![Input::Tick];
        for _ in 0..5000 {
            let input = inputs.pop().expect("an input");
            let usage = if let Input::Ended { usage, .. } = &input { *usage } else { Usage::default() };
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
                inputs.push(self.next_input(step.wake));
            }
        }
        panic!("the run never ends");
    }

    /// Promise 4: recorded work is only ever given up because it failed.
    fn save(&mut self, unit: UnitIx, progress: &Progress, events: &[Event]) {
        if self.saved[unit].candidate.is_some() && progress.candidate.is_none() {
            let id = &self.spec.units[unit].id;
            assert!(
                events.iter().any(|event| matches!(event, Event::AttemptFailed { unit, .. } if unit == id))
            );
        }
        assert!(progress.attempts() <= self.spec.units[unit].attempts);
        self.saved[unit] = progress.clone();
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
                return Some(vec![Input::TargetMoved(self.target.clone()), Input::Landed(Landing::Missed)]);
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

    fn check_start(&mut self, unit: UnitIx, start: &Start) {
        assert!(!self.jobs.iter().any(|job| matches!(job, Job::Stage(other, _) if *other == unit)));
        if matches!(start, Start::Work { .. } | Start::Review { .. }) {
            assert!(
                self.spec.cost_limit.is_none_or(|limit| self.spent.cost_usd < limit),
                "started past the limit"
            );
        }
        match start {
            Start::Work { stack, .. } | Start::Replay { stack, .. } => {
                assert_eq!(
                    matches!(start, Start::Replay { .. }),
                    self.saved[unit].candidate.is_some(),
                    "paid twice"
                );
                for needed in self.needs(unit) {
                    let Progress { state, candidate, .. } = &self.saved[needed];
                    let in_stack =
                        candidate.as_ref().is_some_and(|candidate| stack.contains(&candidate.change));
                    assert!(state.is_done() || in_stack, "u{unit} starts without u{needed}");
                    if *state == State::Reviewing {
                        assert!(self.spec.speculate);
                        self.seen.insert("speculation");
                    }
                }
            }
            Start::Review { change, .. } => assert!(self.checked.contains(change), "reviewed before Stage A"),
            Start::Check { .. } => {}
        }
    }

    /// Promises 1 and 2.
    fn land(&mut self, to: CommitId) {
        assert!(self.green.contains(&to), "the target moved to a commit that no full gate passed");
        let (before, after) = (&self.commits[&self.target], &self.commits[&to]);
        assert!(after.starts_with(before));
        assert!(after.len() - before.len() <= self.spec.batch);
        for (position, (unit, change)) in after.iter().enumerate().skip(before.len()) {
            assert!(self.checked.contains(change));
            assert!(self.approvals[change] >= self.spec.units[*unit].reviewers.len());
            assert!(!self.poisoned.contains(change));
            let earlier: Vec<_> = after[..position].iter().map(|(unit, _)| *unit).collect();
            assert!(!earlier.contains(unit), "landed twice");
            assert!(self.needs(*unit).iter().all(|needed| earlier.contains(needed)));
            if self.spec.merge_in_plan_order {
                let order = Order::new(&self.spec);
                assert!(earlier.iter().all(|&other| order.rank(other) < order.rank(*unit)));
            }
        }
        self.target = to;
    }

    fn check_concurrency(&self) {
        let starts = self
            .jobs
            .iter()
            .filter_map(|job| if let Job::Stage(_, start) = job { Some(start) } else { None });
        let running = |is: fn(&Start) -> bool| starts.clone().filter(|start| is(start)).count();
        assert!(
            running(|start| matches!(start, Start::Work { .. } | Start::Replay { .. })) <= self.spec.jobs
        );
        assert!(running(|start| matches!(start, Start::Check { .. })) <= self.spec.check_jobs);
        assert!(running(|start| matches!(start, Start::Review { .. })) <= self.spec.review_jobs);
        let is_strong = |start: &Start| matches!(start, Start::Work { agent, .. } | Start::Review { agent, .. } if agent.as_str() == "strong");
        assert!(running(is_strong) <= 1);
        assert!(self.jobs.len() - starts.count() <= 1, "two gates at once");
    }

    fn check_the_end(&self) {
        for (unit, progress) in self.saved.iter().enumerate() {
            let landed = self.commits[&self.target].iter().any(|(other, _)| *other == unit);
            let needs_failed = self.needs(unit).iter().any(|&needed| self.saved[needed].state.is_failed());
            match progress.state {
                State::Merged => assert!(landed),
                State::Blocked => assert!(!landed && needs_failed),
                State::Rejected => {
                    assert!(!landed && (progress.spent == 3 || progress.failure == Some(Failure::Cancelled)))
                }
                state => panic!("u{unit} is left {state}"),
            }
        }
    }

    fn next_input(&mut self, wake: Option<Timestamp>) -> Input {
        self.now = after(self.now, Duration::from_millis(self.below(2000) as u64));
        if self.unlucky(10) {
            // Someone commits to the target, and the scheduler finds out when it tries to land.
            let commit = self.new_commit();
            self.commits.insert(commit.clone(), self.commits[&self.target].clone());
            self.target = commit;
        }
        if self.unlucky(20) {
            return Input::Request(self.below(self.saved.len()), Request::Cancel);
        }
        if self.unlucky(40) {
            return Input::Halt([Halt::Interrupt, Halt::Freeze][self.below(2)], "asked to".to_owned());
        }
        let awaits_person = |unit: &usize| {
            self.saved[*unit].reason.as_ref().is_some_and(|why| why.contains("waits for a person"))
        };
        if let Some(unit) =
            (0..self.saved.len()).find(awaits_person).filter(|_| self.jobs.is_empty() || self.below(4) == 0)
        {
            let change = self.saved[unit].candidate.clone().expect("a candidate").change;
            let commit = change.commit.clone();
            if self.unlucky(1) {
                return Input::Request(unit, Request::Reject { commit, message: "no".to_owned() });
            }
            *self.approvals.entry(change).or_default() += 1;
            return Input::Request(unit, Request::Approve { commit });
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
        let is_agent = matches!(start, Start::Work { .. } | Start::Review { .. });
        let usage = Usage { cost_usd: if is_agent { 0.25 } else { 0.0 }, ..Usage::default() };
        let mut made = None;
        let ending = match start {
            _ if self.unlucky(1) => Ending::Failed(Failure::NoChange),
            _ if is_agent && self.unlucky(4) => {
                self.seen.insert("provider");
                Ending::Provider(ProviderFault::Limited { message: "429".to_owned(), until: None })
            }
            Start::Work { stack, .. } | Start::Replay { stack, .. }
                if !stack.is_empty() && self.unlucky(4) =>
            {
                Ending::NoBase
            }
            Start::Work { target, .. } | Start::Replay { target, .. } => {
                let change = Change { base: target, commit: self.new_commit() };
                let poisoned = self.unlucky(1).then(|| change.clone());
                self.poisoned.extend(poisoned);
                self.seen.extend((!is_agent).then_some("replay"));
                made = Some(change);
                Ending::Passed
            }
            Start::Check { change } => {
                self.checked.insert(change);
                Ending::Passed
            }
            Start::Review { .. } if self.unlucky(1) => Ending::NoVerdict("prose".to_owned()),
            Start::Review { change, .. } => {
                *self.approvals.entry(change).or_default() += 1;
                Ending::Passed
            }
        };
        Input::Ended { unit, ending, change: made, usage }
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
        if order.batch.iter().any(|(_, change)| self.poisoned.contains(change)) {
            let command = Shell::new("test");
            let chain = Chain { owner: None, commands: vec![command.clone()] };
            let (ending, output) = ("exited 1".to_owned(), String::new());
            let failed = CommandFailure { command, code: Some(1), ending, output, hint: None, log: None };
            return GateEnding::Failed(vec![BrokenChain { chain, failed, outside_outputs: Vec::new() }]);
        }
        let (tip, units) = (self.new_commit(), order.batch.len());
        self.commits.insert(tip.clone(), [self.commits[&order.onto].clone(), order.batch].concat());
        self.green.extend(order.only.is_none().then(|| tip.clone()));
        GateEnding::Passed { commits: vec![Some(tip.clone()); units], tip }
    }

    /// The units that must land before this one.
    fn needs(&self, node: usize) -> Vec<UnitIx> {
        let direct = self.spec.edges.iter().filter(|edge| edge.then == node && edge.blocks);
        direct
            .flat_map(
                |edge| if edge.first < self.saved.len() { vec![edge.first] } else { self.needs(edge.first) },
            )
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
