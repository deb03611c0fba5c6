//! Notices a run in which everything fails the same way, before it burns the whole plan.

use std::collections::BTreeSet;

use super::{Halt, Scheduler, UnitIx};
use crate::model::{Cause, Failure};

#[derive(Default)]
pub(super) enum Streak {
    #[default]
    NotBegun,
    Going {
        cause: Cause,
        failures: usize,
        units: BTreeSet<UnitIx>,
    },
    /// Something passed, or failed in another way.
    Broken,
}

const FAILURES: usize = 5;
const UNITS: usize = 3;

impl Scheduler {
    /// To be called when `failure` has just cost the unit an attempt.
    pub(super) fn extend_streak(&mut self, unit: UnitIx, failure: &Failure) {
        let (spec, spent) = (&self.spec.units[unit], self.units[unit].progress.spent);
        let cannot_run = match failure {
            Failure::Acceptance { failed } => matches!(failed.code, Some(126 | 127)),
            Failure::Worker { code, .. } => matches!(code, Some(126 | 127)),
            _ => false,
        };
        if self.spec.is_eval && !(cannot_run && matches!(failure, Failure::Worker { .. })) {
            return;
        }
        // A first failure is what retries and ladders are for.
        let last_hope = spent
            >= u32::try_from(spec.workers.len())
                .unwrap_or(u32::MAX)
                .max(2)
                .min(spec.attempts);
        if !(cannot_run || last_hope || matches!(failure, Failure::GaveUp { .. })) {
            return;
        }
        let this = Cause::of(failure);
        if matches!(self.streak, Streak::NotBegun) {
            self.streak = Streak::Going {
                cause: this.clone(),
                failures: 0,
                units: BTreeSet::new(),
            };
        }
        match &mut self.streak {
            Streak::Going {
                cause,
                failures,
                units,
            } if *cause == this => {
                *failures += 1;
                units.insert(unit);
                let (failures, units) = (*failures, units.clone());
                if failures >= FAILURES
                    && units.len() >= UNITS
                    && (cannot_run || self.untried_units().next().is_some())
                {
                    let reason = format!(
                        "nothing has passed, and {failures} attempts failed the same way: {failure}"
                    );
                    // A program that cannot be started has tried nothing, and is fixed outside any contract.
                    let burnt = if cannot_run { units } else { BTreeSet::new() };
                    burnt
                        .into_iter()
                        .for_each(|unit| self.refund(unit, self.units[unit].progress.spent));
                    self.halt(Halt::NoWorkers, format!("{reason}. Fix that first"));
                }
            }
            _ => self.streak = Streak::Broken,
        }
    }

    pub(super) fn untried_units(&self) -> impl Iterator<Item = UnitIx> {
        self.open_units()
            .filter(|&unit| self.units[unit].progress.tries == 0)
    }
}
