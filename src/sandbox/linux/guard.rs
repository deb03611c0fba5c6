//! Answers one command's held system calls.
//!
//! The guard enforces what mounts and Landlock cannot, and feeds the tracer. It looks at a call and then lets the
//! kernel run it. That stops mistakes, such as `chmod -R` in the wrong folder, but not a program written to change
//! the call's target after the look.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use landlock::ABI;
use libc::{c_long, seccomp_notif};
use rustix::io::Errno;

use super::caller::{Address, Caller};
use super::calls::{self, Call, PathArgument};
use super::landlock::SERVICES;
use super::loopback::Loopback;
use super::notify::{Answer, Filter, Listener};
use super::overlay;
use super::tracer::{Resolved, Tracer};
use crate::process::tree;
use crate::sandbox::policy::{Grant, Policy};
use crate::sandbox::ports::Reach;
use crate::sandbox::supervisor::wire::{Confinement, Observed, Setup};

/// What is the same for all commands of one supervisor.
pub struct Rules {
    policy: Policy,
    abi: ABI,
    /// Mounts and a process namespace already protect other files and processes.
    has_namespaces: bool,
    /// The folders that are overlays.
    overlays: Vec<PathBuf>,
    /// Hidden settings files, each with the copy to open in its place.
    stand_ins: HashMap<PathBuf, PathBuf>,
    calls: HashMap<c_long, Call>,
}

pub struct Guard {
    rules: Arc<Rules>,
    is_tracing: bool,
    tracer: Tracer,
    loopback: Loopback,
}

impl Rules {
    pub fn new(setup: &Setup, policy: &Policy, abi: ABI) -> Self {
        let mut policy = policy.clone();
        for folder in ["/dev/pts", "/dev/shm", "/proc"] {
            policy.set(Path::new(folder), Grant::Write);
        }
        let stand_ins = setup.stand_ins.iter();
        Self {
            policy,
            abi,
            has_namespaces: matches!(setup.confinement, Confinement::Namespaces(_)),
            overlays: setup.overlays.iter().map(PathBuf::from).collect(),
            stand_ins: stand_ins
                .map(|(file, copy)| (file.into(), copy.into()))
                .collect(),
            calls: calls::all().into_iter().collect(),
        }
    }

    pub fn filter(&self, is_tracing: bool) -> Option<Filter> {
        let is_held = |call: &Call| match call {
            Call::Bind | Call::Listen | Call::Connect | Call::SocketName(_) => true,
            Call::Kill => !self.has_namespaces && self.abi < ABI::V6,
            Call::Alter(_) => is_tracing || !self.has_namespaces,
            Call::Rename(..) => is_tracing || !self.overlays.is_empty(),
            Call::Open(..) => is_tracing || !self.stand_ins.is_empty(),
            _ => is_tracing,
        };
        let held = self.calls.iter().filter(|(_, call)| is_held(call));
        Filter::new(
            &held.map(|(number, _)| *number).collect::<Vec<_>>(),
            is_tracing,
        )
    }
}

impl Guard {
    pub fn new(rules: Arc<Rules>, reach: Reach, is_tracing: bool) -> Self {
        Self {
            rules,
            is_tracing,
            tracer: Tracer::default(),
            loopback: Loopback::new(reach),
        }
    }

    /// Returns when the command and all that it started have ended.
    pub fn serve(mut self, listener: &Listener) -> Observed {
        // The first call is the supervisor's own child starting the command, and its memory is closed to us.
        if self.is_tracing
            && let Some(start) = listener.next()
        {
            listener.answer(&start, Answer::Continue);
        }
        while let Some(held) = listener.next() {
            let answer = self.answer(&held, listener);
            listener.answer(&held, answer.unwrap_or(Answer::Continue));
        }
        self.tracer.used_network = self.loopback.reached_out;
        Observed {
            trace: self.tracer.finish().filter(|_| self.is_tracing),
            refused_port: self.loopback.refused,
        }
    }

