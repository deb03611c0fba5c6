//! One `fanout run`, from taking the lock to pushing the target.

use std::sync::Arc;

use jiff::Timestamp;

use super::cast::{self, Cast};
use super::checks::{self, InForce};
use super::driver::Driver;
use super::ledger::Ledger;
use super::signals::Signals;
use super::sync::{self, Trial};
use super::{Error, Loaded, Located, Result, Selection, cluster, control, dirs, surroundings, workshop};
use crate::engine::Hosts;
use crate::journal::RunLock;
use crate::model::{Event, Outcome, Record, Reviewer, SandboxMode, State, Usage};
use crate::process;
use crate::schedule::{Request, Scheduler, Step, UnitIx};
use crate::stages::{self, Salvaged, Workshop};

#[derive(Default)]
pub struct Options {
    pub jobs: Option<usize>,
    pub selection: Selection,
    pub requests: Option<Requests>,
    pub speculate: bool,
    pub sync: bool,
    pub push: Option<String>,
    /// Whether someone is there to wait for.
    pub attended: bool,
}

/// Says what to rerun or submit, once the run has the lock and knows where the units stand.
pub type Requests = Box<dyn FnOnce(&Loaded) -> Result<Vec<(UnitIx, Request)>>>;

pub struct Finished {
    /// With the progress and header as the run left them.
    pub loaded: Loaded,
    pub outcome: Outcome,
}

/// An error means that no agent was started.
pub fn run(located: Located, options: Options, observe: &mut dyn FnMut(&Record)) -> Result<Finished> {
    if process::nested() {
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
    let mut loaded = located.load()?;
    dirs::note_last_run(&loaded.repo, &loaded.plan.settings.path)?;
    let ledger = Ledger::open(&mut loaded, observe)?;
    let jobs = options.jobs.unwrap_or(loaded.plan.settings.jobs);
    let hosts = cluster::hosts(&loaded, &ledger.journal)?;
    let mut session =
        Session { loaded, options, jobs, ledger, hosts, shop: None, agents_may_have_run: false };

    let outcome = match Signals::around(async |signals| session.run(signals).await) {
        Ok(outcome) => outcome,
        Err(Error::Stage(stages::Error::Cancelled)) => Outcome::Interrupted,
        Err(error) if session.agents_may_have_run => Outcome::Paused { reason: error.to_string() },
        Err(error) => {
            let _ = session
                .ledger
                .event(Event::RunEnded { outcome: Outcome::Refused { reason: error.to_string() } });
            return Err(error);
        }
    };
    let Session { mut loaded, mut ledger, .. } = session;
    let ended = Event::RunEnded { outcome: outcome.clone() };
    if ledger.write(vec![ended.clone()], |writes| writes.activity([])).is_err() {
        ledger.announce(ended);
    }
    loaded.header = ledger.header;
    Ok(Finished { loaded, outcome })
}

struct Session<'a> {
    loaded: Loaded,
    options: Options,
    jobs: usize,
    ledger: Ledger<'a>,
    hosts: Option<Arc<Hosts>>,
    shop: Option<Arc<Workshop>>,
    agents_may_have_run: bool,
}

/// What edits and requests have changed. A run that is refused leaves it unsaved.
struct Unsaved {
    step: Step,
    handled: Option<i64>,
}

