//! What the base still lacks, as a straight line of changes from the base to the target's tree.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::git::{Merged, PathChange, Repo, TreeId};
use crate::model::text::some_of;
use crate::model::{Change, CommitId, RepoPath, Slice, State};
use crate::schedule::UnitIx;
use crate::state::in_force::InForce;
use crate::state::{Error, Loaded, Result};
use crate::target::base::Base;
use crate::target::delivery::Delivery;
use crate::target::patch::{Patch, scratch_commit};

/// A position in [`Backlog::steps`].
pub type StepIx = usize;

pub struct Backlog<'a> {
    pub loaded: &'a Loaded,
    pub base: Base,
    pub steps: Vec<Step>,
    /// The tree after the last step: the target's, with what the base has gained since.
    pub goal: TreeId,
    /// For each unit, whether the base has a commit of it.
    pub is_on_base: Vec<bool>,
}

/// One commit of a slice.
pub struct Step {
    /// None for a person's commit.
    pub unit: Option<UnitIx>,
    /// The target's commit. None for what was changed in a merge of the base into the target.
    pub source: Option<CommitId>,
    /// Its base is the step before.
    pub change: Change,
    pub paths: Vec<RepoPath>,
    pub message: String,
}

impl<'a> Backlog<'a> {
    /// `kept` are commits on branches that cannot be rewritten.
    pub fn new(
        loaded: &'a Loaded,
        base: Base,
        slices: &[Slice],
        delivery: &Delivery,
        kept: &HashSet<&CommitId>,
    ) -> Result<Self> {
        let Loaded { repo, plan, .. } = loaded;
        let unit_of = |patch: &Patch| plan.find(patch.unit.as_ref()?.as_str());
        let mut is_on_base = vec![false; plan.units.len()];
        let history = loaded.history(&base.commit, None)?;
        let quoted = history
            .landed
            .iter()
            .filter_map(|it| plan.find(it.unit.as_str()));
        for unit in quoted.chain(delivery.delivered.iter().filter_map(unit_of)) {
            is_on_base[unit] = true;
        }
        let mut backlog = Self {
            loaded,
            goal: goal(loaded, &base, slices, delivery)?,
            base,
            steps: Vec::new(),
            is_on_base,
        };

        let pending = delivery.pending.iter();
        let kept = pending.filter(|patch| kept.contains(patch.source()));
        let kept: HashSet<_> = kept.filter_map(unit_of).collect();
        // For each path, the unit whose change to it did not apply.
        let mut left_out = HashMap::new();
        for patch in &delivery.pending {
            let unit = unit_of(patch);
            // A unit that was merged and reverted leaves nothing to review.
            let cancels_out = |unit: UnitIx| {
                loaded.progress[unit].state == State::Reverted
                    && !backlog.is_on_base[unit]
                    && !kept.contains(&unit)
            };
            if unit.is_some_and(cancels_out) {
                continue;
            }
            let (tree, paths) = patch.apply_what_fits(repo, backlog.tip())?;
            left_out.extend(paths.into_iter().map(|path| (path, unit)));
            backlog.push(tree, unit, Some(patch.source()), &patch.message)?;
        }
        backlog.add_the_rest(&left_out)?;
        Ok(backlog)
    }

