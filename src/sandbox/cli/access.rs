//! What an agent CLI gets that other children do not.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;

use super::home::{self, CliFolders, CliHome, Occupant};
use super::renewal::Renewer;
use super::{Needs, Variables, keys, readable, settings};
use crate::process::error::Error;
use crate::sandbox::home_folder::Readable;
use crate::sandbox::host::{Host, Vars};
use crate::sandbox::layout::Access;
use crate::sandbox::mode::Mode;
use crate::sandbox::policy::Grant;
use crate::sandbox::shared::Shared;

/// One run of an agent CLI.
#[derive(Clone, Debug)]
pub struct CliRun {
    pub needs: &'static Needs,
    /// Replaces the user's main settings file, for a CLI that can be configured in no other way. All
    /// workers of a CLI share one file, and so do all its reviewers.
    pub settings: Option<String>,
    /// A key variable that the CLI must not get, because it would bill another account.
    pub unused_key: Option<&'static str>,
    /// Makes the CLI refresh its log-in. See [`super::Renewal`].
    pub renew_command: Option<Vec<OsString>>,
}

impl CliRun {
    pub fn new(needs: &'static Needs) -> Self {
        Self {
            needs,
            settings: None,
            unused_key: None,
            renew_command: None,
        }
    }
}

pub struct CliAccess {
    pub needs: &'static Needs,
    /// Its keys, and the variables in its own files. They replace no other variable.
    defaults: Vars,
    unused_key: Option<&'static str>,
    grants: Vec<(PathBuf, Grant)>,
    /// None if the CLI works in the user's own folder.
    home: Option<CliHome>,
    renewer: Option<Renewer>,
    renewing: Mutex<Option<JoinHandle<()>>>,
    had_expired_login: AtomicBool,
}

impl CliAccess {
    /// None for a child that is not an agent CLI.
    pub(crate) fn prepare(
        access: &Access,
        shared: &Shared,
        in_home: &mut Readable,
    ) -> Result<Option<Self>, Error> {
        let Some(agent) = &access.agent else {
            return Ok(None);
        };
        let Some(run) = &agent.cli else {
            return Ok(None);
        };
        let needs = run.needs;
        let setup = shared.user_setup(needs, &agent.env);
        let host = &setup.host;
        shared.learn(keys::of(needs, host));

        // If they cannot be read, the CLI will say why.
        let settings = setup.settings_files().unwrap_or_default();
        let mut defaults = own_keys(needs, &settings, shared, host);
        if matches!(needs.variables, Variables::InEnvFile) {
            defaults.extend(setup.from_files.clone());
        }

        let mut grants = Vec::new();
        for path in readable::paths(needs, &settings, shared, host, in_home) {
            grants.push((path, Grant::Read));
        }
        let is_seatbelt = matches!(shared.mode, Mode::Seatbelt);
        if is_seatbelt {
            grants.push((host.home().join("Library/Keychains"), Grant::Write));
        }
        let mut home = None;
        if matches!(shared.mode, Mode::Bubblewrap(_) | Mode::Landlock) || run.settings.is_some() {
            let occupant = Occupant {
                needs,
                is_worker: access.write_tree,
                users_settings: &settings,
                own_settings: run.settings.as_deref(),
            };
            let prepared = CliHome::prepare(&occupant, shared, host)?;
            grants.push((prepared.root.clone(), Grant::Write));
            home = Some(prepared);
        } else if is_seatbelt {
            grants.extend(in_users_folders(needs, host));
        }
        let mut renewer = None;
        if let (Some(home), Some(argv)) = (&home, &run.renew_command) {
            let mut vars = shared.host.with(&agent.env).vars;
            vars.retain(|name, _| name.to_str() != run.unused_key);
            renewer = Some(Renewer {
                argv: argv.clone(),
                vars,
                dir: home::all(&shared.layout.state_dir),
                name: home.account.clone(),
            });
        }
        let access = Self {
            needs,
            defaults,
            unused_key: run.unused_key,
            grants,
            home,
            renewer,
            renewing: Mutex::default(),
            had_expired_login: AtomicBool::new(false),
        };
        if let Some((renewer, expiry)) = access.due_renewal() {
            renewer.renew(expiry);
        }
        Ok(Some(access))
    }

    /// These come on top of the run's policy.
    pub(crate) fn grants(&self) -> &[(PathBuf, Grant)] {
        &self.grants
    }

    /// Call this last, when `vars` holds everything else that the child gets.
    pub(crate) fn add_vars(&self, vars: &mut Vars) {
        for (name, value) in &self.defaults {
            vars.entry(name.clone()).or_insert_with(|| value.clone());
        }
        if let Some(name) = self.unused_key {
            vars.remove(OsStr::new(name));
        }
        if let Some(home) = &self.home {
            vars.extend(home.vars.clone());
        }
    }

    /// None if the CLI works in the user's own folder.
    pub fn folders(&self) -> Option<CliFolders> {
        self.home.as_ref().map(|home| home.folders.clone())
    }

    /// Whether the CLI was at any time left with an expired log-in that can still be renewed, as after
    /// the machine has slept.
    pub fn had_expired_login(&self) -> bool {
        self.had_expired_login.load(Ordering::Relaxed)
    }

    /// Copies a refreshed log-in to whichever side lacks it, and masks its tokens from now on.
    pub(crate) fn sync_logins(&self, shared: &Shared) {
        let Some(home) = &self.home else { return };
        if let Some((renewer, expiry)) = self.due_renewal() {
            self.had_expired_login
                .fetch_or(expiry <= Timestamp::now(), Ordering::Relaxed);
            let mut renewing = self.renewing.lock();
            if renewing.as_ref().is_none_or(JoinHandle::is_finished) {
                let renewer = renewer.clone();
                *renewing = thread::Builder::new()
                    .spawn(move || renewer.renew(expiry))
                    .ok();
            }
        }
        shared.learn(home.login_keys());
        home.sync_logins();
    }

    fn due_renewal(&self) -> Option<(&Renewer, Timestamp)> {
        let renewer = self.renewer.as_ref()?;
        let (renewal, expiry) = self.home.as_ref()?.renewable_login()?;
        let due = expiry.checked_sub(renewal.margin).ok()?;
        (due <= Timestamp::now()).then_some((renewer, expiry))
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
