//! In which order a run takes its units while a sync is unfinished.
//!
//! The side branch may not work until certain units have landed. They go first, so that no other unit fails for
//! their sake, or lands while the gate has to leave commands out.

use crate::model::Progress;
use crate::schedule::UnitIx;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// The units that the sync has reopened, whether or not the user selected them.
    Reopened,
    /// The selected units that own a file which the base has added or changed.
    Owners,
    /// All that the user selected.
    Rest,
}

impl Phase {
    /// This phase or the next one that has work, with its units. Those of [`Phase::Rest`] are not listed.
    pub fn first_with_work(
        self,
        awaited: &[UnitIx],
        progress: &[Progress],
        selected: &[bool],
    ) -> (Self, Vec<UnitIx>) {
        for phase in [Self::Reopened, Self::Owners] {
            let belongs = |&unit: &UnitIx| match phase {
                Self::Reopened => progress[unit].reopened_by.is_some(),
                _ => selected[unit],
            };
            let units: Vec<_> = awaited.iter().copied().filter(belongs).collect();
            let has_work = units.iter().any(|&unit| progress[unit].state.is_open());
            if phase >= self && has_work {
                return (phase, units);
            }
        }
        (Self::Rest, Vec::new())
    }

    pub fn next(self) -> Option<Self> {
        match self {
            Self::Reopened => Some(Self::Owners),
            Self::Owners => Some(Self::Rest),
            Self::Rest => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{CommitId, ContractHash, State};

    #[test]
    fn reopened_units_go_first_and_then_the_selected_owners() {
        let mut progress = vec![Progress::new(ContractHash::new("0")); 4];
        progress[1].reopened_by = Some(CommitId::new("sync"));
        let awaited = [1, 2, 3];
        let selected = [true, false, true, false];
        let first = |phase: Phase, progress: &[Progress]| {
            phase.first_with_work(&awaited, progress, &selected)
        };
        assert_eq!(
            first(Phase::Reopened, &progress),
            (Phase::Reopened, vec![1])
        );
        assert_eq!(first(Phase::Owners, &progress), (Phase::Owners, vec![2]));
        progress[1].state = State::Rejected;
        assert_eq!(first(Phase::Reopened, &progress), (Phase::Owners, vec![2]));
        progress[2].state = State::Rejected;
        assert_eq!(first(Phase::Reopened, &progress), (Phase::Rest, vec![]));
    }
}
