use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::layout::real;
use crate::process::error::Error;
use crate::secrets::known::Secrets;

pub type Vars = BTreeMap<OsString, OsString>;

/// What fanout takes from its own process. Tests pass a sealed one.
#[derive(Clone, Debug)]
pub struct Host {
    /// An executable whose `main` starts with [`super::supervisor::supervise_if_asked`].
    pub program: PathBuf,
    pub vars: BTreeMap<OsString, OsString>,
    /// Makes Landlock act as this older version of it does.
    pub landlock_abi: Option<i32>,
}

impl Host {
    pub fn current() -> Self {
        // The link still works after an upgrade has replaced the file in the middle of a run.
        let link = PathBuf::from("/proc/self/exe");
        let program = if link.exists() {
            link
        } else {
            std::env::current_exe().unwrap_or(link)
        };
        Self {
            program,
            vars: std::env::vars_os().collect(),
            landlock_abi: None,
        }
    }

    /// With an agent's `env` on top.
    pub(crate) fn with(&self, env: &BTreeMap<String, String>) -> Self {
        let mut host = self.clone();
        host.vars
            .extend(env.iter().map(|(name, value)| (name.into(), value.into())));
        host
    }

    pub fn var(&self, name: &str) -> Option<&OsStr> {
        self.vars
            .get(OsStr::new(name))
            .map(OsString::as_os_str)
            .filter(|value| !value.is_empty())
    }

    /// The absolute path that a variable holds.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.var(name)
            .map(Path::new)
            .filter(|path| path.is_absolute())
            .map(real)
    }

    pub fn home(&self) -> PathBuf {
        self.path("HOME")
            .or_else(std::env::home_dir)
            .unwrap_or_else(|| "/nonexistent".into())
    }

    /// The folder that the variable `name` gives, else `default` in the home folder.
    pub fn folder(&self, name: &str, default: &str) -> PathBuf {
        self.path(name)
            .unwrap_or_else(|| real(&self.home().join(default)))
    }

    /// PATH without its relative entries, whose meaning moves with the child.
    pub(crate) fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        std::env::split_paths(self.var("PATH").unwrap_or_default())
            .filter(|folder| folder.is_absolute())
    }

    pub(crate) fn append_paths(&mut self, name: &str, paths: Vec<PathBuf>) {
        let present = self.var(name).into_iter().flat_map(std::env::split_paths);
        if !paths.is_empty()
            && let Ok(joined) = std::env::join_paths(present.chain(paths))
        {
            self.vars.insert(name.into(), joined);
        }
    }

    pub(crate) fn find(&self, program: &str) -> Option<PathBuf> {
        which::which_in(program, std::env::join_paths(self.search_path()).ok(), "/").ok()
    }

    /// The secrets among the variables.
    pub(crate) fn secrets(&self) -> Secrets {
        let vars = self
            .vars
            .iter()
            .map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy()));
        Secrets::default().with(vars).unwrap_or_default()
    }

    pub(crate) fn bash(&self) -> Result<PathBuf, Error> {
        self.find("bash")
            .or_else(|| which::which("/bin/bash").ok())
            .ok_or(Error::NoBash)
    }
}
