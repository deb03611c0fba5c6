//! A coding CLI's state folders as a sandboxed CLI gets them.
//!
//! A CLI has to write its folder, and that folder also holds hooks that the user later runs outside. So
//! it gets a home of fanout's own, where the user's settings are links to read-only files and the log-in
//! is a copy that is kept in step with the user's. All workers share one, so that the CLI's own locking
//! keeps them from refreshing a token twice; reviewers have another, which no worker can write.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::login::SyncedFile;
use super::open_folder::{OpenFolder, fits};
use super::{Around, Folder, Needs, settings};
use crate::disk::entries;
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
    logins: Vec<SyncedFile>,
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
        let account = folders.iter().fold(Sha256::new(), |hash, folder| {
            hash.chain_update(folder.path(host).as_os_str().as_bytes())
        });
        let account: String = account
            .finalize()
            .iter()
            .take(4)
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let role = if occupant.is_worker {
            "workers"
        } else {
            "reviewers"
        };
        let records =
            all(&shared.layout.state_dir).join(format!("{}-{account}-{role}", occupant.needs.name));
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
            logins: Vec::new(),
            _in_use: Lock(in_use),
        };
        let _lock = home.lock().on("lock", &home.records)?;
        for folder in folders {
            let own = home.fill(folder, host).on("prepare", &home.root)?;
            if !folder.settings.is_empty() {
                let (path, users) = (
                    home.root.join(folder.name_in_home()).join(folder.inner),
                    folder.path(host),
                );
                link_settings(&own, folder, &users, occupant, shared).on("prepare", &path)?;
                home.folders = CliFolders { own: path, users };
            }
        }
        Ok(home)
    }

    /// Carries a refreshed log-in to the side that does not have it yet.
    pub fn sync_logins(&self) {
        let synced = self
            .lock()
            .and_then(|_lock| self.logins.iter().try_for_each(SyncedFile::sync));
        if let Err(error) = synced {
            tracing::warn!(
                "cannot keep the log-in in {} in step with yours: {error}",
                self.root.display()
            );
        }
    }

    /// The keys in the log-ins, with their names.
    pub fn login_keys(&self) -> Vec<(String, String)> {
        self.logins.iter().flat_map(SyncedFile::keys).collect()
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
        let (users, around) = (
            folder.path(host),
            host.folder(folder.variable, folder.default),
        );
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
            SyncedFile::new(seed, own.fd.try_clone()?, &self.records).seed()?;
        }
        for login in folder.logins {
            let synced = SyncedFile::new(users.join(login), own.fd.try_clone()?, &self.records);
            synced.sync()?;
            self.logins.push(synced);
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
    let mut copied = folder.logins.to_vec();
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
