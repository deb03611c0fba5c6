//! The one way to start a child: environment, sandbox, deadline, log, killing the tree.
//!
//! A [`Sandbox`] holds what is the same for a whole run. Entering it gives a [`Session`], which runs
//! commands one after another through a *supervisor*: fanout itself, started again inside the
//! sandbox. The supervisor ends its whole process tree after each command, and as soon as its socket
//! closes, so nothing outlives fanout however fanout dies. `docs/sandbox.md` states the policy.

#![allow(clippy::disallowed_methods, reason = "this module is where children start")]

mod admission;
mod awake;
mod bubblewrap;
mod caches;
mod cell;
mod cli_home;
mod cli_keys;
mod cli_settings;
mod clis;
mod credentials;
mod environment;
mod error;
mod hints;
mod host;
mod idle_homes;
mod job;
mod layout;
mod link;
#[cfg(target_os = "linux")]
mod linux;
mod log;
mod login;
mod mixed;
mod mode;
mod negation;
mod open_folder;
mod output;
mod policy;
mod ports;
mod python;
mod record;
mod rules;
mod sandbox;
mod seatbelt;
mod secrecy;
mod secrets;
mod session;
mod shell;
mod source;
mod supervisor;
mod temp;
mod tree;
mod trusted;
mod watch;
mod wire;

pub use awake::{Awake, keep_awake};
pub use cli_home::CliFolders;
pub use cli_settings::parse as read_settings;
pub use error::Error;
pub use host::Host;
pub use idle_homes::IdleHomes;
pub use job::{Ending, Finished, Job, OnLine, Program};
pub use layout::{Access, AgentAccess, Caches, Layout, Place};
pub use record::{end_leftovers, nested};
pub use sandbox::Sandbox;
pub use session::Session;
pub use supervisor::supervise_if_asked;
pub use tree::end_family;
pub use trusted::run_trusted;
