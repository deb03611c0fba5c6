//! Ten ports for each session, which no other session on the machine has.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4, UdpSocket};

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketType, bind, socket, sockopt};

use crate::process::error::{Doing, Error};

/// The blocks end below 32768, where Linux starts to hand out ports itself.
const FIRST: u16 = 20_000;
const SLOTS: u16 = 600;
const STRIDE: u16 = 20;
const PORTS: u16 = 10;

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
                Ok(_) if (first..first + PORTS).any(is_in_use) => {}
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

/// Binds without listening, which cannot get in the way of a server that starts at the same moment.
fn is_in_use(port: u16) -> bool {
    let bound = socket(AddressFamily::INET, SocketType::STREAM, None).and_then(|socket| {
        sockopt::set_socket_reuseaddr(&socket, true)?;
        bind(&socket, &SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, port))
    });
    bound == Err(Errno::ADDRINUSE)
}
