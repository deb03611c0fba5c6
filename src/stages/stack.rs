//! Puts changes on top of each other, to make a worker's base or the gate's candidate.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::{ATTEMPT_TRAILER, Assignment, Result, StageContext, keep};
use crate::git::{Deadline, Merged};
use crate::model::{Change, CommitId, RepoPath};

pub enum Replayed {
    Done(Change),
    Conflict(Vec<RepoPath>),
    /// The stack itself does not apply.
    NoBase,
}

/// Remembers replays. Dependants share stacks, and a bisection must probe the very commits that failed.
#[derive(Default)]
pub(super) struct Memo(Mutex<HashMap<(CommitId, Change, bool), CommitId>>);

const MOST_REMEMBERED: usize = 50_000;

/// Moves a change whose base was withdrawn to `target` plus `stack`.
pub fn replay(
    context: &StageContext,
    task: &Assignment,
    change: &Change,
    target: &CommitId,
    stack: &[Change],
) -> Result<Replayed> {
    let Some(base) = context.stack(target, stack)? else {
        return Ok(Replayed::NoBase);
    };
    Ok(match context.repo.replay(change, &base)? {
        Merged::Clean(tree) => Replayed::Done(keep(
            &context.repo,
            &context.settings.plan,
            &task.unit,
            task.r#try,
            &base,
            tree,
        )?),
        Merged::Conflict(paths) => Replayed::Conflict(paths),
    })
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

    /// `change` as a child of `onto`, or the paths in conflict. With a message in `landing`, a commit fit to land.
    pub(super) fn put_on(
        &self,
        onto: &CommitId,
        change: &Change,
        landing: Option<(&str, &Deadline)>,
    ) -> Result<std::result::Result<CommitId, Vec<RepoPath>>> {
        if landing.is_none() && change.base == *onto {
            return Ok(Ok(change.commit.clone()));
        }
        let key = (onto.clone(), change.clone(), landing.is_some());
        if let Some(known) = self.replays.0.lock().get(&key) {
            return Ok(Ok(known.clone()));
        }
        let commit = match (self.repo.replay(change, onto)?, landing) {
            (Merged::Conflict(paths), _) => return Ok(Err(paths)),
            (Merged::Clean(tree), Some((message, patience))) => {
                self.repo.commit_to_land(tree, &[onto], message, patience)?
            }
            (Merged::Clean(tree), None) => {
                let message = format!(
                    "Work that has not landed yet\n\n{ATTEMPT_TRAILER}{}\n",
                    change.commit
                );
                self.repo.commit(tree, &[onto], &message)?
            }
        };
        let mut known = self.replays.0.lock();
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        known.insert(key, commit.clone());
        Ok(Ok(commit))
    }
}
