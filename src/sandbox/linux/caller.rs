//! A process that waits in a held system call: its memory and its open files.

use std::ffi::OsString;
use std::fs::{self, File};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::calls::PathArgument;

pub struct Caller {
    /// The id of the calling thread.
    pub id: u32,
    pub args: [u64; 6],
}

/// The address that a call to `bind` or `connect` names.
pub enum Address {
    Internet(SocketAddr),
    Path(PathBuf),
    Other,
}

/// No page is smaller, so a read that stops at a multiple of this cannot run into unmapped memory.
const PAGE: u64 = 4096;

impl Caller {
    /// The absolute path that `argument` names, with its symlinks unresolved. None if the call is bound to fail
    /// or the caller cannot be inspected.
    pub fn path(&self, argument: PathArgument) -> Option<PathBuf> {
        let path = match argument.path {
            Some(index) => self.text(self.args[index])?,
            None => PathBuf::new(),
        };
        let folder = argument.folder.map(|index| self.args[index] as i32);
        self.absolute(folder.unwrap_or(libc::AT_FDCWD), path)
    }

    /// The address in the second and third arguments.
    pub fn address(&self) -> Option<Address> {
        let length = (self.args[2] as usize).min(size_of::<libc::sockaddr_un>());
        let bytes = self.read(self.args[1], length)?;
        let (family, rest) = bytes.split_first_chunk()?;
        let port = || rest.first_chunk().map(|port| u16::from_be_bytes(*port));
        Some(match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_INET => {
                let ip = Ipv4Addr::from(*rest.get(2..)?.first_chunk::<4>()?);
                Address::Internet((ip, port()?).into())
            }
            libc::AF_INET6 => {
                let ip = Ipv6Addr::from(*rest.get(6..)?.first_chunk::<16>()?);
                Address::Internet((ip, port()?).into())
            }
            libc::AF_UNIX if rest.first().is_some_and(|first| *first != 0) => {
                let name = rest.split(|byte| *byte == 0).next()?;
                let path = OsString::from_vec(name.to_vec()).into();
                Address::Path(self.absolute(libc::AT_FDCWD, path)?)
            }
            _ => Address::Other,
        })
    }

    /// A copy of the descriptor in the first argument. Docker's default seccomp profile forbids this.
    pub fn socket(&self) -> Option<OwnedFd> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id)).ok()?;
        let process = status.lines().find_map(|line| line.strip_prefix("Tgid:"))?;
        let process = Pid::from_raw(process.trim().parse().ok()?)?;
        let process = pidfd_open(process, PidfdFlags::empty()).ok()?;
        pidfd_getfd(process, self.args[0] as i32, PidfdGetfdFlags::empty()).ok()
    }

    pub fn read(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0u8; length];
        let local = libc::iovec {
            iov_base: bytes.as_mut_ptr().cast(),
            iov_len: length,
        };
        let remote = libc::iovec {
            iov_base: address as *mut _,
            iov_len: length,
        };
        // SAFETY: `local` describes `bytes`, and the kernel checks `remote`.
        let read = unsafe { libc::process_vm_readv(self.id as i32, &local, 1, &remote, 1, 0) };
        (usize::try_from(read) == Ok(length)).then_some(bytes)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Option<()> {
        let memory = File::options()
            .write(true)
            .open(format!("/proc/{}/mem", self.id));
        memory.ok()?.write_all_at(bytes, address).ok()
    }

    /// A null pointer is the empty path, which stands for the open file beside it.
    fn text(&self, mut address: u64) -> Option<PathBuf> {
        let mut text = Vec::new();
        while address != 0 && text.len() < libc::PATH_MAX as usize {
            let length = (PAGE - address % PAGE).min(512);
            let bytes = self.read(address, length as usize)?;
            let end = memchr::memchr(0, &bytes);
            text.extend(&bytes[..end.unwrap_or(bytes.len())]);
            if end.is_some() {
                break;
            }
            address += length;
        }
        Some(OsString::from_vec(text).into())
    }

    fn absolute(&self, folder: i32, path: PathBuf) -> Option<PathBuf> {
        if path.is_absolute() {
            return Some(path);
        }
        let link = match folder {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.id),
            _ => format!("/proc/{}/fd/{folder}", self.id),
        };
        match fs::read_link(&link) {
            Ok(start) if start.is_absolute() => Some(start.join(path)),
            // A pipe, a socket or a closed descriptor has no path of its own.
            Ok(_) => Some(link.into()),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Some(link.into()),
            Err(_) => None,
        }
    }
}
