//! The life of an attempt: what follows when a stage ends, and what a failure costs.

use super::readiness::Level;
use super::streak::Streak;
use super::turns::Subject;
use super::{Effect, Halt, REVIEW_TRIES, Running, Scheduler, StageEnding, UnitIx};
use super::{codemod, contract_faults};
use crate::model::text::one_line;
use crate::model::{
    Candidate, Cause, Change, Codemod, Event, Failure, Origin, Progress, ProviderFault, Reason,
    Reviewer, ScopeMiss, Stage, State, Usage,
};

impl Scheduler {
    pub(super) fn stage_ended(
        &mut self,
        unit: UnitIx,
        ending: StageEnding,
        change: Option<Change>,
        usage: Usage,
    ) {
        let Some(running) = self.units[unit].running.take() else {
            return;
        };
        self.lanes[running.stage].running -= 1;
        self.unsettle([unit]);
        self.agent_ended(unit, &running, &ending, usage);
        match (running.stage, ending) {
            (_, _) if running.abandoned => self.keep_as_previous(unit, change),
            (Stage::Work, ending) => self.work_ended(unit, &running, ending, change),
            (Stage::Check, StageEnding::Passed) => {
                self.streak = Streak::Broken;
                self.await_review(unit);
            }
            (Stage::Review, StageEnding::Passed) => self.approve(unit),
            (_, StageEnding::Failed(failure)) => self.fail(unit, failure, true),
            (_, StageEnding::NoVerdict(why)) => {
                self.units[unit].failed_reviews += 1;
                if self.units[unit].failed_reviews >= REVIEW_TRIES {
                    let reason = Reason::NoVerdict {
                        reviews: REVIEW_TRIES,
                        last: one_line(&why, 300),
                    };
                    self.enter(unit, State::Reviewing, Some(reason));
                }
            }
            // The unit stays where it is, and the stage runs again.
            (_, StageEnding::Provider(_) | StageEnding::Stopped | StageEnding::NoBase) => {}
        }
    }

    fn agent_ended(&mut self, unit: UnitIx, running: &Running, ending: &StageEnding, usage: Usage) {
        let Some(agent) = &running.agent else { return };
        self.agents.ended(agent, running.stage, ending, self.now);
        if self.agents.is_metered(agent) {
            // These were cut short at any point, and a guess for each would soon use up a small limit.
            let is_cut_short = matches!(self.halt, Some((Halt::Interrupt, _)))
                || matches!(
                    ending,
                    StageEnding::Provider(ProviderFault::Budget | ProviderFault::Dead { .. })
                );
            let counted = if is_cut_short {
                Usage {
                    unpriced_runs: 0,
                    ..usage
                }
            } else {
                usage
            };
            self.budget.ended((agent.clone(), running.stage), counted);
        }
        match ending {
            // What was held for other runs may be free by the time of its next.
            StageEnding::Provider(ProviderFault::Budget) if running.shares_budget => {}
            StageEnding::Provider(fault) => {
                self.suspect(unit, fault, usage);
                self.provider_failed(agent, fault.clone());
            }
            StageEnding::Stopped => {}
            // What it is taken to have cost may end the run, and the next must not begin with it again.
            StageEnding::Failed(_)
                if usage.cost_usd == 0.0
                    && !usage.cost_complete()
                    && self.budget.exhausted().is_some() =>
            {
                self.put_last(unit);
            }
            _ => self.clear_of_suspicion(unit),
        }
        if running.stage == Stage::Review && !self.agents.is_mute(agent) {
            let waiting = std::mem::take(&mut self.lanes.awaiting_reviewer);
            self.unsettle(waiting);
        }
    }

