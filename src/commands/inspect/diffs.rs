//! What each unit changed.

use super::Archive;
use crate::model::text::excerpt;
use crate::model::{Change, CommitId, Progress, UnitId};
use crate::report::{Diffs, History, PlanHistory, UnitDetails};
use crate::state::Result;

/// All diffs together must leave a report that a browser opens at once.
const MOST_BYTES_IN_ALL: usize = 24 << 20;
const MOST_BYTES_EACH: usize = 200 << 10;

/// A commit, and its base if that is not its parent.
type Span<'a> = (&'a CommitId, Option<&'a CommitId>);

impl Archive {
    /// The change of one try; by default, the one that landed, else the newest. Empty if there is none.
    pub fn diff(&self, unit: &UnitDetails, r#try: Option<u32>) -> Result<Vec<u8>> {
        let span = match r#try {
            Some(number) => unit
                .history
                .get(number)
                .and_then(|one| one.change.as_ref())
                .and_then(span),
            None => newest(&unit.progress),
        };
        self.diff_of(span)
    }

    /// One for each unit. Cuts are marked.
    pub fn diffs(&self, plan: &PlanHistory) -> Vec<Diffs> {
        let earlier = |(history, (_, progress)): (&'_ History, &'_ (UnitId, Progress))| {
            let is_earlier = |change: &Change| Some(change) != progress.latest_change();
            let tries = history
                .tries
                .iter()
                .filter_map(|one| Some((one.number, one.change.clone()?)));
            tries
                .filter(|(_, change)| is_earlier(change))
                .collect::<Vec<_>>()
        };
        let earlier: Vec<_> = plan
            .histories
            .iter()
            .zip(&plan.board.units)
            .map(earlier)
            .collect();
        let count: usize = earlier.iter().map(|tries| tries.len() + 1).sum();
        let share = MOST_BYTES_EACH.min(MOST_BYTES_IN_ALL / count.max(1));
        let text = |span: Option<Span>| match self.diff_of(span) {
            Ok(diff) => excerpt(&String::from_utf8_lossy(&diff), share),
            Err(error) => format!("The change cannot be read: {error}"),
        };
        let units = plan.board.units.iter().zip(&earlier);
        units
            .map(|((_, progress), tries)| Diffs {
                newest: text(newest(progress)),
                earlier: tries
                    .iter()
                    .map(|(number, change)| (*number, text(span(change))))
                    .collect(),
            })
            .collect()
    }

    /// Empty if its commits have been cleaned away.
    fn diff_of(&self, span: Option<Span>) -> Result<Vec<u8>> {
        let is_kept = |(commit, base): &Span| {
            base.iter()
                .chain([commit])
                .all(|commit| self.repo.has_commit(commit))
        };
        Ok(match span.filter(is_kept) {
            Some((commit, Some(base))) => self.repo.diff(base, commit)?,
            Some((commit, None)) => self.repo.diff_of(commit)?,
            None => Vec::new(),
        })
    }
}

fn newest(progress: &Progress) -> Option<Span<'_>> {
    progress
        .landed()
        .map(|commit| (commit, None))
        .or_else(|| span(progress.latest_change()?))
}

fn span(change: &Change) -> Option<Span<'_>> {
    (!change.is_empty()).then_some((&change.commit, Some(&change.base)))
}
