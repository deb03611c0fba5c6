//! Makes the commits of the slices' branches.
//!
//! A branch with only fanout's commits is rewritten when it must be. One that a person has added to only grows.

use std::collections::{HashMap, HashSet};

use super::arrange::Arrangement;
use super::backlog::{Backlog, Step};
use super::prove::Prover;
use super::stack::{Part, chain, steps_of};
use crate::git::{Deadline, Logged, Merged, Repo, TreeId};
use crate::model::text::some_of;
use crate::model::{Change, CommitId, RepoPath};
use crate::state::Result;
use crate::target::patch::scratch_commit;
use crate::target::slices::{self, Tips};

/// What a branch is to be: from the commit that it is built on to its tip. Or why it is left as it is.
pub type Outcome = std::result::Result<Change, String>;

pub struct Builder<'a> {
    pub backlog: &'a Backlog<'a>,
    pub arrangement: &'a Arrangement,
    /// Where the branches are now.
    pub tips: &'a Tips,
    pub deadline: &'a Deadline,
}

/// Whether fanout may rewrite or delete the branch that is at `tip`.
pub fn is_fanouts(repo: &Repo, tip: &CommitId) -> Result<bool> {
    Ok(slices::is_sealed(repo, &repo.logged(tip)?)?)
}

impl Builder<'_> {
    /// One outcome for each part that gets a branch. Each tip has passed the gate, merged with the base.
    pub fn build(&self, prover: &mut Prover) -> Result<Vec<Outcome>> {
        let Arrangement { parts, proven } = self.arrangement;
        // Every push can void a review, so a stack that has only fallen behind the base stays where it is.
        let root = |part: usize| chain(parts, part).last();
        let mut current = HashMap::new();
        let mut outdated = HashSet::new();
        for position in 0..proven.len() {
            match self.as_it_stands(position)? {
                Some(change) => drop(current.insert(position, change)),
                None => drop(outdated.insert(root(position))),
            }
        }

        let mut outcomes = Vec::<Outcome>::new();
        for (position, part) in parts.iter().enumerate().take(proven.len()) {
            let onto = match part
                .parent()
                .map(|parent| (&parts[parent], &outcomes[parent]))
            {
                None => Ok(&self.backlog.base.commit),
                Some((_, Ok(parent))) => Ok(&parent.commit),
                Some((parent, Err(_))) => Err(format!("it is built on {}", parent.slice.name)),
            };
            let outcome = match (onto, current.remove(&position), self.tip(part)) {
                (Err(why), ..) => Err(why),
                (_, Some(change), _) if !outdated.contains(&root(position)) => Ok(change),
                (Ok(onto), _, Some(tip)) if !is_fanouts(self.repo(), tip)? => {
                    self.extend(part, tip, onto)?
                }
                (Ok(onto), _, tip) => self.rebuild(part, tip, onto)?,
            };
            outcomes.push(match outcome {
                Ok(change) => self.prove(position, change, prover)?,
                problem => problem,
            });
        }
        Ok(outcomes)
    }

    /// The part's branch, if it has all its steps, and merging it would give what has been proven.
    fn as_it_stands(&self, position: usize) -> Result<Option<Change>> {
        let (repo, base) = (self.repo(), &self.backlog.base.commit);
        let Arrangement { parts, proven } = self.arrangement;
        let part = &parts[position];
        let onto = part
            .parent()
            .map_or(Some(base), |parent| self.tip(&parts[parent]));
        let (Some(tip), Some(onto)) = (self.tip(part), onto) else {
            return Ok(None);
        };
        let (Some(start), Merged::Clean(merged)) =
            (repo.merge_base(tip, onto)?, repo.merge(base, tip)?)
        else {
            return Ok(None);
        };
        let log = repo.log_missing(tip, &[onto])?;
        let is_right = if is_fanouts(repo, tip)? {
            let mut is_all_fanouts = true;
            for tip in chain(parts, position).filter_map(|it| self.tip(&parts[it])) {
                is_all_fanouts &= is_fanouts(repo, tip)?;
            }
            log.len() == part.steps.len()
                && log
                    .iter()
                    .zip(self.steps(part))
                    .all(|(commit, step)| is_copy(commit, part, step))
                && (!is_all_fanouts || merged == repo.tree_of(&proven[position])?)
        } else {
            let was_built_on = part
                .slice
                .change
                .as_ref()
                .map_or(&start, |change| &change.base);
            self.missing(part, &log)
                .iter()
                .all(|step| step.source.is_none())
                && repo.contains(onto, was_built_on)?
        };
        let is_on_its_parent = part.parent.is_none() || start == *onto;
        Ok((is_right && is_on_its_parent).then(|| Change {
            base: start,
            commit: tip.clone(),
        }))
    }

    /// Keeps as many of the old commits as are still right, so that a fix is one more commit.
    fn rebuild(&self, part: &Part, old_tip: Option<&CommitId>, onto: &CommitId) -> Result<Outcome> {
        let repo = self.repo();
        let old = old_tip
            .map(|tip| repo.log_missing(tip, &[onto]))
            .transpose()?;
        let mut old = old.unwrap_or_default().into_iter();
        let mut tip = onto.clone();
        for step in self.steps(part) {
            let tree = match repo.replay(&step.change, &tip)? {
                Merged::Clean(tree) => tree,
                Merged::Conflict(paths) => return Ok(Err(conflict("the slice under it", &paths))),
            };
            let message =
                slices::message_of_copy(&step.message, &part.slice.name, step.source.as_ref());
            let message = slices::sealed(&message, &tip, tree);
            tip = match old.next().filter(|commit| commit.message == message) {
                Some(commit) => commit.id,
                None => self.commit(tree, &[&tip], &message)?,
            };
        }
        Ok(Ok(Change {
            base: onto.clone(),
            commit: tip,
        }))
    }

    /// Merges `onto` into a branch that a person has added to, and adds the steps that it lacks.
    fn extend(&self, part: &Part, old_tip: &CommitId, onto: &CommitId) -> Result<Outcome> {
        let repo = self.repo();
        let mut tip = old_tip.clone();
        if !repo.contains(&tip, onto)? {
            let merged = match (repo.merge(&tip, onto)?, &part.slice.change) {
                // The slice under it was squashed or rebased, and git cannot tell that both sides have its work.
                (Merged::Conflict(_), Some(Change { base, .. }))
                    if repo.contains(&tip, base)? =>
                {
                    let (base, commit) = (base.clone(), tip.clone());
                    repo.replay(&Change { base, commit }, onto)?
                }
                (merged, _) => merged,
            };
            let message = format!("Merge {} into {}\n", part.slice.base, part.slice.name);
            tip = match merged {
                Merged::Clean(tree) => self.commit(tree, &[&tip, onto], &message)?,
                Merged::Conflict(paths) => return Ok(Err(conflict(&part.slice.base, &paths))),
            };
        }
        for step in self.missing(part, &repo.log_missing(old_tip, &[onto])?) {
            let message =
                slices::message_of_copy(&step.message, &part.slice.name, step.source.as_ref());
            match repo.replay(&step.change, &tip)? {
                Merged::Clean(tree) if tree == repo.tree_of(&tip)? => {}
                Merged::Clean(tree) => tip = self.commit(tree, &[&tip], &message)?,
                Merged::Conflict(_) if step.source.is_none() => {}
                Merged::Conflict(paths) => {
                    return Ok(Err(conflict("new work on the target", &paths)));
                }
            }
        }
        Ok(Ok(Change {
            base: onto.clone(),
            commit: tip,
        }))
    }

    /// Costs nothing, unless a person's commit makes the tree differ from the one that has been proven.
    fn prove(&self, position: usize, change: Change, prover: &mut Prover) -> Result<Outcome> {
        let (repo, base) = (self.repo(), &self.backlog.base);
        let parts = &self.arrangement.parts;
        let merged = match repo.merge(&base.commit, &change.commit)? {
            Merged::Clean(tree) => scratch_commit(repo, tree, &change.commit)?,
            Merged::Conflict(paths) => return Ok(Err(conflict(&base.name, &paths))),
        };
        let what = format!(
            "{} with the commits that people have added",
            parts[position].slice.name
        );
        let broken = prover.prove(&what, &merged, &steps_of(parts, chain(parts, position)))?;
        Ok(match broken.first() {
            None => Ok(change),
            Some(broken) => Err(format!(
                "`{}` {} with the commits that people have added",
                broken.failed.command, broken.failed.ending
            )),
        })
    }

    /// The part's steps that `log` has no copy of.
    fn missing(&self, part: &Part, log: &[Logged]) -> Vec<&Step> {
        let copied: HashSet<_> = log
            .iter()
            .flat_map(|it| slices::sources(&it.message))
            .collect();
        let is_missing = |step: &&Step| step.source.as_ref().is_none_or(|it| !copied.contains(it));
        self.steps(part).filter(is_missing).collect()
    }

    fn steps(&self, part: &Part) -> impl Iterator<Item = &Step> + use<'_> {
        part.steps
            .clone()
            .into_iter()
            .map(|step| &self.backlog.steps[step])
    }

    fn tip(&self, part: &Part) -> Option<&CommitId> {
        self.tips.get(&part.slice.name)
    }

    fn commit(&self, tree: TreeId, parents: &[&CommitId], message: &str) -> Result<CommitId> {
        Ok(self
            .repo()
            .commit_to_land(tree, parents, message, self.deadline)?)
    }

    fn repo(&self) -> &Repo {
        self.backlog.repo()
    }
}

fn is_copy(commit: &Logged, part: &Part, step: &Step) -> bool {
    slices::belongs_to(commit, &part.slice.name)
        && slices::sources(&commit.message).last() == step.source
}

fn conflict(with: &str, paths: &[RepoPath]) -> String {
    format!(
        "a person's commit conflicts with {with}, in {}",
        some_of(paths, 3)
    )
}
