//! The policy as Landlock rules. What a kernel's Landlock is too old for is left out.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope, make_bitflags,
};

use crate::disk::entries;
use crate::sandbox::policy::{Grant, Policy};

const READ: BitFlags<AccessFs> = make_bitflags!(AccessFs::{ReadFile | Execute});

/// The rest of /dev is hidden, since root could read every file through a disk's device.
const DEVICES: &[&str] = &[
    "full", "null", "ptmx", "pts", "random", "shm", "tty", "urandom", "zero",
];
/// Sockets that give no more than the open network does: name lookups, logging and Nix.
#[rustfmt::skip]
pub const SERVICES: &[&str] = &[
    "/dev/log", "/nix/var/nix/daemon-socket", "/run/avahi-daemon", "/run/nscd",
    "/run/systemd/journal", "/run/systemd/resolve", "/run/systemd/userdb", "/var/lib/sss/pipes",
];

/// The kernel's version of Landlock, up to `most` and to the newest that these rules were written for.
pub fn version(most: Option<i32>) -> ABI {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory and only returns a number.
    let kernels = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            0usize,
            0usize,
            ASK_VERSION,
        )
    };
    ABI::from((kernels as i32).min(most.unwrap_or(i32::MAX))).min(ABI::V9)
}

pub fn ruleset(policy: &Policy, abi: ABI) -> io::Result<OwnedFd> {
    // The first version refuses every move between folders, which breaks most build tools.
    if abi < ABI::V2 {
        return Err(io::Error::other(
            "this kernel has no Landlock, or that of a Linux before 5.19",
        ));
    }
    let mut rules = RuleSet::new(AccessFs::from_all(abi), Scope::from_all(abi))?;
    let mut policy = policy.clone();
    policy.set(Path::new("/dev"), Grant::Hidden);
    for device in DEVICES {
        policy.set(&Path::new("/dev").join(device), Grant::Write);
    }
    // A right on a folder holds for all under it, so names can be listed either everywhere or not in `/`.
    rules.allow(Path::new("/"), AccessFs::ReadDir.into())?;
    let hidden: Vec<_> = policy
        .paths(Grant::Hidden)
        .filter(|path| path.exists())
        .collect();
    for path in [Path::new("/")]
        .into_iter()
        .chain(policy.paths(Grant::Read))
    {
        rules.allow_reading(path, &hidden)?;
    }
    for path in policy.paths(Grant::Write) {
        rules.allow_reading(path, &hidden)?;
        rules.allow(path, AccessFs::from_write(abi))?;
    }
    Option::from(rules.ruleset).ok_or_else(|| io::Error::other("Landlock is off in this kernel"))
}

/// Keeps this process from the sockets that mounts cannot: abstract ones, and those on read-only paths.
pub fn close_sockets(policy: &Policy, abi: ABI) -> io::Result<()> {
    let handled = match abi {
        // Any rule on files forbids moves between folders, unless they are allowed by name.
        ABI::V9 => AccessFs::ResolveUnix | AccessFs::Refer,
        ABI::V6 | ABI::V7 | ABI::V8 => BitFlags::EMPTY,
        _ => return Ok(()),
    };
    let mut rules = RuleSet::new(handled, Scope::AbstractUnixSocket.into())?;
    rules.allow(Path::new("/"), AccessFs::Refer.into())?;
    for path in policy.paths(Grant::Write).chain([Path::new("/dev/shm")]) {
        rules.allow(path, AccessFs::ResolveUnix.into())?;
    }
    rules
        .ruleset
        .restrict_self()
        .map(drop)
        .map_err(io::Error::other)
}

struct RuleSet {
    ruleset: RulesetCreated,
    handled: BitFlags<AccessFs>,
}

impl RuleSet {
    fn new(handled: BitFlags<AccessFs>, scopes: BitFlags<Scope>) -> io::Result<Self> {
        let mut ruleset = Ruleset::default();
        if !handled.is_empty() {
            ruleset = ruleset.handle_access(handled).map_err(io::Error::other)?;
        }
        if !scopes.is_empty() {
            ruleset = ruleset.scope(scopes).map_err(io::Error::other)?;
        }
        let mut rules = Self {
            ruleset: ruleset.create().map_err(io::Error::other)?,
            handled,
        };
        for service in SERVICES {
            rules.allow(Path::new(service), AccessFs::ResolveUnix.into())?;
        }
        Ok(rules)
    }

    /// Landlock can only allow, so a path is hidden by allowing everything beside it.
    fn allow_reading(&mut self, path: &Path, hidden: &[&Path]) -> io::Result<()> {
        let under: Vec<_> = hidden
            .iter()
            .copied()
            .filter(|hidden| hidden.starts_with(path))
            .collect();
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
        let access = access & self.handled;
        let Some(file) = PathFd::new(path).ok().filter(|_| !access.is_empty()) else {
            return Ok(());
        };
        (&mut self.ruleset)
            .add_rule(PathBeneath::new(file, access))
            .map(drop)
            .map_err(io::Error::other)
    }
}
