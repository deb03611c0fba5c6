//! Money and time are not spent on agents that have stopped working, nor far past a limit.

use super::*;

/// Runs `units` with agents that end as `work` and `review` say, each in the order in which it began.
struct Bench {
    scheduler: Scheduler,
    /// The unit of each worker that was started.
    worked: Vec<UnitIx>,
    reviews: usize,
    spent: f64,
    most_at_once: usize,
}

type Act = (StageEnding, Usage);

fn bench(units: usize, adjust: impl Fn(&mut Spec)) -> Bench {
    let mut spec = World::quiet(units).spec;
    spec.jobs = 4;
    spec.check_jobs = 4;
    spec.review_jobs = 4;
    spec.units.iter_mut().for_each(|unit| {
        unit.workers = vec![AgentName::new("w")];
        unit.reviewers = vec![Reviewer::Agent(AgentName::new("r"))];
    });
    spec.agents = ["w", "r"]
        .map(|name| {
            (
                AgentName::new(name),
                AgentRule {
                    metered: true,
                    ..AgentRule::default()
                },
            )
        })
        .into();
    adjust(&mut spec);
    let saved = spec
        .units
        .iter()
        .map(|unit| Progress::new(unit.contract.clone()))
        .collect();
    Bench::on(spec, saved, Spent::default())
}

fn costs(ending: StageEnding, cost_usd: f64) -> Act {
    (
        ending,
        Usage {
            cost_usd,
            input_tokens: 1000,
            ..Usage::default()
        },
    )
}

fn crash() -> Act {
    costs(
        StageEnding::Failed(Failure::Worker {
            code: None,
            ending: "exited 1".to_owned(),
            output: "error: 401".to_owned(),
        }),
        0.0,
    )
}

fn approves() -> Act {
    costs(StageEnding::Passed, 0.5)
}

impl Bench {
    fn on(spec: Spec, saved: Vec<Progress>, spent: Spent) -> Self {
        let scheduler = Scheduler::new(
            spec,
            saved,
            CommitId::new("root"),
            spent,
            Timestamp::UNIX_EPOCH,
        );
        Self {
            scheduler,
            worked: Vec::new(),
            reviews: 0,
            spent: 0.0,
            most_at_once: 0,
        }
    }

    fn restarted(self) -> Self {
        let reported = Usage {
            cost_usd: self.spent,
            ..Usage::default()
        };
        let spent = Spent {
            reported,
            assumed: self.scheduler.assumed(),
        };
        Self::on(
            self.scheduler.spec.clone(),
            self.scheduler.all_progress().cloned().collect(),
            spent,
        )
    }

    fn merged(&self) -> usize {
        self.scheduler
            .all_progress()
            .filter(|unit| unit.state == State::Merged)
            .count()
    }

    /// Returns why it paused, if it did.
    fn run(
        &mut self,
        work: impl Fn(UnitIx, &Self) -> Act,
        review: impl Fn() -> Act,
    ) -> Option<String> {
        let mut now = Timestamp::UNIX_EPOCH;
        let mut inputs = std::collections::VecDeque::from([Input::Tick]);
        while let Some(input) = inputs.pop_front() {
            let step = self.scheduler.step(now, input);
            for effect in step.effects {
                inputs.extend(self.answer(effect, &work, &review));
            }
            self.most_at_once = self
                .most_at_once
                .max(self.scheduler.lanes[Stage::Work].running);
            if let Some(wake) = step.wake.filter(|_| inputs.is_empty()) {
                now = wake;
                inputs.push_back(Input::Tick);
            }
        }
        if let Outcome::Paused { reason } = self.scheduler.outcome() {
            Some(reason)
        } else {
            None
        }
    }

    fn answer(
        &mut self,
        effect: Effect,
        work: impl Fn(UnitIx, &Self) -> Act,
        review: impl Fn() -> Act,
    ) -> Option<Input> {
        let tip = CommitId::new(format!("c{}", self.worked.len()));
        let (unit, (ending, usage)) = match effect {
            Effect::Start(unit, Start::Work { .. }) => {
                self.worked.push(unit);
                (unit, work(unit, self))
            }
            Effect::Start(unit, Start::Review { .. }) => {
                self.reviews += 1;
                (unit, review())
            }
            Effect::Start(unit, _) => (unit, (StageEnding::Passed, Usage::default())),
            Effect::Gate(order) => {
                let commits = vec![Some(tip.clone()); order.batch.len()];
                return Some(Input::GateEnded(GateEnding::Passed { tip, commits }));
            }
            Effect::Land { .. } => return Some(Input::Landed(Landing::Done)),
            Effect::Stop(_) | Effect::StopGate => return None,
        };
        self.spent += usage.cost_usd;
        Some(Input::Ended {
            unit,
            ending,
            change: Some(Change {
                base: CommitId::new("root"),
                commit: tip,
            }),
            usage,
        })
    }
}

#[test]
fn runs_in_flight_count_towards_the_cost_limit() {
    for (limit, at_once) in [(5.0, 1), (50.0, 4)] {
        let mut bench = bench(40, |spec| spec.cost_limit = Some(limit));
        let paused = bench
            .run(|_, _| costs(StageEnding::Passed, 4.0), approves)
            .unwrap();
        assert!(
            (limit..limit + 4.0).contains(&bench.spent),
            "{}",
            bench.spent
        );
        assert!(
            paused.contains(&format!("${:.2} spent", bench.spent)),
            "{paused}"
        );
        assert_eq!(
            (bench.most_at_once, bench.merged() + 1 >= bench.worked.len()),
            (at_once, true)
        );
    }
}

