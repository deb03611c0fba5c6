//! What the user's own CLI folders hold, over all CLIs.

use std::path::PathBuf;

use super::{Needs, keys};
use crate::sandbox::credentials::locations;
use crate::sandbox::host::Host;

/// The folders and files that may hold a log-in or a key. Some may not exist.
pub fn stores(clis: &[&Needs], host: &Host) -> Vec<PathBuf> {
    let mut stores = Vec::new();
    for folder in clis.iter().flat_map(|cli| cli.folders) {
        if folder.is_private() {
            stores.extend(folder.seed_paths(host));
            stores.push(folder.path(host));
        }
    }
    for path in clis.iter().flat_map(|cli| cli.credentials) {
        stores.extend(locations::places(host, path));
    }
    stores
}

/// The instruction files in those folders, which every CLI may read.
pub fn instructions(clis: &[&Needs], host: &Host) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for folder in clis.iter().filter_map(|cli| cli.settings_folder()) {
        let folder = folder.path(host);
        let names = clis.iter().flat_map(|cli| cli.instructions);
        paths.extend(names.map(|name| folder.join(name)));
    }
    paths.sort();
    paths.dedup();
    paths.retain(|path| path.exists() && !path.is_symlink());
    paths
}

/// The names and values that may be keys.
pub fn keys(clis: &[&Needs], host: &Host) -> Vec<(String, String)> {
    clis.iter().flat_map(|cli| keys::of(cli, host)).collect()
}
