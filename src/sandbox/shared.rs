//! What is the same for all the children of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::base_policy::BasePolicy;
use super::bubblewrap::Views;
use super::cli::{Needs, UserSetup};
use super::environment::Inherited;
use super::home_folder::Readable;
use super::host::Host;
use super::instance::{Instance, Rights};
use super::layout::{Access, Layout, Overlay, Place, real};
use super::mode::Mode;
use super::policy::Grant;
use super::proxy::{self, Network};
use super::python;
use super::session::Session;
use super::temp::SHARED;
use crate::model::text::digest;
use crate::model::{SandboxMode, SandboxSettings};
use crate::process::error::{Doing, Error};
use crate::secrets::known::Secrets;

/// Clones share everything. The last one to go, sessions included, ends the idle supervisors.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

pub(crate) struct Shared {
    pub mode: Mode,
    pub host: Host,
    pub layout: Layout,
    pub bash: PathBuf,
    /// The real path of fanout's executable.
    pub program: PathBuf,
    pub rules: BasePolicy,
    /// Each session starts from a copy, since making one resolves many paths.
    pub nothing_readable: Readable,
    pub inherited: Inherited,
    /// Only under bubblewrap.
    pub views: Option<Views>,
    /// The ports on this machine that commands may connect to.
    pub ports: Vec<u16>,
    /// Only with `sandbox.network`.
    pub network: Option<Arc<Network>>,
    has_overlays: OnceLock<bool>,
    secrets: Mutex<Arc<Secrets>>,
    idle: Mutex<Vec<Instance>>,
}

impl Sandbox {
    /// Picks the mode by really starting it.
    pub fn new(settings: &SandboxSettings, layout: Layout) -> Result<Self, Error> {
        Self::on(Host::current(), settings, layout)
    }

    pub fn on(mut host: Host, settings: &SandboxSettings, layout: Layout) -> Result<Self, Error> {
        let mode = choose_mode(settings, &host)?;
        let network = settings
            .network
            .as_ref()
            .map(|allowed| Arc::new(Network::new(allowed, &host)));
        let mut ports = BTreeSet::from_iter(settings.ports.iter().copied());
        ports.extend(network.as_ref().map(|_| proxy::PORT));
        fs::create_dir_all(&layout.cache_dir).on("create", &layout.cache_dir)?;
        let layout = layout.resolved();
        let home = host.home();
        let views = matches!(mode, Mode::Bubblewrap(_)).then(|| Views::new(&layout, &home));
        for folder in views.iter().flat_map(Views::mount_points) {
            fs::create_dir_all(folder).on("create", folder)?;
        }
        let mut rules = BasePolicy::new(settings, mode.name(), &layout, &host)?;
        // In a repository of dotfiles, a variable that points into the checkout just means the home folder.
        let mut checkouts: Vec<_> = layout
            .checkouts()
            .filter(|root| !home.starts_with(root))
            .cloned()
            .collect();
        checkouts.sort_by(|a, b| b.cmp(a));
        // Where the worktree takes the checkout's place, an editable install already leads to it.
        let misleads = |root: &PathBuf| {
            checkouts.iter().any(|checkout| root.starts_with(checkout))
                && views.as_ref().is_none_or(|views| views.of(root) == *root)
        };
        let editable: Vec<_> = python::editable_roots(&host)
            .into_iter()
            .filter(misleads)
            .collect();
        host.append_paths("PYTHONPATH", editable);
        let mut inherited = Inherited::new(&host, &settings.env, &checkouts, &layout.clis);
        if let Some(virtualenv) = python::active_virtualenv(&host, &checkouts) {
            let launchers = layout.cache_dir.join("virtualenv");
            let view = views
                .as_ref()
                .map_or_else(|| virtualenv.clone(), |views| views.of(&virtualenv));
            python::write_launchers(&virtualenv, &view, &launchers).on("write in", &launchers)?;
            rules.policy.set(&virtualenv, Grant::Read);
            inherited.add_fallback(launchers);
        }

        Ok(Self(Arc::new(Shared {
            bash: host.bash()?,
            program: real(&host.program),
            nothing_readable: Readable::new(&host),
            inherited,
            ports: Vec::from_iter(ports),
            network,
            has_overlays: OnceLock::new(),
            secrets: Mutex::new(Arc::new(rules.secrets.clone())),
            idle: Mutex::default(),
            mode,
            host,
            layout,
            rules,
            views,
        })))
    }

