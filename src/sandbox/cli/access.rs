//! What a coding CLI may reach that other children may not.

use std::path::PathBuf;

use serde_json::Value;

use super::home::CliHome;
use super::needs;
use crate::disk::entries;
use crate::model::Cli;
use crate::process::error::Error;
use crate::sandbox::host::Host;
use crate::sandbox::layout::{Access, real};
use crate::sandbox::mode::Mode;
use crate::sandbox::policy::Grant;
use crate::sandbox::shared::Shared;
use crate::secrets::locations;

/// Adds what `cli` needs with these `settings` to `grants`, and returns its home where it gets one.
pub fn admit(
    cli: Cli,
    access: &Access,
    settings: &[Value],
    shared: &Shared,
    host: &Host,
    grants: &mut Vec<(PathBuf, Grant)>,
) -> Result<Option<CliHome>, Error> {
    let needs = needs::needs(cli);
    let mut readable: Vec<_> = needs
        .folders
        .iter()
        .map(|folder| folder.path(host))
        .collect();
    readable.extend(
        needs
            .clouds_in_use(host)
            .map(|cloud| host.home().join(cloud.folder)),
    );
    let pointers = locations::POINTERS
        .iter()
        .filter(|name| needs.owns(name, host));
    readable.extend(pointers.filter_map(|name| host.path(name)));
    readable.extend(shared.rules.instructions.iter().cloned());
    // Settings may be links into a repository of dotfiles, which may be this one.
    let linked = needs
        .settings_folder()
        .into_iter()
        .flat_map(|folder| entries(&folder.path(host)));
    let targets = linked
        .filter(|entry| entry.path().is_symlink())
        .map(|entry| real(&entry.path()));
    readable.extend(targets.filter(|target| {
        shared
            .layout
            .checkouts()
            .any(|root| target.starts_with(root))
    }));
    readable.retain(|path| shared.rules.policy.grant(&real(path)) == Grant::Hidden);
    grants.extend(readable.into_iter().map(|path| (path, Grant::Read)));
    let is_seatbelt = matches!(shared.mode, Mode::Seatbelt);
    grants.extend(is_seatbelt.then(|| (host.home().join("Library/Keychains"), Grant::Write)));

    if matches!(shared.mode, Mode::Bubblewrap(_) | Mode::Landlock)
        || access.cli_settings().is_some()
    {
        let home = CliHome::prepare(cli, access, settings, shared, host)?;
        grants.push((home.root.clone(), Grant::Write));
        return Ok(Some(home));
    }
    // The Keychain files a log-in under its folder's path, so the folder cannot move. Seatbelt can
    // guard a name that does not exist yet, so it need not.
    for folder in needs.folders.iter().filter(|_| is_seatbelt) {
        let path = folder.path(host);
        grants.extend(folder.seed_paths(host).map(|seed| (seed, Grant::Read)));
        grants.extend(
            folder
                .settings
                .iter()
                .map(|name| (path.join(name), Grant::Read)),
        );
        grants.extend([
            (path.with_added_extension("lock"), Grant::Write),
            (path, Grant::Write),
        ]);
    }
    Ok(None)
}
