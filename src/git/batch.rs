//! A git that stays running and answers one request after another. Starting git costs more than most requests do.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdout};

use parking_lot::Mutex;

use super::command::Git;
use super::{Error, Result};

/// Starts on first use, and again after a failure. It ends when its input closes, so it cannot outlive fanout.
#[derive(Default)]
pub(super) struct BatchProcess(Mutex<Option<Partner>>);

struct Partner {
    child: Child,
    answers: BufReader<ChildStdout>,
    complaints: File,
    name: String,
}

impl BatchProcess {
    /// Sends `request`, and returns what git prints before the line `last`.
    pub fn ask(&self, start: impl FnOnce() -> Git, request: &str, last: &str) -> Result<Vec<u8>> {
        let mut seat = self.0.lock();
        let mut partner = seat
            .take()
            .map_or_else(|| Partner::start(start()), Ok)
            .map_err(Error::Missing)?;
        match partner.ask(request, last) {
            Ok(answer) => {
                *seat = Some(partner);
                Ok(answer)
            }
            Err(error) => Err(partner.last_words(&error)),
        }
    }
}

impl Partner {
    fn start(git: Git) -> io::Result<Self> {
        let complaints = tempfile::tempfile()?;
        let (name, mut child) = git.spawn(complaints.try_clone()?)?;
        let answers = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Self {
            child,
            answers,
            complaints,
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

    fn last_words(&mut self, error: &io::Error) -> Error {
        let mut said = Vec::new();
        let _ = self
            .child
            .wait()
            .and_then(|_| self.complaints.rewind())
            .and_then(|()| self.complaints.read_to_end(&mut said));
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

impl Drop for Partner {
    fn drop(&mut self) {
        // Closes its input first.
        let _ = self.child.wait();
    }
}
