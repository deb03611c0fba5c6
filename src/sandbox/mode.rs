//! Chooses a sandbox by starting it.

use std::ffi::OsString;
use std::path::PathBuf;

use super::host::Host;
use super::policy::Policy;
use super::supervisor::link::{Launcher, Link};
use super::supervisor::record;
use super::supervisor::wire::{Confinement, Setup};
use super::{bubblewrap, seatbelt};
use crate::model::SandboxMode;
use crate::process::error::Error;

/// A sandbox that works here.
pub enum Mode {
    /// With the path of `bwrap`.
    Bubblewrap(PathBuf),
    Landlock,
    Seatbelt,
    Off,
}

impl Mode {
    pub fn choose(wanted: SandboxMode, host: &Host) -> Result<Self, Error> {
        let candidates = match wanted {
            SandboxMode::Auto if cfg!(target_os = "macos") => vec![SandboxMode::Seatbelt],
            SandboxMode::Auto => vec![SandboxMode::Bubblewrap, SandboxMode::Landlock],
            mode => vec![mode],
        };
        let mut reasons = Vec::new();
        for candidate in candidates {
            match Self::start(candidate, host) {
                Ok(mode) => return Ok(mode),
                Err(Error::Start(reason)) => reasons.push(reason),
                Err(error) => reasons.push(error.to_string()),
            }
        }
        Err(Error::Unavailable {
            mode: wanted,
            reason: reasons.join("; "),
            fix: fix(wanted),
        })
    }

    /// Fails unless this sandbox can keep its children off the network.
    pub fn require_private_network(&self, host: &Host) -> Result<(), Error> {
        let Self::Bubblewrap(bwrap) = self else {
            return Err(Error::NetworkUnenforceable(format!(
                "the sandbox is {}",
                self.name()
            )));
        };
        let mut command_line = vec![bwrap.into(), bubblewrap::PRIVATE_NETWORK.into()];
        command_line.extend(bubblewrap::ISOLATION.map(OsString::from));
        let launcher = Launcher {
            command_line,
            ..Launcher::default()
        };
        let started = Link::start(host, &launcher, &record::new_token(), &Setup::default());
        started
            .map(drop)
            .map_err(|error| Error::NetworkUnenforceable(error.to_string()))
    }

    pub fn name(&self) -> SandboxMode {
        match self {
            Self::Bubblewrap(_) => SandboxMode::Bubblewrap,
            Self::Landlock => SandboxMode::Landlock,
            Self::Seatbelt => SandboxMode::Seatbelt,
            Self::Off => SandboxMode::Off,
        }
    }

    fn start(mode: SandboxMode, host: &Host) -> Result<Self, Error> {
        let supervise = |command_line: Vec<OsString>, confinement| {
            Link::start(
                host,
                &Launcher {
                    command_line,
                    ..Launcher::default()
                },
                &record::new_token(),
                &Setup {
                    confinement,
                    landlock_abi: host.landlock_abi,
                    ..Setup::default()
                },
            )
            .map(drop)
        };
        match mode {
            SandboxMode::Off => Ok(Self::Off),
            SandboxMode::Bubblewrap if cfg!(target_os = "linux") => {
                let bwrap = host
                    .find("bwrap")
                    .ok_or_else(|| Error::Start("bwrap is not on PATH".into()))?;
                let mut launcher = vec![bwrap.clone().into()];
                launcher.extend(bubblewrap::ISOLATION.map(OsString::from));
                supervise(launcher, Confinement::Namespaces(Policy::default()))
                    .map(|()| Self::Bubblewrap(bwrap))
            }
            SandboxMode::Landlock if cfg!(target_os = "linux") => {
                supervise(Vec::new(), Confinement::Landlock(Policy::default()))
                    .map(|()| Self::Landlock)
            }
            SandboxMode::Seatbelt if cfg!(target_os = "macos") => {
                let line = seatbelt::wrapper(&Policy::default());
                match std::process::Command::new(&line[0])
                    .args(&line[1..])
                    .arg("/usr/bin/true")
                    .output()
                {
                    Ok(output) if output.status.success() => Ok(Self::Seatbelt),
                    Ok(output) => Err(Error::Start(
                        String::from_utf8_lossy(&output.stderr).trim().into(),
                    )),
                    Err(error) => Err(Error::Start(format!("sandbox-exec: {error}"))),
                }
            }
            _ => Err(Error::Start(format!(
                "{} has no such sandbox",
                std::env::consts::OS
            ))),
        }
    }
}

fn fix(wanted: SandboxMode) -> &'static str {
    match wanted {
        SandboxMode::Auto if cfg!(target_os = "linux") => {
            "Install bubblewrap and allow user namespaces, or use Linux 5.19 or later with Landlock on. \
             To run agents with all your rights instead, set `mode = \"off\"` under [sandbox]."
        }
        SandboxMode::Auto => {
            "Run fanout outside any other sandbox. \
             To run agents with all your rights instead, set `mode = \"off\"` under [sandbox]."
        }
        _ => "Set `mode = \"auto\"` under [sandbox] to take the sandbox that works.",
    }
}
