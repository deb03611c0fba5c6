//! The loop: wait for something to happen, step the scheduler, journal the step, start its effects.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::effects::{Report, Task, Tasks};
use super::ledger::Ledger;
use super::signals::Signals;
use super::{Loaded, Result, surroundings};
use crate::engine::Hosts;
use crate::git::Moved;
use crate::model::{
    AgentName, Cancel, CommitId, Event, Outcome, Stage, StageEnded, StageResult, UnitId, Usage,
};
use crate::schedule::{Effect, Ending, GateEnding, Halt, Input, Landing, Request, Scheduler, Start, UnitIx};
use crate::stages::{self, Desk, Side, Workshop};

/// How often the loop looks for requests, a moved target and a full disk.
const LOOK_AROUND: Duration = Duration::from_millis(200);

pub(super) struct Driver<'a, 'l> {
    pub loaded: &'a Loaded,
    pub scheduler: &'a mut Scheduler,
    pub ledger: &'a mut Ledger<'l>,
    shop: Arc<Workshop>,
    tasks: Tasks,
    running: JoinSet<Done>,
    /// By unit; the gate's is under none.
    cancels: HashMap<Option<UnitIx>, Cancel>,
    inputs: VecDeque<Pending>,
    wake: Option<Timestamp>,
    /// What each running agent last did, and whether the journal has yet to hear of it.
    activity: Arc<Mutex<(BTreeMap<UnitId, String>, bool)>>,
    /// The last commit on which everything in force passed.
    pub proven: CommitId,
}

/// An input, with what must be saved or handed on in the same step.
struct Pending {
    input: Input,
    events: Vec<Event>,
    handled_request: Option<i64>,
    desk: Option<(UnitIx, Desk)>,
}

struct Done {
    desk: Desk,
    took: Duration,
    /// Why the stage came to nothing, if the fault is the machine's.
    fault: Option<String>,
    what: What,
}

enum What {
    Stage { unit: UnitIx, stage: Stage, agent: Option<AgentName>, report: Box<Report> },
    Gate(Option<GateEnding>),
}

impl<'a, 'l> Driver<'a, 'l> {
    pub fn new(
        loaded: &'a Loaded,
        scheduler: &'a mut Scheduler,
        ledger: &'a mut Ledger<'l>,
        shop: Arc<Workshop>,
        lanes: usize,
        hosts: Option<Arc<Hosts>>,
    ) -> Self {
        Self {
            tasks: Tasks { plan: loaded.plan.clone(), bases: loaded.header.bases.clone(), lanes, hosts },
            running: JoinSet::new(),
            cancels: HashMap::new(),
            inputs: VecDeque::from([Input::Tick.into()]),
            wake: None,
            activity: Arc::default(),
            proven: loaded.tip.clone(),
            loaded,
            scheduler,
            ledger,
            shop,
        }
    }

    pub async fn run(&mut self, signals: &mut Signals) -> Result<Outcome> {
        let outcome = self.until_the_end(signals).await;
        // If the journal failed, the workers are stopped so that their edits get under a ref.
        self.cancels.values().for_each(Cancel::cancel);
        while signals.stops < 2 && !self.running.is_empty() {
            tokio::select! {
                _ = self.running.join_next() => {}
                () = signals.next() => {}
            }
        }
        outcome
    }

    async fn until_the_end(&mut self, signals: &mut Signals) -> Result<Outcome> {
        let mut look_around = tokio::time::interval(LOOK_AROUND);
        look_around.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        self.heed(signals);
        loop {
            while let Some(pending) = self.inputs.pop_front() {
                if let Some(outcome) = self.step(pending)?.filter(|_| self.inputs.is_empty()) {
                    return Ok(outcome);
                }
            }
            // Worked out anew on each round, since tokio's clock stands still while the machine sleeps.
            let wait = self
                .wake
                .map(|wake| Duration::try_from(wake.duration_since(Timestamp::now())).unwrap_or_default());
            tokio::select! {
                biased;
                () = signals.next() => self.heed(signals),
                _ = look_around.tick() => self.look_around()?,
                Some(done) = self.running.join_next() => self.take(done.map_err(std::io::Error::other)?),
                () = tokio::time::sleep(wait.unwrap_or_default()), if wait.is_some() => self.inputs.push_back(Input::Tick.into()),
            }
            if signals.stops >= 2 {
                return Ok(Outcome::Interrupted);
            }
        }
    }

