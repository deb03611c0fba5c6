//! What ran when, in lanes. Times are milliseconds of running time: the gaps between runs are left out.

use jiff::Timestamp;
use serde::Serialize;

use crate::model::text::{count, one_line};
use crate::model::{Event, GatePurpose, GateResult, Stage, StageResult};
use crate::report::data::plan_history::PlanHistory;
use crate::report::text::figures::millis_between;

#[derive(Serialize)]
pub struct Timeline {
    /// When each run began, by the clock and on the timeline.
    runs: Vec<(Timestamp, u64)>,
    lanes: Vec<Lane>,
}

#[derive(Serialize)]
struct Lane {
    kind: &'static str,
    name: String,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    start: u64,
    millis: u64,
    result: StageResult,
    unit: Option<usize>,
    text: String,
}

impl Timeline {
    pub fn of(plan_history: &PlanHistory) -> Self {
        let runs = plan_history.run_starts();
        let stages = [
            ("worker", Stage::Work),
            ("check", Stage::Check),
            ("review", Stage::Review),
        ];
        let stages = stages.map(|(kind, stage)| (kind, stage_bars(plan_history, &runs, stage)));
        let others = [
            ("gate", gate_bars(plan_history)),
            ("paused", pause_bars(plan_history, &runs)),
        ];
        let lanes = stages
            .into_iter()
            .chain(others)
            .flat_map(|(kind, bars)| lanes(kind, bars))
            .collect();
        Self { runs, lanes }
    }
}

fn stage_bars(plan_history: &PlanHistory, runs: &[(Timestamp, u64)], stage: Stage) -> Vec<Bar> {
    let mut bars = Vec::new();
    for (unit, history) in plan_history.histories.iter().enumerate() {
        for one in &history.tries {
            bars.extend(
                one.stages
                    .iter()
                    .filter(|run| run.stage == stage)
                    .filter_map(|run| {
                        let (began, offset) =
                            runs.iter().rfind(|(began, _)| *began <= run.started)?;
                        let by = run
                            .agent
                            .as_ref()
                            .map(|agent| format!(" by {agent}"))
                            .unwrap_or_default();
                        Some(Bar {
                            start: offset + millis_between(*began, run.started),
                            millis: run.millis,
                            result: run.result?,
                            unit: Some(unit),
                            text: format!("{stage}{by}, try {}", one.number),
                        })
                    }),
            );
        }
    }
    bars
}

fn gate_bars(plan_history: &PlanHistory) -> Vec<Bar> {
    let bars = plan_history.general.iter().filter_map(|(elapsed, record)| {
        let Event::GateEnded {
            purpose,
            units,
            result,
            millis,
        } = record.event
        else {
            return None;
        };
        let text = match purpose {
            GatePurpose::Base => "the target as it stands".to_owned(),
            GatePurpose::Merge => format!("merging {}", count(units, "unit")),
            GatePurpose::Revert => "a revert".to_owned(),
            GatePurpose::Bisect => format!("bisecting, with {}", count(units, "unit")),
        };
        let result = match result {
            GateResult::Passed => StageResult::Passed,
            GateResult::Failed | GateResult::Conflict => StageResult::Failed,
            GateResult::Cancelled => StageResult::Void,
        };
        Some(Bar {
            start: elapsed.saturating_sub(millis),
            millis,
            result,
            unit: None,
            text,
        })
    });
    bars.collect()
}

fn pause_bars(plan_history: &PlanHistory, runs: &[(Timestamp, u64)]) -> Vec<Bar> {
    let bars = plan_history.general.iter().filter_map(|(start, record)| {
        let Event::AgentPaused {
            agent,
            until,
            reason,
        } = &record.event
        else {
            return None;
        };
        let next_run = runs.iter().find(|(began, _)| *began > record.at);
        let run_ends = next_run.map_or(plan_history.tally.elapsed, |(_, offset)| *offset);
        let millis = millis_between(record.at, *until).min(run_ends.saturating_sub(*start));
        let text = format!("{agent}: {}", one_line(reason, 200));
        Some(Bar {
            start: *start,
            millis,
            result: StageResult::Passed,
            unit: None,
            text,
        })
    });
    bars.collect()
}

/// Each bar goes to the first lane that is free, as its stage went to the first free place.
fn lanes(kind: &'static str, mut bars: Vec<Bar>) -> Vec<Lane> {
    // Starts and lengths come from two clocks and are rounded, so neighbours can seem to overlap by this much.
    const SLACK: u64 = 2;
    bars.sort_by_key(|bar| bar.start);
    let mut lanes: Vec<Vec<Bar>> = Vec::new();
    for bar in bars {
        let is_free = |lane: &&mut Vec<Bar>| {
            lane.last()
                .is_none_or(|last| last.start + last.millis <= bar.start + SLACK)
        };
        match lanes.iter_mut().find(is_free) {
            Some(lane) => lane.push(bar),
            None => lanes.push(vec![bar]),
        }
    }
    let is_alone = lanes.len() == 1;
    let name = |number| {
        if is_alone {
            kind.to_owned()
        } else {
            format!("{kind} {number}")
        }
    };
    lanes
        .into_iter()
        .zip(1..)
        .map(|(bars, number)| Lane {
            kind,
            name: name(number),
            bars,
        })
        .collect()
}
