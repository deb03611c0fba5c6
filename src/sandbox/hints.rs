//! Likely causes of a failure that its output does not show.

use std::path::{Path, PathBuf};

use super::layout::real;
use super::shared::Shared;
use crate::model::SandboxMode;
use crate::model::text::one_line;
use crate::process::job::{Ending, Finished};

const SIGPIPE: &str = "A command in a pipe was killed by SIGPIPE, because the one after it (such as \
    `grep -q` or `head`) stopped reading, and `pipefail` counts that as a failure. Let the reader take \
    all its input: write `| grep PATTERN >/dev/null` in place of `| grep -q PATTERN`.";

const READ_ONLY: &[&str] = &["read-only file system", "erofs"];
const MISSING: &[&str] = &["no such file", "enoent"];
const DENIED: &[&str] = &["permission denied", "eacces", "operation not permitted"];
#[rustfmt::skip]
const OFFLINE: &[&str] = &[
    "connection refused", "could not resolve", "eai_again", "econnrefused", "enetunreach", "name resolution",
    "network is unreachable", "unknownhostexception",
];
/// What Yarn says of settings that it cannot read.
const UNPARSED: &[&str] = &["parse error"];
/// Only the end of the output is searched: the cause of a failure is seldom far from it.
const LINES: usize = 200;

pub fn refused_port(port: u16) -> String {
    format!(
        "The sandbox refused a connection to port {port}, where a server that this command did not start is \
         listening. To let commands use that server, add {port} to `sandbox.ports`."
    )
}

/// For a sandbox with `sandbox.network`, whose proxy has `refused` these hosts.
pub fn network(finished: &Finished, refused: &[String]) -> Option<String> {
    if finished.passed() {
        return None;
    }
    if !refused.is_empty() {
        let hosts = one_line(&refused.join(", "), 300);
        return Some(format!(
            "The sandbox refused connections to {hosts}. To allow a host, add it to `sandbox.network`."
        ));
    }
    let mut lines = finished
        .output
        .lines()
        .rev()
        .take(LINES)
        .map(str::to_ascii_lowercase);
    lines.any(|line| OFFLINE.iter().any(|phrase| line.contains(phrase))).then(|| {
        "With `sandbox.network`, a program can reach other hosts only through the proxy in HTTPS_PROXY, and \
         this machine's servers only if `sandbox.ports` names them."
            .to_owned()
    })
}

/// For a failure whose output names something in the hidden part of the home folder. `dir` is where it ran.
pub fn unreadable_path(finished: &Finished, dir: &Path, shared: &Shared) -> Option<String> {
    if !matches!(finished.ending, Ending::Exited(1..)) || shared.mode.name() == SandboxMode::Off {
        return None;
    }
    let home = shared.host.home();
    let lines = finished.output.lines().rev().take(LINES);
    let words = lines
        .flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"'`‘’:,;=()[]<>".contains(c)));
    let mut paths = words
        .filter(|word| word.starts_with(['/', '~']) || word.starts_with("../"))
        .map(|word| {
            let word = word.trim_end_matches('.');
            real(
                &word
                    .strip_prefix("~/")
                    .map_or_else(|| dir.join(word), |rest| home.join(rest)),
            )
        });
    // Some tools name a module without its extension.
    let is_there = |path: &Path| path.exists() || path.with_extension("js").exists();
    let path = paths.find(|path| {
        shared.is_hidden_with_home(path)
            && is_there(path)
            && !shared.rules.policy.opens_something_in(path)
    })?;
    Some(format!(
        "The sandbox hides most of your home folder, including {}. If commands need it, add it or its folder to \
         `sandbox.read`.",
        path.display()
    ))
}

/// `hidden` are the stores of secrets. `withheld` are the variables that the user has and the child did not get.
pub fn explain<'a>(
    finished: &Finished,
    mode: SandboxMode,
    hidden: &[PathBuf],
    mut withheld: impl Iterator<Item = &'a str>,
) -> Option<String> {
    match finished.ending {
        Ending::Signalled(libc::SIGPIPE) => return Some(SIGPIPE.to_owned()),
        Ending::Exited(code) if code == 128 + libc::SIGPIPE => return Some(SIGPIPE.to_owned()),
        Ending::Exited(1..) => {}
        _ => return None,
    }
    let last_lines = || finished.output.lines().rev().take(LINES);
    let is_mentioned = |name: &&str| {
        last_lines().any(|line| {
            line.split(|c: char| c != '_' && !c.is_alphanumeric())
                .any(|word| word == *name)
        })
    };
    if let Some(name) = withheld.find(is_mentioned) {
        return Some(format!(
            "{name} looks like a secret, so it was not passed on. To pass it, add it to `sandbox.env`."
        ));
    }
    if mode == SandboxMode::Off {
        return None;
    }
    last_lines().find_map(|line| {
        let lower = line.to_ascii_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let fix = if says(&["docker.sock", "docker daemon"]) {
            "To let commands use Docker, which can change any file, add its socket to `sandbox.write`."
        } else if says(&["socket", ".sock"]) && says(DENIED) {
            "To let commands use a server of yours, add its socket's folder to `sandbox.write`."
        } else if says(&["permission denied (publickey"]) {
            "To allow SSH, add `~/.ssh` to `sandbox.write`."
        } else if line.contains(".env") && (says(MISSING) || says(DENIED)) {
            "To give worktrees an ignored file of your checkout, name it in `copy`."
        } else if [MISSING, DENIED, UNPARSED].into_iter().any(says)
            && hidden.iter().any(|path| line.contains(&*path.to_string_lossy()))
        {
            "To open a hidden path, add it to `sandbox.read` or `sandbox.write`, and take it out of `sandbox.hide`."
        } else if says(READ_ONLY) || (says(DENIED) && finished.ending != Ending::Exited(126)) {
            "To allow a path outside the worktree, add it to `sandbox.write`."
        } else {
            return None;
        };
        Some(format!("The sandbox ({mode}) may be the cause of \"{}\". {fix}", one_line(line, 200)))
    })
}
