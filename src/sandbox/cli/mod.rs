//! What an agent CLI needs inside the sandbox: its state folders, settings and log-in.
//!
//! This module knows no CLI by name. It works from each CLI's [`Needs`].

pub(crate) mod access;
pub(crate) mod home;
pub(crate) mod idle_homes;
mod keys;
mod login;
mod login_merge;
mod needs;
mod open_folder;
mod readable;
mod renewal;
pub(crate) mod settings;
mod user_setup;
pub(crate) mod users_files;

pub use access::{CliAccess, CliRun};
pub use needs::{Around, Cloud, Folder, Login, Needs, Renewal, Variables};
pub use user_setup::UserSetup;
