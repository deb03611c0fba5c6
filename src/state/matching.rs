//! At which commits the plan is expanded. The journal only spares reading the history: a fresh clone finds the same.

use super::error::Result;
use super::load::Located;
use crate::git::Repo;
use crate::journal::Header;
use crate::model::CommitId;
use crate::model::text::digest;
use crate::plan::{Matching, Unit};
use crate::target::base::Base;
use crate::target::trailers::History;

impl Located {
    /// Changes when a contract or a `for_each` comes or goes.
    pub(crate) fn roster(&self) -> String {
        let ids = self.draft.contract_ids().map(ToString::to_string);
        digest(
            ids.chain(self.draft.for_each_keys())
                .collect::<Vec<_>>()
                .join("\0"),
            16,
        )
    }

    /// Adds the bases in `history` to those of `header`, and one for whatever has never been matched. Returns
    /// whether all had been.
    pub(crate) fn fix_bases(
        self,
        header: &mut Header,
        history: &History,
        tip: &CommitId,
        base: Option<&Base>,
    ) -> Result<(Self, bool)> {
        let Header {
            bases,
            matched_since,
            ..
        } = header;
        bases.extend(
            history
                .bases
                .iter()
                .filter(|base| !bases.contains(base))
                .cloned()
                .collect::<Vec<_>>(),
        );
        let keys: Vec<_> = self.draft.for_each_keys().collect();
        let known = |key: &String| {
            Some((
                key.clone(),
                matched_since
                    .get(key)
                    .or(history.matched_since.get(key))?
                    .clone(),
            ))
        };
        *matched_since = keys.iter().filter_map(known).collect();

        let began = !bases.is_empty() && matched_since.len() == keys.len();
        let mut behind = None;
        if !began {
            let mut current = base.map_or(tip, |base| &base.commit).clone();
            if current != *tip && !self.syncs {
                current = self
                    .repo
                    .merge_base(tip, &current)?
                    .unwrap_or_else(|| tip.clone());
                let target = &self.draft.settings().target;
                behind = base
                    .filter(|base| base.commit != current)
                    .map(|base| format!("{target} lacks commits of {}", base.name));
            }
            let mut latest = bases.last().unwrap_or(tip).clone();
            bases.extend(bases.is_empty().then(|| tip.clone()));
            if !self.repo.contains(&latest, &current)? {
                bases.push(current.clone());
                latest = current;
            }
            for key in keys {
                matched_since.entry(key).or_insert_with(|| latest.clone());
            }
        }
        let position = |(key, first): (&String, _)| {
            Some((key.clone(), bases.iter().position(|base| base == first)?))
        };
        let matching = Matching {
            since: matched_since.iter().filter_map(position).collect(),
            behind,
        };
        Ok((
            Self {
                draft: self.draft.matched(matching),
                ..self
            },
            began,
        ))
    }
}

impl Header {
    /// The commit from which a unit's work counts: the first base, of those that have its items if it has any.
    pub(crate) fn base_of(&self, repo: &Repo, unit: &Unit) -> Option<&CommitId> {
        let has_item = |base: &&CommitId| {
            let entry = |item| repo.entry(repo.tree_of(base).ok()?, item).ok()?;
            !unit.items.is_empty() && unit.items.iter().all(|item| entry(item).is_some())
        };
        self.bases
            .iter()
            .find(has_item)
            .or(self.bases.first())
            .filter(|base| repo.has_commit(base))
    }

    pub(crate) fn forget_bases(&mut self) {
        (self.bases, self.matched_since, self.contracts) = Default::default();
    }
}
