//! An agent CLI's state folders, as a sandboxed CLI gets them.
//!
//! A CLI must be able to write its folder, but that folder also holds hooks that the user later runs outside
//! the sandbox. So the CLI gets a home that fanout makes. The user's settings are links to read-only files
//! there, and the log-in is a copy that is kept up to date. All workers share one home, so that the CLI's own
//! locks work between them. Reviewers have another, which no worker can write.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::login::CopiedFile;
use super::open_folder::{OpenFolder, fits};
use super::{Around, Folder, Login, Needs, Renewal, settings};
use crate::disk::entries;
use crate::model::text::digest;
use crate::process::error::{Doing, Error};
use crate::sandbox::host::{Host, Vars};
use crate::sandbox::layout::real;
use crate::sandbox::shared::Shared;

/// In a home's folder of records: the home itself, and a lock that its sessions share.
pub const ROOT: &str = "home";
pub const IN_USE: &str = "in-use";

/// The folder of all such homes, which is hidden from every child but for its own.
pub fn all(state_dir: &Path) -> PathBuf {
    state_dir.join("agents")
}

pub struct CliHome {
    /// Writable for the CLI.
    pub root: PathBuf,
    pub vars: Vars,
    pub folders: CliFolders,
    /// Beside `root`, where no child can write.
    records: PathBuf,
    /// Names the CLI and the user's folders that this home stands for.
    pub account: String,
    logins: Vec<(&'static Login, CopiedFile)>,
    _in_use: Lock,
}

/// Where a CLI's settings are.
#[derive(Clone, Default)]
pub struct CliFolders {
    /// In fanout's home for it.
    pub own: PathBuf,
    pub users: PathBuf,
}

/// Who a home is prepared for.
pub struct Occupant<'a> {
    pub needs: &'a Needs,
    pub is_worker: bool,
    pub users_settings: &'a [Value],
    /// Replaces the user's main settings file.
    pub own_settings: Option<&'a str>,
}

impl CliHome {
    pub fn prepare(occupant: &Occupant, shared: &Shared, host: &Host) -> Result<Self, Error> {
        let folders = occupant.needs.folders;
        // Two agents of one kind may be set up with two accounts.
        let mut paths = Vec::new();
        for folder in folders {
            paths.extend(folder.path(host).as_os_str().as_bytes());
        }
        let account = format!("{}-{}", occupant.needs.name, digest(paths, 8));
        let role = if occupant.is_worker {
            "workers"
        } else {
            "reviewers"
        };
        let records = all(&shared.layout.state_dir).join(format!("{account}-{role}"));
        let root = records.join(ROOT);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&root)
            .on("create", &root)?;
        let in_use = fs::File::create(records.join(IN_USE)).on("lock", &records)?;
        in_use.lock_shared().on("lock", &records)?;
        let mut home = Self {
            folders: CliFolders::default(),
            root,
            vars: Vars::new(),
            records,
            account,
            logins: Vec::new(),
            _in_use: Lock(in_use),
        };
        let _lock = home.lock().on("lock", &home.records)?;
        for folder in folders {
            let own = home.fill(folder, host).on("prepare", &home.root)?;
            if !folder.settings.is_empty() {
                let path = home.root.join(folder.name_in_home()).join(folder.inner);
                let users = folder.path(host);
                link_settings(&own, folder, &users, occupant, shared).on("prepare", &path)?;
                home.folders = CliFolders { own: path, users };
            }
        }
        Ok(home)
    }

    /// Carries a refreshed log-in to the side that does not have it yet.
    pub fn sync_logins(&self) {
        let synced = self.lock().and_then(|_lock| {
            self.logins
                .iter()
                .try_for_each(|(login, file)| file.sync(login))
        });
        if let Err(error) = synced {
            tracing::warn!(
                "cannot keep the log-in in {} in step with yours: {error}",
                self.root.display()
            );
        }
    }

    /// The keys in the log-ins, with their names.
    pub fn login_keys(&self) -> Vec<(String, String)> {
        self.logins
            .iter()
            .flat_map(|(_, file)| file.keys())
            .collect()
    }

    /// The user's log-in that needs renewing from outside, and when it expires.
    pub fn renewable_login(&self) -> Option<(&'static Renewal, jiff::Timestamp)> {
        self.logins.iter().find_map(|(login, file)| {
            let renewal = login.renewal.as_ref()?;
            Some((renewal, renewal.expiry_in(&file.users_json())?))
        })
    }

    /// One lock for all homes, since several lead to the same log-in.
    fn lock(&self) -> io::Result<Lock> {
        let file = fs::File::create(self.records.with_file_name("lock"))?;
        file.lock().map(|()| Lock(file))
    }

    /// All but the settings.
    fn fill(&mut self, folder: &Folder, host: &Host) -> io::Result<OpenFolder> {
        let name = folder.name_in_home();
        self.vars
            .insert(folder.variable.into(), self.root.join(&name).into());
        let outer = OpenFolder::new(&self.root, self.records.join("discarded"))?
            .subfolder(name.as_ref())?;
        let users = folder.path(host);
        let around = host.folder(folder.variable, folder.default);
        match folder.around {
            Around::Nothing => {}
            Around::Home => outer.mirror(&around, |name| name != folder.inner, |path| path)?,
            Around::OtherTools => {
                let mut others = entries(&around).filter(|entry| {
                    ![folder.inner, "pnpm"]
                        .iter()
                        .any(|own| entry.file_name() == *own)
                });
                others.try_for_each(|entry| outer.link(&entry.file_name(), &entry.path()))?;
            }
        }
        let own = if folder.inner.is_empty() {
            outer
        } else {
            outer.subfolder(folder.inner.as_ref())?
        };
        folder
            .discarded
            .iter()
            .try_for_each(|path| own.discard_all(path))?;
        for seed in folder.seed_paths(host) {
            CopiedFile::new(seed, own.fd.try_clone()?, &self.records).seed()?;
        }
        for login in folder.logins {
            let file = CopiedFile::new(users.join(login.file), own.fd.try_clone()?, &self.records);
            file.sync(login)?;
            self.logins.push((login, file));
        }
        Ok(own)
    }
}

fn link_settings(
    own: &OpenFolder,
    folder: &Folder,
    users: &Path,
    occupant: &Occupant,
    shared: &Shared,
) -> io::Result<()> {
    let named = settings::neighbours(occupant.users_settings, users);
    let mut copied = Vec::from_iter(folder.logins.iter().map(|login| login.file));
    if let Some(text) = occupant.own_settings
        && let Some(file) = occupant.needs.main_settings.first()
    {
        own.write(file.as_ref(), text)?;
        copied.push(file);
    }
    let is_among =
        |name: &OsStr, patterns: &[&str]| patterns.iter().any(|pattern| fits(name, pattern));
    let is_linked = |name: &OsStr| {
        (is_among(name, folder.settings) || is_among(name, &named)) && !is_among(name, &copied)
    };
    // Where the worktree takes the checkout's place, a link into the checkout would lead to a worker's files.
    own.mirror(users, is_linked, |path| shared.view(&real(&path)))
}

/// Unlocks by a call, since a child that is just being forked may share the open file.
pub struct Lock(pub fs::File);

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
