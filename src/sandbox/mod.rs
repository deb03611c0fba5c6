//! What a child may read, write and reach: one policy, enforced by bubblewrap, Landlock or Seatbelt.
//!
//! A [`Sandbox`] holds what is the same for a whole run. Entering it gives a [`Session`], which runs
//! commands one after another through a *supervisor*: fanout itself, started again inside the
//! sandbox. The supervisor ends its whole process tree after each command, and as soon as its socket
//! closes, so nothing outlives fanout however fanout dies. `docs/sandbox.md` states the policy.

#![allow(clippy::disallowed_methods, reason = "this is where children start")]

mod base_policy;
mod bash;
mod bubblewrap;
pub mod cli;
mod credentials;
mod environment;
mod hints;
mod home_folder;
pub(crate) mod host;
mod instance;
pub(crate) mod layout;
#[cfg(target_os = "linux")]
mod linux;
mod mode;
mod policy;
pub(crate) mod ports;
mod proxy;
mod python;
mod seatbelt;
mod session;
mod shared;
pub(crate) mod supervisor;
pub(crate) mod temp;
mod trace;
mod trusted;

pub use cli::home::CliFolders;
pub use cli::idle_homes::IdleHomes;
pub use cli::settings::parse as read_settings;
pub use host::{Host, Vars};
pub use layout::{Access, AgentAccess, Layout, Overlay, Place};
pub use session::Session;
pub use shared::Sandbox;
pub use supervisor::record::{end_leftovers, nested};
pub use supervisor::supervise_if_asked;
pub use trace::{Trace, Use};
pub use trusted::run_trusted;
