//! Reads who made which edits in the commits that the target has and the base lacks.

use std::collections::{HashMap, HashSet};

use super::reopen::{Author, Edit, Edits};
use crate::git::{Entry, Logged, PathChange};
use crate::model::{CommitId, RepoPath, UnitId};
use crate::state::{Loaded, Result};
use crate::target::delivery::Delivery;
use crate::target::message::PART_OF_BASE;
use crate::target::reopened::is_own;

pub(super) struct TargetEdits {
    pub edits: Edits<Entry>,
    /// Files whose conflicts a person has resolved, each with the base's version that they merged.
    pub merged_by_hand: HashMap<RepoPath, Option<Entry>>,
}

/// `ancestor` is the last commit that the target and `base` have in common.
pub(super) fn read(
    loaded: &Loaded,
    base: &CommitId,
    ancestor: &CommitId,
    delivery: &Delivery,
) -> Result<TargetEdits> {
    let Loaded { repo, plan, .. } = loaded;
    let history = loaded.history(&loaded.target.tip, None)?;
    let current = history.landed.iter().map(|landed| (landed, true));
    let past = history.past.iter().map(|landed| (landed, false));
    let landings: HashMap<_, _> = current
        .chain(past)
        .map(|(landed, is_current)| (&landed.commit, (&landed.unit, is_current)))
        .collect();
    // The base has these under other ids, as after a squash merge or a pull request.
    let mut copies = HashMap::<UnitId, usize>::new();
    for landed in loaded.history(base, None)?.landed {
        if !landings.contains_key(&landed.commit) {
            *copies.entry(landed.unit).or_default() += 1;
        }
    }

    let delivered: HashSet<_> = delivery.delivered.iter().map(|it| it.source()).collect();

    let mut found = TargetEdits {
        edits: Edits::new(),
        merged_by_hand: HashMap::new(),
    };
    let plan_trailer = format!("\nFanout-Plan: {}\n", plan.settings.name);
    let log = repo.log_containing(&[], &loaded.target.tip, Some(base))?;
    for commit in log.iter().rev() {
        let landing = landings.get(&commit.id).copied();
        let unit = landing.and_then(|(id, _)| plan.find(id.as_str()));
        match (landing, unit) {
            (Some((id, true)), _) if let Some(left @ 1..) = copies.get_mut(id) => *left -= 1,
            _ if delivered.contains(&commit.id) => {}
            (Some((_, is_current)), Some(unit)) => {
                let rules = plan.scope_rules(&plan.units[unit]);
                for change in changes_of(loaded, commit)? {
                    let is_own = is_own(&rules, &change);
                    let is_visit = !is_own && !rules.is_listed_as_shared(&change.path);
                    let author = match (is_visit, is_current) {
                        (true, true) => Author::Visitor(unit),
                        (true, false) => Author::PastVisitor,
                        (false, true) if is_own => Author::Owner(unit),
                        (false, true) => Author::Sharer(unit),
                        (false, false) => continue,
                    };
                    found.add(author, change);
                }
            }
            (Some((_, false)), None) => {}
            (None, _) if commit.message.contains(PART_OF_BASE) => {
                if commit.parents.first() == Some(ancestor) {
                    let changes = changes_of(loaded, commit)?.into_iter();
                    let versions = changes.map(|change| (change.path, change.new));
                    found.merged_by_hand.extend(versions);
                }
            }
            // Syncs, and reverts with what they revert, add nothing of their own.
            (None, _)
                if commit.message.contains(&plan_trailer) && !is_of_another(loaded, commit) => {}
            _ => {
                for change in changes_of(loaded, commit)? {
                    found.add(Author::Person, change);
                }
            }
        }
    }
    Ok(found)
}

/// Whether the commit is the work of a unit that the plan no longer has.
fn is_of_another(loaded: &Loaded, commit: &Logged) -> bool {
    let mut lines = commit.message.lines();
    let unit = lines.find_map(|line| line.strip_prefix("Fanout-Unit: "));
    unit.is_some_and(|unit| loaded.plan.find(unit).is_none())
}

/// For a merge, these are what its author changed besides resolving conflicts.
fn changes_of(loaded: &Loaded, commit: &Logged) -> Result<Vec<PathChange>> {
    let repo = &loaded.repo;
    let (before, conflicts) = match &commit.parents[..] {
        [] => (None, HashSet::new()),
        [ours, theirs] => {
            let (tree, conflicts) = repo.merge_as_far_as_possible(ours, theirs)?;
            (Some(tree), conflicts.into_iter().flatten().collect())
        }
        [parent, ..] => (Some(repo.tree_of(parent)?), HashSet::new()),
    };
    let mut changes = repo.tree_changes(before, repo.tree_of(&commit.id)?)?;
    changes.retain(|change| !conflicts.contains(&change.path));
    Ok(changes)
}

impl TargetEdits {
    fn add(&mut self, author: Author, PathChange { path, old, new }: PathChange) {
        let edits = self.edits.entry(path).or_default();
        edits.push(Edit { author, old, new });
    }
}
