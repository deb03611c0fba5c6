//! What must hold at every step.

use super::*;

impl World {
    /// Promise 4: recorded work is only ever given up because it failed.
    pub(super) fn save(&mut self, unit: UnitIx, progress: &Progress, events: &[Event]) {
        let old = &self.saved[unit];
        let was_asked_for = progress.rerun || progress.state == State::Reverted;
        if old.candidate.is_some() && progress.candidate.is_none() && !was_asked_for {
            let id = &self.spec.units[unit].id;
            assert!(
                events
                    .iter()
                    .any(|event| matches!(event, Event::AttemptFailed { unit, .. } if unit == id))
            );
        }
        assert!(
            progress.notes.starts_with(&old.notes),
            "a person's note was lost"
        );
        let change = progress
            .candidate
            .as_ref()
            .map(|candidate| &candidate.change);
        if old
            .scope_miss
            .as_ref()
            .is_some_and(|miss| Some(&miss.change) == change)
        {
            self.seen.insert("scope miss reused");
        }
        if progress.clashed && !old.clashed {
            assert!(progress.spent <= old.spent, "a clash cost an attempt");
            self.seen.insert("clash");
        }
        match progress.reason {
            Some(Reason::RevertFailed { .. }) => _ = self.seen.insert("revert refused"),
            Some(Reason::RevertOvertaken { .. }) => _ = self.seen.insert("revert overtaken"),
            _ => {}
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
                    assert_eq!(
                        self.saved[needed].revert, None,
                        "built on what is being reverted"
                    );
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
        let before = &self.commits[&self.target];
        let after = &self.commits[&to];
        assert!(after.starts_with(before));
        for (position, Entry { unit, change, .. }) in after.iter().enumerate().skip(before.len()) {
            let earlier = &after[..position];
            let progress = &self.saved[*unit];
            let Some(change) = change else {
                assert!(progress.revert.is_some(), "reverted unasked");
                assert!(is_merged(earlier, *unit), "reverted twice");
                let is_left = |other| self.needs(other).contains(unit) && is_merged(after, other);
                assert!(!(0..self.saved.len()).any(is_left), "a dependant stays");
                self.seen.insert("revert landed");
                continue;
            };
            assert!(after.len() - before.len() <= self.spec.batch);
            assert!(self.checked.contains(change));
            assert!(self.approvals[change] >= self.spec.units[*unit].reviewers.len());
            assert!(!self.poisoned.contains(change));
            assert!(
                earlier
                    .iter()
                    .all(|entry| entry.change.as_ref() != Some(change)),
                "landed twice"
            );
            if progress.reopened_by.is_some() {
                self.seen.insert("reopened unit landed");
            }
            if is_merged(earlier, *unit) {
                assert!(progress.done_as.is_some(), "redone unasked");
                self.seen.insert("rerun landed");
            }
            if progress
                .candidate
                .as_ref()
                .is_some_and(|work| work.origin == Origin::Person)
            {
                self.seen.insert("submission landed");
            }
            if progress
                .candidate
                .as_ref()
                .is_some_and(|work| work.origin == Origin::Codemod)
            {
                assert_eq!(progress.attempts(), 0, "a codemod used an attempt");
            }
            assert!(
                self.needs(*unit)
                    .iter()
                    .all(|&needed| is_merged(earlier, needed))
            );
            // A rerun puts a unit, and what it blocked, behind those that have landed since.
            if self.spec.merge_in_plan_order && !self.is_steered {
                let order = Order::new(&self.spec);
                assert!(
                    earlier
                        .iter()
                        .all(|other| order.rank(other.unit) < order.rank(*unit))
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
            let landed = is_merged(&self.commits[&self.target], unit);
            let is_gone = |&needed: &UnitIx| !self.saved[needed].state.is_done();
            assert_eq!(progress.revert, None, "a revert was forgotten");
            match progress.state {
                State::Merged => assert!(landed && progress.reopened_by.is_none()),
                State::Reverted => assert!(!landed),
                State::Blocked => assert!(!landed && self.needs(unit).iter().any(is_gone)),
                State::Rejected => {
                    let was_cancelled = progress.failure == Some(Failure::Cancelled);
                    // A submission that fails is rejected at once.
                    assert!(!landed && (progress.spent == 3 || was_cancelled || progress.rerun));
                }
                state => panic!("u{unit} is left {state}"),
            }
        }
    }
}

pub(super) fn is_merged(history: &[Entry], unit: UnitIx) -> bool {
    let last = history.iter().rfind(|entry| entry.unit == unit);
    last.is_some_and(|entry| entry.change.is_some())
}
