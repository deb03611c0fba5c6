//! The file beside a plan that fixes the items of each `for_each`, for clones that lack the first base.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::groups::Groups;
use crate::model::text::some_of;
use crate::model::{ContractId, RepoPath, UnitId};
use crate::plan::Plan;
use crate::plan::problem::Problems;
use crate::plan::source::{Place, Source};

const VERSION: u32 = 1;

pub const HOW_TO_FIX: &str = "write it again with `fanout check --lock`";

#[derive(Debug, Serialize, Deserialize)]
pub struct Lock {
    version: u32,
    pub contracts: BTreeMap<ContractId, Locked>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Locked {
    pub for_each: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub containing: Option<String>,
    pub items: Vec<RepoPath>,
    /// None without `group_by`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub groups: Option<Groups>,
    /// None without `related_by`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub related: Option<Related>,
    /// Matches that the lock on disk lacks, or has in another group.
    #[serde(skip)]
    pub unlocked: Vec<RepoPath>,
    /// Items of the lock on disk that no base matches.
    #[serde(skip)]
    pub unmatched: Vec<RepoPath>,
    /// Former items that the base has deleted.
    #[serde(skip)]
    pub deleted: Vec<RepoPath>,
}

/// The other paths that each item's unit may change.
pub type Related = BTreeMap<RepoPath, BTreeSet<RepoPath>>;

impl Locked {
    pub fn group_of(&self, item: &RepoPath) -> Option<&str> {
        Some(self.groups.as_ref()?.get(item)?)
    }

    pub fn related_to(&self, item: &RepoPath) -> Option<&BTreeSet<RepoPath>> {
        self.related.as_ref()?.get(item)
    }

    pub fn unit_of(&self, contract: &ContractId, item: &RepoPath) -> UnitId {
        match self.group_of(item) {
            Some(name) => UnitId::of_group(contract, name),
            None => UnitId::of_item(contract, item),
        }
    }

    pub fn is_for_the_same(&self, other: &Self) -> bool {
        (&self.for_each, &self.containing) == (&other.for_each, &other.containing)
    }

    /// Takes the items of `old`, and also those `matched` if this clone has the real bases.
    pub fn join(&mut self, mut matched: BTreeSet<RepoPath>, old: Option<&Self>, bases_lost: bool) {
        if let Some(old) = old {
            let mut old: BTreeSet<_> = old.items.iter().cloned().collect();
            self.unmatched = old.difference(&matched).cloned().collect();
            if bases_lost {
                self.unlocked = std::mem::take(&mut matched)
                    .difference(&old)
                    .cloned()
                    .collect();
            }
            matched.append(&mut old);
        }
        self.items = matched.into_iter().collect();
    }

    /// Warns if these items differ from `old`, which the lock on disk has for this `for_each`.
    pub fn compare(&mut self, old: Option<&Self>, place: &Place, problems: &mut Problems) {
        let known = old.map_or(&[][..], |old| &old.items);
        let known: BTreeSet<_> = known.iter().collect();
        let is_locked = |item: &RepoPath| {
            known.contains(item) && old.is_some_and(|old| old.group_of(item) == self.group_of(item))
        };
        let unlocked = self.items.iter().filter(|item| !is_locked(item));
        self.unlocked = unlocked.cloned().collect();
        if !self.unlocked.is_empty() {
            problems.warn(
                place,
                format!("the lock lacks {}", some_of(&self.unlocked, 3)),
                HOW_TO_FIX,
            );
        } else if known.len() > self.items.len() {
            problems.warn(
                place,
                "the lock has items that the base has deleted",
                HOW_TO_FIX,
            );
        } else if self.related.is_some() && old.is_some_and(|old| old.related != self.related) {
            problems.warn(place, "the lock lacks some related paths", HOW_TO_FIX);
        }
    }
}

impl Plan {
    /// The units that a lock lacks. If this clone lacks the bases, the plan lacks those units too.
    pub fn unlocked(&self) -> impl Iterator<Item = UnitId> {
        self.lock.units(|locked| &locked.unlocked)
    }

    /// The units that only the lock knows of.
    pub fn only_locked(&self) -> impl Iterator<Item = usize> {
        self.lock
            .units(|locked| &locked.unmatched)
            .filter_map(|unit| self.find(unit.as_str()))
    }
}

impl Default for Lock {
    fn default() -> Self {
        Self {
            version: VERSION,
            contracts: BTreeMap::new(),
        }
    }
}

/// `plan.toml.lock` for `plan.toml`. The whole name is kept, or `yarn.toml` would claim `yarn.lock`.
pub fn path(plan: &Path) -> PathBuf {
    plan.with_added_extension("lock")
}

impl Lock {
    pub fn read(plan: &Path, problems: &mut Problems) -> Option<Self> {
        let path = path(plan);
        let why = match Source::read(&path, ByteSize::mib(64))
            .map(|source| serde_json::from_str::<Self>(&source.text))
        {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            Ok(Ok(lock)) if lock.version == VERSION => return Some(lock),
            Ok(Ok(lock)) => format!(
                "its version is {}, and this fanout reads {VERSION}",
                lock.version
            ),
            Ok(Err(error)) => error.to_string(),
            Err(error) => error.to_string(),
        };
        problems.add_unplaced(format!("cannot read {}: {why}", path.display()), HOW_TO_FIX);
        None
    }

    fn units(&self, items: fn(&Locked) -> &[RepoPath]) -> impl Iterator<Item = UnitId> {
        let contracts = self.contracts.iter();
        contracts.flat_map(move |(id, locked)| {
            let units = items(locked).iter().map(|item| locked.unit_of(id, item));
            units.collect::<IndexSet<_>>()
        })
    }

    pub fn write(&self, plan: &Path) -> io::Result<PathBuf> {
        let path = path(plan);
        let mut file = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(&path))?;
        file.write_all(format!("{}\n", serde_json::to_string_pretty(self)?).as_bytes())?;
        file.persist(&path)?;
        Ok(path)
    }
}
