//! What fanout and a supervisor say to each other: a message after its length, with open files beside it.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::sandbox::policy::Policy;
use crate::sandbox::ports::Reach;
use crate::sandbox::trace::RawTrace;

/// The first message. The supervisor answers [`Reply::Ready`].
#[derive(Default, Serialize, Deserialize)]
pub struct Setup {
    pub confinement: Confinement,
    /// Removed when the supervisor ends, since fanout may be dead by then.
    pub temp: Option<OsString>,
    /// The newest version of Landlock to use, if not the kernel's.
    pub landlock_abi: Option<i32>,
    /// The folders that are overlays.
    pub overlays: Vec<OsString>,
    /// Hidden files that no mount replaces, each with the copy to open in its place.
    pub stand_ins: Vec<(OsString, OsString)>,
    /// Loopback ports to listen on. Each listener is sent to fanout, in a message of its own after the answer.
    pub listen: Vec<u16>,
}

/// What the supervisor has to do to confine its children.
#[derive(Default, Serialize, Deserialize)]
pub enum Confinement {
    #[default]
    None,
    /// Bubblewrap has done most of it. The policy has the paths as they are inside.
    Namespaces(Policy),
    Landlock(Policy),
    /// A command line to put before each child's.
    Wrapper(Vec<OsString>),
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The directory and variables of the commands that follow.
    Enter {
        dir: OsString,
        env: Vec<(OsString, OsString)>,
        reach: Reach,
    },
    /// Comes with standard output, standard error and, if there is one, standard input.
    Run {
        argv: Vec<OsString>,
        env: Vec<(OsString, OsString)>,
        trace: bool,
    },
    /// Comes with a file, to which a byte is added if a later command of this session exits 0 by itself. That tells
    /// the next run that the command had finished, should fanout be killed before it hears the reply.
    NoteSuccess,
    /// Ends the running command, after a grace. Ignored if it has just ended by itself.
    Stop,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Ready,
    /// The command's wait status. Its whole tree is dead.
    Ended(i32, Observed),
}

/// What the supervisor saw a command do.
#[derive(Default, Serialize, Deserialize)]
pub struct Observed {
    /// None unless a trace was asked for and is complete.
    pub trace: Option<RawTrace>,
    /// A port of the user's that the command tried to connect to.
    pub refused_port: Option<u16>,
}

/// The message `()`, for a sender that may not allocate.
#[cfg(target_os = "linux")]
pub const EMPTY: [u8; size_of::<usize>()] = [0; _];

const FILES_SPACE: usize = rustix::cmsg_space!(ScmRights(3));

pub fn send(
    mut socket: &UnixStream,
    message: &impl Serialize,
    files: &[BorrowedFd<'_>],
) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    let frame = [&body.len().to_ne_bytes()[..], &body].concat();
    let mut space = [MaybeUninit::uninit(); FILES_SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !files.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(files));
    }
    let sent = retry_on_intr(|| {
        sendmsg(
            socket,
            &[IoSlice::new(&frame)],
            &mut control,
            SendFlags::empty(),
        )
    })?;
    socket.write_all(&frame[sent..])
}

pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; size_of::<usize>()];
    let mut space = [MaybeUninit::uninit(); FILES_SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let buffers = &mut [IoSliceMut::new(&mut length)];
    let received =
        retry_on_intr(|| recvmsg(socket, buffers, &mut control, RecvFlags::empty()))?.bytes;
    let mut files = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            files.extend(rights);
        }
    }
    files
        .iter()
        .try_for_each(|file| fcntl_setfd(file, FdFlags::CLOEXEC))?;
    socket.read_exact(&mut length[received..])?;
    let mut body = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut body)?;
    Ok((
        postcard::from_bytes(&body).map_err(io::Error::other)?,
        files,
    ))
}
