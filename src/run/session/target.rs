//! What a run does to the target apart from landing units on it.

use std::collections::BTreeSet;

use super::{RoundEnd, Session};
use crate::model::text::{count, some_of};
use crate::model::{BrokenChain, Outcome, Progress};
use crate::run::preflight;
use crate::schedule::{Scheduler, Step, UnitIx};
use crate::state::in_force::{self, Excused, InForce};
use crate::state::signals::Signals;
use crate::state::{Loaded, Result};
use crate::target::check::{self, CheckResult, TargetCheck};
use crate::target::sync::{self, Checker};
use crate::target::unrecorded::{self, Unrecorded};
use crate::target::{decide, outdated};

/// What became of running all that is in force on the target.
pub(super) enum Tried {
    /// Apart from what waits for units to land.
    Holds(Excused),
    Fails(Vec<BrokenChain>),
}

impl Session<'_> {
    /// Merges the base.
    pub(super) fn sync(&mut self, signals: &mut Signals) -> Result<()> {
        let all: Vec<_> = (0..self.loaded.progress.len()).collect();
        preflight::refuse_to_diverge(&self.loaded, &all, self.options.push.as_deref())?;
        let mut checker = Checker {
            check: self.target_check()?,
            writer: &mut self.writer,
            signals,
        };
        self.blamed = sync::sync(&mut self.loaded, &mut checker)?;
        self.reload()?;
        self.options.sync = false;
        Ok(())
    }

    /// For a target on which `broken` fail. Refuses it, unless a sync is under way and units are to blame.
    pub(super) fn reopen_more(
        &mut self,
        broken: &[BrokenChain],
        signals: &mut Signals,
    ) -> Result<RoundEnd> {
        let mut checker = Checker {
            check: self.target_check()?,
            writer: &mut self.writer,
            signals,
        };
        let reopened = sync::reopen_more(&mut self.loaded, broken, &mut checker);
        self.options.sync |= reopened.is_err();
        self.blamed = reopened?;
        if self.blamed.is_empty() {
            check::refuse_a_red_target(&self.loaded, broken)?;
        }
        Ok(RoundEnd::Reopened)
    }

    /// The units that an unfinished sync waits for.
    pub(super) fn awaited<'a>(
        &self,
        progress: impl Iterator<Item = &'a Progress>,
    ) -> Result<Vec<UnitIx>> {
        sync::awaited(
            &self.loaded,
            progress,
            sync::held_tip(&self.loaded)?.as_ref(),
        )
    }

    /// While `checks` fail on the side branch, units that cannot fix them would land unchecked. Returns how the run
    /// ends if it has any.
    pub(super) fn wait_for_sync(&self, scheduler: &Scheduler) -> Result<Option<Outcome>> {
        let awaited = self.awaited(scheduler.all_progress())?;
        if scheduler.open_units().all(|unit| awaited.contains(&unit)) {
            return Ok(None);
        }
        let has_failed = |&unit: &UnitIx| scheduler.progress(unit).state.is_failed();
        Ok(Some(if awaited.iter().any(has_failed) {
            Outcome::Failed
        } else {
            let reason = format!(
                "`checks` fail on {}, so these must land first: {}",
                self.loaded.target.branch,
                some_of(awaited.iter().map(|&unit| scheduler.id(unit)), 5)
            );
            Outcome::Paused { reason }
        }))
    }

    /// Fails if units look done although no commit says so. With `--adopt`, records them as merged, together with
    /// those whose contracts have changed since they were done.
    pub(super) fn adopt(&mut self, requested: &[UnitIx], signals: &mut Signals) -> Result<()> {
        let found = Unrecorded::find(&self.loaded, requested);
        let mut done = BTreeSet::new();
        if !found.is_empty() {
            let check = self.target_check()?;
            let needs_consent = found.needs_consent();
            done = found.confirm(&self.loaded, &check, signals)?;
            if needs_consent && !self.options.adopt {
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
        let awaits_units = !self.awaited(self.loaded.progress.iter())?.is_empty();
        let verdict = self.target_check()?.judge(
            &plan,
            &progress,
            awaits_units,
            &mut self.writer,
            signals,
        )?;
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

    pub(super) fn try_target(
        &mut self,
        scheduler: &mut Scheduler,
        step: &mut Step,
        signals: &mut Signals,
    ) -> Result<Tried> {
        let (plan, tip) = (self.loaded.plan.clone(), self.loaded.target.tip.clone());
        let in_force = InForce::new(&plan, scheduler.all_progress(), &[]);
        if !scheduler.has_work() && self.writer.header.proven == Some(in_force.proof(&tip)) {
            return Ok(Tried::Holds(Excused::default()));
        }
        // The unit to be reverted may be what fails, and the revert's own gate runs everything.
        let is_revert = |unit| scheduler.progress(unit).revert.is_some();
        let stays_put =
            self.loaded.target.held.is_none() && self.loaded.target.local.as_ref() == Some(&tip);
        if scheduler.has_work() && scheduler.open_units().all(is_revert) && stays_put {
            return Ok(Tried::Holds(Excused::default()));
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
        let awaits_units = !self.awaited(progress.iter())?.is_empty();
        let CheckResult { excused, broken } =
            target_check.judge(&plan, &progress, awaits_units, &mut self.writer, signals)?;
        if !broken.is_empty() {
            return Ok(Tried::Fails(broken));
        }
        self.writer.header.proven = Some(
            InForce::new(&plan, &progress, &[])
                .without(&excused)
                .proof(&tip),
        );
        let (waiting, redone): (Vec<_>, Vec<_>) = excused
            .units
            .into_iter()
            .partition(|&unit| progress[unit].state.is_done());
        scheduler.set_lapsed(&redone, step);
        Ok(Tried::Holds(Excused {
            units: waiting,
            checks: excused.checks,
        }))
    }

    /// Puts the branch on which units are to land at the tip: the side branch, for as long as something that is
    /// merged fails there, or a unit is reopened.
    pub(super) fn place_target(&mut self, scheduler: &Scheduler, excused: &Excused) -> Result<()> {
        let has_reopened = scheduler
            .all_progress()
            .any(|unit| unit.reopened_by.is_some());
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
            decide::placement(has_reopened || !excused.is_empty(), is_being_redone),
        );
        header.target = target.branch.to_string();
        self.writer.header.target.clone_from(&header.target);
        placed
    }

    /// After units have landed on the side branch, the target follows if everything holds there.
    pub(super) fn rejoin(
        &mut self,
        scheduler: &mut Scheduler,
        outcome: Outcome,
        signals: &mut Signals,
    ) -> Result<RoundEnd> {
        if self.loaded.target.held.is_none()
            || scheduler.has_work()
            || outcome == Outcome::Interrupted
        {
            return Ok(RoundEnd::Over(outcome));
        }
        self.loaded.target.local = Some(self.loaded.target.tip.clone());
        match self.try_target(scheduler, &mut Step::default(), signals)? {
            Tried::Holds(excused) => self.place_target(scheduler, &excused)?,
            Tried::Fails(broken) => return self.reopen_more(&broken, signals),
        }
        Ok(RoundEnd::Over(outcome))
    }

    pub(super) fn reload(&mut self) -> Result<()> {
        // Loading reads the header from the journal.
        self.writer.write(Vec::new(), |_| Ok(()))?;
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
