//! One unit's events, sorted into its tries.

use jiff::Timestamp;

use crate::model::text::one_line;
use crate::model::{
    AgentName, Change, Event, Failure, Finding, Progress, Record, Stage, StageResult, State, Usage,
};
use crate::report::text::color::Tone;
use crate::report::text::figures::{cost, duration};

/// Oldest first.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub tries: Vec<Try>,
}

/// One start of work on a unit, whether or not it cost an attempt.
#[derive(Clone, Debug)]
pub struct Try {
    /// Names its logs.
    pub number: u32,
    pub started: Timestamp,
    pub stages: Vec<StageRun>,
    pub change: Option<Change>,
    pub failure: Option<Failure>,
    /// Whether its failure cost an attempt.
    pub counted: bool,
    merged: bool,
    pub usage: Usage,
}

#[derive(Clone, Debug)]
pub struct StageRun {
    pub stage: Stage,
    pub agent: Option<AgentName>,
    pub host: Option<String>,
    pub started: Timestamp,
    /// None while it runs, and for ever if fanout was killed.
    pub result: Option<StageResult>,
    pub millis: u64,
    pub reason: Option<String>,
    /// What a reviewer checked and found.
    pub summary: Option<String>,
    pub out_of_scope: Vec<Finding>,
}

impl History {
    pub fn record(&mut self, record: &Record) {
        match &record.event {
            Event::StageStarted {
                stage,
                r#try,
                agent,
                ..
            } => {
                let stage = *stage;
                let agent = agent.clone();
                let started = record.at;
                let run = StageRun {
                    stage,
                    agent,
                    host: None,
                    started,
                    result: None,
                    millis: 0,
                    reason: None,
                    summary: None,
                    out_of_scope: Vec::new(),
                };
                if self.find(*r#try).is_none() {
                    self.tries.push(Try::new(*r#try, started));
                }
                self.find(*r#try)
                    .into_iter()
                    .for_each(|found| found.stages.push(run.clone()));
            }
            Event::StageEnded(ended) => {
                let Some(found) = self.find(ended.r#try) else {
                    return;
                };
                found.usage += ended.usage.unwrap_or_default();
                found.change = ended.change.clone().or(found.change.take());
                if let Some(run) = found
                    .stages
                    .iter_mut()
                    .rfind(|run| run.stage == ended.stage)
                {
                    run.result = Some(ended.result);
                    run.millis = ended.millis;
                    run.host.clone_from(&ended.host);
                    run.reason.clone_from(&ended.reason);
                    run.summary.clone_from(&ended.summary);
                    run.out_of_scope.clone_from(&ended.out_of_scope);
                }
            }
            // Cancelling a unit between two tries names the earlier one, which has its own failure.
            Event::AttemptFailed {
                r#try,
                counted,
                failure,
                ..
            } => {
                if let Some(found) = self.find(*r#try).filter(|found| found.failure.is_none()) {
                    found.failure = Some(failure.clone());
                    found.counted = *counted;
                }
            }
            Event::Unit {
                state: State::Merged,
                reason: None,
                ..
            } => {
                self.tries
                    .last_mut()
                    .into_iter()
                    .for_each(|last| last.merged = true);
            }
            _ => {}
        }
    }

    pub fn get(&self, number: u32) -> Option<&Try> {
        self.tries.iter().rfind(|one| one.number == number)
    }

    pub fn usage(&self) -> Usage {
        let mut sum = Usage::default();
        self.tries.iter().for_each(|one| sum += one.usage);
        sum
    }

    pub fn millis(&self) -> u64 {
        self.tries
            .iter()
            .flat_map(|one| &one.stages)
            .map(|run| run.millis)
            .sum()
    }

    /// What became of one of the tries, in a word or two.
    pub fn verdict(&self, one: &Try, progress: &Progress) -> (Tone, &'static str) {
        let is_last = self
            .tries
            .last()
            .is_some_and(|last| last.number == one.number);
        let holds = progress.state == State::Working
            || progress.state.is_done()
            || progress.candidate.is_some();
        match &one.failure {
            Some(Failure::Cancelled) => (Tone::Warning, "cancelled"),
            Some(Failure::GaveUp { .. }) => (Tone::Warning, "asked a question"),
            Some(_) if !one.counted => (Tone::Warning, "failed, at no cost in attempts"),
            Some(Failure::Worker { .. }) => (Tone::Bad, "failed at work"),
            Some(Failure::Review { .. } | Failure::OutOfScope { .. }) => {
                (Tone::Bad, "failed Stage B")
            }
            Some(Failure::Gate { .. } | Failure::Conflict { .. }) => {
                (Tone::Bad, "failed at the gate")
            }
            Some(_) => (Tone::Bad, "failed Stage A"),
            None if one.merged && !is_last => (Tone::Good, "merged"),
            None if is_last && holds => (Tone::of(progress.state), progress.state.name()),
            None if one
                .stages
                .last()
                .is_some_and(|run| run.result == Some(StageResult::Passed)) =>
            {
                (Tone::Quiet, "set aside")
            }
            None => (Tone::Quiet, "stopped"),
        }
    }

    fn find(&mut self, number: u32) -> Option<&mut Try> {
        self.tries.iter_mut().rfind(|one| one.number == number)
    }
}

impl Try {
    fn new(number: u32, started: Timestamp) -> Self {
        let usage = Usage::default();
        Self {
            number,
            started,
            stages: Vec::new(),
            change: None,
            failure: None,
            counted: false,
            merged: false,
            usage,
        }
    }

    /// "work by claude 4m 10s, check 12s, cost $0.31".
    pub fn course(&self) -> String {
        let cost = cost(&self.usage).map(|cost| format!("cost {cost}"));
        let by_hand = self
            .stages
            .iter()
            .all(|run| run.stage != Stage::Work)
            .then(|| "submitted by hand".to_owned());
        by_hand
            .into_iter()
            .chain(self.stages.iter().map(StageRun::in_words))
            .chain(cost)
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// What each reviewer that approved had to say.
    pub fn reviews(&self) -> impl Iterator<Item = String> {
        let approvals = self
            .stages
            .iter()
            .filter(|run| run.stage == Stage::Review && run.result == Some(StageResult::Passed));
        approvals.filter_map(|run| {
            let mut text = format!("{} approved it", run.agent.as_ref()?);
            text.extend(run.summary.iter().map(|summary| format!(": {summary}")));
            text.extend(
                run.out_of_scope
                    .iter()
                    .map(|finding| format!(" Outside its Outputs: {finding}")),
            );
            Some(one_line(&text, 2000))
        })
    }

    /// Why stages came to nothing, where the unit was not at fault.
    pub fn mishaps(&self) -> impl Iterator<Item = String> {
        let void = self
            .stages
            .iter()
            .filter(|run| run.result == Some(StageResult::Void));
        void.filter_map(|run| {
            Some(format!(
                "{}: {}",
                run.stage,
                one_line(run.reason.as_ref()?, 300)
            ))
        })
    }
}

impl StageRun {
    fn in_words(&self) -> String {
        let by = self
            .agent
            .as_ref()
            .map(|agent| format!(" by {agent}"))
            .unwrap_or_default();
        let on = self
            .host
            .as_ref()
            .map(|host| format!(" on {host}"))
            .unwrap_or_default();
        let took = self
            .result
            .map(|_| format!(" {}", duration(self.millis)))
            .unwrap_or_default();
        one_line(&format!("{}{by}{on}{took}", self.stage), 200)
    }
}
