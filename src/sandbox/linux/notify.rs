//! seccomp's user notification: a filter that holds chosen system calls until the supervisor answers.

use std::io::{self, IoSlice};
use std::mem::{MaybeUninit, offset_of};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use libc::{c_long, seccomp_data, seccomp_notif, seccomp_notif_resp, sock_filter};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use super::calls::{ARCHITECTURE, STAT_FLAGS};
use crate::sandbox::supervisor::wire;

/// Too new for `libc` to name. It makes the kernel switch straight to the supervisor and back.
const SET_FLAGS: u32 = 0x4008_2104;
const SYNC_WAKE_UP: u64 = 1;

/// A compiled seccomp program.
pub struct Filter(Vec<sock_filter>);

/// The supervisor's end of a filter.
pub struct Listener(OwnedFd);

pub enum Answer {
    /// The kernel runs the call.
    Continue,
    /// The call returns this without running.
    Return(Result<(), Errno>),
    /// The call returns what this does, which may wait for another of the held calls.
    Later(Box<dyn FnOnce() -> Result<(), Errno> + Send>),
    /// The call returns a copy of this descriptor.
    File(OwnedFd),
}

impl Filter {
    /// Holds the calls in `numbers`, and with `hold_foreign` every call of another architecture.
    /// None on an architecture whose calls are not listed.
    pub fn new(numbers: &[c_long], hold_foreign: bool) -> Option<Self> {
        let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter {
            code: code as u16,
            jt,
            jf,
            k,
        };
        let load = |at: usize| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, at as u32, 0, 0);
        let equals = |k: u32, jt, jf| step(libc::BPF_JMP | libc::BPF_JEQ, k, jt, jf);
        let hold = step(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0, 0);
        let allow = step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0);

        let mut program = vec![
            load(offset_of!(seccomp_data, arch)),
            equals(ARCHITECTURE?, 1, 0),
            if hold_foreign { hold } else { allow },
            load(offset_of!(seccomp_data, nr)),
        ];
        for &number in numbers {
            match STAT_FLAGS.iter().find(|(stat, _)| *stat == number) {
                // This is how libc asks about a file that is already open, which it does very often.
                Some((_, argument)) => program.extend([
                    equals(number as u32, 0, 4),
                    load(offset_of!(seccomp_data, args) + 8 * argument),
                    step(
                        libc::BPF_JMP | libc::BPF_JSET,
                        libc::AT_EMPTY_PATH as u32,
                        0,
                        1,
                    ),
                    allow,
                    hold,
                ]),
                None => program.extend([equals(number as u32, 0, 1), hold]),
            }
        }
        program.push(allow);
        Some(Self(program))
    }

    /// Applies the filter to this process, and sends its listener over `socket`. Safe between fork and exec.
    ///
    /// The kernel allows one listener, and some containers already have it. Then nothing is sent.
    pub fn install(&self, socket: &UnixStream) -> io::Result<()> {
        let program = libc::sock_fprog {
            len: self.0.len() as u16,
            filter: self.0.as_ptr().cast_mut(),
        };
        // Linux before 5.19 lacks the first flag, which keeps signals from interrupting a held call.
        let listener = [libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0]
            .into_iter()
            .map(|flag| flag | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)
            // SAFETY: `program` outlives the call.
            .map(|flags| unsafe {
                libc::syscall(
                    libc::SYS_seccomp,
                    libc::SECCOMP_SET_MODE_FILTER,
                    flags,
                    &program,
                )
            })
            .find(|result| *result >= 0);
        let Some(listener) = listener else {
            return Ok(());
        };
        // SAFETY: the call above has just returned this descriptor.
        let listener = unsafe { OwnedFd::from_raw_fd(listener as i32) };
        let files = [listener.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&files));
        let empty_message = [IoSlice::new(&wire::EMPTY)];
        sendmsg(socket, &empty_message, &mut control, SendFlags::empty())?;
        Ok(())
    }
}

impl Listener {
    /// Waits for what [`Filter::install`] sends.
    pub fn receive(socket: &UnixStream) -> Option<Self> {
        let ((), mut files) = wire::receive(socket).ok()?;
        let listener = Self(files.pop()?);
        // SAFETY: this request takes a number. An older kernel refuses it, and is only slower.
        unsafe { libc::ioctl(listener.0.as_raw_fd(), SET_FLAGS as _, SYNC_WAKE_UP) };
        Some(listener)
    }

    /// The next held call. None once every process under the filter has ended.
    pub fn next(&self) -> Option<seccomp_notif> {
        loop {
            let mut files = [PollFd::new(&self.0, PollFlags::IN)];
            match poll(&mut files, None) {
                Err(Errno::INTR) => continue,
                Ok(_) if files[0].revents().contains(PollFlags::IN) => {}
                _ => return None,
            }
            // SAFETY: the kernel wants the record zeroed, and it is plain numbers.
            let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
            // This fails if the caller has just been killed.
            if self.request(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) {
                return Some(call);
            }
        }
    }

    /// Whether the process that made `call` is still waiting for its answer.
    pub fn is_waiting(&self, call: &seccomp_notif) -> bool {
        self.request(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { call.id })
    }

    pub fn answer(&self, call: &seccomp_notif, answer: Answer) {
        let mut response = seccomp_notif_resp {
            id: call.id,
            val: 0,
            error: 0,
            flags: 0,
        };
        match answer {
            Answer::Continue => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Answer::Return(Ok(())) => {}
            Answer::Return(Err(errno)) => response.error = -errno.raw_os_error(),
            Answer::Later(action) => {
                let call = *call;
                let answer_later = |listener: Self| {
                    let thread = std::thread::Builder::new();
                    thread.spawn(move || listener.answer(&call, Answer::Return(action())))
                };
                if self.0.try_clone().map(Self).and_then(answer_later).is_ok() {
                    return;
                }
                response.error = -libc::EAGAIN;
            }
            Answer::File(file) => {
                let mut addition = libc::seccomp_notif_addfd {
                    id: call.id,
                    flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
                    srcfd: file.as_raw_fd() as u32,
                    newfd: 0,
                    newfd_flags: libc::O_CLOEXEC as u32,
                };
                if self.request(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition) {
                    return;
                }
                response.error = -libc::EACCES;
            }
        }
        self.request(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    fn request<T>(&self, request: libc::Ioctl, record: &mut T) -> bool {
        // SAFETY: every caller in this file passes the type of record that its request takes.
        unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(record)) >= 0 }
    }
}
