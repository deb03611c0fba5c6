//! Slots that are lent out and handed back, because moving one is far cheaper than making one.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Slot;
use crate::disk;
use crate::git::{Repo, Result, TreeId};
use crate::model::CommitId;
use crate::sandbox::Sandbox;

/// The caller makes sure that no other process uses the pool's directory.
pub struct Pool {
    repo: Arc<Repo>,
    dir: PathBuf,
    /// Up to this size, the pool grows rather than make anyone wait.
    eager: usize,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// The most recently used comes last.
    idle: Vec<Slot>,
    size: usize,
    /// Tickets of those who wait, in order of arrival.
    waiting: VecDeque<u64>,
    next_ticket: u64,
    last_return: Instant,
    /// How long the last new slot took to fill.
    cost_of_new: Duration,
}

/// A slot on loan from a pool.
pub struct Lease {
    slot: std::mem::ManuallyDrop<Slot>,
    pool: Arc<Pool>,
    retired: bool,
}

/// Nothing beside an agent's minutes, and long enough to tell a busy machine from a slow agent.
const SHORTEST_WAIT: Duration = Duration::from_millis(500);
/// Comparing trees is not free, and the slots used last are the likely winners.
const CANDIDATES: usize = 6;

impl Pool {
    /// Opens the pool under `pools`, with the slots that earlier runs left there.
    pub fn open(repo: Arc<Repo>, pools: &Path, eager: usize) -> Result<Arc<Self>> {
        let dir = pools.join("work");
        let state = State {
            idle: Vec::new(),
            size: 0,
            waiting: VecDeque::new(),
            next_ticket: 0,
            last_return: Instant::now(),
            cost_of_new: Duration::ZERO,
        };
        let pool = Self {
            repo,
            dir,
            eager,
            state: Mutex::new(state),
            changed: Condvar::new(),
        };
        let numbers = disk::entries(&pool.dir);
        let mut numbers: Vec<usize> = numbers
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect();
        numbers.sort_unstable_by(|a, b| b.cmp(a));
        let idle = numbers
            .iter()
            .map(|&number| pool.slot(number))
            .collect::<Result<_>>()?;
        {
            let mut state = pool.state.lock();
            state.size = numbers.first().map_or(0, |last| last + 1);
            state.idle = idle;
        }
        Ok(Arc::new(pool))
    }

    /// The folder that was given to [`Self::open`].
    pub fn folder(&self) -> &Path {
        self.dir.parent().unwrap_or(&self.dir)
    }

    /// `text` with the paths of files in any slot's worktree made relative.
    pub fn without_worktree_paths(&self, text: &str, sandbox: &Sandbox) -> String {
        let size = self.state.lock().size;
        (0..size).fold(text.to_owned(), |text, number| {
            let tree = sandbox.workdir(&self.dir.join(number.to_string()).join("tree"));
            text.replace(&format!("{}/", tree.display()), "")
        })
    }

    /// The idle slot that is nearest to `commit`, or none if the caller gives up waiting.
    ///
    /// Past its eager size, the pool grows only when no slot has come back for twice as long as a new one takes.
    pub fn lease(
        self: &Arc<Self>,
        commit: &CommitId,
        give_up: &dyn Fn() -> bool,
    ) -> Result<Option<Lease>> {
        let wanted = self.repo.tree_of(commit)?;
        let mut state = self.state.lock();
        let ticket = state.next_ticket;
        let arrived = Instant::now();
        state.next_ticket += 1;
        state.waiting.push_back(ticket);
        while !give_up() {
            let wait_until =
                state.last_return.max(arrived) + (2 * state.cost_of_new).max(SHORTEST_WAIT);
            let available =
                !state.idle.is_empty() || state.size < self.eager || Instant::now() >= wait_until;
            if available && state.waiting.front() == Some(&ticket) {
                break;
            }
            self.changed.wait_for(&mut state, Duration::from_millis(25));
        }
        state.waiting.retain(|&other| other != ticket);
        self.changed.notify_all();
        if give_up() {
            return Ok(None);
        }
        let Some(nearest) = self.nearest(&state.idle, wanted) else {
            state.size += 1;
            let number = state.size - 1;
            drop(state);
            return self.grow(number, commit).map(Some);
        };
        Ok(Some(self.lend(state.idle.remove(nearest))))
    }

    /// A new slot at `commit`, if the pool has fewer than `size`.
    pub fn grow_towards(self: &Arc<Self>, size: usize, commit: &CommitId) -> Result<Option<Lease>> {
        let mut state = self.state.lock();
        if state.size >= size {
            return Ok(None);
        }
        state.size += 1;
        let number = state.size - 1;
        drop(state);
        self.grow(number, commit).map(Some)
    }

    /// Every idle slot, just as it was left.
    pub fn take_all(self: &Arc<Self>) -> Vec<Lease> {
        let idle = std::mem::take(&mut self.state.lock().idle);
        idle.into_iter().map(|slot| self.lend(slot)).collect()
    }

    fn nearest(&self, idle: &[Slot], wanted: TreeId) -> Option<usize> {
        let distance = |slot: &Slot| {
            let changes = self
                .repo
                .tree_changes(Some(slot.worktree.checkout().holds()?), wanted)
                .ok()?;
            Some(changes.len())
        };
        if idle.len() == 1 {
            return Some(0);
        }
        let candidates = idle.iter().enumerate().rev().take(CANDIDATES);
        candidates
            .min_by_key(|(_, slot)| distance(slot).unwrap_or(usize::MAX))
            .map(|(index, _)| index)
    }

    fn grow(self: &Arc<Self>, number: usize, commit: &CommitId) -> Result<Lease> {
        let started = Instant::now();
        let mut slot = self.lend(self.slot(number)?);
        slot.worktree.move_to(commit)?;
        self.state.lock().cost_of_new = started.elapsed();
        Ok(slot)
    }

    fn slot(&self, number: usize) -> Result<Slot> {
        let home = self.dir.join(number.to_string());
        Slot::open(self.repo.clone(), home)
    }

    fn lend(self: &Arc<Self>, slot: Slot) -> Lease {
        Lease {
            slot: std::mem::ManuallyDrop::new(slot),
            pool: self.clone(),
            retired: false,
        }
    }
}

impl Lease {
    /// Keeps the slot from being lent again by this process.
    pub fn retire(mut self) {
        self.retired = true;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // SAFETY: `self.slot` is not used again.
        let slot = unsafe { std::mem::ManuallyDrop::take(&mut self.slot) };
        let mut state = self.pool.state.lock();
        state.idle.extend((!self.retired).then_some(slot));
        state.last_return = Instant::now();
        self.pool.changed.notify_all();
    }
}

impl Deref for Lease {
    type Target = Slot;

    fn deref(&self) -> &Slot {
        &self.slot
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Slot {
        &mut self.slot
    }
}
