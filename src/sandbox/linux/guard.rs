//! Judges the system calls that Landlock does not: changes to a file's mode, owner, times and attributes,
//! and on older kernels truncation, signals and connections to sockets.
//!
//! A seccomp filter holds each such call until a thread of the supervisor has looked at its target. That
//! stops `chmod -R` in the wrong folder and `pkill node`. It is no wall against a program written to
//! beat it, which can change the target after the look.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use landlock::ABI;
use libc::{c_long, seccomp_notif, seccomp_notif_resp, sock_filter};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::calls::{self, Links, Target};
use super::landlock::SERVICES;
use crate::process::tree;
use crate::sandbox::layout::moved;
use crate::sandbox::policy::{Grant, Policy};

/// Guards the calling thread and all that it starts. Where another filter already has a listener, as in
/// some containers, the kernel allows no second one, and the calls stay unguarded.
pub fn start(policy: &Policy, abi: ABI) -> io::Result<()> {
    let mut guard = Guard {
        policy: policy.clone(),
        calls: calls::guarded(abi),
    };
    for folder in ["/dev/pts", "/dev/shm"].iter().chain(SERVICES) {
        guard.policy.set(Path::new(folder), Grant::Write);
    }
    let numbers: Vec<_> = guard.calls.iter().map(|(number, _)| *number).collect();
    // The thread starts first, so that the filter does not hold its own calls.
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new()
        .spawn(move || receiver.recv().map(|listener| guard.serve(&listener)))?;
    if let Some(listener) = listen(&numbers) {
        let _ = sender.send(listener);
    }
    Ok(())
}

fn listen(numbers: &[c_long]) -> Option<OwnedFd> {
    let step = |code: u32, k: u32, jt: usize, jf: usize| sock_filter {
        code: code as u16,
        jt: jt as u8,
        jf: jf as u8,
        k,
    };
    let load = |offset: usize| {
        step(
            libc::BPF_LD | libc::BPF_W | libc::BPF_ABS,
            offset as u32,
            0,
            0,
        )
    };
    let compare = |value, jt, jf| step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, value, jt, jf);
    let mut filter = vec![
        load(std::mem::offset_of!(libc::seccomp_data, arch)),
        compare(calls::ARCHITECTURE?, 0, numbers.len() + 1),
        load(std::mem::offset_of!(libc::seccomp_data, nr)),
    ];
    filter.extend(
        numbers
            .iter()
            .enumerate()
            .map(|(index, &number)| compare(number as u32, numbers.len() - index, 0)),
    );
    filter.extend(
        [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_USER_NOTIF]
            .map(|verdict| step(libc::BPF_RET, verdict, 0, 0)),
    );
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: `program` outlives the call, which on success returns a new descriptor.
    unsafe {
        let listener = libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &program,
        );
        (listener >= 0).then(|| OwnedFd::from_raw_fd(listener as i32))
    }
}

struct Guard {
    policy: Policy,
    calls: Vec<(c_long, Target)>,
}

impl Guard {
    fn serve(&self, listener: &OwnedFd) {
        loop {
            // SAFETY: the kernel wants the record zeroed, and it is plain numbers.
            let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: the record is of the type that this request takes.
            if unsafe {
                libc::ioctl(
                    listener.as_raw_fd(),
                    libc::SECCOMP_IOCTL_NOTIF_RECV,
                    &mut call,
                )
            } != 0
            {
                match Errno::from_io_error(&io::Error::last_os_error()) {
                    Some(Errno::INTR | Errno::NOENT) => continue,
                    _ => return,
                }
            }
            // A target that cannot be found is left to the kernel, which has the right error for it.
            let (error, flags) = match self.allows(&call) {
                Some(false) => (-libc::EPERM, 0),
                _ => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            };
            let mut answer = seccomp_notif_resp {
                id: call.id,
                val: 0,
                error,
                flags,
            };
            // SAFETY: as above. It fails only if the caller has died meanwhile.
            unsafe {
                libc::ioctl(
                    listener.as_raw_fd(),
                    libc::SECCOMP_IOCTL_NOTIF_SEND,
                    &mut answer,
                )
            };
        }
    }

    fn allows(&self, call: &seccomp_notif) -> Option<bool> {
        let (_, target) = self
            .calls
            .iter()
            .find(|(number, _)| *number == c_long::from(call.data.nr))?;
        let caller = Caller(format!("/proc/{}", call.pid).into());
        let args = call.data.args;
        let (folder, path, links) = match *target {
            Target::Process => return Some(is_own(args[0] as i32)),
            Target::Socket => (
                libc::AT_FDCWD,
                caller.socket_path(args[1], args[2])?,
                Links::Follow,
            ),
            Target::Open => (args[0] as i32, PathBuf::new(), Links::Follow),
            Target::Path(links) => (libc::AT_FDCWD, caller.path(args[0])?, links),
            Target::At(links) => (args[0] as i32, caller.path(args[1])?, links),
        };
        let follow = match links {
            Links::Follow => true,
            Links::Keep => false,
            Links::ByFlags(index) => args[index] as i32 & libc::AT_SYMLINK_NOFOLLOW == 0,
        };
        let file = caller.resolve(folder, &path, follow)?;
        // Pipes and the like have no path, and belong to nobody else.
        Some(!file.exists() && !file.is_symlink() || self.policy.grant(&file) == Grant::Write)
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

/// A process that waits in a call, by its folder in /proc.
struct Caller(PathBuf);

impl Caller {
    fn memory(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        let read = File::open(self.0.join("mem"))
            .ok()?
            .read_at(&mut bytes, address)
            .ok()?;
        bytes.truncate(read);
        Some(bytes)
    }

    /// A null pointer is the empty path, which stands for the open file beside it.
    fn path(&self, address: u64) -> Option<PathBuf> {
        if address == 0 {
            Some(PathBuf::new())
        } else {
            self.memory(address, libc::PATH_MAX as usize).map(until_nul)
        }
    }

    fn socket_path(&self, address: u64, length: u64) -> Option<PathBuf> {
        let address = self.memory(
            address,
            (length as usize).min(size_of::<libc::sockaddr_un>()),
        )?;
        let path = address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes())?;
        Some(until_nul(path.to_vec())).filter(|path| path != Path::new(""))
    }

    /// The real path of what the caller means by `path` from the open folder `folder`.
    fn resolve(&self, folder: i32, path: &Path, follow: bool) -> Option<PathBuf> {
        let start = self.0.join(if folder == libc::AT_FDCWD {
            "cwd".into()
        } else {
            format!("fd/{folder}")
        });
        if path == Path::new("") {
            return fs::read_link(start).ok();
        }
        let path =
            moved(path, Path::new("/proc/self"), &self.0).unwrap_or_else(|| start.join(path));
        let flags = OFlags::PATH
            | OFlags::CLOEXEC
            | if follow {
                OFlags::empty()
            } else {
                OFlags::NOFOLLOW
            };
        let file = rustix::fs::open(path, flags, Mode::empty()).ok()?;
        fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()
    }
}

fn until_nul(mut bytes: Vec<u8>) -> PathBuf {
    bytes.truncate(
        bytes
            .iter()
            .position(|&byte| byte == 0)
            .unwrap_or(bytes.len()),
    );
    OsString::from_vec(bytes).into()
}
