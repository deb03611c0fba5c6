//! What a supervisor does on Linux to hold its children.

mod caller;
mod calls;
mod guard;
mod landlock;
mod loopback;
mod notify;
pub mod overlay;
mod tracer;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior};
use rustix::thread::{self, CapabilitySet};

use super::ports::Reach;
use super::supervisor::wire::{Confinement, Observed, Setup};
use guard::{Guard, Rules};
use notify::Listener;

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
    rules: Option<Arc<Rules>>,
}

/// The guard of one running command.
pub struct Watching(mpsc::Receiver<Observed>);

impl Confiner {
    pub fn new(setup: &Setup) -> io::Result<Self> {
        set_child_subreaper(Some(getpid()))?;
        thread::set_name(c"fanout-session")?;
        let abi = landlock::version(setup.landlock_abi);
        let mut confiner = Self {
            ruleset: None,
            rules: None,
        };
        let policy = match &setup.confinement {
            Confinement::Namespaces(policy) => {
                drop_privileges()?;
                // Or a child could take the control socket through /proc and forge its own result.
                set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
                landlock::close_sockets(policy, abi)?;
                policy
            }
            Confinement::Landlock(policy) => {
                confiner.ruleset = Some(landlock::ruleset(policy, abi)?);
                drop_privileges()?;
                policy
            }
            Confinement::None | Confinement::Wrapper(_) => return Ok(confiner),
        };
        confiner.rules = Some(Arc::new(Rules::new(setup, policy, abi)));
        Ok(confiner)
    }

    /// Makes `command` start confined, with a thread that answers its held calls.
    pub fn confine(
        &self,
        command: &mut Command,
        reach: &Reach,
        trace: bool,
    ) -> io::Result<Watching> {
        if let Some(ruleset) = self.ruleset.as_ref().map(AsRawFd::as_raw_fd) {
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
        let (sender, receiver) = mpsc::channel();
        if let Some(rules) = &self.rules
            && let Some(filter) = rules.filter(trace)
        {
            let (ours, theirs) = UnixStream::pair()?;
            // SAFETY: `install` only makes system calls.
            unsafe { command.pre_exec(move || filter.install(&theirs)) };
            let guard = Guard::new(rules.clone(), reach.clone(), trace);
            std::thread::Builder::new().spawn(move || {
                if let Some(listener) = Listener::receive(&ours) {
                    let _ = sender.send(guard.serve(&listener));
                }
            })?;
        }
        Ok(Watching(receiver))
    }
}

impl Watching {
    /// To be called once the command's whole tree has been killed.
    pub fn finish(self) -> Observed {
        // The guard goes on for as long as a process that could not be killed does.
        let observed = self.0.recv_timeout(Duration::from_secs(4));
        observed.unwrap_or_default()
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
