//! The policy as Landlock rules. What a kernel's Landlock is too old for is left out.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope, make_bitflags,
};

use crate::process::layout::entries;
use crate::process::policy::{Grant, Policy};

const NEWEST: ABI = ABI::V9;
const READ: BitFlags<AccessFs> = make_bitflags!(AccessFs::{ReadFile | Execute});

/// The rest of /dev is hidden, since root could read every file through a disk's device.
const DEVICES: &[&str] = &["full", "null", "ptmx", "pts", "random", "shm", "tty", "urandom", "zero"];
/// Sockets that give no more than the open network does: name lookups, logging and databases.
#[rustfmt::skip]
const SERVICES: &[&str] = &[
    "/dev/log", "/nix/var/nix/daemon-socket", "/run/avahi-daemon", "/run/mysqld", "/run/nscd", "/run/postgresql",
    "/run/systemd/journal", "/run/systemd/resolve", "/run/systemd/userdb", "/var/lib/sss/pipes",
];

pub fn ruleset(policy: &Policy) -> io::Result<OwnedFd> {
    // Before Linux 5.19 Landlock refuses every move between folders, which breaks most build tools.
    let too_old = |_| io::Error::other("this kernel has no Landlock, or that of a Linux before 5.19");
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let ruleset = required.handle_access(AccessFs::from_all(ABI::V2)).map_err(too_old)?;
    let mut rules = Rules::new(ruleset, AccessFs::from_all(NEWEST), Scope::from_all(NEWEST))?;

    let mut policy = policy.clone();
    policy.set(Path::new("/dev"), Grant::Hidden);
    for device in DEVICES {
        policy.set(&Path::new("/dev").join(device), Grant::Write);
    }
    // A right on a folder holds for all under it, so names can be listed either everywhere or not in `/`.
    rules.allow(Path::new("/"), AccessFs::ReadDir.into())?;
    let hidden: Vec<_> = policy.paths(Grant::Hidden).filter(|path| path.exists()).collect();
    for path in [Path::new("/")].into_iter().chain(policy.paths(Grant::Read)) {
        rules.allow_reading(path, &hidden)?;
    }
    for path in policy.paths(Grant::Write) {
        rules.allow_reading(path, &hidden)?;
        rules.allow(path, AccessFs::from_write(NEWEST))?;
    }
    Option::from(rules.0).ok_or_else(|| io::Error::other("Landlock is off in this kernel"))
}

/// Keeps this process from the sockets that mounts cannot: abstract ones, and those on read-only paths.
pub fn close_sockets(policy: &Policy) -> io::Result<()> {
    let required = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let ruleset = if let Ok(ruleset) = required().handle_access(AccessFs::ResolveUnix) {
        // Any rule on files forbids moves between folders, unless they are allowed by name.
        let mut rules = Rules::new(ruleset, AccessFs::Refer.into(), Scope::AbstractUnixSocket.into())?;
        rules.allow(Path::new("/"), AccessFs::Refer.into())?;
        for path in policy.paths(Grant::Write).chain([Path::new("/dev/shm")]) {
            rules.allow(path, AccessFs::ResolveUnix.into())?;
        }
        rules.0
    } else if let Ok(ruleset) = required().scope(Scope::AbstractUnixSocket).and_then(Ruleset::create) {
        ruleset
    } else {
        return Ok(());
    };
    ruleset.restrict_self().map(drop).map_err(io::Error::other)
}

struct Rules(RulesetCreated);

impl Rules {
    fn new(ruleset: Ruleset, handled: BitFlags<AccessFs>, scopes: BitFlags<Scope>) -> io::Result<Self> {
        let ruleset = ruleset.set_compatibility(CompatLevel::BestEffort);
        let created = ruleset.handle_access(handled).and_then(|ruleset| ruleset.scope(scopes)?.create());
        let mut rules = Self(created.map_err(io::Error::other)?);
        for service in SERVICES {
            rules.allow(Path::new(service), AccessFs::ResolveUnix.into())?;
        }
        Ok(rules)
    }

    /// Landlock can only allow, so a path is hidden by allowing everything beside it.
    fn allow_reading(&mut self, path: &Path, hidden: &[&Path]) -> io::Result<()> {
        let under: Vec<_> = hidden.iter().copied().filter(|hidden| hidden.starts_with(path)).collect();
        if under.is_empty() {
            return self.allow(path, READ);
        }
        if under.contains(&path) {
            return Ok(());
        }
        // A link is judged by where it leads.
        entries(path)
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
            .try_for_each(|entry| self.allow_reading(&entry.path(), &under))
    }

    /// A path that cannot be opened needs no rule.
    fn allow(&mut self, path: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
        let Ok(file) = PathFd::new(path) else { return Ok(()) };
        (&mut self.0).add_rule(PathBeneath::new(file, access)).map(drop).map_err(io::Error::other)
    }
}
