//! Opens the stages' context for a plan.

use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;

use crate::agent::prompt::Context;
use crate::git::worktree::files;
use crate::git::{self, Repo};
use crate::journal::RunLock;
use crate::model::{Cancel, CommitId, RepoPath};
use crate::plan::Settings;
use crate::sandbox::{Host, Layout, Sandbox};
use crate::stages::{StageContext, StageSettings};
use crate::state::{Dirs, Result};
use crate::toolchains::{self, Project, User};
use crate::workspace::{Logs, Reuse, Workspace};

/// A context with worktrees and logs of its own, for work that needs no run lock. Dropping it removes them.
pub struct TempContext {
    pub context: Arc<StageContext>,
    // After `context`, so that the sandboxes are gone before their folders.
    _dir: Scratch,
    /// Keeps `fanout clean` away.
    _lock: Option<RunLock>,
}

struct Scratch(TempDir);

pub(crate) fn open(
    repo: &Arc<Repo>,
    settings: &Settings,
    dirs: &Dirs,
    tip: &CommitId,
    jobs: usize,
) -> Result<Arc<StageContext>> {
    open_with(repo, settings, dirs, tip, (jobs, Reuse::Allowed))
}

fn open_with(
    repo: &Arc<Repo>,
    settings: &Settings,
    dirs: &Dirs,
    tip: &CommitId,
    (jobs, reuse): (usize, Reuse),
) -> Result<Arc<StageContext>> {
    files::create_dir(dirs.logs.dir())?;
    files::create_dir(&dirs.pools)?;
    let host = Host::current();
    let user = User {
        host: &host,
        project: Project(repo.root()),
    };
    let mut sandbox = settings.sandbox.clone();
    // A proxy on this machine would be a way around `sandbox.network`.
    if sandbox.network.is_none() {
        sandbox.ports.extend(toolchains::download_ports(&user));
    }
    let sandbox = Sandbox::on(host, &sandbox, layout(repo, settings, dirs)?)?;
    let mut stage_settings = stage_settings(repo, settings, tip)?;
    if reuse == Reuse::Never {
        stage_settings.keep.clear();
    }
    Ok(StageContext::open(
        repo.clone(),
        sandbox,
        stage_settings,
        dirs.logs.clone(),
        (&dirs.pools, &dirs.caches()),
        jobs,
        reuse,
    )?)
}

impl TempContext {
    pub fn open(
        repo: &Arc<Repo>,
        settings: &Settings,
        dirs: &Dirs,
        tip: &CommitId,
    ) -> Result<Self> {
        Self::open_with(repo, settings, dirs, tip, Reuse::Allowed)
    }

    pub fn open_with(
        repo: &Arc<Repo>,
        settings: &Settings,
        dirs: &Dirs,
        tip: &CommitId,
        reuse: Reuse,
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
            context: open_with(
                repo,
                settings,
                &Dirs {
                    pools,
                    logs,
                    ..dirs.clone()
                },
                tip,
                (settings.check_jobs.unwrap_or(settings.jobs), reuse),
            )?,
            _dir: dir,
        })
    }

    pub fn workspace(&self, cancel: &Cancel) -> Workspace {
        Workspace::new(self.context.clone(), cancel.clone())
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
        objects: [repo.object_dirs(), repo.submodule_object_dirs()].concat(),
        plan_dir: plan_dir(settings).to_owned(),
        held_out: settings.held_out.as_ref().map(|it| it.folder.clone()),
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

pub(crate) fn stage_settings(
    repo: &Repo,
    settings: &Settings,
    tip: &CommitId,
) -> Result<StageSettings> {
    let copy = settings
        .copy
        .iter()
        .map(|path| repo.untracked_at(path))
        .collect::<git::Result<Vec<_>>>()?;
    Ok(StageSettings {
        plan: settings.name.clone(),
        setup: settings.setup.clone(),
        setup_inputs: settings.setup_inputs.clone(),
        copy: copy.concat(),
        keep: settings.keep.clone(),
        timeout: settings.timeout,
        check_timeout: settings.check_timeout.unwrap_or(settings.timeout),
        context: read_context(repo, settings, &settings.context, tip)?,
    })
}

pub(crate) fn read_context(
    repo: &Repo,
    settings: &Settings,
    files: &[RepoPath],
    tip: &CommitId,
) -> Result<Context> {
    let context = files.iter().map(|path| {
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
    Ok(Context(context.collect::<Result<_>>()?))
}

fn plan_dir(settings: &Settings) -> &Path {
    settings.path.parent().unwrap_or(&settings.path)
}
