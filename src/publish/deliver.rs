//! Moves the slices' branches, here and on the remote, and opens, updates and closes their pull requests.
//!
//! After a crash, the next run finds the branches by their names, and the pull requests by their branches.

use std::collections::HashSet;

use super::backlog::Backlog;
use super::branch::{Outcome, is_fanouts};
use super::describe::Description;
use super::forge::NewPull;
use super::records::Records;
use super::site::Site;
use super::stack::Part;
use super::{Options, Say, Until};
use crate::git::{Branch, BranchUpdate, Moved};
use crate::model::text::count;
use crate::model::{CommitId, Slice, SliceName, SliceState};
use crate::state::{Error, Result};
use crate::target::slices::Tips;

pub struct Deliverer<'a, 's, 'r> {
    pub backlog: &'a Backlog<'a>,
    pub site: &'a mut Site<'s>,
    pub records: &'a mut Records<'r>,
    pub options: &'a Options,
    /// The slices' branches in this repository.
    pub local: &'a Tips,
    pub say: Say,
}

impl Deliverer<'_, '_, '_> {
    /// `outcomes` are for the first of `parts`.
    pub fn deliver(mut self, mut parts: Vec<Part>, outcomes: Vec<Outcome>) -> Result<()> {
        let pushes = self.options.until != Until::Branches;
        let mut ready = Vec::new();
        for (position, outcome) in outcomes.into_iter().enumerate() {
            let Part { slice, steps, .. } = &mut parts[position];
            slice.problem = outcome.as_ref().err().cloned();
            if let Ok(change) = outcome {
                let sources = steps
                    .iter()
                    .filter_map(|&step| self.backlog.steps[step].source.clone());
                slice.sources = sources.collect();
                slice.state = match slice.state {
                    SliceState::Waiting | SliceState::Local if pushes => SliceState::Pushed,
                    SliceState::Waiting => SliceState::Local,
                    state => state,
                };
                ready.push((position, change.commit.clone()));
                slice.change = Some(change);
            }
        }
        let heads: Vec<_> = ready
            .iter()
            .map(|(at, head)| (&parts[*at].slice.name, head))
            .collect();

        let names: HashSet<_> = parts.iter().map(|part| &part.slice.name).collect();
        let mut others = self.records.publication.slices.clone();
        others.retain(|slice| !names.contains(&slice.name));
        let (merged, emptied): (Vec<_>, Vec<_>) = others
            .into_iter()
            .partition(|it| it.state == SliceState::Merged);
        for slice in &emptied {
            self.move_local(&slice.name, None)?;
        }
        if pushes {
            self.push(&heads)?;
        }
        for (name, head) in heads {
            self.move_local(name, Some(head))?;
        }
        let slices = parts.iter().map(|part| part.slice.clone());
        self.records.publication.slices = merged
            .into_iter()
            .chain(slices)
            .chain(emptied.clone())
            .collect();
        self.records.save()?;

        for (position, _) in ready {
            self.open_or_update(&mut parts, position)?;
        }
        // Last, since a pull request that is still based on such a branch would be closed with it.
        for slice in &emptied {
            self.retire(slice)?;
        }
        Ok(())
    }

    fn push(&self, heads: &[(&SliceName, &CommitId)]) -> Result<()> {
        let mut updates = Vec::new();
        for &(name, head) in heads {
            let from = self.site.pushed.get(name);
            if from != Some(head) {
                updates.push(BranchUpdate {
                    branch: self.branch(name)?,
                    from: from.cloned(),
                    to: Some(head.clone()),
                });
            }
        }
        if !updates.is_empty() {
            (self.say)(&format!(
                "pushing {} to {}",
                count(updates.len(), "slice"),
                self.site.remote
            ));
        }
        self.send(&updates)
    }

    fn send(&self, updates: &[BranchUpdate]) -> Result<()> {
        let Site {
            remote, deadline, ..
        } = &self.site;
        self.backlog.repo().push_branches(remote, updates, deadline).map_err(|error| {
            Error::refused(
                format!("cannot push to {remote}: {error}"),
                "if someone has just pushed to a slice, run `fanout pr` again; it keeps their commits",
            )
        })
    }

    /// Moves or deletes a local branch, unless that would lose a person's commit or disturb their checkout.
    fn move_local(&self, name: &SliceName, to: Option<&CommitId>) -> Result<()> {
        let (repo, branch) = (self.backlog.repo(), self.branch(name)?);
        let is_moved = match (self.local.get(name), to) {
            (from, to) if from == to => true,
            (None, Some(to)) => {
                if let Some(other) = repo.branch_in_the_way(&branch)? {
                    return Err(Error::refused(
                        format!("the branch {other} keeps git from making {branch}"),
                        format!("rename it: git branch -m {other} NAME"),
                    ));
                }
                repo.advance(&branch, None, to)? == Moved::Done
            }
            (Some(from), Some(to)) if repo.contains(to, from)? => {
                repo.rewrite(&branch, from, Some(to))?
            }
            (Some(from), to) => is_fanouts(repo, from)? && repo.rewrite(&branch, from, to)?,
            (None, None) => true,
        };
        if !is_moved {
            (self.say)(&format!(
                "left your {branch} as it is, since it is checked out or has commits of yours"
            ));
        }
        Ok(())
    }

    fn open_or_update(&mut self, parts: &mut [Part], position: usize) -> Result<()> {
        let Some(forge) = &mut self.site.forge else {
            return Ok(());
        };
        let part = &parts[position];
        let Slice { name, base, .. } = &part.slice;
        let description = Description {
            backlog: self.backlog,
            part,
            parent: part.parent().map(|parent| &parts[parent].slice),
        };
        if let Some(pull) = self.records.open.get(name) {
            // A forge's editor saves line ends as CRLF.
            let old = pull.body.replace("\r\n", "\n");
            let body = description.updated(&old);
            if body != old || *base != pull.base {
                forge.update(pull, base, &body)?;
                (self.say)(&format!("updated {}", pull.link.url));
            }
            return Ok(());
        }
        let pull = forge.open(&NewPull {
            branch: &name.branch(&self.backlog.loaded.plan.settings.name),
            base,
            title: &description.title(),
            body: &description.body(),
            is_draft: self.options.is_draft,
        })?;
        (self.say)(&format!("opened {}", pull.link.url));
        let slice = &mut parts[position].slice;
        slice.state = SliceState::Open;
        slice.pull = Some(pull.link);
        if let Some(record) = self.records.slice(&slice.name) {
            record.clone_from(slice);
        }
        self.records.save()
    }

    /// Removes a slice whose units have been reverted, have joined another slice, or are on the base.
    fn retire(&mut self, slice: &Slice) -> Result<()> {
        let repo = self.backlog.repo();
        let pushed = self.site.pushed.get(&slice.name).cloned();
        let is_open = slice.state == SliceState::Open;
        let mut is_added_to = false;
        for tip in pushed.iter().chain(self.local.get(&slice.name)) {
            is_added_to |= !is_fanouts(repo, tip)?;
        }
        let cannot_reach = (is_open && self.site.forge.is_none())
            || (pushed.is_some() && self.options.until == Until::Branches);
        if is_added_to || cannot_reach {
            if let Some(record) = self.records.slice(&slice.name) {
                record.units.clear();
                record.needs.clear();
            }
            if is_added_to {
                let branch = self.branch(&slice.name)?;
                (self.say)(&format!(
                    "{branch} has no unit left, and stays because a person has added to it"
                ));
            }
            return self.records.save();
        }
        if let (Some(forge), Some(pull), true) = (&mut self.site.forge, &slice.pull, is_open) {
            forge.close(pull.number)?;
            (self.say)(&format!("closed {}, which has no unit left", pull.url));
        }
        if pushed.is_some() {
            self.send(&[BranchUpdate {
                branch: self.branch(&slice.name)?,
                from: pushed,
                to: None,
            }])?;
        }
        self.records
            .publication
            .slices
            .retain(|it| it.name != slice.name);
        self.records.save()
    }

    fn branch(&self, name: &SliceName) -> Result<Branch> {
        let name = name.branch(&self.backlog.loaded.plan.settings.name);
        Branch::new(&name).ok_or_else(|| {
            Error::refused(
                format!("`{name}` cannot be a branch's name"),
                "rename the plan",
            )
        })
    }
}
