//! Works out where each changed unit belongs, then starts whatever there is room for.

use super::faults::MOST_PAID_FAULTS;
use super::readiness::Level;
use super::turns::Subject;
use super::{Effect, Halt, REVIEW_TRIES, Running, Scheduler, Start, UnitIx};
use crate::model::text::count;
use crate::model::{AgentName, Change, Event, Reason, Reviewer, Stage, State};

impl Scheduler {
    pub(super) fn settle(&mut self) {
        while let Some((_, unit)) = self.unsettled.pop_first() {
            self.lanes.unlist(unit);
            if std::mem::take(&mut self.units[unit].undermined) {
                self.undermine(unit);
            }
            if self.readiness.input(unit) == Level::Landed
                && std::mem::take(&mut self.units[unit].progress.spent_on_trust) > 0
            {
                self.step.changed.insert(unit);
            }
            self.follow_blocker(unit);
            self.sort_into_queue(unit);
            let state = self.state(unit);
            if !state.is_under_way() && self.turns.end(unit, state.is_done()) {
                let waiting = std::mem::take(&mut self.lanes.awaiting_turn);
                self.unsettle(waiting);
            }
            if self.spec.units[unit].wanted && self.units[unit].running.is_none() {
                self.list(unit);
            }
        }
    }

    pub(super) fn unsettle(&mut self, units: impl IntoIterator<Item = UnitIx>) {
        self.unsettled
            .extend(units.into_iter().map(|unit| (self.order.rank(unit), unit)));
    }

    fn follow_blocker(&mut self, unit: UnitIx) {
        match (self.state(unit), self.readiness.blocker(unit)) {
            (State::Merged | State::Unchanged | State::Rejected | State::Reverted, _)
            | (State::Blocked, Some(_)) => {}
            (State::Blocked, None) => self.enter(unit, State::Pending, None),
            (_, None) => {}
            (_, Some(blocker)) => {
                self.abandon(unit);
                self.units[unit]
                    .progress
                    .candidate
                    .iter_mut()
                    .for_each(|candidate| candidate.stale = true);
                let reason = Reason::Needs {
                    units: vec![(self.id(blocker).clone(), self.state(blocker))],
                    more: 0,
                };
                self.give_up(unit, State::Blocked, reason);
            }
        }
    }

    /// Puts an idle unit in line for its next stage, if it is ready for one.
    fn list(&mut self, unit: UnitIx) {
        let entry = &self.units[unit];
        let needed = match (entry.needs_landed_base, self.spec.speculate) {
            (true, _) => Level::Landed,
            (false, true) => Level::Checked,
            (false, false) => Level::Queued,
        };
        let (stage, agent) = match (entry.progress.state, self.next_reviewer(unit)) {
            _ if entry.faults.set_aside.is_some() => return,
            (State::Pending, _)
                if self.readiness.input(unit) < needed || self.queue.held.contains(&unit) =>
            {
                return;
            }
            // One attempt may fail on what someone else has put on the target. The others wait for the gate's word.
            (State::Pending, _) if self.queue.target_unproven && entry.progress.spent > 0 => {
                self.queue.held.insert(unit);
                return;
            }
            (State::Pending, _) if entry.progress.candidate.is_some() => (Stage::Work, None),
            (State::Pending, _) => (Stage::Work, self.next_worker(unit)),
            (State::Checking, _) => (Stage::Check, None),
            (State::Reviewing, Some(Reviewer::Human)) => {
                self.lanes.awaiting_person.insert(unit);
                return;
            }
            (State::Reviewing, Some(Reviewer::Agent(agent)))
                if entry.failed_reviews < REVIEW_TRIES =>
            {
                (Stage::Review, Some(agent.clone()))
            }
            _ => return,
        };
        self.lanes.list(
            self.order.urgency(unit, entry.progress.goes_last),
            stage,
            agent,
        );
    }

