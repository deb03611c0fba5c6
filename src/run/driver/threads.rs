//! Starts stages on threads, and turns their ends into inputs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use super::{Driver, Pending};
use crate::model::{
    AgentName, Cancel, Event, GateEnding, Stage, StageEnded, StageResult, UnitId, Usage, millis,
};
use crate::run::effects::{Report, Task};
use crate::run::preflight;
use crate::schedule::{Halt, Input, StageEnding, Start, UnitIx};
use crate::stages;
use crate::workspace::Workspace;

pub(super) struct Done {
    workspace: Workspace,
    took: Duration,
    /// Why the stage came to nothing, if the fault is the machine's.
    fault: Option<String>,
    what: What,
}

pub(super) enum What {
    Stage {
        /// Not its position, which an edit to the plan may change meanwhile.
        id: UnitId,
        stage: Stage,
        agent: Option<AgentName>,
        report: Box<Report>,
    },
    Gate(Option<GateEnding>),
}

impl Driver<'_, '_> {
    pub(super) fn start_stage(&mut self, unit: UnitIx, start: Start, workspace: Option<Workspace>) {
        let (stage, agent) = match &start {
            Start::Work { agent, .. } => (Stage::Work, Some(agent.clone())),
            Start::Replay { .. } => (Stage::Work, None),
            Start::Check { .. } => (Stage::Check, None),
            Start::Review { agent, .. } => (Stage::Review, Some(agent.clone())),
        };
        let task = self.tasks.stage(self.scheduler, unit, start);
        let id = self.scheduler.id(unit).clone();
        self.spawn(Some(id.clone()), workspace, task, move |report| {
            What::Stage {
                id,
                stage,
                agent,
                report: Box::new(report.unwrap_or(StageEnding::Stopped.into())),
            }
        });
    }

    pub(super) fn spawn<T: 'static>(
        &mut self,
        id: Option<UnitId>,
        workspace: Option<Workspace>,
        task: Task<T>,
        what: impl FnOnce(Option<T>) -> What + Send + 'static,
    ) {
        let cancel = Cancel::default();
        self.cancels.insert(id.clone(), cancel.clone());
        let mut workspace = match workspace {
            Some(workspace) => workspace.hand_over(cancel),
            None => Workspace::new(self.context.clone(), cancel),
        };
        let activity = self.activity.clone();
        self.running.spawn_blocking(move || {
            let on_activity = |text: &str| {
                let (all, changed) = &mut *activity.lock();
                all.extend(id.clone().map(|id| (id, text.to_owned())));
                *changed = true;
            };
            let started = Instant::now();
            let (result, fault) =
                match catch_unwind(AssertUnwindSafe(|| task(&mut workspace, &on_activity))) {
                    Ok(Ok(result)) => (Some(result), None),
                    Ok(Err(stages::Error::Cancelled)) => (None, None),
                    Ok(Err(error)) => (None, Some(error.to_string())),
                    Err(_) => (
                        None,
                        Some("fanout has hit a bug; please report the message above".to_owned()),
                    ),
                };
            Done {
                workspace,
                took: started.elapsed(),
                fault,
                what: what(result),
            }
        });
    }

    pub(super) fn take(
        &mut self,
        Done {
            mut workspace,
            took,
            mut fault,
            what,
        }: Done,
    ) {
        let mut events: Vec<_> = workspace
            .flaky
            .drain(..)
            .map(|command| Event::Flaky { command })
            .collect();
        // A failure on a full disk says nothing about the unit.
        let mut unless_disk_is_full = |failed: bool| {
            fault = (failed || fault.is_some())
                .then(|| preflight::low_disk(self.loaded))
                .flatten()
                .or(fault.take());
            fault.is_none()
        };
        let pending = match what {
            What::Gate(ending) => {
                let ending = ending
                    .filter(|ending| unless_disk_is_full(matches!(ending, GateEnding::Failed(_))));
                Pending {
                    events,
                    ..Input::GateEnded(ending.unwrap_or(GateEnding::Stopped)).into()
                }
            }
            What::Stage {
                id,
                stage,
                agent,
                report,
            } => {
                // An edit never drops a unit that is running.
                let Some(unit) = self.loaded.plan.find(id.as_str()) else {
                    return;
                };
                let Report {
                    mut ending,
                    change,
                    usage,
                    lessons,
                    skills,
                    summary,
                    out_of_scope,
                    host,
                } = *report;
                if !unless_disk_is_full(matches!(
                    ending,
                    StageEnding::Failed(_) | StageEnding::NoVerdict(_)
                )) {
                    ending = StageEnding::Stopped;
                }
                let was_cut_off =
                    agent.is_some() && fault.is_some() && !workspace.child_time.is_zero();
                let (result, reason) = judgement(&ending);
                let (all, changed) = &mut *self.activity.lock();
                *changed |= all.remove(&id).is_some();
                events.push(Event::StageEnded(StageEnded {
                    unit: id,
                    r#try: self.scheduler.progress(unit).tries,
                    host,
                    millis: millis(took),
                    child_millis: millis(workspace.child_time),
                    setup_millis: workspace.setup_time.map(millis),
                    change: change.clone(),
                    reason: fault.clone().or(reason),
                    stage,
                    agent,
                    result,
                    usage,
                    lessons,
                    skills,
                    summary,
                    out_of_scope,
                }));
                let usage = usage.unwrap_or(if was_cut_off {
                    Usage::UNKNOWN
                } else {
                    Usage::default()
                });
                self.writer.header.usage += usage;
                Pending {
                    events,
                    workspace: Some((unit, workspace)),
                    ..Input::Ended {
                        unit,
                        ending,
                        change,
                        usage,
                    }
                    .into()
                }
            }
        };
        self.inputs
            .extend(fault.map(|fault| Input::Halt(Halt::Freeze, fault).into()));
        // So that whatever starts next starts on the target as it is.
        self.look_at_target();
        self.inputs.push_back(pending);
    }
}

fn judgement(ending: &StageEnding) -> (StageResult, Option<String>) {
    match ending {
        StageEnding::Passed => (StageResult::Passed, None),
        StageEnding::Failed(failure) => (StageResult::Failed, Some(failure.to_string())),
        StageEnding::Provider(fault) => (StageResult::Void, Some(fault.to_string())),
        StageEnding::NoVerdict(why) => (StageResult::Void, Some(why.clone())),
        StageEnding::NoBase => (
            StageResult::Void,
            Some("its dependencies do not apply together yet".to_owned()),
        ),
        StageEnding::Stopped => (StageResult::Void, None),
    }
}
