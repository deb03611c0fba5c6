//! Finds units whose work is on the target although no commit says so, as after a squash merge.
//!
//! Commands that pass prove nothing alone, since many pass before the work is done. Git must show the work too.

use std::collections::{BTreeSet, HashSet};

use super::check::TargetCheck;
use super::delivery::Arrivals;
use super::message::Messages;
use super::slices;
use crate::checks::{self, Options};
use crate::git::{Merged, PathChange, Repo};
use crate::model::text::{count, shell_word, some_of};
use crate::model::{Cancel, Change, CommitId, Lost, Progress, State};
use crate::plan::RENEW_THE_LOCK;
use crate::schedule::UnitIx;
use crate::stages;
use crate::state::signals::Signals;
use crate::state::{Error, Loaded, Result, in_force};
use crate::workspace::Workspace;

/// Units that are to be done, and seem to have been.
pub(crate) struct Unrecorded {
    /// The journal had them as merged, and their very changes are there.
    present: BTreeSet<UnitIx>,
    /// The history says nothing of the plan, and only the lock still has their items.
    gone: BTreeSet<UnitIx>,
    /// They were in a slice of `fanout pr` that has been squashed.
    published: BTreeSet<UnitIx>,
}

impl Unrecorded {
    /// Leaves out the `requested`, on which the user has spoken.
    pub fn find(loaded: &Loaded, requested: &[UnitIx]) -> Self {
        let only_locked = loaded.is_blank().then(|| loaded.plan.only_locked());
        let is_on_target =
            |lost: &Lost| has_change(&loaded.repo, &loaded.target.tip, lost).unwrap_or(false);
        let mut found = Self::among(
            &loaded.progress,
            requested,
            only_locked.into_iter().flatten(),
            is_on_target,
        );
        found.published = published(loaded, requested).unwrap_or_default();
        found.present.retain(|unit| !found.published.contains(unit));
        found.gone.retain(|unit| !found.published.contains(unit));
        found
    }