    fn step(
        &mut self,
        Pending { input, events, handled_request, mut desk }: Pending,
    ) -> Result<Option<Outcome>> {
        let mut step = self.scheduler.step(Timestamp::now(), input);
        for event in &step.events {
            if let Event::Flaky { command } = event {
                self.shop.note_flaky(command);
            }
        }
        step.events.splice(0..0, events);
        self.ledger.step(self.scheduler, &mut step, handled_request)?;
        self.wake = step.wake;
        for effect in step.effects {
            match effect {
                Effect::Start(unit, start) => {
                    let desk = desk.take_if(|(owner, _)| *owner == unit).map(|(_, desk)| desk);
                    self.start_stage(unit, start, desk);
                }
                Effect::Gate(order) => {
                    let task = self.tasks.gate(self.scheduler, order);
                    self.spawn(None, None, task, What::Gate);
                }
                Effect::Stop(unit) => self.cancels.get(&Some(unit)).into_iter().for_each(Cancel::cancel),
                Effect::StopGate => self.cancels.get(&None).into_iter().for_each(Cancel::cancel),
                Effect::Land { from, to } => self.land(&from, to),
            }
        }
        Ok(step.outcome)
    }

    fn start_stage(&mut self, unit: UnitIx, start: Start, desk: Option<Desk>) {
        let (stage, agent) = match &start {
            Start::Work { agent, .. } => (Stage::Work, Some(agent.clone())),
            Start::Replay { .. } => (Stage::Work, None),
            Start::Check { .. } => (Stage::Check, None),
            Start::Review { agent, .. } => (Stage::Review, Some(agent.clone())),
        };
        let task = self.tasks.stage(self.scheduler, unit, start);
        self.spawn(Some(unit), desk, task, move |report| What::Stage {
            unit,
            stage,
            agent,
            report: Box::new(report.unwrap_or(Ending::Stopped.into())),
        });
    }

