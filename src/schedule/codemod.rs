//! When a contract's `codemod` has its turn. It runs like a worker, before the first one, and uses no attempt.

use super::{Scheduler, UnitIx};
use crate::model::{AgentName, Codemod, Failure, Progress};

impl Scheduler {
    /// A codemod reads no notes, and has nothing to add to a unit that is merged already.
    pub(super) fn is_codemod_due(&self, unit: UnitIx) -> bool {
        let progress = &self.units[unit].progress;
        self.spec.units[unit].has_codemod
            && matches!(progress.codemod, None | Some(Codemod::Started))
            && progress.spent == 0
            && progress.notes.is_empty()
            && progress.done_as.is_none()
    }

    /// Records whether the work that `agent` starts is the codemod's.
    pub(super) fn note_who_works(&mut self, unit: UnitIx, agent: &AgentName) {
        let has_codemod = self.spec.units[unit].has_codemod;
        let step = &mut self.units[unit].progress.codemod;
        *step = match *step {
            _ if !has_codemod => None,
            _ if *agent == AgentName::codemod() => Some(Codemod::Started),
            Some(Codemod::LeftEdits) => Some(Codemod::LeftEdits),
            _ => Some(Codemod::Over),
        };
    }
}

/// Moves on after a failed try, whose edits are in `progress.previous`. A gate's failure that may not count as an
/// attempt is a clash.
pub(super) fn after_failure(progress: &mut Progress, failure: &Failure, may_count: bool) {
    let is_clash = match failure {
        Failure::Conflict { .. } => true,
        Failure::Gate { .. } => !may_count,
        _ => false,
    };
    progress.codemod = progress.codemod.and_then(|step| match step {
        // Running it again on the new target costs less than a worker.
        Codemod::Started if is_clash => None,
        Codemod::Started if progress.previous.is_some() => Some(Codemod::LeftEdits),
        _ => Some(Codemod::Over),
    });
}
