//! Child processes: their output, their logs, and ending them with all their descendants.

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
mod tool;
pub(crate) mod tree;

pub use awake::{Awake, keep_awake};
pub use error::Error;
pub use job::{Ending, Finished, Job, OnLine, Program};
pub use tool::start_tool;
pub use tree::end_family;
