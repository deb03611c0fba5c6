//! What an agent CLI needs inside the sandbox: its state folders, settings and log-in.
//!
//! This module knows no CLI by name. It works from each CLI's [`Needs`].

pub(crate) mod access;
pub(crate) mod home;
pub(crate) mod idle_homes;
mod keys;
mod login;
mod needs;
mod open_folder;
pub(crate) mod settings;
pub(crate) mod users_files;

pub use needs::{Around, Cloud, Folder, Needs, Variables};
