//! Finds and ends processes by descent and by a session's mark. Never by name.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use rustix::process::{Pid, Signal, getpid, kill_process};

use super::error::Error;

/// The variable that holds a session's token, in its supervisor and all that it starts.
pub const MARK: &str = "FANOUT_SESSION";
/// A process that SIGKILL has not ended in this time is stuck in the kernel.
const TIME_LIMIT: Duration = Duration::from_secs(10);

struct Process {
    pid: i32,
    parent: i32,
    marked: bool,
}

/// True if the signal reached any.
pub fn signal_descendants(which: Signal) -> bool {
    if getpid().is_init() {
        // SAFETY: no memory is involved. From the first process of a sandbox's namespace, -1 means all
        // the others in it, at one stroke.
        return unsafe { libc::kill(-1, which.as_raw()) } == 0;
    }
    signal(&own_descendants(), which) > 0
}

/// Everything that this supervisor started and that still runs.
pub fn own_descendants() -> Vec<i32> {
    let own = getpid().as_raw_pid();
    // Without a subreaper, only the mark finds a process whose parent has gone.
    let token = std::env::var(MARK)
        .ok()
        .filter(|_| cfg!(not(target_os = "linux")));
    let mut family = family(&processes(token.as_deref()), |process| {
        process.pid == own || process.marked
    });
    family.retain(|&pid| pid != own);
    family
}

/// Kills whatever carries the mark `token`, with its descendants, and waits until all are gone.
pub fn end_marked(token: &str) -> Result<(), Error> {
    let started = Instant::now();
    loop {
        let all = processes(Some(token));
        let family = family(&all, |process| process.marked);
        if family.is_empty() {
            return Ok(());
        }
        if started.elapsed() > TIME_LIMIT {
            return Err(Error::Survivors(family));
        }
        // The eldest go last: while a supervisor lives, orphans without the mark stay in its family.
        let has_parent_in_family = |process: &&Process| family.contains(&process.parent);
        let younger: Vec<_> = all
            .iter()
            .filter(has_parent_in_family)
            .map(|process| process.pid)
            .collect();
        signal(
            if younger.is_empty() {
                &family
            } else {
                &younger
            },
            Signal::KILL,
        );
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Asks a child and all that it has started to end, or with `by_force` kills them.
pub fn end_family(child: u32, by_force: bool) {
    let family = family(&processes(None), |process| {
        u32::try_from(process.pid) == Ok(child)
    });
    signal(&family, if by_force { Signal::KILL } else { Signal::TERM });
}

/// Returns how many were reached.
fn signal(pids: &[i32], signal: Signal) -> usize {
    let pids = pids.iter().filter_map(|&pid| Pid::from_raw(pid));
    pids.filter(|&pid| kill_process(pid, signal).is_ok())
        .count()
}

/// The roots and their descendants.
fn family(all: &[Process], is_root: impl Fn(&Process) -> bool) -> Vec<i32> {
    let mut family = Vec::new();
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for process in all {
        if is_root(process) {
            &mut family
        } else {
            children.entry(process.parent).or_default()
        }
        .push(process.pid);
    }
    let mut next = 0;
    while let Some(parent) = family.get(next) {
        family.extend(children.remove(parent).unwrap_or_default());
        next += 1;
    }
    family
}

fn has_mark(environment: &[u8], token: &str) -> bool {
    let mark = format!("{MARK}={token}");
    environment
        .split(|&byte| byte == 0 || byte == b' ')
        .any(|entry| entry == mark.as_bytes())
}

#[cfg(target_os = "linux")]
pub fn runs(pid: i32) -> bool {
    process(pid, None).is_some()
}

/// The processes that can still run.
#[cfg(target_os = "linux")]
fn processes(token: Option<&str>) -> Vec<Process> {
    let pids = crate::disk::entries("/proc".as_ref())
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter_map(|pid| process(pid, token)).collect()
}

#[cfg(target_os = "linux")]
fn process(pid: i32, token: Option<&str>) -> Option<Process> {
    let read = |file| std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let stat = read("stat");
    let fields: Vec<_> = stat
        .rsplit_once_str(") ")?
        .1
        .to_str()
        .ok()?
        .split(' ')
        .collect();
    let state = *fields.first()?;
    let parent = fields.get(1)?.parse().ok()?;
    let threads = *fields.get(17)?;
    let marked = token.is_some_and(|token| has_mark(&read("environ"), token));
    // A process whose first thread has exited shows as a zombie while its other threads run on.
    (state != "Z" || threads != "1").then_some(Process {
        pid,
        parent,
        marked,
    })
}

#[cfg(not(target_os = "linux"))]
fn processes(token: Option<&str>) -> Vec<Process> {
    let mut ps = std::process::Command::new("/bin/ps");
    ps.args(["-axwwE", "-o", "pid=,ppid=,state=,command="])
        .env_clear();
    let read = |line: &[u8]| {
        let mut fields = line
            .fields()
            .map(|field| field.to_str().unwrap_or_default());
        let pid = fields.next()?.parse().ok()?;
        let parent = fields.next()?.parse().ok()?;
        let marked = token.is_some_and(|token| has_mark(line, token));
        (!fields.next()?.starts_with('Z')).then_some(Process {
            pid,
            parent,
            marked,
        })
    };
    ps.output()
        .map(|output| output.stdout.lines().filter_map(read).collect())
        .unwrap_or_default()
}
