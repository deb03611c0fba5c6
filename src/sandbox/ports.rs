//! The ports that a session may connect to, and ten that no other session on the machine has.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketType, bind, socket, sockopt};
use serde::{Deserialize, Serialize};

use crate::process::error::{Doing, Error};

/// The blocks end below 32768, where Linux starts to hand out ports itself.
const FIRST: u16 = 20_000;
const SLOTS: u16 = 600;
const STRIDE: u16 = 20;
const PORTS: u16 = 10;

/// Which of the user's own servers on this machine a child may connect to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Reach {
    /// For agents, whose model may be served on any port.
    #[default]
    UsersServers,
    Only(Vec<u16>),
}

pub struct Ports {
    pub slot: u16,
    pub first: u16,
    /// The port after the ten, held as a lock that all users share and that a crash releases.
    _lock: UdpSocket,
}

impl Ports {
    pub fn reserve() -> Result<Self, Error> {
        for slot in 0..SLOTS {
            let first = FIRST + slot * STRIDE;
            // Without a loopback interface, only the unspecified address can be bound.
            let lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, first + PORTS))
                .or_else(|_| UdpSocket::bind((Ipv4Addr::UNSPECIFIED, first + PORTS)));
            match lock {
                Ok(_) if (first..first + PORTS).any(|port| is_in_use(port, true)) => {}
                Ok(lock) => {
                    return Ok(Self {
                        slot,
                        first,
                        _lock: lock,
                    });
                }
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                Err(error) => return Err(error).doing("reserve ports"),
            }
        }
        Err(io::ErrorKind::AddrInUse).doing("find ten free ports")
    }
}

/// Whether `port` cannot be bound on some address. With `may_reuse`, a connection that is closing is no obstacle.
///
/// This binds without listening, which cannot get in the way of a server that starts at the same moment.
pub fn is_in_use(port: u16, may_reuse: bool) -> bool {
    let try_bind = |family, ip: IpAddr| {
        let socket = socket(family, SocketType::STREAM, None)?;
        sockopt::set_socket_reuseaddr(&socket, may_reuse)?;
        if ip.is_ipv6() {
            // It then stands for every IPv4 address too.
            sockopt::set_ipv6_v6only(&socket, false)?;
        }
        bind(&socket, &SocketAddr::new(ip, port))
    };
    let bound = match try_bind(AddressFamily::INET6, Ipv6Addr::UNSPECIFIED.into()) {
        // Only Linux is known to treat the two families as one here.
        Ok(()) if cfg!(target_os = "linux") => Ok(()),
        Err(Errno::ADDRINUSE) => Err(Errno::ADDRINUSE),
        _ => try_bind(AddressFamily::INET, Ipv4Addr::UNSPECIFIED.into()),
    };
    bound == Err(Errno::ADDRINUSE)
}
