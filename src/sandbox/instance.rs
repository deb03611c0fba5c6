//! A running sandbox around one worktree.
//!
//! Starting one costs more than a small command does. Nothing runs in it between commands, and its temp
//! folder is emptied between sessions, so a later session with the same rights can take it over.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::bubblewrap::{Mounts, PRIVATE_NETWORK};
use super::home_folder::Links;
use super::layout::Place;
use super::mode::Mode;
use super::policy::Grant;
use super::proxy::Proxy;
use super::seatbelt;
use super::shared::Shared;
use super::supervisor::link::{Launcher, Link};
use super::supervisor::record::Record;
use super::supervisor::wire::{Confinement, Setup};
use super::temp::{SHARED, Temp};
use crate::process::error::{Doing, Error};

/// Mounts and rules are bound to the files that were there at the start, so an instance must not get old.
const LIFETIME: Duration = Duration::from_secs(10);

/// All that sets one instance apart from another.
#[derive(Clone, PartialEq, Eq)]
pub struct Rights {
    pub place: Place,
    /// A worktree that was made anew at the same path is not the one that is mounted.
    inodes: [u64; 3],
    grants: Vec<(PathBuf, Grant)>,
    links: Links,
    /// Other children can read a temp folder that lies in /tmp.
    has_secret_temp: bool,
}

impl Rights {
    /// `grants` and `links` come on top of the run's policy.
    pub fn new(
        place: Place,
        grants: Vec<(PathBuf, Grant)>,
        links: Links,
        has_secret_temp: bool,
    ) -> Result<Self, Error> {
        let tree = place.tree.metadata().on("open the worktree", &place.tree)?;
        let inode = |path: &Path| path.metadata().map_or(0, |found| found.ino());
        Ok(Self {
            inodes: [tree.ino(), inode(&place.home), inode(&place.inbox)],
            place,
            grants,
            links,
            has_secret_temp,
        })
    }
}

/// The fields are in the order in which they have to be dropped.
pub struct Instance {
    pub link: Link,
    /// Only with `sandbox.network`.
    pub proxy: Option<Proxy>,
    pub temp: Temp,
    pub record: Record,
    pub rights: Rights,
    started: Instant,
}

impl Instance {
    pub fn start(shared: &Shared, rights: Rights) -> Result<Self, Error> {
        let mut policy = shared.rules.policy.clone();
        for (path, grant) in &rights.grants {
            policy.set(path, *grant);
        }
        let record = Record::create(&rights.place.scratch)?;
        let replaces_tmp = shared.views.is_some() && policy.grant(&SHARED) != Grant::Write;
        let own_folder = || Temp::create(record.folder.join("tmp"));
        let mut temp = if replaces_tmp || rights.has_secret_temp {
            own_folder()
        } else {
            Temp::create(record.short_folder()).or_else(|_| own_folder())
        }?;
        if !replaces_tmp {
            policy.set(temp.folder(), Grant::Write);
        }

        let mut setup = Setup {
            confinement: Confinement::None,
            temp: Some(temp.folder().into()),
            landlock_abi: shared.host.landlock_abi,
            ..Setup::default()
        };
        let mut launcher = Launcher::default();
        match (&shared.mode, &shared.views) {
            (Mode::Bubblewrap(bwrap), Some(views)) => {
                let mut mounts = Mounts::new(&policy, views, &rights.place);
                shared
                    .rules
                    .copies
                    .iter()
                    .for_each(|(file, copy)| mounts.stand_in(file, copy));
                if replaces_tmp {
                    let mount_points =
                        mounts.replace_temp(temp.folder(), views, &shared.needed_paths());
                    temp.mirror(&views.shared_temp, mount_points, &shared.layout.clis)?;
                }
                let mut links = shared.rules.links.clone();
                links.extend(rights.links.clone());
                launcher = Launcher {
                    command_line: mounts.command_line(bwrap, &links),
                    overlays: rights.place.overlays.clone(),
                    scratch: record.folder.clone(),
                };
                if shared.network.is_some() {
                    launcher.command_line.push(PRIVATE_NETWORK.into());
                    setup.listen.clone_from(&shared.ports);
                }
                setup.confinement = Confinement::Namespaces(mounts.inside());
                setup.temp = None;
                if !launcher.overlays.is_empty() {
                    let tree = views.tree(&rights.place.tree);
                    setup.overlays = vec![tree.into(), views.home.clone().into()];
                }
            }
            (Mode::Seatbelt, _) => {
                setup.confinement = Confinement::Wrapper(seatbelt::wrapper(&policy))
            }
            (Mode::Off, _) => {}
            _ => {
                setup.confinement = Confinement::Landlock(policy);
                let copies = shared.rules.copies.iter();
                setup.stand_ins = copies
                    .map(|(file, copy)| (file.into(), copy.into()))
                    .collect();
            }
        }
        let link = Link::start(&shared.host, &launcher, &record.token, &setup)?;
        let start_proxy = |network| Proxy::start(network, link.receive_listeners(&setup)?);
        let proxy = shared
            .network
            .as_ref()
            .map(start_proxy)
            .transpose()
            .doing("start the sandbox's proxy")?;
        Ok(Self {
            link,
            proxy,
            temp,
            record,
            rights,
            started: Instant::now(),
        })
    }

    pub fn is_young(&self) -> bool {
        self.started.elapsed() < LIFETIME
    }

    pub fn is_usable(&mut self) -> bool {
        self.link.is_alive() && Path::exists(self.temp.folder())
    }
}
