//! Finds the units whose work a commit has although no message names them, for `verify`.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::delivery::Arrivals;
use super::slices;
use super::trailers::History;
use crate::checks::{self, Options};
use crate::git::Repo;
use crate::journal::Journal;
use crate::model::{CommitId, RepoPath, State, UnitId};
use crate::plan::Plan;
use crate::schedule::UnitIx;
use crate::stages;
use crate::state::{Located, Result, in_force};
use crate::workspace::Workspace;

/// Each commit that is tried may have to run `setup`.
const MOST_COMMITS_TRIED: usize = 20;

/// The units of the slices that were squashed into `tip`, as far as the journal or the slices' branches know them.
/// If `history` does not say where the plan began, it learns that from those slices.
pub(crate) fn in_slices(
    located: &Located,
    tip: &CommitId,
    history: &mut History,
) -> Result<HashSet<UnitId>> {
    let (repo, plan) = (&*located.repo, &located.draft.settings().name);
    let slices = slices::known(repo, plan, &located.dirs, tip)?.slices;
    if slices.is_empty() {
        return Ok(HashSet::new());
    }
    let since = history.bases.first().filter(|base| repo.has_commit(base));
    let squashed = Arrivals::new(repo, plan, tip, since)?.squashed(&slices)?;
    let newest = squashed
        .iter()
        .filter_map(|slice| slice.change.as_ref())
        .next_back();
    if let Some(change) =
        newest.filter(|it| history.bases.is_empty() && repo.has_commit(&it.commit))
    {
        let own = located.history(&change.commit, None)?;
        history.bases = own.bases;
        history.matched_since = own.matched_since;
    }
    let mut units: HashSet<_> = squashed
        .iter()
        .flat_map(|slice| slice.units.clone())
        .collect();
    // A slice also carries a revert.
    if let Some(journal) = Journal::open(&located.dirs.journal)? {
        for (unit, _, progress) in journal.units()? {
            if progress.state == State::Reverted {
                units.remove(&unit);
            }
        }
    }
    Ok(units)
}

/// Units whose Outputs a commit has changed. That is their work if their commands have passed since.
pub(crate) struct Suspects {
    tip: CommitId,
    /// Newest first.
    by_commit: Vec<(CommitId, Vec<UnitIx>)>,
}

impl Suspects {
    /// Looks at the commits since `base`, or else since the plan was committed.
    pub fn among(
        repo: &Repo,
        plan: &Plan,
        units: &[UnitIx],
        base: Option<&CommitId>,
        tip: &CommitId,
    ) -> Result<Self> {
        let mut suspects = Self {
            tip: tip.clone(),
            by_commit: Vec::new(),
        };
        let since = match (base, plan.settings.entry.strip_prefix(repo.root())) {
            _ if units.is_empty() => None,
            (Some(base), _) => Some(base.clone()),
            (None, Ok(file)) => repo.first_change_to(tip, file)?,
            (None, Err(_)) => None,
        };
        let Some(since) = since else {
            return Ok(suspects);
        };
        // By the first file that they must change, if there is one.
        let mut by_file = HashMap::<Option<&RepoPath>, Vec<UnitIx>>::new();
        for &unit in units {
            by_file
                .entry(plan.units[unit].named_outputs().next())
                .or_default()
                .push(unit);
        }
        for commit in repo.mainline(tip, &[&since])?.into_iter().rev() {
            let Some(parent) = repo.parent_of(&commit)?.filter(|it| repo.has_commit(it)) else {
                continue;
            };
            let changed: HashSet<_> = repo
                .changes(&parent, &commit)?
                .into_iter()
                .map(|it| it.path)
                .collect();
            let is_changed = |unit: &UnitIx| {
                let unit = &plan.units[*unit];
                unit.named_outputs().all(|path| changed.contains(path))
                    && unit
                        .outputs
                        .iter()
                        .any(|it| changed.iter().any(|path| it.matches(path)))
            };
            let keys = changed.iter().map(Some).chain([None]);
            let near = keys
                .filter_map(|file| by_file.get(&file))
                .flatten()
                .copied();
            let found: Vec<_> = near.filter(is_changed).collect();
            if !found.is_empty() {
                suspects.by_commit.push((commit, found));
            }
        }
        Ok(suspects)
    }

    pub fn is_empty(&self) -> bool {
        self.by_commit.is_empty()
    }

    /// Those whose commands pass at the tip, or passed at a commit that changed their Outputs.
    pub fn confirm(self, plan: &Plan, workspace: &mut Workspace) -> Result<BTreeSet<UnitIx>> {
        let all: BTreeSet<_> = self
            .by_commit
            .iter()
            .flat_map(|(_, units)| units)
            .copied()
            .collect();
        let mut merged = BTreeSet::new();
        let mut tried = HashSet::new();
        for (commit, mut units) in [(self.tip, Vec::from_iter(all))]
            .into_iter()
            .chain(self.by_commit)
        {
            units.retain(|unit| !merged.contains(unit));
            if units.is_empty() || tried.len() > MOST_COMMITS_TRIED || !tried.insert(commit.clone())
            {
                continue;
            }
            let checks: Vec<_> = units
                .iter()
                .map(|&unit| in_force::acceptance(plan, unit))
                .collect();
            let options = Options {
                lanes: in_force::lanes(plan, plan.settings.jobs),
                ..Options::default()
            };
            let outcomes = match checks::run_checks(workspace, &commit, &checks, options) {
                Err(stages::Error::Setup(_)) => continue,
                results => results?.0,
            };
            let passing = units
                .into_iter()
                .zip(outcomes)
                .filter(|(_, it)| it.failure().is_none());
            merged.extend(passing.map(|(unit, _)| unit));
        }
        Ok(merged)
    }
}