    fn work_ended(
        &mut self,
        unit: UnitIx,
        running: &Running,
        ending: StageEnding,
        change: Option<Change>,
    ) {
        match (ending, change) {
            (StageEnding::Passed, Some(change)) => {
                let progress = &mut self.units[unit].progress;
                let origin = match progress.candidate.as_ref().map(|replayed| replayed.origin) {
                    None if progress.codemod == Some(Codemod::Started) => Origin::Codemod,
                    None => Origin::Worker,
                    Some(origin @ (Origin::Person | Origin::Codemod)) => origin,
                    Some(_) => Origin::Replay,
                };
                progress.candidate = Some(Candidate {
                    change,
                    approvals: Vec::new(),
                    stale: running.stale,
                    origin,
                });
                self.enter(
                    unit,
                    if running.stale {
                        State::Pending
                    } else {
                        State::Checking
                    },
                    None,
                );
            }
            (StageEnding::Failed(failure), change) => {
                let progress = &mut self.units[unit].progress;
                if progress.codemod == Some(Codemod::Started) {
                    // Even if it is empty, so that no older work is taken for the codemod's.
                    progress.previous = None;
                }
                self.keep_as_previous(unit, change);
                let crash = matches!(failure, Failure::Worker { .. }).then(|| Cause::of(&failure));
                self.fail(unit, failure, !running.stale);
                // Where a ladder goes on to another agent, the plan expects this one to fail.
                let agent = self
                    .next_worker(unit)
                    .filter(|next| running.agent.as_ref() == Some(next));
                if let Some((cause, agent)) = crash.zip(agent) {
                    self.worker_crashed(&agent, unit, cause, running.is_witness);
                }
            }
            (ending, change) => {
                self.units[unit].needs_landed_base |= ending == StageEnding::NoBase;
                self.keep_as_previous(unit, change);
                self.enter(unit, State::Pending, None);
            }
        }
    }

    fn keep_as_previous(&mut self, unit: UnitIx, change: Option<Change>) {
        if let Some(change) = change.filter(|change| !change.is_empty()) {
            self.units[unit].progress.previous = Some(change);
            self.step.changed.insert(unit);
        }
    }

    pub(super) fn drop_candidate(&mut self, unit: UnitIx) -> Option<Origin> {
        let candidate = self.units[unit].progress.candidate.take()?;
        self.keep_as_previous(unit, Some(candidate.change));
        Some(candidate.origin)
    }

    pub(super) fn approve(&mut self, unit: UnitIx) {
        let reviewer = self.next_reviewer(unit).cloned();
        if let Some(candidate) = &mut self.units[unit].progress.candidate {
            candidate.approvals.extend(reviewer);
        }
        self.await_review(unit);
    }

    /// Sends a checked candidate to its next reviewer, or to the merge queue if there is none left.
    pub(super) fn await_review(&mut self, unit: UnitIx) {
        self.units[unit].failed_reviews = 0;
        let (state, reason) = self.place_in_review(unit);
        self.enter(unit, state, reason);
    }

    pub(super) fn place_in_review(&self, unit: UnitIx) -> (State, Option<Reason>) {
        let candidate = self.units[unit].progress.candidate.as_ref();
        // Whether old work meets a new text, or the base has done the work, is for a reviewer to say.
        let Progress {
            done_as,
            contract,
            reopened_by,
            ..
        } = &self.units[unit].progress;
        let is_in_doubt =
            reopened_by.is_some() || done_as.as_ref().is_some_and(|old| old != contract);
        let nothing_to_review =
            !is_in_doubt && candidate.is_some_and(|candidate| candidate.change.is_empty());
        match self.next_reviewer(unit).filter(|_| !nothing_to_review) {
            None => (State::Queued, None),
            Some(Reviewer::Human) => (State::Reviewing, Some(Reason::AwaitsPerson)),
            Some(Reviewer::Agent(_)) => (State::Reviewing, None),
        }
    }

