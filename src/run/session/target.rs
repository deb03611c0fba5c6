//! What a run does to the target apart from landing units on it.

use std::collections::BTreeSet;

use super::Session;
use crate::model::text::count;
use crate::model::{Outcome, Progress};
use crate::run::preflight;
use crate::run::signals::Signals;
use crate::schedule::{Scheduler, Step, UnitIx};
use crate::state::in_force::{self, InForce};
use crate::state::{Loaded, Result};
use crate::target::check::{self, CheckResult, TargetCheck};
use crate::target::unrecorded::{self, Unrecorded};
use crate::target::{decide, outdated, sync};

impl Session<'_> {
    /// Merges the base.
    pub(super) async fn sync(&mut self, signals: &mut Signals) -> Result<()> {
        let all: Vec<_> = (0..self.loaded.progress.len()).collect();
        preflight::refuse_to_diverge(&self.loaded, &all, self.options.push.as_deref())?;
        let check = self.target_check()?;
        sync::sync(&mut self.loaded, check, &mut self.writer, signals).await?;
        self.reload()?;
        self.options.sync = false;
        Ok(())
    }

    /// Fails if units look done although no commit says so. With `--adopt`, records them as merged, together with
    /// those whose contracts have changed since they were done.
    pub(super) async fn adopt(
        &mut self,
        requested: &[UnitIx],
        signals: &mut Signals,
    ) -> Result<()> {
        let found = Unrecorded::find(&self.loaded, requested);
        let mut done = BTreeSet::new();
        if !found.is_empty() {
            let check = self.target_check()?;
            done = found.confirm(&self.loaded, &check, signals).await?;
            if !self.options.adopt {
                return Err(unrecorded::refusal(&self.loaded, &done));
            }
        }
        if self.options.adopt {
            done.extend(outdated::units(&self.loaded.plan, &self.loaded.progress));
        }
        if done.is_empty() {
            return Ok(());
        }
        let commit = unrecorded::adoption(&self.loaded, &done)?;
        let Loaded { plan, progress, .. } = self.loaded.locate()?.load_ahead(Some(&commit))?;
        let verdict = self
            .target_check()?
            .judge(&plan, &progress, &mut self.writer, signals)
            .await?;
        check::refuse_a_red_target(&self.loaded, &verdict.broken)?;
        let Loaded {
            repo, plan, target, ..
        } = &mut self.loaded;
        target.land(
            repo,
            &plan.settings.name,
            &commit,
            !verdict.excused.is_empty(),
        )?;
        self.writer
            .note(format!("recorded {} as merged", count(done.len(), "unit")))?;
        self.reload()
    }

    /// Fails unless all that is in force holds on the target. Returns the merged units that wait for new ones.
    pub(super) async fn try_target(
        &mut self,
        scheduler: &mut Scheduler,
        step: &mut Step,
        signals: &mut Signals,
    ) -> Result<Vec<UnitIx>> {
        let (plan, tip) = (self.loaded.plan.clone(), self.loaded.target.tip.clone());
        let in_force = InForce::new(&plan, scheduler.all_progress(), &[]);
        if !scheduler.has_work() && self.writer.header.proven == Some(in_force.proof(&tip)) {
            return Ok(Vec::new());
        }
        // The unit to be reverted may be what fails, and the revert's own gate runs everything.
        let is_revert = |unit| scheduler.progress(unit).revert.is_some();
        let stays_put =
            self.loaded.target.held.is_none() && self.loaded.target.local.as_ref() == Some(&tip);
        if scheduler.has_work() && scheduler.open_units().all(is_revert) && stays_put {
            return Ok(Vec::new());
        }
        let needs_worker = |&unit: &UnitIx| {
            self.executor.is_local() && scheduler.progress(unit).candidate.is_none()
        };
        let units = scheduler.open_units().filter(needs_worker).count();
        let target_check = TargetCheck {
            workers: self.jobs,
            units,
            ..self.target_check()?
        };
        // What failed in an earlier run may have been fixed since.
        let progress: Vec<_> = scheduler
            .all_progress()
            .map(|unit| Progress {
                lapsed: false,
                ..unit.clone()
            })
            .collect();
        let CheckResult { excused, broken } = target_check
            .judge(&plan, &progress, &mut self.writer, signals)
            .await?;
        check::refuse_a_red_target(&self.loaded, &broken)?;
        self.writer.header.proven = Some(
            InForce::new(&plan, &progress, &[])
                .without(&excused)
                .proof(&tip),
        );
        let (waiting, redone): (Vec<_>, Vec<_>) = excused
            .into_iter()
            .partition(|&unit| progress[unit].state.is_done());
        scheduler.set_lapsed(&redone, step);
        Ok(waiting)
    }

    /// Puts the branch on which units are to land at the tip: the side branch, for as long as something that is
    /// merged fails there.
    pub(super) fn place_target(&mut self, scheduler: &Scheduler, waiting: &[UnitIx]) -> Result<()> {
        let is_being_redone = scheduler.all_progress().any(|unit| unit.lapsed);
        let Loaded {
            repo,
            plan,
            target,
            header,
            ..
        } = &mut self.loaded;
        let placed = target.place(
            repo,
            &plan.settings.name,
            decide::placement(!waiting.is_empty(), is_being_redone),
        );
        header.target = target.branch.to_string();
        self.writer.header.target.clone_from(&header.target);
        placed
    }

    /// After units have landed on the side branch, the target follows if everything holds there.
    pub(super) async fn rejoin(
        &mut self,
        scheduler: &mut Scheduler,
        outcome: Outcome,
        signals: &mut Signals,
    ) -> Result<Outcome> {
        if self.loaded.target.held.is_none()
            || !self.agents_may_have_run
            || scheduler.has_work()
            || outcome == Outcome::Interrupted
        {
            return Ok(outcome);
        }
        self.loaded.target.local = Some(self.loaded.target.tip.clone());
        let waiting = self
            .try_target(scheduler, &mut Step::default(), signals)
            .await?;
        self.place_target(scheduler, &waiting)?;
        Ok(outcome)
    }

    fn reload(&mut self) -> Result<()> {
        self.loaded = self.loaded.locate()?.load()?;
        self.writer.agree_with(&mut self.loaded)
    }

    /// Of the target, with no worker about to start.
    fn target_check(&mut self) -> Result<TargetCheck> {
        let (commit, lanes) = (
            self.loaded.target.tip.clone(),
            in_force::lanes(&self.loaded.plan, self.jobs),
        );
        Ok(TargetCheck {
            context: self.context()?,
            commit,
            lanes,
            workers: 0,
            units: 0,
        })
    }
}
