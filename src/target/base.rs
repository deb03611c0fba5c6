//! Which commit a run starts from.

use super::side;
use crate::git::{Branch, Repo};
use crate::journal::Header;
use crate::model::CommitId;
use crate::plan::Settings;
use crate::stages::ATTEMPT_TRAILER;
use crate::state::{Error, Located, Result};

/// The branch or commit that a plan builds on.
#[derive(Clone, Debug)]
pub struct Base {
    pub name: String,
    pub commit: CommitId,
    /// The plan names none, and this is only what happens to be checked out.
    pub is_a_guess: bool,
}

impl Base {
    /// Whether the plan builds on it for sure, or it is at least a branch that plans usually build on.
    pub fn is_trusted(&self) -> bool {
        !self.is_a_guess || TRUNKS.contains(&self.name.as_str())
    }
}

pub(crate) struct Start {
    pub target: Branch,
    pub held: Option<Branch>,
    /// None if the plan's base is not in this clone, which only matters for `--sync`.
    pub base: Option<Base>,
    /// Where the local target is, if there is one.
    pub local: Option<CommitId>,
    /// Where it belongs before anything more lands.
    pub tip: CommitId,
}

const TRUNKS: [&str; 4] = ["main", "master", "trunk", "develop"];

/// None if there is neither a target nor a base.
pub(crate) fn start(located: &Located, header: &Header) -> Result<Option<Start>> {
    let (repo, settings) = (&*located.repo, located.draft.settings());
    let bad_name = || {
        Error::refused(
            format!("`{}` cannot be a branch's name", settings.target),
            "set another `target`",
        )
    };
    let target = Branch::new(&settings.target).ok_or_else(bad_name)?;
    let mut base = base(repo, settings, header)?;
    let local = repo.tip(&target)?;
    if let Some((side, tip)) = side::in_use(repo, &settings.name, local.as_ref())? {
        return Ok(Some(Start {
            target: side,
            held: Some(target),
            base,
            local: Some(tip.clone()),
            tip,
        }));
    }
    let existing = match &local {
        Some(tip) => Some(tip.clone()),
        None => repo.remote_tip(&target)?,
    };
    // Asking git would walk every commit that has landed, and the journal knows what the target grew from.
    let grew_from = |tip: &CommitId, base: &CommitId| {
        tip == base || (header.tip.as_ref() == Some(tip) && header.bases.contains(base))
    };
    // A feature branch that was cut after the target was merged is not what the plan under way builds on.
    let is_a_stranger = |tip: &CommitId, base: &Base| -> Result<bool> {
        Ok(!base.is_trusted() && !located.history(tip, None)?.landed.is_empty())
    };
    let tip = match (existing, &mut base) {
        (Some(tip), Some(base))
            if !grew_from(&tip, &base.commit)
                && moves_up(repo, &tip, &base.commit)?
                && !is_a_stranger(&tip, base)? =>
        {
            base.commit.clone()
        }
        (Some(tip), _) => tip,
        (None, Some(base)) => {
            base.is_a_guess = false;
            base.commit.clone()
        }
        (None, None) => return Ok(None),
    };
    Ok(Some(Start {
        target,
        held: None,
        base,
        local,
        tip,
    }))
}

pub(crate) fn base(repo: &Repo, settings: &Settings, header: &Header) -> Result<Option<Base>> {
    // HEAD means the branch that the plan began on, and not whichever the user has wandered to since.
    let began_on = header
        .base_branch
        .clone()
        .filter(|_| settings.base.is_none());
    // Or a run from a feature branch would put that branch on main, unreviewed.
    let trunk = TRUNKS
        .contains(&settings.target.as_str())
        .then(|| settings.target.clone());
    let known = began_on
        .into_iter()
        .chain(settings.base.clone().or(trunk))
        .map(|name| (name, false));
    let checked_out = || {
        repo.current_branch()
            .map_or("HEAD".to_owned(), |branch| branch.to_string())
    };
    for (name, is_a_guess) in known.chain(settings.base.is_none().then(|| (checked_out(), true))) {
        let commit = match (repo.resolve(&name)?, Branch::new(&name)) {
            (None, Some(branch)) if settings.base.is_some() => repo.remote_tip(&branch)?,
            (commit, _) => commit,
        };
        if let Some(commit) = commit {
            return Ok(Some(Base {
                name,
                commit,
                is_a_guess,
            }));
        }
    }
    Ok(None)
}

/// A target that the base contains moves up to it, unless that would bring in an attempt that never passed.
fn moves_up(repo: &Repo, target: &CommitId, base: &CommitId) -> Result<bool> {
    Ok(repo.contains(base, target)?
        && repo
            .log_containing(&[ATTEMPT_TRAILER], base, Some(target))?
            .is_empty())
}

pub(crate) fn no_base(settings: &Settings) -> Error {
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
        Error::refused(
            format!("`{name}` is no commit here"),
            "name a branch, tag or commit with --rev",
        )
    })
}
