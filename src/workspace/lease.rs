//! Where one stage runs. A unit's next stage can take the workspace over, and with it the warm worktree.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::disk;
use crate::git::worktree::files;
use crate::git::{Checkout, Worktree};
use crate::model::{Cancel, CommitId, Shell};
use crate::sandbox::{Caches, Place};
use crate::stages::salvage::Occupant;
use crate::stages::{Error, Result, StageContext};

pub struct Workspace {
    pub context: Arc<StageContext>,
    pub cancel: Cancel,
    /// How long agents and commands have run here.
    pub child_time: Duration,
    /// The part of that for `setup`, if it has run.
    pub setup_time: Option<Duration>,
    /// Commands first seen to be flaky here.
    pub flaky: Vec<Shell>,
    pub(crate) side: Side,
    pub(crate) seat: Option<(Worktree, CommitId)>,
}

/// Which worktrees and package caches a workspace uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Workers,
    Gate,
}

impl Workspace {
    pub fn new(context: Arc<StageContext>, side: Side, cancel: Cancel) -> Self {
        Self {
            context,
            cancel,
            child_time: Duration::ZERO,
            setup_time: None,
            flaky: Vec::new(),
            side,
            seat: None,
        }
    }

    /// The same worktree, for another stage.
    pub fn hand_over(mut self, cancel: Cancel) -> Self {
        (self.cancel, self.child_time, self.setup_time) = (cancel, Duration::ZERO, None);
        self
    }

    /// Gets a worktree with the files of `commit`, and with what `copy` and `setup` give it.
    pub(crate) fn open(&mut self, commit: &CommitId) -> Result<()> {
        let pool = if self.side == Side::Gate {
            &self.context.gate
        } else {
            &self.context.workers
        };
        let worktree = match self.seat.take() {
            Some((mut worktree, _)) => worktree.move_to(commit).map(|()| worktree)?,
            None => pool.lease(commit, &self.cancel)?.ok_or(Error::Cancelled)?,
        };
        self.seat = Some((worktree, commit.clone()));
        self.set_up(commit)
    }

    pub(crate) fn checkout(&mut self) -> Result<&mut Checkout> {
        self.seat
            .as_mut()
            .map(|(worktree, _)| &mut **worktree)
            .ok_or(Error::Cancelled)
    }

    /// Readies the worktree for a child, which may write to it if `writable`.
    pub(crate) fn admit(&mut self, writable: bool) -> Result<Place> {
        let (worktree, commit) = self.seat.as_mut().ok_or(Error::Cancelled)?;
        worktree.renew_scratch_git(&self.context.scratch_git, commit)?;
        if writable {
            worktree.mark_touched();
        }
        let place = place_of(worktree);
        files::create_dir(&place.inbox)?;
        Ok(place)
    }

    /// Puts a file where the next child can read it, and returns the path that the child sees.
    pub(crate) fn deliver(&mut self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let inbox = place_of(self.checkout()?).inbox;
        files::create_dir(&inbox)?;
        files::write(&inbox.join(name), contents)?;
        Ok(self.context.sandbox.view(&inbox.join(name)))
    }

    /// An agent must not find what was meant for another.
    pub(crate) fn empty_inbox(&mut self) -> Result<()> {
        let inbox = place_of(self.checkout()?).inbox;
        Ok(disk::entries(&inbox).try_for_each(|entry| files::remove(&entry.path()))?)
    }
}

/// A worktree whose edits could not be kept stays out of the pool, for the next run to salvage.
impl Drop for Workspace {
    fn drop(&mut self) {
        if let Some(seat) = self.seat.take_if(|(worktree, _)| Occupant::is_in(worktree)) {
            seat.0.retire();
        }
    }
}

pub(crate) fn place_of(checkout: &Checkout) -> Place {
    let within = |name: &str| Path::join(checkout.home(), name);
    Place {
        tree: checkout.files().to_owned(),
        inbox: within("inbox"),
        scratch: within("scratch"),
    }
}

impl Side {
    pub(crate) fn folder(self) -> &'static str {
        match self {
            Self::Workers => "work",
            Self::Gate => "gate",
        }
    }

    pub(crate) fn caches(self) -> Caches {
        match self {
            Self::Workers => Caches::Workers,
            Self::Gate => Caches::Gate,
        }
    }
}
