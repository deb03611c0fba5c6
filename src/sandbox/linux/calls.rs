//! The system calls that the supervisor can hold, and what each one does.

use libc::c_long;

use self::Links::{Follow, FollowUnless, Keep};

/// The kernel's name for the set of calls below; none where they have not been listed.
pub const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(target_arch = "aarch64") {
    Some(0xc000_00b7)
} else {
    None
};

/// The calls that ask about a file, each with the index of its flags.
pub const STAT_FLAGS: [(c_long, usize); 2] = [(libc::SYS_newfstatat, 3), (libc::SYS_statx, 2)];

/// Too new for `libc` to name everywhere. Their numbers are the same on all architectures.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;

#[derive(Clone, Copy)]
pub enum Call {
    /// Asks whether a path exists, or for its mode, size or destination.
    Stat(PathArgument),
    /// The second field is the index of the flags, if they are an argument.
    Open(PathArgument, Option<usize>),
    /// `openat2`, whose flags are in memory.
    OpenHow(PathArgument),
    Execute(PathArgument),
    List(PathArgument),
    /// Makes a folder, a symlink or a special file, unless the path exists.
    Create(PathArgument),
    Remove(PathArgument),
    Rename(PathArgument, PathArgument),
    Link(PathArgument, PathArgument),
    /// Changes a mode, owner, time, length or attribute.
    Alter(PathArgument),
    Kill,
    Bind,
    Listen,
    Connect,
    SocketName(End),
    /// Sets up a way to use files without system calls.
    IoUring,
    /// Changes what paths mean, or opens a file without one.
    Untraceable,
}

/// Which end of a connection a call asks about.
#[derive(Clone, Copy)]
pub enum End {
    Own,
    Peer,
}

/// Which arguments of a call name a file.
#[derive(Clone, Copy)]
pub struct PathArgument {
    /// An open folder, or without `path` the open file itself. Default: the current directory.
    pub folder: Option<usize>,
    pub path: Option<usize>,
    links: Links,
}

/// What a call does with a symlink at the end of its path.
#[derive(Clone, Copy)]
enum Links {
    Follow,
    Keep,
    /// Unless the argument with this index has `AT_SYMLINK_NOFOLLOW`.
    FollowUnless(usize),
}

impl PathArgument {
    pub fn follows_links(self, args: &[u64; 6]) -> bool {
        match self.links {
            Follow => true,
            Keep => false,
            FollowUnless(index) => args[index] as i32 & libc::AT_SYMLINK_NOFOLLOW == 0,
        }
    }
}

const OPEN_FILE: PathArgument = PathArgument {
    folder: Some(0),
    path: None,
    links: Keep,
};

const fn path(index: usize, links: Links) -> PathArgument {
    PathArgument {
        folder: None,
        path: Some(index),
        links,
    }
}

/// An open folder at `index`, then a path from there.
const fn at(index: usize, links: Links) -> PathArgument {
    PathArgument {
        folder: Some(index),
        path: Some(index + 1),
        links,
    }
}

