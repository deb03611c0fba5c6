//! Correct units that clash all land, and few workers are paid for work that loses.

use std::collections::VecDeque;

use super::*;

#[derive(Clone, Copy)]
enum Clash {
    InText,
    AtTheGate,
}

/// Runs units that take equally long. Two of the `rivals` clash unless one started on top of the other.
struct Race {
    scheduler: Scheduler,
    clash: Clash,
    rivals: fn(UnitIx) -> bool,
    workers: usize,
    /// How many workers ran, each time that one started.
    at_once: Vec<usize>,
}

const JOBS: usize = 8;

/// A commit is named after the units in it.
fn units_in(commit: &CommitId) -> Vec<UnitIx> {
    let words = commit.as_str().split(' ');
    words.filter_map(|word| word.parse().ok()).collect()
}

fn with_unit(commit: &CommitId, unit: UnitIx) -> CommitId {
    CommitId::new(format!("{commit} {unit}"))
}

impl Race {
    fn run(units: usize, clash: Clash, rivals: fn(UnitIx) -> bool, may_change: MayChange) -> Self {
        let mut spec = World::quiet(units).spec;
        spec.jobs = JOBS;
        spec.may_change = may_change;
        spec.agents
            .values_mut()
            .for_each(|rule| *rule = AgentRule::default());
        spec.units.iter_mut().for_each(|unit| unit.attempts = 1);
        let saved = vec![Progress::new(ContractHash::new("hash")); units];
        let mut now = Timestamp::UNIX_EPOCH;
        let mut race = Self {
            scheduler: Scheduler::new(spec, saved, CommitId::new("root"), Spent::default(), now),
            clash,
            rivals,
            workers: 0,
            at_once: Vec::new(),
        };
        // Everything else is over before the next worker ends.
        let mut quick = VecDeque::from([Input::Tick]);
        let mut slow = VecDeque::new();
        while let Some(input) = quick.pop_front().or_else(|| slow.pop_front()) {
            now = after(now, Duration::from_secs(1));
            for effect in race.scheduler.step(now, input).effects {
                match effect {
                    Effect::Start(_, Start::Work { .. }) => slow.extend(race.answer(effect)),
                    Effect::Land { .. } => quick.push_front(Input::Landed(Landing::Done)),
                    _ => quick.extend(race.answer(effect)),
                }
            }
        }
        assert_eq!(race.scheduler.outcome(), Outcome::Done);
        race
    }

    fn answer(&mut self, effect: Effect) -> Option<Input> {
        let (unit, change) = match effect {
            Effect::Start(unit, Start::Work { target, .. }) => {
                self.workers += 1;
                self.at_once.push(self.scheduler.lanes[Stage::Work].running);
                let commit = with_unit(&target, unit);
                (
                    unit,
                    Some(Change {
                        base: target,
                        commit,
                    }),
                )
            }
            Effect::Start(unit, _) => (unit, None),
            Effect::Gate(order) => return Some(Input::GateEnded(self.gate(order))),
            _ => return None,
        };
        Some(Input::Ended {
            unit,
            ending: StageEnding::Passed,
            change,
            usage: Usage::default(),
        })
    }

    fn gate(&self, order: GateOrder) -> GateEnding {
        let rivals_in = |commit: &CommitId| {
            let units = units_in(commit).into_iter();
            units.filter(|&unit| (self.rivals)(unit)).count()
        };
        let mut tip = order.onto;
        let mut commits = Vec::new();
        for (position, (unit, change)) in order.batch.iter().enumerate() {
            if (self.rivals)(*unit) && rivals_in(&tip) > rivals_in(&change.base) {
                return match self.clash {
                    Clash::InText => GateEnding::Conflict {
                        position,
                        paths: vec![RepoPath::new("lock")],
                    },
                    Clash::AtTheGate => GateEnding::Failed(vec![BrokenChain {
                        is_clash: true,
                        ..broken_test()
                    }]),
                };
            }
            tip = with_unit(&tip, *unit);
            commits.push(Some(tip.clone()));
        }
        GateEnding::Passed { tip, commits }
    }
}

fn anything() -> MayChange {
    Arc::new(|_, _| true)
}

#[test]
fn where_every_unit_clashes_few_are_paid_for_twice() {
    for clash in [Clash::InText, Clash::AtTheGate] {
        let race = Race::run(100, clash, |_| true, anything());
        assert!(race.workers <= 120, "{}", race.workers);
    }
}

#[test]
fn units_run_side_by_side_again_once_they_stop_clashing() {
    for clash in [Clash::InText, Clash::AtTheGate] {
        let race = Race::run(100, clash, |unit| unit < 3 * JOBS, anything());
        let (early, late) = race.at_once.split_at(race.workers - 30);
        assert!(early[2 * JOBS..].contains(&1), "{early:?}");
        assert!(late.iter().all(|&running| running == JOBS), "{late:?}");
    }
}

#[test]
fn one_clash_holds_nobody_back() {
    let race = Race::run(100, Clash::InText, |unit| unit < 2, anything());
    assert_eq!(race.workers, 101);
    assert!(
        race.at_once[JOBS..]
            .iter()
            .all(|&running| running >= JOBS - 1)
    );
}

#[test]
fn a_unit_that_may_not_change_the_contested_path_does_not_wait() {
    let may_change: MayChange = Arc::new(|unit, _| unit < JOBS);
    let race = Race::run(100, Clash::InText, |unit| unit < JOBS, may_change);
    assert!(race.at_once[JOBS..].iter().all(|&running| running == JOBS));
}
