//! What people do to units: edit their contracts between runs, review, cancel, rerun, submit.

use super::{Request, Scheduler, UnitIx};
use crate::model::{Candidate, CommitId, Failure, Finding, Origin, Reviewer, State};

impl Scheduler {
    /// Brings a saved record in line with the plan as it now reads, and with nothing running.
    pub(super) fn resume(&mut self, unit: UnitIx) {
        let (spec, progress) = (&self.spec.units[unit], &mut self.units[unit].progress);
        let state = progress.state;
        if state.is_done() {
            return;
        }
        if progress.contract != spec.contract && spec.wanted {
            (progress.contract, progress.spent, progress.spent_on_trust) =
                (spec.contract.clone(), 0, 0);
            (progress.rerun, progress.lapsed) = (progress.rerun || progress.tries > 0, false);
            // The work is paid for, so it is judged under the new text before a worker redoes it.
            let judged_again = progress
                .candidate
                .as_mut()
                .filter(|candidate| !candidate.stale)
                .map(|candidate| {
                    candidate.approvals.clear();
                    candidate.origin = if candidate.origin == Origin::Person {
                        Origin::Person
                    } else {
                        Origin::Replay
                    };
                });
            return self.enter(
                unit,
                judged_again.map_or(State::Pending, |()| State::Checking),
                None,
            );
        }
        match state {
            State::Working => self.enter(unit, State::Pending, None),
            State::Reviewing | State::Queued if spec.wanted => {
                // The list of reviewers may have changed, and failed reviews get new tries.
                let (now, reason) = self.place_in_review(unit);
                if (now, &reason) != (state, &self.units[unit].progress.reason) {
                    self.enter(unit, now, reason);
                }
            }
            _ => {}
        }
    }

    /// A request that no longer applies is dropped. The asker reads the result from the unit's state.
    pub(super) fn request(&mut self, unit: UnitIx, request: Request) {
        match request {
            Request::Approve { commit } if self.awaits_person(unit, &commit) => self.approve(unit),
            Request::Reject { commit, message } if self.awaits_person(unit, &commit) => {
                let findings = vec![Finding {
                    path: None,
                    line: None,
                    message,
                }];
                self.fail(
                    unit,
                    Failure::Review {
                        reviewer: "a person".to_owned(),
                        findings,
                    },
                    true,
                );
            }
            Request::Cancel if !self.state(unit).is_done() && !self.state(unit).is_failed() => {
                self.abandon(unit);
                let was_begun = self.state(unit) != State::Pending;
                self.fail(unit, Failure::Cancelled, was_begun);
            }
            Request::Rerun { worker } => {
                self.start_afresh(unit);
                self.units[unit].progress.worker = worker;
                self.enter(unit, State::Pending, None);
            }
            Request::Submit { change } => {
                self.start_afresh(unit);
                let progress = &mut self.units[unit].progress;
                progress.tries += 1;
                progress.candidate = Some(Candidate {
                    change,
                    approvals: Vec::new(),
                    stale: false,
                    origin: Origin::Person,
                });
                self.enter(unit, State::Checking, None);
                self.units[unit].undermined =
                    self.readiness.input(unit) < super::readiness::Level::Checked;
            }
            Request::Approve { .. } | Request::Reject { .. } | Request::Cancel => {}
        }
    }

    fn awaits_person(&self, unit: UnitIx, commit: &CommitId) -> bool {
        let candidate = self.units[unit].progress.candidate.as_ref();
        self.state(unit) == State::Reviewing
            && self.next_reviewer(unit) == Some(&Reviewer::Human)
            && candidate.is_some_and(|candidate| candidate.change.commit == *commit)
    }

    /// Fresh attempts under the contract as it now reads. The last evidence stays, for the next worker.
    fn start_afresh(&mut self, unit: UnitIx) {
        self.abandon(unit);
        let was_done = self.state(unit).is_done();
        self.drop_candidate(unit);
        let progress = &mut self.units[unit].progress;
        if was_done {
            progress.done_as = Some(progress.contract.clone());
            // What has landed is no earlier attempt, but a rerun that failed is.
            progress.previous.take_if(|_| progress.failure.is_none());
        }
        (progress.contract, progress.spent, progress.rerun) =
            (self.spec.units[unit].contract.clone(), 0, true);
        (progress.spent_on_trust, progress.lapsed) = (0, false);
        progress.contested.clear();
        progress
            .failure
            .take_if(|failure| *failure == Failure::Cancelled);
    }
}
