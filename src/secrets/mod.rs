//! Where the user's secrets are, and how to recognize and mask them.

pub(crate) mod known;
pub(crate) mod locations;
pub(crate) mod recognize;
pub(crate) mod settings_files;
