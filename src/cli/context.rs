//! Where a command runs, and which plan it means.

use std::path::{Path, PathBuf};

use crate::state::{self, Error, Located, Result};

pub struct Context {
    /// The current directory, after `-C`.
    pub dir: PathBuf,
    started_in: PathBuf,
}

/// For commands that name units.
#[derive(clap::Args)]
pub struct PlanOption {
    /// The plan [default: the one last run here]
    #[arg(long, value_name = "PLAN")]
    pub plan: Option<PathBuf>,
}

const DEFAULT_PLAN: &str = "plan.toml";

impl Context {
    pub(super) fn enter(dir: Option<&Path>) -> Result<Self> {
        let started_in = std::env::current_dir().unwrap_or_default();
        if let Some(dir) = dir {
            let cannot = |error| {
                Error::refused(
                    format!("cannot enter {}: {error}", dir.display()),
                    "check the path after -C",
                )
            };
            std::env::set_current_dir(dir).map_err(cannot)?;
        }
        Ok(Self {
            dir: std::env::current_dir()?,
            started_in,
        })
    }

    /// For a `[PLAN]` argument: by default `plan.toml`.
    pub fn plan(&self, given: Option<&Path>) -> Result<Located> {
        self.plan_or_last(Some(given.unwrap_or(Path::new(DEFAULT_PLAN))))
    }

    /// For `run`, which takes one plan or any number of contracts.
    pub fn plan_or_contracts(&self, files: &[PathBuf]) -> Result<Located> {
        if files.is_empty() {
            return self.plan(None);
        }
        let Some(other) = files.iter().find(|file| !state::is_contract_file(file)) else {
            return state::locate_contracts(&self.dir, files);
        };
        if files.len() > 1 {
            return Err(Error::refused(
                format!("{} is not a Markdown contract", other.display()),
                "name one plan, or only contracts",
            ));
        }
        self.plan(Some(other))
    }

    /// For `--plan`: by default the plan of this worktree of `fanout open`, else the one last run, else `plan.toml`.
    pub fn plan_or_last(&self, given: Option<&Path>) -> Result<Located> {
        // As with git, a path counts from the -C directory. If it is missing there, the starting directory is tried.
        if let Some(plan) = given
            && !plan.exists()
            && self.started_in.join(plan).exists()
        {
            return state::locate(&self.dir, Some(&self.started_in.join(plan)));
        }
        state::locate(&self.dir, given)
    }

    /// The plan as the user would type it after `fanout run`: nothing, if it is the default.
    pub fn plan_argument(&self, plan: &Path) -> String {
        let here = self.dir.canonicalize().unwrap_or_default();
        let typed = plan.strip_prefix(here).unwrap_or(plan);
        if typed == Path::new(DEFAULT_PLAN) {
            String::new()
        } else {
            typed.to_string_lossy().into_owned()
        }
    }
}
