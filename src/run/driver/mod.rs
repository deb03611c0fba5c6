//! The loop: wait for something to happen, step the scheduler, journal the step, start its effects.

mod steering;
mod target;
mod threads;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::effects::Tasks;
use super::plan_edits::Watcher;
use super::preflight;
use crate::model::{Cancel, CommitId, Event, Outcome, UnitId};
use crate::schedule::{Effect, Halt, Input, Scheduler, UnitIx};
use crate::stages::{self, StageContext};
use crate::state::journal_writer::JournalWriter;
use crate::state::signals::{Received, Signals};
use crate::state::{Loaded, Result, Selection};
use crate::workspace::Workspace;
use threads::{Done, What};

/// How often the loop looks for requests, a moved target and a full disk.
const LOOK_AROUND: Duration = Duration::from_millis(200);

pub(super) struct Driver<'a, 'l> {
    pub loaded: &'a mut Loaded,
    pub scheduler: &'a mut Scheduler,
    pub writer: &'a mut JournalWriter<'l>,
    context: Arc<StageContext>,
    pub tasks: Tasks,
    selection: Selection,
    watcher: Watcher,
    /// Requests that are carried out once the plan has been read again.
    awaiting_plan: Vec<steering::Asked>,
    /// The units of which the user was last told that they keep their old text.
    frozen: Vec<UnitId>,
    running: JoinSet<Done>,
    /// By unit; the gate's is under none.
    cancels: HashMap<Option<UnitId>, Cancel>,
    inputs: VecDeque<Pending>,
    wake: Option<Timestamp>,
    /// What each running agent last did, and whether the journal has yet to hear of it.
    activity: Arc<Mutex<(BTreeMap<UnitId, String>, bool)>>,
    /// The last commit on which everything in force passed, if units have landed.
    pub proven: Option<CommitId>,
}

/// An input, with what must be saved or handed on in the same step.
struct Pending {
    input: Input,
    events: Vec<Event>,
    handled_request: Option<i64>,
    workspace: Option<(UnitIx, Workspace)>,
}

impl<'a, 'l> Driver<'a, 'l> {
    pub fn new(
        loaded: &'a mut Loaded,
        scheduler: &'a mut Scheduler,
        writer: &'a mut JournalWriter<'l>,
        context: Arc<StageContext>,
        tasks: Tasks,
        selection: Selection,
    ) -> Self {
        Self {
            selection,
            watcher: Watcher::new(loaded),
            awaiting_plan: Vec::new(),
            frozen: Vec::new(),
            tasks,
            running: JoinSet::new(),
            cancels: HashMap::new(),
            inputs: VecDeque::from([Input::Tick.into()]),
            wake: None,
            activity: Arc::default(),
            proven: None,
            loaded,
            scheduler,
            writer,
            context,
        }
    }

    pub fn run(&mut self, signals: &mut Signals) -> Result<Outcome> {
        signals.block_on(async |received| self.run_and_clean_up(received).await)
    }

    async fn run_and_clean_up(&mut self, signals: &mut Received) -> Result<Outcome> {
        let outcome = self.until_the_end(signals).await;
        // If the journal failed, the workers are stopped so that their edits get under a ref.
        self.cancels.values().for_each(Cancel::cancel);
        while signals.stops < 2 && !self.running.is_empty() {
            tokio::select! {
                _ = self.running.join_next() => {}
                () = signals.next() => {}
            }
        }
        if self.running.is_empty() {
            stages::release_pins(&self.context.repo, &self.context.settings.plan)?;
        }
        let notes = &self.context.notes;
        for text in notes
            .take()
            .into_iter()
            .chain(notes.command_times())
            .filter(|_| outcome.is_ok())
        {
            self.writer.note(text)?;
        }
        outcome
    }

    async fn until_the_end(&mut self, signals: &mut Received) -> Result<Outcome> {
        let mut look_around = tokio::time::interval(LOOK_AROUND);
        look_around.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        self.heed(signals);
        loop {
            while let Some(pending) = self.inputs.pop_front() {
                let Some(outcome) = self.step(pending)?.filter(|_| self.inputs.is_empty()) else {
                    continue;
                };
                if outcome != Outcome::Interrupted {
                    self.take_requests_and_edits(true)?;
                }
                if self.inputs.is_empty() {
                    return Ok(outcome);
                }
            }
            // Worked out anew on each round, since tokio's clock stands still while the machine sleeps.
            let wait = self.wake.map(|wake| {
                Duration::try_from(wake.duration_since(Timestamp::now())).unwrap_or_default()
            });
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
        Pending {
            input,
            events,
            handled_request,
            mut workspace,
        }: Pending,
    ) -> Result<Option<Outcome>> {
        let mut step = self.scheduler.step(Timestamp::now(), input);
        step.events.splice(0..0, events);
        self.writer
            .step(self.scheduler, &mut step, handled_request)?;
        self.wake = step.wake;
        for effect in step.effects {
            match effect {
                Effect::Start(unit, start) => {
                    let workspace = workspace
                        .take_if(|(owner, _)| *owner == unit)
                        .map(|(_, workspace)| workspace);
                    self.start_stage(unit, start, workspace);
                }
                Effect::Gate(order) => {
                    let task = self.tasks.gate(self.scheduler, order);
                    self.spawn(None, None, task, What::Gate);
                }
                Effect::Stop(unit) => self
                    .cancels
                    .get(&Some(self.scheduler.id(unit).clone()))
                    .into_iter()
                    .for_each(Cancel::cancel),
                Effect::StopGate => self.cancels.get(&None).into_iter().for_each(Cancel::cancel),
                Effect::Land { from, to } => self.land(&from, to),
            }
        }
        Ok(step.outcome)
    }

    fn heed(&mut self, signals: &Received) {
        if signals.stops > 0 {
            self.inputs
                .push_front(Input::Halt(Halt::Interrupt, "interrupted".to_owned()).into());
        }
        if signals.terminal_closed {
            self.inputs.push_back(Input::NobodyWatches.into());
        }
    }

    fn look_around(&mut self) -> Result<()> {
        self.take_requests_and_edits(false)?;
        self.inputs.extend(
            preflight::low_disk(self.loaded).map(|low| Input::Halt(Halt::Freeze, low).into()),
        );
        self.look_at_target();
        let notes = self.tasks.executor.take_notes().into_iter();
        let notes = notes.chain(self.context.notes.take());
        let events = notes.map(|text| Event::Note { text }).collect();
        self.inputs.push_back(Pending {
            events,
            ..Input::Tick.into()
        });
        let activity = {
            let (all, changed) = &mut *self.activity.lock();
            std::mem::take(changed).then(|| all.clone())
        };
        activity.map_or(Ok(()), |all| {
            self.writer
                .write(Vec::new(), |writes| writes.activity(&all))
        })
    }
}

impl From<Input> for Pending {
    fn from(input: Input) -> Self {
        Self {
            input,
            events: Vec::new(),
            handled_request: None,
            workspace: None,
        }
    }
}
