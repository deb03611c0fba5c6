//! Which repository and which plan a command is about.

use std::path::Path;
use std::sync::Arc;

use super::dirs;
use super::error::{Error, Result};
use super::load::Located;
use crate::git::{self, Repo};
use crate::model::PlanName;

/// How the names of the branches of `fanout open` begin.
pub const OPEN_BRANCHES: &str = "fanout-open/";

/// The plan that this checkout was opened for, if `fanout open` made its branch.
pub fn opened_plan(repo: &Repo) -> Option<PlanName> {
    let branch = repo.current_branch()?.to_string();
    let (plan, _unit) = branch.strip_prefix(OPEN_BRANCHES)?.split_once('/')?;
    Some(PlanName::new(plan))
}

/// Finds the repository around `dir` and reads the plan: by default that of a worktree of `fanout open`, else the
/// one last run there, else `plan.toml`.
pub fn locate(dir: &Path, plan: Option<&Path>) -> Result<Located> {
    let repo = open_repository(dir)?;
    let opened = opened_plan(&repo);
    let located = find(repo, dir, plan, opened.as_ref())?;
    let settings = located.draft.settings();
    match opened.filter(|opened| plan.is_none() && *opened != settings.name) {
        Some(opened) => Err(Error::refused(
            format!(
                "this worktree was opened for the plan {opened}, and {} is another",
                settings.path.display()
            ),
            "name its file with --plan",
        )),
        None => Ok(located),
    }
}

fn find(
    repo: Arc<Repo>,
    dir: &Path,
    plan: Option<&Path>,
    opened: Option<&PlanName>,
) -> Result<Located> {
    if let Some((checkout, last)) = dirs::last_used(&repo, opened)
        .filter(|(checkout, _)| plan.is_none() || *checkout != repo.root())
    {
        let there = (checkout != repo.root())
            .then(|| Repo::discover(&checkout).ok())
            .flatten();
        let there = there
            .filter(|there| there.common_dir() == repo.common_dir())
            .map_or_else(|| repo.clone(), Arc::new);
        // A worktree of `fanout open` has the contracts as they were committed, and none of the files to `copy`.
        let same_there = |plan: &Path| {
            Some(
                dir.join(plan)
                    .strip_prefix(repo.root())
                    .ok()
                    .filter(|_| opened.is_some())?
                    .to_owned(),
            )
        };
        let meant = plan
            .map_or(Some(last), same_there)
            .map(|plan| there.root().join(plan));
        if let Some(plan) = meant.filter(|plan| plan.is_file()) {
            return Located::at(there, &plan);
        }
    }
    let path = plan.unwrap_or(Path::new("plan.toml"));
    // From a subdirectory, a plan at the root is found too.
    let found = [dir.join(path), repo.root().join(path)]
        .into_iter()
        .find(|path| path.exists());
    Located::at(repo, &found.unwrap_or_else(|| dir.join(path)))
}

pub fn open_repository(dir: &Path) -> Result<Arc<Repo>> {
    git::check_version()?;
    match Repo::discover(dir) {
        Ok(repo) => Ok(Arc::new(repo)),
        Err(git::Error::Failed { message, .. }) => {
            let message = format!(
                "cannot use {}: {}",
                dir.display(),
                message.trim_start_matches("fatal: ")
            );
            Err(Error::refused(
                message,
                "run fanout inside a git repository, or name one with -C DIR",
            ))
        }
        Err(error) => Err(error.into()),
    }
}

/// Makes `dir` a repository with all of its files in one commit.
pub fn init_repository(dir: &Path, subject: &str) -> Result<()> {
    git::check_version()?;
    Ok(git::init_repository(dir, subject)?)
}
