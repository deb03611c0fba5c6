//! What this process has seen commands do.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use parking_lot::Mutex;

use crate::model::{CommandFailure, Shell};

#[derive(Default)]
pub struct History {
    /// Those that have been seen to pass and to fail with no unit's change applied.
    flaky: Mutex<BTreeSet<Shell>>,
    failed: Mutex<HashSet<Shell>>,
    /// Those that have run out of time.
    stopped: Mutex<HashSet<Shell>>,
    /// The longest that a pass has taken, where that is long enough to matter.
    slow_passes: Mutex<HashMap<Shell, Duration>>,
}

/// A probe takes a command to hang once it has run this many times as long as it took to pass.
const HANG_FACTOR: u32 = 20;
const SHORTEST_WAIT: Duration = Duration::from_secs(2);

impl History {
    pub fn with_flaky(commands: &[Shell]) -> Self {
        Self {
            flaky: Mutex::new(commands.iter().cloned().collect()),
            ..Self::default()
        }
    }

    pub fn flaky(&self) -> Vec<Shell> {
        self.flaky.lock().iter().cloned().collect()
    }

    /// From now on the command is run more often before it counts as failed. True the first time.
    pub fn note_flaky(&self, command: &Shell) -> bool {
        self.flaky.lock().insert(command.clone())
    }

    pub fn is_flaky(&self, command: &Shell) -> bool {
        self.flaky.lock().contains(command)
    }

    pub fn has_failed(&self, command: &Shell) -> bool {
        self.failed.lock().contains(command)
    }

    pub fn note_failure(&self, failure: &CommandFailure) {
        self.failed.lock().insert(failure.command.clone());
        if failure.code.is_none() {
            self.stopped.lock().insert(failure.command.clone());
        }
    }

    pub fn note_pass(&self, command: &Shell, took: Duration) {
        if took * HANG_FACTOR > SHORTEST_WAIT {
            let mut slow = self.slow_passes.lock();
            let longest = slow.entry(command.clone()).or_default();
            *longest = took.max(*longest);
        }
    }

    /// How long to wait for `command` while searching for the change that made it hang.
    pub fn wait_in_search(&self, command: &Shell, timeout: Duration) -> Duration {
        if !self.stopped.lock().contains(command) {
            return timeout;
        }
        let pass = self
            .slow_passes
            .lock()
            .get(command)
            .copied()
            .unwrap_or_default();
        (pass * HANG_FACTOR)
            .max(SHORTEST_WAIT)
            .max(timeout / 10)
            .min(timeout)
    }
}
