//! The plain data that every other module speaks: names, paths, failures, usage.

mod agent;
mod cancel;
mod cause;
pub mod evaluation;
mod event;
mod failure;
mod gate;
mod names;
mod note;
pub mod output;
mod path;
mod progress;
mod reason;
mod sandbox;
mod slice;
pub mod text;
mod usage;
mod verification;

pub use agent::{
    AgentKind, AgentSpec, CommandLine, Definition, Lesson, LessonKind, Prices, ProviderFault,
    Reviewer,
};
pub use cancel::Cancel;
pub use cause::{Cause, headline};
pub use event::{
    Event, GatePurpose, GateResult, Outcome, Record, Stage, StageEnded, StageResult, millis,
};
pub use failure::{BrokenChain, CommandFailure, Failure, Finding, ScopeFault, Violation};
pub use gate::GateEnding;
pub use names::{
    AgentName, CliName, CommitId, ContractHash, ContractId, Owner, PlanName, Shell, SliceName,
    UnitId, VariantName,
};
pub use note::{Feedback, Note};
pub use path::RepoPath;
pub use progress::{
    Candidate, Chain, Change, Codemod, Lost, OnTarget, Origin, Progress, Revert, ScopeMiss, State,
    Undo,
};
pub use reason::Reason;
pub use sandbox::{BadHostPattern, HostPattern, SandboxMode, SandboxSettings};
pub use slice::{Dependence, Publication, PullLink, Slice, SliceState};
pub use usage::{Assumed, Estimate, Spent, Usage};
pub use verification::{Baseline, Culprit, Subject, Verification};