    fn among(
        progress: &[Progress],
        requested: &[UnitIx],
        only_locked: impl Iterator<Item = UnitIx>,
        is_on_target: impl Fn(&Lost) -> bool,
    ) -> Self {
        let requested: HashSet<_> = requested.iter().collect();
        let is_open = |unit: &UnitIx| {
            progress[*unit].state == State::Pending
                && !progress[*unit].rerun
                && !requested.contains(unit)
        };
        let present: BTreeSet<_> = (0..progress.len())
            .filter(|unit| {
                is_open(unit) && progress[*unit].lost.as_ref().is_some_and(&is_on_target)
            })
            .collect();
        let gone = only_locked
            .filter(|unit| is_open(unit) && !present.contains(unit))
            .collect();
        Self {
            present,
            gone,
            published: BTreeSet::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.needs_consent() && self.published.is_empty()
    }

    /// Whether any of them got there in a way that fanout knows nothing of.
    pub fn needs_consent(&self) -> bool {
        !self.present.is_empty() || !self.gone.is_empty()
    }

    /// Those that are done, with those that they have superseded.
    pub fn confirm(
        self,
        loaded: &Loaded,
        check: &TargetCheck,
        signals: &mut Signals,
    ) -> Result<BTreeSet<UnitIx>> {
        let Loaded { plan, progress, .. } = loaded;
        let mut done = &self.present | &passing(loaded, check, &self.gone, signals)?;
        done.extend(&self.published);
        if done.is_empty() {
            let gone = some_of(self.gone.iter().map(|&unit| &plan.units[unit].id), 3);
            let message = format!("the lock has {gone}, which `for_each` no longer matches");
            return Err(Error::refused(message, RENEW_THE_LOCK));
        }
        let retired: HashSet<_> = done
            .iter()
            .flat_map(|&unit| &plan.units[unit].supersedes)
            .collect();
        let is_retired = |&unit: &UnitIx| {
            !progress[unit].was_done() && retired.contains(&plan.units[unit].contract)
        };
        done.extend((0..progress.len()).filter(is_retired));
        Ok(done)
    }
}

/// Only a target that has started anew from the base can lack the commits of published units.
fn published(loaded: &Loaded, requested: &[UnitIx]) -> Result<BTreeSet<UnitIx>> {
    let Loaded {
        repo,
        plan,
        progress,
        dirs,
        target,
        ..
    } = loaded;
    let is_blank = loaded.is_blank();
    let is_forgotten = |unit: &UnitIx| {
        let Progress {
            state, rerun, lost, ..
        } = &progress[*unit];
        *state == State::Pending
            && !rerun
            && (is_blank || lost.is_some())
            && !requested.contains(unit)
    };
    if !(0..progress.len()).any(|unit| is_forgotten(&unit)) {
        return Ok(BTreeSet::new());
    }
    let name = &plan.settings.name;
    let slices = slices::known(repo, name, dirs, &target.tip)?.slices;
    if slices.is_empty() {
        return Ok(BTreeSet::new());
    }
    let squashed = Arrivals::new(repo, name, &target.tip, None)?.squashed(&slices)?;
    let units = squashed.iter().flat_map(|slice| &slice.units);
    Ok(units
        .filter_map(|id| plan.find(id.as_str()))
        .filter(is_forgotten)
        .collect())
}

/// Why no worker starts while `done` are not on record.
pub(crate) fn refusal(loaded: &Loaded, done: &BTreeSet<UnitIx>) -> Error {
    let units = || done.iter().map(|&unit| &loaded.plan.units[unit]);
    let contracts: BTreeSet<_> = units()
        .map(|unit| shell_word(unit.contract.as_str()))
        .collect();
    let (cause, fetch) = match loaded.repo.is_shallow() {
        true => (
            "this clone is too shallow to tell whether they have landed",
            "`git fetch --unshallow` gets the history; ",
        ),
        false => (
            "no commit says that they have landed, as after a squash merge",
            "",
        ),
    };
    Error::refused(
        format!(
            "the work of {} is on {} already, but {cause}: {}",
            count(done.len(), "unit"),
            loaded.target.tip.short(),
            some_of(units().map(|unit| &unit.id), 5)
        ),
        format!(
            "{fetch}`fanout run --adopt` records them as merged; `fanout rerun {}` has workers do them all the same",
            Vec::from_iter(contracts).join(" ")
        ),
    )
}

/// An empty commit on the tip that names `done`, so that every clone knows them.
pub(crate) fn adoption(loaded: &Loaded, done: &BTreeSet<UnitIx>) -> Result<CommitId> {
    let Loaded {
        repo,
        plan,
        progress,
        header,
        ..
    } = loaded;
    let tip = &loaded.target.tip;
    let hash = |unit: UnitIx| {
        if progress[unit].lost.is_some() {
            &progress[unit].contract
        } else {
            &plan.units[unit].hash
        }
    };
    let units: Vec<_> = done
        .iter()
        .map(|&unit| (&plan.units[unit], hash(unit)))
        .collect();
    let message = Messages::new(repo, &plan.settings).adoption(&units, header);
    Ok(loaded.commit_to_land(repo.tree_of(tip)?, &[tip], &message)?)
}

/// Whether `tip` has the change of the lost commit: as it was, as later units left it, or with edits beside it.
fn has_change(repo: &Repo, tip: &CommitId, Lost { commit, target }: &Lost) -> Result<bool> {
    let Some(base) = repo.parent_of(commit)? else {
        return Ok(false);
    };
    let (now, then) = (repo.tree_of(tip)?, repo.tree_of(target)?);
    let (mut has_moved, mut is_as_it_was) = (false, true);
    for PathChange { path, old, new } in repo.changes(&base, commit)? {
        let entry = repo.entry(now, &path)?;
        has_moved |= entry != old;
        is_as_it_was &= entry == new || entry == repo.entry(then, &path)?;
    }
    let adds_nothing = || {
        let replayed = repo.replay(
            &Change {
                base,
                commit: commit.clone(),
            },
            tip,
        );
        matches!(replayed, Ok(Merged::Clean(tree)) if tree == now)
    };
    Ok(has_moved && (is_as_it_was || adds_nothing()))
}

/// Those of `units` whose commands all pass.
fn passing(
    Loaded { plan, .. }: &Loaded,
    check: &TargetCheck,
    units: &BTreeSet<UnitIx>,
    signals: &mut Signals,
) -> Result<BTreeSet<UnitIx>> {
    if units.is_empty() {
        return Ok(BTreeSet::new());
    }
    let checks: Vec<_> = units
        .iter()
        .map(|&unit| in_force::acceptance(plan, unit))
        .collect();
    let (context, commit) = (check.context.clone(), check.commit.clone());
    let lanes = check.lanes;
    let run = move |cancel: &Cancel| {
        Ok(checks::run_checks(
            &mut Workspace::new(context, cancel.clone()),
            &commit,
            &checks,
            Options {
                lanes,
                ..Options::default()
            },
        ))
    };
    let outcomes = match signals.guard(run)? {
        Err(stages::Error::Setup(_)) => Vec::new(),
        results => results?.0,
    };
    Ok(units
        .iter()
        .copied()
        .zip(outcomes)
        .filter(|(_, outcome)| outcome.failure().is_none())
        .map(|(unit, _)| unit)
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ContractHash;

    #[test]
    fn a_unit_counts_if_its_work_is_there_and_the_user_has_not_asked_for_it_again() {
        let pending = Progress::new(ContractHash::new("0"));
        let lost = |commit: &str| Progress {
            lost: Some(Lost {
                commit: CommitId::new(commit),
                target: CommitId::new("old"),
            }),
            ..pending.clone()
        };
        let rerun = Progress {
            rerun: true,
            ..lost("squashed")
        };
        let progress = [
            lost("squashed"),
            lost("dropped"),
            lost("squashed"),
            rerun,
            pending.clone(),
        ];
        let is_on_target = |lost: &Lost| lost.commit.as_str() == "squashed";
        let found = Unrecorded::among(&progress, &[2], [0, 2, 4].into_iter(), is_on_target);
        assert_eq!((found.present, found.gone), ([0].into(), [4].into()));
    }
}
