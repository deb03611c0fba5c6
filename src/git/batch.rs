//! A git that stays running and answers one request after another. Starting git costs more than most requests do.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdout};

use parking_lot::Mutex;

use super::command::Git;
use super::{Error, Result};

/// Starts on first use, and again after a failure. It ends when its input closes, so it cannot outlive fanout.
#[derive(Default)]
pub(super) struct BatchProcess(Mutex<Option<Running>>);

struct Running {
    child: Child,
    answers: BufReader<ChildStdout>,
    stderr: File,
    name: String,
}

impl BatchProcess {
    /// Sends `request`, and returns what git prints before the line `last`.
    pub fn ask(&self, start: impl FnOnce() -> Git, request: &str, last: &str) -> Result<Vec<u8>> {
        let mut idle = self.0.lock();
        let mut running = idle
            .take()
            .map_or_else(|| Running::start(start()), Ok)
            .map_err(Error::Missing)?;
        match running.ask(request, last) {
            Ok(answer) => {
                *idle = Some(running);
                Ok(answer)
            }
            Err(error) => Err(running.failure(&error)),
        }
    }
}

impl Running {
    fn start(git: Git) -> io::Result<Self> {
        let stderr = tempfile::tempfile()?;
        let (name, mut child) = git.spawn(stderr.try_clone()?)?;
        let answers = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Self {
            child,
            answers,
            stderr,
            name,
        })
    }

    fn ask(&mut self, request: &str, last: &str) -> io::Result<Vec<u8>> {
        tracing::debug!(command = self.name, request, "git");
        self.child
            .stdin
            .as_mut()
            .ok_or(io::ErrorKind::BrokenPipe)?
            .write_all(request.as_bytes())?;
        let mut answer = Vec::new();
        loop {
            let start = answer.len();
            if self.answers.read_until(b'\n', &mut answer)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if answer[start..].strip_suffix(b"\n") == Some(last.as_bytes()) {
                answer.truncate(start);
                return Ok(answer);
            }
        }
    }

    fn failure(&mut self, error: &io::Error) -> Error {
        let mut said = Vec::new();
        let _ = self
            .child
            .wait()
            .and_then(|_| self.stderr.rewind())
            .and_then(|()| self.stderr.read_to_end(&mut said));
        let message = if said.is_empty() {
            error.to_string()
        } else {
            String::from_utf8_lossy(&said).trim().to_owned()
        };
        Error::Failed {
            command: self.name.clone(),
            message,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Closes its input first.
        let _ = self.child.wait();
    }
}
