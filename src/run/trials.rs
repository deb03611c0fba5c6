//! Runs a plan whose units are the trials of an eval. They go through the scheduler, the stages and a journal as
//! any units do, but nothing lands.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::driver::Driver;
use super::effects::Tasks;
use super::spec::{self, Roles};
use super::{held_out, preflight, recover};
use crate::executor::Executor;
use crate::model::{Event, Outcome, Record, Reviewer};
use crate::process;
use crate::schedule::{Scheduler, Spec};
use crate::state::context;
use crate::state::journal_writer::JournalWriter;
use crate::state::links::Links;
use crate::state::signals::Signals;
use crate::state::{Loaded, Result, Selection, in_force};

/// Fails if the trials could not run. Returns what else the user should know.
pub(crate) fn preflight(trials: &Loaded) -> Result<Vec<String>> {
    held_out::preflight(&trials.repo, &trials.plan)?;
    Roles::of(&spec(trials), trials.progress.iter()).preflight(&trials.plan)
}

/// The caller holds the lock of `trials.dirs`, and has dealt with what a dead run left.
pub(crate) fn run(
    trials: &mut Loaded,
    executor: Arc<dyn Executor>,
    observe: &mut dyn FnMut(&Record),
) -> Result<Outcome> {
    if let Some(reason) = preflight::low_disk(trials) {
        return Ok(Outcome::Paused { reason });
    }
    let mut writer = JournalWriter::open(trials, observe)?;
    writer.header.usage += recover::lost_usage(trials, |_| false)?;
    let mut scheduler = Scheduler::new(
        spec(trials),
        trials.progress.clone(),
        trials.target.tip.clone(),
        writer.header.spent(),
        Timestamp::now(),
    );
    let mut step = scheduler.prepare([]);
    writer.step(&scheduler, &mut step, None)?;
    if !scheduler.has_work() {
        return Ok(scheduler.outcome());
    }

    let _awake = process::keep_awake();
    let (repo, plan) = (trials.repo.clone(), trials.plan.clone());
    let jobs = plan.settings.jobs;
    let context = context::open(
        &repo,
        &plan.settings,
        &trials.dirs,
        &trials.target.tip,
        jobs,
    )?;
    let tasks = Tasks {
        links: Links::of(&plan),
        merged_as: HashMap::new(),
        header: writer.header.clone(),
        earlier_work: HashMap::new(),
        excused: in_force::Excused::default(),
        lanes: in_force::lanes(&plan, jobs),
        repo,
        plan,
        executor,
    };
    let mut driver = Driver::new(
        trials,
        &mut scheduler,
        &mut writer,
        context,
        tasks,
        Selection::All,
    );
    let outcome = driver.run(&mut Signals::catch()?)?;
    let ended = Event::RunEnded {
        outcome: outcome.clone(),
    };
    writer.write(vec![ended], |writes| writes.activity([]))?;
    trials.header = writer.header;
    trials.progress = scheduler.all_progress().cloned().collect();
    Ok(outcome)
}

fn spec(trials: &Loaded) -> Spec {
    let Loaded {
        repo,
        plan,
        progress,
        ..
    } = trials;
    let all = vec![true; progress.len()];
    let mut spec = spec::spec(repo, plan, progress, &all, plan.settings.jobs);
    spec.is_eval = true;
    for trial in &mut spec.units {
        trial.reviewers.retain(|it| *it != Reviewer::Human);
    }
    spec
}
