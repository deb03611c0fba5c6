//! What people do to units: edit their contracts, review, cancel, rerun, submit.

use super::readiness::Level;
use super::{Request, Scheduler, UnitIx};
use crate::model::{
    AgentName, Candidate, Change, CommitId, Failure, Finding, Note, Origin, Reviewer, State,
};

impl Scheduler {
    /// Brings a saved record in line with the plan as it now reads. Nothing may be running for the unit.
    pub(super) fn resume(&mut self, unit: UnitIx) {
        let state = self.state(unit);
        if state.is_done() || state == State::Reverted {
            return;
        }
        let spec = &self.spec.units[unit];
        let progress = &self.units[unit].progress;
        let was_cancelled = progress.failure == Some(Failure::Cancelled);
        let is_edited = progress.contract != spec.contract;
        let can_reuse = spec.allows_scope_miss && progress.candidate.is_none() && !was_cancelled;
        if spec.wanted && (is_edited || can_reuse) {
            return self.take_edited_contract(unit);
        }
        match state {
            State::Working => self.enter(unit, State::Pending, None),
            State::Reviewing | State::Queued if spec.wanted => {
                // The list of reviewers may have changed, and failed reviews get new tries.
                let (now, reason) = self.place_in_review(unit);
                if (now, &reason) != (state, &progress.reason) {
                    self.enter(unit, now, reason);
                }
            }
            _ => {}
        }
    }

    fn take_edited_contract(&mut self, unit: UnitIx) {
        self.renew_attempts(unit);
        let progress = &mut self.units[unit].progress;
        progress.rerun |= progress.tries > 0;
        // The work is paid for, so it is judged under the new text before a worker redoes it.
        let state = match &mut progress.candidate {
            Some(candidate) if !candidate.stale => {
                candidate.approvals.clear();
                if candidate.origin == Origin::Worker {
                    candidate.origin = Origin::Replay;
                }
                State::Checking
            }
            Some(_) => State::Pending,
            None => {
                self.reuse_scope_miss(unit);
                State::Pending
            }
        };
        self.enter(unit, state, None);
    }

    /// If the contract now allows the attempt that strayed from it, that attempt is replayed and judged again.
    fn reuse_scope_miss(&mut self, unit: UnitIx) {
        let progress = &mut self.units[unit].progress;
        if let Some(miss) = &progress.scope_miss
            && self.spec.units[unit].allows_scope_miss
        {
            progress.candidate = Some(Candidate {
                change: miss.change.clone(),
                approvals: Vec::new(),
                stale: true,
                origin: Origin::Replay,
            });
        }
    }

    /// A request that no longer applies is dropped. The asker reads the result from the unit's state.
    pub(super) fn carry_out(&mut self, requests: impl IntoIterator<Item = (UnitIx, Request)>) {
        for (unit, request) in requests {
            match request {
                Request::Approve { commit } if self.awaits_person(unit, &commit) => {
                    self.approve(unit);
                }
                Request::Reject { commit, message } if self.awaits_person(unit, &commit) => {
                    self.reject(unit, message);
                }
                Request::Cancel if self.state(unit).is_open() => {
                    self.abandon(unit);
                    let was_begun = self.state(unit) != State::Pending;
                    self.fail(unit, Failure::Cancelled, was_begun);
                }
                Request::Approve { .. } | Request::Reject { .. } | Request::Cancel => {}
                Request::Rerun { worker, message } => self.rerun(unit, worker, message),
                Request::Fix { feedback } if feedback.is_empty() => {}
                Request::Fix { feedback } => {
                    let notes = &mut self.units[unit].progress.notes;
                    notes.extend(feedback.into_iter().map(Note::Feedback));
                    self.rerun(unit, None, None);
                }
                Request::Submit { change } => self.submit(unit, change),
                Request::Revert { commit, revert } => self.queue_revert(unit, commit, revert),
            }
            self.settle();
        }
    }

    fn awaits_person(&self, unit: UnitIx, commit: &CommitId) -> bool {
        let candidate = self.units[unit].progress.candidate.as_ref();
        self.state(unit) == State::Reviewing
            && self.next_reviewer(unit) == Some(&Reviewer::Human)
            && candidate.is_some_and(|candidate| candidate.change.commit == *commit)
    }

    /// Costs no attempt: attempts limit what is spent with nobody watching.
    fn reject(&mut self, unit: UnitIx, message: String) {
        let text = message.clone();
        self.units[unit]
            .progress
            .notes
            .push(Note::Rejection { text });
        let failure = Failure::Review {
            reviewer: "a person".to_owned(),
            findings: vec![Finding {
                path: None,
                line: None,
                message,
            }],
        };
        self.fail(unit, failure, false);
    }

    fn rerun(&mut self, unit: UnitIx, worker: Option<AgentName>, message: Option<String>) {
        let progress = &mut self.units[unit].progress;
        if worker.is_some() || message.is_some() {
            // The user asks for new work, not for the old attempt.
            progress.scope_miss = None;
        }
        if let Some(text) = message {
            let note = match progress.failure.as_ref().and_then(Failure::question) {
                Some(question) => Note::Answer { question, text },
                None => Note::Hint { text },
            };
            progress.notes.push(note);
        }
        progress.worker = worker;
        self.start_afresh(unit);
        self.reuse_scope_miss(unit);
        self.enter(unit, State::Pending, None);
    }

    fn submit(&mut self, unit: UnitIx, change: Change) {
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
        self.units[unit].undermined = self.readiness.input(unit) < Level::Checked;
    }

    /// Drops whatever is under way. The last evidence stays, for the next worker.
    fn start_afresh(&mut self, unit: UnitIx) {
        self.abandon(unit);
        self.withdraw_revert(unit);
        self.drop_candidate(unit);
        let state = self.state(unit);
        let entry = &mut self.units[unit];
        entry.failed_reviews = 0;
        entry.faults = Default::default();
        let progress = &mut entry.progress;
        if state.is_done() {
            progress.done_as = Some(progress.contract.clone());
        }
        // What has landed is no earlier attempt, but a rerun that failed is.
        if (state.is_done() || state == State::Reverted) && progress.failure.is_none() {
            progress.previous = None;
        }
        progress.rerun = true;
        progress.contested.clear();
        progress.clashed = false;
        progress
            .failure
            .take_if(|failure| *failure == Failure::Cancelled);
        self.renew_attempts(unit);
    }

    /// A full set of attempts, under the contract as it now reads.
    fn renew_attempts(&mut self, unit: UnitIx) {
        let progress = &mut self.units[unit].progress;
        progress.contract = self.spec.units[unit].contract.clone();
        progress.spent = 0;
        progress.spent_on_trust = 0;
        progress.lapsed = false;
        // The codemod may have been corrected too. It stays `Started` while its result is judged.
        if progress.candidate.is_none() {
            progress.codemod = None;
        }
    }
}
