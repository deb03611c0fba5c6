//! Both ends of a run on several machines: the coordinator's hosts, and `fanout worker`.

use std::collections::HashMap;
use std::sync::Arc;

use super::preflight;
use crate::executor::{self, Executor, HostConfig};
use crate::journal::{Journal, RunLock};
use crate::model::{Event, PlanName, Progress, Stage, StageEnded, State, UnitId};
use crate::plan::Plan;
use crate::state::context;
use crate::state::journal_writer::JournalWriter;
use crate::state::signals::Signals;
use crate::state::{Dirs, Error, Loaded, Located, Result};
use crate::{agent, process, stages};

pub struct HostOptions {
    pub name: Option<String>,
    pub jobs: Option<usize>,
}

/// Takes attempts from the plan's task queue until it is asked to stop.
pub fn host(located: Located, options: HostOptions, say: fn(&str)) -> Result<()> {
    let repo = located.repo;
    let settings = located.draft.settings().clone();
    let no_engine = || {
        Error::refused(
            "the plan has no [engine] table",
            "add one, as docs/cluster.md shows",
        )
    };
    let engine = settings.engine.clone().ok_or_else(no_engine)?;
    settings
        .worker
        .iter()
        .filter_map(|name| settings.agents.get(name))
        .try_for_each(agent::is_installed)?;
    let no_commit = || {
        Error::refused(
            "this repository has no commit checked out",
            "run in a clone of the project",
        )
    };
    let head = repo.resolve("HEAD")?.ok_or_else(no_commit)?;

    // No plan can have this name, so the coordinator may run in the same clone.
    let name = PlanName::new(format!("{}@worker", settings.name));
    let dirs = Dirs::new(&repo, &name)?;
    let _lock = RunLock::take(&dirs.journal)?.ok_or_else(|| {
        Error::refused(
            "another `fanout worker` serves this plan from this clone",
            "give that one more --jobs",
        )
    })?;
    stages::salvage(&repo, &name, &dirs.pools)?
        .iter()
        .for_each(|salvaged| say(&salvaged.to_string()));
    let jobs = options
        .jobs
        .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    let own = crate::plan::Settings {
        name,
        ..settings.clone()
    };
    let context = context::open(&repo, &own, &dirs, &head, jobs)?;
    let least = settings.limits.min_free_disk;
    let low_disk = Box::new(move || preflight::low_disk_of(&repo, &dirs, least));
    let config = HostConfig {
        name: options.name,
        jobs,
        engine,
        settings,
        context,
        low_disk,
        say,
    };

    let _awake = process::keep_awake();
    match Signals::catch()?.guard(|stop| Ok(executor::serve(config, stop)?)) {
        Err(Error::Stage(stages::Error::Cancelled)) => Ok(()),
        served => served,
    }
}

pub(super) fn executor(loaded: &Loaded, journal: &Journal) -> Result<Arc<dyn Executor>> {
    let Loaded { repo, plan, .. } = loaded;
    let Some(engine) = &plan.settings.engine else {
        return Ok(Arc::new(executor::Local));
    };
    let settled = answered(plan, journal)?;
    Ok(executor::open_hosts(
        repo.clone(),
        &plan.settings.name,
        engine,
        &settled,
    )?)
}

/// Stops and deletes the orders that no unit waits for. A failure loses nothing, so it is only a note.
pub(super) fn tidy<'a>(
    executor: Arc<dyn Executor>,
    plan: &Plan,
    progress: impl Iterator<Item = &'a Progress>,
    writer: &mut JournalWriter<'_>,
    signals: &mut Signals,
) -> Result<()> {
    if executor.is_local() {
        return Ok(());
    }
    let mut settled = answered(plan, &writer.journal)?;
    let is_over =
        |progress: &Progress| !progress.state.is_open() && progress.state != State::Blocked;
    let over = plan
        .units
        .iter()
        .zip(progress)
        .filter(|(_, progress)| is_over(progress));
    settled.extend(over.map(|(unit, _)| (unit.id.clone(), u32::MAX)));
    match signals.guard(move |_| Ok(executor.discard_orders(&settled)?)) {
        Ok(()) | Err(Error::Stage(stages::Error::Cancelled)) => Ok(()),
        Err(error) => writer.note(format!(
            "old orders are left for the next run to delete: {error}"
        )),
    }
}

/// For each unit, the last try for which the journal has a host's answer.
fn answered(plan: &Plan, journal: &Journal) -> Result<HashMap<UnitId, u32>> {
    let mut answered: HashMap<_, _> = plan.units.iter().map(|unit| (unit.id.clone(), 0)).collect();
    journal.each_event_named("stage_ended", |record| {
        if let Event::StageEnded(StageEnded {
            unit,
            stage: Stage::Work,
            host: Some(_),
            r#try,
            ..
        }) = record.event
        {
            answered.entry(unit).and_modify(|last| *last = r#try);
        }
    })?;
    Ok(answered)
}
