//! A coding CLI's state folders as a sandboxed CLI gets them.
//!
//! A CLI has to write its folder, and that folder also holds hooks that the user later runs outside. So
//! it gets a home of fanout's own, where the user's settings are links to read-only files and the log-in
//! is a copy that is kept in step with the user's. All workers share one, so that the CLI's own locking
//! keeps them from refreshing a token twice; reviewers have another, which no worker can write.
//!
//! Children are changing this home while fanout works in it, so it is reached only through open
//! folders, and no link in it is followed.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Dir, Mode, OFlags, mkdirat, openat, readlinkat, renameat, symlinkat};
use sha2::{Digest, Sha256};

use super::cli_settings;
use super::clis::{self, Folder};
use super::error::{Doing, Error};
use super::host::{Host, Vars};
use super::layout::{Access, Layout};
use super::login::{Twin, staged};
use crate::disk;
use crate::disk::entries;
use crate::model::Cli;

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
    /// Beside `root`, where no child can write.
    records: PathBuf,
    logins: Vec<Twin>,
    _in_use: Lock,
}

impl CliHome {
    pub fn prepare(cli: Cli, access: &Access, layout: &Layout, host: &Host) -> Result<Self, Error> {
        let folders = clis::needs(cli).folders;
        // Two agents of one kind may be set up with two accounts.
        let account = folders
            .iter()
            .fold(Sha256::new(), |hash, folder| hash.chain_update(folder.path(host).as_os_str().as_bytes()));
        let account: String = account.finalize().iter().take(4).map(|byte| format!("{byte:02x}")).collect();
        let role = if access.write_tree { "workers" } else { "reviewers" };
        let records = all(&layout.state_dir).join(format!("{}-{account}-{role}", cli.name()));
        let root = records.join(ROOT);
        DirBuilder::new().recursive(true).mode(0o700).create(&root).on("create", &root)?;
        let in_use = fs::File::create(records.join(IN_USE)).on("lock", &records)?;
        in_use.lock_shared().on("lock", &records)?;
        let mut home = Self { root, vars: Vars::new(), records, logins: Vec::new(), _in_use: Lock(in_use) };
        let _lock = home.lock().on("lock", &home.records)?;
        for folder in folders {
            home.fill(folder, access.cli_settings(), host).on("prepare", &home.root)?;
        }
        Ok(home)
    }

    /// Carries a refreshed log-in to the side that does not have it yet.
    pub fn sync_logins(&self) {
        let synced = self.lock().and_then(|_lock| self.logins.iter().try_for_each(Twin::sync));
        if let Err(error) = synced {
            tracing::warn!("cannot keep the log-in in {} in step with yours: {error}", self.root.display());
        }
    }

    /// The names and values in the log-ins.
    pub fn login_values(&self) -> Vec<(String, String)> {
        self.logins.iter().flat_map(Twin::values).collect()
    }

    /// One lock for all homes, since several lead to the same log-in.
    fn lock(&self) -> io::Result<Lock> {
        let file = fs::File::create(self.records.with_file_name("lock"))?;
        file.lock().map(|()| Lock(file))
    }

    fn fill(&mut self, folder: &Folder, settings: Option<&str>, host: &Host) -> io::Result<()> {
        let name = folder.name_in_home();
        self.vars.insert(folder.variable.into(), self.root.join(&name).into());
        let outer = self.open(&fs::File::open(&self.root)?.into(), &name)?;
        let users = folder.path(host);
        // The CLI's commands inherit the variable, and their own settings and data lie beside the CLI's.
        if matches!(folder.variable, "XDG_CONFIG_HOME" | "XDG_DATA_HOME") {
            for entry in entries(&host.folder(folder.variable, folder.default)) {
                if entry.file_name() != folder.inner && entry.file_name() != "pnpm" {
                    self.link(&outer, &entry.file_name(), &entry.path())?;
                }
            }
        }
        for name in folder.beside {
            self.link(&outer, name.as_ref(), &host.folder(folder.variable, folder.default).join(name))?;
        }
        let own = if folder.inner.is_empty() { outer } else { self.open(&outer, folder.inner)? };

        for name in folder.setting_names(host) {
            match settings.filter(|_| name == cli_settings::FILE) {
                Some(text) => self.write(&own, &name, text)?,
                None => self.link(&own, &name, &users.join(&name))?,
            }
        }
        self.forget(&own, folder.memory)?;
        for seed in folder.seed_paths(host) {
            Twin::new(seed, own.try_clone()?, &self.records).seed()?;
        }
        for login in folder.logins {
            let twin = Twin::new(users.join(login), own.try_clone()?, &self.records);
            twin.sync()?;
            self.logins.push(twin);
        }
        Ok(())
    }

    /// Makes `name` a link to `source`, or nothing if there is no `source`, whatever a child left there.
    fn link(&self, folder: &OwnedFd, name: &OsStr, source: &Path) -> io::Result<()> {
        let is_linked =
            readlinkat(folder, name, []).is_ok_and(|to| to.as_bytes() == source.as_os_str().as_bytes());
        if !is_linked {
            self.discard(folder, name)?;
            if source.exists() {
                symlinkat(source, folder, name)?;
            }
        }
        Ok(())
    }

    /// In one step, since another run may be about to read the file.
    fn write(&self, folder: &OwnedFd, name: &OsStr, text: &str) -> io::Result<()> {
        let file = staged(text.as_bytes(), &self.root)?;
        let replace = || Ok(renameat(CWD, file.path(), folder, name)?);
        replace().or_else(|_: io::Error| self.discard(folder, name).and_then(|()| replace()))
    }

    /// Discards what lies at `steps`: one agent's notes must not instruct the next.
    fn forget(&self, folder: &OwnedFd, steps: &[&str]) -> io::Result<()> {
        let Some((step, rest)) = steps.split_first() else { return Ok(()) };
        for entry in Dir::read_from(folder)?.collect::<Result<Vec<_>, _>>()? {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." || (name != *step && *step != "*") {
                continue;
            }
            if rest.is_empty() {
                self.discard(folder, name)?;
            } else if let Ok(inner) = enter(folder, name) {
                self.forget(&inner, rest)?;
            }
        }
        Ok(())
    }

    fn open(&self, parent: &OwnedFd, name: &str) -> io::Result<OwnedFd> {
        let open = || enter(parent, name.as_ref());
        open().or_else(|_| {
            self.discard(parent, name.as_ref())?;
            mkdirat(parent, name, Mode::RWXU)?;
            open()
        })
    }

    fn discard(&self, folder: &OwnedFd, name: &OsStr) -> io::Result<()> {
        let bin = self.records.join("discarded");
        match renameat(folder, name, CWD, &bin) {
            Err(rustix::io::Errno::NOENT) => Ok(()),
            moved => disk::remove(&bin).and(moved.map_err(Into::into)),
        }
    }
}

fn enter(parent: &OwnedFd, name: &OsStr) -> io::Result<OwnedFd> {
    Ok(openat(parent, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?)
}

/// Unlocks by a call, since a child that is just being forked may share the open file.
pub struct Lock(pub fs::File);

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
