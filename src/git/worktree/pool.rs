//! Worktrees that are lent out and handed back, because moving one is far cheaper than making one.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::disk;
use crate::git::{Checkout, Repo, Result, TreeId};
use crate::model::{Cancel, CommitId};

/// The caller makes sure that no other process uses the pool's directory.
pub struct Pool {
    repo: Arc<Repo>,
    dir: PathBuf,
    /// Up to this size, the pool grows rather than make anyone wait.
    eager: usize,
    shelf: Mutex<Idle>,
    changed: Condvar,
}

struct Idle {
    /// The most recently used comes last.
    idle: Vec<Checkout>,
    size: usize,
    /// Tickets of those who wait, in order of arrival.
    waiting: VecDeque<u64>,
    next_ticket: u64,
    last_return: Instant,
    /// How long the last new worktree took to fill.
    cost_of_new: Duration,
}

/// A checkout on loan from a pool.
pub struct Worktree {
    checkout: std::mem::ManuallyDrop<Checkout>,
    pool: Arc<Pool>,
    retired: bool,
}

/// Nothing beside an agent's minutes, and long enough to tell a busy machine from a slow agent.
const LEAST_PATIENCE: Duration = Duration::from_millis(500);
/// Comparing trees is not free, and the worktrees used last are the likely winners.
const CANDIDATES: usize = 6;

impl Pool {
    /// Opens the pool in `dir`, with the worktrees that earlier runs left there.
    pub fn open(repo: Arc<Repo>, dir: PathBuf, eager: usize) -> Result<Arc<Self>> {
        let shelf = Idle {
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
            shelf: Mutex::new(shelf),
            changed: Condvar::new(),
        };
        let numbers = disk::entries(&pool.dir);
        let mut numbers: Vec<usize> = numbers
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect();
        numbers.sort_unstable_by(|a, b| b.cmp(a));
        let idle = numbers
            .iter()
            .map(|&number| pool.checkout(number))
            .collect::<Result<_>>()?;
        {
            let mut shelf = pool.shelf.lock();
            (shelf.size, shelf.idle) = (numbers.first().map_or(0, |last| last + 1), idle);
        }
        Ok(Arc::new(pool))
    }

    /// A worktree with the files of `commit`, or none if the wait was cancelled.
    ///
    /// Past its eager size, the pool grows only when no worktree has come back for twice as long as a new one takes.
    pub fn lease(self: &Arc<Self>, commit: &CommitId, cancel: &Cancel) -> Result<Option<Worktree>> {
        let wanted = self.repo.tree_of(commit)?;
        let mut shelf = self.shelf.lock();
        let (ticket, arrived) = (shelf.next_ticket, Instant::now());
        shelf.next_ticket += 1;
        shelf.waiting.push_back(ticket);
        while !cancel.is_cancelled() {
            let out_of_patience =
                shelf.last_return.max(arrived) + (2 * shelf.cost_of_new).max(LEAST_PATIENCE);
            let available = !shelf.idle.is_empty()
                || shelf.size < self.eager
                || Instant::now() >= out_of_patience;
            if available && shelf.waiting.front() == Some(&ticket) {
                break;
            }
            self.changed.wait_for(&mut shelf, Duration::from_millis(25));
        }
        shelf.waiting.retain(|&other| other != ticket);
        self.changed.notify_all();
        if cancel.is_cancelled() {
            return Ok(None);
        }
        let Some(nearest) = self.nearest(&shelf.idle, wanted) else {
            shelf.size += 1;
            let number = shelf.size - 1;
            drop(shelf);
            return self.grow(number, commit).map(Some);
        };
        let mut worktree = self.lend(shelf.idle.remove(nearest));
        drop(shelf);
        worktree.move_to(commit)?;
        Ok(Some(worktree))
    }

    /// A new worktree at `commit`, if the pool has fewer than `size`.
    pub fn grow_towards(
        self: &Arc<Self>,
        size: usize,
        commit: &CommitId,
    ) -> Result<Option<Worktree>> {
        let mut shelf = self.shelf.lock();
        if shelf.size >= size {
            return Ok(None);
        }
        shelf.size += 1;
        let number = shelf.size - 1;
        drop(shelf);
        self.grow(number, commit).map(Some)
    }

    /// Every idle worktree, just as it was left.
    pub fn take_all(self: &Arc<Self>) -> Vec<Worktree> {
        let idle = std::mem::take(&mut self.shelf.lock().idle);
        idle.into_iter()
            .map(|checkout| self.lend(checkout))
            .collect()
    }

    fn nearest(&self, idle: &[Checkout], wanted: TreeId) -> Option<usize> {
        let distance = |checkout: &Checkout| {
            let changes = self.repo.tree_changes(Some(checkout.holds?), wanted).ok()?;
            Some(changes.len())
        };
        if idle.len() == 1 {
            return Some(0);
        }
        let candidates = idle.iter().enumerate().rev().take(CANDIDATES);
        candidates
            .min_by_key(|(_, checkout)| distance(checkout).unwrap_or(usize::MAX))
            .map(|(index, _)| index)
    }

    fn grow(self: &Arc<Self>, number: usize, commit: &CommitId) -> Result<Worktree> {
        let started = Instant::now();
        let mut worktree = self.lend(self.checkout(number)?);
        worktree.move_to(commit)?;
        self.shelf.lock().cost_of_new = started.elapsed();
        Ok(worktree)
    }

    fn checkout(&self, number: usize) -> Result<Checkout> {
        let home = self.dir.join(number.to_string());
        Checkout::open(self.repo.clone(), home.clone(), home.join("tree"))
    }

    fn lend(self: &Arc<Self>, checkout: Checkout) -> Worktree {
        Worktree {
            checkout: std::mem::ManuallyDrop::new(checkout),
            pool: self.clone(),
            retired: false,
        }
    }
}

impl Worktree {
    /// Keeps the worktree from being lent again by this process.
    pub fn retire(mut self) {
        self.retired = true;
    }
}

impl Drop for Worktree {
    fn drop(&mut self) {
        // SAFETY: `self.checkout` is not used again.
        let checkout = unsafe { std::mem::ManuallyDrop::take(&mut self.checkout) };
        let mut shelf = self.pool.shelf.lock();
        shelf.idle.extend((!self.retired).then_some(checkout));
        shelf.last_return = Instant::now();
        self.pool.changed.notify_all();
    }
}

impl Deref for Worktree {
    type Target = Checkout;

    fn deref(&self) -> &Checkout {
        &self.checkout
    }
}

impl DerefMut for Worktree {
    fn deref_mut(&mut self) -> &mut Checkout {
        &mut self.checkout
    }
}
