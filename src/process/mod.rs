//! Child processes: their output, their logs, and ending them with all their descendants.
//!
//! A [`Sandbox`] holds what is the same for a whole run. Entering it gives a [`Session`], which runs
//! commands one after another through a *supervisor*: fanout itself, started again inside the
//! sandbox. The supervisor ends its whole process tree after each command, and as soon as its socket
//! closes, so nothing outlives fanout however fanout dies. `docs/sandbox.md` states the policy.

#![allow(
    clippy::disallowed_methods,
    reason = "this module is where children start"
)]

mod awake;
pub(crate) mod error;
pub(crate) mod job;
pub(crate) mod log;
pub(crate) mod output;
pub(crate) mod source;
pub(crate) mod tree;
mod trusted;

pub use awake::{Awake, keep_awake};
pub use error::Error;
pub use job::{Ending, Finished, Job, OnLine, Program};
pub use tree::end_family;
pub use trusted::run_trusted;
