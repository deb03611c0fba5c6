//! The reading end of a child's output.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;

use rustix::fs::{OFlags, fcntl_setfl};

/// The most to take at once, so that endless output cannot keep the limits from being looked at.
const PORTION: u64 = 1 << 20;

pub enum OutputPipe {
    Pipe(PipeReader),
    /// A file that is read as it grows. Writing to it never blocks.
    Spool {
        file: File,
        offset: u64,
    },
    Closed,
}

impl OutputPipe {
    /// Also returns the child's end.
    pub fn pipe() -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        fcntl_setfl(&reader, OFlags::NONBLOCK)?;
        Ok((Self::Pipe(reader), writer.into()))
    }

    /// Also returns the child's end.
    pub fn spool() -> io::Result<(Self, OwnedFd)> {
        let file = anonymous_file()?;
        fcntl_setfl(&file, OFlags::APPEND)?;
        let theirs = file.try_clone()?.into();
        Ok((Self::Spool { file, offset: 0 }, theirs))
    }

    pub fn pollable(&self) -> Option<BorrowedFd<'_>> {
        if let Self::Pipe(reader) = self {
            Some(reader.as_fd())
        } else {
            None
        }
    }

    /// What has come since the last call. Never blocks.
    pub fn read(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        match self {
            Self::Pipe(reader) => match reader.take(PORTION).read_to_end(&mut bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Ok(length) if length as u64 == PORTION => {}
                _ => *self = Self::Closed,
            },
            Self::Spool { file, offset } => {
                let length = file.metadata().map_or(*offset, |metadata| metadata.len());
                if length < *offset {
                    // `> /dev/stdout` has truncated it.
                    *offset = 0;
                }
                bytes.resize((length - *offset).min(16 * PORTION) as usize, 0);
                let length = file.read_at(&mut bytes, *offset).unwrap_or(0);
                bytes.truncate(length);
                *offset += length as u64;
                #[cfg(target_os = "linux")]
                if length > 0 {
                    use rustix::fs::{FallocateFlags as Flags, fallocate};
                    let _ = fallocate(file, Flags::PUNCH_HOLE | Flags::KEEP_SIZE, 0, *offset);
                }
            }
            Self::Closed => {}
        }
        bytes
    }
}

/// A file without a path.
pub fn anonymous_file() -> io::Result<File> {
    // Unlike a deleted file, this kind can be opened as /dev/stdin under any sandbox.
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::memfd_create("fanout", rustix::fs::MemfdFlags::CLOEXEC)?.into());
    #[cfg(not(target_os = "linux"))]
    tempfile::tempfile()
}
