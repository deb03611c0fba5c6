//! Opens the stages' context for a plan.

use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;

use crate::agent::prompt::Context;
use crate::git::worktree::files;
use crate::git::{self, Repo};
use crate::journal::RunLock;
use crate::model::{Cancel, CommitId};
use crate::plan::Settings;
use crate::sandbox::{Layout, Sandbox};
use crate::stages::{StageContext, StageSettings};
use crate::state::{Dirs, Result};
use crate::workspace::{Logs, Side, Workspace};

/// A context with worktrees and logs of its own, for work that needs no run lock. Dropping it removes them.
pub struct TempContext {
    pub context: Arc<StageContext>,
    // After `context`, so that the sandboxes are gone before their folders.
    _dir: Scratch,
    /// Keeps `fanout clean` away.
    _lock: Option<RunLock>,
}

struct Scratch(TempDir);

pub(super) fn open(
    repo: &Arc<Repo>,
    settings: &Settings,
    dirs: &Dirs,
    tip: &CommitId,
    jobs: usize,
) -> Result<Arc<StageContext>> {
    files::create_dir(dirs.logs.dir())?;
    files::create_dir(&dirs.pools)?;
    let sandbox = Sandbox::new(&settings.sandbox, layout(repo, settings, dirs)?)?;
    Ok(StageContext::open(
        repo.clone(),
        sandbox,
        stage_settings(repo, settings, tip)?,
        dirs.logs.clone(),
        &dirs.pools,
        jobs,
    )?)
}

impl TempContext {
    pub fn open(
        repo: &Arc<Repo>,
        settings: &Settings,
        dirs: &Dirs,
        tip: &CommitId,
    ) -> Result<Self> {
        let temp = dirs.temp();
        files::create_dir(&temp)?;
        let dir = Scratch(tempfile::tempdir_in(&temp).map_err(files::at(&temp))?);
        let (pools, logs) = (
            dir.0.path().to_owned(),
            Logs::new(dir.0.path().join("logs")),
        );
        Ok(Self {
            _lock: RunLock::take(&pools)?,
            context: open(
                repo,
                settings,
                &Dirs {
                    pools,
                    logs,
                    ..dirs.clone()
                },
                tip,
                1,
            )?,
            _dir: dir,
        })
    }

    pub fn workspace(&self, cancel: &Cancel) -> Workspace {
        Workspace::new(self.context.clone(), Side::Gate, cancel.clone())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Unlike `TempDir`, this gets through the read-only folders that some package managers make.
        let _ = files::remove(self.0.path());
    }
}

pub fn layout(repo: &Repo, settings: &Settings, dirs: &Dirs) -> Result<Layout> {
    let others = repo
        .user_worktrees()?
        .into_iter()
        .map(|worktree| worktree.path);
    Ok(Layout {
        checkout: repo.root().to_owned(),
        other_checkouts: others.filter(|path| path != repo.root()).collect(),
        git_dir: repo.common_dir().to_owned(),
        objects: repo.object_dirs(),
        plan_dir: plan_dir(settings).to_owned(),
        state_dir: dirs.state.clone(),
        cache_dir: dirs.caches(),
        clis: crate::agent::cli_needs(),
        copied: settings
            .copy
            .iter()
            .map(|path| path.as_path().to_owned())
            .collect(),
    })
}

pub(super) fn stage_settings(
    repo: &Repo,
    settings: &Settings,
    tip: &CommitId,
) -> Result<StageSettings> {
    let copy = settings
        .copy
        .iter()
        .map(|path| repo.untracked_at(path))
        .collect::<git::Result<Vec<_>>>()?;
    let context = settings.context.iter().map(|path| {
        // Like the plan itself, it is read as it lies on disk, committed or not.
        let on_disk = [repo.root(), plan_dir(settings)]
            .into_iter()
            .find_map(|dir| std::fs::read(dir.join(path.as_path())).ok());
        let bytes = on_disk.map_or_else(|| repo.read_file(tip, path), |bytes| Ok(Some(bytes)))?;
        Ok((
            path.clone(),
            String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned(),
        ))
    });
    Ok(StageSettings {
        plan: settings.name.clone(),
        setup: settings.setup.clone(),
        setup_inputs: settings.setup_inputs.clone(),
        learns_setup_inputs: settings.learns_setup_inputs,
        copy: copy.concat(),
        keep: settings.keep.clone(),
        timeout: settings.timeout,
        context: Context(context.collect::<Result<_>>()?),
    })
}

fn plan_dir(settings: &Settings) -> &Path {
    settings.path.parent().unwrap_or(&settings.path)
}
