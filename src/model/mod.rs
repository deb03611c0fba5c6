//! The plain data that every other module speaks: names, paths, failures, usage.

mod agent;
mod cancel;
mod failure;
mod names;
mod path;
mod sandbox;
pub mod text;
mod usage;

pub use agent::{
    AgentKind, AgentSpec, Cli, CommandLine, Lesson, LessonKind, Prices, ProviderFault, Reviewer,
};
pub use cancel::Cancel;
pub use failure::{CommandFailure, Failure, Finding, ScopeFault, Violation};
pub use names::{AgentName, CommitId, ContractHash, ContractId, PlanName, Shell, UnitId};
pub use path::RepoPath;
pub use sandbox::{SandboxMode, SandboxSettings};
pub use usage::Usage;
