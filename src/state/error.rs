use crate::target::Obstacle;
use crate::{agent, executor, git, journal, plan, process, stages};

/// A bad plan, argument or surrounding.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Plan(#[from] plan::Problems),
    #[error("{message}")]
    Refused { message: String, hint: String },
    #[error(transparent)]
    Target(Box<Obstacle>),
    #[error(transparent)]
    Git(#[from] git::Error),
    #[error(transparent)]
    Journal(#[from] journal::Error),
    #[error(transparent)]
    Stage(#[from] stages::Error),
    #[error(transparent)]
    Process(#[from] process::Error),
    #[error(transparent)]
    Agent(#[from] agent::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<executor::Error> for Error {
    fn from(error: executor::Error) -> Self {
        match error {
            executor::Error::Refused { message, hint } => Self::Refused { message, hint },
            executor::Error::Stage(error) => Self::Stage(error),
        }
    }
}

impl From<Obstacle> for Error {
    fn from(obstacle: Obstacle) -> Self {
        Self::Target(Box::new(obstacle))
    }
}

impl Error {
    /// `hint` says how to fix it.
    pub fn refused(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Refused {
            message: message.into(),
            hint: hint.into(),
        }
    }
}
