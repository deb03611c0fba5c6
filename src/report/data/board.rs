//! Where every unit of a plan stands, and which of them need the user.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use crate::model::text::one_line;
use crate::model::{
    Cause, CommitId, Failure, PlanName, Progress, Reason, Slice, State, UnitId, Usage,
};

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
    /// What `fanout pr` has made, in an order in which they can merge.
    pub slices: Vec<Slice>,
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
    /// An agent has stopped to ask something.
    Question(Cause),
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
        Self {
            plan,
            target,
            usage,
            units,
            live: false,
            paused: None,
            held: None,
            in_place_since: None,
            is_lock_stale: false,
            needs_sync: false,
            slices: Vec::new(),
        }
    }

    pub fn count(&self, wanted: impl Fn(State) -> bool) -> usize {
        self.units
            .iter()
            .filter(|(_, progress)| wanted(progress.state))
            .count()
    }

    /// How many units a run has work to do on.
    pub fn open(&self) -> usize {
        let reverting = self.units.iter().filter(|(_, unit)| unit.revert.is_some());
        self.count(State::is_open) + reverting.count()
    }

    /// The states that some unit is in, with how many are, furthest first.
    pub fn counts(&self) -> Vec<(State, usize)> {
        let counts = BY_PROGRESS.map(|state| (state, self.count(|other| other == state)));
        counts.into_iter().filter(|(_, units)| *units > 0).collect()
    }

    /// What needs the user: questions, then rejections by cause, the commonest first, then reviews, then what those block.
    pub fn groups(&self) -> Vec<Group<'_>> {
        let needs: Vec<_> = self
            .units
            .par_iter()
            .filter_map(|unit| Some((Need::of(&unit.0, &unit.1)?, unit)))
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

const BY_PROGRESS: [State; 10] = [
    State::Merged,
    State::Unchanged,
    State::Reverted,
    State::Rejected,
    State::Blocked,
    State::Queued,
    State::Reviewing,
    State::Checking,
    State::Working,
    State::Pending,
];

impl Group<'_> {
    /// The reviewer's finding that most of the units have, if several do, and how many.
    pub fn shared_finding(&self) -> Option<(String, usize)> {
        let mut found: IndexMap<Cause, (&str, Vec<&UnitId>)> = IndexMap::new();
        for (unit, progress) in self
            .units
            .iter()
            .filter(|_| matches!(self.need, Need::Rejected(_)))
        {
            let Some(Failure::Review { findings, .. }) = &progress.failure else {
                continue;
            };
            for finding in findings {
                let (_, units) = found
                    .entry(Cause::of_finding(&finding.message))
                    .or_insert((&finding.message, Vec::new()));
                units.extend((units.last() != Some(&unit)).then_some(unit));
            }
        }
        let (message, units) = found
            .into_values()
            .rev()
            .max_by_key(|(_, units)| units.len())?;
        (units.len() > 1).then(|| (one_line(message, 300), units.len()))
    }

    /// What the user may want to know besides the title, a line each.
    pub fn details(&self) -> Vec<String> {
        let finding =
            self.shared_finding()
                .map(|(message, units)| match units == self.units.len() {
                    true => format!("each time: {message}"),
                    false => format!("{units} times: {message}"),
                });
        let stopped = self
            .units
            .iter()
            .filter(|(_, progress)| progress.state == State::Rejected);
        let to_allow = stopped.filter_map(|(unit, progress)| how_to_allow(unit, progress));
        let to_allow: IndexSet<_> = to_allow.collect();
        finding
            .into_iter()
            .chain(to_allow.into_iter().take(3).flatten())
            .collect()
    }
}

/// The lines to add so that an attempt which failed only on scope can land, under a sentence that says where.
pub fn how_to_allow(unit: &UnitId, progress: &Progress) -> Option<Vec<String>> {
    const MOST_PATHS: usize = 10;
    let paths = &progress
        .scope_miss
        .as_ref()
        .filter(|miss| miss.paths.len() <= MOST_PATHS)?
        .paths;
    // In a `for_each`, every item would have to change a file that Outputs names.
    let (place, lines) = if unit.as_str().contains(':') {
        let names: Vec<_> = paths.iter().map(ToString::to_string).collect();
        (
            "the plan, or to the `shared` that it has".to_owned(),
            vec![format!("  shared = {}", serde_json::json!(names))],
        )
    } else {
        let lines = paths.iter().map(|path| format!("  - `{path}`"));
        (format!("the Outputs of {unit}"), lines.collect())
    };
    let sentence = format!(
        "If that change is right, add this to {place}. `rerun` then reuses the attempt, with no new worker:"
    );
    Some([vec![sentence], lines].concat())
}

impl Need {
    pub fn of(unit: &UnitId, progress: &Progress) -> Option<Self> {
        let cause = || Some(Cause::of_unit(unit, progress.failure.as_ref()?));
        match (progress.state, &progress.reason) {
            _ if progress.question().is_some() => cause().map(Self::Question),
            (State::Rejected, _) => Some(Self::Rejected(cause())),
            (State::Blocked, _) => Some(Self::Blocked),
            (_, Some(Reason::NoVerdict { .. })) => Some(Self::Verdict),
            (_, Some(Reason::AwaitsPerson)) => Some(Self::Person),
            _ => None,
        }
    }

    pub fn heading(&self) -> &'static str {
        match self {
            Self::Question(_) => "Questions",
            Self::Rejected(_) => "Rejected",
            Self::Person | Self::Verdict => "Waiting",
            Self::Blocked => "Blocked",
        }
    }

    /// What its units have in common, in one printable line.
    pub fn title(&self) -> String {
        match self {
            Self::Question(question) => one_line(&question.to_string(), 2000),
            Self::Rejected(Some(cause)) => one_line(cause.to_string().trim_end_matches('.'), 200),
            Self::Rejected(None) => "no reason was recorded".to_owned(),
            Self::Person => "to review by hand".to_owned(),
            Self::Verdict => "the reviewer gave no verdict".to_owned(),
            Self::Blocked => "behind a unit that did not land".to_owned(),
        }
    }

    /// What `rerun --cause` takes.
    pub fn key(&self) -> Option<String> {
        match self {
            Self::Question(cause) => Some(cause.key()),
            Self::Rejected(cause) => cause.as_ref().map(Cause::key),
            _ => None,
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Question(_) => 0,
            Self::Rejected(_) => 1,
            Self::Person => 2,
            Self::Verdict => 3,
            Self::Blocked => 4,
        }
    }
}

/// Why a unit stands where it does, in one printable line; empty if there is nothing to say.
pub fn reason(progress: &Progress) -> String {
    match progress.question() {
        Some(question) => one_line(&question, 2000),
        None => one_line(&progress.explanation().unwrap_or_default(), 600),
    }
}
