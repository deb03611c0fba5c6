//! Has the user's own CLI refresh its log-in, outside the sandbox.
//!
//! A CLI's lock on refreshing covers one folder. If sandboxed copies refreshed too, two of them, or one
//! and the user's, could spend the same refresh token, and the loser would be logged out.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;

use super::Renewal;
use super::home::Lock;
use crate::sandbox::host::Vars;

const TIMEOUT: Duration = Duration::from_secs(60);
/// How long to wait before trying the same log-in again, as when the network is down.
const RETRY: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Renewer {
    pub argv: Vec<OsString>,
    pub vars: Vars,
    /// A folder that no child can write. The command runs there.
    pub dir: PathBuf,
    /// The name of a file in `dir` that all sessions with this account share.
    pub name: String,
}

impl Renewal {
    /// When the access token in `file` expires. None if there is no refresh token to renew it with.
    pub(super) fn expiry_in(&self, file: &Value) -> Option<Timestamp> {
        let token = file.pointer(self.refresh_token)?.as_str()?;
        let expiry = file.pointer(self.expiry)?.as_i64()?;
        Timestamp::from_millisecond(expiry)
            .ok()
            .filter(|_| !token.is_empty())
    }
}

impl Renewer {
    /// Returns once this session or another has tried to renew the log-in that ends at `expiry`.
    pub fn renew(&self, expiry: Timestamp) {
        // Older CLIs renew only a log-in that has expired, so that moment gets a try of its own.
        let occasion = format!("{expiry} {}", expiry <= Timestamp::now());
        if let Err(error) = self.try_renew(&occasion) {
            tracing::warn!("cannot renew the log-in of {}: {error}", self.name);
        }
    }

    fn try_renew(&self, occasion: &str) -> io::Result<()> {
        let lock = File::create(self.dir.join(format!("{}.lock", self.name)))?;
        lock.lock()?;
        let _lock = Lock(lock);

        let last_try = self.dir.join(format!("{}.renewed", self.name));
        if fs::read_to_string(&last_try).is_ok_and(|tried| tried == occasion)
            && fs::metadata(&last_try)?
                .modified()?
                .elapsed()
                .is_ok_and(|age| age < RETRY)
        {
            return Ok(());
        }
        let ran = self.run();
        fs::write(&last_try, occasion)?;
        ran
    }

    fn run(&self) -> io::Result<()> {
        let Some((program, args)) = self.argv.split_first() else {
            return Ok(());
        };
        // It gets a process group of its own, because Ctrl-C between the refresh and the save would lose
        // the log-in.
        let mut child = Command::new(program)
            .args(args)
            .env_clear()
            .envs(&self.vars)
            .env("PWD", &self.dir)
            .current_dir(&self.dir)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let started = Instant::now();
        while child.try_wait()?.is_none() {
            if started.elapsed() > TIMEOUT {
                child.kill()?;
            }
            thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}