#[test]
fn runs_that_report_nothing_count_too() {
    let timed_out = |unit: UnitIx| Failure::Worker {
        code: None,
        ending: "timed out".to_owned(),
        output: "x".repeat(unit + 1),
    };
    for limits in [(Some(20.0), None), (None, Some(10_000))] {
        let mut bench = bench(40, |spec| (spec.cost_limit, spec.token_limit) = limits);
        let work = |unit, _: &Bench| match unit {
            0 => costs(StageEnding::Passed, 2.0),
            _ => (StageEnding::Failed(timed_out(unit)), Usage::UNKNOWN),
        };
        assert!(
            bench
                .run(work, approves)
                .unwrap()
                .contains("did not report it")
        );
        assert!(bench.worked.len() <= 10, "{:?}", bench.worked);
    }
}

#[test]
fn a_run_that_reports_only_its_start_is_taken_to_have_cost_more() {
    let mut bench = bench(40, |spec| spec.cost_limit = Some(4.0));
    let timed_out = StageEnding::Failed(Failure::Worker {
        code: None,
        ending: "timed out".to_owned(),
        output: String::new(),
    });
    let work = |_, _: &Bench| {
        (
            timed_out.clone(),
            Usage {
                cost_usd: 0.2,
                ..Usage::UNKNOWN
            },
        )
    };
    assert!(
        bench
            .run(work, approves)
            .unwrap()
            .contains("$0.20 spent and about $4.80 more")
    );
}

#[test]
fn a_worker_that_dies_in_the_midst_of_a_run_burns_few_units() {
    let mut bench = bench(200, |_| {});
    let paused = bench
        .run(
            |_, bench| {
                if bench.worked.len() > 20 {
                    crash()
                } else {
                    approves()
                }
            },
            approves,
        )
        .unwrap();
    assert!(
        paused.contains("failed the same way: the worker exited 1: error"),
        "{paused}"
    );
    assert!(bench.worked.len() < 40, "{:?}", bench.worked);
    assert_eq!(
        (
            bench.merged(),
            bench.restarted().run(|_, _| approves(), approves)
        ),
        (20, None)
    );
}

#[test]
fn a_folder_of_hopeless_units_does_not_stop_the_run() {
    let mut bench = bench(200, |_| {});
    assert_eq!(
        bench.run(
            |unit, _| if (20..50).contains(&unit) {
                crash()
            } else {
                approves()
            },
            approves
        ),
        None
    );
    assert_eq!(bench.merged(), 170);
}

#[test]
fn no_more_work_is_bought_for_a_reviewer_that_gives_no_verdict() {
    let mut bench = bench(200, |_| {});
    let paused = bench
        .run(
            |_, _| approves(),
            || costs(StageEnding::NoVerdict("prose".to_owned()), 0.5),
        )
        .unwrap();
    assert!(
        paused.contains("no verdict") && bench.worked.len() <= 20,
        "{paused}: {:?}",
        bench.worked
    );
    assert_eq!(bench.reviews, 3 * bench.worked.len());
}

#[test]
fn a_unit_on_which_the_provider_always_fails_holds_up_nobody() {
    let outage = ProviderFault::Limited {
        message: "500".to_owned(),
        until: None,
    };
    let mut bench = bench(12, |spec| spec.jobs = 1);
    let paused = bench.run(
        |unit, _| {
            if unit == 0 {
                costs(StageEnding::Provider(outage.clone()), 1.0)
            } else {
                approves()
            }
        },
        approves,
    );
    assert!(paused.unwrap().contains("in the midst of u0: 500"));
    assert_eq!(
        bench.worked,
        [0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0, 0]
    );
}

#[test]
fn a_unit_that_the_provider_refuses_goes_last_in_the_next_run() {
    let refusal = StageEnding::Provider(ProviderFault::Dead {
        message: "403".to_owned(),
    });
    let work = |unit, _: &Bench| {
        if unit == 0 {
            (refusal.clone(), Usage::default())
        } else {
            approves()
        }
    };
    let mut bench = bench(6, |spec| spec.jobs = 1);
    bench.run(work, approves).unwrap();
    let mut bench = bench.restarted();
    bench.run(work, approves).unwrap();
    assert_eq!(bench.merged(), 5);
}

#[test]
fn a_mute_reviewer_holds_up_only_its_own_units() {
    let mut bench = bench(60, |spec| {
        spec.units[40..]
            .iter_mut()
            .for_each(|unit| unit.reviewers = vec![Reviewer::Human]);
    });
    let paused = bench
        .run(
            |_, _| approves(),
            || costs(StageEnding::NoVerdict("prose".to_owned()), 0.5),
        )
        .unwrap();
    assert!(
        paused.contains("20 units to review by hand") && paused.contains("no worker was started"),
        "{paused}"
    );
}

#[test]
fn the_last_few_hopeless_units_are_rejected_and_do_not_pause_the_run() {
    let mut bench = bench(22, |_| {});
    assert_eq!(
        bench.run(
            |unit, _| if unit >= 10 { crash() } else { approves() },
            approves
        ),
        None
    );
}

#[test]
fn a_unit_whose_unknown_cost_ended_the_run_goes_last_in_the_next() {
    let timed_out = StageEnding::Failed(Failure::Worker {
        code: None,
        ending: "timed out".to_owned(),
        output: String::new(),
    });
    let work = |unit, _: &Bench| {
        if unit == 0 {
            (timed_out.clone(), Usage::UNKNOWN)
        } else {
            approves()
        }
    };
    let mut bench = bench(3, |spec| spec.cost_limit = Some(5.0));
    bench.run(work, approves).unwrap();
    bench.scheduler.spec.cost_limit = Some(10.0);
    let mut bench = bench.restarted();
    bench.run(work, approves);
    assert_eq!(bench.merged(), 2);
}
