//! One `fanout run`, from taking the lock to pushing the target.

mod phase;
mod prepare;
mod target;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::driver::Driver;
use super::effects::Tasks;
use super::{cluster, preflight};
use crate::executor::Executor;
use crate::git::Deadline;
use crate::journal::{Header, RunLock};
use crate::model::{Event, Outcome, Record, UnitId, Usage};
use crate::schedule::{Request, Scheduler, Step, UnitIx};
use crate::stages::{self, StageContext};
use crate::state::context;
use crate::state::in_force::{self, Excused, InForce};
use crate::state::journal_writer::JournalWriter;
use crate::state::links::Links;
use crate::state::signals::Signals;
use crate::state::{Error, Loaded, Located, Result, Selection, dirs};
use crate::target::sync::Blamed;
use crate::target::{outdated, reopened};
use crate::{process, sandbox};
use phase::Phase;
use target::Tried;

#[derive(Default)]
pub struct Options {
    pub jobs: Option<usize>,
    pub selection: Selection,
    pub requests: Option<Requests>,
    pub speculate: bool,
    pub sync: bool,
    /// Whether to record units as merged whose work is on the target without their commits.
    pub adopt: bool,
    pub push: Option<String>,
    /// Whether someone is there to wait for.
    pub attended: bool,
}

/// Says what to rerun or submit, once the run has the lock and knows where the units stand.
pub type Requests = Box<dyn FnOnce(&Loaded) -> Result<Vec<(UnitIx, Request)>>>;

pub struct RunResult {
    /// With the progress and header as the run left them.
    pub loaded: Loaded,
    pub outcome: Outcome,
    /// Whether `--sync` was asked for and is still to be done.
    pub needs_sync: bool,
}

/// An error means that no agent was started.
pub fn run(
    located: Located,
    options: Options,
    observe: &mut dyn FnMut(&Record),
) -> Result<RunResult> {
    if sandbox::nested() {
        return Err(Error::refused(
            "fanout cannot run a plan from inside one of its own agents or checks",
            "do the contract's work directly",
        ));
    }
    let name = located.draft.settings().name.clone();
    let _lock = RunLock::take(&located.dirs.journal)?.ok_or_else(|| {
        Error::refused(
            format!("another run of the plan {name} is under way"),
            "follow it with `fanout status --watch`, or stop it first",
        )
    })?;
    let mut loaded = Located {
        syncs: options.sync,
        ..located
    }
    .load()?;
    for name in [None, Some(&name)] {
        dirs::note_use(&loaded.repo, name, &loaded.plan.settings.entry)?;
    }
    loaded.header.paused = None;
    let writer = JournalWriter::open(&mut loaded, observe)?;
    let jobs = options.jobs.unwrap_or(loaded.plan.settings.jobs);
    let executor = cluster::executor(&loaded, &writer.journal)?;
    let mut session = Session {
        loaded,
        options,
        jobs,
        writer,
        executor,
        context: None,
        agents_may_have_run: false,
        has_started: false,
        until: None,
        blamed: Blamed::new(),
    };

    let outcome = match session.run(&mut Signals::catch()?) {
        Ok(outcome) => outcome,
        Err(Error::Stage(stages::Error::Cancelled)) => Outcome::Interrupted,
        Err(Error::Target(obstacle)) => Outcome::Paused {
            reason: obstacle.to_string(),
        },
        Err(Error::Refused { message, hint }) if session.agents_may_have_run => Outcome::Paused {
            reason: format!("{message}\n\n{hint}"),
        },
        Err(error) if session.agents_may_have_run => Outcome::Paused {
            reason: error.to_string(),
        },
        Err(error) => {
            let _ = session.writer.event(Event::RunEnded {
                outcome: Outcome::Refused {
                    reason: error.to_string(),
                },
            });
            return Err(error);
        }
    };
    let Session {
        mut loaded,
        mut writer,
        options,
        ..
    } = session;
    writer.header.paused = if let Outcome::Paused { reason } = &outcome {
        Some(reason.clone())
    } else {
        None
    };
    let ended = Event::RunEnded {
        outcome: outcome.clone(),
    };
    if writer
        .write(vec![ended.clone()], |writes| writes.activity([]))
        .is_err()
    {
        writer.announce(ended);
    }
    loaded.header = writer.header;
    Ok(RunResult {
        loaded,
        outcome,
        needs_sync: options.sync,
    })
}

struct Session<'a> {
    loaded: Loaded,
    options: Options,
    jobs: usize,
    writer: JournalWriter<'a>,
    executor: Arc<dyn Executor>,
    context: Option<Arc<StageContext>>,
    agents_may_have_run: bool,
    /// Whether the journal has the event that starts the run.
    has_started: bool,
    /// The deadline of `limits.until`, once the first round has worked it out.
    until: Option<Option<Timestamp>>,
    /// Why units were just reopened, until the scheduler has heard of it.
    blamed: Blamed,
}

/// What one scheduler is to work on. A run has several in a row while a sync is unfinished.
struct Round {
    phase: Phase,
    selection: Selection,
    /// The units that `selection` calls requested.
    units: Vec<UnitIx>,
    requests: Vec<(UnitIx, Request)>,
}