    pub(super) fn next_worker(&self, unit: UnitIx) -> Option<AgentName> {
        if self.is_codemod_due(unit) {
            return Some(AgentName::codemod());
        }
        let ladder = &self.spec.units[unit].workers;
        let progress = &self.units[unit].progress;
        progress
            .worker
            .as_ref()
            .or(ladder.get(progress.spent as usize))
            .or(ladder.last())
            .cloned()
    }

    pub(super) fn dispatch(&mut self) {
        let late = self.spec.until.is_some_and(|until| self.now >= until);
        if let Some(reason) = self
            .budget
            .exhausted()
            .or(late.then(|| "limits.until has passed".to_owned()))
        {
            self.halt(Halt::NoWorkers, reason);
        }
        if !self.is_halted(Halt::Freeze) {
            // First, since a revert that is refused frees the units that waited for it.
            if self.queue.is_idle() {
                self.start_revert_gate();
            }
            self.release_held_if_nothing_can_land();
            // Later stages first: they finish what is paid for, and may share an agent with the workers.
            for stage in [Stage::Review, Stage::Check, Stage::Work] {
                self.fill(stage);
            }
            self.start_gate();
            let agents = self
                .lanes
                .awaited_agents()
                .filter_map(|(stage, agent)| self.agent_free_at(agent, stage));
            self.step.wake = agents
                .filter(|free| *free > self.now)
                .chain(self.step.wake)
                .min();
        }
        let awaits_people = self.spec.wait_for_people
            && self.halt.is_none()
            && !self.lanes.awaiting_person.is_empty();
        if self.lanes.running() == 0
            && self.queue.is_idle()
            && self.step.wake.is_none()
            && !awaits_people
        {
            self.step.outcome = Some(self.outcome());
        }
    }

    fn fill(&mut self, stage: Stage) {
        while let Some((unit, agent)) = self.lanes[stage].next(
            |agent| self.agent_free_at(agent, stage) == Some(self.now),
            |agent| self.agents.witness(agent).filter(|_| stage == Stage::Work),
        ) {
            self.lanes.unlist(unit);
            let is_mute = |reviewer: &Reviewer| matches!(reviewer, Reviewer::Agent(name) if self.agents.is_mute(name));
            if stage == Stage::Work
                && agent.is_some()
                && self.spec.units[unit].reviewers.iter().any(is_mute)
            {
                self.lanes.awaiting_reviewer.insert(unit);
            } else if stage == Stage::Work && !self.take_turn(unit) {
                self.lanes.awaiting_turn.insert(unit);
            } else {
                self.start(unit, stage, agent);
                self.settle();
            }
        }
    }

    /// Whether the unit's work may start now, as far as the clashes so far go.
    fn take_turn(&mut self, unit: UnitIx) -> bool {
        let lost = Subject::lost_by(&self.units[unit].progress);
        // In plan order, a later unit cannot land before this one does.
        let can_land_first = |holder| {
            !self.spec.merge_in_plan_order || self.order.rank(holder) < self.order.rank(unit)
        };
        let may_change = |path: &_| (self.spec.may_change)(unit, path);
        self.turns.take(unit, &lost, may_change, can_land_first)
    }

    /// Takes up the turns from where the last run left them.
    pub(super) fn resume_turns(&mut self) {
        let open: Vec<_> = self.open_units().collect();
        for &unit in &open {
            for subject in Subject::lost_by(&self.units[unit].progress) {
                self.turns.lost(subject);
            }
        }
        for unit in open {
            if self.state(unit).is_under_way() {
                self.take_turn(unit);
            }
        }
    }

