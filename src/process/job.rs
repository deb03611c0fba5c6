//! One command to run, and how it went.

use std::ffi::OsString;
use std::fmt;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use crate::model::text::{excerpt, printable};
use crate::model::{Cancel, CommandFailure, Shell};

/// How much of a failed command's output goes into the evidence.
const EVIDENCE_BYTES: usize = 8_000;

pub struct Job<'a> {
    pub program: Program,
    /// Set on top of the session's variables.
    pub env: Vec<(OsString, OsString)>,
    /// A file to read standard input from; without one, it is empty.
    pub stdin: Option<&'a Path>,
    /// Both streams are appended here, masked. The file is not created if nothing is printed. When it
    /// grows too long its middle is cut out, so a follower must expect it to shrink.
    pub log: &'a Path,
    /// Counts only the time that fanout was awake.
    pub timeout: Duration,
    /// How long the command may print nothing.
    pub silence: Option<Duration>,
    pub cancel: &'a Cancel,
    pub on_line: Option<OnLine<'a>>,
}

/// Gets each line of standard output as it comes, masked and without its newline; of a line over
/// 16 MiB, the start. `Break` stops the job.
pub type OnLine<'a> = &'a mut dyn FnMut(&[u8]) -> ControlFlow<()>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Program {
    /// Runs under `bash -e -o pipefail`, where `! command` passes only if the command exits 1.
    Shell(Shell),
    /// A program that cannot be started exits 127 or 126, as in a shell.
    Argv(Vec<OsString>),
}

#[derive(Clone, Debug)]
pub struct Finished {
    pub ending: Ending,
    pub elapsed: Duration,
    /// Masked. Of a long one, the start and at least the last MiB.
    pub stdout: String,
    /// Both streams, masked and bounded in the same way.
    pub output: String,
    /// A likely cause of failure that the output does not show.
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Silent,
    /// By `on_line`.
    Stopped,
    Cancelled,
}

impl Finished {
    pub fn passed(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn failure(&self, command: &Shell, log: &Path) -> CommandFailure {
        let after = humantime::format_duration(Duration::from_secs(self.elapsed.as_secs().max(1)));
        CommandFailure {
            command: command.clone(),
            code: if let Ending::Exited(code) = self.ending {
                Some(code)
            } else {
                None
            },
            ending: match self.ending {
                Ending::TimedOut => format!("{} after {after}", self.ending),
                ending => ending.to_string(),
            },
            output: printable(&excerpt(&self.output, EVIDENCE_BYTES)),
            hint: self.hint.clone(),
            log: (!self.output.is_empty()).then(|| log.to_owned()),
        }
    }
}

/// Reads on from a subject: "the worker timed out".
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(code) => write!(f, "exited {code}"),
            Self::Signalled(libc::SIGABRT) => f.write_str("was killed by SIGABRT"),
            Self::Signalled(libc::SIGKILL) => f.write_str("was killed by SIGKILL"),
            Self::Signalled(libc::SIGPIPE) => f.write_str("was killed by SIGPIPE"),
            Self::Signalled(libc::SIGSEGV) => f.write_str("was killed by SIGSEGV"),
            Self::Signalled(libc::SIGTERM) => f.write_str("was killed by SIGTERM"),
            Self::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Silent => f.write_str("printed nothing for too long"),
            Self::Stopped => f.write_str("was stopped"),
            Self::Cancelled => f.write_str("was cancelled"),
        }
    }
}
