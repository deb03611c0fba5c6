//! Merges the base into the target.
//!
//! A merged unit whose work does not go with the base's changes is *reopened*: the merge commit has its files as the
//! base has them, and a trailer that makes the unit pending again. It is then done like any other unit, on the side
//! branch. Since all of this is in the commits, a run can die at any point.

mod blame;
mod edits;
mod merge;
mod reopen;

use super::Obstacle;
use super::base::{self, Base};
use super::check::{CheckResult, TargetCheck};
use super::reopened;
use crate::agent::prompt;
use crate::checks::Check;
use crate::model::text::some_of;
use crate::model::{BrokenChain, CommitId, Failure, Progress, State};
use crate::schedule::UnitIx;
use crate::state::in_force::InForce;
use crate::state::journal_writer::JournalWriter;
use crate::state::signals::Signals;
use crate::state::{Error, Loaded, Result};
pub(crate) use blame::Blamed;
use blame::Search;
use merge::{Merge, Merged};

/// Runs commands on the commits that a sync tries.
pub(crate) struct Checker<'a, 'w> {
    pub check: TargetCheck,
    pub writer: &'a mut JournalWriter<'w>,
    pub signals: &'a mut Signals,
}

/// Merges a base that has moved into the target, through the gate. Returns why units were reopened, where a command
/// is the reason.
pub(crate) fn sync(loaded: &mut Loaded, checker: &mut Checker<'_, '_>) -> Result<Blamed> {
    let base = known_base(loaded)?;
    let mut blamed = Blamed::new();
    if !loaded.repo.contains(&loaded.target.tip, &base.commit)? {
        let (merged, has_to_wait) = fit_to_land(loaded, &base, &mut blamed, checker)?;
        let name = &loaded.plan.settings.name;
        loaded
            .target
            .land(&loaded.repo, name, &merged.commit, has_to_wait)?;
        checker.writer.note(format!(
            "merged {} ({}) into {}",
            base.name,
            base.commit.short(),
            loaded.target.branch
        ))?;
        note_reopened(loaded, &base, &merged, checker.writer)?;
    }
    let writer = &mut checker.writer;
    if loaded.began && !writer.header.bases.contains(&base.commit) {
        writer.header.bases.push(base.commit);
    }
    writer.write(Vec::new(), |_| Ok(()))?;
    Ok(blamed)
}

/// For a side branch on which `broken` fail, with no work left that could fix them. Reopens the units that are to
/// blame, or else leaves it to a person. Does nothing unless the side branch is that of a sync.
pub(crate) fn reopen_more(
    loaded: &mut Loaded,
    broken: &[BrokenChain],
    checker: &mut Checker<'_, '_>,
) -> Result<Blamed> {
    let (Some(base), Some(before)) = (loaded.target.base.clone(), held_tip(loaded)?) else {
        return Ok(Blamed::new());
    };
    let tip = &loaded.target.tip;
    // The base may have moved again since.
    let commit = loaded.repo.merge_base(tip, &base.commit)?;
    let base = Base {
        commit: commit.unwrap_or_else(|| before.clone()),
        ..base
    };
    if loaded.repo.contains(&before, &base.commit)? {
        return Ok(Blamed::new());
    }
    let search = Search::new(loaded, tip, &before, &base.commit)?;
    let blamed = search.blame(broken, false, checker)?;
    let Some(merged) = with_blamed(&Merge::new(loaded, &base)?, loaded, &blamed)? else {
        return Err(leave_to_a_person(loaded, &base, None, &broken[0], checker)?.into());
    };
    let name = &loaded.plan.settings.name;
    loaded
        .target
        .land(&loaded.repo, name, &merged.commit, true)?;
    note_reopened(loaded, &base, &merged, checker.writer)?;
    Ok(blamed)
}

/// The units that may have to land before everything holds at the tip: those that are reopened, and those that are
/// not done and own a file which has changed since `before`.
pub(crate) fn awaited<'a>(
    loaded: &Loaded,
    progress: impl Iterator<Item = &'a Progress>,
    before: Option<&CommitId>,
) -> Result<Vec<UnitIx>> {
    let plan = &loaded.plan;
    let changes = before.map(|before| loaded.repo.changes(before, &loaded.target.tip));
    let changes = changes.transpose()?.unwrap_or_default();
    let owns_a_change = |unit: UnitIx| {
        let outputs = &plan.units[unit].outputs;
        changes
            .iter()
            .any(|change| outputs.iter().any(|output| output.matches(&change.path)))
    };
    let is_awaited = |&(unit, progress): &(UnitIx, &Progress)| {
        let is_to_do = !progress.was_done() && progress.state != State::Reverted;
        is_to_do && (progress.reopened_by.is_some() || owns_a_change(unit))
    };
    Ok(progress
        .enumerate()
        .filter(is_awaited)
        .map(|(unit, _)| unit)
        .collect())
}

/// Where the plan's own target is, while units land on the side branch.
pub(crate) fn held_tip(loaded: &Loaded) -> Result<Option<CommitId>> {
    let Some(held) = &loaded.target.held else {
        return Ok(None);
    };
    match loaded.repo.tip(held)? {
        None => Ok(loaded.repo.remote_tip(held)?),
        tip => Ok(tip),
    }
}

