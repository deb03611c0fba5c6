//! Where every unit of a plan stands, and which of them need the user.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rayon::prelude::*;

use crate::model::text::one_line;
use crate::model::{Cause, CommitId, PlanName, Progress, State, UnitId, Usage};

#[derive(Clone, Debug)]
pub struct Board {
    pub plan: PlanName,
    pub target: String,
    /// The sum over all runs.
    pub usage: Usage,
    /// Whether a run holds the plan at this moment.
    pub live: bool,
    /// Why the last run paused, if it did.
    pub paused: Option<String>,
    /// In plan order.
    pub units: Vec<(UnitId, Progress)>,
    /// The plan's own target, while units land on the side branch.
    pub held: Option<String>,
    /// Where the plan began, if the target is the user's own branch and needs no merging.
    pub in_place_since: Option<CommitId>,
    pub is_lock_stale: bool,
    /// Whether a `--sync` has just failed.
    pub needs_sync: bool,
}

/// Units that stand still for the same reason.
#[derive(Debug)]
pub struct Group<'a> {
    pub need: Need,
    /// Never empty.
    pub units: Vec<&'a (UnitId, Progress)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    Rejected(Option<Cause>),
    Person,
    /// Its reviewer failed again and again to say yes or no.
    Verdict,
    Blocked,
}

impl Board {
    pub fn new(
        plan: PlanName,
        target: String,
        usage: Usage,
        units: Vec<(UnitId, Progress)>,
    ) -> Self {
        let (held, in_place_since, is_lock_stale, needs_sync, live, paused) = Default::default();
        Self {
            plan,
            target,
            usage,
            live,
            paused,
            units,
            held,
            in_place_since,
            is_lock_stale,
            needs_sync,
        }
    }

    pub fn count(&self, wanted: impl Fn(State) -> bool) -> usize {
        self.units
            .iter()
            .filter(|(_, progress)| wanted(progress.state))
            .count()
    }

    /// How many units are neither done nor failed.
    pub fn open(&self) -> usize {
        self.count(|state| !state.is_done() && !state.is_failed())
    }

    /// The states that some unit is in, with how many are, furthest first.
    pub fn counts(&self) -> Vec<(State, usize)> {
        let counts = BY_PROGRESS.map(|state| (state, self.count(|other| other == state)));
        counts.into_iter().filter(|(_, units)| *units > 0).collect()
    }

    /// What needs the user: rejections by cause, the commonest first, then reviews, then what those block.
    pub fn groups(&self) -> Vec<Group<'_>> {
        let needs: Vec<_> = self
            .units
            .par_iter()
            .filter_map(|unit| Some((Need::of(&unit.1)?, unit)))
            .collect();
        let mut found: IndexMap<Need, Vec<_>> = IndexMap::new();
        needs
            .into_iter()
            .for_each(|(need, unit)| found.entry(need).or_default().push(unit));
        let mut groups: Vec<_> = found
            .into_iter()
            .map(|(need, units)| Group { need, units })
            .collect();
        groups.sort_by_key(|group| (group.need.rank(), Reverse(group.units.len())));
        groups
    }
}

const BY_PROGRESS: [State; 9] = [
    State::Merged,
    State::Unchanged,
    State::Rejected,
    State::Blocked,
    State::Queued,
    State::Reviewing,
    State::Checking,
    State::Working,
    State::Pending,
];

impl Need {
    pub fn of(progress: &Progress) -> Option<Self> {
        match (progress.state, &progress.reason) {
            (State::Rejected, _) => Some(Self::Rejected(progress.failure.as_ref().map(Cause::of))),
            (State::Blocked, _) => Some(Self::Blocked),
            (State::Reviewing, Some(reason)) if reason.starts_with(Progress::NO_VERDICT) => {
                Some(Self::Verdict)
            }
            (State::Reviewing, Some(_)) => Some(Self::Person),
            _ => None,
        }
    }

    pub fn heading(&self) -> &'static str {
        match self {
            Self::Rejected(_) => "Rejected",
            Self::Person | Self::Verdict => "Waiting",
            Self::Blocked => "Blocked",
        }
    }

    /// What its units have in common, in one printable line.
    pub fn title(&self) -> String {
        match self {
            Self::Rejected(Some(cause)) => one_line(cause.to_string().trim_end_matches('.'), 200),
            Self::Rejected(None) => "no reason was recorded".to_owned(),
            Self::Person => "to review by hand".to_owned(),
            Self::Verdict => "the reviewer gave no verdict".to_owned(),
            Self::Blocked => "behind a rejected unit".to_owned(),
        }
    }

    /// What `rerun --cause` takes.
    pub fn key(&self) -> Option<String> {
        match self {
            Self::Rejected(cause) => cause.as_ref().map(Cause::key),
            _ => None,
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Rejected(_) => 0,
            Self::Person => 1,
            Self::Verdict => 2,
            Self::Blocked => 3,
        }
    }
}

/// Why a unit stands where it does, in one printable line; empty if there is nothing to say.
pub fn reason(progress: &Progress) -> String {
    one_line(progress.reason.as_deref().unwrap_or_default(), 600)
}
