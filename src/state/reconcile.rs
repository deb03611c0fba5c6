//! Git wins over the journal.

use crate::git::Repo;
use crate::model::{Candidate, CommitId, ContractHash, Lost, OnTarget, Progress, State, UnitId};
use crate::plan::Plan;
use crate::schedule::UnitIx;
use crate::target::trailers::History;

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
    let mut on_target = history.on_target();
    let mut found = vec![None; plan.units.len()];
    let mut saved = Saved::default();
    for (id, position, mut progress) in rows {
        let on_target = on_target.remove(&id);
        if !goes_on
            && on_target.is_none()
            && let (Some(commit), Some(target)) = (&progress.commit, old_tip)
        {
            progress.lost = Some(Lost {
                commit: commit.clone(),
                target: target.clone(),
            });
        }
        let corrected = match &on_target {
            Some(on_target) => progress.corrected(on_target),
            None => without_commits(repo, &progress, goes_on),
        };
        let now_at = plan.find(id.as_str());
        let is_outdated = corrected.is_some() || position != now_at;
        let progress = corrected.unwrap_or(progress);
        match now_at {
            Some(unit) => {
                saved.outdated.extend(is_outdated.then_some(unit));
                found[unit] = Some(progress);
            }
            None => saved.absent.extend(is_outdated.then_some((id, progress))),
        }
    }

    let mut all = Vec::with_capacity(found.len());
    for (index, (progress, unit)) in found.into_iter().zip(&plan.units).enumerate() {
        all.push(progress.unwrap_or_else(|| {
            saved.outdated.push(index);
            first_record(unit.hash.clone(), on_target.remove(&unit.id))
        }));
    }
    for (id, on_target) in on_target {
        let progress = first_record(ContractHash::new(""), Some(on_target));
        saved.absent.push((id.clone(), progress));
    }
    (all, saved)
}

fn first_record(contract: ContractHash, on_target: Option<OnTarget>) -> Progress {
    let blank = Progress::new(contract);
    on_target
        .and_then(|on_target| blank.corrected(&on_target))
        .unwrap_or(blank)
}

/// The record as it must be, if it needs correcting, for a unit that the commits read do not mention.
fn without_commits(repo: &Repo, progress: &Progress, goes_on: bool) -> Option<Progress> {
    // A unit that the user took off the target stays off, whatever has become of the history.
    if progress.state == State::Reverted || (progress.state.is_done() && goes_on) {
        return None;
    }
    if (progress.was_done() || progress.reopened_by.is_some()) && !goes_on {
        return Some(Progress {
            lost: progress.lost.clone(),
            ..progress.cleared()
        });
    }
    let candidate = progress.candidate.as_ref()?;
    // It is lost to a power cut, or to someone who deleted fanout's refs.
    let is_lost = !repo.has_commit(&candidate.change.commit);
    (is_lost || !goes_on).then(|| Progress {
        state: State::Pending,
        reason: None,
        candidate: (!is_lost).then(|| Candidate {
            stale: true,
            ..candidate.clone()
        }),
        ..progress.clone()
    })
}
