//! One `fanout run`: the session, and the loop that steps the scheduler and starts its effects.

pub(crate) mod briefing;
mod cluster;
mod driver;
mod effects;
pub(crate) mod held_out;
mod notify;
mod plan_edits;
mod preflight;
pub(crate) mod recover;
mod session;
pub(crate) mod spec;
pub(crate) mod trials;

pub use briefing::preview_prompt;
pub use cluster::{HostOptions, host};
pub use notify::notify;
pub use session::{Options, Requests, RunResult, run};
pub use spec::unkept_settings;
