//! Sums over events, in memory that does not grow with the number of units.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;

use super::rungs::Rungs;
use crate::model::text::one_line;
use crate::model::{
    AgentName, Event, Failure, GatePurpose, Lesson, Record, Shell, Stage, StageEnded, State,
    UnitId, Usage,
};
use crate::report::text::figures::{duration, millis_between};

const MOST_LESSONS: usize = 2000;
const MOST_FLAKY: usize = 100;
const MOST_SETBACKS: usize = 50;

/// What one run did, or several in a row. All times are in milliseconds.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub usage: Usage,
    pub rungs: Rungs,
    /// How often each command failed and then passed.
    pub flaky: IndexMap<Shell, usize>,
    /// Units that need no more work from an agent: approved or rejected.
    pub judged: usize,
    /// Why each of the first few units to fail an attempt did so.
    pub setbacks: IndexMap<UnitId, String>,
    /// The first few changes that reviewers asked for outside a unit's Outputs.
    pub out_of_scope: IndexSet<String>,
    /// While a run was going.
    pub elapsed: u64,
    /// As the reviewers gave them, repeats included.
    lessons: Vec<Lesson>,
    jobs: usize,
    /// How long each stage's agents and commands ran, summed over units.
    stages: BTreeMap<Stage, u64>,
    own: u64,
    /// The time in `setup`, and how many stages had to run it.
    setup: u64,
    setups: usize,
    gate: u64,
    last_gate: u64,
    /// While some agent was paused.
    paused: u64,
    pauses: BTreeMap<AgentName, Timestamp>,
    /// The newest event, while a run is going.
    latest: Option<Timestamp>,
}

/// What some more units should take, going by those that finished.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub millis: u64,
    pub usage: Usage,
}

impl Totals {
    pub fn record(&mut self, record: &Record) {
        // A run that was killed has no end, and the time up to the next one is nobody's.
        if let Event::RunStarted { jobs, .. } = record.event {
            self.jobs = jobs;
            self.latest = Some(record.at);
            self.pauses.clear();
        }
        if let Some(latest) = self.latest {
            let paused_until = self
                .pauses
                .values()
                .max()
                .map_or(latest, |until| record.at.min(*until));
            self.paused += millis_between(latest, paused_until);
            self.elapsed += millis_between(latest, record.at);
            self.latest = Some(record.at.max(latest));
        }
        self.rungs.record(&record.event);
        match &record.event {
            Event::StageEnded(ended) => self.stage_ended(ended),
            Event::GateEnded {
                purpose, millis, ..
            } => {
                self.gate += millis;
                self.last_gate = if *purpose == GatePurpose::Bisect {
                    self.last_gate
                } else {
                    *millis
                };
            }
            Event::Unit {
                state: State::Queued | State::Rejected,
                ..
            } => self.judged += 1,
            Event::AttemptFailed {
                unit,
                failure,
                attempt,
                ..
            } => {
                let was_approved =
                    matches!(failure, Failure::Gate { .. } | Failure::Conflict { .. });
                self.judged = self.judged.saturating_sub(was_approved.into());
                // A codemod, which has no attempt, is expected to leave work.
                if *attempt > 0 && self.setbacks.len() < MOST_SETBACKS {
                    self.setbacks
                        .entry(unit.clone())
                        .or_insert_with(|| failure.to_string());
                }
            }
            Event::Flaky { command }
                if self.flaky.len() < MOST_FLAKY || self.flaky.contains_key(command) =>
            {
                *self.flaky.entry(command.clone()).or_default() += 1;
            }
            Event::AgentPaused { agent, until, .. } => {
                _ = self.pauses.insert(agent.clone(), *until)
            }
            Event::RunEnded { .. } => self.latest = None,
            _ => {}
        }
    }

    fn stage_ended(&mut self, ended: &StageEnded) {
        let setup = ended.setup_millis.unwrap_or(0);
        self.setup += setup;
        self.setups += usize::from(ended.setup_millis.is_some());
        let room = MOST_SETBACKS - self.out_of_scope.len();
        let findings = ended.out_of_scope.iter().take(room);
        self.out_of_scope
            .extend(findings.map(|finding| one_line(&format!("{}: {finding}", ended.unit), 600)));
        *self.stages.entry(ended.stage).or_default() += ended.child_millis.saturating_sub(setup);
        self.own += ended.millis.saturating_sub(ended.child_millis);
        self.usage += ended.usage.unwrap_or_default();
        self.lessons.extend(
            ended
                .lessons
                .iter()
                .take(MOST_LESSONS - self.lessons.len())
                .cloned(),
        );
    }

