//! What each unit changed.

use rayon::prelude::*;

use super::Archive;
use crate::model::text::excerpt;
use crate::model::{Change, CommitId, Progress, UnitId};
use crate::report::{Board, Dossier};
use crate::run::Result;

/// All diffs together must leave a report that a browser opens at once.
const MOST_BYTES_IN_ALL: usize = 24 << 20;
const MOST_BYTES_EACH: usize = 200 << 10;
const UNITS_PER_PROCESS: usize = 100;

/// A commit, and its base if that is not its parent.
type Span<'a> = (&'a CommitId, Option<&'a CommitId>);

impl Archive {
    /// The change of one try; by default, the one that landed, else the newest. Empty if there is none.
    pub fn diff(&self, unit: &Dossier, r#try: Option<u32>) -> Result<Vec<u8>> {
        let span = match r#try {
            Some(number) => unit.history.get(number).and_then(|one| one.change.as_ref()).and_then(span),
            None => newest(&unit.progress),
        };
        Ok(self.diffs_of(&[span])?.concat())
    }

    /// One for each unit. Cuts are marked.
    pub fn diffs(&self, board: &Board) -> Vec<String> {
        let share = MOST_BYTES_EACH.min(MOST_BYTES_IN_ALL / board.units.len().max(1));
        let texts = |units: &[(UnitId, Progress)]| match self
            .diffs_of(&units.iter().map(|(_, progress)| newest(progress)).collect::<Vec<_>>())
        {
            Ok(diffs) => diffs.iter().map(|diff| excerpt(&String::from_utf8_lossy(diff), share)).collect(),
            Err(error) => vec![format!("The change cannot be read: {error}"); units.len()],
        };
        board.units.par_chunks(UNITS_PER_PROCESS).flat_map(texts).collect()
    }

    /// A diff is empty if its commits have been cleaned away.
    fn diffs_of(&self, spans: &[Option<Span>]) -> Result<Vec<Vec<u8>>> {
        let is_kept =
            |(commit, base): &Span| base.iter().chain([commit]).all(|commit| self.repo.has_commit(commit));
        let spans: Vec<_> = spans.iter().map(|span| span.filter(is_kept)).collect();
        let mut diffs = self.repo.diffs(&spans.iter().flatten().copied().collect::<Vec<_>>())?.into_iter();
        Ok(spans.iter().map(|span| span.and_then(|_| diffs.next()).unwrap_or_default()).collect())
    }
}

fn newest(progress: &Progress) -> Option<Span<'_>> {
    progress.landed().map(|commit| (commit, None)).or_else(|| span(progress.latest_change()?))
}

fn span(change: &Change) -> Option<Span<'_>> {
    (!change.is_empty()).then_some((&change.commit, Some(&change.base)))
}
