//! Finds units whose work is on the target although no commit says so, as after a squash merge.
//!
//! Commands that pass prove nothing alone, since many pass before the work is done. Git must show the work too.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::signals::Signals;
use super::trial::Trial;
use super::{Error, Loaded, Result, checks, trailers};
use crate::git::Patience;
use crate::model::text::{count, shell_word, some_of};
use crate::model::{Cancel, CommitId, RepoPath, State};
use crate::plan::Pattern;
use crate::schedule::UnitIx;
use crate::stages::{self, Desk, Side, Thoroughness};

/// Units that are to be done, and may have been.
#[derive(Default)]
pub(super) struct Suspects {
    /// They were merged, or their item is gone.
    likely: BTreeSet<UnitIx>,
    /// The plan is committed, and the history that would tell of them is cut off.
    unseen: BTreeSet<UnitIx>,
    /// Their Outputs have changed since the commit, at which their commands must have failed.
    changed: Option<(CommitId, BTreeSet<UnitIx>)>,
}

impl Suspects {
    /// Leaves out the `requested`, on which the user has spoken.
    pub fn find(loaded: &Loaded, requested: &[UnitIx]) -> Result<Self> {
        let Loaded { repo, plan, progress, header, tip, .. } = loaded;
        let requested: HashSet<_> = requested.iter().collect();
        let is_open = |unit: &UnitIx| progress[*unit].state == State::Pending && !progress[*unit].rerun;
        let open: BTreeSet<_> =
            (0..progress.len()).filter(|unit| is_open(unit) && !requested.contains(unit)).collect();
        let mut found = Self::default();
        if !header.unsearched || open.is_empty() {
            return Ok(found);
        }
        let mut lost = BTreeMap::<_, Vec<_>>::new();
        for (base, unit) in open.iter().filter_map(|&unit| Some((progress[unit].lost_from.as_ref()?, unit))) {
            lost.entry(base).or_default().push(unit);
        }
        for (base, units) in lost {
            found.likely.extend(changed_since(loaded, base, units)?);
        }
        let since = if is_blank(loaded) {
            found.likely.extend(plan.only_locked().filter(|unit| open.contains(unit)));
            let since = repo.before_last_change(tip, &RepoPath::new(&header.plan_file))?;
            found.unseen.extend(open.iter().filter(|_| since.is_some() && repo.is_shallow()));
            since.filter(|_| found.unseen.is_empty())
        } else {
            header.bases.first().filter(|_| !loaded.bases_lost).cloned()
        };
        if let Some(since) = since {
            let units = changed_since(loaded, &since, &open - &found.likely)?;
            found.changed = (!units.is_empty()).then_some((since, units));
        }
        Ok(found)
    }

    pub fn is_empty(&self) -> bool {
        self.likely.is_empty() && self.unseen.is_empty() && self.changed.is_none()
    }

    /// Those that are done, going by their commands.
    pub async fn confirm(
        self,
        loaded: &Loaded,
        trial: &Trial,
        signals: &mut Signals,
    ) -> Result<BTreeSet<UnitIx>> {
        let Loaded { plan, progress, tip, .. } = loaded;
        let all = self.changed.iter().flat_map(|(_, units)| units).chain(&self.likely).chain(&self.unseen);
        let mut done = passing(loaded, trial, tip, all.copied().collect(), signals).await?;
        // A first run, too, has a few units whose commands pass already.
        if done.is_disjoint(&self.likely) && 2 * done.len() <= self.unseen.len() {
            done = &done - &self.unseen;
        }
        if let Some((since, units)) = &self.changed {
            done = &done - &passing(loaded, trial, since, units & &done, signals).await?;
        }
        let retired: HashSet<_> = done.iter().flat_map(|&unit| &plan.units[unit].supersedes).collect();
        let is_retired =
            |&unit: &UnitIx| !progress[unit].was_done() && retired.contains(&plan.units[unit].contract);
        done.extend((0..progress.len()).filter(is_retired));

        let gone: Vec<_> =
            plan.only_locked().filter(|unit| is_blank(loaded) && self.likely.contains(unit)).collect();
        if done.is_empty() && !gone.is_empty() {
            let gone = some_of(gone.iter().map(|&unit| &plan.units[unit].id), 3);
            let message = format!("the lock has {gone}, which `for_each` no longer matches");
            return Err(Error::refused(message, "write it again with `fanout check --lock`"));
        }
        Ok(done)
    }
}

