//! Where one stage runs. A unit's next stage can take the workspace over, and with it the slot.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::layer::{Held, Mismatch};
use super::pool::Lease;
use super::setup::Setup;
use super::shell::{CommandShell, Ran};
use super::slot::{Occupier, Slot};
use super::{Error, Result, StageContext};
use crate::disk;
use crate::git::worktree::files;
use crate::model::{Cancel, CommitId, RepoPath, Shell};
use crate::sandbox::{Place, Trace};
use crate::toolchains;

pub struct Workspace {
    pub context: Arc<StageContext>,
    pub cancel: Cancel,
    /// How long agents and commands have run here.
    pub child_time: Duration,
    /// The part of that for `setup`, if it has run.
    pub setup_time: Option<Duration>,
    /// Commands that have failed here and then passed.
    pub flaky: Vec<Shell>,
    slot: Option<Lease>,
    /// The commit that the slot was last prepared for.
    commit: Option<CommitId>,
}

/// The result of `setup` for one commit.
#[derive(Default)]
pub struct SetUp {
    /// Commands give the same results wherever this and the files that they read are the same.
    pub id: String,
    /// The tracked files that `setup` changes.
    pub rewritten: Vec<RepoPath>,
}

/// A command that has just run, and what it did.
pub struct Executed {
    pub ran: Ran,
    pub trace: Option<Trace>,
    /// Whether it has changed anything that a later command could notice.
    pub wrote: bool,
}

impl Workspace {
    pub fn new(context: Arc<StageContext>, cancel: Cancel) -> Self {
        Self {
            context,
            cancel,
            child_time: Duration::ZERO,
            setup_time: None,
            flaky: Vec::new(),
            slot: None,
            commit: None,
        }
    }

    /// The same slot, for another stage.
    pub fn hand_over(mut self, cancel: Cancel) -> Self {
        self.cancel = cancel;
        self.child_time = Duration::ZERO;
        self.setup_time = None;
        self
    }

    /// Gives an agent the files of `commit`, with what `copy` and `setup` add to them.
    pub(crate) fn open(&mut self, commit: &CommitId) -> Result<()> {
        self.open_for(commit, Occupier::Agent)
    }

    /// Gets a slot, unless `give_up` says so while it waits for one. Returns whether it has one.
    pub(crate) fn reserve(
        &mut self,
        commit: &CommitId,
        give_up: &dyn Fn() -> bool,
    ) -> Result<bool> {
        if self.slot.is_none() {
            let give_up = || self.cancel.is_cancelled() || give_up();
            self.slot = self.context.pool.lease(commit, &give_up)?;
        }
        Ok(self.slot.is_some())
    }

    /// Makes sure that `setup` passes at `commit`. It runs only if it has not run with the same input.
    pub(crate) fn set_up(&mut self, commit: &CommitId) -> Result<SetUp> {
        let context = self.context.clone();
        let found = context
            .layers
            .find(&context, commit, None, Occupier::Commands)?;
        let layer = match found {
            Ok(layer) => Some(layer),
            Err(_) => self.layer(commit, Occupier::Commands)?,
        };
        Ok(match layer {
            Some(layer) => SetUp {
                id: layer.record.id.clone(),
                rewritten: layer.record.rewritten.iter().map(RepoPath::new).collect(),
            },
            None => SetUp {
                id: context.layers.settings.clone(),
                rewritten: Vec::new(),
            },
        })
    }

    pub(crate) fn slot(&mut self) -> Result<&mut Slot> {
        self.slot.as_deref_mut().ok_or(Error::Cancelled)
    }

    /// Readies the open slot for an agent, which may write to the worktree if `writable`.
    pub(crate) fn admit(&mut self, writable: bool) -> Result<Place> {
        let context = self.context.clone();
        let commit = self.commit.clone().ok_or(Error::Cancelled)?;
        let slot = self.slot()?;
        let place = slot.admit_child(&context, &commit)?;
        slot.mark_home_touched();
        if writable {
            slot.worktree.mark_touched();
        }
        Ok(place)
    }

