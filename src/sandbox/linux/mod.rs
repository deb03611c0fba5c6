//! What a supervisor does on Linux to hold its children.

mod calls;
mod guard;
mod landlock;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior};
use rustix::thread::{self, CapabilitySet};

use super::supervisor::wire::{Confinement, Setup};

/// What root keeps: enough to unpack archives, work in a tree that another user owns and start a test
/// server as `nobody`. Mounting, tracing, loading modules, making devices and the rest go.
const KEPT: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

pub struct Confiner {
    /// For the children only, so that they can neither signal nor trace the supervisor.
    ruleset: Option<OwnedFd>,
}

impl Confiner {
    pub fn new(setup: &Setup) -> io::Result<Self> {
        set_child_subreaper(Some(getpid()))?;
        thread::set_name(c"fanout-session")?;
        let abi = landlock::version(setup.landlock_abi);
        let ruleset = match &setup.confinement {
            Confinement::Namespaces(policy) => {
                drop_privileges()?;
                // Or a child could take the control socket through /proc and forge its own result.
                set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
                landlock::close_sockets(policy, abi)?;
                None
            }
            Confinement::Landlock(policy) => {
                let ruleset = landlock::ruleset(policy, abi)?;
                drop_privileges()?;
                guard::start(policy, abi)?;
                Some(ruleset)
            }
            Confinement::None | Confinement::Wrapper(_) => None,
        };
        Ok(Self { ruleset })
    }

    pub fn hold(&self, command: &mut Command) {
        let Some(ruleset) = self.ruleset.as_ref().map(AsRawFd::as_raw_fd) else {
            return;
        };
        // SAFETY: one system call between fork and exec, on a descriptor that outlives the command.
        unsafe {
            command.pre_exec(move || {
                match libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0) {
                    0 => Ok(()),
                    _ => Err(io::Error::last_os_error()),
                }
            });
        }
    }
}

/// With no new privileges, not even root gets a capability back by starting a program.
fn drop_privileges() -> io::Result<()> {
    thread::set_no_new_privs(true)?;
    let mut sets = thread::capabilities(None)?;
    for set in [
        &mut sets.effective,
        &mut sets.permitted,
        &mut sets.inheritable,
    ] {
        *set &= KEPT;
    }
    Ok(thread::set_capabilities(None, sets)?)
}
