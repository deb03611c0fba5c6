//! Gives each command the machine's TCP ports to itself.
//!
//! A command can connect to a local port only if it listens there itself or the port is allowed. If it binds a
//! port that is taken, it gets another one, and its own connections to the first are sent there. Traffic to other
//! machines is left alone, so this needs no network namespace and no relay.

use std::collections::HashMap;
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixDatagram};
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{SocketType, bind, connect, getpeername, getsockname, sockopt};

use super::caller::Caller;
use super::calls::End;
use super::notify::Answer;
use crate::sandbox::ports::{Reach, is_in_use};

/// Where Linux starts to hand out ports itself.
const FIRST_EPHEMERAL: u16 = 32768;
const DNS: u16 = 53;

pub struct Loopback {
    reach: Reach,
    /// The ports that this command has bound, each with its claim.
    own: HashMap<u16, Option<Claim>>,
    /// For each port that was taken, the one that the command got in its place.
    moved: HashMap<u16, u16>,
    /// A port that the command was refused, and on which one of the user's programs listens.
    pub refused: Option<u16>,
    /// Whether the command has connected to anything but itself.
    pub reached_out: bool,
}

/// Tells all other stages on this machine that a port is in use. The kernel frees it if this process dies.
struct Claim(#[expect(dead_code, reason = "it is only held")] UnixDatagram);

impl Claim {
    fn take(port: u16) -> Option<Self> {
        let name = net::SocketAddr::from_abstract_name(format!("fanout-port-{port}")).ok()?;
        UnixDatagram::bind_addr(&name).ok().map(Self)
    }
}

impl Loopback {
    pub fn new(reach: Reach) -> Self {
        Self {
            reach,
            own: HashMap::new(),
            moved: HashMap::new(),
            refused: None,
            reached_out: false,
        }
    }

    pub fn bind(
        &mut self,
        caller: &Caller,
        mut address: SocketAddr,
        is_waiting: impl Fn() -> bool,
    ) -> Answer {
        let port = address.port();
        if port == 0 || (self.own.contains_key(&port) && !self.moved.contains_key(&port)) {
            return Answer::Continue;
        }
        let Some(socket) = caller.socket() else {
            // The socket cannot be moved, so stages take turns on the port.
            let mut claim = Claim::take(port);
            while claim.is_none() && is_waiting() {
                std::thread::sleep(Duration::from_millis(20));
                claim = Claim::take(port);
            }
            self.own.insert(port, claim);
            return Answer::Continue;
        };
        if !is_tcp(&socket) {
            return Answer::Continue;
        }
        let may_reuse = sockopt::socket_reuseaddr(&socket).unwrap_or(false);
        if !self.moved.contains_key(&port)
            && let Some(claim) = Claim::take(port)
            && !is_in_use(port, may_reuse)
        {
            self.own.insert(port, Some(claim));
            return Answer::Continue;
        }
        address.set_port(self.moved.get(&port).copied().unwrap_or(0));
        let bound = bind(&socket, &address);
        if let (Ok(()), Some(instead)) = (bound, local_address(&socket)) {
            self.moved.insert(port, instead.port());
        }
        Answer::Return(bound)
    }

    /// Notes a port that the kernel chose.
    pub fn listen(&mut self, caller: &Caller) {
        let Some(socket) = caller.socket() else {
            return;
        };
        if local_address(&socket).is_some_and(|address| address.port() == 0) {
            // A socket that was never bound gets its port only now.
            let _ = rustix::net::listen(&socket, caller.args[1] as i32);
        }
        if let Some(port) = local_address(&socket).map(|address| address.port()) {
            self.own.entry(port).or_insert_with(|| Claim::take(port));
        }
    }

    pub fn connect(&mut self, caller: &Caller, mut address: SocketAddr) -> Answer {
        let port = address.port();
        if !is_local(address) {
            self.reached_out = true;
            return Answer::Continue;
        }
        if self.own.contains_key(&port) && !self.moved.contains_key(&port) {
            return Answer::Continue;
        }
        match (caller.socket(), self.moved.get(&port)) {
            (Some(socket), _) if !is_tcp(&socket) => {
                self.reached_out |= port == DNS;
                return Answer::Continue;
            }
            (Some(socket), Some(instead)) => {
                address.set_port(*instead);
                return Answer::Later(Box::new(move || connect(&socket, &address)));
            }
            // Without the socket, a port that the kernel chose for this command was never seen.
            (None, _) if port >= FIRST_EPHEMERAL => return Answer::Continue,
            _ => {}
        }
        let is_another_stages = Claim::take(port).is_none();
        let is_allowed = match &self.reach {
            Reach::UsersServers => true,
            Reach::Only(ports) => port == DNS || ports.contains(&port),
        };
        if is_allowed && !is_another_stages {
            self.reached_out = true;
            return Answer::Continue;
        }
        if !is_another_stages && is_in_use(port, true) {
            self.refused = Some(port);
        }
        Answer::Return(Err(Errno::CONNREFUSED))
    }

    /// Answers `getsockname` or `getpeername` with the port that the command asked for. None leaves it to the kernel.
    pub fn socket_name(&self, caller: &Caller, end: End) -> Option<Answer> {
        if self.moved.is_empty() {
            return None;
        }
        let socket = caller.socket()?;
        let mut address = match end {
            End::Own => local_address(&socket)?,
            End::Peer => getpeername(&socket)
                .ok()??
                .try_into()
                .ok()
                .filter(|peer| is_local(*peer))?,
        };
        let (asked, _) = self.moved.iter().find(|(_, got)| **got == address.port())?;
        address.set_port(*asked);
        let name = rustix::net::SocketAddrAny::from(address);
        // SAFETY: `name` holds this many initialized bytes.
        let bytes = unsafe {
            std::slice::from_raw_parts(name.as_ptr().cast::<u8>(), name.addr_len() as usize)
        };
        let room = u32::from_ne_bytes(caller.read(caller.args[2], 4)?.try_into().ok()?);
        caller.write(caller.args[1], &bytes[..bytes.len().min(room as usize)])?;
        caller.write(caller.args[2], &name.addr_len().to_ne_bytes())?;
        Some(Answer::Return(Ok(())))
    }
}

fn is_tcp(socket: &OwnedFd) -> bool {
    sockopt::socket_type(socket) == Ok(SocketType::STREAM)
}

fn local_address(socket: &OwnedFd) -> Option<SocketAddr> {
    getsockname(socket).ok()?.try_into().ok()
}

/// Whether `address` is one of this machine's. The route to such an address starts at that very address.
fn is_local(address: SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    let route_start = || {
        let any = if ip.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" };
        let socket = UdpSocket::bind(any)?;
        socket.connect((ip, DNS))?;
        socket.local_addr()
    };
    ip.is_loopback() || ip.is_unspecified() || route_start().is_ok_and(|start| start.ip() == ip)
}
