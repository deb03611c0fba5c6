//! Puts changes on top of each other, to make a worker's base or the gate's candidate.

use super::{ATTEMPT_TRAILER, Assignment, Error, GateEntry, Result, StageContext, keep};
use crate::git::{self, Deadline, Merged, Repo};
use crate::model::text::digest;
use crate::model::{Change, CommitId, PlanName, RepoPath, UnitId};
use crate::plan::ScopeRules;

pub enum Replayed {
    Done(Change),
    Conflict(Vec<RepoPath>),
    /// The stack itself does not apply.
    NoBase,
}

/// Replays are remembered, since dependants share stacks and a bisection must probe the very commits that failed.
const MOST_REMEMBERED: usize = 50_000;

/// The prefix of the refs that keep commits which a run has made and still needs.
pub(super) fn pin_refs(plan: &PlanName) -> String {
    format!("refs/fanout/{plan}/in-use/")
}

/// Keeps a commit that no other ref has, until [`release_pins`].
pub fn pin(repo: &Repo, plan: &PlanName, commit: &CommitId) -> git::Result<()> {
    repo.set_ref(&format!("{}{commit}", pin_refs(plan)), commit)
}

/// To be called when no stage is running. The next run makes those commits again.
pub fn release_pins(repo: &Repo, plan: &PlanName) -> git::Result<()> {
    let pins = repo.list_refs(&[&pin_refs(plan)])?;
    if pins.is_empty() {
        Ok(())
    } else {
        repo.delete_refs(&pins)
    }
}

/// Moves a change whose base was withdrawn to `target` plus `stack`.
pub fn replay(
    context: &StageContext,
    task: &Assignment,
    scope: &ScopeRules,
    change: &Change,
    target: &CommitId,
    stack: &[Change],
) -> Result<Replayed> {
    let Some(base) = context.stack(target, stack)? else {
        return Ok(Replayed::NoBase);
    };
    let is_shared = |path: &RepoPath| scope.is_shared(path);
    Ok(
        match context.repo.replay_sharing(change, &base, &is_shared)? {
            Merged::Clean(tree) => Replayed::Done(keep(
                &context.repo,
                &context.settings.plan,
                &task.unit,
                task.r#try,
                &base,
                tree,
            )?),
            Merged::Conflict(paths) => Replayed::Conflict(paths),
        },
    )
}

impl StageContext {
    /// A commit with `changes` made to `target`, unless they conflict.
    pub fn stack(&self, target: &CommitId, changes: &[Change]) -> Result<Option<CommitId>> {
        let mut top = target.clone();
        for change in changes.iter().filter(|change| !change.is_empty()) {
            let Ok(next) = self.put_on(&top, change, None)? else {
                return Ok(None);
            };
            top = next;
        }
        Ok(Some(top))
    }

    /// The ref that keeps the commit which a unit's worker starts from.
    pub(super) fn base_ref(&self, unit: &UnitId) -> String {
        format!(
            "{}{}",
            pin_refs(&self.settings.plan),
            digest(unit.as_str(), 16)
        )
    }

    /// Keeps a commit that the unit starts from in place of the target, until the run ends.
    pub fn pin_start(&self, unit: &UnitId, commit: &CommitId) -> git::Result<()> {
        self.repo.set_ref(&(self.base_ref(unit) + "-start"), commit)
    }

    /// [`Self::stack`], kept reachable under the ref `name`.
    pub(super) fn pinned_stack(
        &self,
        name: &str,
        target: &CommitId,
        changes: &[Change],
    ) -> Result<Option<CommitId>> {
        self.pinned(name, target, || {
            let top = self.stack(target, changes)?;
            Ok((top.clone().filter(|top| top != target), top))
        })
    }

    /// Calls `build`, and keeps the commit that it makes on top of `since` under the ref `name`. Until the ref is
    /// there, `git gc --prune=now` can take the new objects, and then they are made again.
    pub(super) fn pinned<T>(
        &self,
        name: &str,
        since: &CommitId,
        build: impl Fn() -> Result<(Option<CommitId>, T)>,
    ) -> Result<T> {
        let attempt = || {
            let (commit, built) = build()?;
            if let Some(commit) = commit {
                self.repo.set_ref(name, &commit)?;
                self.repo.check_complete(since, &commit)?;
            }
            Ok(built)
        };
        attempt().or_else(|error| match error {
            Error::Git(_) if self.forget_replays() => attempt(),
            error => Err(error),
        })
    }

    /// Returns whether there were any.
    fn forget_replays(&self) -> bool {
        !std::mem::take(&mut *self.replays.lock()).is_empty()
    }

    /// `change` as a child of `onto`, or the paths in conflict. With `landing`, a commit fit to land.
    pub(super) fn put_on(
        &self,
        onto: &CommitId,
        change: &Change,
        landing: Option<(&GateEntry, &Deadline)>,
    ) -> Result<std::result::Result<CommitId, Vec<RepoPath>>> {
        if landing.is_none() && change.base == *onto {
            return Ok(Ok(change.commit.clone()));
        }
        let key = (onto.clone(), change.clone(), landing.is_some());
        if let Some(known) = self.replays.lock().get(&key) {
            return Ok(Ok(known.clone()));
        }
        // A stack never lands as it is, and its units do not change one file at the same time unless they share it.
        let is_shared =
            |path: &RepoPath| landing.is_none_or(|(entry, _)| entry.scope.is_shared(path));
        let commit = match (self.repo.replay_sharing(change, onto, &is_shared)?, landing) {
            (Merged::Conflict(paths), _) => return Ok(Err(paths)),
            (Merged::Clean(tree), Some((entry, deadline))) => {
                self.repo
                    .commit_to_land(tree, &[onto], &entry.message, deadline)?
            }
            (Merged::Clean(tree), None) => {
                let message = format!(
                    "Work that has not landed yet\n\n{ATTEMPT_TRAILER}{}\n",
                    change.commit
                );
                self.repo.commit(tree, &[onto], &message)?
            }
        };
        let mut known = self.replays.lock();
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        known.insert(key, commit.clone());
        Ok(Ok(commit))
    }
}
