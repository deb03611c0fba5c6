//! Which commit a run starts from.

use super::decide::{self, BaseName, Commits, TRUNKS};
use super::{Target, side};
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

/// None if there is neither a target nor a base.
pub(crate) fn start(located: &Located, header: &Header) -> Result<Option<Target>> {
    let repo = &*located.repo;
    let settings = located.draft.settings();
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
        return Ok(Some(Target {
            branch: side,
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
    let tip = match (existing, &mut base) {
        (Some(tip), Some(base)) if decide::moves_up(&tip, base, header, located)? => {
            base.commit.clone()
        }
        (Some(tip), _) => tip,
        (None, Some(base)) => {
            base.is_a_guess = false;
            base.commit.clone()
        }
        (None, None) => return Ok(None),
    };
    Ok(Some(Target {
        branch: target,
        held: None,
        base,
        local,
        tip,
    }))
}

pub(crate) fn base(repo: &Repo, settings: &Settings, header: &Header) -> Result<Option<Base>> {
    let began_on = header.base_branch.as_deref();
    for name in decide::base_names(settings.base.as_deref(), began_on, &settings.target) {
        let is_a_guess = name == BaseName::CheckedOut;
        let name = match name {
            BaseName::Known(name) => name.to_owned(),
            BaseName::CheckedOut => repo
                .current_branch()
                .map_or("HEAD".to_owned(), |branch| branch.to_string()),
        };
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

impl Commits for Located {
    type Error = Error;

    fn contains(&self, tip: &CommitId, commit: &CommitId) -> Result<bool> {
        Ok(self.repo.contains(tip, commit)?)
    }

    fn has_attempts(&self, tip: &CommitId, since: &CommitId) -> Result<bool> {
        let attempts = self
            .repo
            .log_containing(&[ATTEMPT_TRAILER], tip, Some(since))?;
        Ok(!attempts.is_empty())
    }

    fn has_units(&self, tip: &CommitId) -> Result<bool> {
        Ok(!self.history(tip, None)?.on_target().is_empty())
    }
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
