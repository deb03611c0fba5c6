//! A process under test, and what it printed.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::eventually;

pub struct Output {
    /// 128 plus the signal, if one ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Killed if dropped.
pub struct Running {
    child: Child,
    streams: [NamedTempFile; 2],
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.all().contains(text), "no {text:?} in:\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.all().contains(text), "{text:?} in:\n{}", self.all());
        self
    }

    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The lines of `run --json` that are events of this kind.
    #[track_caller]
    pub fn events(&self, kind: &str) -> Vec<serde_json::Value> {
        let events = self
            .stdout
            .lines()
            .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        events.filter(|event| event["event"] == kind).collect()
    }

    fn new(status: ExitStatus, stdout: &[u8], stderr: &[u8]) -> Self {
        let code = status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap();
        Self {
            code,
            stdout: String::from_utf8_lossy(stdout).into(),
            stderr: String::from_utf8_lossy(stderr).into(),
        }
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        Self::new(output.status, &output.stdout, &output.stderr)
    }
}

impl Running {
    pub fn start(command: &mut Command, dir: &Path) -> Self {
        let streams = [(); 2].map(|()| NamedTempFile::new_in(dir).unwrap());
        let child = command
            .stdout(streams[0].reopen().unwrap())
            .stderr(streams[1].reopen().unwrap())
            .spawn()
            .unwrap();
        Self { child, streams }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// What it has printed to standard output so far.
    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.streams[0].path()).unwrap()).into()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        eventually("fanout ends", || self.has_ended());
        let [stdout, stderr] = self
            .streams
            .each_ref()
            .map(|file| std::fs::read(file.path()).unwrap());
        Output::new(self.child.wait().unwrap(), &stdout, &stderr)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("fanout had printed:\n{}", self.printed());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