/// Why no worker starts while `done` are not on record.
pub(super) fn refusal(loaded: &Loaded, done: &BTreeSet<UnitIx>) -> Error {
    let units = || done.iter().map(|&unit| &loaded.plan.units[unit]);
    let contracts: BTreeSet<_> = units().map(|unit| shell_word(unit.contract.as_str())).collect();
    let (cause, fetch) = match loaded.repo.is_shallow() {
        true => (
            "this clone is too shallow to tell whether they have landed",
            "`git fetch --unshallow` gets the history; ",
        ),
        false => ("no commit says that they have landed, as after a squash merge", ""),
    };
    Error::refused(
        format!(
            "the commands of {} pass on {} already, but {cause}: {}",
            count(done.len(), "unit"),
            loaded.tip.short(),
            some_of(units().map(|unit| &unit.id), 5)
        ),
        format!(
            "{fetch}`fanout run --adopt` records them as merged; `fanout rerun {}` has workers do them all the same",
            Vec::from_iter(contracts).join(" ")
        ),
    )
}

/// An empty commit on the tip that names `done`, so that every clone knows them.
pub(super) fn adoption(loaded: &Loaded, done: &BTreeSet<UnitIx>) -> Result<CommitId> {
    let Loaded { repo, plan, progress, header, tip, .. } = loaded;
    let hash = |unit: UnitIx| {
        if progress[unit].lost_from.is_some() { &progress[unit].contract } else { &plan.units[unit].hash }
    };
    let units: Vec<_> = done.iter().map(|&unit| (&plan.units[unit].id, hash(unit))).collect();
    let message = trailers::adoption_message(&plan.settings.name, &units, header);
    let patience = Patience::new(plan.settings.timeout, &Cancel::default());
    Ok(repo.commit_to_land(repo.tree_of(tip)?, &[tip], &message, &patience)?)
}

/// Whether the history says nothing of the plan.
fn is_blank(loaded: &Loaded) -> bool {
    !loaded.began && !loaded.progress.iter().any(|unit| unit.was_done())
}

/// Those of `units` with an Output that has changed. All, if the commit is gone.
fn changed_since(
    loaded: &Loaded,
    since: &CommitId,
    units: impl IntoIterator<Item = UnitIx>,
) -> Result<BTreeSet<UnitIx>> {
    let Loaded { repo, plan, tip, .. } = loaded;
    if !repo.has_commit(since) {
        return Ok(units.into_iter().collect());
    }
    let changed: BTreeSet<_> = repo.changes(since, tip)?.into_iter().map(|change| change.path).collect();
    let has_changed = |output: &Pattern| {
        output
            .file()
            .map_or_else(|| changed.iter().any(|path| output.matches(path)), |file| changed.contains(file))
    };
    Ok(units.into_iter().filter(|&unit| plan.units[unit].outputs.iter().any(has_changed)).collect())
}

/// Those of `units` whose commands all pass on `commit`.
async fn passing(
    Loaded { plan, .. }: &Loaded,
    trial: &Trial,
    commit: &CommitId,
    units: BTreeSet<UnitIx>,
    signals: &mut Signals,
) -> Result<BTreeSet<UnitIx>> {
    if units.is_empty() {
        return Ok(units);
    }
    let checks: Vec<_> = units.iter().map(|&unit| checks::acceptance(plan, unit)).collect();
    let (shop, commit) = (trial.shop.clone(), commit.clone());
    let how = Thoroughness { lanes: trial.lanes, tries: 1, keep_going: true, log: None };
    let run = move |cancel: &Cancel| {
        Ok(stages::run_checks(&mut Desk::new(shop, Side::Gate, cancel.clone()), &commit, &checks, how))
    };
    let outcomes = match signals.guard(run).await? {
        Err(stages::Error::Setup(_)) => Vec::new(),
        results => results?.0,
    };
    Ok(units
        .into_iter()
        .zip(outcomes)
        .filter(|(_, outcome)| outcome.failure().is_none())
        .map(|(unit, _)| unit)
        .collect())
}