/// The merge commit, and whether the target must wait for units to land on top of it.
fn fit_to_land(
    loaded: &Loaded,
    base: &Base,
    blamed: &mut Blamed,
    checker: &mut Checker<'_, '_>,
) -> Result<(Merged, bool)> {
    let before = &loaded.target.tip;
    let merge = Merge::new(loaded, base)?;
    let mut merged = merge.commit([].into())?;
    let mut base_is_tried = false;
    loop {
        let after = loaded.locate()?.load_ahead(Some(&merged.commit))?;
        let earlier = reopened::earlier_work(&after)?;
        let files = earlier.values().flat_map(|work| work.files.clone());
        let trial = reopened::commit_with(&loaded.repo, &merged.commit, &files.collect())?;
        let CheckResult { excused, broken } = checker.judge(&trial, &after)?;
        let Some(first) = broken.first() else {
            return Ok((merged, !earlier.is_empty() || !excused.is_empty()));
        };
        if !base_is_tried && broken.iter().any(|one| one.chain.owner.is_none()) {
            base_is_tried = true;
            refuse_a_red_base(loaded, base, checker)?;
        }

        let since = held_tip(loaded)?.unwrap_or_else(|| before.clone());
        let awaited = awaited(&after, after.progress.iter(), Some(&since))?;
        let can_wait = !awaited.is_empty() && !first.is_setup();
        let search = Search::new(&after, &trial, before, &base.commit)?;
        let known = blamed.len();
        blamed.extend(search.blame(&broken, can_wait, checker)?);
        let next = with_blamed(&merge, loaded, blamed)?;
        match next.filter(|_| blamed.len() > known) {
            Some(next) => merged = next,
            None if can_wait => return Ok((merged, true)),
            None => {
                let to_merge = Some(base.name.clone());
                return Err(leave_to_a_person(loaded, base, to_merge, first, checker)?.into());
            }
        }
    }
}

/// None if no unit is blamed, or if reopening them would undo a person's edit.
fn with_blamed(merge: &Merge, loaded: &Loaded, blamed: &Blamed) -> Result<Option<Merged>> {
    if blamed.is_empty() {
        return Ok(None);
    }
    let units = blamed.keys().filter_map(|id| loaded.plan.find(id.as_str()));
    match merge.commit(units.collect()) {
        Err(Error::Target(_)) => Ok(None),
        merged => merged.map(Some),
    }
}

fn note_reopened(
    loaded: &Loaded,
    base: &Base,
    merged: &Merged,
    writer: &mut JournalWriter,
) -> Result<()> {
    if merged.reopened.is_empty() {
        return Ok(());
    }
    let units = merged
        .reopened
        .iter()
        .map(|&unit| &loaded.plan.units[unit].id);
    writer.note(format!(
        "reopened {}, whose work does not go with the changes on {}",
        some_of(units, 10),
        base.name
    ))
}

fn known_base(loaded: &Loaded) -> Result<Base> {
    let settings = &loaded.plan.settings;
    let base = loaded
        .target
        .base
        .clone()
        .ok_or_else(|| base::no_base(settings))?;
    if base.is_a_guess {
        return Err(Error::refused(
            format!(
                "the plan has no `base`, and this clone does not know which branch {} began on",
                loaded.target.branch
            ),
            format!(
                "set `base` in {}, as in base = \"main\"",
                settings.path.display()
            ),
        ));
    }
    Ok(base)
}

/// No worker is paid for `setup` or `checks` that fail on the base alone.
fn refuse_a_red_base(loaded: &Loaded, base: &Base, checker: &mut Checker<'_, '_>) -> Result<()> {
    let checks = InForce::among(&loaded.plan, Vec::new(), &[]).all();
    let broken = checker.run(&base.commit, checks)?;
    let Some(BrokenChain { failed, .. }) = broken.into_iter().next() else {
        return Ok(());
    };
    checker.writer.note(prompt::evidence(&Failure::Acceptance {
        failed: failed.clone(),
    }))?;
    let base = base.name.clone();
    Err(Obstacle::BaseFails { base, failed }.into())
}

fn leave_to_a_person(
    loaded: &Loaded,
    base: &Base,
    to_merge: Option<String>,
    BrokenChain { chain, failed, .. }: &BrokenChain,
    checker: &mut Checker<'_, '_>,
) -> Result<Obstacle> {
    checker.writer.note(prompt::evidence(&Failure::Acceptance {
        failed: failed.clone(),
    }))?;
    Ok(Obstacle::SyncBreaks {
        base: base.name.clone(),
        target: loaded.target.branch.clone(),
        failed: Box::new(failed.clone()),
        owner: chain.owner.clone(),
        to_merge,
    })
}

impl Checker<'_, '_> {
    fn run(&mut self, commit: &CommitId, checks: Vec<Check>) -> Result<Vec<BrokenChain>> {
        self.on(commit).run(checks, self.writer, self.signals)
    }

    fn judge(&mut self, commit: &CommitId, loaded: &Loaded) -> Result<CheckResult> {
        let Loaded { plan, progress, .. } = loaded;
        self.on(commit)
            .judge(plan, progress, false, self.writer, self.signals)
    }

    fn on(&self, commit: &CommitId) -> TargetCheck {
        TargetCheck {
            commit: commit.clone(),
            ..self.check.clone()
        }
    }
}