    /// Starts a sequence of commands, on exactly `commit` plus `copy` and `setup`.
    pub(crate) fn start_sequence<'a>(
        &mut self,
        context: &'a StageContext,
        commit: &CommitId,
    ) -> Result<CommandShell<'a>> {
        self.open_for(commit, Occupier::Commands)?;
        self.empty_inbox()?;
        let cancel = self.cancel.clone();
        self.slot()?.shell(context, commit, &cancel)
    }

    /// Runs the next command of the sequence in `shell`.
    pub(crate) fn execute(
        &mut self,
        shell: &mut CommandShell<'_>,
        (command, timeout): (&Shell, Duration),
        log: &Path,
        trace: bool,
    ) -> Result<Executed> {
        let slot = self.slot()?;
        let (ran, trace) = shell
            .run(command, timeout, log, trace)
            .inspect_err(|_| slot.mark_touched())?;
        let wrote = match &trace {
            Some(trace) => {
                slot.mark_written(trace);
                !trace.wrote_in_tree.is_empty()
                    || trace.wrote_in_temp
                    || trace.changed_shared_state
                    || !trace
                        .wrote_in_home
                        .iter()
                        .all(|path| toolchains::is_harmless(path))
            }
            None => slot.look_for_writes()? || shell.has_temp_files(),
        };
        Ok(Executed { ran, trace, wrote })
    }

    /// Ends the sequence in `shell` with a held-out check, which sees what the sequence has built.
    pub(crate) fn execute_held_out(
        &mut self,
        shell: CommandShell<'_>,
        job: (&Shell, Duration),
        log: &Path,
        trace: bool,
    ) -> Result<Executed> {
        shell.close();
        let context = self.context.clone();
        let cancel = self.cancel.clone();
        let commit = self.commit.clone().ok_or(Error::Cancelled)?;
        let mut shell = self.slot()?.held_out_shell(&context, &commit, &cancel)?;
        let ran = shell.run(job.0, job.1, log, trace);
        shell.close();
        let (mut ran, trace) = ran?;
        ran.stdout.clear();
        Ok(Executed {
            ran,
            trace,
            wrote: false,
        })
    }

    /// Ends a sequence whose commands all exited by themselves, and keeps what it downloaded.
    pub(crate) fn end_sequence(&mut self, shell: CommandShell<'_>) -> Result<()> {
        drop(shell);
        let context = self.context.clone();
        self.slot()?.keep_caches(&context)
    }

    /// Runs one command on `commit`, for what it prints.
    pub fn ask(&mut self, commit: &CommitId, command: &Shell) -> Result<Ran> {
        let context = self.context.clone();
        let mut shell = self.start_sequence(&context, commit)?;
        self.slot()?.mark_touched();
        let log = context.logs.command(commit, command);
        shell.read_output(command, context.settings.check_timeout, &log)
    }

    /// Puts a file where the next child can read it, and returns the path that the child sees.
    pub(crate) fn deliver(&mut self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let inbox = self.slot()?.inbox();
        files::create_dir(&inbox)?;
        files::write(&inbox.join(name), contents)?;
        Ok(self.context.sandbox.view(&inbox.join(name)))
    }

    /// An agent must not find what was meant for another.
    pub(crate) fn empty_inbox(&mut self) -> Result<()> {
        let inbox = self.slot()?.inbox();
        Ok(disk::entries(&inbox).try_for_each(|entry| files::remove(&entry.path()))?)
    }

    /// Keeps the slot from being used again by this process, so that the next run can save what is in it.
    pub(crate) fn retire_slot(&mut self) {
        if let Some(slot) = self.slot.take() {
            slot.retire();
        }
    }

    pub(crate) fn open_for(&mut self, commit: &CommitId, occupier: Occupier) -> Result<()> {
        let context = self.context.clone();
        self.reserve(commit, &|| false)?;
        let layer = self.layer(commit, occupier)?;
        self.commit = Some(commit.clone());
        self.slot()?.prepare(&context, commit, layer, occupier)
    }

    /// The layer for this workspace's slot, which is made if there is none. None if the plan needs none.
    fn layer(&mut self, commit: &CommitId, occupier: Occupier) -> Result<Option<Arc<Held>>> {
        let context = self.context.clone();
        let cancel = self.cancel.clone();
        if context.settings.setup.is_empty() && context.settings.copy.is_empty() {
            return Ok(None);
        }
        self.reserve(commit, &|| false)?;
        let view = self.slot()?.view(&context.sandbox);
        let find = || context.layers.find(&context, commit, Some(&view), occupier);
        if let Ok(layer) = find()? {
            return Ok(Some(layer));
        }
        // Several stages often start at one commit, and the first one's layer may serve them all.
        let lock = context
            .layers
            .build_lock(context.repo.tree_of(commit)?.to_string());
        let building = loop {
            match lock.try_lock_for(Duration::from_millis(25)) {
                Some(building) => break building,
                None if cancel.is_cancelled() => return Err(Error::Cancelled),
                None => {}
            }
        };
        let mismatch = match find()? {
            Ok(layer) => return Ok(Some(layer)),
            Err(mismatch) => mismatch,
        };
        let _building = (!matches!(mismatch, Some(Mismatch::OtherPath))).then_some(building);
        if let Some(why) = mismatch.filter(|_| !context.settings.setup.is_empty()) {
            context
                .notes
                .add(format!("`setup` runs again, because {why}"));
        }

        let started = Instant::now();
        let setup = Setup {
            context: &context,
            slot: self.slot()?,
            commit,
            cancel: &cancel,
        };
        let layer = setup.run();
        if !context.settings.setup.is_empty() {
            self.child_time += started.elapsed();
            *self.setup_time.get_or_insert_default() += started.elapsed();
        }
        layer.map(Some)
    }
}

/// Adds a slot at `commit` if the pool has fewer than `size`. Returns whether it did.
pub fn warm_up(context: &StageContext, size: usize, commit: &CommitId) -> Result<bool> {
    Ok(context.pool.grow_towards(size, commit)?.is_some())
}
