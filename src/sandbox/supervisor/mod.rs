//! fanout, started again as the parent of a session's commands.
//!
//! It has no terminal, and its control socket as standard input.

pub(crate) mod link;
pub(crate) mod record;
pub(crate) mod watch;
pub(crate) mod wire;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, IntoRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Signal, WaitOptions, wait};

use crate::disk;
use crate::process::tree;
use crate::sandbox::ports::Reach;
use wire::{Confinement, Reply, Request, Setup};

pub(crate) const ARGUMENT: &str = "__supervise";
/// Between SIGTERM and SIGKILL. The agent CLIs need under a second to save their state.
const GRACE: Duration = Duration::from_secs(1);
/// How soon to look again for processes that were forked while their parents were being killed.
const SWEEP: Duration = Duration::from_millis(if cfg!(target_os = "linux") { 20 } else { 1 });
/// A sweep can miss a process that is just detaching. One that so many miss cannot be killed from here.
const MOST_MISSES: u32 = if cfg!(target_os = "linux") { 100 } else { 1 };

/// Becomes a supervisor, and never returns, if that is what this process was started as.
pub fn supervise_if_asked() {
    if std::env::args_os()
        .nth(1)
        .is_some_and(|argument| argument == ARGUMENT)
    {
        let failure = supervise().err();
        if let Some(error) = &failure {
            let _ = writeln!(io::stderr(), "{error}");
        }
        std::process::exit(failure.is_some().into());
    }
}

fn supervise() -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (setup, _): (Setup, _) = wire::receive(&socket)?;
    keep_inherited_files_from_children();
    let listen = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port));
    let listeners = setup.listen.iter().map(listen).collect::<io::Result<_>>()?;
    let mut supervisor = Supervisor {
        socket,
        signals: catch_signals()?,
        #[cfg(target_os = "linux")]
        confiner: super::linux::Confiner::new(&setup)?,
        wrapper: if let Confinement::Wrapper(argv) = setup.confinement {
            argv
        } else {
            Vec::new()
        },
        dir: "/".into(),
        env: Vec::new(),
        reach: Reach::default(),
        success_note: None,
    };
    // Serving ends only when the socket does, which is the order to leave nothing behind.
    let _ = supervisor.serve(listeners);
    supervisor.kill_all();
    setup
        .temp
        .map_or(Ok(()), |folder| disk::remove(Path::new(&folder)))
}

struct Supervisor {
    socket: UnixStream,
    /// Readable when a signal has come.
    signals: UnixStream,
    #[cfg(target_os = "linux")]
    confiner: super::linux::Confiner,
    wrapper: Vec<OsString>,
    dir: OsString,
    env: Vec<(OsString, OsString)>,
    reach: Reach,
    success_note: Option<File>,
}

impl Supervisor {
    fn serve(&mut self, listeners: Vec<TcpListener>) -> io::Result<()> {
        wire::send(&self.socket, &Reply::Ready, &[])?;
        for listener in listeners {
            wire::send(&self.socket, &(), &[listener.as_fd()])?;
        }
        loop {
            match wire::receive(&self.socket)? {
                (Request::Enter { dir, env, reach }, _) => {
                    self.dir = dir;
                    self.env = env;
                    self.reach = reach;
                    self.success_note = None;
                }
                (Request::NoteSuccess, mut files) => {
                    self.success_note = files.pop().map(File::from)
                }
                (Request::Run { argv, env, trace }, files) => {
                    let ended = self.run(&argv, env, files, trace)?;
                    wire::send(&self.socket, &ended, &[])?;
                }
                (Request::Stop, _) => {}
            }
        }
    }

