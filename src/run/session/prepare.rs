//! All that happens before the first agent starts.

use jiff::Timestamp;

use super::{Round, Session, Unsaved};
use crate::model::{Event, Reviewer, SandboxMode};
use crate::run::spec::{self, Roles};
use crate::run::{preflight, recover};
use crate::schedule::Scheduler;
use crate::state::{Loaded, Result};

impl Session<'_> {
    /// Clears up after a run that died.
    pub(super) fn recover(&mut self) -> Result<()> {
        let Loaded {
            repo,
            plan,
            dirs,
            progress,
            ..
        } = &mut self.loaded;
        for salvaged in recover::keep_edits(
            repo,
            &plan.settings.name,
            dirs,
            Some(&mut self.writer.journal),
        )? {
            for (unit, progress) in plan.units.iter().zip(&mut *progress) {
                salvaged.hand_on(&unit.id, progress);
            }
            self.writer.header.usage += salvaged.usage();
            self.writer.note(salvaged.to_string())?;
        }
        Ok(())
    }

    pub(super) fn schedule(&mut self, round: Round) -> Result<(Scheduler, Unsaved)> {
        let Loaded { plan, progress, .. } = &self.loaded;
        let tip = &self.loaded.target.tip;
        let requests = round.requests;
        let mut spec = spec::spec(
            &self.loaded.repo,
            plan,
            progress,
            &round.selection.wanted(plan, progress, &round.units)?,
            self.jobs,
        );
        spec.until = *self.until.get_or_insert(spec.until);
        spec.speculate = self.options.speculate;
        spec.wait_for_people = self.options.attended;
        if progress.iter().filter(|unit| !unit.state.is_done()).count() + requests.len() > self.jobs
        {
            spec::weigh(&mut spec, plan, &self.writer.journal)?;
        }
        let (left, handled) = recover::left_requests(plan, &self.writer.journal)?;
        let is_on_a_host = |unit: &_| self.executor.has_order(unit);
        let lost_usage = recover::lost_usage(&self.loaded, is_on_a_host)?;
        let mut spent = self.writer.header.spent();
        spent.reported += lost_usage;
        let mut scheduler =
            Scheduler::new(spec, progress.clone(), tip.clone(), spent, Timestamp::now());
        let mut step = scheduler.prepare(left.into_iter().chain(requests));
        for (id, failure) in std::mem::take(&mut self.blamed) {
            if let Some(unit) = plan.find(id.as_str()) {
                scheduler.set_evidence(unit, failure, &mut step);
            }
        }

        let roles = Roles::of(scheduler.spec(), scheduler.all_progress());
        let mut notes = roles.preflight(plan)?;
        let open: Vec<_> = scheduler.open_units().collect();
        if !open.is_empty() {
            preflight::refuse_to_diverge(&self.loaded, &open, self.options.push.as_deref())?;
        }
        notes.extend(preflight::inspect(&self.loaded, &open)?);
        let sandbox = if scheduler.has_work() {
            self.context()?.sandbox.mode()
        } else {
            SandboxMode::Auto
        };
        let reviewer = |reviewer: Reviewer| match reviewer {
            Reviewer::Agent(name) => name.to_string(),
            Reviewer::Human => "human".to_owned(),
        };
        let started = Event::RunStarted {
            plan: self.loaded.plan.settings.name.clone(),
            target: self.loaded.target.branch.to_string(),
            units: scheduler.open_units().count(),
            jobs: self.jobs,
            workers: roles.workers,
            reviewers: roles.reviewers.into_iter().map(reviewer).collect(),
            sandbox,
        };
        let events = [started]
            .into_iter()
            .chain(notes.into_iter().map(|text| Event::Note { text }));
        if !std::mem::replace(&mut self.has_started, true) {
            self.writer.write(events.collect(), |_| Ok(()))?;
        }
        Ok((
            scheduler,
            Unsaved {
                step,
                handled,
                lost_usage,
            },
        ))
    }
}
