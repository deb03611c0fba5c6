//! What stages have to tell the user while they run.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use humantime::format_duration;
use parking_lot::Mutex;

use crate::model::Shell;
use crate::model::text::{count, one_line};

/// A command is first mentioned when it has run this long, and again each time that its time has doubled.
const SLOW: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Notes(Mutex<State>);

#[derive(Default)]
struct State {
    waiting: Vec<String>,
    said: HashSet<String>,
    running: BTreeMap<u64, RunningCommand>,
    started: u64,
    /// Digests of the commands that have run.
    seen: HashSet<u64>,
    first_runs: Runs,
    reruns: Runs,
    reused: Runs,
}

#[derive(Clone, Copy, Default)]
struct Runs {
    count: usize,
    time: Duration,
}

struct RunningCommand {
    command: Shell,
    since: Instant,
    timeout: Duration,
    next_mention: Duration,
}

/// Counts a command as running until it is dropped.
pub struct Running<'a> {
    notes: &'a Notes,
    id: u64,
}

impl Notes {
    /// Says `text`, unless it has been said.
    pub fn add(&self, text: String) {
        let mut state = self.0.lock();
        if state.said.insert(text.clone()) {
            state.waiting.push(text);
        }
    }

    /// What there is to say now.
    pub fn take(&self) -> Vec<String> {
        let state = &mut *self.0.lock();
        for running in state.running.values_mut() {
            if running.since.elapsed() >= running.next_mention {
                state.waiting.push(format!(
                    "`{}` has been running for {}, and is stopped at {}",
                    one_line(running.command.as_str(), 80),
                    format_duration(running.next_mention),
                    format_duration(running.timeout),
                ));
                running.next_mention *= 2;
            }
        }
        std::mem::take(&mut state.waiting)
    }

    pub fn start(&self, command: &Shell, timeout: Duration) -> Running<'_> {
        let mut state = self.0.lock();
        state.started += 1;
        let id = state.started;
        let running = RunningCommand {
            command: command.clone(),
            since: Instant::now(),
            timeout,
            next_mention: SLOW,
        };
        state.running.insert(id, running);
        Running { notes: self, id }
    }

    /// A command did not have to run, and last took this long.
    pub fn count_reuse(&self, time: Duration) {
        self.0.lock().reused.add(time);
    }

    /// Where the commands' time went. None if no command ran twice or was spared.
    pub fn command_times(&self) -> Option<String> {
        let state = self.0.lock();
        let show = |runs: Runs| {
            format!(
                "{} ({:.1}s)",
                count(runs.count, "run"),
                runs.time.as_secs_f64()
            )
        };
        (state.reruns.count + state.reused.count > 0).then(|| {
            format!(
                "commands: {} for the first time and {} again; reuse saved {}",
                show(state.first_runs),
                show(state.reruns),
                show(state.reused)
            )
        })
    }
}

impl Runs {
    fn add(&mut self, time: Duration) {
        self.count += 1;
        self.time += time;
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        use std::hash::BuildHasher;

        let mut state = self.notes.0.lock();
        let Some(ended) = state.running.remove(&self.id) else {
            return;
        };
        let digest = foldhash::fast::FixedState::default().hash_one(&ended.command);
        if state.seen.insert(digest) {
            state.first_runs.add(ended.since.elapsed());
        } else {
            state.reruns.add(ended.since.elapsed());
        }
    }
}
