//! The worktrees that stages run in, with `copy` and `setup` applied.

mod copy;
pub(crate) mod lease;
mod logs;
mod provision;
mod setup;
mod setup_inputs;

pub(crate) use lease::place_of;
pub use lease::{Side, Workspace};
pub use logs::Logs;
pub use setup::warm_up;
