//! Runs one command through a supervisor: reads what it prints, and stops it when its time is up.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::link::Link;
use super::wire::{self, Observed, Reply, Request};
use crate::model::Cancel;
use crate::process::error::{Doing, Error};
use crate::process::job::{Ending, Finished};
use crate::process::output::{Output, Stream};
use crate::process::source::{OutputPipe, anonymous_file};

/// How often the limits are looked at. Output and the command's end wake the loop at once.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 25_000_000,
};
/// A longer gap between two ticks means that the machine slept or fanout was suspended.
const LONGEST_TICK: Duration = Duration::from_secs(2);
/// How long a supervisor may take to obey a stop.
const STOP_LIMIT: Duration = Duration::from_secs(5);

pub struct Watch<'a> {
    pub argv: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub stdin: Option<&'a mut dyn io::Read>,
    /// Standard output is a file, for a program that loses what a pipe cannot take at once.
    pub spool: bool,
    pub timeout: Duration,
    pub silence: Option<Duration>,
    pub cancel: &'a Cancel,
    pub trace: bool,
}

impl Watch<'_> {
    /// `on_tick` is called at least once a tick.
    pub fn run(
        mut self,
        link: &mut Link,
        mut output: Output,
        on_tick: &mut dyn FnMut(),
    ) -> Result<(Finished, Observed), Error> {
        let mut sources = self.start(link).doing("start a command")?;
        let mut clock = Clock {
            awake: Duration::ZERO,
            last: Instant::now(),
        };
        let mut heard = Duration::ZERO;
        let mut stopped: Option<(Ending, Duration)> = None;
        let status = loop {
            let replied = wait(link, &sources);
            let now = clock.tick();
            if read(&mut sources, &mut output) {
                heard = now;
            }
            on_tick();
            if replied {
                break wire::receive(&link.socket).ok();
            }
            match stopped {
                Some((_, since)) if now - since > STOP_LIMIT => break None,
                Some(_) => {}
                None => {
                    stopped = self
                        .reason_to_stop(&output, now, heard)
                        .map(|ending| (ending, now));
                    if stopped.is_some() && wire::send(&link.socket, &Request::Stop, &[]).is_err() {
                        break None;
                    }
                }
            }
        };
        let (status, observed) = match status {
            Some((Reply::Ended(status, observed), _)) => (ExitStatus::from_raw(status), observed),
            _ => link
                .abandon()
                .map(|()| (ExitStatus::from_raw(libc::SIGKILL), Observed::default()))?,
        };
        // Bounded, because a pipe may have been handed to a server outside the tree.
        while read(&mut sources, &mut output) && clock.last.elapsed() < STOP_LIMIT {}
        let (stdout, both) = output.finish();
        let ending = match (stopped, status.code()) {
            (Some((ending, _)), _) => ending,
            _ if output.asks_to_stop() => Ending::Stopped,
            (None, Some(code)) => Ending::Exited(code),
            (None, None) => Ending::Signalled(status.signal().unwrap_or_default()),
        };
        let elapsed = stopped.map_or(clock.awake, |(_, at)| at);
        let finished = Finished {
            ending,
            elapsed,
            stdout,
            output: both,
            hint: None,
        };
        Ok((finished, observed))
    }

    fn start(&mut self, link: &Link) -> io::Result<[OutputPipe; 2]> {
        let (stdout, their_stdout) = if self.spool {
            OutputPipe::spool()
        } else {
            OutputPipe::pipe()
        }?;
        let (stderr, their_stderr) = OutputPipe::pipe()?;
        // A copy, because a child can open its standard input again for writing.
        let copy = |reader: &mut dyn io::Read| -> io::Result<File> {
            let mut file = anonymous_file()?;
            io::copy(reader, &mut file)?;
            file.rewind().map(|()| file)
        };
        let stdin = self.stdin.take().map(copy).transpose()?;
        let mut files: Vec<BorrowedFd> = vec![their_stdout.as_fd(), their_stderr.as_fd()];
        files.extend(stdin.as_ref().map(File::as_fd));
        let request = Request::Run {
            argv: std::mem::take(&mut self.argv),
            env: std::mem::take(&mut self.env),
            trace: self.trace,
        };
        wire::send(&link.socket, &request, &files)?;
        Ok([stdout, stderr])
    }

    fn reason_to_stop(&self, output: &Output, now: Duration, heard: Duration) -> Option<Ending> {
        let reasons = [
            (self.cancel.is_cancelled(), Ending::Cancelled),
            (output.asks_to_stop(), Ending::Stopped),
            (now >= self.timeout, Ending::TimedOut),
            (
                self.silence.is_some_and(|limit| now - heard >= limit),
                Ending::Silent,
            ),
        ];
        reasons
            .into_iter()
            .find_map(|(holds, ending)| holds.then_some(ending))
    }
}

/// Waits for output, the supervisor's reply or the next tick. True if the reply is there.
fn wait(link: &Link, sources: &[OutputPipe; 2]) -> bool {
    let files = [link.socket.as_fd()]
        .into_iter()
        .chain(sources.iter().filter_map(OutputPipe::pollable));
    let mut files: Vec<_> = files
        .map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN))
        .collect();
    poll(&mut files, Some(&TICK)).is_ok() && !files[0].revents().is_empty()
}

/// True if there was anything.
fn read([stdout, stderr]: &mut [OutputPipe; 2], output: &mut Output) -> bool {
    let mut any = false;
    for (source, stream) in [(stdout, Stream::Stdout), (stderr, Stream::Stderr)] {
        let bytes = source.read();
        any |= !bytes.is_empty();
        output.push(stream, &bytes);
    }
    any
}

/// Counts the time for which fanout was running.
struct Clock {
    awake: Duration,
    last: Instant,
}

impl Clock {
    fn tick(&mut self) -> Duration {
        let now = Instant::now();
        self.awake += (now - self.last).min(LONGEST_TICK);
        self.last = now;
        self.awake
    }
}
