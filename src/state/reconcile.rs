//! Git wins over the journal.

use std::collections::HashMap;

use crate::git::Repo;
use crate::model::{CommitId, Lost, Progress, State, UnitId};
use crate::plan::Plan;
use crate::schedule::UnitIx;
use crate::target::trailers::{History, Landed};

/// What must be written for the journal to agree with the reconciled records.
#[derive(Default)]
pub(crate) struct Saved {
    pub outdated: Vec<UnitIx>,
    /// Records of units that are not in the plan now, and may be again.
    pub absent: Vec<(UnitId, Progress)>,
}

/// `history` holds the commits that the journal has not seen. Unless the target `goes_on` from the journal's
/// `old_tip`, that is all of them, and what the journal says has landed counts for nothing.
pub(crate) fn reconcile(
    repo: &Repo,
    plan: &Plan,
    rows: Vec<(UnitId, Option<usize>, Progress)>,
    history: &History,
    goes_on: bool,
    old_tip: Option<&CommitId>,
) -> (Vec<Progress>, Saved) {
    let mut landed: HashMap<_, _> = history
        .landed
        .iter()
        .map(|landed| (&landed.unit, landed))
        .collect();
    let mut found = vec![None; plan.units.len()];
    let mut saved = Saved::default();
    for (id, position, mut progress) in rows {
        let (now_at, landed) = (plan.find(id.as_str()), landed.remove(&id));
        if let (Some(commit), Some(target), None, false) =
            (&progress.commit, old_tip, landed, goes_on)
        {
            progress.lost = Some(Lost {
                commit: commit.clone(),
                target: target.clone(),
            });
        }
        let outdated = correct(repo, &mut progress, landed, goes_on) || position != now_at;
        match now_at {
            Some(unit) => {
                saved.outdated.extend(outdated.then_some(unit));
                found[unit] = Some(progress);
            }
            None => saved.absent.extend(outdated.then_some((id, progress))),
        }
    }
    let progress =
        found
            .into_iter()
            .zip(&plan.units)
            .enumerate()
            .map(|(index, (progress, unit))| {
                progress.unwrap_or_else(|| {
                    let mut progress = Progress::new(unit.hash.clone());
                    correct(repo, &mut progress, landed.remove(&unit.id), goes_on);
                    saved.outdated.push(index);
                    progress
                })
            });
    let progress = progress.collect();
    for (id, landed) in landed {
        let mut progress = Progress::new(landed.contract.clone());
        correct(repo, &mut progress, Some(landed), goes_on);
        saved.absent.push((id.clone(), progress));
    }
    (progress, saved)
}

/// Returns whether the record changed.
fn correct(repo: &Repo, progress: &mut Progress, landed: Option<&Landed>, goes_on: bool) -> bool {
    let fresh = |old: &Progress| Progress {
        tries: old.tries,
        ..Progress::new(old.contract.clone())
    };
    match landed {
        // Either it is recorded as merged, or the user has asked for it to be done again.
        Some(landed) if progress.commit.as_ref() == Some(&landed.commit) => return false,
        Some(Landed {
            contract, commit, ..
        }) => {
            let (spent, candidate) = (progress.spent, progress.candidate.take());
            let (state, contract, commit) = (State::Merged, contract.clone(), Some(commit.clone()));
            *progress = Progress {
                state,
                contract,
                commit,
                spent,
                candidate,
                ..fresh(progress)
            };
        }
        None if progress.state.is_done() && goes_on => return false,
        None if progress.was_done() && !goes_on => {
            *progress = Progress {
                lost: progress.lost.take(),
                ..fresh(progress)
            };
        }
        None => match &mut progress.candidate {
            // Lost to a power cut, or to someone who deleted fanout's refs.
            Some(candidate) if !repo.has_commit(&candidate.change.commit) => {
                (progress.state, progress.candidate) = (State::Pending, None);
            }
            Some(candidate) if !goes_on => {
                (progress.state, candidate.stale) = (State::Pending, true)
            }
            _ => return false,
        },
    }
    true
}