    /// The sandbox that `mode` would give here.
    pub fn probe(mode: SandboxMode) -> Result<SandboxMode, Error> {
        Mode::choose(mode, &Host::current()).map(|mode| mode.name())
    }

    /// Fails if `settings` ask for more than the sandbox that works here can enforce.
    pub fn probe_settings(settings: &SandboxSettings) -> Result<(), Error> {
        choose_mode(settings, &Host::current()).map(drop)
    }

    pub fn mode(&self) -> SandboxMode {
        self.0.mode.name()
    }

    /// Where a child sees an object store, the plan's folder or a file in its inbox.
    pub fn view(&self, host_path: &Path) -> PathBuf {
        self.0.view(host_path)
    }

    /// Where a child sees the worktree `tree`, and starts.
    pub fn workdir(&self, tree: &Path) -> PathBuf {
        self.0.workdir(&real(tree))
    }

    /// Where a child sees the private home folder `home`.
    pub fn home(&self, home: &Path) -> PathBuf {
        self.0.home(home)
    }

    /// Where a worker sees fanout's executable.
    pub fn own_program(&self) -> PathBuf {
        self.0.view(&self.0.program)
    }

    /// The user's variables and folders.
    pub fn host(&self) -> &Host {
        &self.0.host
    }

    /// The file at which a child finds the user's `file`: the file itself, or a copy without its credentials.
    pub fn readable(&self, file: &Path) -> Option<PathBuf> {
        let rules = &self.0.rules;
        let real = real(file);
        let is_readable = rules.policy.grant(&real) != Grant::Hidden;
        let copy = rules.copies.get(&real).cloned();
        copy.or_else(|| is_readable.then(|| file.to_owned()))
    }

    /// Whether what a child sees at `path`, outside its worktree and home, is a file that no child can write.
    pub fn is_read_only(&self, path: &Path) -> bool {
        let path = self.0.host_path(path);
        path.is_file()
            && !path.starts_with(&*SHARED)
            && self.0.rules.policy.grant(&path) == Grant::Read
    }

    /// Names all that can make one command behave differently in two sandboxes, apart from the files that it reads.
    pub fn fingerprint(&self) -> String {
        let shared = &self.0;
        let state = &shared.layout.state_dir;
        let rules = shared.rules.policy.rules();
        let rules: Vec<_> = rules.filter(|(path, _)| !path.starts_with(state)).collect();
        let hosts = shared.network.as_ref().map(|network| &network.allowed);
        let facts = (
            self.mode(),
            &shared.ports,
            hosts,
            &shared.layout.plan_dir,
            rules,
        );
        digest(format!("{facts:?}{:?}", shared.inherited.lasting()), 32)
    }

    /// Whether a [`Place`] may have overlays. This is found out by mounting one, in a new folder in `scratch`.
    pub fn has_overlays(&self, scratch: &Path) -> bool {
        let mount_one = || -> Option<Session> {
            let folder = |name: &str| {
                let path = scratch.join(name);
                fs::create_dir_all(&path).ok().map(|()| path)
            };
            let tree = folder("tree")?;
            let place = Place {
                overlays: vec![Overlay {
                    folder: tree.clone(),
                    layers: vec![folder("layer")?],
                    version: 0,
                }],
                tree,
                home: folder("home")?,
                scratch: folder("scratch")?,
                inbox: folder("inbox")?,
                ..Place::default()
            };
            let access = Access {
                write_tree: true,
                agent: None,
                is_held_out: false,
            };
            self.enter(&place, &access).ok()
        };
        let works = || self.0.views.is_some() && mount_one().map(Session::close).is_some();
        *self.0.has_overlays.get_or_init(works)
    }

    /// `text` with the known secret values masked.
    pub fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask_bytes(text.as_bytes())).into_owned()
    }

    pub fn mask_bytes(&self, text: &[u8]) -> Vec<u8> {
        self.0.secrets().mask(text)
    }

    /// Whether [`Self::secrets_in`] can find anything.
    pub fn knows_secrets(&self) -> bool {
        self.0.secrets().has_unmistakable()
    }

    /// The known secret values in `text` that cannot be there by chance.
    pub fn secrets_in(&self, text: &[u8]) -> BTreeSet<String> {
        self.0.secrets().unmistakable_in(text)
    }

    /// `env` is the agent's, which can name another folder for the CLI.
    pub fn user_setup(&self, cli: &'static Needs, env: &BTreeMap<String, String>) -> UserSetup {
        self.0.user_setup(cli, env)
    }

    pub fn enter(&self, place: &Place, access: &Access) -> Result<Session, Error> {
        Session::new(Arc::clone(&self.0), place, access)
    }
}