    fn start(&mut self, unit: UnitIx, stage: Stage, agent: Option<AgentName>) {
        let change = self.units[unit]
            .progress
            .candidate
            .as_ref()
            .map(|candidate| candidate.change.clone());
        let target = self.target.clone();
        let budget_usd = self.budget.budget_usd();
        let start = match (stage, agent.clone(), change) {
            (Stage::Work, Some(agent), _) => Start::Work {
                agent,
                target,
                stack: self.stack(unit),
                budget_usd,
            },
            (Stage::Work, None, Some(change)) => Start::Replay {
                change,
                target,
                stack: self.stack(unit),
            },
            (Stage::Check, _, Some(change)) => Start::Check { change },
            (Stage::Review, Some(agent), Some(change)) => Start::Review {
                agent,
                change,
                budget_usd,
            },
            _ => {
                return self.halt(
                    Halt::Freeze,
                    format!("{} has nothing to {stage}", self.spec.units[unit].id),
                );
            }
        };
        let is_witness = agent
            .as_ref()
            .is_some_and(|agent| self.agents.witness(agent).is_some());
        let shares_budget = !self.budget.is_idle();
        if let Some(agent) = &agent {
            self.agents.started(agent, self.now);
            if self.agents.is_metered(agent) {
                self.budget.started((agent.clone(), stage));
            }
        }
        self.lanes[stage].running += 1;
        self.units[unit].running = Some(Running {
            stage,
            agent: agent.clone(),
            abandoned: false,
            stale: false,
            is_witness,
            shares_budget,
        });
        if stage == Stage::Work {
            self.units[unit].started_on = Some(self.target.clone());
            if let Some(agent) = &agent {
                self.note_who_works(unit, agent);
            }
            let progress = &mut self.units[unit].progress;
            progress.tries += 1;
            if let Start::Replay { change, .. } = &start {
                progress.scope_miss.take_if(|miss| miss.change == *change);
            }
            self.enter(unit, State::Working, None);
        }
        let progress = &self.units[unit].progress;
        let (r#try, attempt) = (progress.tries, progress.attempts());
        self.step.events.push(Event::StageStarted {
            unit: self.spec.units[unit].id.clone(),
            stage,
            r#try,
            attempt,
            agent,
        });
        self.step.effects.push(Effect::Start(unit, start));
    }

    /// The changes that the unit must start on top of, dependencies first.
    fn stack(&self, unit: UnitIx) -> Vec<Change> {
        let mut below = self.readiness.unlanded_before(unit);
        below.sort_by_key(|&earlier| self.order.rank(earlier));
        let candidates = below
            .into_iter()
            .filter_map(|earlier| self.units[earlier].progress.candidate.as_ref());
        candidates
            .map(|candidate| candidate.change.clone())
            .collect()
    }

    /// Why there is work left, in a run that nothing halted.
    pub(super) fn why_waiting(&self) -> String {
        let mut reasons: Vec<_> = self
            .lanes
            .awaited_agents()
            .filter_map(|(_, agent)| self.agents.pause_reason(agent))
            .collect();
        reasons.dedup();
        let people = self.lanes.awaiting_person.len();
        reasons
            .extend((people > 0).then(|| format!("{} to review by hand", count(people, "unit"))));
        let unreviewed = self
            .units
            .iter()
            .filter(|unit| unit.failed_reviews >= REVIEW_TRIES)
            .count();
        reasons.extend((unreviewed > 0).then(|| {
            format!(
                "no verdict on {} after {REVIEW_TRIES} reviews",
                count(unreviewed, "unit")
            )
        }));
        let unbought = self.lanes.awaiting_reviewer.len();
        reasons.extend((unbought > 0).then(|| {
            format!(
                "no worker was started on {} with the same reviewer",
                count(unbought, "unit")
            )
        }));
        let set_aside = self
            .open_units()
            .filter_map(|unit| Some((unit, self.units[unit].faults.set_aside.as_ref()?)));
        reasons.extend(set_aside.take(3).map(|(unit, fault)| {
            format!(
                "the provider failed {MOST_PAID_FAULTS} times in the midst of {}: {fault}",
                self.id(unit)
            )
        }));
        reasons.join("; ")
    }
}
