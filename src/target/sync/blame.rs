//! Finds the merged units to reopen when commands fail after the base is merged.
//!
//! The suspects are the units whose files the base has edited. To try one, its files are put back as they were
//! before the merge.

use std::collections::{BTreeMap, HashMap};

use super::Checker;
use crate::model::{BrokenChain, Cause, CommitId, Failure, RepoPath, UnitId};
use crate::state::in_force::InForce;
use crate::state::{Loaded, Result};
use crate::target::reopened::{self, Versions};

/// The units to reopen, each with the evidence for its next worker.
pub(crate) type Blamed = BTreeMap<UnitId, Failure>;

pub(super) struct Search<'a> {
    /// The plan as it stands at `commit`.
    loaded: &'a Loaded,
    commit: &'a CommitId,
    changed_by_base: Vec<RepoPath>,
    /// Each with its files as they were before the merge.
    suspects: BTreeMap<&'a UnitId, Versions>,
    /// How often this sync has reopened each unit.
    times_reopened: HashMap<UnitId, u32>,
}

impl<'a> Search<'a> {
    /// `before` is the target without `base`.
    pub fn new(
        loaded: &'a Loaded,
        commit: &'a CommitId,
        before: &CommitId,
        base: &CommitId,
    ) -> Result<Self> {
        let Loaded { repo, plan, .. } = loaded;
        let ancestor = repo.merge_base(before, base)?;
        let changes = repo.changes(ancestor.as_ref().unwrap_or(base), base)?;
        let mut changed_by_base: Vec<_> = changes.into_iter().map(|it| it.path).collect();
        changed_by_base.sort();
        let times_reopened = loaded.history(&loaded.target.tip, None)?.times_reopened;
        let earlier = loaded.history(before, None)?;
        let times_reopened: HashMap<_, _> = times_reopened
            .into_iter()
            .map(|(unit, times)| {
                let before = earlier.times_reopened.get(&unit).copied();
                (unit, times.saturating_sub(before.unwrap_or(0)))
            })
            .collect();

        let mut landings = HashMap::<_, Vec<_>>::new();
        for landed in &earlier.landed {
            landings.entry(&landed.unit).or_default().push(landed);
        }
        let mut suspects = BTreeMap::new();
        for (unit, progress) in plan.units.iter().zip(&loaded.progress) {
            let landings = landings.remove(&unit.id).unwrap_or_default().into_iter();
            let times = times_reopened.get(&unit.id).copied().unwrap_or(0);
            if progress.state.is_done() && times < unit.attempts {
                let files = reopened::own_files(repo, &plan.scope_rules(unit), landings, before)?;
                if files
                    .keys()
                    .any(|path| changed_by_base.binary_search(path).is_ok())
                {
                    suspects.insert(&unit.id, files);
                }
            }
        }
        Ok(Self {
            loaded,
            commit,
            changed_by_base,
            suspects,
            times_reopened,
        })
    }

    /// With `can_wait`, other work is about to land that may fix `broken`, so no unit is reopened on a guess.
    pub fn blame(
        &self,
        broken: &[BrokenChain],
        can_wait: bool,
        checker: &mut Checker<'_, '_>,
    ) -> Result<Blamed> {
        let suspects: Vec<_> = self.suspects.keys().copied().collect();
        let anyway = match suspects.is_empty() {
            true => broken.to_vec(),
            false => self.try_without(&suspects, broken, checker)?,
        };
        let still_fails =
            |one: &BrokenChain| anyway.iter().find(|it| it.chain.owner == one.chain.owner);
        let caused: Vec<_> = broken
            .iter()
            .filter(|one| still_fails(one).is_none())
            .cloned()
            .collect();
        let mut blamed = self.owners(&caused, |unit| self.suspects.contains_key(unit));
        if blamed.is_empty() && !caused.is_empty() {
            blamed = self.bisect(&suspects, &caused, checker)?;
        }
        if !blamed.is_empty() {
            return Ok(blamed);
        }

        // A command that fails in another way without the base's edits needs them, and something in them is wrong.
        let cause = |one: &BrokenChain| Cause::of(&evidence(one));
        let changed = broken
            .iter()
            .filter(|one| still_fails(one).map(cause) != Some(cause(one)));
        for one in changed.clone() {
            let is_named =
                |files: &Versions| one.outside_outputs.iter().any(|it| files.contains_key(it));
            let named = self.suspects.iter().filter(|(_, files)| is_named(files));
            blamed.extend(named.map(|(&unit, _)| (unit.clone(), evidence(one))));
        }
        if !blamed.is_empty() || can_wait {
            return Ok(blamed);
        }

        let is_untried = |unit: &UnitId| {
            self.times_reopened
                .get(unit)
                .is_none_or(|&times| times == 0)
        };
        blamed = self.owners(broken, |unit| is_untried(unit) && self.owns_a_change(unit));
        if let Some(one) = changed.clone().next().filter(|_| blamed.is_empty()) {
            let untried = suspects.into_iter().filter(|unit| is_untried(unit));
            blamed.extend(untried.map(|unit| (unit.clone(), evidence(one))));
        }
        Ok(blamed)
    }

