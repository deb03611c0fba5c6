//! Which of the user's hidden files an agent CLI may read.
//!
//! That is its settings and what they refer to. The rest of its folder holds transcripts from other projects.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::open_folder::matching;
use super::{Needs, settings};
use crate::disk::entries;
use crate::sandbox::credentials::locations;
use crate::sandbox::home_folder::Readable;
use crate::sandbox::host::Host;
use crate::sandbox::layout::real;
use crate::sandbox::policy::Grant;
use crate::sandbox::shared::Shared;

/// How far `@file` imports in instructions are followed.
const MOST_HOPS: usize = 5;

/// Returns the paths to open although they hold secrets or lie in a checkout. Those that are hidden only with the
/// rest of the home folder are added to `in_home`.
pub fn paths(
    needs: &Needs,
    settings: &[Value],
    shared: &Shared,
    host: &Host,
    in_home: &mut Readable,
) -> Vec<PathBuf> {
    let mut own = shared.rules.instructions.clone();
    let mut folders = Vec::new();
    for folder in needs.folders {
        let path = in_home.follow(&folder.written_path(host));
        for name in folder
            .settings
            .iter()
            .copied()
            .chain(settings::neighbours(settings, &path))
        {
            own.extend(matching(&path, &[name]));
        }
        // Without a log-in it is only settings, and plugins there load their dependencies from it.
        if folder.logins.is_empty() && folder.is_private() {
            own.push(path.clone());
        }
        folders.push(path);
    }

    let mut named = Vec::new();
    let base = needs
        .settings_folder()
        .map_or_else(|| host.home(), |folder| folder.path(host));
    for file in settings {
        let values = needs
            .path_settings
            .iter()
            .filter_map(|pointer| file.pointer(pointer));
        for word in values.flat_map(settings::strings).flat_map(words) {
            named.push(in_home.expand(word, &base));
        }
    }
    for file in &own {
        add_imports(file, in_home, MOST_HOPS, &mut named);
    }
    for path in named.iter().filter(|path| path.exists()) {
        in_home.add(path);
        let path = real(path);
        if folders
            .iter()
            .any(|folder| path.starts_with(folder) && path != *folder)
        {
            own.push(path);
        }
    }
    for path in needs.also_reads {
        let path = host.home().join(path);
        in_home.add(&path);
        entries(&path).for_each(|entry| in_home.add_settings(&entry.path()));
    }

    let mut paths = Vec::new();
    for path in own {
        in_home.add_settings(&path);
        // A setting may be a link into a repository of dotfiles, which may be this one.
        let target = real(&path);
        let is_in_checkout = shared
            .layout
            .checkouts()
            .any(|root| target.starts_with(root));
        if !path.is_symlink() || is_in_checkout {
            paths.push(target);
        }
    }
    for path in credentials(needs, host) {
        paths.push(in_home.follow(&path));
    }
    paths.retain(|path| path.exists() && shared.rules.policy.grant(path) == Grant::Hidden);
    paths
}

/// Where the CLI's credentials are, apart from the log-ins that it gets a copy of.
fn credentials(needs: &Needs, host: &Host) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for path in needs.credentials {
        paths.extend(locations::places(host, path));
    }
    for (_, cloud) in needs.clouds_in_use(host) {
        paths.push(host.home().join(cloud.folder));
    }
    for name in locations::POINTERS
        .iter()
        .filter(|name| needs.owns(name, host))
    {
        paths.extend(host.path(name));
    }
    paths
}

/// The parts of a setting that may be paths. A setting may be a path, a command or a template.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text
        .split([' ', '"', '\'', ':'])
        .map(|word| word.trim_end_matches('}'));
    parts
        .chain([text])
        .filter(|word| word.contains('/') && !word.starts_with("//"))
}

fn add_imports(file: &Path, in_home: &Readable, hops: usize, found: &mut Vec<PathBuf>) {
    if hops == 0 || file.extension().is_none_or(|extension| extension != "md") || !file.is_file() {
        return;
    }
    let text = fs::read_to_string(file).unwrap_or_default();
    for name in text
        .split_whitespace()
        .filter_map(|word| word.strip_prefix('@'))
    {
        let import = in_home.expand(name, file.parent().unwrap_or(file));
        if import.is_file() && !found.contains(&import) {
            found.push(import.clone());
            add_imports(&import, in_home, hops - 1, found);
        }
    }
}
