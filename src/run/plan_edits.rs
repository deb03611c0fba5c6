//! Notices that the plan has been edited during a run, and works out how much of the edit the run takes in.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::git::Repo;
use crate::model::UnitId;
use crate::model::text::some_of;
use crate::plan::Plan;
use crate::schedule::Scheduler;
use crate::state::{Error, Loaded, Located, Result};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// A large plan is read less often, so that watching it takes a fiftieth of one core at most.
const PAUSE_PER_READ: u32 = 50;

/// Reads the plan on a thread, since an `order_by` may take minutes.
pub(super) struct Watcher {
    repo: Arc<Repo>,
    file: PathBuf,
    /// Of the files as they were last read, or the reason why they could not be.
    fingerprint: String,
    next_read: Instant,
    reading: Option<JoinHandle<Reading>>,
}

struct Reading {
    fingerprint: String,
    took: Duration,
    edit: Edit,
}

pub(super) enum Edit {
    None,
    Valid(Box<Loaded>),
    Broken(Error),
}

impl Watcher {
    pub fn new(loaded: &Loaded) -> Self {
        Self {
            repo: loaded.repo.clone(),
            file: loaded.plan.settings.entry.clone(),
            fingerprint: loaded.fingerprint.clone(),
            next_read: Instant::now() + SHORTEST_PAUSE,
            reading: None,
        }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next_read
    }

    pub fn is_reading(&self) -> bool {
        self.reading.is_some()
    }

    /// With `even_if_unchanged`, the result is never [`Edit::None`].
    pub fn start_reading(&mut self, even_if_unchanged: bool) {
        let repo = self.repo.clone();
        let file = self.file.clone();
        let known = self.fingerprint.clone();
        self.reading = Some(std::thread::spawn(move || {
            let started = Instant::now();
            let located = Located::at(repo, &file);
            let took = started.elapsed();
            let fingerprint = match &located {
                Ok(located) => located.draft.fingerprint(),
                Err(error) => error.to_string(),
            };
            let edit = if fingerprint == known && !even_if_unchanged {
                Edit::None
            } else {
                match located.and_then(Located::load) {
                    Ok(loaded) => Edit::Valid(Box::new(loaded)),
                    Err(error) => Edit::Broken(error),
                }
            };
            Reading {
                fingerprint,
                took,
                edit,
            }
        }));
    }

    /// None if nothing is being read, or if that is not finished and the caller does not `wait`.
    pub fn finish_reading(&mut self, wait: bool) -> Option<Edit> {
        let thread = self
            .reading
            .take_if(|thread| wait || thread.is_finished())?;
        let Ok(reading) = thread.join() else {
            let bug = Error::refused("fanout has hit a bug", "please report it");
            return Some(Edit::Broken(bug));
        };
        self.fingerprint = reading.fingerprint;
        self.next_read = Instant::now() + SHORTEST_PAUSE.max(reading.took * PAUSE_PER_READ);
        Some(reading.edit)
    }
}

/// An edited plan as a run may use it.
pub(super) struct Merged {
    pub plan: Plan,
    /// Units that keep their old text although it was edited.
    pub frozen: Vec<UnitId>,
}

/// Makes `new` fit to replace `old`. The settings stay as they are, except for `shared` and new agents. So does each
/// contract on which work has started, except for the units in `rerun`.
pub(super) fn merge(
    old: &Plan,
    mut new: Plan,
    scheduler: &Scheduler,
    rerun: &HashSet<&UnitId>,
) -> Result<Merged> {
    if new.settings.name != old.settings.name {
        return Err(Error::refused("its `name` has changed", "change it back"));
    }
    let has_started = |unit: usize| {
        let progress = scheduler.progress(unit);
        progress.tries > 0 || progress.was_done()
    };
    let is_needed = |unit: usize| {
        let progress = scheduler.progress(unit);
        let is_under_way = progress.state.is_open() && has_started(unit);
        is_under_way || progress.was_done() || scheduler.is_running(unit)
    };
    let dropped: Vec<_> = (0..old.units.len())
        .filter(|&unit| is_needed(unit) && new.find(old.units[unit].id.as_str()).is_none())
        .map(|unit| &old.units[unit].id)
        .collect();
    if !dropped.is_empty() {
        return Err(Error::refused(
            format!(
                "it drops {}, which is merged or under way",
                some_of(dropped, 3)
            ),
            "cancel or revert that first",
        ));
    }

    let started: HashSet<_> = (0..old.units.len())
        .filter(|&unit| has_started(unit))
        .map(|unit| &old.units[unit].contract)
        .collect();
    let mut frozen = Vec::new();
    for unit in &mut new.units {
        if let Some(before) = old.find(unit.id.as_str()).map(|at| &old.units[at])
            && started.contains(&unit.contract)
            && !rerun.contains(&unit.id)
        {
            frozen.extend((unit.hash != before.hash).then(|| unit.id.clone()));
            *unit = before.clone();
        }
    }

    let edited = std::mem::replace(&mut new.settings, old.settings.clone());
    new.settings.shared = edited.shared;
    // A new contract may bring a check. Only the folder that the run began with is hidden.
    if let (Some(held_out), Some(edited)) = (&mut new.settings.held_out, edited.held_out)
        && edited.is_present
        && edited.folder == held_out.folder
    {
        *held_out = edited;
    }
    for (name, agent) in edited.agents {
        new.settings.agents.entry(name).or_insert(agent);
    }
    Ok(Merged { plan: new, frozen })
}