    fn spawn<T: 'static>(
        &mut self,
        unit: Option<UnitIx>,
        desk: Option<Desk>,
        task: Task<T>,
        what: impl FnOnce(Option<T>) -> What + Send + 'static,
    ) {
        let cancel = Cancel::default();
        self.cancels.insert(unit, cancel.clone());
        let mut desk = match desk {
            Some(desk) => desk.hand_over(cancel),
            None => {
                Desk::new(self.shop.clone(), if unit.is_some() { Side::Workers } else { Side::Gate }, cancel)
            }
        };
        let (id, activity) = (unit.map(|unit| self.scheduler.id(unit).clone()), self.activity.clone());
        self.running.spawn_blocking(move || {
            let on_activity = |text: &str| {
                let (all, changed) = &mut *activity.lock();
                all.extend(id.clone().map(|id| (id, text.to_owned())));
                *changed = true;
            };
            let started = Instant::now();
            let (result, fault) = match catch_unwind(AssertUnwindSafe(|| task(&mut desk, &on_activity))) {
                Ok(Ok(result)) => (Some(result), None),
                Ok(Err(stages::Error::Cancelled)) => (None, None),
                Ok(Err(error)) => (None, Some(error.to_string())),
                Err(_) => (None, Some("fanout has hit a bug; please report the message above".to_owned())),
            };
            Done { desk, took: started.elapsed(), fault, what: what(result) }
        });
    }

    fn take(&mut self, Done { mut desk, took, mut fault, what }: Done) {
        let mut events: Vec<_> = desk.flaky.drain(..).map(|command| Event::Flaky { command }).collect();
        // A failure on a full disk says nothing about the unit.
        let mut unless_disk_is_full = |failed: bool| {
            fault = (failed || fault.is_some())
                .then(|| surroundings::low_disk(self.loaded))
                .flatten()
                .or(fault.take());
            fault.is_none()
        };
        let pending = match what {
            What::Gate(ending) => {
                let ending =
                    ending.filter(|ending| unless_disk_is_full(matches!(ending, GateEnding::Failed(_))));
                Pending { events, ..Input::GateEnded(ending.unwrap_or(GateEnding::Stopped)).into() }
            }
            What::Stage { unit, stage, agent, report } => {
                let Report { mut ending, change, usage, lessons, host } = *report;
                if !unless_disk_is_full(matches!(ending, Ending::Failed(_) | Ending::NoVerdict(_))) {
                    ending = Ending::Stopped;
                }
                let was_cut_off = agent.is_some() && fault.is_some() && !desk.child_time.is_zero();
                let (result, reason) = judgement(&ending);
                let millis = |time: Duration| u64::try_from(time.as_millis()).unwrap_or(u64::MAX);
                let id = self.scheduler.id(unit).clone();
                let (all, changed) = &mut *self.activity.lock();
                *changed |= all.remove(&id).is_some();
                events.push(Event::StageEnded(StageEnded {
                    unit: id,
                    r#try: self.scheduler.progress(unit).tries,
                    host,
                    millis: millis(took),
                    child_millis: millis(desk.child_time),
                    change: change.clone(),
                    reason: fault.clone().or(reason),
                    stage,
                    agent,
                    result,
                    usage,
                    lessons,
                }));
                let usage = usage.unwrap_or(if was_cut_off { Usage::UNKNOWN } else { Usage::default() });
                self.ledger.header.usage += usage;
                Pending {
                    events,
                    desk: Some((unit, desk)),
                    ..Input::Ended { unit, ending, change, usage }.into()
                }
            }
        };
        self.inputs.extend(fault.map(|fault| Input::Halt(Halt::Freeze, fault).into()));
        // So that whatever starts next starts on the target as it is.
        self.look_at_target();
        self.inputs.push_back(pending);
    }

    fn land(&mut self, from: &CommitId, to: CommitId) {
        let Loaded { repo, target, .. } = self.loaded;
        let trouble = match if *from == to { Ok(Moved::Done) } else { repo.advance(target, Some(from), &to) }
        {
            Ok(Moved::Done) => None,
            Ok(Moved::Raced(now)) => Some(self.target_is_at(now)),
            Err(error) => Some(Input::Halt(Halt::Freeze, format!("{target} cannot move: {error}"))),
        };
        // A halt changes nothing that the answer needs, and coming first it keeps the same gate from starting again.
        self.inputs.push_front(
            Input::Landed(if trouble.is_none() { Landing::Done } else { Landing::Missed }).into(),
        );
        match trouble {
            Some(trouble) => self.inputs.push_front(trouble.into()),
            None => (self.ledger.header.tip, self.proven) = (Some(to.clone()), to),
        }
    }

    /// What to tell the scheduler when someone else has moved the target.
    fn target_is_at(&self, now: Option<CommitId>) -> Input {
        let Loaded { repo, target, .. } = self.loaded;
        match now.filter(|now| repo.contains(now, self.scheduler.target()).unwrap_or(false)) {
            Some(now) => Input::TargetMoved(now),
            None => Input::Halt(Halt::Freeze, format!("someone rewound or deleted {target} during the run")),
        }
    }

    fn heed(&mut self, signals: &Signals) {
        if signals.stops > 0 {
            self.inputs.push_front(Input::Halt(Halt::Interrupt, "interrupted".to_owned()).into());
        }
        if signals.terminal_closed {
            self.inputs.push_back(Input::NobodyWatches.into());
        }
    }

    fn look_at_target(&mut self) {
        let Loaded { repo, target, .. } = self.loaded;
        if let Some(now) = repo.tip(target).ok().filter(|now| now.as_ref() != Some(self.scheduler.target())) {
            self.inputs.push_back(self.target_is_at(now).into());
        }
    }

    fn look_around(&mut self) -> Result<()> {
        let plan = &self.loaded.plan;
        self.inputs
            .extend(surroundings::low_disk(self.loaded).map(|low| Input::Halt(Halt::Freeze, low).into()));
        self.look_at_target();
        for (seq, id, request) in self.ledger.journal.requests::<Request>()? {
            let input = plan.find(id.as_str()).map_or(Input::Tick, |unit| Input::Request(unit, request));
            self.inputs.push_back(Pending { handled_request: Some(seq), ..input.into() });
        }
        let notes = self.tasks.hosts.iter().flat_map(|hosts| hosts.take_notes());
        let events = notes.map(|text| Event::Note { text }).collect();
        self.inputs.push_back(Pending { events, ..Input::Tick.into() });
        let activity = {
            let (all, changed) = &mut *self.activity.lock();
            std::mem::take(changed).then(|| all.clone())
        };
        activity.map_or(Ok(()), |all| self.ledger.write(Vec::new(), |writes| writes.activity(&all)))
    }
}

fn judgement(ending: &Ending) -> (StageResult, Option<String>) {
    match ending {
        Ending::Passed => (StageResult::Passed, None),
        Ending::Failed(failure) => (StageResult::Failed, Some(failure.to_string())),
        Ending::Provider(fault) => (StageResult::Void, Some(fault.to_string())),
        Ending::NoVerdict(why) => (StageResult::Void, Some(why.clone())),
        Ending::NoBase => (StageResult::Void, Some("its dependencies do not apply together yet".to_owned())),
        Ending::Stopped => (StageResult::Void, None),
    }
}

impl From<Input> for Pending {
    fn from(input: Input) -> Self {
        Self { input, events: Vec::new(), handled_request: None, desk: None }
    }
}
