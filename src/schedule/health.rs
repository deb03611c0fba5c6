//! Notices an agent that has stopped working without saying so, as a `command` does whose log-in has died.

use std::collections::BTreeSet;

use super::UnitIx;
use crate::model::Cause;

/// The crashes of one worker, all alike, since it last finished a unit.
#[derive(Default)]
pub(super) struct Crashes {
    cause: Option<Cause>,
    units: BTreeSet<UnitIx>,
    /// Those of `units` that were picked from all over the plan, once there was a suspicion.
    witnesses: BTreeSet<UnitIx>,
}

/// So many neighbours may well share a fault of their own, such as a folder that a codemod cannot parse.
const SUSPICIOUS: usize = 3;
const CONVINCING: usize = 5;

impl Crashes {
    pub fn add(&mut self, unit: UnitIx, cause: Cause, is_witness: bool) {
        if self.cause.as_ref() != Some(&cause) {
            *self = Self {
                cause: Some(cause),
                ..Self::default()
            };
        }
        self.units.insert(unit);
        self.witnesses.extend(is_witness.then_some(unit));
    }

    pub fn is_suspicious(&self) -> bool {
        self.units.len() >= SUSPICIOUS
    }

    /// What to tell the user, if the fault is plainly the worker's.
    pub fn conviction(&self) -> Option<String> {
        let cause = self
            .cause
            .as_ref()
            .filter(|_| self.witnesses.len() >= CONVINCING)?;
        Some(format!(
            "{} units in a row failed the same way: {cause}. Fix that first",
            self.units.len()
        ))
    }
}
