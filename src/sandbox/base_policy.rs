//! The part of the policy that is the same for every session of a run.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::cli::{home, users_files};
use super::home_folder::{Links, Readable};
use super::host::{Host, Vars};
use super::layout::{Layout, real};
use super::policy::{Grant, Policy};
use super::proxy;
use super::temp::SHARED;
use crate::disk::entries;
use crate::model::text::digest;
use crate::model::{SandboxMode, SandboxSettings};
use crate::process::error::{Doing, Error};
use crate::sandbox::credentials::locations::{self, setting};
use crate::sandbox::credentials::settings_files::{self, Mixed, StandIn};
use crate::secrets::known::Secrets;

pub struct BasePolicy {
    pub policy: Policy,
    /// The symlinks in the home folder that lead to readable paths.
    pub links: Links,
    /// What is hidden for the secrets in it, the repository apart.
    pub stores: Vec<PathBuf>,
    /// Hidden, but not from coding CLIs.
    pub instructions: Vec<PathBuf>,
    /// Point tools at copies of their hidden settings, without the credentials.
    pub stand_ins: Vars,
    /// The copies that no variable can point at, by the file that each stands for.
    pub copies: BTreeMap<PathBuf, PathBuf>,
    /// The values seen on the way.
    pub secrets: Secrets,
}

impl BasePolicy {
    pub fn new(
        settings: &SandboxSettings,
        mode: SandboxMode,
        layout: &Layout,
        host: &Host,
    ) -> Result<Self, Error> {
        let mut rules = Self {
            policy: Policy::default(),
            links: Links::new(),
            stores: settings.hide.clone(),
            instructions: Vec::new(),
            stand_ins: Vars::new(),
            copies: BTreeMap::new(),
            secrets: host.secrets(),
        };
        let writable: Vec<_> = settings.write.iter().map(|path| real(path)).collect();
        let readable: Vec<_> = settings.read.iter().map(|path| real(path)).collect();
        let is_opened = |path: &Path| {
            writable
                .iter()
                .chain(&readable)
                .any(|opened| *opened == real(path))
        };
        let is_hidden = |path: &Path| {
            settings
                .hide
                .iter()
                .any(|hidden| path.starts_with(real(hidden)))
        };

        for path in locations::stores(host)
            .into_iter()
            .chain(users_files::stores(&layout.clis, host))
            .filter(|path| path.exists())
        {
            rules.policy.set(&path, Grant::Hidden);
            rules.stores.push(path);
        }
        rules.instructions = users_files::instructions(&layout.clis, host);
        rules.instructions.retain(|path| !is_hidden(path));
        // Some tools install their programs beside their credentials.
        for folder in host
            .search_path()
            .filter(|folder| !rules.stores.contains(folder))
        {
            if rules.policy.grant(&real(&folder)) == Grant::Hidden {
                rules.policy.set(&folder, Grant::Read);
            }
        }
        let homes = home::all(&layout.state_dir);
        fs::create_dir_all(&homes).on("create", &homes)?;
        rules.policy.set(&homes, Grant::Hidden);
        rules.learn(users_files::keys(&layout.clis, host));
        for file in settings_files::files(host, &settings.env) {
            rules.learn(file.settings());
            if mode != SandboxMode::Off && !is_opened(&file.path) {
                rules.replace(&file, layout)?;
            }
        }
        rules.cover_repository(layout, &host.home());
        rules.cover_home(settings, layout, host);
        for path in readable.iter().filter(|path| !layout.is_fanouts(path)) {
            rules.policy.set(path, Grant::Read);
        }
        for path in &writable {
            rules.policy.set(path, Grant::Write);
        }
        for path in &settings.hide {
            rules.policy.set(path, Grant::Hidden);
        }
        if let Some(folder) = &layout.held_out {
            rules.policy.hide_all(folder);
        }
        rules.copies.retain(|file, _| !is_hidden(file));
        for path in writable.iter().filter(|_| mode != SandboxMode::Off) {
            prepare_writable(path, mode, layout, &rules.policy)?;
        }
        for service in proxy::BYPASS_SOCKETS
            .iter()
            .filter(|_| settings.network.is_some())
        {
            rules.policy.set(Path::new(service), Grant::Hidden);
        }
        // Whatever lies around them, these stay as they have to be. Other worktrees may hold what a held-out check wrote.
        rules.policy.set(&layout.state_dir, Grant::Hidden);
        rules.policy.set(&layout.cache_dir, Grant::Read);
        if rules.policy.grant(&layout.plan_dir) == Grant::Hidden && layout.plan_dir != host.home() {
            rules.policy.set(&layout.plan_dir, Grant::Read);
        }
        Ok(rules)
    }

