//! Makes sure, before any agent starts, that the held-out checks will run and that no agent can read them.

use std::collections::BTreeSet;

use crate::git::Repo;
use crate::model::{RepoPath, SandboxMode};
use crate::plan::{HeldOut, Plan};
use crate::state::{Error, Result};

pub(crate) fn preflight(repo: &Repo, plan: &Plan) -> Result<()> {
    let Some(held_out) = &plan.settings.held_out else {
        return Ok(());
    };
    let folder = held_out.folder.display();
    if !held_out.is_present {
        return Err(Error::refused(
            format!("the held-out folder {folder} is not here, so its checks cannot run"),
            "put it there, or take `held_out` out of the plan",
        ));
    }
    if plan.settings.sandbox.mode == SandboxMode::Off {
        return Err(Error::refused(
            "with sandbox `off`, nothing keeps agents from reading the held-out checks",
            "use another `sandbox.mode`, or take `held_out` out of the plan",
        ));
    }
    refuse_if_readable(repo, plan, held_out)
}

/// Fails if agents could read the checks through git or through `copy`.
pub(crate) fn refuse_if_readable(repo: &Repo, plan: &Plan, held_out: &HeldOut) -> Result<()> {
    let folder = &held_out.folder;
    // A repository that lies wholly in the folder is hidden with it.
    if let Ok(around) = Repo::discover(folder)
        && !around.common_dir().starts_with(folder)
        && let Ok(inside) = folder.strip_prefix(around.root())
        && around.tracks(&RepoPath::new(inside.as_os_str().as_encoded_bytes()))?
    {
        return Err(Error::refused(
            format!(
                "git tracks the held-out folder {}, so agents could read it",
                folder.display()
            ),
            "keep held-out checks in a folder outside the repository, or in an ignored one",
        ));
    }
    for copied in &plan.settings.copy {
        let path = repo.root().join(copied.as_path());
        let path = path.canonicalize().unwrap_or(path);
        if path.starts_with(folder) || folder.starts_with(&path) {
            return Err(Error::refused(
                format!("`copy` names {copied}, which would put held-out files in each worktree"),
                "move the held-out folder, or narrow `copy`",
            ));
        }
    }
    let contracts: BTreeSet<_> = plan.units.iter().map(|unit| &unit.contract).collect();
    for name in contracts.into_iter().filter_map(|id| held_out.script(id)) {
        let script = std::fs::read(folder.join(name))?;
        if !script.is_empty() && repo.has_blob(&script)? {
            return Err(Error::refused(
                format!("git has a copy of the held-out check {name}, so agents could read it"),
                "if it was committed, write a new check; if it was only staged or stashed, drop that and run `git gc --prune=now`",
            ));
        }
    }
    Ok(())
}