impl Shared {
    pub fn user_setup(&self, cli: &'static Needs, env: &BTreeMap<String, String>) -> UserSetup {
        UserSetup::new(cli, &self.host, env, &self.inherited.passed)
    }

    pub fn view(&self, path: &Path) -> PathBuf {
        match (&self.views, real(path)) {
            (Some(views), path)
                if path == *SHARED && self.rules.policy.grant(&path) != Grant::Write =>
            {
                views.shared_temp.clone()
            }
            (Some(views), path) => views.of(&path),
            (None, _) => path.to_owned(),
        }
    }

    /// Whether the real `path` is hidden only because it is in the home folder.
    pub fn is_hidden_with_home(&self, path: &Path) -> bool {
        let home = self.host.home();
        self.rules.policy.deciding_rule(path) == Some((&home, Grant::Hidden))
    }

    pub fn workdir(&self, tree: &Path) -> PathBuf {
        self.views
            .as_ref()
            .map_or(tree, |views| views.tree(tree))
            .to_owned()
    }

    pub fn home(&self, home: &Path) -> PathBuf {
        match &self.views {
            Some(views) => views.home.clone(),
            None => real(home),
        }
    }

    /// The reverse of [`Self::view`].
    pub fn host_path(&self, path: &Path) -> PathBuf {
        match &self.views {
            Some(views) => views.host_path(path),
            None => path.to_owned(),
        }
    }

    pub fn secrets(&self) -> Arc<Secrets> {
        Arc::clone(&self.secrets.lock())
    }

    /// From now on, masks the secrets among these names and values.
    pub fn learn<N: AsRef<str>, V: AsRef<str>>(&self, settings: impl IntoIterator<Item = (N, V)>) {
        let mut secrets = self.secrets.lock();
        if let Some(more) = secrets.with(settings) {
            *secrets = Arc::new(more);
        }
    }

    /// What has to stay at its own path, should it lie in /tmp.
    pub fn needed_paths(&self) -> Vec<PathBuf> {
        let Layout {
            plan_dir,
            state_dir,
            objects,
            ..
        } = &self.layout;

        let known = [plan_dir, state_dir, &self.bash, &self.program]
            .into_iter()
            .chain(objects)
            .chain(&self.layout.held_out)
            .cloned();
        known
            .chain([self.host.home()])
            .chain(self.host.search_path().map(|folder| real(&folder)))
            .collect()
    }

    /// An idle instance with these rights, or a new one.
    pub fn take_instance(&self, rights: &Rights) -> Result<Instance, Error> {
        let mut idle = self.idle.lock();
        // Two overlays on one folder would each miss what the other writes.
        let is_outdated = |instance: &mut Instance| {
            let theirs = &instance.rights.place;
            let ours = &rights.place;
            let conflicts = theirs.tree == ours.tree
                && !theirs.overlays.is_empty()
                && theirs.overlays != ours.overlays;
            conflicts || !instance.is_young()
        };
        let old: Vec<_> = idle.extract_if(.., is_outdated).collect();
        let found = idle
            .iter()
            .position(|instance| instance.rights == *rights)
            .map(|index| idle.swap_remove(index));
        drop(idle);
        drop(old);
        let usable = found.and_then(|mut instance| instance.is_usable().then_some(instance));
        let start = || Instance::start(self, rights.clone());
        // A start fails if a hidden file is replaced or removed just as it is being covered.
        usable.map_or_else(|| start().or_else(|_| start()), Ok)
    }

    pub fn return_instance(&self, instance: Instance) {
        if instance.is_young() && instance.temp.reset().is_ok() {
            self.idle.lock().push(instance);
        }
    }
}

fn choose_mode(settings: &SandboxSettings, host: &Host) -> Result<Mode, Error> {
    let mode = Mode::choose(settings.mode, host)?;
    if settings.network.is_some() {
        mode.require_private_network(host)?;
    }
    Ok(mode)
}

/// Tells all the idle supervisors first, so that they end side by side.
impl Drop for Shared {
    fn drop(&mut self) {
        self.idle
            .get_mut()
            .iter()
            .for_each(|instance| instance.link.hang_up());
    }
}