impl Session<'_> {
    async fn run(&mut self, signals: &mut Signals) -> Result<Outcome> {
        if let Some(remote) = &self.options.push {
            let unreachable = |error| {
                Error::refused(
                    format!("cannot reach {remote}: {error}"),
                    "check `git remote -v` and your credentials",
                )
            };
            let (repo, there) = (self.loaded.repo.clone(), remote.clone());
            signals.guard(move |_| Ok(repo.reach(&there))).await?.map_err(unreachable)?;
        }
        if let Some(reason) = surroundings::low_disk(&self.loaded) {
            return Ok(Outcome::Paused { reason });
        }
        self.recover()?;
        if self.options.sync {
            let (shop, lanes) = (self.shop()?, checks::lanes(&self.loaded.plan, self.jobs));
            if let Some(reason) =
                sync::sync(&mut self.loaded, &shop, lanes, &mut self.ledger, signals).await?
            {
                return Ok(Outcome::Paused { reason });
            }
            self.loaded = Located::at(self.loaded.repo.clone(), &self.loaded.plan.settings.path)?.load()?;
            self.ledger.agree_with(&mut self.loaded)?;
        }
        let (mut scheduler, Unsaved { mut step, handled }) = self.schedule()?;
        let _awake = scheduler.has_work().then(process::keep_awake);
        if let Some(hosts) = self.hosts.clone().filter(|_| scheduler.has_work()) {
            let tip = self.loaded.tip.clone();
            signals.guard(move |_| Ok(hosts.connect(&tip)?)).await?;
        }
        self.try_target(&mut scheduler, &mut step, signals).await?;
        self.ledger.step(&scheduler, &mut step, handled)?;
        if scheduler.has_work() {
            self.tidy_orders(&scheduler, signals).await?;
        }
        let outcome = self.drive(&mut scheduler, signals).await;
        self.tidy_orders(&scheduler, signals).await?;
        (self.loaded.progress, self.loaded.tip) =
            (scheduler.all_progress().cloned().collect(), scheduler.target().clone());
        self.push(outcome?, signals).await
    }

    async fn tidy_orders(&mut self, scheduler: &Scheduler, signals: &mut Signals) -> Result<()> {
        let Some(hosts) = self.hosts.clone() else { return Ok(()) };
        cluster::tidy(hosts, &self.loaded.plan, scheduler.all_progress(), &mut self.ledger, signals).await
    }

    /// Clears up after a run that died.
    fn recover(&mut self) -> Result<()> {
        let Loaded { repo, plan, dirs, progress, .. } = &mut self.loaded;
        for (unit, _) in plan.units.iter().zip(&*progress).filter(|(_, unit)| unit.state == State::Working) {
            // A host has gone on with it, and will say what it cost.
            if !self.hosts.as_ref().is_some_and(|hosts| hosts.has_order(&unit.id)) {
                self.ledger.header.usage += Usage::UNKNOWN;
            }
        }
        for salvaged in stages::salvage(repo, &plan.settings.name, &dirs.pools)? {
            if let Salvaged::Committed(id, change) = &salvaged
                && let Some(unit) = plan.find(id.as_str()).filter(|&unit| !progress[unit].state.is_done())
            {
                progress[unit].previous = Some(change.clone());
                self.ledger.write(Vec::new(), |writes| writes.unit(id, Some(unit), &progress[unit]))?;
            }
            self.ledger.note(salvaged.to_string())?;
        }
        Ok(())
    }

    fn schedule(&mut self) -> Result<(Scheduler, Unsaved)> {
        let requests = self
            .options
            .requests
            .take()
            .map(|requests| requests(&self.loaded))
            .transpose()?
            .unwrap_or_default();
        let Loaded { plan, progress, tip, .. } = &self.loaded;
        let requested: Vec<_> = requests.iter().map(|(unit, _)| *unit).collect();
        let mut spec =
            cast::spec(plan, &self.options.selection.wanted(plan, progress, &requested)?, self.jobs);
        (spec.speculate, spec.wait_for_people) = (self.options.speculate, self.options.attended);
        if progress.iter().filter(|unit| !unit.state.is_done()).count() + requests.len() > self.jobs {
            cast::weigh(&mut spec, plan, &self.ledger.journal)?;
        }
        let (left, handled) = control::left_requests(plan, &self.ledger.journal)?;
        let mut scheduler =
            Scheduler::new(spec, progress.clone(), tip.clone(), self.ledger.header.usage, Timestamp::now());
        let step = scheduler.prepare(left.into_iter().chain(requests));

        let cast = Cast::of(scheduler.spec(), scheduler.all_progress());
        cast.preflight(plan)?;
        let notes = surroundings::inspect(&self.loaded, &scheduler.open_units().collect::<Vec<_>>())?;
        let sandbox = if scheduler.has_work() { self.shop()?.sandbox.mode() } else { SandboxMode::Auto };
        let reviewer = |reviewer: Reviewer| match reviewer {
            Reviewer::Agent(name) => name.to_string(),
            Reviewer::Human => "human".to_owned(),
        };
        let started = Event::RunStarted {
            plan: self.loaded.plan.settings.name.clone(),
            target: self.loaded.target.to_string(),
            units: scheduler.open_units().count(),
            jobs: self.jobs,
            workers: cast.workers,
            reviewers: cast.reviewers.into_iter().map(reviewer).collect(),
            sandbox,
        };
        let events = [started].into_iter().chain(notes.into_iter().map(|text| Event::Note { text }));
        self.ledger.write(events.collect(), |_| Ok(()))?;
        Ok((scheduler, Unsaved { step, handled }))
    }

    /// Fails unless all that is in force holds on the target.
    async fn try_target(
        &mut self,
        scheduler: &mut Scheduler,
        step: &mut Step,
        signals: &mut Signals,
    ) -> Result<()> {
        let (plan, tip) = (self.loaded.plan.clone(), self.loaded.tip.clone());
        loop {
            let in_force = InForce::new(&plan, scheduler.all_progress(), &[]);
            let proof = Some(in_force.proof(&tip));
            if !scheduler.has_work() && self.ledger.header.proven == proof {
                return Ok(());
            }
            let needs_worker =
                |&unit: &UnitIx| self.hosts.is_none() && scheduler.progress(unit).candidate.is_none();
            let (units, lanes) =
                (scheduler.open_units().filter(needs_worker).count(), checks::lanes(&plan, self.jobs));
            let trial =
                Trial { commit: tip.clone(), checks: in_force.all(), lanes, workers: self.jobs, units };
            let broken = trial.run(&self.shop()?, &mut self.ledger, signals).await?;
            // A merged unit that is being redone may well fail. That is often why.
            let owners = broken.iter().filter_map(|broken| plan.find(broken.chain.owner.as_ref()?.as_str()));
            let lapsed: Vec<_> = owners.filter(|&unit| !scheduler.progress(unit).state.is_done()).collect();
            if lapsed.is_empty() {
                sync::refuse_a_red_target(&self.loaded, &broken)?;
                self.ledger.header.proven = proof;
                return Ok(());
            }
            lapsed.into_iter().for_each(|unit| scheduler.lapse(unit, step));
        }
    }

    async fn drive(&mut self, scheduler: &mut Scheduler, signals: &mut Signals) -> Result<Outcome> {
        let (plan, tip) = (self.loaded.plan.clone(), self.loaded.tip.clone());
        let lanes = checks::lanes(&plan, self.jobs);
        if let Some(reason) = sync::move_target(&mut self.loaded, &tip)? {
            return Ok(Outcome::Paused { reason });
        }
        self.ledger.header.bases = self.loaded.header.bases.clone();
        if !scheduler.has_work() {
            return Ok(scheduler.outcome());
        }

        let shop = self.shop()?;
        self.agents_may_have_run = true;
        let mut driver =
            Driver::new(&self.loaded, scheduler, &mut self.ledger, shop, lanes, self.hosts.clone());
        let outcome = driver.run(signals).await;
        let proven = driver.proven;
        self.ledger.header.proven = Some(InForce::new(&plan, scheduler.all_progress(), &[]).proof(&proven));
        outcome
    }

    async fn push(&mut self, outcome: Outcome, signals: &mut Signals) -> Result<Outcome> {
        let (Loaded { repo, target, .. }, Some(remote)) = (&self.loaded, &self.options.push) else {
            return Ok(outcome);
        };
        // What someone else has put on top since has not been through the gate.
        let Some(tip) = self.ledger.header.tip.clone().filter(|_| outcome != Outcome::Interrupted) else {
            return Ok(outcome);
        };
        self.ledger.event(Event::Pushing { remote: remote.clone() })?;
        let (repo, there, branch) = (repo.clone(), remote.clone(), target.reference());
        match signals.guard(move |_| Ok(repo.push(&there, &tip, &branch))).await? {
            Ok(()) => self.ledger.note(format!("pushed {target} to {remote}")).map(|()| outcome),
            Err(error) => {
                Ok(Outcome::Paused { reason: format!("{target} was not pushed to {remote}: {error}") })
            }
        }
    }

    /// Opened only when needed, so that a run with nothing to do is over at once.
    fn shop(&mut self) -> Result<Arc<Workshop>> {
        let Loaded { repo, plan, dirs, tip, .. } = &self.loaded;
        let shop = self
            .shop
            .take()
            .map_or_else(|| workshop::open(repo, &plan.settings, dirs, tip, self.jobs), Ok)?;
        Ok(self.shop.insert(shop).clone())
    }
}
