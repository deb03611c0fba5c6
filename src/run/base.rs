//! Which commit a run starts from.

use super::{Error, Result};
use crate::git::{Branch, Repo};
use crate::journal::Header;
use crate::model::CommitId;
use crate::plan::Settings;
use crate::stages::ATTEMPT_TRAILER;

/// The branch or commit that a plan builds on.
#[derive(Clone, Debug)]
pub struct Base {
    pub name: String,
    pub commit: CommitId,
}

pub(super) struct Start {
    pub target: Branch,
    /// None if the plan's base is not in this clone, which only matters for `--sync`.
    pub base: Option<Base>,
    /// Where the local target is, if there is one.
    pub local: Option<CommitId>,
    /// Where it belongs before anything more lands.
    pub tip: CommitId,
}

/// None if there is neither a target nor a base.
pub(super) fn start(repo: &Repo, settings: &Settings, header: &Header) -> Result<Option<Start>> {
    let bad_name =
        || Error::refused(format!("`{}` cannot be a branch's name", settings.target), "set another `target`");
    let target = Branch::new(&settings.target).ok_or_else(bad_name)?;
    let base = base(repo, settings, header)?;
    let local = repo.tip(&target)?;
    let existing = match &local {
        Some(tip) => Some(tip.clone()),
        None => repo.remote_tip(&target)?,
    };
    // Asking git would walk every commit that has landed, and the journal knows what the target grew from.
    let grew_from = |tip: &CommitId, base: &CommitId| {
        tip == base || (header.tip.as_ref() == Some(tip) && header.bases.contains(base))
    };
    let tip = match (existing, &base) {
        (Some(tip), Some(base)) if !grew_from(&tip, &base.commit) && moves_up(repo, &tip, &base.commit)? => {
            base.commit.clone()
        }
        (Some(tip), _) => tip,
        (None, Some(base)) => base.commit.clone(),
        (None, None) => return Ok(None),
    };
    Ok(Some(Start { target, base, local, tip }))
}

fn base(repo: &Repo, settings: &Settings, header: &Header) -> Result<Option<Base>> {
    // HEAD means the branch that the plan began on, and not whichever the user has wandered to since.
    let began_on = header.base_branch.clone().filter(|_| settings.base.is_none());
    // Or a run from a feature branch would put that branch on main, unreviewed.
    let trunk = ["main", "master", "trunk", "develop"]
        .contains(&settings.target.as_str())
        .then(|| settings.target.clone());
    let trunk = trunk.filter(|trunk| repo.resolve(trunk).is_ok_and(|tip| tip.is_some()));
    let named =
        settings.base.clone().or(trunk).or_else(|| repo.current_branch().map(|branch| branch.to_string()));
    for name in began_on.into_iter().chain([named.unwrap_or_else(|| "HEAD".to_owned())]) {
        let commit = match (repo.resolve(&name)?, Branch::new(&name)) {
            (None, Some(branch)) if settings.base.is_some() => repo.remote_tip(&branch)?,
            (commit, _) => commit,
        };
        if let Some(commit) = commit {
            return Ok(Some(Base { name, commit }));
        }
    }
    Ok(None)
}

/// A target that the base contains moves up to it, unless that would bring in an attempt that never passed.
fn moves_up(repo: &Repo, target: &CommitId, base: &CommitId) -> Result<bool> {
    Ok(repo.contains(base, target)? && repo.log_containing(ATTEMPT_TRAILER, base, Some(target))?.is_empty())
}

pub(super) fn no_base(settings: &Settings) -> Error {
    match &settings.base {
        Some(base) => Error::refused(
            format!("`base` is {base}, which is no branch or commit here"),
            format!("fetch it, or correct `base` in {}", settings.path.display()),
        ),
        None => Error::refused(
            "this repository has no commit yet",
            "commit the project's files first: workers see only what is committed",
        ),
    }
}

/// The commit that the user named with `--rev`.
pub fn resolve(repo: &Repo, name: &str) -> Result<CommitId> {
    repo.resolve(name)?.ok_or_else(|| {
        Error::refused(format!("`{name}` is no commit here"), "name a branch, tag or commit with --rev")
    })
}
