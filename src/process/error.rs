use std::io;
use std::path::{Path, PathBuf};

use crate::model::SandboxMode;

/// A fault of the surroundings. A command that fails is not one: see [`super::Finished`].
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {reason}\n{fix}", unavailable(*mode))]
    Unavailable {
        mode: SandboxMode,
        reason: String,
        fix: &'static str,
    },
    #[error("`sandbox.{key}` names {}, {problem}", path.display())]
    Setting {
        key: &'static str,
        path: PathBuf,
        problem: String,
    },
    #[error(
        "`sandbox.network` cannot be enforced here: {0}\n\
         It needs Linux and bubblewrap with network namespaces. Provide those, or remove the key."
    )]
    NetworkUnenforceable(String),
    #[error("bash is not on PATH, and every command runs under it; install bash")]
    NoBash,
    #[error("the sandbox did not start: {0}")]
    Start(String),
    #[error("these processes could not be ended: {0:?}; end them and run again")]
    Survivors(Vec<i32>),
    #[error("cannot {action}: {source}")]
    Io { action: String, source: io::Error },
}

fn unavailable(mode: SandboxMode) -> String {
    match mode {
        SandboxMode::Auto => "no sandbox works here".to_owned(),
        mode => format!("the {mode} sandbox does not work here"),
    }
}

/// Says what was being done when an I/O call failed.
pub(crate) trait Doing<T>: Sized {
    fn doing(self, action: &str) -> Result<T, Error>;
    fn on(self, verb: &str, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: &str) -> Result<T, Error> {
        self.map_err(|source| Error::Io {
            action: action.to_owned(),
            source: source.into(),
        })
    }

    fn on(self, verb: &str, path: &Path) -> Result<T, Error> {
        self.or_else(|source| Err(source).doing(&format!("{verb} {}", path.display())))
    }
}
