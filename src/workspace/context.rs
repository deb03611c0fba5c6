//! What the stages of one run share on one machine.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::caches::Caches;
use super::first_build::FirstBuild;
use super::history::History;
use super::layer::Layers;
use super::notes::Notes;
use super::passes::Passes;
use super::{Logs, Pool};
use crate::agent::prompt::Context;
use crate::git::{self, Repo, ScratchGit};
use crate::model::{Change, CommandFailure, CommitId, PlanName, RepoPath, Shell};
use crate::plan::Patterns;
use crate::process;
use crate::sandbox::Sandbox;
use crate::toolchains::{self, Project};

pub struct StageContext {
    pub repo: Arc<Repo>,
    pub sandbox: Sandbox,
    pub settings: StageSettings,
    pub logs: Logs,
    pub notes: Notes,
    pub history: History,
    pub(crate) first_build: Arc<FirstBuild>,
    pub(crate) pool: Arc<Pool>,
    passes: Arc<Passes>,
    /// These are kept only in memory, since a pass names the files that it read, and children can read the caches.
    held_out_passes: Passes,
    /// Commits made by putting a change on another commit, and whether each is fit to land.
    pub(crate) replays: Mutex<HashMap<(CommitId, Change, bool), CommitId>>,
    /// For each attempt that awaits Stage A, the files in its scope that ignore rules kept out of it.
    pub(crate) ignored: Mutex<HashMap<CommitId, Vec<RepoPath>>>,
    pub(super) layers: Layers,
    pub(super) caches: Arc<Caches>,
    pub(super) scratch_git: ScratchGit,
}

/// The settings that are the same for every unit of a plan.
#[derive(Clone, Serialize, Deserialize)]
pub struct StageSettings {
    pub plan: PlanName,
    pub setup: Vec<Shell>,
    /// If set, these take the place of what `setup` is seen to read.
    pub setup_inputs: Option<Patterns>,
    pub copy: Vec<RepoPath>,
    pub keep: Vec<RepoPath>,
    pub timeout: Duration,
    pub check_timeout: Duration,
    pub context: Context,
}

/// Whether what `setup` made and what commands did in other runs may be used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Allowed,
    Never,
}

/// A stage came to no judgement.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cancelled")]
    Cancelled,
    #[error("`setup` fails: {0}")]
    Setup(Box<CommandFailure>),
    /// Trouble with the hosts, or on the way to them.
    #[error("{0}")]
    Elsewhere(String),
    #[error(transparent)]
    Git(#[from] git::Error),
    #[error(transparent)]
    Process(#[from] process::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl StageContext {
    /// `pools` must be this process's alone, and `caches` is shared by all plans of the repository. Up to `jobs`
    /// worktrees are made without delay.
    pub fn open(
        repo: Arc<Repo>,
        sandbox: Sandbox,
        settings: StageSettings,
        logs: Logs,
        (pools, caches): (&Path, &Path),
        jobs: usize,
        reuse: Reuse,
    ) -> Result<Arc<Self>> {
        let (results, passes) = match reuse {
            Reuse::Allowed => (caches, Passes::open(&caches.join("passes.db"))),
            Reuse::Never => (pools, Passes::none()),
        };
        let viewer = sandbox.clone();
        let mut toolchains = toolchains::ALL.iter();
        let compiles =
            toolchains.any(|toolchain| toolchain.compiles_dependencies(&Project(repo.root())));
        Ok(Arc::new(Self {
            first_build: Arc::new(FirstBuild::new(compiles)),
            scratch_git: ScratchGit::new(&repo, move |path| viewer.view(path))?,
            pool: Pool::open(repo.clone(), pools, jobs)?,
            passes: Arc::new(passes),
            held_out_passes: match reuse {
                Reuse::Allowed => Passes::open(Path::new(":memory:")),
                Reuse::Never => Passes::none(),
            },
            layers: Layers::new(results.join("layers"), &settings, &sandbox, repo.root()),
            caches: Arc::new(Caches::new(caches, results, &sandbox, repo.root())),
            replays: Mutex::default(),
            ignored: Mutex::default(),
            history: History::default(),
            notes: Notes::default(),
            repo,
            sandbox,
            settings,
            logs,
        }))
    }

    /// Where the passes of `command` are remembered.
    pub(crate) fn passes(&self, command: &Shell) -> &Passes {
        if command.is_held_out() {
            &self.held_out_passes
        } else {
            &self.passes
        }
    }

    /// What `copy` names, in the user's checkout.
    pub fn copied(&self) -> Vec<PathBuf> {
        let paths = self.settings.copy.iter();
        paths
            .map(|path| self.repo.root().join(path.as_path()))
            .collect()
    }

    /// The same worktrees and sandbox, for another machine's order.
    pub fn with_settings(&self, settings: StageSettings, logs: Logs, flaky: &[Shell]) -> Arc<Self> {
        let layers = self.layers.folder().to_owned();
        Arc::new(Self {
            repo: self.repo.clone(),
            sandbox: self.sandbox.clone(),
            scratch_git: self.scratch_git.clone(),
            first_build: self.first_build.clone(),
            pool: self.pool.clone(),
            passes: self.passes.clone(),
            held_out_passes: Passes::none(),
            layers: Layers::new(layers, &settings, &self.sandbox, self.repo.root()),
            caches: self.caches.clone(),
            replays: Mutex::default(),
            ignored: Mutex::default(),
            history: History::with_flaky(flaky),
            notes: Notes::default(),
            settings,
            logs,
        })
    }
}
