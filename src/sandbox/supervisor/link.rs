//! fanout's end of a supervisor.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::net::{Shutdown, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::wire::{self, Reply, Setup};
use crate::process::error::{Doing, Error};
use crate::process::tree;
use crate::sandbox::host::Host;
use crate::sandbox::layout::Overlay;
use crate::sandbox::supervisor;

/// A mount of a dead network drive can hold up a sandbox's start for ever.
const START_LIMIT: Duration = Duration::from_secs(60);

/// Dropping it ends the supervisor and waits for it.
pub struct Link {
    pub socket: UnixStream,
    child: Child,
    token: String,
    broken: bool,
}

/// What a supervisor is started under. The default is nothing.
#[derive(Default)]
pub struct Launcher {
    pub command_line: Vec<OsString>,
    /// Mounted before the command line runs.
    pub overlays: Vec<Overlay>,
    /// A new folder for the overlays' own files.
    pub scratch: PathBuf,
}

impl Link {
    pub fn start(
        host: &Host,
        launcher: &Launcher,
        token: &str,
        setup: &Setup,
    ) -> Result<Self, Error> {
        let (socket, theirs) = UnixStream::pair().doing("create a socket")?;
        let mut command = Command::new(
            launcher
                .command_line
                .first()
                .map_or(host.program.as_os_str(), |first| first),
        );
        if let Some((_, arguments)) = launcher.command_line.split_first() {
            // The sandbox may hide fanout's executable, so it goes in as an open file.
            let program = File::open(&host.program).on("open", &host.program)?;
            command
                .args(arguments)
                .arg("/proc/self/fd/1")
                .stdout(program);
        } else {
            command.arg0("fanout").stdout(Stdio::null());
        }
        // The children's variables travel by socket: one such as LD_PRELOAD must not act out here.
        command
            .arg(supervisor::ARGUMENT)
            .env_clear()
            .env(tree::MARK, token)
            .current_dir("/");
        command.stdin(OwnedFd::from(theirs)).stderr(Stdio::piped());
        // SAFETY: `setsid` is one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        #[cfg(target_os = "linux")]
        if !launcher.overlays.is_empty() {
            crate::sandbox::linux::overlay::mount_before(
                &mut command,
                &launcher.overlays,
                &launcher.scratch,
            )
            .on("prepare an overlay in", &launcher.scratch)?;
        }
        let child = command
            .spawn()
            .on("start", command.get_program().as_ref())?;
        drop(command);

        let mut link = Self {
            socket,
            child,
            token: token.to_owned(),
            broken: false,
        };
        let stderr = link.child.stderr.take();
        let ready = link
            .socket
            .set_read_timeout(Some(START_LIMIT))
            .and_then(|()| {
                wire::send(&link.socket, setup, &[])?;
                wire::receive::<Reply>(&link.socket)
            });
        if let Err(error) = ready {
            link.abandon()?;
            let mut said = String::new();
            let _ = stderr.map(|mut stderr| stderr.read_to_string(&mut said));
            return Err(Error::Start(if said.is_empty() {
                error.to_string()
            } else {
                said.trim().into()
            }));
        }
        Ok(link)
    }

    /// Receives the listeners that [`Setup::listen`] asked for. To be called right after the start.
    pub fn receive_listeners(&self, setup: &Setup) -> io::Result<Vec<TcpListener>> {
        let mut listeners = Vec::new();
        for _ in &setup.listen {
            let ((), files) = wire::receive(&self.socket)?;
            listeners.extend(files.into_iter().map(TcpListener::from));
        }
        Ok(listeners)
    }

    /// Tells the supervisor to end.
    pub fn hang_up(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    pub fn is_alive(&mut self) -> bool {
        !self.broken && matches!(self.child.try_wait(), Ok(None))
    }

    /// Ends everything from outside, for a supervisor that is dead or does not answer.
    pub fn abandon(&mut self) -> Result<(), Error> {
        self.broken = true;
        let ended = tree::end_marked(&self.token);
        let _ = self.child.kill();
        ended
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.hang_up();
        let _ = self.child.wait();
    }
}