    fn run(
        &self,
        argv: &[OsString],
        env: Vec<(OsString, OsString)>,
        files: Vec<OwnedFd>,
        trace: bool,
    ) -> io::Result<Reply> {
        let mut files = files.into_iter();
        let mut argv = self.wrapper.iter().chain(argv);
        let (Some(stdout), Some(stderr), Some(program)) = (files.next(), files.next(), argv.next())
        else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        let mut command = Command::new(program);
        command
            .args(argv)
            .current_dir(&self.dir)
            .env_clear()
            .envs(self.env.iter().cloned())
            .envs(env);
        command.stdin(files.next().map_or_else(Stdio::null, Stdio::from));
        // Its own group, so that `kill 0` in a script stays among the script's processes.
        command
            .stdout(stdout)
            .stderr(stderr.try_clone()?)
            .process_group(0);
        #[cfg(target_os = "linux")]
        let watching = self.confiner.confine(&mut command, &self.reach, trace)?;
        let started = command.spawn();
        // It holds the command's ends of the pipes.
        drop(command);
        let status = match started {
            Ok(child) => self.wait_for(child.id().cast_signed())?,
            Err(error) => {
                let program = program.display();
                let _ = writeln!(
                    File::from(stderr),
                    "fanout: cannot start {program}: {error}"
                );
                match error.kind() {
                    io::ErrorKind::NotFound => 127 << 8,
                    _ => 126 << 8,
                }
            }
        };
        self.kill_all();
        #[cfg(target_os = "linux")]
        let observed = watching.finish();
        #[cfg(not(target_os = "linux"))]
        let observed = wire::Observed::default();
        let _ = trace;
        Ok(Reply::Ended(status, observed))
    }

    fn wait_for(&self, child: i32) -> io::Result<i32> {
        let mut status = None;
        let mut stopping: Option<Instant> = None;
        loop {
            let any_left = reap(|pid, ended| status = status.or((pid == child).then_some(ended)));
            let grace = stopping.map(|since| GRACE.saturating_sub(since.elapsed()));
            if let (Some(0), None, Some(mut note)) = (status, grace, self.success_note.as_ref()) {
                let _ = note.write_all(b"0");
            }
            match (status, grace) {
                // The grace is for the whole tree: a shell dies at once, and its children need longer.
                (_, Some(Duration::ZERO)) => return Ok(status.unwrap_or(libc::SIGKILL)),
                (Some(status), _) if grace.is_none() || !any_left => return Ok(status),
                _ => {}
            }
            if self.pause(grace, true) {
                wire::receive::<Request>(&self.socket)?;
                tree::signal_descendants(Signal::TERM);
                stopping = Some(Instant::now());
            }
        }
    }

    fn kill_all(&self) {
        let mut misses = 0;
        // On Linux every orphan becomes a child of this process, so no child means no descendant.
        while (reap(|_, _| ()) || !cfg!(target_os = "linux")) && misses < MOST_MISSES {
            misses = if tree::signal_descendants(Signal::KILL) {
                0
            } else {
                misses + 1
            };
            self.pause(Some(SWEEP), false);
        }
    }

    /// Waits for a signal, the time limit or, if `listen`, a request. True if a request came.
    fn pause(&self, limit: Option<Duration>, listen: bool) -> bool {
        let mut files = [&self.signals, &self.socket].map(|file| PollFd::new(file, PollFlags::IN));
        let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
        let _ = poll(&mut files[..=usize::from(listen)], limit.as_ref());
        let _ = (&self.signals).read(&mut [0; 256]);
        !files[1].revents().is_empty()
    }
}

/// Collects the children that have ended. True if others are still running.
fn reap(mut ended: impl FnMut(i32, i32)) -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => ended(pid.as_raw_pid(), status.as_raw()),
            Ok(None) => return true,
            Err(Errno::INTR) => {}
            Err(_) => return false,
        }
    }
}

/// Turns signals into bytes on a socket. Those that would end this process only wake it: whoever
/// sends them to everything called fanout also reaches fanout, which then stops its children in order.
fn catch_signals() -> io::Result<UnixStream> {
    static WAKER: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn wake(_: libc::c_int) {
        // SAFETY: `write` may be called in a handler, and the descriptor is never closed.
        unsafe { libc::write(WAKER.load(Ordering::Relaxed), [0u8].as_ptr().cast(), 1) };
    }
    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    writer.set_nonblocking(true)?;
    WAKER.store(writer.into_raw_fd(), Ordering::Relaxed);
    for signal in [
        libc::SIGCHLD,
        libc::SIGHUP,
        libc::SIGINT,
        libc::SIGQUIT,
        libc::SIGTERM,
    ] {
        // SAFETY: the handler does nothing but the `write` above.
        unsafe { libc::signal(signal, wake as *const () as libc::sighandler_t) };
    }
    Ok(reader)
}

/// Whoever started fanout may have left files open in it, and an open file is a way out of a sandbox.
fn keep_inherited_files_from_children() {
    let open = crate::disk::entries(Path::new("/dev/fd"));
    for file in open.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok()) {
        if file > libc::STDERR_FILENO {
            // SAFETY: sets a flag only, and fails harmlessly on a descriptor that has been closed.
            unsafe { libc::fcntl(file, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
}