    pub fn repo(&self) -> &'a Repo {
        &self.loaded.repo
    }

    /// The contracts that must hold on the base with `steps` made to it.
    pub fn in_force(&self, steps: &[StepIx]) -> InForce<'a> {
        let Loaded { plan, progress, .. } = self.loaded;
        let included: HashSet<_> = steps.iter().collect();
        let others = self
            .steps
            .iter()
            .enumerate()
            .filter(|(step, _)| !included.contains(step));
        let incomplete: HashSet<_> = others.filter_map(|(_, step)| step.unit).collect();
        let is_complete = |unit: &UnitIx| {
            progress[*unit].commit.is_some()
                && progress[*unit].was_done()
                && !incomplete.contains(unit)
        };
        let units = 0..plan.units.len();
        // A unit whose rerun is in another slice has still removed what it superseded.
        let is_present = |unit: &UnitIx| {
            is_complete(unit) || (self.is_on_base[*unit] && incomplete.contains(unit))
        };
        let present: Vec<_> = units.clone().filter(is_present).collect();
        let complete = units.filter(|unit| is_complete(unit) && progress[*unit].is_in_force());
        InForce::among(plan, complete.collect(), &present)
    }

    /// `change` made to `onto`, or the paths at which it needs something that `onto` lacks.
    pub fn replay(&self, step: StepIx, onto: &CommitId) -> Result<Merged> {
        let Step { change, paths, .. } = &self.steps[step];
        let repo = self.repo();
        let merged = repo.replay(change, onto)?;
        let Merged::Clean(tree) = merged else {
            return Ok(merged);
        };
        // To git, it is no conflict to delete a file that has not been added yet.
        let changed = repo.tree_changes(Some(repo.tree_of(onto)?), tree)?;
        let changed: HashSet<_> = changed.into_iter().map(|file| file.path).collect();
        let unchanged: Vec<_> = paths
            .iter()
            .filter(|it| !changed.contains(*it))
            .cloned()
            .collect();
        Ok(if unchanged.is_empty() {
            merged
        } else {
            Merged::Conflict(unchanged)
        })
    }

    fn tip(&self) -> &CommitId {
        self.steps
            .last()
            .map_or(&self.base.commit, |step| &step.change.commit)
    }

    /// Adds a step that leads to `tree`, unless that changes nothing.
    fn push(
        &mut self,
        tree: TreeId,
        unit: Option<UnitIx>,
        source: Option<&CommitId>,
        message: &str,
    ) -> Result<()> {
        let (repo, base) = (self.repo(), self.tip().clone());
        let files = repo.tree_changes(Some(repo.tree_of(&base)?), tree)?;
        if !files.is_empty() {
            let commit = scratch_commit(repo, tree, &base)?;
            self.steps.push(Step {
                unit,
                source: source.cloned(),
                change: Change { base, commit },
                paths: files.into_iter().map(|file| file.path).collect(),
                message: message.to_owned(),
            });
        }
        Ok(())
    }

    /// Adds what only the target's merge commits changed, each file for the unit that last changed it.
    fn add_the_rest(&mut self, left_out: &HashMap<RepoPath, Option<UnitIx>>) -> Result<()> {
        let repo = self.repo();
        let mut by_unit = BTreeMap::<_, Vec<PathChange>>::new();
        for file in repo.tree_changes(Some(repo.tree_of(self.tip())?), self.goal)? {
            let last = || {
                self.steps
                    .iter()
                    .rfind(|step| step.paths.contains(&file.path))?
                    .unit
            };
            let unit = left_out.get(&file.path).copied().unwrap_or_else(last);
            by_unit.entry(unit).or_default().push(file);
        }
        let sign_off = repo.sign_off(self.loaded.plan.settings.commit.sign_off);
        let message = format!(
            "Resolve conflicts with {}\n\n{}",
            self.base.name,
            sign_off.unwrap_or_default()
        );
        for (unit, files) in by_unit {
            let tree = repo.apply(repo.tree_of(self.tip())?, &files)?;
            self.push(tree, unit, None, &message)?;
        }
        // What comes to nothing, such as work that the base has in another form, is not worth a review.
        if self.goal == repo.tree_of(&self.base.commit)? {
            self.steps.clear();
        }
        Ok(())
    }
}

fn goal(loaded: &Loaded, base: &Base, slices: &[Slice], delivery: &Delivery) -> Result<TreeId> {
    let (repo, plan) = (&*loaded.repo, &loaded.plan.settings.name);
    let target = &loaded.target.tip;
    let Some(ancestor) = delivery.ancestor(repo, plan, slices, target, &base.commit)? else {
        return Err(Error::refused(
            format!(
                "{} and {} have no commit in common",
                base.name, loaded.target.branch
            ),
            "correct `base`, or if this clone is shallow: git fetch --unshallow",
        ));
    };
    let ours = scratch_commit(repo, repo.tree_of(target)?, &ancestor)?;
    let theirs = scratch_commit(repo, repo.tree_of(&base.commit)?, &ancestor)?;
    match repo.merge(&ours, &theirs)? {
        Merged::Clean(tree) => Ok(tree),
        Merged::Conflict(paths) => Err(Error::refused(
            format!(
                "{} has changes that conflict with {}, in {}",
                base.name,
                loaded.target.branch,
                some_of(&paths, 5)
            ),
            sync_first(base),
        )),
    }
}

pub fn sync_first(base: &Base) -> String {
    format!(
        "bring your {} up to date, and run `fanout run --sync` first",
        base.name
    )
}