pub fn all() -> Vec<(c_long, Call)> {
    use Call::*;

    let calls = [
        (libc::SYS_newfstatat, Stat(at(0, FollowUnless(3)))),
        (libc::SYS_statx, Stat(at(0, FollowUnless(2)))),
        (libc::SYS_faccessat, Stat(at(0, Follow))),
        (libc::SYS_faccessat2, Stat(at(0, FollowUnless(3)))),
        (libc::SYS_readlinkat, Stat(at(0, Keep))),
        (libc::SYS_chdir, Stat(path(0, Follow))),
        (libc::SYS_statfs, Stat(path(0, Follow))),
        (libc::SYS_getxattr, Stat(path(0, Follow))),
        (libc::SYS_lgetxattr, Stat(path(0, Keep))),
        (libc::SYS_listxattr, Stat(path(0, Follow))),
        (libc::SYS_llistxattr, Stat(path(0, Keep))),
        (libc::SYS_inotify_add_watch, Stat(path(1, Follow))),
        (libc::SYS_name_to_handle_at, Stat(at(0, Follow))),
        (libc::SYS_openat, Open(at(0, Follow), Some(2))),
        (libc::SYS_openat2, OpenHow(at(0, Follow))),
        (libc::SYS_execve, Execute(path(0, Follow))),
        (libc::SYS_execveat, Execute(at(0, Follow))),
        (libc::SYS_getdents64, List(OPEN_FILE)),
        (libc::SYS_mkdirat, Create(at(0, Keep))),
        (libc::SYS_mknodat, Create(at(0, Keep))),
        (libc::SYS_symlinkat, Create(at(1, Keep))),
        (libc::SYS_unlinkat, Remove(at(0, Keep))),
        (libc::SYS_renameat, Rename(at(0, Keep), at(2, Keep))),
        (libc::SYS_renameat2, Rename(at(0, Keep), at(2, Keep))),
        (libc::SYS_linkat, Link(at(0, Follow), at(2, Keep))),
        (libc::SYS_truncate, Alter(path(0, Follow))),
        (libc::SYS_fchmod, Alter(OPEN_FILE)),
        (libc::SYS_fchmodat, Alter(at(0, Follow))),
        (FCHMODAT2, Alter(at(0, FollowUnless(3)))),
        (libc::SYS_fchown, Alter(OPEN_FILE)),
        (libc::SYS_fchownat, Alter(at(0, FollowUnless(4)))),
        (libc::SYS_utimensat, Alter(at(0, FollowUnless(3)))),
        (libc::SYS_setxattr, Alter(path(0, Follow))),
        (libc::SYS_lsetxattr, Alter(path(0, Keep))),
        (libc::SYS_fsetxattr, Alter(OPEN_FILE)),
        (SETXATTRAT, Alter(at(0, FollowUnless(2)))),
        (libc::SYS_removexattr, Alter(path(0, Follow))),
        (libc::SYS_lremovexattr, Alter(path(0, Keep))),
        (libc::SYS_fremovexattr, Alter(OPEN_FILE)),
        (REMOVEXATTRAT, Alter(at(0, FollowUnless(2)))),
        (libc::SYS_kill, Kill),
        (libc::SYS_bind, Bind),
        (libc::SYS_listen, Listen),
        (libc::SYS_connect, Connect),
        (libc::SYS_getsockname, SocketName(End::Own)),
        (libc::SYS_getpeername, SocketName(End::Peer)),
        (libc::SYS_io_uring_setup, IoUring),
        (libc::SYS_mount, Untraceable),
        (libc::SYS_move_mount, Untraceable),
        (libc::SYS_chroot, Untraceable),
        (libc::SYS_pivot_root, Untraceable),
        (libc::SYS_setns, Untraceable),
        (libc::SYS_open_by_handle_at, Untraceable),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let older = [];
    #[cfg(target_arch = "x86_64")]
    let older = [
        (libc::SYS_stat, Stat(path(0, Follow))),
        (libc::SYS_lstat, Stat(path(0, Keep))),
        (libc::SYS_access, Stat(path(0, Follow))),
        (libc::SYS_readlink, Stat(path(0, Keep))),
        (libc::SYS_open, Open(path(0, Follow), Some(1))),
        (libc::SYS_creat, Open(path(0, Follow), None)),
        (libc::SYS_getdents, List(OPEN_FILE)),
        (libc::SYS_mkdir, Create(path(0, Keep))),
        (libc::SYS_mknod, Create(path(0, Keep))),
        (libc::SYS_symlink, Create(path(1, Keep))),
        (libc::SYS_unlink, Remove(path(0, Keep))),
        (libc::SYS_rmdir, Remove(path(0, Keep))),
        (libc::SYS_rename, Rename(path(0, Keep), path(1, Keep))),
        (libc::SYS_link, Link(path(0, Follow), path(1, Keep))),
        (libc::SYS_chmod, Alter(path(0, Follow))),
        (libc::SYS_chown, Alter(path(0, Follow))),
        (libc::SYS_lchown, Alter(path(0, Keep))),
        (libc::SYS_utime, Alter(path(0, Follow))),
        (libc::SYS_utimes, Alter(path(0, Follow))),
        (libc::SYS_futimesat, Alter(at(0, Follow))),
    ];
    calls.into_iter().chain(older).collect()
}
