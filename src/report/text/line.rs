//! An event in one line, for a log, a pipe or the live view's feed.

use super::color::Tone;
use super::figures::{clock, duration, moment};
use crate::model::text::{count, one_line, some_of};
use crate::model::{
    Event, GatePurpose, GateResult, Record, Stage, StageEnded, StageResult, State, UnitId,
};

/// A plain progress line; none for an event that is not worth one.
pub fn line(record: &Record) -> Option<String> {
    let News {
        tone,
        label,
        unit,
        text,
    } = News::of(record)?;
    let subject = unit
        .map(|unit| format!("{}  ", Tone::Strong.paint(unit)))
        .unwrap_or_default();
    let time = Tone::Quiet.paint(clock(record.at));
    let label = tone.paint(format_args!("{label:<9}"));
    Some(
        format!("{time} {label} {subject}{text}")
            .trim_end()
            .to_owned(),
    )
}

pub fn warning(text: &str) -> String {
    format!(
        "{}: {}",
        Tone::Warning.paint("warning"),
        one_line(text, 1000)
    )
}

#[derive(Clone, Debug)]
pub struct News {
    pub tone: Tone,
    pub label: &'static str,
    pub unit: Option<UnitId>,
    /// One printable line.
    pub text: String,
}

type Parts = (Tone, &'static str, String);

impl News {
    pub fn of(record: &Record) -> Option<Self> {
        let (tone, label, text) = parts(record)?;
        Some(Self {
            tone,
            label,
            unit: record.event.unit().cloned(),
            text: one_line(&text, 1000),
        })
    }
}

fn parts(record: &Record) -> Option<Parts> {
    Some(match &record.event {
        Event::Pushing { .. } => return None,
        Event::RunStarted {
            plan,
            target,
            units,
            jobs,
            workers,
            reviewers,
            sandbox,
        } => {
            let mut text = format!("{plan}: {} into {target}", count(*units, "unit"));
            if !reviewers.is_empty() {
                let workers = if workers.is_empty() {
                    "by hand".to_owned()
                } else {
                    some_of(workers, 6)
                };
                let jobs = count(*jobs, "job");
                let reviewers = some_of(reviewers, 6);
                text +=
                    &format!(", {jobs}; worker {workers}; reviewer {reviewers}; sandbox {sandbox}");
            }
            (Tone::Strong, "run", text)
        }
        Event::PlanChanged {
            added,
            removed,
            edited,
        } => {
            let parts = [("added", added), ("removed", removed), ("edited", edited)];
            let parts = parts.iter().filter(|(_, units)| !units.is_empty());
            let parts: Vec<_> = parts
                .map(|(what, units)| format!("{what} {}", some_of(*units, 5)))
                .collect();
            (Tone::Strong, "plan", parts.join("; "))
        }
        Event::Unit {
            state,
            attempt,
            commit,
            reason,
            ..
        } => {
            let text = match (state, commit, reason) {
                (State::Merged | State::Unchanged, _, Some(reason)) => {
                    return Some((Tone::Warning, "note", reason.clone()));
                }
                (State::Merged, Some(commit), _) => commit.short().to_owned(),
                (State::Merged | State::Unchanged, ..) => String::new(),
                // The line before this one gave the reason.
                (State::Rejected, ..) if *attempt == 0 => String::new(),
                (State::Rejected, ..) => format!("after {}", count(*attempt as usize, "attempt")),
                (State::Reviewing, _, Some(reason)) => {
                    return Some((Tone::Warning, "waiting", reason.clone()));
                }
                (State::Blocked | State::Reverted, _, Some(reason)) => reason.clone(),
                _ => return None,
            };
            (Tone::of(*state), state.name(), text)
        }
        Event::StageStarted {
            stage: Stage::Work,
            attempt,
            agent,
            ..
        } => match (agent, attempt) {
            (None, _) => (Tone::Busy, "replaying", "on a newer base".to_owned()),
            (Some(agent), 0 | 1) => (Tone::Busy, "working", agent.to_string()),
            (Some(agent), _) => (Tone::Busy, "working", format!("{agent}, attempt {attempt}")),
        },
        Event::StageEnded(ended) => return stage_ended(ended),
        Event::AttemptFailed { failure, .. } if failure.question().is_some() => {
            (Tone::Warning, "asks", failure.to_string())
        }
        Event::AttemptFailed {
            counted: true,
            failure,
            ..
        } => (Tone::Bad, "failed", failure.to_string()),
        Event::AttemptFailed { failure, .. } => (
            Tone::Warning,
            "failed",
            format!("{failure} (costs no attempt)"),
        ),
        Event::GateStarted {
            purpose: GatePurpose::Base,
            ..
        } => (Tone::Busy, "gate", "checking the target".to_owned()),
        Event::GateEnded {
            purpose,
            units,
            result,
            millis,
        } => {
            let (tone, verb) = match (purpose, result) {
                (GatePurpose::Bisect, _) | (_, GateResult::Cancelled) => return None,
                (_, GateResult::Passed) => (Tone::Good, "passed"),
                (_, GateResult::Failed) => (Tone::Bad, "failed"),
                (_, GateResult::Conflict) => (Tone::Warning, "met a conflict"),
            };
            let subject = match purpose {
                GatePurpose::Base => "the target".to_owned(),
                GatePurpose::Revert => format!("the revert of {}", count(*units, "unit")),
                GatePurpose::Merge | GatePurpose::Bisect => count(*units, "unit"),
            };
            (
                tone,
                "gate",
                format!("{subject} {verb} in {}", duration(*millis)),
            )
        }
        Event::Flaky { command } => {
            let command = one_line(command.as_str(), 160);
            (
                Tone::Warning,
                "flaky",
                format!("`{command}` failed, then passed on the same files"),
            )
        }
        Event::AgentPaused {
            agent,
            until,
            reason,
        } => (
            Tone::Warning,
            "paused",
            format!("{agent} until {}: {reason}", moment(*until, record.at)),
        ),
        Event::Note { text } => (Tone::Warning, "note", text.clone()),
        Event::StageStarted { .. }
        | Event::GateStarted { .. }
        | Event::TargetMoved { .. }
        | Event::RunEnded { .. } => return None,
    })
}

fn stage_ended(ended: &StageEnded) -> Option<Parts> {
    let took = duration(ended.millis);
    match (ended.stage, ended.result, &ended.agent) {
        (Stage::Check, StageResult::Passed, _) => {
            Some((Tone::Busy, "checked", format!("in {took}")))
        }
        (Stage::Review, StageResult::Passed, Some(agent)) => {
            Some((Tone::Busy, "approved", format!("by {agent} in {took}")))
        }
        (stage, StageResult::Void, _) => {
            let why = ended.reason.as_ref()?;
            Some((Tone::Warning, "stopped", format!("{stage}: {why}")))
        }
        _ => None,
    }
}
