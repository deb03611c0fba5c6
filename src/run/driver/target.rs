//! Moves the target, and notices when someone else has.

use super::Driver;
use crate::git::Moved;
use crate::model::CommitId;
use crate::schedule::{Halt, Input, Landing};
use crate::state::Loaded;

impl Driver<'_, '_> {
    pub(super) fn land(&mut self, from: &CommitId, to: CommitId) {
        let Loaded { repo, target, .. } = self.loaded;
        let trouble = match if *from == to {
            Ok(Moved::Done)
        } else {
            repo.advance(target, Some(from), &to)
        } {
            Ok(Moved::Done) => None,
            Ok(Moved::Raced(now)) => Some(self.target_is_at(now)),
            Err(error) => Some(Input::Halt(
                Halt::Freeze,
                format!("{target} cannot move: {error}"),
            )),
        };
        // A halt changes nothing that the answer needs, and coming first it keeps the same gate from starting again.
        self.inputs.push_front(
            Input::Landed(if trouble.is_none() {
                Landing::Done
            } else {
                Landing::Missed
            })
            .into(),
        );
        match trouble {
            Some(trouble) => self.inputs.push_front(trouble.into()),
            None => (self.writer.header.tip, self.proven) = (Some(to.clone()), to),
        }
    }

    /// What to tell the scheduler when someone else has moved the target.
    pub(super) fn target_is_at(&self, now: Option<CommitId>) -> Input {
        let Loaded { repo, target, .. } = self.loaded;
        match now.filter(|now| repo.contains(now, self.scheduler.target()).unwrap_or(false)) {
            Some(now) => Input::TargetMoved(now),
            None => Input::Halt(
                Halt::Freeze,
                format!("someone rewound or deleted {target} during the run"),
            ),
        }
    }

    pub(super) fn look_at_target(&mut self) {
        let Loaded { repo, target, .. } = self.loaded;
        if let Some(now) = repo
            .tip(target)
            .ok()
            .filter(|now| now.as_ref() != Some(self.scheduler.target()))
        {
            self.inputs.push_back(self.target_is_at(now).into());
        }
    }
}
