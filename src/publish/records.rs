//! The slices' records, brought in line with the forge and the base, and saved.

use std::collections::{HashMap, HashSet};

use super::forge::{Pull, PullState};
use super::site::Site;
use crate::journal::{Journal, RunLock};
use crate::model::{Publication, Slice, SliceName, SliceState};
use crate::state::{Error, Loaded, Result};
use crate::target::delivery::Delivery;
use crate::target::patch::Patch;
use crate::target::slices;

pub struct Records<'a> {
    loaded: &'a Loaded,
    pub publication: Publication,
    /// The open pull requests, as the forge has them.
    pub open: HashMap<SliceName, Pull>,
}

/// Keeps a second `fanout pr` of the plan away. A run may go on meanwhile.
pub fn lock(loaded: &Loaded) -> Result<RunLock> {
    RunLock::take(&loaded.dirs.journal.join("pr"))?.ok_or_else(|| {
        Error::refused(
            format!(
                "another `fanout pr` of the plan {} is under way",
                loaded.plan.settings.name
            ),
            "wait for it to end",
        )
    })
}

impl<'a> Records<'a> {
    pub fn load(loaded: &'a Loaded, site: &mut Site) -> Result<Self> {
        let Loaded {
            repo, plan, dirs, ..
        } = loaded;
        let mut records = Self {
            loaded,
            publication: slices::known(repo, &plan.settings.name, dirs, &site.base.commit)?,
            open: HashMap::new(),
        };
        for slice in &mut records.publication.slices {
            let is_unpushed = matches!(slice.state, SliceState::Waiting | SliceState::Local);
            if is_unpushed && site.pushed.contains_key(&slice.name) {
                slice.state = SliceState::Pushed;
            }
        }
        records.ask_the_forge(site)?;
        Ok(records)
    }

    pub fn save(&self) -> Result<()> {
        let mut journal = Journal::create(&self.loaded.dirs.journal)?;
        Ok(journal.write(|writes| writes.publication(&self.publication))?)
    }

    pub fn slice(&mut self, name: &SliceName) -> Option<&mut Slice> {
        self.publication
            .slices
            .iter_mut()
            .find(|slice| slice.name == *name)
    }

    /// Marks the slices that the base has, and returns which of the target's commits that leaves.
    pub fn find_merged(&mut self, site: &Site) -> Result<Delivery> {
        let Loaded {
            repo, plan, target, ..
        } = self.loaded;
        let slices = &mut self.publication.slices;
        let not_open = slices
            .iter()
            .filter(|slice| !self.open.contains_key(&slice.name));
        let not_open: Vec<_> = not_open.cloned().collect();
        let delivery = Delivery::find(
            repo,
            &plan.settings.name,
            &not_open,
            &target.tip,
            &site.base.commit,
        )?;
        let pending: HashSet<_> = delivery.pending.iter().map(Patch::source).collect();
        for slice in slices {
            if let Some(commit) = delivery.merged.get(&slice.name) {
                slice.state = SliceState::Merged;
                slice.merged_as = Some(commit.clone());
                slice.base.clone_from(&site.base.name);
                slice.problem = None;
                slice.sources.retain(|source| !pending.contains(source));
            }
        }
        Ok(delivery)
    }

    fn ask_the_forge(&mut self, site: &mut Site) -> Result<()> {
        let Some(forge) = &mut site.forge else {
            return Ok(());
        };
        let plan = &self.loaded.plan.settings.name;
        let prefix = SliceName::branch_prefix(plan);
        let mut merged = Vec::new();
        for slice in &mut self.publication.slices {
            let is_its = |pull: &Pull| {
                let built = slice.change.as_ref().map(|change| &change.commit);
                // An older slice may have had this name.
                pull.state == PullState::Open
                    || [built, site.pushed.get(&slice.name)].contains(&Some(&pull.head))
            };
            let found = match (&slice.pull, slice.state) {
                (_, SliceState::Merged | SliceState::Waiting | SliceState::Local) => None,
                (Some(link), _) => Some(forge.get(link.number)?),
                (None, _) => forge.find(&slice.name.branch(plan))?.filter(is_its),
            };
            let Some(pull) = found else {
                continue;
            };
            slice.pull = Some(pull.link.clone());
            let stacked_on = pull.base.strip_prefix(&prefix).map(SliceName::new);
            match pull.state.clone() {
                PullState::Open => {
                    slice.state = SliceState::Open;
                    self.open.insert(slice.name.clone(), pull);
                }
                PullState::Merged(commit) => {
                    slice.state = SliceState::Merged;
                    merged.push((slice.name.clone(), commit, pull.base, stacked_on));
                }
                // Nobody declined it: a forge may close a pull request when its base branch is deleted.
                PullState::Closed
                    if stacked_on.is_some_and(|it| !site.pushed.contains_key(&it)) =>
                {
                    slice.state = SliceState::Pushed;
                    slice.pull = None;
                }
                PullState::Closed => slice.state = SliceState::Closed,
            }
        }

        if !merged.is_empty() {
            // It may have merged since the last fetch.
            site.fetch()?;
        }
        for (name, commit, base, stacked_on) in merged {
            let Some(slice) = self.slice(&name) else {
                continue;
            };
            let units = slice.units.clone();
            slice.merged_as =
                commit.or_else(|| (base == site.base.name).then(|| site.base.commit.clone()));
            // If it was merged into the slice under it, its units now go with that one.
            if let Some(parent) = stacked_on.and_then(|parent| self.slice(&parent))
                && parent.state != SliceState::Merged
            {
                parent.units.extend(units);
            }
        }
        Ok(())
    }
}
