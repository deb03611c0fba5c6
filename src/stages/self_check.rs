//! Stage A as a worker runs it on its own files, inside its sandbox. The result decides nothing.
//!
//! Before a worker starts, [`install`] puts a `fanout` command on its PATH, and beside it all that the check needs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AllowedPaths, Result, ScopeCheck, WorkRequest};
use crate::checks::{self, Check};
use crate::git::worktree::files::{self, at};
use crate::git::{OwnTree, Repo, Snapshot, TreeId};
use crate::model::{CommandFailure, CommitId, Failure, RepoPath, Shell};
use crate::sandbox;
use crate::sandbox::Place;
use crate::workspace::Workspace;

/// What the unit will be judged by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SelfCheck {
    pub scope: ScopeCheck,
    pub stage_a: Vec<Check>,
    /// The plan's `checks`.
    pub checks: Check,
}

/// All that `fanout self-check` is told.
#[derive(Serialize, Deserialize)]
pub struct SelfCheckOrder {
    check: SelfCheck,
    allowed: AllowedPaths,
    base: CommitId,
}

#[derive(Default)]
pub struct SelfChecked {
    pub failure: Option<Failure>,
    /// Files that the commands changed, and that were put back.
    pub restored: Vec<RepoPath>,
}

pub(super) fn install(
    workspace: &mut Workspace,
    request: &WorkRequest,
    base: &CommitId,
    place: &Place,
) -> Result<()> {
    let sandbox = workspace.context.sandbox.clone();
    let order = SelfCheckOrder {
        check: request.self_check.clone(),
        allowed: request.allowed.clone(),
        base: base.clone(),
    };
    let json = serde_json::to_vec(&order).map_err(|error| at(&place.inbox)(error.into()))?;
    let order = workspace.deliver("self-check.json", json)?;

    // Agent CLIs filter their commands' variables, so the script sets these itself.
    let quoted = |path: &Path| {
        shlex::bytes::try_quote(path.as_os_str().as_encoded_bytes())
            .unwrap_or_default()
            .into_owned()
    };
    let script = [
        format!("#!/bin/sh\n{}=", SelfCheckOrder::FILE_VARIABLE).as_bytes(),
        &quoted(&order),
        format!(" {}=", SelfCheckOrder::TREE_VARIABLE).as_bytes(),
        &quoted(&sandbox.workdir(&place.tree)),
        b" exec ",
        &quoted(&sandbox.own_program()),
        b" \"$@\"\n",
    ]
    .concat();
    files::create_dir(&place.programs())?;
    let command = place.programs().join("fanout");
    files::write(&command, script)?;
    fs::set_permissions(&command, fs::Permissions::from_mode(0o755)).map_err(at(&command))?;
    Ok(())
}

impl SelfCheckOrder {
    pub const FILE_VARIABLE: &str = "FANOUT_SELF_CHECK";
    pub const TREE_VARIABLE: &str = "FANOUT_SELF_CHECK_TREE";

    pub fn read(file: &Path) -> Result<Self> {
        let json = fs::read(file).map_err(at(file))?;
        Ok(serde_json::from_slice(&json).map_err(|error| at(file)(error.into()))?)
    }

    /// With `all`, the plan's `checks` run too. Files that git does not ignore are left as they were found.
    pub fn run(&self, tree: &Path, all: bool, on_start: &dyn Fn(&Shell)) -> Result<SelfChecked> {
        let repo = Arc::new(Repo::discover(tree)?);
        let records = tempfile::tempdir().map_err(at(&std::env::temp_dir()))?;
        let mut run = Run {
            order: self,
            files: OwnTree::open(repo.clone(), records.path())?,
            tree: tree.to_owned(),
            repo,
        };
        let base = run.repo.tree_of(&self.base)?;
        let Snapshot {
            tree: work,
            violations,
            ..
        } = run.snapshot(base)?;
        let mut checked = SelfChecked {
            failure: self
                .check
                .scope
                .judge(&run.repo, &self.base, work, violations)?,
            ..SelfChecked::default()
        };
        let changed = run.changed(base, work)?;
        for check in self
            .check
            .stage_a
            .iter()
            .chain(all.then_some(&self.check.checks))
        {
            if checked.failure.is_some() {
                break;
            }
            let (failed, left) = run.sequence(check, work, &changed, on_start)?;
            checked.failure = failed.map(|failed| Failure::Acceptance { failed });
            // What a command leaves behind would otherwise count as the worker's change.
            if left != work {
                checked.restored.extend(run.changed(work, left)?);
                run.files.restore(left, work)?;
            }
        }
        Ok(checked)
    }
}

struct Run<'a> {
    order: &'a SelfCheckOrder,
    repo: Arc<Repo>,
    files: OwnTree,
    tree: PathBuf,
}

impl Run<'_> {
    fn snapshot(&mut self, since: TreeId) -> Result<Snapshot> {
        Ok(self
            .order
            .allowed
            .with_scope(|scope| self.files.snapshot(since, scope))?)
    }

    fn changed(&self, from: TreeId, to: TreeId) -> Result<Vec<RepoPath>> {
        let changes = self.repo.tree_changes(Some(from), to)?;
        Ok(changes.into_iter().map(|change| change.path).collect())
    }

    /// Returns the first failure, and the files as the commands have left them. `changed` are the worker's.
    fn sequence(
        &mut self,
        check: &Check,
        work: TreeId,
        changed: &[RepoPath],
        on_start: &dyn Fn(&Shell),
    ) -> Result<(Option<CommandFailure>, TreeId)> {
        self.files.start_at(work)?;
        let mut failed = None;
        for command in &check.chain.commands {
            on_start(command);
            let finished = sandbox::run_trusted(command, &self.tree, "", check.timeout)?;
            failed = if finished.passed() {
                checks::rewrite(command, changed, &self.files.diff(changed)?)
            } else {
                Some(CommandFailure {
                    log: None,
                    ..finished.failure(command, Path::new(""))
                })
            };
            if failed.is_some() {
                break;
            }
        }
        Ok((failed, self.files.everything(work)?))
    }
}