    pub fn lessons(&self) -> Vec<Lesson> {
        crate::agent::distinct_lessons(self.lessons.iter().cloned())
    }

    /// Where the time went. Units run side by side, so the parts add up to more than `elapsed`.
    pub fn shares(&self) -> Vec<(&'static str, u64)> {
        let stage = |stage| self.stages.get(&stage).copied().unwrap_or(0);
        let shares = [
            ("setup", self.setup),
            ("workers", stage(Stage::Work)),
            ("checks", stage(Stage::Check)),
            ("review", stage(Stage::Review)),
            ("gate", self.gate),
            ("limits", self.paused),
            ("fanout itself", self.own),
        ];
        shares
            .into_iter()
            .filter(|(_, millis)| *millis > 0)
            .collect()
    }

    /// "workers 4m 10s, checks 31s, …".
    pub fn shares_in_words(&self) -> String {
        let shares = self
            .shares()
            .into_iter()
            .map(|(name, millis)| format!("{name} {}", duration(millis)));
        shares.collect::<Vec<_>>().join(", ")
    }

    /// Once a few waves are through, their pace says most, since it includes waiting for dependencies.
    pub fn millis_left(&self, units: usize) -> Option<u64> {
        let by_stages = self.estimate(units)?.millis;
        let by_pace = self
            .elapsed
            .saturating_sub(self.paused)
            .saturating_mul(units as u64)
            / self.judged as u64;
        Some(if self.judged < 3 * self.jobs {
            by_stages
        } else {
            by_pace + self.last_gate
        })
    }

    /// The stages overlap, so the slowest sets the pace, wave after wave. The last wave then goes through
    /// the others and the gate. Dependencies can only make it longer.
    pub fn estimate(&self, units: usize) -> Option<Estimate> {
        let finished = u64::try_from(self.judged)
            .ok()
            .filter(|finished| *finished > 0 && units > 0)?;
        let slowest = self.stages.values().max()?;
        let waves = units.div_ceil(self.jobs.max(1)) as u64;
        let others = self.stages.values().sum::<u64>() - slowest;
        // Each worktree is set up once, and a sample has paid for that. Only more than that goes on.
        let setup = if self.setups > 3 * self.jobs {
            self.setup
        } else {
            0
        };
        let millis = ((slowest + self.own + setup).saturating_mul(waves) + others) / finished
            + self.last_gate;
        let usage = self.usage.scaled(units as f64 / finished as f64);
        Some(Estimate { millis, usage })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn tally(events: impl IntoIterator<Item = (i64, Value)>) -> Totals {
        let mut tally = Totals::default();
        for (second, event) in events {
            tally.record(&Record {
                at: at(second),
                event: serde_json::from_value(event).unwrap(),
            });
        }
        tally
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn started() -> Value {
        json!({"event": "run_started", "plan": "p", "target": "t", "units": 2, "jobs": 4, "workers": [], "reviewers": [], "sandbox": "off"})
    }

    #[test]
    fn pauses_count_once_and_the_time_between_runs_not_at_all() {
        let paused = |agent, until| json!({"event": "agent_paused", "agent": agent, "until": at(until), "reason": ""});
        let note = json!({"event": "note", "text": ""});
        let killed = [
            (0, started()),
            (10, paused("a", 30)),
            (20, paused("b", 40)),
            (50, paused("a", 9000)),
            (55, note.clone()),
        ];
        let tally = tally(killed.into_iter().chain([(1000, started()), (1005, note)]));
        assert_eq!(
            (tally.elapsed, tally.shares()),
            (60_000, vec![("limits", 35_000)])
        );
    }

    #[test]
    fn a_sample_smaller_than_jobs_scales_by_waves_and_its_setup_does_not() {
        let stage = |stage, millis| {
            json!({"event": "stage_ended", "unit": "u", "stage": stage, "try": 1, "result": "passed",
                   "millis": millis + 9000, "child_millis": millis + 9000, "setup_millis": 9000, "usage": {"cost_usd": 0.25}})
        };
        let unit = [
            stage("work", 60_000),
            stage("review", 10_000),
            json!({"event": "unit", "unit": "u", "state": "queued", "attempt": 1}),
        ];
        let estimate = tally(
            [&[started()], &unit[..], &unit[..]]
                .concat()
                .into_iter()
                .map(|event| (0, event)),
        )
        .estimate(38)
        .unwrap();
        assert_eq!(
            (estimate.millis, estimate.usage.cost_usd),
            (10 * 60_000 + 10_000, 19.0)
        );
        assert_eq!(tally([(0, started())]).estimate(38), None);
    }
}
