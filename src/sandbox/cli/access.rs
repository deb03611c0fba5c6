//! What an agent CLI gets that other children do not.

use std::path::PathBuf;

use serde_json::Value;

use super::home::{CliFolders, CliHome, Occupant};
use super::{Needs, Variables, keys, settings};
use crate::disk::entries;
use crate::process::error::Error;
use crate::sandbox::host::{Host, Vars};
use crate::sandbox::layout::{Access, AgentAccess, real};
use crate::sandbox::mode::Mode;
use crate::sandbox::policy::Grant;
use crate::sandbox::shared::Shared;
use crate::secrets::locations;

pub struct CliAccess {
    pub needs: &'static Needs,
    /// Its keys, and the variables in its own files. They replace no other variable.
    defaults: Vars,
    grants: Vec<(PathBuf, Grant)>,
    /// None if the CLI works in the user's own folder.
    home: Option<CliHome>,
}

impl CliAccess {
    /// None for a child that is not an agent CLI.
    pub fn prepare(access: &Access, shared: &Shared) -> Result<Option<Self>, Error> {
        let Some(
            agent @ &AgentAccess {
                cli: Some(needs), ..
            },
        ) = access.agent.as_ref()
        else {
            return Ok(None);
        };
        let mut host = shared.host.with(&agent.env);
        shared.learn(keys::of(needs, &host));

        let mut from_files = settings::variables(needs, &host);
        from_files.retain(|name, _| !host.vars.contains_key(name));
        host.vars.extend(from_files.clone());
        let mut defaults = match needs.variables {
            Variables::InEnvFile => from_files,
            Variables::InSettings(_) | Variables::None => Vars::new(),
        };
        // If they cannot be read, the CLI will say why.
        let settings = settings::read(needs, &host).unwrap_or_default();
        defaults.extend(own_keys(needs, &settings, shared, &host));

        let mut grants = Vec::new();
        for path in readable(needs, shared, &host) {
            grants.push((path, Grant::Read));
        }
        let is_seatbelt = matches!(shared.mode, Mode::Seatbelt);
        if is_seatbelt {
            grants.push((host.home().join("Library/Keychains"), Grant::Write));
        }
        let mut home = None;
        if matches!(shared.mode, Mode::Bubblewrap(_) | Mode::Landlock) || agent.settings.is_some() {
            let occupant = Occupant {
                needs,
                is_worker: access.write_tree,
                users_settings: &settings,
                own_settings: agent.settings.as_deref(),
            };
            let prepared = CliHome::prepare(&occupant, shared, &host)?;
            grants.push((prepared.root.clone(), Grant::Write));
            home = Some(prepared);
        } else if is_seatbelt {
            grants.extend(in_users_folders(needs, &host));
        }
        Ok(Some(Self {
            needs,
            defaults,
            grants,
            home,
        }))
    }

    /// These come on top of the run's policy.
    pub fn grants(&self) -> &[(PathBuf, Grant)] {
        &self.grants
    }

    /// Call this last, when `vars` holds everything else that the child gets.
    pub fn add_vars(&self, vars: &mut Vars) {
        for (name, value) in &self.defaults {
            vars.entry(name.clone()).or_insert_with(|| value.clone());
        }
        if let Some(home) = &self.home {
            vars.extend(home.vars.clone());
        }
    }

    pub fn folders(&self) -> Option<CliFolders> {
        self.home.as_ref().map(|home| home.folders.clone())
    }

    /// Copies a refreshed log-in to whichever side lacks it, and masks its tokens from now on.
    pub fn sync_logins(&self, shared: &Shared) {
        if let Some(home) = &self.home {
            home.sync_logins();
            shared.learn(home.login_keys());
        }
    }
}

/// The secret variables that belong to this CLI.
fn own_keys(needs: &Needs, settings: &[Value], shared: &Shared, host: &Host) -> Vars {
    let mut keys = Vars::new();
    for name in shared.inherited.withheld() {
        let is_own = needs.owns(name, host) || settings::name_as_key(needs, settings, name);
        if is_own && let Some(value) = host.var(name) {
            keys.insert(name.into(), value.to_owned());
        }
    }
    keys
}

/// The hidden paths that this CLI may read.
fn readable(needs: &Needs, shared: &Shared, host: &Host) -> Vec<PathBuf> {
    let mut paths = shared.rules.instructions.clone();
    paths.extend(needs.folders.iter().map(|folder| folder.path(host)));
    for cloud in needs.clouds_in_use(host) {
        paths.push(host.home().join(cloud.folder));
    }
    for name in locations::POINTERS {
        if needs.owns(name, host) {
            paths.extend(host.path(name));
        }
    }
    // Settings may be links into a repository of dotfiles, which may be this one.
    if let Some(folder) = needs.settings_folder() {
        for link in entries(&folder.path(host)).filter(|entry| entry.path().is_symlink()) {
            let target = real(&link.path());
            if shared
                .layout
                .checkouts()
                .any(|root| target.starts_with(root))
            {
                paths.push(target);
            }
        }
    }
    paths.retain(|path| shared.rules.policy.grant(&real(path)) == Grant::Hidden);
    paths
}

/// On macOS the Keychain stores a log-in under its folder's path, so the folder cannot move. It need not:
/// Seatbelt can protect a name that does not exist yet.
fn in_users_folders(needs: &Needs, host: &Host) -> Vec<(PathBuf, Grant)> {
    let mut grants = Vec::new();
    for folder in needs.folders {
        let path = folder.path(host);
        grants.extend(folder.seed_paths(host).map(|seed| (seed, Grant::Read)));
        grants.extend(
            folder
                .settings
                .iter()
                .map(|name| (path.join(name), Grant::Read)),
        );
        grants.push((path.with_added_extension("lock"), Grant::Write));
        grants.push((path, Grant::Write));
    }
    grants
}