    /// A child has its own copy of the files. A checkout is readable only if it has to be, for the plan's
    /// scripts or because the home folder lies in it, and then its `.env` files are not.
    fn cover_repository(&mut self, layout: &Layout, home: &Path) {
        for checkout in layout.checkouts() {
            let is_needed = layout.plan_dir.starts_with(checkout) || home.starts_with(checkout);
            self.policy.set(
                checkout,
                if is_needed {
                    Grant::Read
                } else {
                    Grant::Hidden
                },
            );
            if !is_needed && *checkout != layout.checkout {
                continue;
            }
            for file in locations::env_files(checkout) {
                self.learn(
                    fs::read_to_string(&file)
                        .unwrap_or_default()
                        .lines()
                        .filter_map(setting),
                );
                let is_copied = layout
                    .copied
                    .iter()
                    .any(|copied| real(&file).starts_with(copied));
                if !is_copied && !file.starts_with(&layout.state_dir) {
                    self.policy.set(&file, Grant::Hidden);
                }
            }
        }
        // It holds the journal, other units' logs, and remotes' addresses with their tokens.
        self.policy.set(&layout.git_dir, Grant::Hidden);
        for objects in &layout.objects {
            self.policy.set(objects, Grant::Read);
        }
    }

    /// Hides all of the home folder that tools do not need. What is already hidden in it stays so.
    fn cover_home(&mut self, settings: &SandboxSettings, layout: &Layout, host: &Host) {
        let home = host.home();
        // Some containers make `/` or `/tmp` the home folder.
        if SHARED.starts_with(&home) {
            return;
        }
        let mut readable = Readable::for_tools(host);
        readable.add_plan_folder(&layout.plan_dir);
        let in_use = self
            .copies
            .keys()
            .chain(&settings.read)
            .chain(&settings.write);
        for path in in_use {
            readable.follow(path);
        }
        let is_hidden = |path: &Path| self.policy.grant(path) == Grant::Hidden;
        readable
            .paths
            .retain(|path| !is_hidden(path) && !layout.is_fanouts(path));

        self.policy.set(&home, Grant::Hidden);
        for path in &readable.paths {
            self.policy.set(path, Grant::Read);
        }
        self.links = readable.links;

        // A plan may lie beside all of the user's projects.
        if !layout
            .checkouts()
            .any(|checkout| layout.plan_dir.starts_with(checkout))
        {
            for folder in entries(&layout.plan_dir).map(|entry| entry.path()) {
                if folder.join(".git").exists() && !folder.is_symlink() {
                    self.policy.set(&folder, Grant::Hidden);
                }
            }
        }
    }

    fn replace(&mut self, file: &Mixed, layout: &Layout) -> Result<(), Error> {
        self.policy.set(&file.path, Grant::Hidden);
        self.stores.push(file.path.clone());
        if file.stand_in == StandIn::None {
            return Ok(());
        }
        let stand_in = layout.cache_dir.join(format!(
            "settings-{}",
            digest(file.path.as_os_str().as_encoded_bytes(), 12)
        ));
        let text = file.without_credentials();
        // Another run may be reading it.
        if fs::read_to_string(&stand_in).ok().as_ref() != Some(&text) {
            fs::write(&stand_in, text).on("write", &stand_in)?;
        }
        match file.stand_in {
            StandIn::Variable(name) => _ = self.stand_ins.insert(name.into(), stand_in.into()),
            _ => _ = self.copies.insert(file.path.clone(), stand_in),
        }
        Ok(())
    }

    fn learn<N: AsRef<str>, V: AsRef<str>>(&mut self, settings: impl IntoIterator<Item = (N, V)>) {
        if let Some(more) = self.secrets.with(settings) {
            self.secrets = more;
        }
    }
}

/// Refuses a path that would undo the sandbox, and creates a missing one, since only what exists can be allowed.
fn prepare_writable(
    path: &Path,
    mode: SandboxMode,
    layout: &Layout,
    policy: &Policy,
) -> Result<(), Error> {
    let refuse = |problem: String| {
        Err(Error::Setting {
            key: "write",
            path: path.to_owned(),
            problem,
        })
    };
    let guarded: Vec<&PathBuf> = layout
        .checkouts()
        .chain([&layout.git_dir, &layout.state_dir])
        .collect();
    if guarded.iter().any(|guarded| *guarded == path) || path.starts_with(&layout.git_dir) {
        return refuse(
            "which no worker may change; name only the folder that commands have to write".into(),
        );
    }
    let mut left_out = guarded
        .iter()
        .map(|path| path.as_path())
        .chain(policy.paths(Grant::Hidden));
    if let Some(inside) = left_out.find(|inside| inside.starts_with(path) && *inside != path)
        && mode == SandboxMode::Landlock
    {
        let inside = inside.display();
        return refuse(format!(
            "which holds {inside}, and Landlock cannot leave a part of a writable folder out; \
             name a narrower folder, or use bubblewrap"
        ));
    }
    match (path.exists(), path.extension()) {
        (true, _) => Ok(()),
        (false, None) => fs::create_dir_all(path).on("create", path),
        (false, Some(_)) => {
            refuse("which does not exist; create it, or name the folder that will hold it".into())
        }
    }
}
