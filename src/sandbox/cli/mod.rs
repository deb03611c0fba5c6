//! What a coding CLI needs inside the sandbox: its state folders, settings and log-in.

pub(crate) mod access;
pub(crate) mod home;
pub(crate) mod idle_homes;
pub(crate) mod keys;
mod login;
pub(crate) mod needs;
mod open_folder;
pub(crate) mod settings;