    /// None leaves the call to the kernel, which also has the right error for one that makes no sense.
    fn answer(&mut self, held: &seccomp_notif, listener: &Listener) -> Option<Answer> {
        let is_native = Some(held.data.arch) == calls::ARCHITECTURE;
        let call = self.rules.calls.get(&held.data.nr.into()).copied();
        let call = call.filter(|_| is_native).unwrap_or(Call::Untraceable);
        let caller = Caller {
            id: held.pid,
            args: held.data.args,
        };
        if self.is_tracing {
            let had_missed = self.tracer.missed_something;
            self.tracer.record(call, &caller);
            // A process that was killed in the call cannot be inspected, and has not made the call either.
            if self.tracer.missed_something && !had_missed && !listener.is_waiting(held) {
                self.tracer.missed_something = false;
            }
        }
        let refuse = Answer::Return(Err(Errno::PERM));
        match call {
            Call::Alter(file) if !self.rules.has_namespaces => {
                let file = self.find(&caller, file)?;
                (!self.may_write(&file)).then_some(refuse)
            }
            Call::Kill => (!is_own(caller.args[0] as i32)).then_some(refuse),
            Call::Open(file, _) if !self.rules.stand_ins.is_empty() => {
                let file = self.find(&caller, file)?;
                let copy = File::open(self.rules.stand_ins.get(&file.path)?).ok()?;
                Some(Answer::File(copy.into()))
            }
            Call::Rename(from, _) => {
                let from = self.find(&caller, from)?.path;
                let mut overlays = self.rules.overlays.iter();
                if overlays.any(|overlay| from.starts_with(overlay) && from != *overlay) {
                    // If this fails, the caller's own rename fails too.
                    let _ = overlay::make_renamable(&from);
                }
                None
            }
            // Programs then use ordinary calls, as they do in a container.
            Call::IoUring => Some(Answer::Return(Err(Errno::NOSYS))),
            Call::Bind => match caller.address()? {
                Address::Internet(address) => Some(
                    self.loopback
                        .bind(&caller, address, || listener.is_waiting(held)),
                ),
                Address::Path(path) => {
                    let socket = self.tracer.resolve(&caller, &path, false);
                    self.tracer.write(&socket);
                    None
                }
                Address::Other => None,
            },
            Call::Listen => {
                self.loopback.listen(&caller);
                None
            }
            Call::Connect => match caller.address()? {
                Address::Internet(address) => Some(self.loopback.connect(&caller, address)),
                Address::Path(path) => {
                    let socket = self.tracer.resolve(&caller, &path, true);
                    let is_service = SERVICES.iter().any(|name| socket.path.starts_with(name));
                    (!is_service && !self.may_write(&socket)).then_some(refuse)
                }
                Address::Other => None,
            },
            Call::SocketName(end) => self.loopback.socket_name(&caller, end),
            _ => None,
        }
    }

    fn find(&mut self, caller: &Caller, file: PathArgument) -> Option<Resolved> {
        let path = caller.path(file)?;
        Some(
            self.tracer
                .resolve(caller, &path, file.follows_links(&caller.args)),
        )
    }

    fn may_write(&self, file: &Resolved) -> bool {
        !file.exists || self.rules.policy.grant(&file.path) == Grant::Write
    }
}

/// Whether `kill` with this argument stays inside the session.
fn is_own(target: i32) -> bool {
    let own = tree::own_descendants();
    // SAFETY: no memory is involved.
    let group = |pid: &i32| unsafe { libc::getpgid(*pid) };
    match target {
        0 => true,
        -1 => false,
        // One that has ended is let through, for the kernel to say so.
        1.. => own.contains(&target) || !tree::runs(target),
        _ => {
            own.iter().any(|pid| group(pid) == target.wrapping_neg())
                || !tree::runs(target.wrapping_neg())
        }
    }
}
