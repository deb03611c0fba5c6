//! All that happens before the first agent starts.

use jiff::Timestamp;

use crate::model::{Event, Reviewer, SandboxMode};
use crate::run::cast::{self, Cast};
use crate::run::checks::{self, InForce};
use crate::run::signals::Signals;
use crate::run::sync::{self, Trial};
use crate::run::{Loaded, Result, control, recover, surroundings};
use crate::schedule::{Scheduler, Step, UnitIx};

use super::{Session, Unsaved};

impl Session<'_> {
    /// Clears up after a run that died.
    pub(super) fn recover(&mut self) -> Result<()> {
        let Loaded { repo, plan, dirs, progress, .. } = &mut self.loaded;
        for salvaged in recover::keep_edits(repo, &plan.settings.name, dirs, Some(&mut self.ledger.journal))?
        {
            for (unit, progress) in plan.units.iter().zip(&mut *progress) {
                salvaged.hand_on(&unit.id, progress);
            }
            self.ledger.note(salvaged.to_string())?;
        }
        let is_on_a_host = |unit: &_| self.hosts.as_ref().is_some_and(|hosts| hosts.has_order(unit));
        recover::write_off(&mut self.loaded, &mut self.ledger, is_on_a_host)
    }

    pub(super) fn schedule(&mut self) -> Result<(Scheduler, Unsaved)> {
        let requests = self
            .options
            .requests
            .take()
            .map(|requests| requests(&self.loaded))
            .transpose()?
            .unwrap_or_default();
        let Loaded { plan, progress, tip, .. } = &self.loaded;
        let requested: Vec<_> = requests.iter().map(|(unit, _)| *unit).collect();
        let mut spec =
            cast::spec(plan, &self.options.selection.wanted(plan, progress, &requested)?, self.jobs);
        (spec.speculate, spec.wait_for_people) = (self.options.speculate, self.options.attended);
        if progress.iter().filter(|unit| !unit.state.is_done()).count() + requests.len() > self.jobs {
            cast::weigh(&mut spec, plan, &self.ledger.journal)?;
        }
        let (left, handled) = control::left_requests(plan, &self.ledger.journal)?;
        let mut scheduler =
            Scheduler::new(spec, progress.clone(), tip.clone(), self.ledger.header.usage, Timestamp::now());
        let step = scheduler.prepare(left.into_iter().chain(requests));

        let cast = Cast::of(scheduler.spec(), scheduler.all_progress());
        cast.preflight(plan)?;
        let notes = surroundings::inspect(&self.loaded, &scheduler.open_units().collect::<Vec<_>>())?;
        let sandbox = if scheduler.has_work() { self.shop()?.sandbox.mode() } else { SandboxMode::Auto };
        let reviewer = |reviewer: Reviewer| match reviewer {
            Reviewer::Agent(name) => name.to_string(),
            Reviewer::Human => "human".to_owned(),
        };
        let started = Event::RunStarted {
            plan: self.loaded.plan.settings.name.clone(),
            target: self.loaded.target.to_string(),
            units: scheduler.open_units().count(),
            jobs: self.jobs,
            workers: cast.workers,
            reviewers: cast.reviewers.into_iter().map(reviewer).collect(),
            sandbox,
        };
        let events = [started].into_iter().chain(notes.into_iter().map(|text| Event::Note { text }));
        self.ledger.write(events.collect(), |_| Ok(()))?;
        Ok((scheduler, Unsaved { step, handled }))
    }

    /// Fails unless all that is in force holds on the target.
    pub(super) async fn try_target(
        &mut self,
        scheduler: &mut Scheduler,
        step: &mut Step,
        signals: &mut Signals,
    ) -> Result<()> {
        let (plan, tip) = (self.loaded.plan.clone(), self.loaded.tip.clone());
        loop {
            let in_force = InForce::new(&plan, scheduler.all_progress(), &[]);
            let proof = Some(in_force.proof(&tip));
            if !scheduler.has_work() && self.ledger.header.proven == proof {
                return Ok(());
            }
            let needs_worker =
                |&unit: &UnitIx| self.hosts.is_none() && scheduler.progress(unit).candidate.is_none();
            let (units, lanes) =
                (scheduler.open_units().filter(needs_worker).count(), checks::lanes(&plan, self.jobs));
            let trial =
                Trial { commit: tip.clone(), checks: in_force.all(), lanes, workers: self.jobs, units };
            let broken = trial.run(&self.shop()?, &mut self.ledger, signals).await?;
            // A merged unit that is being redone may well fail. That is often why.
            let owners = broken.iter().filter_map(|broken| plan.find(broken.chain.owner.as_ref()?.as_str()));
            let lapsed: Vec<_> = owners.filter(|&unit| !scheduler.progress(unit).state.is_done()).collect();
            if lapsed.is_empty() {
                sync::refuse_a_red_target(&self.loaded, &broken)?;
                self.ledger.header.proven = proof;
                return Ok(());
            }
            lapsed.into_iter().for_each(|unit| scheduler.lapse(unit, step));
        }
    }
}
