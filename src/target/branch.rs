//! Where units land, and the moves of that branch that no unit is part of.

use super::base::Base;
use super::decide::Placement;
use super::{Obstacle, side};
use crate::git::{Branch, Moved, Repo};
use crate::model::{CommitId, PlanName};
use crate::state::Result;

pub struct Target {
    /// Where units land.
    pub branch: Branch,
    /// The plan's own target, while `branch` is the side branch.
    pub held: Option<Branch>,
    /// None if the plan's base is not in this clone, which only matters for `--sync`.
    pub base: Option<Base>,
    /// Where `branch` is, if it exists here.
    pub local: Option<CommitId>,
    /// The commit that the next unit lands on.
    pub tip: CommitId,
}

impl Target {
    /// Moves to a commit of no unit's. If a merged contract fails there until new units land, the side branch does.
    pub(crate) fn land(
        &mut self,
        repo: &Repo,
        plan: &PlanName,
        commit: &CommitId,
        awaits_new_units: bool,
    ) -> Result<()> {
        if awaits_new_units {
            self.enter_side_branch(repo, plan)?;
        }
        self.move_to(repo, commit)
    }

    /// Has units land where `placement` says, and puts that branch at the tip.
    pub(crate) fn place(
        &mut self,
        repo: &Repo,
        plan: &PlanName,
        placement: Placement,
    ) -> Result<()> {
        match placement {
            Placement::SideBranch => self.enter_side_branch(repo, plan)?,
            Placement::AsBefore => {}
            Placement::Target => {
                self.leave_side_branch(repo)?;
                side::remove(repo, plan, &self.tip)?;
            }
        }
        self.move_to(repo, &self.tip.clone())
    }

    fn enter_side_branch(&mut self, repo: &Repo, plan: &PlanName) -> Result<()> {
        if self.held.is_none() {
            let side = side::begin(repo, plan, self.local.as_ref())?;
            self.local = repo.tip(&side)?;
            self.held = Some(std::mem::replace(&mut self.branch, side));
        }
        Ok(())
    }

    /// Moves the plan's own target up to the side branch. Changes nothing if it cannot.
    fn leave_side_branch(&mut self, repo: &Repo) -> Result<()> {
        let Some(target) = self.held.clone() else {
            return Ok(());
        };
        let local = repo.tip(&target)?;
        if let Some(local) = &local
            && !repo.contains(&self.tip, local)?
        {
            let side = self.branch.clone();
            return Err(Obstacle::Diverged { target, side }.into());
        }
        advance(repo, &target, local.as_ref(), &self.tip)?;
        self.branch = target;
        self.held = None;
        self.local = Some(self.tip.clone());
        Ok(())
    }

    fn move_to(&mut self, repo: &Repo, commit: &CommitId) -> Result<()> {
        advance(repo, &self.branch, self.local.as_ref(), commit)?;
        self.local = Some(commit.clone());
        Ok(())
    }
}

fn advance(repo: &Repo, branch: &Branch, from: Option<&CommitId>, to: &CommitId) -> Result<()> {
    if from == Some(to) {
        return Ok(());
    }
    match repo.advance(branch, from, to) {
        Ok(Moved::Done) => Ok(()),
        Ok(Moved::Raced(_)) => Err(Obstacle::Raced(branch.clone()).into()),
        Err(error) if from.is_some() => Err(Obstacle::InUse(branch.clone(), error).into()),
        Err(error) => Err(error.into()),
    }
}
