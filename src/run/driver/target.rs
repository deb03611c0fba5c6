//! Moves the target, and notices when someone else has.

use super::Driver;
use crate::git::Moved;
use crate::model::{CommitId, OnTarget};
use crate::schedule::{Halt, Input, Landing, UnitIx};
use crate::state::Result;

impl Driver<'_, '_> {
    pub(super) fn land(&mut self, from: &CommitId, to: CommitId) {
        let repo = &self.loaded.repo;
        let target = &self.loaded.target.branch;
        let moved = if *from == to {
            Ok(Moved::Done)
        } else {
            repo.advance(target, Some(from), &to)
        };
        let trouble = match moved {
            Ok(Moved::Done) => {
                self.writer.header.tip = Some(to.clone());
                self.proven = Some(to);
                return self.inputs.push_front(Input::Landed(Landing::Done).into());
            }
            Ok(Moved::Raced(now)) => self.target_is_at(now),
            Err(error) => freeze(format!("{target} cannot move: {error}")),
        };
        // The trouble comes first, so that the same gate does not start again.
        self.inputs
            .push_front(Input::Landed(Landing::Missed).into());
        self.inputs.push_front(trouble.into());
    }

    pub(super) fn look_at_target(&mut self) {
        if !self.scheduler.spec().is_eval
            && let Ok(now) = self.loaded.repo.tip(&self.loaded.target.branch)
            && now.as_ref() != Some(self.scheduler.target())
        {
            self.inputs.push_back(self.target_is_at(now).into());
        }
    }

    /// What to tell the scheduler when someone else has moved the target.
    fn target_is_at(&self, now: Option<CommitId>) -> Input {
        let repo = &self.loaded.repo;
        let target = &self.loaded.target.branch;
        let goes_on = |now: &CommitId| repo.contains(now, self.scheduler.target()).unwrap_or(false);
        let Some(now) = now.filter(goes_on) else {
            return freeze(format!(
                "someone rewound or deleted {target} during the run"
            ));
        };
        match self.units_in_new_commits(&now) {
            Ok(found) => Input::TargetMoved(now, found),
            Err(error) => freeze(format!(
                "the new commits on {target} cannot be read: {error}"
            )),
        }
    }

    fn units_in_new_commits(&self, now: &CommitId) -> Result<Vec<(UnitIx, OnTarget)>> {
        let history = self.loaded.history(now, Some(self.scheduler.target()))?;
        let in_plan = history
            .on_target()
            .into_iter()
            .filter_map(|(unit, on_target)| {
                Some((self.loaded.plan.find(unit.as_str())?, on_target))
            });
        Ok(in_plan.collect())
    }
}

fn freeze(reason: String) -> Input {
    Input::Halt(Halt::Freeze, reason)
}
