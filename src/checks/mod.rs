//! Decides whether sequences of commands hold at a commit.

mod commands;
mod contest;
pub(crate) mod lane;
mod named;
mod pass;
mod results;
mod waves;

pub use commands::{Check, Thoroughness, accept, run_checks};
pub use lane::Ran;
pub use results::{Outcome, Results};
