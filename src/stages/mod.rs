//! Work, Stage A, Stage B and the gate: each a blocking function from a request to a result.
//!
//! A stage takes commits and plain data, and knows nothing of other units or of the journal.

mod accept;
mod allowed;
mod brief;
pub mod finished;
mod gate;
mod instructions;
mod leaks;
mod planner;
mod request;
mod review;
mod salvage;
mod scope;
mod self_check;
mod stack;
mod work;

pub use accept::accept;
pub use allowed::AllowedPaths;
pub use gate::{GateEntry, GateRequest, Question, gate};
pub use request::{Assignment, WorkRequest};
pub use review::{ReviewRequest, Reviewed, review};
pub use salvage::{ATTEMPT_TRAILER, Salvaged, attempt_refs, keep, salvage};
pub use scope::{ScopeCheck, judge_scope, strays};
pub use self_check::{SelfCheck, SelfCheckOrder, SelfChecked};
pub use stack::{Replayed, pin, release_pins, replay};
pub use work::{NO_BASE, WorkEnding, Worked, work};

pub use crate::workspace::{Error, Result, StageContext, StageSettings};