enum RoundEnd {
    Over(Outcome),
    /// More units have been reopened.
    Reopened,
}

/// What edits, requests and the death of the last run have changed. A run that is refused leaves it unsaved.
struct Unsaved {
    step: Step,
    handled: Option<i64>,
    lost_usage: Usage,
}

impl Session<'_> {
    fn run(&mut self, signals: &mut Signals) -> Result<Outcome> {
        if let Some(remote) = &self.options.push {
            let unreachable = |error| {
                Error::refused(
                    format!("cannot reach {remote}: {error}"),
                    "check `git remote -v` and your credentials",
                )
            };
            let repo = self.loaded.repo.clone();
            let there = remote.clone();
            let timeout = self.loaded.plan.settings.timeout;
            signals
                .guard(move |cancel| Ok(repo.reach(&there, &Deadline::new(timeout, cancel))))?
                .map_err(unreachable)?;
        }
        if let Some(reason) = preflight::low_disk(&self.loaded) {
            return Ok(Outcome::Paused { reason });
        }
        self.recover()?;
        if self.options.sync {
            self.sync(signals)?;
        }
        let requests = self
            .options
            .requests
            .take()
            .map(|requests| requests(&self.loaded));
        let requests = requests.transpose()?.unwrap_or_default();
        let requested: Vec<_> = requests.iter().map(|(unit, _)| *unit).collect();
        self.adopt(&requested, signals)?;
        let outcome = self.run_rounds(requests, signals)?;
        self.push(outcome, signals)
    }

    fn run_rounds(
        &mut self,
        mut requests: Vec<(UnitIx, Request)>,
        signals: &mut Signals,
    ) -> Result<Outcome> {
        let units = &self.loaded.plan.units;
        let requested: Vec<_> = requests
            .iter()
            .map(|(unit, _)| units[*unit].id.clone())
            .collect();
        // `rerun`, `submit` and `revert` start with what they were asked for.
        let mut phase = match self.options.selection {
            Selection::Requested { .. } => Phase::Rest,
            _ => Phase::Reopened,
        };
        let mut has_failed = false;
        loop {
            let round = self.plan_round(phase, &requested, std::mem::take(&mut requests))?;
            let next = round.phase.next();
            phase = match (self.run_round(round, signals)?, next) {
                (RoundEnd::Reopened, _) => Phase::Reopened,
                (RoundEnd::Over(outcome @ (Outcome::Done | Outcome::Failed)), Some(next)) => {
                    has_failed |= outcome == Outcome::Failed;
                    next
                }
                (RoundEnd::Over(Outcome::Done), None) if has_failed => return Ok(Outcome::Failed),
                (RoundEnd::Over(outcome), _) => return Ok(outcome),
            };
            self.reload()?;
        }
    }

    fn plan_round(
        &self,
        earliest: Phase,
        requested: &[UnitId],
        requests: Vec<(UnitIx, Request)>,
    ) -> Result<Round> {
        let Loaded { plan, progress, .. } = &self.loaded;
        let requested = requested.iter().filter_map(|id| plan.find(id.as_str()));
        let mut round = Round {
            phase: Phase::Rest,
            selection: self.options.selection.clone(),
            units: requested.collect(),
            requests,
        };
        let awaited = self.awaited(progress.iter())?;
        if !awaited.is_empty() {
            let selected = round.selection.wanted(plan, progress, &round.units)?;
            let (phase, units) = earliest.first_with_work(&awaited, progress, &selected);
            if phase != Phase::Rest {
                round.phase = phase;
                round.selection = Selection::Requested { and_blocked: false };
                round.units = units;
            }
        }
        Ok(round)
    }

    fn run_round(&mut self, round: Round, signals: &mut Signals) -> Result<RoundEnd> {
        let is_requested = matches!(round.selection, Selection::Requested { .. });
        let selection = round.selection.clone();
        let (mut scheduler, mut unsaved) = self.schedule(round)?;
        let _awake = scheduler.has_work().then(process::keep_awake);
        if scheduler.has_work() {
            let executor = self.executor.clone();
            let tip = self.loaded.target.tip.clone();
            signals.guard(move |_| Ok(executor.connect(&tip)?))?;
        }
        let excused = match self.try_target(&mut scheduler, &mut unsaved.step, signals)? {
            Tried::Holds(excused) => excused,
            Tried::Fails(broken) => {
                if self.loaded.target.held.is_some() {
                    self.save(&scheduler, unsaved)?;
                }
                return self.reopen_more(&broken, signals);
            }
        };
        if scheduler.outcome() == Outcome::Done && !self.agents_may_have_run {
            let is_wanted = |unit: UnitIx| scheduler.spec().units[unit].wanted;
            outdated::refuse_to_report_success(
                &self.loaded.plan,
                &self.loaded.progress,
                is_wanted,
            )?;
        }
        self.save(&scheduler, unsaved)?;
        if excused.checks
            && !is_requested
            && let Some(outcome) = self.wait_for_sync(&scheduler)?
        {
            return Ok(RoundEnd::Over(outcome));
        }
        let has_work = scheduler.has_work();
        if has_work {
            self.tidy_orders(&scheduler, signals)?;
        }
        let outcome = self.drive(&mut scheduler, excused, selection, signals);
        self.loaded.progress = scheduler.all_progress().cloned().collect();
        self.loaded.target.tip = scheduler.target().clone();
        self.tidy_orders(&scheduler, signals)?;
        match outcome? {
            outcome if has_work => self.rejoin(&mut scheduler, outcome, signals),
            outcome => Ok(RoundEnd::Over(outcome)),
        }
    }

    fn save(&mut self, scheduler: &Scheduler, mut unsaved: Unsaved) -> Result<()> {
        self.writer.header.usage += unsaved.lost_usage;
        self.writer
            .step(scheduler, &mut unsaved.step, unsaved.handled)
    }

    fn tidy_orders(&mut self, scheduler: &Scheduler, signals: &mut Signals) -> Result<()> {
        cluster::tidy(
            self.executor.clone(),
            &self.loaded.plan,
            scheduler.all_progress(),
            &mut self.writer,
            signals,
        )
    }

    fn drive(
        &mut self,
        scheduler: &mut Scheduler,
        mut excused: Excused,
        selection: Selection,
        signals: &mut Signals,
    ) -> Result<Outcome> {
        self.place_target(scheduler, &excused)?;
        // Each reopened unit is redone with the others' files in place, so any command may fail until all have
        // landed on the side branch. `rejoin` runs everything before the target moves.
        let is_reopened = |unit: &UnitIx| scheduler.progress(*unit).reopened_by.is_some();
        if scheduler.open_units().filter(is_reopened).count() > 1 {
            excused.units = (0..self.loaded.plan.units.len()).collect();
            excused.checks = true;
        }
        // From here on the matches are fixed.
        let Header { proven, usage, .. } = std::mem::take(&mut self.writer.header);
        self.writer.header = Header {
            proven,
            usage,
            ..self.loaded.header.clone()
        };
        if !scheduler.has_work() {
            return Ok(scheduler.outcome());
        }

        let context = self.context()?;
        let plan = self.loaded.plan.clone();
        let tasks = Tasks {
            repo: self.loaded.repo.clone(),
            links: Links::of(&plan),
            merged_as: HashMap::new(),
            header: self.writer.header.clone(),
            lanes: in_force::lanes(&plan, self.jobs),
            executor: self.executor.clone(),
            earlier_work: reopened::earlier_work(&self.loaded)?,
            excused,
            plan,
        };
        self.agents_may_have_run = true;
        let mut driver = Driver::new(
            &mut self.loaded,
            scheduler,
            &mut self.writer,
            context,
            tasks,
            selection,
        );
        let outcome = driver.run(signals);
        let Driver { proven, tasks, .. } = driver;
        // With a rerun's new commands in the plan, what the gate ran last is not what the plan now asks for.
        if let Some(proven) = proven.filter(|_| tasks.merged_as.is_empty()) {
            let in_force = InForce::new(&tasks.plan, scheduler.all_progress(), &[]);
            self.writer.header.proven = Some(in_force.without(&tasks.excused).proof(&proven));
        }
        self.loaded.header = self.writer.header.clone();
        outcome
    }

    fn push(&mut self, outcome: Outcome, signals: &mut Signals) -> Result<Outcome> {
        let Some(remote) = &self.options.push else {
            return Ok(outcome);
        };
        let repo = &self.loaded.repo;
        let target = &self.loaded.target.branch;
        // What someone else has put on top since has not been through the gate.
        let Some(tip) = self
            .writer
            .header
            .tip
            .clone()
            .filter(|_| outcome != Outcome::Interrupted)
        else {
            return Ok(outcome);
        };
        if let Some(held) = &self.loaded.target.held {
            return self
                .writer
                .note(format!("{held} has not moved, and was not pushed"))
                .map(|()| outcome);
        }
        self.writer.event(Event::Pushing {
            remote: remote.clone(),
        })?;
        let repo = repo.clone();
        let there = remote.clone();
        let branch = target.reference();
        let timeout = self.loaded.plan.settings.timeout;
        let push =
            move |cancel: &_| Ok(repo.push(&there, &tip, &branch, &Deadline::new(timeout, cancel)));
        match signals.guard(push)? {
            Ok(()) => self
                .writer
                .note(format!("pushed {target} to {remote}"))
                .map(|()| outcome),
            Err(error) => Ok(Outcome::Paused {
                reason: format!("{target} was not pushed to {remote}: {error}"),
            }),
        }
    }

    /// Opened only when needed, so that a run with nothing to do is over at once.
    fn context(&mut self) -> Result<Arc<StageContext>> {
        let Loaded {
            repo, plan, dirs, ..
        } = &self.loaded;
        let tip = &self.loaded.target.tip;
        let context = self.context.take().map_or_else(
            || context::open(repo, &plan.settings, dirs, tip, self.jobs),
            Ok,
        )?;
        Ok(self.context.insert(context).clone())
    }
}
