//! Has units take turns where their work has proved to clash, so that few workers are paid for work that cannot land.
//!
//! Units that have lost a clash are redone one at a time. Whether the others would lose is not known before they are
//! paid for, so each clash halves how many of them may be under way, and the limit grows again as they land.

use std::collections::{BTreeMap, BTreeSet};

use super::UnitIx;
use crate::model::{Progress, RepoPath};

/// What units have clashed over.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Path(RepoPath),
    /// Changes that merge cleanly and then fail a command. That can happen to any unit.
    Gate,
}

pub(super) struct Turns {
    contests: BTreeMap<Subject, Contest>,
    /// A limit of this many holds nobody back.
    no_limit: usize,
}

struct Contest {
    /// How many units may have a turn at once.
    limit: usize,
    /// The units that have a turn, and have not landed or failed since.
    holders: BTreeMap<UnitIx, Turn>,
    /// How many holders have landed.
    landed: usize,
    /// How many more must land before a limit of one is raised, to see whether units still clash.
    until_trial: usize,
    trials: u32,
}

struct Turn {
    has_lost: bool,
    /// The contest's count when the turn began.
    landed_before: usize,
}

const LANDINGS_BEFORE_FIRST_TRIAL: usize = 4;

impl Subject {
    pub fn lost_by(progress: &Progress) -> BTreeSet<Self> {
        let paths = progress.contested.iter().cloned().map(Self::Path);
        paths
            .chain(progress.clashed.then_some(Self::Gate))
            .collect()
    }
}

impl Turns {
    pub fn new(jobs: usize) -> Self {
        Self {
            contests: BTreeMap::new(),
            // Units stay under way through review and the gate, while the next workers start.
            no_limit: jobs.saturating_mul(2),
        }
    }

    pub fn lost(&mut self, subject: Subject) {
        let contest = self.contest(subject);
        contest.limit = (contest.limit / 2).max(1);
        contest.until_trial = LANDINGS_BEFORE_FIRST_TRIAL << contest.trials.min(16);
    }

    /// Gives the unit a turn in each contest that it has `lost` or `may_change` the path of, unless one is full.
    /// Only holders that `can_land_first` count.
    pub fn take(
        &mut self,
        unit: UnitIx,
        lost: &BTreeSet<Subject>,
        may_change: impl Fn(&RepoPath) -> bool,
        can_land_first: impl Fn(UnitIx) -> bool,
    ) -> bool {
        for subject in lost {
            self.contest(subject.clone());
        }
        let no_limit = self.no_limit;
        let mut entered = Vec::new();
        for (subject, contest) in &mut self.contests {
            let has_lost = lost.contains(subject);
            let may_lose = || match subject {
                Subject::Path(path) => may_change(path),
                Subject::Gate => true,
            };
            if !(has_lost || contest.limit < no_limit && may_lose()) {
                continue;
            }
            let mut ahead = contest
                .holders
                .iter()
                .filter(|(holder, _)| can_land_first(**holder));
            if ahead.clone().count() >= contest.limit
                || has_lost && ahead.any(|(_, turn)| turn.has_lost)
            {
                return false;
            }
            entered.push((contest, has_lost));
        }
        for (contest, has_lost) in entered {
            let turn = Turn {
                has_lost,
                landed_before: contest.landed,
            };
            contest.holders.insert(unit, turn);
        }
        true
    }

    /// Ends the unit's turns. Returns whether it had any.
    pub fn end(&mut self, unit: UnitIx, has_landed: bool) -> bool {
        let mut had_a_turn = false;
        self.contests.retain(|_, contest| {
            if let Some(turn) = contest.holders.remove(&unit) {
                had_a_turn = true;
                if has_landed {
                    contest.count_landing(&turn);
                }
            }
            contest.limit < self.no_limit || !contest.holders.is_empty()
        });
        had_a_turn
    }

    /// `moves` has each unit's new position.
    pub fn renumber(&mut self, moves: &[Option<UnitIx>]) {
        for Contest { holders, .. } in self.contests.values_mut() {
            *holders = std::mem::take(holders)
                .into_iter()
                .filter_map(|(unit, turn)| Some((moves[unit]?, turn)))
                .collect();
        }
    }

    fn contest(&mut self, subject: Subject) -> &mut Contest {
        self.contests.entry(subject).or_insert(Contest {
            limit: self.no_limit,
            holders: BTreeMap::new(),
            landed: 0,
            until_trial: 0,
            trials: 0,
        })
    }
}

impl Contest {
    fn count_landing(&mut self, turn: &Turn) {
        // Only a unit that lands on work which it never saw shows that units can run side by side.
        let had_company = self.landed > turn.landed_before;
        self.landed += 1;
        self.until_trial = self.until_trial.saturating_sub(1);
        if had_company {
            self.limit += 1;
        } else if self.limit == 1 && self.until_trial == 0 {
            self.limit = 2;
            self.trials += 1;
        }
    }
}
