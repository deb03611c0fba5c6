//! Keeps one unit from holding up the rest, where what looks like the provider's failure comes from its prompt.

use super::{Scheduler, UnitIx};
use crate::model::{ProviderFault, Usage};

/// The provider's failures on one unit since an agent last got through with it.
#[derive(Default)]
pub(super) struct Faults {
    all: u32,
    /// Those that came after some of the work was paid for.
    paid: u32,
    /// The last failure, once the unit is left for the next run.
    pub set_aside: Option<String>,
}

pub(super) const MOST_PAID_FAULTS: u32 = 4;

impl Scheduler {
    pub(super) fn suspect(&mut self, unit: UnitIx, fault: &ProviderFault, usage: Usage) {
        let faults = &mut self.units[unit].faults;
        match fault {
            ProviderFault::Budget | ProviderFault::Limited { until: Some(_), .. } => {}
            ProviderFault::Dead { .. } => self.put_last(unit),
            ProviderFault::Limited { message, .. } => {
                faults.all += 1;
                faults.paid += u32::from(usage != Usage::default());
                faults.set_aside = (faults.paid >= MOST_PAID_FAULTS).then(|| message.clone());
                if faults.all > 1 {
                    self.put_last(unit);
                }
            }
        }
    }

    pub(super) fn put_last(&mut self, unit: UnitIx) {
        self.units[unit].progress.goes_last = true;
        self.step.changed.insert(unit);
    }

    pub(super) fn clear_of_suspicion(&mut self, unit: UnitIx) {
        self.units[unit].faults = Faults::default();
        if std::mem::take(&mut self.units[unit].progress.goes_last) {
            self.step.changed.insert(unit);
        }
    }
}