    /// Ends the unit's attempt. `may_count` is false if that must cost nothing, as when the worker never saw what
    /// it would land on.
    pub(super) fn fail(&mut self, unit: UnitIx, failure: Failure, may_count: bool) {
        let attempt = self.units[unit].progress.attempts();
        let candidate = self.units[unit].progress.candidate.as_ref();
        let scope_miss = candidate.and_then(|candidate| ScopeMiss::of(&failure, &candidate.change));
        let origin = match self.drop_candidate(unit) {
            None if self.units[unit].progress.codemod == Some(Codemod::Started) => Origin::Codemod,
            origin => origin.unwrap_or_default(),
        };
        let counted =
            may_count && origin == Origin::Worker && !matches!(failure, Failure::Conflict { .. });
        let progress = &mut self.units[unit].progress;
        codemod::after_failure(progress, &failure, may_count);
        progress.spent += u32::from(counted);
        progress.spent_on_trust += u32::from(
            counted && failure != Failure::Cancelled && self.readiness.input(unit) < Level::Landed,
        );
        let fault = contract_faults::find(&self.spec.units[unit], progress, &failure);
        record_failure(progress, failure.clone());
        progress.scope_miss = scope_miss.or(progress.scope_miss.take());
        if let Failure::Conflict { paths } = &failure {
            progress.contested.extend(paths.iter().cloned());
            progress.contested.sort();
            progress.contested.dedup();
            for path in paths {
                self.turns.lost(Subject::Path(path.clone()));
            }
        }
        let is_final = origin == Origin::Person
            || progress.spent >= self.spec.units[unit].attempts
            || failure == Failure::Cancelled
            || (counted && failure.question().is_some())
            || (counted && fault.as_ref().is_some_and(|fault| fault.ends_unit));
        let (id, r#try) = (self.spec.units[unit].id.clone(), progress.tries);
        self.step.events.push(Event::AttemptFailed {
            unit: id,
            r#try,
            attempt,
            counted,
            failure: failure.clone(),
        });
        if is_final {
            let reason = fault.map_or(Reason::Failed, |fault| fault.reason);
            self.give_up(unit, State::Rejected, reason);
        } else {
            self.enter(unit, State::Pending, None);
        }
        if counted {
            self.extend_streak(unit, &failure);
        }
    }

    /// Rejects or blocks the unit, unless this was a rerun and what it did before still holds.
    pub(super) fn give_up(&mut self, unit: UnitIx, state: State, reason: Reason) {
        let progress = &mut self.units[unit].progress;
        let Some(contract) = progress.done_as.take_if(|_| !progress.lapsed) else {
            return self.enter(unit, state, Some(reason));
        };
        progress.contract = contract;
        progress.candidate = None;
        progress.worker = None;
        let state = progress.done_state();
        // Dependants that have started on the new work must first see it go.
        self.enter(unit, State::Pending, None);
        let cause = Box::new(reason);
        self.enter(unit, state, Some(Reason::RerunFailed { cause }));
        self.a_request_failed = true;
    }

    /// Work that the unit was built on is gone, so its own must be replayed before it goes any further.
    pub(super) fn undermine(&mut self, unit: UnitIx) {
        self.refund(unit, self.units[unit].progress.spent_on_trust);
        match self.state(unit) {
            State::Working => self.units[unit]
                .running
                .iter_mut()
                .for_each(|running| running.stale = true),
            State::Checking | State::Reviewing | State::Queued => {
                self.abandon(unit);
                self.units[unit]
                    .progress
                    .candidate
                    .iter_mut()
                    .for_each(|candidate| candidate.stale = true);
                self.enter(unit, State::Pending, None);
            }
            _ => {}
        }
    }

    /// Gives back attempts whose failure was not the unit's fault, and with them a rejected unit's chance.
    pub(super) fn refund(&mut self, unit: UnitIx, attempts: u32) {
        let progress = &mut self.units[unit].progress;
        if attempts > 0 && !progress.state.is_done() && progress.failure != Some(Failure::Cancelled)
        {
            progress.spent = progress.spent.saturating_sub(attempts);
            progress.spent_on_trust = 0;
            self.step.changed.insert(unit);
            if progress.state == State::Rejected {
                self.enter(unit, State::Pending, None);
            }
        }
    }

    /// Stops the unit's running stage, if it has one, and takes no notice of the result.
    pub(super) fn abandon(&mut self, unit: UnitIx) {
        if let Some(running) = self.units[unit]
            .running
            .as_mut()
            .filter(|running| !running.abandoned)
        {
            running.abandoned = true;
            self.step.effects.push(Effect::Stop(unit));
        }
    }
}

/// Keeps a line about the failure that `failure` replaces.
fn record_failure(progress: &mut Progress, failure: Failure) {
    const MOST_KEPT: usize = 20;
    let earlier = &mut progress.earlier_failures;
    if let Some(replaced) = progress.failure.replace(failure)
        && replaced != Failure::Cancelled
    {
        earlier.push(crate::model::headline(&replaced));
        earlier.drain(..earlier.len().saturating_sub(MOST_KEPT));
    }
}
