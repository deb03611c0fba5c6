//! What must hold at every step.

use super::*;

impl World {
    /// Promise 4: recorded work is only ever given up because it failed.
    pub(super) fn save(&mut self, unit: UnitIx, progress: &Progress, events: &[Event]) {
        if self.saved[unit].candidate.is_some() && progress.candidate.is_none() {
            let id = &self.spec.units[unit].id;
            assert!(
                events
                    .iter()
                    .any(|event| matches!(event, Event::AttemptFailed { unit, .. } if unit == id))
            );
        }
        assert!(progress.attempts() <= self.spec.units[unit].attempts);
        self.saved[unit] = progress.clone();
    }

    pub(super) fn check_start(&mut self, unit: UnitIx, start: &Start) {
        assert!(
            !self
                .jobs
                .iter()
                .any(|job| matches!(job, Job::Stage(other, _) if *other == unit))
        );
        if matches!(start, Start::Work { .. } | Start::Review { .. }) {
            assert!(
                self.spec
                    .cost_limit
                    .is_none_or(|limit| self.spent.cost_usd < limit),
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
                    let Progress {
                        state, candidate, ..
                    } = &self.saved[needed];
                    let in_stack = candidate
                        .as_ref()
                        .is_some_and(|candidate| stack.contains(&candidate.change));
                    assert!(
                        state.is_done() || in_stack,
                        "u{unit} starts without u{needed}"
                    );
                    if *state == State::Reviewing {
                        assert!(self.spec.speculate);
                        self.seen.insert("speculation");
                    }
                }
            }
            Start::Review { change, .. } => {
                assert!(self.checked.contains(change), "reviewed before Stage A")
            }
            Start::Check { .. } => {}
        }
    }

    /// Promises 1 and 2.
    pub(super) fn land(&mut self, to: CommitId) {
        assert!(
            self.green.contains(&to),
            "the target moved to a commit that no full gate passed"
        );
        let (before, after) = (&self.commits[&self.target], &self.commits[&to]);
        assert!(after.starts_with(before));
        assert!(after.len() - before.len() <= self.spec.batch);
        for (position, (unit, change)) in after.iter().enumerate().skip(before.len()) {
            assert!(self.checked.contains(change));
            assert!(self.approvals[change] >= self.spec.units[*unit].reviewers.len());
            assert!(!self.poisoned.contains(change));
            let earlier: Vec<_> = after[..position].iter().map(|(unit, _)| *unit).collect();
            assert!(!earlier.contains(unit), "landed twice");
            assert!(
                self.needs(*unit)
                    .iter()
                    .all(|needed| earlier.contains(needed))
            );
            if self.spec.merge_in_plan_order {
                let order = Order::new(&self.spec);
                assert!(
                    earlier
                        .iter()
                        .all(|&other| order.rank(other) < order.rank(*unit))
                );
            }
        }
        self.target = to;
    }

    pub(super) fn check_concurrency(&self) {
        let starts = self.jobs.iter().filter_map(|job| {
            if let Job::Stage(_, start) = job {
                Some(start)
            } else {
                None
            }
        });
        let running = |is: fn(&Start) -> bool| starts.clone().filter(|start| is(start)).count();
        assert!(
            running(|start| matches!(start, Start::Work { .. } | Start::Replay { .. }))
                <= self.spec.jobs
        );
        assert!(running(|start| matches!(start, Start::Check { .. })) <= self.spec.check_jobs);
        assert!(running(|start| matches!(start, Start::Review { .. })) <= self.spec.review_jobs);
        let is_strong = |start: &Start| matches!(start, Start::Work { agent, .. } | Start::Review { agent, .. } if agent.as_str() == "strong");
        assert!(running(is_strong) <= 1);
        assert!(self.jobs.len() - starts.count() <= 1, "two gates at once");
    }

    pub(super) fn check_the_end(&self) {
        for (unit, progress) in self.saved.iter().enumerate() {
            let landed = self.commits[&self.target]
                .iter()
                .any(|(other, _)| *other == unit);
            let needs_failed = self
                .needs(unit)
                .iter()
                .any(|&needed| self.saved[needed].state.is_failed());
            match progress.state {
                State::Merged => assert!(landed),
                State::Blocked => assert!(!landed && needs_failed),
                State::Rejected => {
                    assert!(
                        !landed
                            && (progress.spent == 3
                                || progress.failure == Some(Failure::Cancelled))
                    )
                }
                state => panic!("u{unit} is left {state}"),
            }
        }
    }
}
