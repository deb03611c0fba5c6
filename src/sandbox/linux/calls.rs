//! The system calls that the guard judges, and where each has its target.

use landlock::ABI;
use libc::c_long;

use super::calls::Links::{ByFlags, Follow, Keep};
use super::calls::Target::{At, Open, Path, Process, Socket};

/// The kernel's name for the set of calls below; none where they have not been listed.
pub const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(target_arch = "aarch64") {
    Some(0xc000_00b7)
} else {
    None
};

/// Too new for `libc` to name everywhere. Their numbers are the same on all architectures.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;

#[derive(Clone, Copy)]
pub enum Target {
    /// The first argument is an open file.
    Open,
    /// The first argument is a path.
    Path(Links),
    /// An open folder, then a path from there.
    At(Links),
    /// The second and third arguments are an address.
    Socket,
    /// The first argument is a process or a group.
    Process,
}

/// What a call does with a symlink at the end of its path.
#[derive(Clone, Copy)]
pub enum Links {
    Follow,
    Keep,
    /// As the flags in the argument with this index say.
    ByFlags(usize),
}

/// The calls that Landlock does not judge at `abi`.
pub fn guarded(abi: ABI) -> Vec<(c_long, Target)> {
    let mut calls = vec![
        (libc::SYS_fchmod, Open),
        (libc::SYS_fchmodat, At(Follow)),
        (FCHMODAT2, At(ByFlags(3))),
        (libc::SYS_fchown, Open),
        (libc::SYS_fchownat, At(ByFlags(4))),
        (libc::SYS_utimensat, At(ByFlags(3))),
        (libc::SYS_setxattr, Path(Follow)),
        (libc::SYS_lsetxattr, Path(Keep)),
        (libc::SYS_fsetxattr, Open),
        (SETXATTRAT, At(ByFlags(2))),
        (libc::SYS_removexattr, Path(Follow)),
        (libc::SYS_lremovexattr, Path(Keep)),
        (libc::SYS_fremovexattr, Open),
        (REMOVEXATTRAT, At(ByFlags(2))),
    ];
    #[cfg(target_arch = "x86_64")]
    calls.extend([
        (libc::SYS_chmod, Path(Follow)),
        (libc::SYS_chown, Path(Follow)),
        (libc::SYS_lchown, Path(Keep)),
        (libc::SYS_utime, Path(Follow)),
        (libc::SYS_utimes, Path(Follow)),
        (libc::SYS_futimesat, At(Follow)),
    ]);
    let judged_since = [
        (ABI::V3, (libc::SYS_truncate, Path(Follow))),
        (ABI::V6, (libc::SYS_kill, Process)),
        (ABI::V9, (libc::SYS_connect, Socket)),
    ];
    calls.extend(
        judged_since
            .into_iter()
            .filter(|(since, _)| abi < *since)
            .map(|(_, call)| call),
    );
    calls
}
