//! Where the user's credentials are on disk, so that the policy can hide them.

pub(super) mod locations;
pub(super) mod settings_files;