    /// The `eligible` units that fail a command of their own. One that others fail too points at none of them.
    fn owners(&self, broken: &[BrokenChain], eligible: impl Fn(&UnitId) -> bool) -> Blamed {
        let is_alone = |one: &&BrokenChain| {
            let same = broken
                .iter()
                .filter(|it| it.failed.command == one.failed.command);
            same.count() == 1
        };
        broken
            .iter()
            .filter(is_alone)
            .filter_map(|one| Some((one.chain.owner.clone().filter(&eligible)?, evidence(one))))
            .collect()
    }

    fn owns_a_change(&self, unit: &UnitId) -> bool {
        let plan = &self.loaded.plan;
        plan.find(unit.as_str()).is_some_and(|unit| {
            let rules = plan.scope_rules(&plan.units[unit]);
            self.changed_by_base.iter().any(|path| rules.owns(path))
        })
    }

    /// `broken` pass without the base's edits to the files of `suspects`. Lets those edits in, group by group, and
    /// blames each unit whose edits cannot come in.
    fn bisect(
        &self,
        suspects: &[&UnitId],
        broken: &[BrokenChain],
        checker: &mut Checker<'_, '_>,
    ) -> Result<Blamed> {
        let mut blamed = Blamed::new();
        let mut held_back = suspects.to_vec();
        let mut groups = vec![suspects];
        while let Some(group) = groups.pop() {
            let mut others = held_back.clone();
            others.retain(|unit| !group.contains(unit));
            let failing = match others.is_empty() {
                true => broken.to_vec(),
                false => self.try_without(&others, broken, checker)?,
            };
            match (failing.first(), group) {
                (None, _) => held_back = others,
                (Some(one), &[unit]) => _ = blamed.insert(unit.clone(), evidence(one)),
                (Some(_), _) => {
                    let (first, second) = group.split_at(group.len() / 2);
                    groups.extend([second, first]);
                }
            }
        }
        Ok(blamed)
    }

    /// Those of `broken` that fail without the base's edits to the files of `units`.
    fn try_without(
        &self,
        units: &[&UnitId],
        broken: &[BrokenChain],
        checker: &mut Checker<'_, '_>,
    ) -> Result<Vec<BrokenChain>> {
        let Loaded {
            repo,
            plan,
            progress,
            ..
        } = self.loaded;
        let files = units.iter().flat_map(|unit| self.suspects[unit].clone());
        let commit = reopened::commit_with(repo, self.commit, &files.collect())?;
        let chains: Vec<_> = broken.iter().map(|one| one.chain.clone()).collect();
        let checks = InForce::new(plan, progress, &[]).only(&chains);
        let failing = checker.run(&commit, checks)?;
        // If `setup` fails, nothing else was tried.
        let has_run = failing.iter().all(|one| !one.is_setup());
        Ok(if has_run { failing } else { broken.to_vec() })
    }
}

fn evidence(broken: &BrokenChain) -> Failure {
    Failure::Gate {
        failed: broken.failed.clone(),
        owner: broken.chain.owner.clone(),
        outside_outputs: Vec::new(),
    }
}
