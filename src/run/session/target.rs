//! What a run does to the target apart from landing units on it.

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
use crate::target::{side, sync};

impl Session<'_> {
    /// Merges the base. Returns why not, if it cannot.
    pub(super) async fn sync(&mut self, signals: &mut Signals) -> Result<Option<String>> {
        let all: Vec<_> = (0..self.loaded.progress.len()).collect();
        preflight::refuse_to_diverge(&self.loaded, &all, self.options.push.as_deref())?;
        let trial = self.trial()?;
        let trouble = sync::sync(&mut self.loaded, trial, &mut self.writer, signals).await?;
        if trouble.is_none() {
            self.reload()?;
            self.options.sync = false;
        }
        Ok(trouble)
    }

    /// Fails if units look done although no commit says so, unless they are to be adopted. Returns why not, if they
    /// cannot be.
    pub(super) async fn find_unrecorded(
        &mut self,
        requested: &[UnitIx],
        signals: &mut Signals,
    ) -> Result<Option<String>> {
        let found = Unrecorded::find(&self.loaded, requested);
        if found.is_empty() {
            return Ok(None);
        }
        let trial = self.trial()?;
        let done = found.confirm(&self.loaded, &trial, signals).await?;
        if !self.options.adopt {
            return Err(unrecorded::refusal(&self.loaded, &done));
        }
        let commit = unrecorded::adoption(&self.loaded, &done)?;
        let Loaded { plan, progress, .. } = self.loaded.locate()?.load_ahead(Some(&commit))?;
        let verdict = trial
            .judge(&plan, &progress, &mut self.writer, signals)
            .await?;
        check::refuse_a_red_target(&self.loaded, &verdict.broken)?;
        let trouble = side::land(&mut self.loaded, &commit, &verdict.excused)?;
        if trouble.is_none() {
            self.writer
                .note(format!("recorded {} as merged", count(done.len(), "unit")))?;
            self.reload()?;
        }
        Ok(trouble)
    }

    /// Fails unless all that is in force holds on the target. Returns the merged units that wait for new ones.
    pub(super) async fn try_target(
        &mut self,
        scheduler: &mut Scheduler,
        step: &mut Step,
        signals: &mut Signals,
    ) -> Result<Vec<UnitIx>> {
        let (plan, tip) = (self.loaded.plan.clone(), self.loaded.tip.clone());
        let in_force = InForce::new(&plan, scheduler.all_progress(), &[]);
        if !scheduler.has_work() && self.writer.header.proven == Some(in_force.proof(&tip)) {
            return Ok(Vec::new());
        }
        let needs_worker =
            |&unit: &UnitIx| self.hosts.is_none() && scheduler.progress(unit).candidate.is_none();
        let units = scheduler.open_units().filter(needs_worker).count();
        let trial = TargetCheck {
            workers: self.jobs,
            units,
            ..self.trial()?
        };
        // What failed in an earlier run may have been mended since.
        let progress: Vec<_> = scheduler
            .all_progress()
            .map(|unit| Progress {
                lapsed: false,
                ..unit.clone()
            })
            .collect();
        let CheckResult { excused, broken } = trial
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
    /// merged fails there. Returns why not, if it cannot.
    pub(super) fn place_target(
        &mut self,
        scheduler: &Scheduler,
        waiting: &[UnitIx],
    ) -> Result<Option<String>> {
        let loaded = &mut self.loaded;
        let trouble = if !waiting.is_empty() {
            side::enter(loaded)?;
            None
        } else if scheduler.all_progress().any(|unit| unit.lapsed) {
            None
        } else {
            side::leave(loaded)?
        };
        self.writer.header.target.clone_from(&loaded.header.target);
        let tip = loaded.tip.clone();
        trouble.map_or_else(
            || sync::move_target(loaded, &tip),
            |trouble| Ok(Some(trouble)),
        )
    }

    /// After units have landed on the side branch, the target follows if everything holds there.
    pub(super) async fn rejoin(
        &mut self,
        scheduler: &mut Scheduler,
        outcome: Outcome,
        signals: &mut Signals,
    ) -> Result<Outcome> {
        if self.loaded.held.is_none()
            || !self.agents_may_have_run
            || scheduler.has_work()
            || outcome == Outcome::Interrupted
        {
            return Ok(outcome);
        }
        self.loaded.local = Some(self.loaded.tip.clone());
        let waiting = self
            .try_target(scheduler, &mut Step::default(), signals)
            .await?;
        Ok(self
            .place_target(scheduler, &waiting)?
            .map_or(outcome, |reason| Outcome::Paused { reason }))
    }

    fn reload(&mut self) -> Result<()> {
        self.loaded = self.loaded.locate()?.load()?;
        self.writer.agree_with(&mut self.loaded)
    }

    /// Of the target, with no worker about to start.
    fn trial(&mut self) -> Result<TargetCheck> {
        let (commit, lanes) = (
            self.loaded.tip.clone(),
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
