//! The plan that `init` writes. It also gives the settings for contracts that run without a plan.

use std::path::Path;

use crate::toolchains::Proposal;

/// `folder` is where the contracts will be.
pub fn starter_plan(root: &Path, folder: &str) -> String {
    let toolchain = Proposal::for_project(root);
    // The time keeps this plan apart from those that ran here before it.
    let name = jiff::ZonedDateTime::now()
        .strftime("work-%Y-%m-%d-%H%M")
        .to_string();
    include_str!("starter.toml")
        .replace("@NAME@", &name)
        .replace("@CONTRACTS@", folder)
        .replace("@SETUP@", &setting("setup", toolchain.setup, "npm ci"))
        .replace("@CHECKS@", &setting("checks", toolchain.test, "make test"))
}

fn setting(key: &str, command: Option<&str>, example: &str) -> String {
    match command {
        Some(command) => format!("{key} = [\"{command}\"]"),
        None => format!("# {key} = [\"{example}\"]"),
    }
}
